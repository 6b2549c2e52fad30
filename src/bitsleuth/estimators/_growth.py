"""Growing a rule base by splitting its worst rule."""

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
from bitsleuth.models.granules import Granule, RuleBase, Split, descend
from bitsleuth.models.machines import Machine
from bitsleuth.models.premises import Division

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


def granule_of(machine: Machine, rows: Array, classes: Array, chosen: Array) -> Granule:
    """Return a machine with its record on the rows that it covers."""
    is_right = machine.decide(rows, chosen)[0] == classes[chosen]
    counts = np.bincount(classes[chosen], minlength=classes.max() + 1)
    return Granule(machine, counts, float(is_right.mean()))


class Growth:
    """The paper's design procedure, on one table."""

    def __init__(
        self, trainer: Trainer, premises: str, max_vectors: int, rng: np.random.Generator
    ) -> None:
        self._trainer, self._rows, self._classes = trainer, trainer.rows, trainer.classes
        self._premises, self._max_vectors, self._rng = premises, max_vectors, rng
        self._order = rng.permutation(len(self._rows))
        n_held = min(int(len(self._rows) * VALIDATION_SHARE), MAX_VALIDATION_ROWS)
        own = rare_first(self._order[n_held:], self._classes)[:MAX_GROWTH_ROWS]
        self._nodes = [self._node(own, own, np.sort(self._order[:n_held]), own[:0])]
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
        answers = conclusion.machine.decide(self._rows, held)[0]
        n_errors = int((answers != self._classes[held]).sum())
        can_split = len(own) >= 2 * MIN_RULE_ROWS and not self._is_pure(own)
        return _Node(own, wide, held, conclusion, n_errors, _ATTEMPTS if can_split else 0)

    def _propose(self, node: _Node, max_parts: int) -> Division | None:
        node.attempts_left -= 1
        if self._premises == "thresholds":
            return by_threshold(self._rows, self._classes, node.own, self._rng)
        if not self._splits and node.attempts_left == _ATTEMPTS - 1:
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

        A large rule is slow, so its split need only stay within chance of the best stage so far.
        """
        least = min(self._errors)
        if len(node.own) < LARGE_RULE_ROWS:
            return self._errors[-1]
        return float(least + _STANDARD_ERRORS * np.sqrt(least + 1))

    def grow(self, max_rules: int) -> None:
        """Split the rule with most validation errors, while any of several classes can be split."""
        while (room := max_rules - len(self._nodes) + len(self._splits)) > 0:
            open_ones = [
                (node.n_errors, len(node.held) * len(node.conclusion.support), number)
                for number, node in enumerate(self._nodes)
                if node.attempts_left
            ]
            if not open_ones:
                return
            number = max(open_ones)[-1]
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

    def finish(self) -> RuleBase:
        """Train each rule's conclusion again, on all of its rows, and return the rules."""
        splits, granules = tuple(self._splits), []
        wides = [np.arange(len(self._rows))]
        for split in splits:
            wides += overlapping(split.division, self._rows, wides[split.granule])
            wides[split.granule] = np.arange(0)
        for node, own, wide in zip(self._nodes, descend(splits, self._rows), wides, strict=True):
            machine, hints = node.conclusion.machine, node.conclusion.support
            if len(own):
                settings = self._max_vectors, _FINAL_POLISHES
                machine = self._conclude(own, self._rng.permutation(wide), hints, *settings).machine
                granules.append(granule_of(machine, self._rows, self._classes, own))
            else:
                counts = np.bincount(self._classes[node.held], minlength=self._classes.max() + 1)
                granules.append(Granule(machine, counts, 1 - node.n_errors / max(counts.sum(), 1)))
        n_held = max(len(self._nodes[0].held), 1)
        return RuleBase(tuple(granules), splits, tuple(1 - each / n_held for each in self._errors))
