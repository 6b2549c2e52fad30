"""Persistence diagrams of grey images and of point clouds (the paper's sections 2.1 and 2.2)."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import pairwise_distances
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted

from bitsleuth.core.arrays import Array
from bitsleuth.topology._bars import Bars, close, pad
from bitsleuth.topology._base import StackTransformer, read_count, read_images, read_number, spread
from bitsleuth.topology._filtrations import Metric
from bitsleuth.topology._planar import batches, grey_bars

# A table of all distances takes 3.2 GB here.
MAX_DENSE_POINTS = 20_000
# The largest field that gudhi accepts.
_MAX_COEFF = 46337


class _Persistence(StackTransformer):
    homology_dimensions: Sequence[int]
    coeff: int
    infinity_values: float | None
    reduced_homology: bool

    def _fit_homology(self, default_infinity: float) -> None:
        if np.ndim(self.homology_dimensions) != 1 or not len(self.homology_dimensions):
            raise ValueError("homology_dimensions must be a list of whole numbers, such as (0, 1)")
        dimensions = {read_count(d, "homology_dimensions", 0) for d in self.homology_dimensions}
        coeff = read_count(self.coeff, "coeff", 2)
        if coeff > _MAX_COEFF or any(coeff % n == 0 for n in range(2, math.isqrt(coeff) + 1)):
            raise ValueError(f"coeff is {coeff}, and must be a prime up to {_MAX_COEFF}")
        infinity = default_infinity if self.infinity_values is None else self.infinity_values
        self.infinity_values_ = read_number(infinity, "infinity_values", -np.inf, np.inf, "(]")
        self.homology_dimensions_ = tuple(sorted(dimensions))

    def _finish(self, found: Sequence[Array]) -> list[Bars]:
        """Apply the conventions to gudhi's bars for one sample."""
        return [
            Bars.of(
                [close(pairs, self.infinity_values_, drop_oldest=self.reduced_homology and not d)]
            )
            for d, pairs in zip(self.homology_dimensions_, found, strict=True)
        ]


