"""The layout and the plot of `reproduce` results."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from bitsleuth.render.document import Block, Fields, Heading, Swatch, Table
from bitsleuth.render.terminal import printable
from bitsleuth.reproduce import Figure, Reproduction

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TITLE = Swatch((0, 114, 178), "=")
_AGAINST_CHANCE = {"below": "below chance", "overlaps": "at chance", "above": "beats chance"}
_AGAINST_PAPER = {"below": "below paper", "overlaps": "overlaps paper", "above": "above paper"}
_PANEL_INCHES = 3.4
_MARKERS = "os^Dv<>P"
# A share under this is spelled with an exponent.
_TINY = 1e-5


def _spelling(result: Reproduction) -> Callable[[float], str]:
    """Return the form of a table's values, with the digits that its narrowest interval needs."""
    if result.unit != "share":
        return "{:.3g}".format
    width = min(each.interval[1] - each.interval[0] for each in result.figures)
    if width < _TINY:
        return lambda share: f"{share:.1e}" if share else "0"
    digits = 1 + (width < 0.01) + (width < 0.002)
    return lambda share: f"{share:.{digits}%}"


def _reading(figure: Figure) -> str:
    words = (
        _AGAINST_CHANCE.get(figure.versus_chance or ""),
        _AGAINST_PAPER.get(figure.versus_paper or ""),
    )
    return ", ".join(filter(None, words))


def reproduction_table(result: Reproduction) -> Table:
    """Return our figures beside the paper's."""
    spell = _spelling(result)
    rows = [
        [
            each.paper.text if each.paper else "-",
            spell(each.value),
            " to ".join(map(spell, each.interval)),
            each.condition,
            each.method,
            _reading(each),
        ]
        for each in result.figures
    ]
    interval = "95% interval" if result.chance is None else "joint 95% interval"
    return Table(("paper", "ours", interval, "condition", "method", "reading"), rows, n_numeric=3)


def reproduction_layout(result: Reproduction) -> Iterator[Block]:
    """Lay out how one table was made, and the table."""
    yield Heading(result.input, result.title, _TITLE, f"{result.size}, seed {result.seed}")
    places = dict.fromkeys(each.paper.where for each in result.figures if each.paper)
    yield Fields(
        [
            ("method", [result.procedure]),
            ("chance", [] if result.chance is None else [f"{result.chance:.0%}"]),
            ("paper", [", ".join(places)] if places else []),
            ("notes", result.notes),
        ]
    )
    yield reproduction_table(result)


def _draw_claim(axes: "Axes", left: float, right: float, low: float, high: float) -> None:
    axes.fill_between([left, right], low, high, color="0.9", zorder=0)
    axes.hlines([low, high], left, right, color="black", label="the paper")


def _draw(axes: "Axes", result: Reproduction) -> None:
    """Conditions run along the axis, and within each the methods stand side by side."""
    conditions = list(dict.fromkeys(each.condition for each in result.figures))
    methods = list(dict.fromkeys(each.method for each in result.figures))
    scale, step = 100 if result.unit == "share" else 1, 0.7 / len(methods)
    for each in result.figures:
        number = methods.index(each.method)
        place = conditions.index(each.condition) + step * (number - (len(methods) - 1) / 2)
        colour, marker = f"C{number}", _MARKERS[number % len(_MARKERS)]
        low, high = (scale * end for end in each.interval)
        axes.vlines(place, low, high, color=colour, alpha=0.6, linewidth=2)
        axes.plot(place, scale * each.value, marker, color=colour, markersize=5, label=each.method)
        if each.paper and each.paper.bounds:
            # Drawn down to 0, a claim such as "under 90%" would flatten the rest.
            least, most = (scale * end for end in each.paper.bounds)
            _draw_claim(axes, place - step / 2, place + step / 2, least or most, most)
    if result.chance is not None:
        axes.axhline(100 * result.chance, color="grey", linestyle=":", label="chance")
    if result.unit != "share":
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter("{x:g}")
    axes.set_xticks(range(len(conditions)), [each.replace(", ", ",\n") for each in conditions])
    axes.tick_params(labelsize=8)
    axes.set_ylabel("%, with 95% intervals" if result.unit == "share" else "Gbit/s")
    axes.set_title(printable(f"{result.title} ({result.size})"), loc="left", size=11)
    entries = {label: mark for mark, label in zip(*axes.get_legend_handles_labels(), strict=True)}
    axes.legend(
        entries.values(),
        entries,
        loc="center left",
        bbox_to_anchor=(1, 0.5),
        frameon=False,
        fontsize=8,
    )


def save_reproductions(results: Sequence[Reproduction], path: Path) -> None:
    """Draw one table under another, as PNG or SVG."""
    from bitsleuth.render.plots import figure_at

    with figure_at(path, 12, _PANEL_INCHES * len(results)) as figure:
        panels = figure.subplots(len(results), squeeze=False)[:, 0]
        for axes, result in zip(panels, results, strict=True):
            _draw(axes, result)
