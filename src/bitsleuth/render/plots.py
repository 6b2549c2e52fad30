"""Blocks as PNG or SVG. Importing this module loads Matplotlib."""

import io
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.colors import FuncNorm, PowerNorm
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import NullFormatter, StrMethodFormatter

from bitsleuth.core.errors import OutputError
from bitsleuth.core.output import PLOT_SUFFIXES, SHAREABLE, atomic_output
from bitsleuth.render.document import (
    Chart,
    Confusion,
    Curves,
    HitMap,
    Intervals,
    Picture,
    SignedMap,
    Strip,
)
from bitsleuth.render.terminal import printable

_BLUE = "#0072b2"
_FEW_CLASSES = 20
# Past this many, names would be too small to read, and the axes number the classes instead.
_MAX_NAMED_CLASSES = 80
_MAX_NAME_CHARACTERS = 70
_MAX_MAP_CELLS = 128
_PLAIN_SIGMAS = 6


def _draw_strip(axes: Axes, strip: Strip) -> None:
    starts = [0, *(end for end, _ in strip.spans)]
    legend = []
    for category, swatch in strip.swatches.items():
        colour = "#{:02x}{:02x}{:02x}".format(*swatch.rgb)
        bars = [
            (start, end - start)
            for start, (end, kind) in zip(starts, strip.spans, strict=False)
            if kind == category
        ]
        axes.broken_barh(bars, (0, 1), facecolor=colour, linewidth=0)
        legend.append(Patch(facecolor=colour, label=category))
    axes.set(xlim=(0, starts[-1]), ylim=(0, 1), yticks=[], xlabel="offset in bytes")
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.set_title(printable(strip.title), loc="left")
    axes.legend(handles=legend, loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)


def _short(name: str) -> str:
    text = printable(name)
    return text if len(text) <= _MAX_NAME_CHARACTERS else text[: _MAX_NAME_CHARACTERS - 1] + "…"


def _draw_intervals(axes: Axes, chart: Intervals) -> None:
    names, *columns = zip(*chart.rows, strict=True)
    values, lows, highs = 100 * np.array(columns)
    places = np.arange(len(names))
    axes.hlines(places, lows, highs, color=_BLUE, alpha=0.5, linewidth=3)
    axes.plot(values, places, "o", color=_BLUE)
    axes.axvline(100 * chart.chance, color="grey", linestyle=":")
    axes.set_yticks(places, list(map(_short, names)), fontsize=8)
    axes.set(xlim=(0, 101), ylim=(len(names) - 0.5, -0.5))
    axes.set_xlabel("balanced accuracy in %, with joint 95% intervals; the dotted line is chance")


def _draw_confusion(axes: Axes, chart: Confusion) -> None:
    counts = np.array(chart.counts)
    percent = 100 * counts / counts.sum(axis=1, keepdims=True)
    axes.imshow(percent, cmap="Blues", norm=PowerNorm(0.5, 0, 100))
    axes.set(xlabel="named, in % of the true class", ylabel="true class")
    if len(chart.names) > _MAX_NAMED_CLASSES:
        return
    size = 10 if len(chart.names) <= _FEW_CLASSES else 7
    axes.set_xticks(range(len(chart.names)), list(map(_short, chart.names)), rotation=90, size=size)
    axes.set_yticks(range(len(chart.truths)), list(map(_short, chart.truths)), size=size)
    for row, column in np.argwhere(percent >= 0.5):
        value = percent[row, column]
        colour = "white" if value > 35 else "black"
        axes.text(
            column, row, f"{value:.0f}", ha="center", va="center", size=size - 1, color=colour
        )


def _draw_hits(axes: Axes, chart: HitMap) -> None:
    """Each unit is a square in the colours of its classes, whose area is its number of samples."""
    n_classes, totals = len(chart.classes), chart.hits.sum(axis=2)
    colours = colormaps["tab10" if n_classes <= 10 else "tab20"](range(n_classes))
    if n_classes > _FEW_CLASSES:
        colours = colormaps["turbo"](np.linspace(0, 1, n_classes))
    sides = 0.92 * np.sqrt(totals / totals.max())
    widths = chart.hits * (sides / np.maximum(totals, 1))[..., None]
    lefts = widths.cumsum(axis=2) - widths - sides[..., None] / 2
    rows, columns, classes = places = np.nonzero(chart.hits)
    heights, starts = sides[rows, columns], columns + lefts[places]
    axes.barh(rows, widths[places], heights, starts, color=colours[classes])
    axes.set(xlim=(-0.6, totals.shape[1] - 0.4), ylim=(totals.shape[0] - 0.4, -0.6))
    axes.set(xticks=[], yticks=[], aspect="equal", xlabel="a unit's area is its number of samples")
    if n_classes <= _MAX_NAMED_CLASSES:
        axes.legend(
            [Patch(facecolor=colour) for colour in colours],
            list(map(_short, chart.classes)),
            loc="center left",
            bbox_to_anchor=(1, 0.5),
            frameon=False,
            fontsize=8,
            ncols=1 + n_classes // 40,
        )


