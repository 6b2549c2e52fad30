"""H0 and H1 of 2-D images: by our kernels where they apply, and otherwise by gudhi."""

from collections.abc import Callable

import numpy as np
from sklearn.utils import gen_batches

from bitsleuth.core.arrays import Array
from bitsleuth.kernels import cubical
from bitsleuth.topology._bars import Bars, close

_BATCH_PIXELS = 1 << 19


def batches(images: Array) -> list[Array]:
    """Cut a stack into views that are worth a task, and small enough to keep memory flat."""
    return [images[part] for part in gen_batches(len(images), _BATCH_PIXELS // images[0].size or 1)]


def _by_gudhi(images: Array) -> list[Bars]:
    from gudhi.sklearn.cubical_persistence import CubicalPersistence

    found = CubicalPersistence([0, 1], n_jobs=1).fit_transform(images)
    return [
        Bars.of([close(each[dimension], np.inf, drop_oldest=True) for each in found])
        for dimension in (0, 1)
    ]


def _run(
    pair: Callable[..., None],
    images: Array,
    settings: tuple[object, ...],
    grey: Callable[..., Array],
) -> list[Bars]:
    """Run a kernel. Images that it declines go to gudhi, as `grey` of them."""
    n_images, height, width = images.shape
    size = height * width
    pairs, counts = np.empty((2, n_images * (size // 2 + 2), 2)), np.empty((2, n_images), np.int64)
    work, steps = cubical.workspace(size), cubical.arc_steps(width)
    pair(images.reshape(n_images, size), width, *settings, steps, work, pairs, counts)
    declined = np.flatnonzero(counts[0] < 0)
    counts[:, declined] = 0
    found = [Bars(pairs[d, : counts[d].sum()].copy(), counts[d]) for d in (0, 1)]
    if len(declined):
        for dimension, others in enumerate(_by_gudhi(grey(images[declined]))):
            samples = found[dimension].split()
            for n, sample in zip(declined, others.split(), strict=True):
                samples[n] = sample
            found[dimension] = Bars.of(samples)
    return found


def grey_bars(images: Array) -> list[Bars]:
    """Return the finite bars of grey images."""
    images = np.require(images, np.float64, ["C", "W"])
    return _run(cubical.pair_grey, images, (images.max(axis=(1, 2)),), np.asarray)


class FilteredPlane:
    """One filtration, ready for any number of binary images."""

    def __init__(self, mesh: Array, background: float) -> None:
        self.mesh, self.background = np.require(mesh, np.float64, ["C", "W"]), background
        self.earlier = np.empty(mesh.size, np.uint8)
        cubical.earlier_neighbours(self.mesh.ravel(), mesh.shape[1], self.earlier)

    def bars(self, images: Array) -> list[Bars]:
        """Return the finite bars of Boolean images, without making the grey ones."""
        settings = (self.mesh.ravel(), self.earlier, self.background)
        return _run(
            cubical.pair_binary,
            images,
            settings,
            lambda declined: np.where(declined, self.mesh, self.background),
        )
