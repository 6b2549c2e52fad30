"""The worst alerts of any number of rows, in bounded memory."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bitsleuth.core.arrays import Array
from bitsleuth.flows.model import COMPONENTS
from bitsleuth.flows.reasons import reasons
from bitsleuth.flows.scoring import Scores
from bitsleuth.models.forests import POINT


@dataclass(frozen=True)
class Alert:
    """One row's verdict. `identifiers` say which connection it is, in the log's own names."""

    input: str
    row: int
    label: str
    score: float
    rule: int
    component: str
    reason: str
    identifiers: Mapping[str, str]


def described(scores: Scores, places: Array) -> list[Alert]:
    """Return the verdicts on the rows at some places in a batch."""
    verdicts, batch, labels = scores.verdicts, scores.batch, scores.model.labels
    where = {own: batch.identifiers[name](places) for name, own in scores.identifiers.items()}
    sentences = reasons(scores, places=places).to_pylist()
    return [
        Alert(
            scores.input,
            int(batch.rows[place]),
            labels[verdicts.labels[place]],
            int(verdicts.scores[place]) / POINT,
            int(verdicts.rules[place]) + 1,
            COMPONENTS[verdicts.components[place]],
            sentences[number].decode(),
            {name: values[number] for name, values in where.items()},
        )
        for number, place in enumerate(places)
    ]


class Worst:
    """Keeps the `most` highest-scoring rows, and counts all of them by label.

    With `alerts_only` false it ranks every row, whatever the threshold.
    """

    def __init__(self, most: int, *, alerts_only: bool = True) -> None:
        self._most, self._alerts_only = most, alerts_only
        self.alerts: list[Alert] = []
        self.n_rows = 0
        self.counts: Counter[str] = Counter()

    def add(self, scores: Scores) -> None:
        """Take one more batch. Of equal scores, the earlier row comes first."""
        self.n_rows += len(scores)
        counts = np.bincount(scores.verdicts.labels)[1:].tolist()
        self.counts += Counter(dict(zip(scores.model.labels[1:], counts, strict=False)))
        places = scores.alerts if self._alerts_only else np.arange(len(scores))
        if self.alerts and len(self.alerts) == self._most:
            places = places[scores.verdicts.scores[places] / POINT > self.alerts[-1].score]
        places = places[np.argsort(-scores.verdicts.scores[places], kind="stable")[: self._most]]
        if len(places):
            every = [*self.alerts, *described(scores, places)]
            self.alerts = sorted(every, key=lambda alert: -alert.score)[: self._most]
