"""The charts of `flows evaluate` as PNG or SVG. Importing this module loads Matplotlib."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from bitsleuth.render.document import Confusion, Picture
from bitsleuth.render.flows import Lines
from bitsleuth.render.plots import _draw_confusion, chart_picture, figure_at, picture

_PANEL_INCHES = 5.2


def _draw_lines(axes: Axes, chart: Lines) -> None:
    style = "steps-post" if chart.linear_below else "default"
    for name, points in chart.series.items():
        marker = "o" if len(points) == 1 else "" if chart.linear_below else "."
        axes.plot(*zip(*points, strict=True), marker=marker, label=name, drawstyle=style)
    axes.set(xlabel=chart.axes[0], ylabel=chart.axes[1])
    # Both charts are of percentages.
    low, high = axes.get_ylim()
    axes.set_ylim(low, min(high, 100 + (high - low) / 30))
    axes.grid(alpha=0.3)
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    if chart.linear_below:
        axes.set_xscale("symlog", linthresh=chart.linear_below, linscale=0.3)
        axes.set_xlim(0, 100)
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    else:
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if len(chart.series) > 1:
        axes.legend(loc="lower right", frameon=False)


def _draw(axes: Axes, chart: Confusion | Lines) -> None:
    axes.set_title(chart.title, size=11)
    if isinstance(chart, Confusion):
        _draw_confusion(axes, chart)
    else:
        _draw_lines(axes, chart)


def save_evaluation(charts: Sequence[Confusion | Lines], path: Path) -> None:
    """Draw the charts side by side."""
    n_names = max(len(each.truths) for each in charts if isinstance(each, Confusion))
    inches = min(max(_PANEL_INCHES, 0.35 * n_names), 12)
    with figure_at(path, inches * len(charts), inches * 0.9) as figure:
        for axes, chart in zip(
            figure.subplots(1, len(charts), squeeze=False)[0], charts, strict=True
        ):
            _draw(axes, chart)


def evaluation_picture(chart: Confusion | Lines) -> Picture:
    """Draw one chart for a page."""
    if isinstance(chart, Confusion):
        return chart_picture(chart)
    return picture(chart.title, 8, 4, lambda axes: _draw(axes, chart))
