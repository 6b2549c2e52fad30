"""Diagrams as arrays of a fixed size: entropy, Betti curves and heat (the paper's section 2.3)."""

from abc import ABC, abstractmethod
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import gaussian_filter
from scipy.stats import norm
from sklearn.utils.validation import check_is_fitted

from bitsleuth.core.arrays import Array
from bitsleuth.topology._bars import Bars, read_diagrams, unpad
from bitsleuth.topology._base import StackTransformer, read_count, read_number, spread

EMPTY_ENTROPY = -1.0

_WIDE_BINS = 100
# SciPy cuts its Gaussian off at this many standard deviations.
_REACH = 4


def samplings(diagrams: Array, n_bins: object) -> dict[int, Array]:
    """Return, for each dimension, even steps from its first birth to its last death."""
    n_points, grids = read_count(n_bins, "n_bins", 2), {}
    for dimension in np.unique(diagrams[..., 2]):
        births, deaths, _ = diagrams[diagrams[..., 2] == dimension].T
        low = births.min()
        # A dimension with no bars still needs a range, for diagrams that come later.
        ends = (deaths.max(), diagrams[..., 1].max())
        high = next((end for end in ends if end > low), low + max(1, abs(low)))
        grids[int(dimension)] = np.linspace(low, high, n_points)
    return grids


def betti_curve(pairs: Array, grid: Array) -> Array:
    """Count the bars that are born at or before each point, and die after it."""
    born, dead = (np.searchsorted(np.sort(ends), grid, "right") for ends in pairs.T)
    return born - dead


def heat(pairs: Array, grid: Array, sigma: float) -> Array:
    """Return the blurred diagram less its mirror image, with death upwards and birth across."""
    size, step = len(grid), (grid[-1] - grid[0]) / (len(grid) - 1)
    births, deaths = ((pairs.clip(grid[0], grid[-1]) - grid[0]) / step).astype(int).T
    counts = np.bincount(deaths * size + births, minlength=size * size).reshape(size, size)
    spread_bins, density = sigma / step, (counts - counts.T) / step**2
    if spread_bins < _WIDE_BINS:
        return np.asarray(gaussian_filter(density, spread_bins, mode="constant"))[::-1]
    # SciPy would build all of a kernel that lies almost wholly off the picture.
    gaps = np.subtract.outer(range(size), range(size)) / spread_bins
    blur = norm.pdf(gaps) * (abs(gaps) <= _REACH) / (spread_bins * (1 - 2 * norm.sf(_REACH)))
    return np.asarray(blur @ density @ blur)[::-1]


