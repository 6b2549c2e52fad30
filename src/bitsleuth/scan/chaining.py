"""Remembering the parts of signatures that were found, until the parts after them are."""

from collections.abc import Callable, Sequence

import numpy as np

from bitsleuth.core.arrays import Array
from bitsleuth.core.errors import LimitError
from bitsleuth.kernels import chains
from bitsleuth.kernels.wildcards import EVENT

MAX_LINKS = 3_000_000

# It is told a stream's number, and why some of that stream's partial matches were dropped.
OnLimit = Callable[[int, LimitError], object]


class Chains:
    """The links of all streams: ends of unfinished signatures that a later part may follow.

    A long gap over repetitive bytes keeps very many. They lie in sorted tiers, each under half the
    size of the one before, so that a batch does not pay for all that came before it.
    """

    def __init__(self, parts: Array, names: Sequence[str], on_limit: OnLimit) -> None:
        self._parts, self._names, self._on_limit = parts, names, on_limit
        self._rows = np.empty(0, EVENT)
        self._tiers: list[int] = []
        self._ended: list[int] = []
        self.n_links = 0

    def extend(self, events: Array, ended: Array) -> Array:
        """Take in a batch's events and the streams that it ends; return the finished signatures."""
        if self.n_links:
            self._ended += ended.tolist()
        if len(events):
            first = self.n_links
            self._put(first, events[np.lexsort([events["end"], events["part"], events["stream"]])])
            self._tiers.append(first)
            rows = self._rows[: self.n_links]
            rows = rows[first : chains.chain_events(rows, np.array(self._tiers), self._parts)]
            is_last = self._parts["is_last"][rows["part"]] != 0
            events = rows[is_last]
            self._put(first, rows[~is_last & ~np.isin(rows["stream"], ended)])
        if self._tiers:
            self._merge()
        return events

    def _put(self, first: int, rows: Array) -> None:
        """Make `rows` all that lies from `first` on."""
        self.n_links = first + len(rows)
        if self.n_links > len(self._rows):
            old, self._rows = self._rows, np.empty(2 * self.n_links, EVENT)
            self._rows[:first] = old[:first]
        self._rows[first : self.n_links] = rows

    def _merge(self) -> None:
        tiers, n_tiers = self._tiers, len(self._tiers)
        if 2 * len(self._ended) >= self.n_links:
            del tiers[1:]
        while len(tiers) > 1 and tiers[-1] - tiers[-2] <= 2 * (self.n_links - tiers[-1]):
            tiers.pop()
        if len(tiers) < n_tiers or (n_tiers == 1 and 2 * len(self._ended) >= self.n_links):
            rows = self._rows[tiers[-1] : self.n_links]
            # Older tiers hold the earlier ends, and this sort keeps their order.
            rows[:] = rows[np.lexsort([rows["part"], rows["stream"]])]
            is_needed = np.empty(len(rows), np.bool_)
            chains.mark_needed(rows, self._parts, is_needed)
            if len(tiers) == 1:
                is_needed &= ~np.isin(rows["stream"], self._ended)
                self._ended.clear()
                self._shed(rows, is_needed)
            self._put(tiers[-1], rows[is_needed])
        if tiers[-1] == self.n_links:
            tiers.pop()

    def _shed(self, rows: Array, is_needed: Array) -> None:
        """If too many links are needed, give up the fullest parts of streams until half are."""
        if np.count_nonzero(is_needed) <= MAX_LINKS:
            return
        streams, parts = rows["stream"], rows["part"]
        firsts = np.flatnonzero(np.diff(streams, prepend=-1) | np.diff(parts, prepend=-1))
        borders, counts = [*firsts, len(rows)], np.add.reduceat(is_needed, firsts, dtype=np.int64)
        fullest = np.argsort(-counts)
        n_shed = np.searchsorted(counts[fullest].cumsum(), counts.sum() - MAX_LINKS // 2) + 1
        for group in fullest[:n_shed].tolist():
            is_needed[borders[group] : borders[group + 1]] = False
            error = LimitError(
                f"signature {self._names[parts[firsts[group]]]!r}",
                f"over {MAX_LINKS:,} partial matches wait for the end of a gap;"
                " lengthen the bytes before the gap, or write it as *",
            )
            self._on_limit(int(streams[firsts[group]]), error)
