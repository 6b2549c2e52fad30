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
from bitsleuth.readers.logs import arrow

MAX_COUNTED_GROUPS = 200_000

_SOURCE_NAMES = ("src_addr", "src_ip", "srcip", "srcaddr", "source_ip", "ip_src", "ipv4_src_addr")

# A source host, if the log has any, and the numbers of a label and a rule.
Group = tuple[str, int, int]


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


def _grouped(scores: Scores, places: Array) -> tuple[list[Group], Array, Array]:
    """Return the groups of some rows, the place of each one's first row, and their sizes."""
    name = next((name for name in _SOURCE_NAMES if name in scores.identifiers), None)
    codes, hosts = np.full(len(places), -1), [""]
    if name and len(places):
        codes, distinct = arrow.encoded(scores.batch.identifiers[name].raw(places))
        hosts = [*arrow.to_texts(distinct), ""]
    labels, rules = scores.verdicts.labels[places], scores.verdicts.rules[places]
    keys = (codes.astype(np.int64) << 32) + (labels << 20) + rules
    _, firsts, sizes = np.unique(keys, return_index=True, return_counts=True)
    order = np.argsort(firsts)
    firsts = firsts[order]
    columns = (
        [hosts[code] for code in codes[firsts]],
        labels[firsts].tolist(),
        rules[firsts].tolist(),
    )
    return list(zip(*columns, strict=True)), places[firsts], sizes[order]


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
        self._rank(scores, places)

    def _contenders(self, scores: Scores, places: Array) -> Array:
        """Return the places of the rows that could be kept, worst first."""
        if self.alerts and len(self.alerts) == self._most:
            places = places[scores.verdicts.scores[places] / POINT > self.alerts[-1].score]
        return places[np.argsort(-scores.verdicts.scores[places], kind="stable")[: self._most]]

    def _rank(self, scores: Scores, places: Array) -> None:
        if len(places := self._contenders(scores, places)):
            every = [*self.alerts, *described(scores, places)]
            self.alerts = sorted(every, key=lambda alert: -alert.score)[: self._most]


class WorstGroups(Worst):
    """Keeps only the worst alert of each source host, label and rule, so that a scan hides nothing.

    Attributes
    ----------
    groups, sizes
        The group of each of `alerts`, and how many alerts each group has.
    are_sizes_whole
        False once there were too many groups to count. Those not kept then began again from 0.
    """

    def __init__(self, most: int) -> None:
        super().__init__(most)
        self.groups: list[Group] = []
        self.sizes: Counter[Group] = Counter()
        self.are_sizes_whole = True

    def _rank(self, scores: Scores, places: Array) -> None:
        places = places[np.argsort(-scores.verdicts.scores[places], kind="stable")]
        groups, places, sizes = _grouped(scores, places)
        self.sizes.update(dict(zip(groups, sizes.tolist(), strict=True)))
        if len(places := self._contenders(scores, places)):
            kept = zip(self.groups, self.alerts, strict=True)
            every = [*kept, *zip(groups, described(scores, places), strict=False)]
            worst: dict[Group, Alert] = {}
            for group, alert in sorted(every, key=lambda pair: -pair[1].score):
                worst.setdefault(group, alert)
            self.groups, self.alerts = list(worst)[: self._most], [*worst.values()][: self._most]
        if len(self.sizes) > MAX_COUNTED_GROUPS + self._most:
            self.sizes = Counter({group: self.sizes[group] for group in self.groups})
            self.are_sizes_whole = False
