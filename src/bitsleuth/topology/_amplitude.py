"""A diagram's distance from the empty diagram (the paper's section 2.3)."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bitsleuth.core.arrays import Array
from bitsleuth.topology._bars import Bars
from bitsleuth.topology._base import read_count, read_number
from bitsleuth.topology._summaries import Summary, betti_curve, heat, samplings

_DEFAULTS: dict[str, dict[str, float]] = {
    "bottleneck": {},
    "wasserstein": {"p": 2.0},
    "betti": {"p": 2.0, "n_bins": 100},
    "landscape": {"p": 2.0, "n_bins": 100, "n_layers": 1},
    "heat": {"p": 2.0, "n_bins": 100, "sigma": 0.1},
}


def _norm(values: Array, p: float, cell: float = 1.0) -> float:
    """Return the p-norm of a function that holds each value over a cell of the given size."""
    # Scaling first keeps high powers in range.
    if not (largest := np.abs(values).max(initial=0)):
        return 0.0
    return float(largest * np.linalg.norm(values.ravel() / largest, p) * cell ** (1 / p))


def _landscape(pairs: Array, grid: Array, n_layers: int) -> Array:
    """Return the highest few of the tents that stand on the bars, at each point."""
    tents = np.minimum(grid[:, None] - pairs[:, 0], pairs[:, 1] - grid[:, None]).clip(0)
    return np.sort(tents, axis=1)[:, -n_layers:]


class Amplitude(Summary):
    """The distance from the empty diagram, in shape (diagrams, dimensions).

    A bar is half its length from the diagonal, as in giotto-tda and gudhi. The paper's Wasserstein
    and bottleneck formulas measure that distance at a right angle, and so are √2 times these.

    Parameters
    ----------
    metric
        "wasserstein", "bottleneck", "betti", "heat" or "landscape".
    metric_params
        `p` (2) for all but "bottleneck"; `n_bins` (100) for the last three; `sigma` (0.1) for
        "heat"; and `n_layers` (1) for "landscape".
    order
        If given, the dimensions are joined into one column by the norm of this order.
    n_jobs
        Threads; by default one a core.

    Attributes
    ----------
    effective_metric_params_
        The parameters with their defaults, and any `samplings`.

    Examples
    --------
    >>> Amplitude("wasserstein").fit_transform([[[0, 6, 0], [1, 9, 0], [2, 3, 1]]]).tolist()
    [[5.0, 0.5]]
    """

    def __init__(
        self,
        metric: str = "landscape",
        metric_params: dict[str, float] | None = None,
        order: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.metric = metric
        self.metric_params = metric_params
        self.order = order
        self.n_jobs = n_jobs

    def _prepare(self, diagrams: Array) -> None:
        if self.metric not in list(_DEFAULTS):
            raise ValueError(f"metric must be one of {', '.join(map(repr, _DEFAULTS))}")
        settings: dict[str, Any] = _DEFAULTS[self.metric] | (self.metric_params or {})
        if unknown := [name for name in settings if name not in _DEFAULTS[self.metric]]:
            raise ValueError(f"metric {self.metric!r} has no parameter {unknown[0]!r}")
        read_number(settings.get("p", 1), "p", 1, np.inf)
        read_number(settings.get("sigma", 1), "sigma", 0, np.inf, "()")
        read_count(settings.get("n_layers", 1), "n_layers", 1)
        if self.order is not None:
            read_number(self.order, "order", 0, np.inf, "(]")
        if "n_bins" in settings:
            settings["samplings"] = samplings(diagrams, settings["n_bins"])
        self.effective_metric_params_ = settings

    def _measure(self, pairs: Array, dimension: int) -> float:
        settings = self.effective_metric_params_
        p = settings.get("p", np.inf)
        if "samplings" not in settings:
            return _norm(np.diff(pairs) / 2, p)
        grid = settings["samplings"][dimension]
        step = grid[1] - grid[0]
        if "sigma" in settings:
            return _norm(heat(pairs, grid, settings["sigma"]), p, step**2)
        if "n_layers" in settings:
            return _norm(_landscape(pairs, grid, settings["n_layers"]), p, step)
        return _norm(betti_curve(pairs, grid), p, step)

    def _summarise(self, bars: Bars, dimension: int) -> Array:
        return np.array([self._measure(pairs, dimension) for pairs in bars.split()])

    def transform(self, X: ArrayLike) -> Array:
        """Return shape (diagrams, dimensions), or (diagrams, 1) if `order` is given."""
        amplitudes = super().transform(X)
        if self.order is None:
            return amplitudes
        return np.array([[_norm(row, self.order)] for row in amplitudes])

    def get_feature_names_out(self, input_features: object = None) -> Array:
        """Return a name for each column."""
        names = self._names(f"{self.metric} amplitude")
        return names if self.order is None else np.array([f"{self.metric} amplitude"], object)
