"""Scoring logs batch by batch, in constant memory."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np

from bitsleuth.core.arrays import Array
from bitsleuth.flows.model import FlowModel, Verdicts
from bitsleuth.flows.reading import Data, Reading
from bitsleuth.flows.spreading import worked_on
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


def judged(
    model: FlowModel, reading: Reading, check: Callable[[Log], None], label: str | None
) -> Iterator[tuple[Log, Batch, Verdicts]]:
    """Yield each batch with its log and the model's verdicts."""
    return worked_on(model, reading, check, label, lambda _, batch: model.decide(batch))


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

    def work(log: Log, batch: Batch) -> Outcome:
        return finish(score_batch(model, log, batch))

    check = partial(_check, model, reading)
    triples = worked_on(model, reading, check, None, work, keeps_columns=False)
    return (outcome for _, _, outcome in triples)
