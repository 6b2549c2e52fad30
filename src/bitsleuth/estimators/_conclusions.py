"""Training the SVM of one rule, in time that grows with its support vectors and not its rows."""

from dataclasses import dataclass

import numpy as np
from sklearn import config_context
from sklearn.svm import SVC

from bitsleuth.core.arrays import Array
from bitsleuth.models.machines import GaussianBumps, Machine

MAX_CONCLUSION_ROWS = 1 << 18

_FIRST_ROWS = 400
_WIDENING = 4
# A row this far inside the margin is worth adding, and one this near it is worth keeping.
_VIOLATING = 0.99
_WATCHED = 1.6
_MAX_POLISHES = 3


@dataclass(frozen=True)
class Conclusion:
    """A machine, and the numbers of the rows that are its support vectors."""

    machine: Machine
    support: Array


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

    def margins(self, machine: Machine, chosen: Array) -> Array:
        """Return the least margin of each row's own class, or -1 if the machine lacks that."""
        classes, scores = self.classes[chosen], machine.decide(self.rows, chosen)[1]
        places = np.searchsorted(machine.classes, classes).clip(max=len(machine.classes) - 1)
        own = scores[np.arange(len(chosen)), places] if len(machine.vectors) else np.inf
        return np.where(machine.classes[places] == classes, own, -1)

    def conclude(self, chosen: Array, hints: Array, max_vectors: int, polish: bool) -> Conclusion:
        """Return the SVM of as many of the first of `chosen` as about `max_vectors` allows.

        Only support vectors shape an SVM. So each round looks at several times as many rows as the
        last, and solves for just the support vectors so far and the new rows inside the margin.
        Stopping early leaves the SVM of a fair sample, where dropping hard rows would bias it.
        `hints` are rows likely to be support vectors.
        """
        chosen = chosen[:MAX_CONCLUSION_ROWS]
        n_seen = len(chosen) if len(chosen) < 2 * _FIRST_ROWS else _FIRST_ROWS
        working = chosen[:n_seen]
        if len(hints) < max_vectors // 2:
            working = np.union1d(working, hints[np.isin(hints, chosen)])
        best, watched = self.solve(working), working
        while n_seen < len(chosen) and (room := max_vectors - len(best.support)) > max_vectors // 4:
            fresh = chosen[n_seen : n_seen * _WIDENING]
            margins = self.margins(best.machine, fresh)
            inside = np.flatnonzero(margins < _VIOLATING)
            n_taken = inside[2 * room] if len(inside) > 2 * room else len(fresh)
            n_seen += n_taken
            watched = np.union1d(watched, fresh[:n_taken][margins[:n_taken] < _WATCHED])
            if len(inside):
                best = self._improve(best, watched) or best
        for _ in range(_MAX_POLISHES if polish else 1):
            if (better := self._improve(best, watched)) is None:
                break
            best = better
        return best

    def _improve(self, best: Conclusion, watched: Array) -> Conclusion | None:
        others = np.setdiff1d(watched, best.support, assume_unique=True)
        margins = self.margins(best.machine, others)
        n_inside = int((margins < _VIOLATING).sum())
        if not n_inside:
            return None
        n_added = min(n_inside + len(best.support) // 2 + 50, 3000)
        return self.solve(np.concatenate([best.support, others[np.argsort(margins)[:n_added]]]))
