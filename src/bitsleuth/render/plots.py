"""Blocks as PNG or SVG. Importing this module loads Matplotlib."""

import warnings
from collections.abc import Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import StrMethodFormatter

from bitsleuth.core.output import SHAREABLE, atomic_output
from bitsleuth.render.document import Strip
from bitsleuth.render.terminal import printable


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
    # A file name is text, even with dollar signs in it.
    axes.set_title(printable(strip.title), loc="left", parse_math=False)
    axes.legend(handles=legend, loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)


def save_strips(strips: Sequence[Strip], path: Path) -> None:
    """Draw one strip under another, in the format that `path`'s suffix names."""
    figure = Figure(figsize=(11, 2.2 * len(strips)), dpi=120, layout="constrained")
    for axes, strip in zip(figure.subplots(len(strips), squeeze=False)[:, 0], strips, strict=True):
        _draw_strip(axes, strip)
    with atomic_output(path, SHAREABLE) as stream, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(stream, format=path.suffix[1:].lower())
