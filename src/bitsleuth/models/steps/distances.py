"""Steps that compare a row with stored points."""

from dataclasses import dataclass

import numpy as np

from bitsleuth.core.arrays import Array
from bitsleuth.models.steps.step import Step


def squared_distances(rows: Array, points: Array) -> Array:
    """Return shape (rows, points)."""
    # Far from the origin, the expanded square would lose the digits that matter.
    origin = points.mean(axis=0)
    rows, points = rows - origin, points - origin
    squares: Array = rows @ (-2 * points.T)
    squares += np.einsum("ij,ij->i", rows, rows)[:, None]
    squares += np.einsum("ij,ij->i", points, points)
    np.maximum(squares, 0, out=squares)
    return squares


@dataclass(frozen=True, eq=False)
class Nearest(Step):
    """Score each class by the distance to its nearest point, negated.

    `sizes` says how many of the points, which stand in the order of their classes, each has. A
    class with none comes last.
    """

    points: Array
    sizes: Array

    def __call__(self, rows: Array) -> Array:
        squares, has_points = squared_distances(rows, self.points), self.sizes > 0
        starts = np.cumsum(self.sizes) - self.sizes
        least = np.repeat(2 * squares.max(axis=1, keepdims=True) + 1, len(self.sizes), axis=1)
        least[:, has_points] = np.minimum.reduceat(squares, starts[has_points], axis=1)
        scores: Array = -np.sqrt(least)
        return scores


@dataclass(frozen=True, eq=False)
class Gaussians(Step):
    """The log density of one normal distribution a class, with its prior in `offsets`."""

    means: Array
    whitenings: Array
    offsets: Array

    def __call__(self, rows: Array) -> Array:
        squares = [
            np.square((rows - mean) @ whitening).sum(axis=1)
            for mean, whitening in zip(self.means, self.whitenings, strict=True)
        ]
        scores: Array = self.offsets - np.transpose(squares) / 2
        return scores


@dataclass(frozen=True, eq=False)
class GaussianKernel(Step):
    """exp(-gamma * squared distance) to each point."""

    points: Array
    gamma: float

    def __call__(self, rows: Array) -> Array:
        similarities: Array = np.exp(-self.gamma * squared_distances(rows, self.points))
        return similarities


@dataclass(frozen=True, eq=False)
class PolynomialKernel(Step):
    """(gamma * dot product + offset) ** degree with each point."""

    points: Array
    gamma: float
    offset: float
    degree: int

    def __call__(self, rows: Array) -> Array:
        similarities: Array = (self.gamma * rows @ self.points.T + self.offset) ** self.degree
        return similarities


@dataclass(frozen=True, eq=False)
class Duels(Step):
    """Count each class's wins against every other, from kernel values, as libsvm does.

    Attributes
    ----------
    sizes
        How many support vectors each class has. They stand in the order of their classes.
    weights
        Shape (classes - 1, support vectors): a vector's weight against each other class.
    biases
        One for each pair of classes, in the order (0, 1), (0, 2), ... (1, 2), ...
    """

    sizes: Array
    weights: Array
    biases: Array

    def __call__(self, rows: Array) -> Array:
        borders = np.cumsum(self.sizes)[:-1]
        parts = zip(np.hsplit(rows, borders), np.hsplit(self.weights, borders), strict=True)
        sums = np.array([weights @ values.T for values, weights in parts])
        first, second = np.triu_indices(len(self.sizes), 1)
        margins = sums[first, second - 1] + sums[second, first] + self.biases[:, None]
        cells = np.where(margins.T > 0, first, second) + np.arange(len(rows))[:, None] * len(sums)
        return np.bincount(cells.ravel(), minlength=len(rows) * len(sums)).reshape(len(rows), -1)
