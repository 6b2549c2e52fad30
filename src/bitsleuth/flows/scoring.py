"""Scoring logs batch by batch, in constant memory."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from bitsleuth.core.arrays import Array
from bitsleuth.core.errors import InputError
from bitsleuth.core.parallel import in_threads, single_threaded_algebra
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


def each_batch(
    reading: Reading, batches: Iterator[tuple[Log, Batch]], work: Callable[[Log, Batch], Outcome]
) -> Iterator[Outcome]:
    """Yield the outcomes in order: over the cores for files, with no reading ahead for pipes."""
    if reading.may_wait:
        with single_threaded_algebra():
            yield from (work(*pair) for pair in batches)
        return
    faults = []

    def until_a_fault() -> Iterator[tuple[Log, Batch]]:
        try:
            yield from batches
        except InputError as error:
            faults.append(error)

    # The batches before a fault still get their answers.
    yield from in_threads(lambda pair: work(*pair), until_a_fault())
    if faults:
        raise faults[0]


def judged(
    model: FlowModel, reading: Reading, check: Callable[[Log], None], label: str | None
) -> Iterator[tuple[Log, Batch, Verdicts]]:
    """Yield each batch with its log and the model's verdicts."""
    batches = reading.batches(check, label, model.kinds)
    return each_batch(reading, batches, lambda log, batch: (log, batch, model.decide(batch)))


def score(model: FlowModel, data: Data) -> Iterator[Scores]:
    """Yield the scores of each batch of `data`, in order."""
    return scored(model, Reading.of(data), lambda scores: scores)


def scored(
    model: FlowModel, reading: Reading, finish: Callable[[Scores], Outcome]
) -> Iterator[Outcome]:
    """Yield what `finish`, which may run in any thread, makes of each batch's scores."""

    def check(log: Log) -> None:
        model.check(log)
        if log.layout != model.settings.layout:
            layouts = f"is {log.layout} and the model learnt from {model.settings.layout}"
            reading.notes.append(f"{log.name}: {layouts}; `flows calibrate` resets its threshold")

    batches = reading.batches(check, None, model.kinds)
    return each_batch(reading, batches, lambda *pair: finish(score_batch(model, *pair)))
