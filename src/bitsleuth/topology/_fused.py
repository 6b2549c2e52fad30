"""Binary images to persistence entropies, with no grey images or padded diagrams between."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from bitsleuth.core.arrays import Array
from bitsleuth.topology._base import StackTransformer, read_binary, read_images, spread
from bitsleuth.topology._filtrations import Filtration, HeightFiltration, RadialFiltration
from bitsleuth.topology._planar import FilteredPlane, batches
from bitsleuth.topology._summaries import EMPTY_ENTROPY

Points = Sequence[Sequence[float]] | Array

_PAPER_DIRECTION = (-1, 1)
_PAPER_CENTER = (13, 13)


def read_points(points: Points | None, name: str) -> list[tuple[float, ...]]:
    """Return a parameter that lists (column, row) pairs; None lists none."""
    if points is None:
        return []
    if not np.iterable(points) or any(np.shape(point) != (2,) for point in points):
        raise ValueError(f"{name} must be a list of (column, row) pairs, such as [(-1, 1)]")
    return [tuple(np.asarray(point).tolist()) for point in points]


class ImageTopology(StackTransformer):
    """The entropies of components and holes in binary images, under several filtrations.

    The result is that of `HeightFiltration` or `RadialFiltration`, then `CubicalPersistence`,
    then `PersistenceEntropy`: H0 and H1 for each direction, and then for each centre.

    Parameters
    ----------
    directions, centers
        Lists of (column, row). With neither, the paper's direction (-1, 1) and centre (13, 13).
    n_jobs
        Threads; by default one a core.

    Attributes
    ----------
    directions_, centers_
        Those in use.
    image_shape_
        Rows and columns.

    Examples
    --------
    >>> two_holes = [[1, 1, 1], [1, 0, 1], [1, 1, 1], [1, 0, 1], [1, 1, 1]]
    >>> ImageTopology(directions=[(1, 0)]).fit_transform([two_holes]).tolist()
    [[-1.0, 1.0]]
    """

    def __init__(
        self,
        directions: Points | None = None,
        centers: Points | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.directions = directions
        self.centers = centers
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Prepare for the shape of X: (images, rows, columns). Its pixels teach nothing."""
        first = read_images(X, [2])[:1]
        directions = read_points(self.directions, "directions")
        centers = read_points(self.centers, "centers")
        if self.directions is None and self.centers is None:
            directions, centers = [_PAPER_DIRECTION], [_PAPER_CENTER]
        filtrations: list[Filtration] = [HeightFiltration(direction) for direction in directions]
        filtrations += [RadialFiltration(center) for center in centers]
        if not filtrations:
            raise ValueError("directions and centers are both empty")
        self._planes = [FilteredPlane(f.fit(first).mesh_, f.max_value_) for f in filtrations]
        self.directions_, self.centers_, self.image_shape_ = directions, centers, first.shape[1:]
        return self

    def transform(self, X: ArrayLike) -> Array:
        """Return shape (images, 2 * filtrations). A pixel is set if it is not zero."""
        check_is_fitted(self)
        parts = batches(read_binary(X, self.image_shape_))

        def measure(task: tuple[FilteredPlane, Array]) -> Array:
            plane, images = task
            return np.column_stack([bars.entropies() for bars in plane.bars(images)])

        tasks = [(plane, part) for plane in self._planes for part in parts]
        stacked = np.concatenate(spread(measure, tasks, self.n_jobs))
        stacked[np.isnan(stacked)] = EMPTY_ENTROPY
        return np.hstack(np.split(stacked, len(self._planes)))

    def get_feature_names_out(self, input_features: object = None) -> Array:
        """Return a name for each column, such as "height (-1, 1) H0"."""
        check_is_fitted(self)
        stems = [f"height {direction}" for direction in self.directions_]
        stems += [f"radial {center}" for center in self.centers_]
        return np.array([f"{stem} H{dimension}" for stem in stems for dimension in (0, 1)], object)
