"""The bytes that a TCP stream, read once and in order, does not show.

A receiver may keep either copy of bytes that were sent twice. So each stretch that a later packet
rewrote, or that came after the stream had been read past it, is given again with its surroundings:
once as the stream had it, and once for each other version.
"""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from bitsleuth.core.arrays import Array, Bytes, as_array
from bitsleuth.core.limits import KIB, MIB
from bitsleuth.kernels.reassembly import ON_TIME
from bitsleuth.readers.captures.store import Store
from bitsleuth.readers.captures.streams import (
    Builder,
    Conflict,
    Connection,
    Ledger,
    Part,
    StreamBatch,
    origins_of,
)

MAX_VERSIONS = 8
MAX_PATCH_BYTES = 16 * MIB

_PATCH_BYTES = 512
_WINDOW_BYTES = 256 * KIB


class _Patch(NamedTuple):
    offset: int
    turn: int
    data: bytes
    time_ns: int
    is_conflict: bool

    @property
    def end(self) -> int:
        return self.offset + len(self.data)


@dataclass
class _Patched:
    """A stream's patches. The `unsettled` lacked some surroundings when it was at `read`."""

    new: list[_Patch] = field(default_factory=list)
    unsettled: list[_Patch] = field(default_factory=list)
    patches: list[_Patch] = field(default_factory=list)
    read: int = 0


class Versions:
    """Keeps the patches of each stream, and makes windows around them."""

    def __init__(self, ledger: Ledger, store: Store) -> None:
        self._ledger, self._store = ledger, store
        self._builder = Builder()
        self._by_slot: dict[int, _Patched] = {}
        self._watched: set[int] = set()
        self._turn = self._held_bytes = 0

    def add(self, data: Bytes, patches: Array) -> None:
        """Take rows of `PATCH`."""
        for slot, offset, start, end, time_ns, is_conflict in patches.tolist():
            self._turn += 1
            patch = _Patch(offset, self._turn, data[start:end].tobytes(), time_ns, is_conflict)
            self._by_slot.setdefault(slot, _Patched()).new.append(patch)
            self._watched.add(slot)
            self._held_bytes += _PATCH_BYTES + end - start

    def move(self, new_slots: Array) -> None:
        """Follow the store's compaction, and forget what it has forgotten."""
        self._watched = {int(new_slots[slot]) for slot in self._watched} - {-1}
        self._by_slot = {int(new_slots[slot]): each for slot, each in self._by_slot.items()}
        self._by_slot.pop(-1, None)
        self._held_bytes = 0
        for slot, each in self._by_slot.items():
            kept_from = self._store.streams["kept_from"][slot]
            each.patches = [patch for patch in each.patches if patch.end > kept_from]
            self._held_bytes += sum(_PATCH_BYTES + len(patch.data) for patch in each.patches)

    def settle(self) -> Iterator[StreamBatch]:
        """Yield the windows that are new, or whose surroundings have grown."""
        conflicts: list[Conflict] = []
        overlap_bytes = self._ledger.overlap_bytes
        for slot in sorted(self._watched):
            each, stream = self._by_slot[slot], self._store.streams[slot]
            read, zero = int(stream["read"]), int(stream["zero"])
            if not each.new and read == each.read:
                continue
            if stream["number"] < 0:
                stream["number"] = self._ledger.number()
            if rewritten := [patch for patch in each.new if patch.is_conflict]:
                connection = Connection.of(stream.item())
                conflicts += (
                    Conflict(
                        connection, "tcp", max(p.offset - zero, 0), max(p.end - zero, 0), p.time_ns
                    )
                    for p in rewritten
                )
            due = each.new + [p for p in each.unsettled if p.offset - overlap_bytes < read]
            each.patches = sorted(each.patches + each.new)
            longest = max((len(patch.data) for patch in each.patches), default=0)
            for low, high in _windows(sorted(due), overlap_bytes):
                first, last = (bisect_left(each.patches, (at,)) for at in (low - longest, high))
                self._add_window(slot, low, high, each.patches[first:last])
                if self._builder.is_full:
                    yield self._builder.take()
            each.unsettled = [p for p in each.unsettled + each.new if p.end + overlap_bytes > read]
            each.new, each.read = [], read
            if not each.unsettled or stream["is_closed"]:
                self._watched.remove(slot)
        if self._builder or conflicts:
            yield self._builder.take(tuple(conflicts))
        if self._held_bytes > MAX_PATCH_BYTES:
            self._ledger.events["crowded_patches"] += len(self._by_slot)
            self._by_slot, self._watched, self._held_bytes = {}, set(), 0

    def _add_window(self, slot: int, low: int, high: int, patches: list[_Patch]) -> None:
        data, known, times_ns = self._store.window(slot, low, high)
        layers = _layers(patches, low, high)
        if len(layers) > MAX_VERSIONS:
            self._ledger.events["many_versions"] += 1
        stream = self._store.streams[slot : slot + 1]
        is_known = known > 0
        for patch in patches:
            is_known[max(patch.offset - low, 0) : max(patch.end - low, 0)] = True
        origin = origins_of(stream, Part.TCP_CONTEXT)
        origin["role"], origin["parent"] = stream["role"], stream["number"]
        # Bytes from before the first that was read have no offset but from the window's start.
        offset = low - int(stream["zero"][0])
        origin["base"] = base = min(offset + int(is_known.argmax()), 0)
        self._add_stream(origin, offset - base, data, known == ON_TIME, times_ns)
        for layer in layers[:MAX_VERSIONS]:
            for start, values, patch in layer:
                data[start : start + len(values)] = values
                times_ns[start : start + len(values)] = patch.time_ns
                known[start : start + len(values)] = ON_TIME
            is_conflict = any(patch.is_conflict for _, _, patch in layer)
            origin["part"] = Part.TCP_OVERLAP if is_conflict else Part.TCP_LATE
            self._add_stream(origin, offset - base, data, known > 0, times_ns)

    def _add_stream(
        self, origin: Array, offset: int, data: Bytes, is_known: Array, times_ns: Array
    ) -> None:
        number = self._ledger.number()
        borders = np.flatnonzero(np.diff(is_known, prepend=False, append=False)).tolist()
        for start, end in zip(borders[::2], borders[1::2], strict=True):
            self._builder.begin(number, origin.tobytes(), offset + start)
            changes = np.flatnonzero(times_ns[start + 1 : end] != times_ns[start : end - 1])
            for stop in [*(changes + start + 1).tolist(), end]:
                self._builder.add(data[start:stop].data, int(times_ns[start]))
                start = stop
            self._builder.end(end == borders[-1])