def _draw_signed_map(axes: Axes, chart: SignedMap) -> None:
    """A large map keeps the most extreme value of each patch, so that a single bit still shows."""
    height, width = chart.sigmas.shape
    down, across = (-(-side // _MAX_MAP_CELLS) for side in (height, width))
    padded = np.pad(chart.sigmas, ((0, -height % down), (0, -width % across)))
    patches = padded.reshape(len(padded) // down, down, -1, across)
    highs, lows = patches.max(axis=(1, 3)), patches.min(axis=(1, 3))
    reach = max(float(np.abs(chart.sigmas).max()), _PLAIN_SIGMAS)
    image = axes.imshow(
        np.where(highs > -lows, highs, lows),
        cmap="RdBu_r",
        # Chance fills the pale middle of the scale.
        norm=FuncNorm((lambda x: x**3, np.cbrt), -reach, reach),
        aspect="equal" if height == width else "auto",
        extent=(-0.5, padded.shape[1] - 0.5, len(padded) - 0.5, -0.5),
        interpolation="nearest",
    )
    axes.set(xlabel="byte" if height == 8 else "column", ylabel="bit" if height == 8 else "row")
    ticks = np.round(reach * np.array([-1, -0.85, -0.65, 0, 0.65, 0.85, 1]), 1)
    bar = axes.inset_axes((1.03, 0, 0.03, 1))
    axes.figure.colorbar(image, bar, ticks=ticks, label="standard deviations from even")


def _draw_curves(axes: Axes, chart: Curves) -> None:
    for name, levels in chart.levels.items():
        axes.plot(chart.bytes_used, levels, marker=".", label=name)
    axes.axhline(chart.threshold, color="grey", linestyle=":", label="proof")
    is_wide = chart.bytes_used[-1] > 30 * chart.bytes_used[0]
    axes.set(xscale="log" if is_wide else "linear", xlabel="bytes used", ylabel="evidence in bits")
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.set_ylim(-0.5, min(axes.get_ylim()[1], 5 * chart.threshold))
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)


def _inches_high(chart: Chart) -> float:
    if isinstance(chart, SignedMap | Curves):
        return 4.5
    if isinstance(chart, Intervals):
        return 1.2 + 0.22 * len(chart.rows)
    n_classes = len(chart.names if isinstance(chart, Confusion) else chart.classes)
    return min(4 + 0.15 * n_classes, 12 if isinstance(chart, Confusion) else 7)


def _draw_chart(axes: Axes, chart: Chart) -> None:
    axes.set_title(printable(chart.title), size=11)
    match chart:
        case Intervals():
            _draw_intervals(axes, chart)
        case Confusion():
            _draw_confusion(axes, chart)
        case HitMap():
            _draw_hits(axes, chart)
        case SignedMap():
            _draw_signed_map(axes, chart)
        case Curves():
            _draw_curves(axes, chart)


@contextmanager
def _figure(width: float, height: float) -> Iterator[Figure]:
    # A name is text, even with dollar signs in it. The salt makes an SVG's ids repeatable.
    settings = rc_context({"text.parse_math": False, "svg.hashsalt": "bitsleuth"})
    with settings, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield Figure(figsize=(width, height), dpi=120, layout="constrained")


@contextmanager
def figure_at(path: Path, width: float, height: float) -> Iterator[Figure]:
    """Yield a figure, and then save it in the format that `path`'s suffix names."""
    if path.suffix.lower() not in PLOT_SUFFIXES:
        raise OutputError(str(path), "a plot's name must end in .png or .svg")
    with _figure(width, height) as figure:
        yield figure
        with atomic_output(path, SHAREABLE) as stream:
            figure.savefig(stream, format=path.suffix[1:].lower())


def picture(title: str, width: float, height: float, draw: Callable[[Axes], None]) -> Picture:
    """Return what `draw` puts on one pair of axes, of a size in inches."""
    stream = io.BytesIO()
    with _figure(width, height) as figure:
        draw(figure.subplots())
        figure.savefig(stream, format="svg", metadata={"Date": None}, bbox_inches="tight")
    return Picture(title, stream.getvalue())


def chart_picture(chart: Chart) -> Picture:
    """Draw one chart for a page."""
    height = _inches_high(chart)
    return picture(chart.title, max(9, height), height, lambda axes: _draw_chart(axes, chart))


def save_strips(strips: Sequence[Strip], path: Path) -> None:
    """Draw one strip under another."""
    with figure_at(path, 11, 2.2 * len(strips)) as figure:
        panels = figure.subplots(len(strips), squeeze=False)[:, 0]
        for axes, strip in zip(panels, strips, strict=True):
            _draw_strip(axes, strip)


def save_charts(charts: Sequence[Chart], path: Path) -> None:
    """Draw one chart under another."""
    heights = list(map(_inches_high, charts))
    with figure_at(path, max(9, *heights), sum(heights)) as figure:
        panels = figure.subfigures(len(charts), squeeze=False, height_ratios=heights)[:, 0]
        for panel, chart in zip(panels, charts, strict=True):
            _draw_chart(panel.subplots(), chart)