class CubicalPersistence(_Persistence):
    """The sublevel persistence of grey images, whose pixels are the top cells.

    Pixels that share only a corner are connected. A 2-D image whose holes all close at its largest
    value, as after a height or radial filtration, takes a fast kernel; gudhi does the rest.

    Parameters
    ----------
    homology_dimensions
        0 is components, 1 is holes and 2 is voids.
    coeff
        The prime order of the field of coefficients.
    periodic_dimensions
        For each axis of an image, in the array's order, whether it wraps round.
    infinity_values
        The death of bars that never die. By default the largest value that `fit` saw.
    reduced_homology
        Whether to drop the oldest component's bar.
    n_jobs
        Threads; by default one a core.

    Examples
    --------
    >>> ring = [[0, 1, 0], [1, 5, 1], [1, 1, 1]]
    >>> CubicalPersistence().fit_transform([ring]).tolist()
    [[[0.0, 1.0, 0.0], [1.0, 5.0, 1.0]]]
    """

    def __init__(
        self,
        homology_dimensions: Sequence[int] = (0, 1),
        coeff: int = 2,
        periodic_dimensions: Sequence[bool] | None = None,
        infinity_values: float | None = None,
        reduced_homology: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        self.homology_dimensions = homology_dimensions
        self.coeff = coeff
        self.periodic_dimensions = periodic_dimensions
        self.infinity_values = infinity_values
        self.reduced_homology = reduced_homology
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Check the parameters against X, a stack of images with one, two or three axes each."""
        images = read_images(X, (1, 2, 3))
        n_axes, periodic = images.ndim - 1, self.periodic_dimensions
        if periodic is not None and np.shape(periodic) != (n_axes,):
            raise ValueError(f"periodic_dimensions must be {n_axes} Booleans, one for each axis")
        self._fit_homology(float(images.max()))
        self.periodic_dimensions_ = np.array([0] * n_axes if periodic is None else periodic, bool)
        return self

    def transform(self, X: ArrayLike) -> Array:
        """Return padded diagrams, in shape (images, bars, 3): birth, death and dimension."""
        check_is_fitted(self)
        images = read_images(X, [len(self.periodic_dimensions_)])
        if images.ndim == 3 and not self.periodic_dimensions_.any():
            found = spread(self._planar, batches(images), self.n_jobs)
        else:
            found = spread(self._general, list(images), self.n_jobs)
        return pad(found, self.homology_dimensions_)

    def _planar(self, images: Array) -> list[Bars]:
        found = grey_bars(images)
        if not self.reduced_homology:
            oldest = [[(image.min(), np.inf)] for image in images]
            samples = map(np.vstack, zip(oldest, found[0].split(), strict=True))
            found[0] = Bars.of(
                [close(s, self.infinity_values_, drop_oldest=False) for s in samples]
            )
        nothing = Bars(np.empty((0, 2)), np.zeros(len(images), int))
        return [found[d] if d < 2 else nothing for d in self.homology_dimensions_]

    def _general(self, image: Array) -> list[Bars]:
        import gudhi

        values = image.astype(float)
        if self.periodic_dimensions_.any():
            cubes = gudhi.PeriodicCubicalComplex(
                top_dimensional_cells=values, periodic_dimensions=self.periodic_dimensions_.tolist()
            )
        else:
            cubes = gudhi.CubicalComplex(top_dimensional_cells=values)
        cubes.compute_persistence(homology_coeff_field=int(self.coeff))
        return self._finish(
            [cubes.persistence_intervals_in_dimension(d) for d in self.homology_dimensions_]
        )


class VietorisRipsPersistence(_Persistence):
    """The persistence of point clouds, in which a simplex enters at its longest edge.

    The paper's section 2.1.1 has it enter at half that; giotto-tda and gudhi do not halve.

    Parameters
    ----------
    metric, metric_params
        As for `sklearn.metrics.pairwise_distances`. With "precomputed", each sample is a dense,
        symmetric table of distances.
    homology_dimensions
        0 is components, 1 is holes and 2 is voids.
    collapse_edges
        Whether always to collapse edges first. It changes only the time; gudhi otherwise chooses.
    coeff
        The prime order of the field of coefficients.
    max_edge_length
        Longer edges never enter.
    infinity_values
        The death of bars that never die. By default `max_edge_length`.
    reduced_homology
        Whether to drop one component's endless bar.
    n_jobs
        Threads; by default one a core.

    Examples
    --------
    >>> rectangle = [(0, 0), (3, 0), (0, 4), (3, 4)]
    >>> VietorisRipsPersistence(homology_dimensions=[1]).fit_transform([rectangle]).tolist()
    [[[4.0, 5.0, 1.0]]]
    """

    def __init__(
        self,
        metric: Metric = "euclidean",
        metric_params: dict[str, Any] | None = None,
        homology_dimensions: Sequence[int] = (0, 1),
        collapse_edges: bool = False,
        coeff: int = 2,
        max_edge_length: float = np.inf,
        infinity_values: float | None = None,
        reduced_homology: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        self.metric = metric
        self.metric_params = metric_params
        self.homology_dimensions = homology_dimensions
        self.collapse_edges = collapse_edges
        self.coeff = coeff
        self.max_edge_length = max_edge_length
        self.infinity_values = infinity_values
        self.reduced_homology = reduced_homology
        self.n_jobs = n_jobs

    def fit(self, X: Sequence[ArrayLike] | Array, y: object = None) -> Self:
        """Check the parameters and X: clouds of shape (points, coordinates), of any sizes."""
        longest = read_number(self.max_edge_length, "max_edge_length", 0, np.inf)
        self._read(X)
        self._fit_homology(longest)
        return self

    def transform(self, X: Sequence[ArrayLike] | Array) -> Array:
        """Return padded diagrams, in shape (clouds, bars, 3): birth, death and dimension."""
        check_is_fitted(self)
        return pad(spread(self._bars, self._read(X), self.n_jobs), self.homology_dimensions_)

    def _plain_euclidean(self) -> bool:
        return self.metric == "euclidean" and not self.metric_params

    def _read(self, X: Sequence[ArrayLike] | Array) -> list[Array]:
        if not len(X) or any(np.ndim(cloud) != 2 for cloud in X):
            raise ValueError("X must be one or more dense arrays of shape (points, coordinates)")
        clouds = [check_array(cloud, dtype=np.float64, order="C", input_name="X") for cloud in X]
        stays_sparse = self._plain_euclidean() and self.max_edge_length < np.inf
        for n, cloud in enumerate(clouds):
            if len(cloud) > MAX_DENSE_POINTS and not stays_sparse:
                raise ValueError(
                    f"X[{n}] has more than {MAX_DENSE_POINTS:,} points: "
                    "set max_edge_length, with the Euclidean metric"
                )
            if self.metric == "precomputed" and not _is_distance_table(cloud):
                raise ValueError(f"X[{n}] must be symmetric, not negative, and 0 on its diagonal")
        return clouds

    def _bars(self, cloud: Array) -> list[Bars]:
        from gudhi.sklearn.rips_persistence import RipsPersistence

        if not self._plain_euclidean():
            cloud = pairwise_distances(cloud, metric=self.metric, **self.metric_params or {})
            if not np.isfinite(cloud).all():
                raise ValueError(f"metric {self.metric!r} gives no distance for some points")
        rips = RipsPersistence(
            self.homology_dimensions_,
            threshold=float(self.max_edge_length),
            input_type="point cloud" if self._plain_euclidean() else "full distance matrix",
            num_collapses=1 if self.collapse_edges else "auto",
            homology_coeff_field=int(self.coeff),
            n_jobs=1,
        )
        return self._finish(rips.fit_transform([cloud])[0])


def _is_distance_table(table: Array) -> bool:
    if len(table) != table.shape[1] or table.min() < 0:
        return False
    return bool(max(table.diagonal().max(), abs(table - table.T).max()) <= 1e-6 * table.max())
