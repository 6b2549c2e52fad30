"""From grey images to binary ones, and from those to the paper's filtrations (section 2.2.2)."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import pairwise_distances
from sklearn.utils import gen_even_slices
from sklearn.utils.validation import check_is_fitted

from bitsleuth.core.arrays import Array
from bitsleuth.kernels.cubical import paint
from bitsleuth.topology._base import StackTransformer, read_binary, read_images, read_number, spread
from bitsleuth.topology._planar import batches

Metric = str | Callable[..., float]


def _read_point(value: ArrayLike, name: str, n_dimensions: int) -> Array:
    point = np.array(value)
    # The bound keeps squares finite, and the background above every other value.
    if (
        point.shape != (n_dimensions,)
        or point.dtype.kind not in "iuf"
        or not all(abs(point) < 1e15)
    ):
        raise ValueError(f"{name} is {value!r}, and must be {n_dimensions} numbers within ±1e15")
    return point.astype(float)


def _coordinates(shape: tuple[int, ...]) -> list[Array]:
    """Return each pixel's column, row and any depth, as arrays that broadcast to `shape`."""
    rows, columns, *depths = np.indices(shape, float, sparse=True)
    return [columns, rows, *depths]


class Binarizer(StackTransformer):
    """Set the pixels above a share of the largest value that `fit` saw.

    Parameters
    ----------
    threshold
        The share, from 0 to 1.
    n_jobs
        Unused: this is one pass over memory.

    Attributes
    ----------
    max_value_
        The largest value.

    Examples
    --------
    >>> Binarizer().fit_transform([[[0, 100, 200]]]).tolist()
    [[[False, False, True]]]
    """

    def __init__(self, threshold: float = 0.5, n_jobs: int | None = None) -> None:
        self.threshold = threshold
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Find the largest value in X, of shape (images, rows, columns[, depth])."""
        images = read_images(X)
        read_number(self.threshold, "threshold", 0, 1)
        if (largest := float(images.max())) < 0:
            raise ValueError("X has only negative values, so a share of the largest sets none")
        self.n_dimensions_, self.max_value_ = images.ndim - 1, largest
        return self

    def transform(self, X: ArrayLike) -> Array:
        """Return Boolean images of the same shape."""
        check_is_fitted(self)
        return read_images(X, [self.n_dimensions_]) > self.threshold * self.max_value_


class Filtration(StackTransformer, ABC):
    """Gives each set pixel a value that depends only on its place."""

    n_jobs: int | None

    @abstractmethod
    def _fit_mesh(self, shape: tuple[int, ...]) -> Array:
        """Return each pixel's value, which is infinite where it always counts as unset."""

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Work out the mesh for the shape of X: (images, rows, columns[, depth])."""
        shape = read_images(X).shape[1:]
        self.n_dimensions_ = len(shape)
        self.mesh_ = self._fit_mesh(shape)
        self.max_value_ = float(self.mesh_.max(where=self.mesh_ < np.inf, initial=0)) + 1
        return self

    def transform(self, X: ArrayLike) -> Array:
        """Return grey images: the mesh where X is not zero, and `max_value_` elsewhere."""
        check_is_fitted(self)
        images = read_binary(X, self.mesh_.shape).reshape(-1, self.mesh_.size)
        mesh, painted = np.minimum(self.mesh_, self.max_value_).ravel(), np.empty(images.shape)
        parts = list(gen_even_slices(len(images), len(batches(images))))
        spread(lambda s: paint(images[s], mesh, self.max_value_, painted[s]), parts, self.n_jobs)
        return painted.reshape(-1, *self.mesh_.shape)


class HeightFiltration(Filtration):
    """Give each set pixel its height along a direction, from 0 at the lowest corner.

    Unset pixels get the greatest height plus 1. The paper gives them the greatest height in its
    text, but ran giotto-tda, which adds the 1.

    Parameters
    ----------
    direction
        (column, row[, depth]), of any length but 0. By default all ones.
    n_jobs
        Threads; by default one a core.

    Attributes
    ----------
    direction_
        The direction, of length 1.
    mesh_
        The height of every pixel.
    max_value_
        The value of unset pixels.

    Examples
    --------
    >>> HeightFiltration((-1, 0)).fit_transform([[[1, 0, 1]]]).tolist()
    [[[2.0, 3.0, 0.0]]]
    """

    def __init__(self, direction: ArrayLike | None = None, n_jobs: int | None = None) -> None:
        self.direction = direction
        self.n_jobs = n_jobs

    def _fit_mesh(self, shape: tuple[int, ...]) -> Array:
        given = np.ones(len(shape)) if self.direction is None else self.direction
        direction = _read_point(given, "direction", len(shape))
        if not (length := np.linalg.norm(direction)):
            raise ValueError("direction must not be zero")
        self.direction_ = direction / length
        # Dividing last keeps equal heights exactly equal, so that rounding makes no bars.
        rises = [axis * slope for axis, slope in zip(_coordinates(shape), direction, strict=True)]
        mesh: Array = np.asarray(sum(rise - rise.min() for rise in rises))
        mesh /= length
        return mesh


class RadialFiltration(Filtration):
    """Give each set pixel its distance from a centre, and the others the greatest plus 1.

    Parameters
    ----------
    center
        (column, row[, depth]), inside the image or not. By default all zeros.
    radius
        Pixels farther away than this count as unset.
    metric, metric_params
        As for `sklearn.metrics.pairwise_distances`.
    n_jobs
        Threads; by default one a core.

    Attributes
    ----------
    center_
        The centre.
    mesh_
        The distance of every pixel, or infinity past the radius.
    max_value_
        The value of unset pixels.

    Examples
    --------
    >>> RadialFiltration((1, 0)).fit_transform([[[1, 1, 1, 0]]]).tolist()
    [[[1.0, 0.0, 1.0, 3.0]]]
    """

    def __init__(
        self,
        center: ArrayLike | None = None,
        radius: float = np.inf,
        metric: Metric = "euclidean",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.center = center
        self.radius = radius
        self.metric = metric
        self.metric_params = metric_params
        self.n_jobs = n_jobs

    def _fit_mesh(self, shape: tuple[int, ...]) -> Array:
        given = np.zeros(len(shape)) if self.center is None else self.center
        self.center_ = _read_point(given, "center", len(shape))
        radius, axes = read_number(self.radius, "radius", 0, np.inf), _coordinates(shape)
        mesh: Array
        if self.metric == "euclidean" and not self.metric_params:
            squares = [(axis - at) ** 2 for axis, at in zip(axes, self.center_, strict=True)]
            mesh = np.asarray(sum(squares))
            np.sqrt(mesh, out=mesh)
        else:
            pixels = np.stack(np.broadcast_arrays(*axes), axis=-1).reshape(-1, len(shape))
            options = self.metric_params or {}
            mesh = pairwise_distances([self.center_], pixels, self.metric, **options).reshape(shape)
            if not (mesh >= 0).all():
                raise ValueError(f"metric {self.metric!r} gives no distance for some pixels")
        if radius < mesh.min():
            raise ValueError(f"no pixel is within radius {radius:g} of center {given!r}")
        if radius < np.inf:
            mesh[mesh > radius] = np.inf
        return mesh