def _windows(patches: list[_Patch], overlap_bytes: int) -> list[tuple[int, int]]:
    """Return ranges that between them hold each patch with its surroundings."""
    windows: list[tuple[int, int]] = []
    for patch in patches:
        low, high = patch.offset - overlap_bytes, patch.end + overlap_bytes
        if windows and low <= windows[-1][1] and low - windows[-1][0] < _WINDOW_BYTES:
            low, earlier_high = windows.pop()
            high = max(high, earlier_high)
        windows.append((low, high))
    return windows


def _layers(patches: list[_Patch], low: int, high: int) -> list[list[tuple[int, Bytes, _Patch]]]:
    """Cut the patches to a window, and group them so that no two in a group disagree."""
    layers: list[list[tuple[int, Bytes, _Patch]]] = []
    written: list[Array] = []
    for patch in sorted(patches, key=lambda patch: patch.turn):
        start = max(patch.offset - low, 0)
        values = as_array(patch.data)[max(low - patch.offset, 0) : high - patch.offset]
        for depth in range(MAX_VERSIONS + 1):
            if depth == len(layers):
                layers.append([])
                written.append(np.full(high - low, -1, np.int16))
            earlier = written[depth][start : start + len(values)]
            if not ((earlier >= 0) & (earlier != values)).any():
                earlier[:] = values
                layers[depth].append((start, values, patch))
                break
    return layers
