"""The bounded memory in which TCP streams are put together."""

import secrets
from typing import NamedTuple

import numpy as np

from bitsleuth.core.arrays import Array, Bytes
from bitsleuth.core.limits import MIB
from bitsleuth.kernels import directions, reassembly, segments
from bitsleuth.kernels.copying import gather
from bitsleuth.kernels.directions import NEVER, STREAM
from bitsleuth.kernels.segments import PATCH, SEGMENT, TALLY

_EVICTED_BYTES = 8 * MIB
_HINTS = 1 << 18
_ROWS_A_MOVE = 1 << 14


class Capacity(NamedTuple):
    """How much a store holds. Half of each is for open streams, and a quarter for recent data."""

    n_bytes: int = 72 * MIB
    n_segments: int = 800_000
    n_streams: int = 420_000


class Store:
    """The tables of kernels/segments.py. They take up memory only as they fill."""

    def __init__(self, capacity: Capacity) -> None:
        self._streams = np.zeros(capacity.n_streams, STREAM)
        self._table = np.zeros(2 << (capacity.n_streams - 1).bit_length(), np.int32)
        self._evicted: Bytes = np.zeros(1, np.uint8)
        self._segments = np.empty(capacity.n_segments, SEGMENT)
        self._hints = np.zeros(_HINTS, np.int32)
        self._arena = np.empty(capacity.n_bytes, np.uint8)
        self.tallies = np.zeros(1, TALLY)
        self.tally = self.tallies[0]
        # No capture can then be made to collide in the table.
        self.tally["seed"] = secrets.randbits(64)
        self.tables = (self._streams, self._segments, self._hints, self._arena)

    @property
    def streams(self) -> Array:
        """The rows in use, by slot."""
        return self._streams[: self.tally["streams"]]

    def file(self, data: Bytes, rows: Array) -> tuple[int, Array, Array]:
        """Return how many rows there was room for, the slots they changed, and rows of `PATCH`."""
        (digests, listed), patches = np.empty((2, len(rows)), np.int64), np.empty(len(rows), PATCH)
        self.tally["listed"] = self.tally["patches"] = 0
        n_filed = segments.file_packets(
            data,
            rows,
            self._streams,
            self._table,
            self._evicted,
            self._segments,
            self._hints,
            self._arena,
            digests,
            listed,
            patches,
            self.tallies,
        )
        return n_filed, listed[: self.tally["listed"]], patches[: self.tally["patches"]]

    def window(self, slot: int, low: int, high: int) -> tuple[Bytes, Bytes, Array]:
        """Return a stream's bytes between two offsets, with the state and time of each."""
        data, known = np.zeros((2, high - low), np.uint8)
        times_ns = np.zeros(high - low, np.int64)
        reassembly.read_window(slot, low, *self.tables, data, known, times_ns)
        return data, known, times_ns

    def give_up_before(self, time_ns: int) -> None:
        """Have the gaps skipped that were seen before `time_ns`, and reset streams closed."""
        streams = self.streams
        streams["must_close"] = streams["is_reset"] & (streams["last_time_ns"] < time_ns)
        if streams["unread_bytes"].any():
            filed = self._segments[: self.tally["segments"]]
            self._require(filed[filed["time_ns"] < time_ns])

    def age(self) -> Array:
        """Begin to make room. Return the slots that must be read before `choose_kept`."""
        self._require(self._old())
        return np.flatnonzero(self.streams["must_read"] > self.streams["read"])

    def choose_kept(self, overlap_bytes: int) -> Array:
        """Return whether each stream is to stay. The others must be read before `compact`."""
        streams, old = self.streams, self._old()
        # A stream that may go on keeps the bytes that its next run must repeat.
        has_bytes = (streams["first"] >= 0) | (streams["number"] >= 0)
        is_open = has_bytes & ~(streams["is_closed"] | streams["is_reset"])
        needed_from = np.where(streams["is_closed"], -NEVER, streams["read"] - overlap_bytes)
        slots, ends = old["slot"].astype(np.intp), old["offset"] + old["size"]
        kept_from = streams["kept_from"].copy()
        np.maximum.at(kept_from, slots, np.minimum(ends, needed_from[slots]))
        streams["kept_from"] = kept_from
        sizes = np.clip(ends - kept_from[slots], 0, old["size"])
        shares = np.maximum(
            np.bincount(slots, sizes, len(streams)) / len(self._arena),
            np.bincount(slots, sizes > 0, len(streams)) / len(self._segments),
        )
        # Open streams come first, and then the most recently active.
        order = np.argsort(-streams["turn"] - is_open * -NEVER)
        n_open = min(int(is_open.sum()), len(self._streams) // 2)
        order = np.concatenate([order[:n_open], order[is_open.sum() :][: len(self._streams) // 8]])
        is_kept = np.zeros(len(streams), bool)
        is_kept[order[np.cumsum(shares[order]) <= 1 / 2]] = True
        streams["must_close"] = ~is_kept
        self._remember(~is_kept & has_bytes & ~streams["is_closed"])
        return is_kept

    def compact(self, is_kept: Array) -> Array:
        """Drop the other streams, and the segments that no stream needs. Return the new slots."""
        filed = self._segments[: self.tally["segments"]]
        kept_from = np.where(is_kept, self.streams["kept_from"], -NEVER)[filed["slot"]]
        is_needed = filed["offset"] + filed["size"] > kept_from
        new_slots, new_segments = _renumbering(is_kept), _renumbering(is_needed)
        filed = _move_down(filed, is_needed)
        trimmed = np.maximum(kept_from[is_needed] - filed["offset"], 0)
        sizes = filed["size"] - trimmed
        gather(self._arena, filed["place"] + trimmed, sizes, self._arena)
        filed["offset"] += trimmed
        filed["size"], filed["place"] = sizes, np.cumsum(sizes) - sizes
        filed["slot"] = new_slots[filed["slot"]]
        for name in ("before", "after"):
            filed[name] = new_segments[filed[name]]

        streams = _move_down(self.streams, is_kept)
        self.streams[len(streams) :].view(np.uint8)[:] = 0
        streams["first"], streams["last"] = -1, new_segments[streams["last"]]
        firsts = np.flatnonzero(filed["before"] < 0)
        streams["first"][filed["slot"][firsts]] = firsts
        self.tally["streams"], self.tally["segments"] = len(streams), len(filed)
        self.tally["arena_bytes"] = sizes.sum()
        self._hints[:] = self._table[:] = 0
        directions.index_streams(streams, self._digests(), self._table)
        return new_slots

    def _old(self) -> Array:
        """Return the segments that are not among the latest quarter, by bytes or by number."""
        filed = self._segments[: self.tally["segments"]]
        n_old = np.searchsorted(filed["place"], self.tally["arena_bytes"] - len(self._arena) // 4)
        return filed[: max(int(n_old), len(filed) - len(self._segments) // 4)]

    def _require(self, filed: Array) -> None:
        must_read = self.streams["must_read"].copy()
        np.maximum.at(must_read, filed["slot"].astype(np.intp), filed["offset"] + filed["size"])
        self.streams["must_read"] = must_read

    def _digests(self) -> Array:
        digests = np.empty(len(self.streams), np.int64)
        directions.digest_streams(self.streams, self.tally["seed"], digests)
        return digests

    def _remember(self, is_forgotten: Array) -> None:
        """Note the ends of the open streams that are being forgotten."""
        if is_forgotten.any():
            if len(self._evicted) < _EVICTED_BYTES:
                self._evicted = np.zeros(_EVICTED_BYTES, np.uint8)
            digests = self._digests()[is_forgotten]
            bits = (1 << (digests & 7)).astype(np.uint8)
            np.bitwise_or.at(self._evicted, digests >> 3 & _EVICTED_BYTES - 1, bits)


def _renumbering(is_kept: Array) -> Array:
    """Return each item's new number or -1, and then -1 so that -1 maps to itself."""
    return np.append(np.where(is_kept, np.cumsum(is_kept) - 1, -1), -1)


def _move_down(rows: Array, is_kept: Array) -> Array:
    """Move the kept rows to the front, with no second copy of them all, and return them."""
    kept = np.flatnonzero(is_kept)
    # NumPy copies rows of plain bytes far faster than rows of fields.
    plain = rows.view(f"V{rows.itemsize}")
    for start in range(0, len(kept), _ROWS_A_MOVE):
        some = kept[start : start + _ROWS_A_MOVE]
        plain[start : start + len(some)] = plain.take(some)
    return rows[: len(kept)]