class Summary(StackTransformer, ABC):
    """Summarises each homology dimension of each diagram."""

    n_jobs: int | None

    @abstractmethod
    def _prepare(self, diagrams: Array) -> None:
        """Check the parameters, and learn any grids."""

    @abstractmethod
    def _summarise(self, bars: Bars, dimension: int) -> Array:
        """Return one entry a diagram."""

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Learn the dimensions and ranges of X, of shape (diagrams, bars, 3)."""
        diagrams = read_diagrams(X)
        self._prepare(diagrams)
        self.homology_dimensions_ = tuple(map(int, np.unique(diagrams[..., 2])))
        return self

    def transform(self, X: ArrayLike) -> Array:
        """Return the summaries, with diagrams on the first axis and dimensions on the second."""
        check_is_fitted(self)
        diagrams, dimensions = read_diagrams(X), self.homology_dimensions_
        if not np.isin(diagrams[..., 2], dimensions).all():
            raise ValueError(f"X has a homology dimension besides {dimensions}, which fit saw")
        parts = spread(lambda d: self._summarise(unpad(diagrams, d), d), dimensions, self.n_jobs)
        return np.stack(parts, axis=1)

    def _names(self, stem: str) -> Array:
        check_is_fitted(self)
        return np.array([f"{stem} H{d}" for d in self.homology_dimensions_], object)


class PersistenceEntropy(Summary):
    """The entropy of the bars' lengths in bits, in shape (diagrams, dimensions).

    The paper's formula lacks the minus sign, which giotto-tda has.

    Parameters
    ----------
    normalize
        Whether to divide by the base-2 logarithm of the total length.
    nan_fill_value
        The answer where there is none: with no bars, or a division by 0. None leaves NaN.
    n_jobs
        Threads; by default one a core.

    Examples
    --------
    >>> PersistenceEntropy().fit_transform([[[0, 2, 0], [1, 3, 0], [0, 0, 1]]]).tolist()
    [[1.0, -1.0]]
    """

    def __init__(
        self,
        normalize: bool = False,
        nan_fill_value: float | None = EMPTY_ENTROPY,
        n_jobs: int | None = None,
    ) -> None:
        self.normalize = normalize
        self.nan_fill_value = nan_fill_value
        self.n_jobs = n_jobs

    def _prepare(self, diagrams: Array) -> None:
        self._fill = np.nan if self.nan_fill_value is None else float(self.nan_fill_value)

    def _summarise(self, bars: Bars, dimension: int) -> Array:
        entropies = bars.entropies()
        if self.normalize:
            with np.errstate(divide="ignore", invalid="ignore"):
                entropies /= np.log2(bars.totals(bars.lifetimes()))
        return np.where(np.isfinite(entropies), entropies, self._fill)

    def get_feature_names_out(self, input_features: object = None) -> Array:
        """Return a name for each column."""
        return self._names("entropy")


class BettiCurve(Summary):
    """How many bars are alive at even steps, in shape (diagrams, dimensions, n_bins).

    Parameters
    ----------
    n_bins
        The number of steps.
    n_jobs
        Threads; by default one a core.

    Attributes
    ----------
    samplings_
        The steps for each dimension, from the first birth to the last death that `fit` saw.

    Examples
    --------
    >>> BettiCurve(n_bins=5).fit_transform([[[0, 4, 0], [1, 2, 0]]]).tolist()
    [[[1, 2, 1, 1, 0]]]
    """

    def __init__(self, n_bins: int = 100, n_jobs: int | None = None) -> None:
        self.n_bins = n_bins
        self.n_jobs = n_jobs

    def _prepare(self, diagrams: Array) -> None:
        self.samplings_ = samplings(diagrams, self.n_bins)

    def _summarise(self, bars: Bars, dimension: int) -> Array:
        return np.array([betti_curve(pairs, self.samplings_[dimension]) for pairs in bars.split()])


class HeatKernel(Summary):
    """A Gaussian on each bar less one on its mirror image, as a picture.

    The shape is (diagrams, dimensions, n_bins, n_bins), with death upwards and birth across. Each
    bar moves down to the grid before blurring; one outside the fitted range moves to its edge.

    Parameters
    ----------
    sigma
        The Gaussian's standard deviation, in the units of births and deaths.
    n_bins
        The number of steps along each side.
    n_jobs
        Threads; by default one a core.

    Attributes
    ----------
    samplings_
        The steps for each dimension, from the first birth to the last death that `fit` saw.

    Examples
    --------
    >>> HeatKernel(n_bins=2).fit_transform([[[0, 1, 0]]]).tolist()
    [[[[1.0, 0.0], [0.0, -1.0]]]]
    """

    def __init__(self, sigma: float = 0.1, n_bins: int = 100, n_jobs: int | None = None) -> None:
        self.sigma = sigma
        self.n_bins = n_bins
        self.n_jobs = n_jobs

    def _prepare(self, diagrams: Array) -> None:
        read_number(self.sigma, "sigma", 0, np.inf, "()")
        self.samplings_ = samplings(diagrams, self.n_bins)

    def _summarise(self, bars: Bars, dimension: int) -> Array:
        grid = self.samplings_[dimension]
        return np.array([heat(pairs, grid, self.sigma) for pairs in bars.split()])
