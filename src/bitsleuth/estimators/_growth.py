"""Growing a rule base by splitting its worst rule."""

import math
from dataclasses import dataclass

import numpy as np

from bitsleuth.core.arrays import Array
from bitsleuth.estimators._conclusions import Conclusion, Trainer, rare_first
from bitsleuth.estimators._divisions import (
    MIN_RULE_ROWS,
    by_context,
    by_similarity,
    by_threshold,
    overlapping,
)
from bitsleuth.models.granules import Granule, RuleBase
from bitsleuth.models.premises import Division, Split, descend

MAX_GROWTH_ROWS = 16_000
MAX_VALIDATION_ROWS = 24_000
VALIDATION_SHARE = 0.25
LARGE_RULE_ROWS = 1000

_ATTEMPTS = 3
_GROWTH_POLISHES = 1
_FINAL_POLISHES = 4
_STANDARD_ERRORS = 2


@dataclass
class _Node:
    """A rule while it grows. It covers `own`, learns from `wide`, and is judged on `held`."""

    own: Array
    wide: Array
    held: Array
    conclusion: Conclusion
    n_errors: int
    attempts_left: int


class Growth:
    """The paper's design procedure, on one table."""

    def __init__(
        self, trainer: Trainer, premises: str, max_vectors: int, rng: np.random.Generator
    ) -> None:
        self._trainer, self._rows, self._classes = trainer, trainer.rows, trainer.classes
        self._premises, self._max_vectors, self._rng = premises, max_vectors, rng
        order = rng.permutation(len(self._rows))
        n_held = min(math.ceil(len(self._rows) * VALIDATION_SHARE), MAX_VALIDATION_ROWS)
        own = rare_first(order[n_held:], self._classes)[:MAX_GROWTH_ROWS]
        self._nodes = [self._node(own, own, np.sort(order[:n_held]), own[:0])]
        self._splits: list[Split] = []
        self._errors = [self._nodes[0].n_errors]

    def _is_pure(self, chosen: Array) -> bool:
        return not np.ptp(self._classes[chosen])

    def _conclude(
        self, own: Array, wide: Array, hints: Array, max_vectors: int, n_polishes: int
    ) -> Conclusion:
        if self._is_pure(own):
            return self._trainer.solve(own[:1])
        return self._trainer.conclude(wide, hints, max_vectors, n_polishes)

    def _node(self, own: Array, wide: Array, held: Array, hints: Array) -> _Node:
        conclusion = self._conclude(own, wide, hints, self._max_vectors // 2, _GROWTH_POLISHES)
        n_errors = self._trainer.n_errors(conclusion.machine, held)
        can_split = len(own) >= 2 * MIN_RULE_ROWS and not self._is_pure(own)
        return _Node(own, wide, held, conclusion, n_errors, _ATTEMPTS if can_split else 0)

    def _propose(self, node: _Node, max_parts: int) -> Division | None:
        is_retry = node.attempts_left < _ATTEMPTS
        node.attempts_left -= 1
        if self._premises == "thresholds":
            return by_threshold(self._rows, self._classes, node.own, is_retry, self._rng)
        if not self._splits and not is_retry:
            return by_similarity(self._rows, node.own, max_parts, self._rng)
        return by_context(self._rows, self._classes, node.own, max_parts, self._rng)

    def _children(self, node: _Node, division: Division) -> list[_Node]:
        own_parts, held_parts = (division.parts(self._rows, each) for each in (node.own, node.held))
        hints = node.conclusion.support
        return [
            self._node(node.own[own_parts == part], wide, node.held[held_parts == part], hints)
            for part, wide in enumerate(overlapping(division, self._rows, node.wide))
        ]

    def _most_errors(self, node: _Node) -> float:
        """Return how many validation errors there may be in all, once `node` is split.

        A large rule is slow and an only rule explains nothing, so their splits need only stay
        within chance of the best stage so far.
        """
        least = min(self._errors)
        if len(node.own) < LARGE_RULE_ROWS and self._splits:
            return self._errors[-1]
        return float(least + _STANDARD_ERRORS * np.sqrt(least + 1))

    def _worst(self) -> int | None:
        """Return the open rule with most validation errors and, among equals, the slowest."""
        ranks = {
            number: (node.n_errors, len(node.own) * len(node.conclusion.support))
            for number, node in enumerate(self._nodes)
            if node.attempts_left
        }
        return max(ranks, key=ranks.__getitem__, default=None)

    def grow(self, max_rules: int) -> None:
        """Split the worst rule, while any that covers several classes can be split."""
        while (room := max_rules - len(self._nodes) + len(self._splits)) > 0:
            if (number := self._worst()) is None:
                return
            node = self._nodes[number]
            if (division := self._propose(node, room + 1)) is None:
                continue
            children = self._children(node, division)
            n_errors = self._errors[-1] - node.n_errors + sum(each.n_errors for each in children)
            if n_errors <= self._most_errors(node):
                node.attempts_left = 0
                self._nodes += children
                self._splits.append(Split(number, division))
                self._errors.append(n_errors)

    def _widened(self) -> list[Array]:
        """Return the rows of the whole table that each rule learns from."""
        wides = [np.arange(len(self._rows))]
        for split in self._splits:
            wides += overlapping(split.division, self._rows, wides[split.granule])
            wides[split.granule] = np.arange(0)
        return wides

    def finish(self) -> tuple[RuleBase, Array]:
        """Train each rule again on all of its rows. Also return those that stopped at a sample."""
        splits, granules, are_sampled = tuple(self._splits), [], []
        divided, members = {split.granule for split in splits}, descend(splits, self._rows)
        counts = _class_counts(splits, members, self._classes)
        for number, wide in enumerate(self._widened()):
            node, own = self._nodes[number], members[number]
            conclusion, precision = node.conclusion, 1 - node.n_errors / max(len(node.held), 1)
            if len(own):
                wide, hints = self._rng.permutation(wide), conclusion.support
                conclusion = self._conclude(own, wide, hints, self._max_vectors, _FINAL_POLISHES)
            if len(own) or not len(node.held):
                judged = own if len(own) else node.own
                precision = 1 - self._trainer.n_errors(conclusion.machine, judged) / len(judged)
            if number not in divided:
                are_sampled.append(conclusion.is_sampled)
            granules.append(Granule(conclusion.machine, counts[number], precision))
        accuracies = tuple(1 - each / len(self._nodes[0].held) for each in self._errors)
        return RuleBase(tuple(granules), splits, accuracies), np.flatnonzero(are_sampled)


def _class_counts(splits: tuple[Split, ...], members: list[Array], classes: Array) -> Array:
    """Return shape (granules, classes). A divided granule has the sum of its parts."""
    n_classes, end = classes.max() + 1, len(members)
    counts = np.array([np.bincount(classes[chosen], minlength=n_classes) for chosen in members])
    for split in reversed(splits):
        start = end - split.division.n_parts
        counts[split.granule], end = counts[start:end].sum(axis=0), start
    return counts
