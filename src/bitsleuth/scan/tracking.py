"""The state that compound signatures need between batches."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from bitsleuth.core.arrays import Array
from bitsleuth.core.errors import LimitError
from bitsleuth.readers.batches import Batch
from bitsleuth.scan.chaining import Chains, OnLimit
from bitsleuth.scan.matches import MATCH, Matches
from bitsleuth.scan.placing import Conditions, Placement


def refuse(stream: int, error: LimitError) -> None:
    """End the scan at a limit."""
    raise error


class Tracker:
    """Turns the events of each batch, in order, into matches. `Compound.tracker` makes one."""

    def __init__(
        self,
        parts: Array,
        indices: Array,
        names: Sequence[str],
        conditions: Conditions,
        on_limit: OnLimit,
    ) -> None:
        self._indices, self._on_limit = indices, on_limit
        self._conditions = conditions
        self._chains = Chains(parts, names, on_limit)
        self._placements: dict[int, Placement] = {}
        self._waiting: set[int] = set()

    def settle(self, batch: Batch, events: Array) -> Matches:
        """Return the matches that `batch` makes certain, by stream, signature and end.

        There is one for each signature and end, with the leftmost start. If too many events wait
        for an offset to be known, or for a gap to end, some are dropped and `on_limit` is told.
        """
        ended = batch.runs["stream"][batch.runs["is_last"] != 0]
        # Whole streams without events, which most small files are, leave nothing to remember.
        is_idle = not (len(events) or self._placements) and len(ended) == len(batch.runs)
        if self._conditions.distinct and not is_idle:
            events = self._place(batch, events, ended)
        finished = self._chains.extend(events, ended)
        rows = np.empty(len(finished), MATCH)
        rows["index"] = self._indices[finished["part"]]
        for name in ("stream", "start", "end", "distance"):
            rows[name] = finished[name]
        return Matches(rows)

    def _place(self, batch: Batch, events: Array, ended: Array) -> Array:
        """Return the events, of this batch or earlier ones, whose target and offset hold."""
        is_free = self._conditions.of_part[events["part"]] < 0
        released, bound = [events[is_free]], events[~is_free]
        followed = self._follow(batch, bound["stream"], ended)
        if len(bound):
            keys = np.stack([self._conditions.of_part[bound["part"]], bound["stream"]])
            order = np.lexsort(keys)
            keys, bound = keys[:, order], bound[order]
            firsts = np.flatnonzero(np.diff(keys, prepend=-1).any(axis=0))
            groups = np.split(bound, firsts[1:])
            for (condition, stream), group in zip(keys.T[firsts].tolist(), groups, strict=True):
                followed[stream].hold(condition, group)
        for stream, placement in followed.items():
            released += placement.release(partial(self._on_limit, stream))
            (self._waiting.add if placement.is_waiting else self._waiting.discard)(stream)
        for stream in self._placements.keys() & ended.tolist():
            del self._placements[stream]
            self._waiting.discard(stream)
        return np.concatenate(released)

    def _follow(self, batch: Batch, eventful: Array, ended: Array) -> dict[int, Placement]:
        """Show each stream its runs, unless they can make no difference."""
        runs = batch.runs
        wanted = [eventful, np.fromiter(self._waiting, np.int64, len(self._waiting))]
        if self._conditions.targets:
            begun = runs["stream"][(runs["offset"] == 0) & (runs["fresh"] == runs["start"])]
            wanted.append(begun[~np.isin(begun, ended)])
        followed = {}
        for run in runs[np.isin(runs["stream"], np.concatenate(wanted))].tolist():
            stream, offset, start, fresh, end, is_last = run
            if stream not in self._placements:
                self._placements[stream] = Placement(self._conditions)
            followed[stream] = self._placements[stream]
            followed[stream].feed(offset + fresh - start, batch.data[fresh:end], is_last)
        return followed
