"""Scoring logs batch by batch, in constant memory."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from bitsleuth.core.arrays import Array
from bitsleuth.core.errors import InputError
from bitsleuth.core.parallel import single_threaded_algebra
from bitsleuth.core.tasks import Job, note_done_here
from bitsleuth.flows.model import FlowModel, Verdicts
from bitsleuth.flows.reading import Data, Reading
from bitsleuth.readers.logs import Batch, Column, Log

Outcome = TypeVar("Outcome")


@dataclass(frozen=True)
class Scores:
    """A model's verdicts on one batch of a log."""

    model: FlowModel
    input: str
    columns: Sequence[Column]
    batch: Batch
    verdicts: Verdicts

    def __len__(self) -> int:
        return len(self.batch)

    @property
    def alerts(self) -> Array:
        """The places in the batch of the rows that are not normal."""
        return np.flatnonzero(self.verdicts.labels)

    @property
    def labels(self) -> Array:
        """Each row's label, in an array of objects."""
        labels: Array = np.array(self.model.labels, object)[self.verdicts.labels]
        return labels

    @property
    def identifiers(self) -> dict[str, str]:
        """The log's spelling of each column that says which connection a row is, by name."""
        names = set(self.model.settings.identifiers) & set(self.batch.identifiers)
        return {column.name: column.spelling for column in self.columns if column.name in names}


def score_batch(model: FlowModel, log: Log, batch: Batch) -> Scores:
    """Score one batch of a log that `model.check` has passed. Only the log's columns are used."""
    return Scores(model, log.name, log.columns, batch, model.decide(batch))


def _without_file(task: tuple[Log, Batch]) -> tuple[Log, Batch]:
    nothing: Any = None
    return replace(task[0], _batches=nothing, _release=nothing), task[1]


def each_batch(
    reading: Reading, batches: Iterator[tuple[Log, Batch]], work: Callable[[Log, Batch], Outcome]
) -> Iterator[tuple[Log, Batch, Outcome]]:
    """Yield each batch with its outcome: as tasks for files, with no reading ahead for pipes."""
    if reading.may_wait:
        note_done_here(reading.name, "includes a pipe, whose rows must not wait for others")
        with single_threaded_algebra():
            yield from ((*pair, work(*pair)) for pair in batches)
        return
    faults, waiting = [], deque[tuple[Log, Batch]]()

    def until_a_fault() -> Iterator[tuple[Log, Batch]]:
        try:
            for pair in batches:
                waiting.append(pair)
                yield pair
        except InputError as error:
            faults.append(error)

    # The batches before a fault still get their answers.
    job = Job[tuple[Log, Batch], Outcome](
        lambda pair: work(*pair),
        "threads",
        size_bytes=lambda pair: 8 * len(pair[1]) * len(pair[0].columns),
        packed=_without_file,
    )
    yield from ((*waiting.popleft(), outcome) for outcome in job.run(until_a_fault()))
    if faults:
        raise faults[0]


def judged(
    model: FlowModel, reading: Reading, check: Callable[[Log], None], label: str | None
) -> Iterator[tuple[Log, Batch, Verdicts]]:
    """Yield each batch with its log and the model's verdicts."""
    batches = reading.batches(check, label, model.kinds)
    return each_batch(reading, batches, lambda _, batch: model.decide(batch))


def _check(model: FlowModel, reading: Reading, log: Log) -> None:
    model.check(log)
    if log.layout != model.settings.layout:
        layouts = f"is {log.layout} and the threshold was set on {model.settings.layout}"
        reading.note(log, f"{layouts}; `flows calibrate` resets it")


def score(model: FlowModel, data: Data) -> Iterator[Scores]:
    """Yield the scores of each batch of `data`, in order."""
    reading = Reading.of(data)
    triples = judged(model, reading, partial(_check, model, reading), None)
    return (Scores(model, log.name, log.columns, batch, own) for log, batch, own in triples)


def scored(
    model: FlowModel, reading: Reading, finish: Callable[[Scores], Outcome]
) -> Iterator[Outcome]:
    """Yield what `finish`, which may run in any thread or worker, makes of each batch's scores."""
    batches = reading.batches(partial(_check, model, reading), None, model.kinds)
    triples = each_batch(reading, batches, lambda *pair: finish(score_batch(model, *pair)))
    return (outcome for _, _, outcome in triples)
