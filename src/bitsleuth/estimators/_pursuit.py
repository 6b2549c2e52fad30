"""Projection pursuit for directions in which classes differ."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin

from bitsleuth.core.arrays import Array
from bitsleuth.estimators._base import check_counts, read_labelled, read_rows, standardiser
from bitsleuth.models.steps import run
from bitsleuth.models.steps.linear import Dense

# A class may have no spread at all along some direction, which would make the index infinite.
_LEAST_VARIANCE = 0.01
# Directions with less variance than this share of the greatest hold only rounding.
_RANK_TOLERANCE = 1e-10
_MAX_ITERATIONS = 50


def negated_index(direction: Array, gaps: Array, classes: Array) -> tuple[float, Array]:
    """Return the mean log variance of the classes along a direction, and its gradient.

    `gaps` are whitened rows less their class's mean, so that lower means more different classes.
    """
    length = np.linalg.norm(direction)
    unit, sizes = direction / length, np.bincount(classes)
    along = gaps @ unit
    variances = np.bincount(classes, along**2) / sizes + _LEAST_VARIANCE
    gradient = 2 * (along / variances[classes]) @ gaps / len(gaps)
    index = float(sizes @ np.log(variances)) / len(gaps)
    return index, (gradient - unit * (gradient @ unit)) / length


class ProjectionPursuit(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Find, one after another, the uncorrelated directions in which the classes differ most.

    The index of a direction is the log likelihood ratio of one normal distribution a class
    against one for all. Unlike Fisher's, it sees classes that differ only in spread. The paper
    names no index.

    Parameters
    ----------
    n_components
        How many directions to find, or as many as the data has.

    Attributes
    ----------
    components_
        Shape (components, features).
    indices_
        The index of each, in nats a sample.

    Examples
    --------
    >>> rows = np.random.default_rng(0).normal(size=(400, 3))
    >>> rows[:200, 1] *= 0.1
    >>> pursuit = ProjectionPursuit(1).fit(rows, [0] * 200 + [1] * 200)
    >>> int(np.abs(pursuit.components_).argmax())
    1
    """

    def __init__(self, n_components: int = 8) -> None:
        self.n_components = n_components

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Search X, of shape (samples, features), with its labels."""
        rows, names, classes = read_labelled(self, X, y)
        check_counts(self, "n_components")
        scale = standardiser(rows)
        scaled = scale(rows)
        variances, axes = np.linalg.eigh(scaled.T @ scaled / len(rows))
        is_real = variances >= variances[-1] * _RANK_TOLERANCE
        whitening = axes[:, is_real] / np.sqrt(np.maximum(variances[is_real], _RANK_TOLERANCE))
        white = scaled @ whitening
        means = np.array([white[classes == number].mean(axis=0) for number in range(len(names))])
        gaps = white - means[classes]
        free = np.eye(white.shape[1])
        directions, indices = [], []
        for _ in range(min(self.n_components, len(free))):
            direction, index = _best_direction(gaps, classes, means, free)
            directions.append(direction)
            indices.append(index)
            free -= np.outer(direction, direction)
        self.components_ = np.array(directions) @ whitening.T / scale.spreads
        self.indices_ = np.array(indices)
        self.chain_ = scale, Dense([whitening @ np.transpose(directions)], [np.zeros(len(indices))])
        self._n_features_out = len(indices)
        return self

    def transform(self, X: ArrayLike) -> Array:
        """Return shape (samples, components)."""
        rows = read_rows(self, X)
        return run(self.chain_, rows)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def _best_direction(gaps: Array, classes: Array, means: Array, free: Array) -> tuple[Array, float]:
    """Climb from Fisher's direction and from an arbitrary one, within the projector `free`."""

    def within(direction: Array) -> tuple[float, Array]:
        value, gradient = negated_index(free @ direction, gaps, classes)
        return value, free @ gradient

    arbitrary = free @ np.random.default_rng(len(free)).standard_normal(len(free))
    arbitrary /= np.linalg.norm(arbitrary)
    fisher = free @ np.linalg.svd(means @ free, full_matrices=False).Vh[0]
    options = {"maxiter": _MAX_ITERATIONS, "ftol": 1e-6}
    climbs = [
        minimize(within, start, jac=True, method="L-BFGS-B", options=options)
        for start in (fisher + arbitrary / 100, arbitrary)
    ]
    best = min(climbs, key=lambda climb: climb.fun)
    direction = free @ best.x
    return direction / np.linalg.norm(direction), (np.log1p(_LEAST_VARIANCE) - best.fun) / 2
