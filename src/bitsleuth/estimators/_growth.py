"""Growing a rule base by splitting its worst rule."""

from dataclasses import dataclass

import numpy as np

from bitsleuth.core.arrays import Array
from bitsleuth.estimators._conclusions import Conclusion, Trainer
from bitsleuth.estimators._divisions import MIN_RULE_ROWS, by_context, by_similarity, by_threshold
from bitsleuth.models.granules import Granule, RuleBase, Split, descend
from bitsleuth.models.machines import Machine
from bitsleuth.models.premises import Division

MAX_GROWTH_ROWS = 16_000
MAX_VALIDATION_ROWS = 24_000
VALIDATION_SHARE = 0.25
OVERLAP_ROWS = 150

_LEADING_ROWS = 20
_ATTEMPTS = 2


@dataclass
class _Node:
    """A rule while it grows. It learns from `own` and `borrowed`, and is judged on `held`."""

    own: Array
    borrowed: Array
    held: Array
    conclusion: Conclusion
    n_errors: int
    attempts_left: int = _ATTEMPTS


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
        self.trainer, self.premises, self.max_vectors, self.rng = (
            trainer,
            premises,
            max_vectors,
            rng,
        )
        self.rows, self.classes = trainer.rows, trainer.classes
        order = rng.permutation(len(self.rows))
        n_held = min(int(len(order) * VALIDATION_SHARE), MAX_VALIDATION_ROWS)
        own = self._rare_first(order[n_held:])[:MAX_GROWTH_ROWS]
        held = order[:n_held]
        self.nodes = [self._node(own, own[:0], held, own[:0])]
        self.splits: list[Split] = []
        self.errors = [self.nodes[0].n_errors]

    def _rare_first(self, chosen: Array) -> Array:
        """Bring a few rows of each class to the front, so that no sample lacks a class."""
        classes, leads = self.classes[chosen], np.zeros(len(chosen), bool)
        for number in np.flatnonzero(np.bincount(classes)):
            leads[np.flatnonzero(classes == number)[:_LEADING_ROWS]] = True
        return np.concatenate([chosen[leads], chosen[~leads]])

    def _node(self, own: Array, borrowed: Array, held: Array, hints: Array) -> _Node:
        taught = self._rare_first(np.concatenate([own, borrowed]))
        conclusion = self.trainer.conclude(taught, hints, self.max_vectors // 2, polish=False)
        answers = conclusion.machine.decide(self.rows, held)[0]
        return _Node(own, borrowed, held, conclusion, int((answers != self.classes[held]).sum()))

    def _propose(self, node: _Node, max_parts: int) -> Division | None:
        if self.premises == "thresholds":
            node.attempts_left = 0  # A second try would find the same threshold.
            return by_threshold(self.rows, self.classes, node.own, self.rng)
        if not self.splits and node.attempts_left == _ATTEMPTS - 1:
            return by_similarity(self.rows, node.own, max_parts, self.rng)
        return by_context(self.rows, self.classes, node.own, max_parts, self.rng)

    def _children(self, node: _Node, division: Division) -> list[_Node]:
        own_parts, held_parts = (division.parts(self.rows, each) for each in (node.own, node.held))
        children = []
        for part in range(division.n_parts):
            own, borrowed = node.own[own_parts == part], node.own[:0]
            if len(own) < OVERLAP_ROWS:
                others = np.concatenate([node.own[own_parts != part], node.borrowed])
                nearest = np.argsort(division.remoteness(self.rows[others], part), kind="stable")
                borrowed = others[nearest[: OVERLAP_ROWS - len(own)]]
            held = node.held[held_parts == part]
            children.append(self._node(own, borrowed, held, node.conclusion.support))
        return children

    def grow(self, max_rules: int) -> None:
        """Split the rule with most validation errors, until none can be split or has any."""
        while (room := max_rules - len(self.nodes) + len(self.splits)) > 0:
            open_ones = [
                (node.n_errors, len(node.held) * len(node.conclusion.support), number)
                for number, node in enumerate(self.nodes)
                if node.attempts_left and node.n_errors and len(node.own) >= 2 * MIN_RULE_ROWS
            ]
            if not open_ones:
                return
            number = max(open_ones)[-1]
            node = self.nodes[number]
            node.attempts_left -= 1
            if (division := self._propose(node, room + 1)) is None:
                continue
            children = self._children(node, division)
            added_errors = sum(child.n_errors for child in children) - node.n_errors
            if added_errors <= self._allowance(node):
                node.attempts_left = 0
                self.nodes += children
                self.splits.append(Split(number, division))
                self.errors.append(self.errors[-1] + added_errors)

    def _allowance(self, node: _Node) -> float:
        """A large rule is slow, so its split need only be no worse than chance explains."""
        return float(np.sqrt(node.n_errors)) if len(node.own) > 1000 else 0

    def finish(self) -> RuleBase:
        """Train each rule's conclusion again, on all of its rows."""
        splits, granules = tuple(self.splits), []
        members = descend(splits, self.rows)
        n_classes = self.classes.max() + 1
        for node, chosen in zip(self.nodes, members, strict=True):
            if len(chosen):
                taught = self.rng.permutation(np.concatenate([chosen, node.borrowed]))
                hints, most = node.conclusion.support, self.max_vectors
                machine = self.trainer.conclude(self._rare_first(taught), hints, most, True).machine
                granules.append(granule_of(machine, self.rows, self.classes, chosen))
            else:
                counts = np.bincount(self.classes[node.held], minlength=n_classes)
                precision = 1 - node.n_errors / max(len(node.held), 1)
                granules.append(Granule(node.conclusion.machine, counts, precision))
        n_held = max(len(self.nodes[0].held), 1)
        return RuleBase(tuple(granules), splits, tuple(1 - each / n_held for each in self.errors))
