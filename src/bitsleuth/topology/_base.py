"""Input checks and threads, shared by the transformers."""

from collections.abc import Callable, Sequence
from functools import partial
from numbers import Integral, Real
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import check_array, check_scalar, gen_even_slices

from bitsleuth.core.arrays import Array
from bitsleuth.core.parallel import n_cores, teamwork

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")

# The kernels number pixels and minima together in 32 bits.
MAX_IMAGE_PIXELS = 1 << 30
_LAYOUTS = {
    1: "(signals, length)",
    2: "(images, rows, columns)",
    3: "(images, rows, columns, depth)",
}


class StackEstimator(BaseEstimator):
    """An estimator whose samples are arrays themselves."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        return tags


class StackTransformer(TransformerMixin, StackEstimator):
    """A transformer of images, point clouds or diagrams."""


def read_images(X: ArrayLike, n_dimensions: Sequence[int] = (2, 3)) -> Array:
    """Return a stack of finite images, each with one of the given numbers of axes."""
    images: Array
    # check_array takes as long as ten small images do, so clean arrays go round it.
    if type(X) is np.ndarray and (
        X.dtype.kind in "biu" or (X.dtype == float and np.isfinite(X).all())
    ):
        images = X
    else:
        images = check_array(X, ensure_2d=False, allow_nd=True, input_name="X")
    if images.ndim - 1 not in n_dimensions or not images.size:
        layouts = " or ".join(_LAYOUTS[n] for n in n_dimensions)
        raise ValueError(f"X has shape {images.shape}, and must be {layouts} with no empty axis")
    if images[0].size > MAX_IMAGE_PIXELS:
        raise ValueError(f"X has images of more than {MAX_IMAGE_PIXELS:,} pixels")
    return images


def read_binary(X: ArrayLike, shape: tuple[int, ...]) -> Array:
    """Return which pixels are not zero, in images of the shape that `fit` saw."""
    images = read_images(X, [len(shape)])
    if images.shape[1:] != shape:
        raise ValueError(f"X has images of shape {images.shape[1:]}, but fit saw {shape}")
    if images.dtype.kind in "if" and images.min() < 0:
        raise ValueError("X has negative pixels; a binary image has 0 where it is not set")
    if images.dtype.kind == "f" and ((images > 0) & (images < 1)).any():
        raise ValueError("X has grey pixels; pass it through Binarizer first")
    # A Boolean view of other bytes may hold values above 1, and the kernels add these up.
    return np.not_equal(images.view(np.uint8) if images.dtype == bool else images, 0, order="C")


def read_count(value: object, name: str, least: int) -> int:
    """Return a parameter that must be a whole number from `least` up."""
    return int(check_scalar(value, name, Integral, min_val=least))


def read_number(value: object, name: str, low: float, high: float, ends: str = "[]") -> float:
    """Return a parameter that must lie in an interval, whose brackets are `ends`."""
    number = float(check_scalar(value, name, Real))
    closed_ends = [end for end, bracket in zip((low, high), ends, strict=True) if bracket in "[]"]
    if not (low < number < high or number in closed_ends):
        raise ValueError(f"{name} is {value}, and must be in {ends[0]}{low}, {high}{ends[1]}")
    return number


def spread(
    work: Callable[[Task], Outcome], tasks: Sequence[Task], n_jobs: int | None
) -> list[Outcome]:
    """Do the tasks in up to `n_jobs` threads: None or -1 is one a core, and -2 is one fewer."""
    wanted = -1 if n_jobs is None else int(check_scalar(n_jobs, "n_jobs", Integral))
    if wanted == 0:
        raise ValueError("n_jobs must not be 0")
    n_threads = wanted if wanted > 0 else max(n_cores() + 1 + wanted, 1)

    def do(share: slice) -> list[Outcome]:
        return [work(task) for task in tasks[share]]

    if min(n_threads, len(tasks)) == 1:
        return do(slice(None))
    with teamwork([partial(do, s) for s in gen_even_slices(len(tasks), n_threads)]) as run:
        return [outcome for share in run() for outcome in share]
