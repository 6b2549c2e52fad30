"""Remembering the parts of signatures that were found, until the parts after them are."""

from collections.abc import Sequence

import numpy as np

from bitsleuth.core.arrays import Array
from bitsleuth.core.errors import LimitError
from bitsleuth.kernels import chains
from bitsleuth.kernels.wildcards import EVENT

MAX_LINKS = 3_000_000


class Chains:
    """The links of all streams: ends of unfinished signatures that a later part may follow.

    A long gap over repetitive bytes keeps very many. They lie in sorted tiers, each under half the
    size of the one before, so that a batch does not pay for all that came before it.
    """

    def __init__(self, parts: Array, names: Sequence[str]) -> None:
        self._parts, self._names = parts, names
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
                self._check(rows["part"][is_needed])
            self._put(tiers[-1], rows[is_needed])
        if tiers[-1] == self.n_links:
            tiers.pop()

    def _check(self, parts: Array) -> None:
        if len(parts) > MAX_LINKS:
            raise LimitError(
                f"signature {self._names[int(np.bincount(parts).argmax())]!r}",
                f"over {MAX_LINKS:,} partial matches wait for the end of a gap;"
                " lengthen the bytes before the gap, or write it as *",
            )
