"""Persistence diagrams and barcodes as PNG or SVG. Importing this module loads Matplotlib."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from numpy.typing import ArrayLike

from bitsleuth.core.arrays import Array
from bitsleuth.render.plots import figure_at
from bitsleuth.render.terminal import printable
from bitsleuth.topology import bars_by_dimension

# Past this many, an SVG holds the marks as one picture, to stay small.
_MAX_VECTOR_BARS = 5000
_ENDLESS = {"color": "grey", "linestyle": ":", "label": "never dies"}


def _extent(bars: dict[int, Array]) -> tuple[float, float, float]:
    """Return where an axis starts and stops, and where on it infinity is drawn."""
    values = np.concatenate([np.empty((0, 2)), *bars.values()])
    finite = values[np.isfinite(values)]
    low, high = (finite.min(), finite.max()) if len(finite) else (0, 1)
    margin = 0.05 * (high - low or max(1, abs(high)))
    return low - margin, high + 2 * margin, high + margin


def _label(dimension: int, pairs: Array) -> str:
    return f"H{dimension}: {len(pairs):,} bar{'' if len(pairs) == 1 else 's'}"


def _has_endless(bars: dict[int, Array]) -> bool:
    return any(np.isinf(pairs).any() for pairs in bars.values())


@contextmanager
def _panel(path: Path, title: str, width: float) -> Iterator[Axes]:
    with figure_at(path, width, 5) as figure:
        axes = figure.subplots()
        axes.set_title(printable(title), loc="left")
        yield axes
        if axes.get_legend_handles_labels()[0]:
            axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)


def save_diagram(diagram: ArrayLike, path: str | os.PathLike[str], title: str = "") -> None:
    """Draw each bar as a point, with its birth across and its death upwards.

    Parameters
    ----------
    diagram
        One diagram, of shape (bars, 3). Padding is not drawn.
    path
        A name that ends in .png or .svg.
    title
        Text for above the plot.

    Examples
    --------
    >>> save_diagram([[0, 2, 0], [1, 3, 1]], getfixture("tmp_path") / "diagram.png")
    """
    bars = bars_by_dimension(diagram)
    low, high, infinity = _extent(bars)
    with _panel(Path(path), title, 7) as axes:
        axes.plot([low, high], [low, high], color="grey", linewidth=1)
        for dimension, pairs in bars.items():
            births, deaths = pairs.clip(max=infinity).T
            (points,) = axes.plot(births, deaths, "o", color=f"C{dimension}", ms=4, alpha=0.6)
            points.set(label=_label(dimension, pairs), rasterized=len(pairs) > _MAX_VECTOR_BARS)
        if _has_endless(bars):
            axes.axhline(infinity).set(**_ENDLESS)
        axes.set(xlim=(low, high), ylim=(low, high), xlabel="birth", ylabel="death")


def save_barcode(diagram: ArrayLike, path: str | os.PathLike[str], title: str = "") -> None:
    """Draw each bar as a line from its birth to its death, by dimension and then by birth.

    The parameters are those of `save_diagram`.

    Examples
    --------
    >>> save_barcode([[0, 2, 0], [1, 3, 1]], getfixture("tmp_path") / "barcode.svg")
    """
    bars = bars_by_dimension(diagram)
    low, high, infinity = _extent(bars)
    n_bars, first = max(1, sum(map(len, bars.values()))), 0
    with _panel(Path(path), title, 9) as axes:
        for dimension, pairs in bars.items():
            ends = pairs[np.lexsort(pairs.T[::-1])].clip(max=infinity)
            rows = np.broadcast_to(first + np.arange(len(pairs))[:, None], ends.shape)
            lines = LineCollection(list(np.stack([ends, rows], axis=2)), color=f"C{dimension}")
            lines.set(label=_label(dimension, pairs), rasterized=n_bars > _MAX_VECTOR_BARS)
            lines.set_linewidth(np.clip(200 / n_bars, 0.5, 3))
            axes.add_collection(lines)
            first += len(pairs)
        if _has_endless(bars):
            axes.axvline(infinity).set(**_ENDLESS)
        margin = 0.5 + n_bars / 50
        axes.set(xlim=(low, high), ylim=(n_bars - 1 + margin, -margin))
        axes.set(yticks=[], xlabel="filtration value")
