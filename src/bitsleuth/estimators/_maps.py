"""Kohonen's self-organising map (Kant, section 4.3.2)."""

from collections.abc import Iterator, Sequence
from numbers import Integral
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_random_state, check_scalar, gen_batches
from sklearn.utils.validation import validate_data

from bitsleuth.core.arrays import Array
from bitsleuth.estimators._base import Seed, check_amounts, check_counts, read_rows
from bitsleuth.kernels.prototypes import organise
from bitsleuth.models.steps.distances import squared_distances
from bitsleuth.models.steps.linear import Scale

_FINAL_RATE_SHARE = 0.15
_BATCH_ROWS = 512


def single_precision(rows: Array) -> Scale:
    """Return a step that keeps every ratio of distances, and makes the rows safe as float32."""
    return Scale(rows.mean(axis=0), np.array(np.ptp(rows, axis=0).max() or 1.0))


def epochs(n_samples: int, n_epochs: int, rng: np.random.RandomState) -> Iterator[list[Array]]:
    """Yield each epoch's order of samples, and the share of all training done at each."""
    for epoch in range(n_epochs):
        done = (epoch + np.arange(n_samples, dtype=np.float32) / n_samples) / n_epochs
        yield [rng.permutation(n_samples), done]


def nearest_points(rows: Array, points: Array) -> Array:
    """Return the number of the point nearest to each row."""
    batches = gen_batches(len(rows), _BATCH_ROWS)
    return np.concatenate([squared_distances(rows[b], points).argmin(axis=1) for b in batches])


class SelfOrganizingMap(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """A rectangular grid of prototypes in which neighbours are alike.

    Units start at random samples. Each sample in turn then pulls its nearest unit, and that
    unit's neighbours under a Gaussian. The rate and the radius fall geometrically over a fixed
    number of epochs, where the paper runs until the weights settle.

    Parameters
    ----------
    shape
        Rows and columns of units.
    n_epochs
        Passes over the samples.
    learning_rate
        The first rate, at most 1. The last is 15% of it.
    radius, final_radius
        The first and last widths of the Gaussian, in units. The first is by default a third of
        the longer side. A wider last one gives a smoother map that fits the samples less closely.

    Attributes
    ----------
    weights_
        Shape (rows, columns, features).
    cluster_centers_
        The same, in shape (units, features), row after row.
    labels_
        The unit nearest to each training sample.

    Examples
    --------
    >>> line = np.linspace(0, 1, 100)[:, None]
    >>> som = SelfOrganizingMap(shape=(1, 5), random_state=0).fit(line)
    >>> sorted(som.predict([[0], [0.5], [1]]).tolist())
    [0, 2, 4]
    """

    def __init__(
        self,
        shape: Sequence[int] = (10, 10),
        n_epochs: int = 10,
        *,
        learning_rate: float = 0.5,
        radius: float | None = None,
        final_radius: float = 0.1,
        random_state: Seed = None,
    ) -> None:
        self.shape = shape
        self.n_epochs = n_epochs
        self.learning_rate = learning_rate
        self.radius = radius
        self.final_radius = final_radius
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Organise the map on X, of shape (samples, features)."""
        rows = validate_data(self, X, dtype=np.float64)
        check_counts(self, "n_epochs")
        check_amounts(
            self, "learning_rate", "final_radius", *["radius"] * (self.radius is not None)
        )
        check_scalar(self.learning_rate, "learning_rate", (float, int, np.number), max_val=1)
        if np.shape(self.shape) != (2,):
            raise ValueError("shape must be two numbers: rows and columns")
        height, width = (int(check_scalar(n, "shape", Integral, min_val=1)) for n in self.shape)
        rng = check_random_state(self.random_state)
        scale = single_precision(rows)
        samples = np.ascontiguousarray(scale(rows), np.float32)
        starts = rng.choice(len(rows), height * width, replace=height * width > len(rows))
        weights = samples[starts].T.copy()
        radius = float(self.radius or max(height, width) / 3)
        for order, done in epochs(len(rows), self.n_epochs, rng):
            rates = float(self.learning_rate) * _FINAL_RATE_SHARE**done
            radii = radius * float(self.final_radius / radius) ** done
            organise(samples, order, rates, radii, weights, width)
        self.cluster_centers_ = np.ascontiguousarray(weights.T * scale.spreads + scale.centres)
        self.weights_ = self.cluster_centers_.reshape(height, width, -1)
        self.labels_ = nearest_points(rows, self.cluster_centers_)
        self._n_features_out = height * width
        return self

    def fit_predict(self, X: ArrayLike, y: object = None) -> Array:
        """Organise the map on X, and return `labels_`."""
        return self.fit(X).labels_

    def transform(self, X: ArrayLike) -> Array:
        """Return the distance to each unit, in shape (samples, units)."""
        rows = read_rows(self, X)
        distances: Array = np.sqrt(squared_distances(rows, self.cluster_centers_))
        return distances

    def predict(self, X: ArrayLike) -> Array:
        """Return the number of each sample's nearest unit, counting row after row."""
        rows = read_rows(self, X)
        return nearest_points(rows, self.cluster_centers_)

    def quantization_error(self, X: ArrayLike) -> float:
        """Return the mean distance from a sample to its nearest unit."""
        rows = read_rows(self, X)
        nearest = self.cluster_centers_[nearest_points(rows, self.cluster_centers_)]
        return float(np.linalg.norm(rows - nearest, axis=1).mean())

    def topographic_error(self, X: ArrayLike) -> float:
        """Return the share of samples whose two nearest units do not touch, even at a corner."""
        pairs = np.argsort(self.transform(X), axis=1)[:, :2]
        places = np.array(np.unravel_index(pairs, self.weights_.shape[:2]))
        return float(np.mean(np.ptp(places, axis=2).max(axis=0) > 1))

    def score(self, X: ArrayLike, y: object = None) -> float:
        """Return the quantization error negated, so that higher is better."""
        return -self.quantization_error(X)
