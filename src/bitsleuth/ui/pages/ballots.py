"""A trial of the liquids, place by place: as a table, and drawn under the spike raster."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from bitsleuth.core.arrays import Array, as_array
from bitsleuth.render.document import Picture, Table
from bitsleuth.render.plots import picture
from bitsleuth.scan.liquid import Trial

MAX_RASTER_BYTES = 1200

# In the order of the table.
_COLOURS = {
    "miss": "#d55e00",
    "false alarm": "#cc79a7",
    "hit": "#009e73",
    "chance copy": "#56b4e9",
    "outvoted": "#8a93a3",
}
_MAX_NUMBERED_COPIES = 40


class Ballot(NamedTuple):
    """How the liquids voted on one pattern, numbered from 0, that would end at `end`."""

    end: int
    pattern: int
    votes: Array
    n_changed: int
    outcome: str


def ballots_of(trial: Trial) -> list[Ballot]:
    """Return each planted copy that has a readout and each other place with a vote."""
    engine, stream, poll = trial.engine, trial.stream, trial.poll
    is_trained = np.isin(stream.numbers, engine.accepted)
    planted = set(
        zip(*(each[is_trained].tolist() for each in (stream.ends, stream.numbers)), strict=True)
    )
    places = zip(poll.ends.tolist(), poll.numbers.tolist(), strict=True)
    cast = dict.fromkeys(planted, np.zeros(len(engine.liquids), bool))
    cast |= zip(places, poll.ballots, strict=True)
    data, ballots = as_array(stream.data), []
    for (end, number), votes in cast.items():
        pattern = as_array(engine.patterns[number])
        n_changed = int(np.count_nonzero(data[end - len(pattern) : end] != pattern))
        is_won = 2 * np.count_nonzero(votes) > len(votes)
        if (end, number) in planted:
            outcome = "hit" if is_won else "miss"
        elif is_won:
            outcome = "false alarm" if n_changed > engine.near else "chance copy"
        else:
            outcome = "outvoted"
        ballots.append(Ballot(end, number, votes, n_changed, outcome))
    ranks = {outcome: rank for rank, outcome in enumerate(_COLOURS)}
    return sorted(ballots, key=lambda each: (ranks[each.outcome], each.end, each.pattern))


def ballots_table(ballots: Sequence[Ballot], numbers: Sequence[int], names: Sequence[str]) -> Table:
    """Return a row for each ballot. `numbers` holds each pattern's place, from 1, in `names`."""
    rows = [
        (
            *(f"{each.end:,}", f"{each.n_changed:,}", f"{each.votes.sum()} of {len(each.votes)}"),
            "".join("●" if vote else "○" for vote in each.votes),
            each.outcome,
            f"{numbers[each.pattern]}  {names[numbers[each.pattern] - 1]}",
        )
        for each in ballots
    ]
    return Table(("end", "bytes changed", "votes", "by liquid", "outcome", "signature"), rows, 4)


def _draw_votes(axes: Axes, ballots: Sequence[Ballot], n_liquids: int) -> None:
    for outcome, colour in _COLOURS.items():
        if own := [each for each in ballots if each.outcome == outcome]:
            ends, votes = np.array([each.end for each in own]), np.array([b.votes for b in own])
            for is_cast, size in ((True, 4), (False, 1.2)):
                rows, liquids = np.nonzero(votes == is_cast)
                label = outcome if is_cast else None
                axes.plot(ends[rows], liquids + 1, "o", color=colour, ms=size, label=label)
    axes.set(ylim=(n_liquids + 1, 0), ylabel="liquid's vote", xlabel="byte of the stream")
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True, prune="both"))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    if ballots:
        axes.legend(loc="upper right", bbox_to_anchor=(1, -0.12), ncols=5, frameon=False)


def raster_picture(
    trial: Trial, ballots: Sequence[Ballot], numbers: Sequence[int], liquid: int, start: int
) -> Picture:
    """Draw one liquid's spikes from byte `start`, above all the liquids' votes."""
    engine, stream = trial.engine, trial.stream
    stop, span = min(start + MAX_RASTER_BYTES, len(stream.data)), engine.context_bytes
    # A liquid soon forgets, so it needs only to fill its delay line and settle.
    lead = min(start, 2 * span)
    spikes = engine.liquids.raster(stream.data[start - lead : stop], span, liquid)[lead:]
    copies = [
        (end - len(engine.patterns[number]), end, numbers[number])
        for number, end in zip(stream.numbers.tolist(), stream.ends.tolist(), strict=True)
        if end > start and end - len(engine.patterns[number]) < stop
    ]
    title = f"Spikes of liquid {liquid + 1}, bytes {start:,} to {stop:,} of {len(stream.data):,}"

    def draw(axes: Axes) -> None:
        axes.imshow(
            spikes.T,
            cmap=ListedColormap(["white", "#27324a"]),
            vmin=0,
            vmax=1,
            aspect="auto",
            interpolation="none",
            extent=(start, stop, spikes.shape[1], 0),
        )
        axes.set_title(title, size=11, pad=18)
        axes.set(ylabel="neuron", xlim=(start, stop + (stop - start) / 100))
        axes.tick_params(labelbottom=False)
        below = axes.inset_axes((0, -0.56, 1, 0.5), sharex=axes)
        _draw_votes(below, [b for b in ballots if start < b.end <= stop], len(engine.liquids))
        for first, end, number in copies:
            for each in (axes, below):
                each.axvspan(first, end, facecolor="#e69f00", edgecolor="white", alpha=0.2)
            if len(copies) <= _MAX_NUMBERED_COPIES:
                middle = (max(first, start) + min(end, stop)) / 2
                axes.text(middle, -3, str(number), ha="center", size=8, color="#8a5a00")

    return picture(title, 9.5, 5.4, draw)
