"""The plots of a `triage` report. Importing this module loads Matplotlib."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, NullFormatter

from bitsleuth.render.document import Picture, Swatch
from bitsleuth.render.identify import FAMILY_SWATCHES
from bitsleuth.render.plots import picture
from bitsleuth.render.terminal import printable
from bitsleuth.triage.result import Finding, Timeline, Triage, moment

_MAX_TIMELINES = 3
_MAX_MARKS = 200
_MAX_NUMBERED = 10
# Past this many, an SVG holds the points as one picture, to stay small.
_MAX_VECTOR_POINTS = 500
_TIME_UNITS = (("days", 86_400), ("hours", 3600), ("minutes", 60), ("seconds", 1))
_LEGEND = {"loc": "center left", "bbox_to_anchor": (1, 0.5), "frameon": False}


def _colour(swatch: Swatch) -> tuple[float, float, float]:
    red, green, blue = swatch.rgb
    return red / 255, green / 255, blue / 255


def _number(axes: Axes, finding: Finding, point: tuple[float, float]) -> None:
    if finding.rank <= _MAX_NUMBERED:
        axes.annotate(str(finding.rank), point, (5, 4), textcoords="offset points", size=9)


def _draw_timeline(
    axes: Axes, timeline: Timeline, findings: Sequence[Finding], swatches: Mapping[str, Swatch]
) -> None:
    first_ns, step_seconds = int(timeline.starts_ns[0]), timeline.step_ns / 1e9
    edges = np.arange(len(timeline.starts_ns) + 1) * step_seconds
    unit, seconds = next((u for u in _TIME_UNITS if edges[-1] > 3 * u[1]), _TIME_UNITS[-1])
    rates = timeline.ip_bytes / step_seconds
    axes.stairs(rates, edges / seconds, fill=True, color="#b9cfe3")
    marked = [f for f in findings if f.input == timeline.input][:_MAX_MARKS]
    for level, (severity, swatch) in enumerate(swatches.items()):
        own = [f for f in marked if f.severity == severity and f.time_ns is not None]
        times = [((f.time_ns or 0) - first_ns) / 1e9 / seconds for f in own]
        height = rates.max() * (1.5 - 0.13 * level)
        if own:
            axes.plot(times, [height] * len(own), "v", color=_colour(swatch), label=severity)
        for finding, time in zip(own, times, strict=True):
            _number(axes, finding, (time, height))
    axes.set_title(f"Traffic and findings in {printable(timeline.input)}", loc="left", size=11)
    axes.set_xlabel(f"{unit} from {moment(first_ns):%Y-%m-%d %H:%M:%S} UTC")
    axes.set_ylim(0, rates.max() * (1.7 if marked else 1.1))
    axes.yaxis.set_major_formatter(EngFormatter("B/s"))
    axes.spines[["top", "right"]].set_visible(False)
    if marked:
        axes.legend(**_LEGEND)


def _draw_contents(axes: Axes, report: Triage) -> None:
    is_many = len(report.points) > _MAX_VECTOR_POINTS
    for family in report.families:
        own = [(max(size, 1), bits) for size, bits, each in report.points if each == family]
        colour = _colour(FAMILY_SWATCHES[family])
        (marks,) = axes.plot(*zip(*own, strict=True), "o", color=colour, ms=5, alpha=0.7, mew=0)
        marks.set(label=f"{family}: {len(own):,}", rasterized=is_many)
    for finding in report.findings[:_MAX_MARKS]:
        if finding.entropy_bits is not None and finding.severity != "low":
            point = max((finding.size_bytes or 0) / finding.count, 1), finding.entropy_bits
            axes.plot(*point, "o", ms=10, mfc="none", mec="black", mew=0.8)
            _number(axes, finding, point)
    axes.set_title("What was identified; findings are ringed", loc="left", size=11)
    axes.set(xscale="log", xlabel="size", ylabel="entropy in bits a byte", ylim=(0, 8.5))
    axes.xaxis.set_major_formatter(EngFormatter("B"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.set_xlim(min(10, *axes.get_xlim()), max(10_000, 2 * axes.get_xlim()[1]))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(**_LEGEND)


def pictures(report: Triage, swatches: Mapping[str, Swatch]) -> Iterator[Picture]:
    """Yield the traffic of the captures with the first findings, and a map of the contents."""
    ranks = {finding.input: finding.rank for finding in reversed(report.findings)}
    timelines = sorted(report.timelines, key=lambda each: ranks.get(each.input, np.inf))
    for timeline in timelines[:_MAX_TIMELINES]:
        draw = partial(
            _draw_timeline, timeline=timeline, findings=report.findings, swatches=swatches
        )
        yield picture(f"Traffic over time in {timeline.input}", 9.4, 2.8, draw)
    if report.points:
        yield picture("Entropy against size", 9.4, 3.2, partial(_draw_contents, report=report))
