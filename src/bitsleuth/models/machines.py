"""A one-against-one Gaussian support vector machine, as arrays."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bitsleuth.core.arrays import Array

# A block of kernel values stays in the processor's cache.
_BLOCK_VALUES = 1 << 16
_LEAST_BLOCK_ROWS = 64
# Far smaller exponents give subnormal numbers, which are slow.
_LEAST_EXPONENT = -200.0
_FAR = 100.0


class GaussianBumps:
    """Gives exp(-gamma * |x - point|²) for fixed points, by one matrix product."""

    def __init__(self, points: Array, gamma: float) -> None:
        origin = points.mean(axis=0, dtype=np.float64)
        # Squares of coordinates far from the origin would swamp their differences.
        self._origin = origin if gamma * (origin @ origin) > _FAR else None
        moved = self._moved(points)
        # One-hot columns are often 0 in every point, and then only add to |x|².
        self._used = np.flatnonzero(moved.any(axis=0))
        terms = [-2 * moved[:, self._used], np.vecdot(moved, moved), np.ones(len(points))]
        self._factors = -gamma * np.column_stack(terms)

    def _moved(self, rows: Array) -> Array:
        return rows.astype(np.float64, copy=False) if self._origin is None else rows - self._origin

    def __call__(self, rows: Array) -> Array:
        """Return shape (points, rows)."""
        moved = self._moved(rows)
        terms = np.empty((len(self._used) + 2, len(rows)))
        terms[:-2] = moved.T[self._used]
        terms[-2] = 1
        np.vecdot(moved, moved, out=terms[-1])
        exponents: Array = self._factors @ terms
        exponents.clip(_LEAST_EXPONENT, 0, out=exponents)
        np.exp(exponents, out=exponents)
        return exponents


@dataclass(frozen=True, eq=False)
class Machine:
    """Decides among `classes`. With one class it has no vectors, and always answers that.

    Attributes
    ----------
    classes
        The class numbers it can answer, rising.
    sizes
        How many support vectors each of those has.
    vectors
        Shape (vectors, features), class by class.
    weights
        Shape (vectors, classes): each vector's multiplier in its class's contest with each other.
    biases
        Shape (classes, classes): what is added to one class's margin over another.
    gamma
        The kernel is exp(-gamma * squared distance).
    """

    classes: Array
    sizes: Array
    vectors: Array
    weights: Array
    biases: Array
    gamma: float

    @classmethod
    def constant(cls, number: int, n_features: int) -> "Machine":
        """Return the machine that always answers class `number`."""
        vectors, weights = np.empty((0, n_features)), np.empty((0, 1))
        return cls(np.array([number]), np.array([0]), vectors, weights, np.zeros((1, 1)), 1.0)

    @cached_property
    def _bumps(self) -> GaussianBumps:
        return GaussianBumps(self.vectors, self.gamma)

    def margins(self, rows: Array) -> Array:
        """Return shape (classes, classes, rows): the margin of each class over each other."""
        bumps, n_classes = self._bumps(rows), len(self.classes)
        pulls, start = np.empty((n_classes, n_classes, len(rows))), 0
        for pull, size in zip(pulls, self.sizes.tolist(), strict=True):
            own = slice(start, start + size)
            np.matmul(self.weights[own].T, bumps[own], out=pull)
            start += size
        margins: Array = pulls - pulls.transpose(1, 0, 2)
        margins += self.biases[:, :, None]
        return margins

    def decide(self, rows: Array, chosen: Array) -> tuple[Array, Array]:
        """Return the class numbers of rows[chosen], and scores of shape (chosen, classes).

        The class with most wins is the answer, as in LIBSVM. A score is a class's least margin over
        the others, so that only the answer's is above 0.
        """
        n_classes = len(self.classes)
        if n_classes == 1:
            return np.full(len(chosen), self.classes[0]), np.ones((len(chosen), 1))
        scores = np.empty((n_classes, len(chosen)))
        for block, margins in self._contests(rows, chosen):
            margins.min(axis=1, out=scores[:, block])
        is_ahead = scores > 0
        winners = np.arange(n_classes) @ is_ahead
        # Where wins go round in a circle, even the answer has lost once.
        circular = np.flatnonzero(~is_ahead.any(axis=0))
        for block, margins in self._contests(rows, chosen[circular]):
            winners[circular[block]] = (margins > 0).sum(axis=1).argmax(axis=0)
        scores[winners[circular], circular] = np.finfo(np.float32).tiny
        return self.classes[winners], scores.T

    def _contests(self, rows: Array, chosen: Array) -> Iterator[tuple[slice, Array]]:
        """Yield the margins of rows[chosen] a block at a time. A class always beats itself."""
        each = np.arange(len(self.classes))
        width = max(len(self.vectors), rows.shape[1], len(each) ** 2)
        step = max(_BLOCK_VALUES // width, _LEAST_BLOCK_ROWS)
        for start in range(0, len(chosen), step):
            block = slice(start, start + step)
            margins = self.margins(rows[chosen[block]])
            margins[each, each] = np.inf
            yield block, margins
