"""The state that compound signatures need between batches."""

import numpy as np

from bitsleuth.core.arrays import Array
from bitsleuth.kernels import wildcards
from bitsleuth.kernels.wildcards import EVENT
from bitsleuth.readers.batches import Batch
from bitsleuth.scan.matches import MATCH, Matches
from bitsleuth.scan.placing import Conditions, Placement


class Tracker:
    """Turns the events of each batch, in order, into matches. `Compound.tracker` makes one."""

    def __init__(self, parts: Array, indices: Array, conditions: Conditions) -> None:
        self._parts = parts
        self._indices = indices
        self._conditions = conditions
        # The ends of unfinished chains that a later part may yet follow.
        self._links = np.empty(0, EVENT)
        self._placements: dict[int, Placement] = {}
        self._waiting: set[int] = set()

    def settle(self, batch: Batch, events: Array) -> Matches:
        """Return the matches that `batch` makes certain, by stream, signature and end.

        There is one for each signature and end, with the leftmost start.

        Raises
        ------
        LimitError
            If too many events in one stream wait for an offset to be known.
        """
        ended = batch.runs["stream"][batch.runs["is_last"] != 0]
        if self._conditions.distinct:
            events = self._place(batch, events, ended)
        finished = self._chain(events) if len(events) else events
        if len(self._links) and len(ended):
            self._links = self._links[~np.isin(self._links["stream"], ended)]
        rows = np.empty(len(finished), MATCH)
        rows["index"] = self._indices[finished["part"]]
        for name in ("stream", "start", "end", "distance"):
            rows[name] = finished[name]
        return Matches(rows)

    def _chain(self, events: Array) -> Array:
        is_touched = np.isin(self._links["stream"], events["stream"])
        events = np.concatenate([self._links[is_touched], events])
        events = events[np.lexsort([events["end"], events["part"], events["stream"]])]
        is_needed = np.empty(len(events), np.bool_)
        n_kept = wildcards.chain_events(events, self._parts, is_needed)
        events = events[:n_kept]
        self._links = np.concatenate([self._links[~is_touched], events[is_needed[:n_kept]]])
        return events[self._parts["is_last"][events["part"]] != 0]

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
            released += placement.release()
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
