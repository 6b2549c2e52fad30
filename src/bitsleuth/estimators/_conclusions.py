"""Training the SVM of one rule, in time that grows with its support vectors and not its rows."""

from dataclasses import dataclass, replace

import numpy as np
from sklearn import config_context
from sklearn.svm import SVC

from bitsleuth.core.arrays import Array
from bitsleuth.models.machines import GaussianBumps, Machine

MAX_CONCLUSION_ROWS = 1 << 18

_FIRST_ROWS = 400
_WIDENING = 4
_LEADING_ROWS = 20
_NEAR_ROWS = 100
_MAX_ADDED_ROWS = 2000
# The margin's edge is 1, which LIBSVM itself meets only roughly.
_VIOLATING = 0.99


@dataclass(frozen=True)
class Conclusion:
    """A machine, and the numbers of the rows that are its support vectors."""

    machine: Machine
    support: Array
    is_sampled: bool = False


def machine_of(svc: SVC, vectors: Array, gamma: float) -> Machine:
    """Return the arrays of a fitted SVC, whose labels are class numbers."""
    n_classes = len(svc.classes_)
    owners = np.repeat(np.arange(n_classes), svc.n_support_)
    weights, biases = np.zeros((len(vectors), n_classes)), np.zeros((n_classes, n_classes))
    weights[owners[:, None] != np.arange(n_classes)] = np.abs(svc.dual_coef_.T).ravel()
    # scikit-learn turns LIBSVM's sign round when there are two classes.
    biases[np.triu_indices(n_classes, 1)] = svc.intercept_ * (-1 if n_classes == 2 else 1)
    sizes = svc.n_support_.astype(np.intp)
    return Machine(svc.classes_, sizes, vectors.astype(float), weights, biases - biases.T, gamma)


def rare_first(chosen: Array, classes: Array) -> Array:
    """Bring a few rows of each class to the front, so that no sample lacks a class."""
    classes, leads = classes[chosen], np.zeros(len(chosen), bool)
    for number in np.flatnonzero(np.bincount(classes)):
        leads[np.flatnonzero(classes == number)[:_LEADING_ROWS]] = True
    return np.concatenate([chosen[leads], chosen[~leads]])


@dataclass(frozen=True)
class Trainer:
    """Fits machines to subsets of one table."""

    rows: Array
    classes: Array
    C: float
    gamma: float

    def solve(self, chosen: Array) -> Conclusion:
        """Return the SVM of a few rows."""
        classes = self.classes[chosen]
        if (classes == classes[0]).all():
            return Conclusion(Machine.constant(classes[0], self.rows.shape[1]), chosen[:0])
        rows = self.rows[chosen]
        # One matrix product is many times faster than LIBSVM's kernel, a pair at a time.
        with config_context(assume_finite=True, skip_parameter_validation=True):
            svc = SVC(C=self.C, kernel="precomputed")
            svc.fit(GaussianBumps(rows, self.gamma)(rows), classes)
        return Conclusion(machine_of(svc, rows[svc.support_], self.gamma), chosen[svc.support_])

    def n_errors(self, machine: Machine, chosen: Array) -> int:
        """Return how many of the rows a machine gets wrong."""
        return sum(
            int((machine.decide(self.rows, batch)[0] != self.classes[batch]).sum())
            for batch in np.array_split(chosen, 1 + len(chosen) // MAX_CONCLUSION_ROWS)
        )

    def margins(self, machine: Machine, chosen: Array) -> Array:
        """Return the least margin of each row's own class, or -1 if the machine lacks that."""
        classes, scores = self.classes[chosen], machine.decide(self.rows, chosen)[1]
        places = np.searchsorted(machine.classes, classes).clip(max=len(machine.classes) - 1)
        own = scores[np.arange(len(chosen)), places]
        return np.where(machine.classes[places] == classes, own, -1)

    def conclude(
        self, chosen: Array, hints: Array, max_vectors: int, n_polishes: int
    ) -> Conclusion:
        """Return the SVM of as many of the first of `chosen` as about `max_vectors` allows.

        Only support vectors shape an SVM. So each round looks at several times as many rows as the
        last, and solves for just the support vectors so far and the rows in or near the margin.
        Stopping early leaves the SVM of a fair sample, where dropping hard rows would bias it.
        `hints` are rows likely to be support vectors.
        """
        n_offered, chosen = len(chosen), rare_first(chosen, self.classes)[:MAX_CONCLUSION_ROWS]
        n_classes = int(np.count_nonzero(np.bincount(self.classes[chosen])))
        n_seen = max(_FIRST_ROWS, _LEADING_ROWS * n_classes)
        if len(chosen) <= n_seen + _FIRST_ROWS:
            return self.solve(chosen)
        hints = hints[np.isin(hints, chosen)] if len(hints) < max_vectors // 2 else hints[:0]
        best = self.solve(np.union1d(chosen[:n_seen], hints))
        while True:
            room = max_vectors - len(best.support)
            is_widening = n_seen < len(chosen) and room > max_vectors // 4
            if is_widening:
                margins = self.margins(best.machine, chosen[: n_seen * _WIDENING])
                fresh = n_seen + np.flatnonzero(margins[n_seen:] < _VIOLATING)
                n_seen = fresh[room] if len(fresh) > room else len(margins)
            elif n_polishes:
                margins, n_polishes = self.margins(best.machine, chosen[:n_seen]), n_polishes - 1
            else:
                break
            if (better := self._improve(best, chosen[:n_seen], margins[:n_seen])) is not None:
                best = better
            elif not is_widening or n_seen == len(chosen):
                break
        return replace(best, is_sampled=bool(n_seen < n_offered))

    def _improve(self, best: Conclusion, seen: Array, margins: Array) -> Conclusion | None:
        """Solve again with the rows that `best` overlooks, unless there are none."""
        is_new = ~np.isin(seen, best.support)
        others, margins = seen[is_new], margins[is_new]
        inside = others[margins < _VIOLATING][:_MAX_ADDED_ROWS]
        if not len(inside):
            return None
        others, margins = others[margins >= _VIOLATING], margins[margins >= _VIOLATING]
        n_near = len(best.support) // 2 + _NEAR_ROWS
        near = others if len(others) <= n_near else others[margins.argpartition(n_near)[:n_near]]
        return self.solve(np.concatenate([best.support, inside, near]))
