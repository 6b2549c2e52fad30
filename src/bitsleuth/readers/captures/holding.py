"""Fragments that wait for the rest of their datagram, or that overlap."""

from collections import Counter, OrderedDict
from collections.abc import KeysView
from dataclasses import dataclass, field
from itertools import repeat
from typing import NamedTuple

import numpy as np

from bitsleuth.core.arrays import Array, Bytes, as_array
from bitsleuth.core.limits import MIB
from bitsleuth.kernels.packets import PACKET
from bitsleuth.readers.captures.streams import Conflict, Connection
from bitsleuth.readers.captures.versions import MAX_VERSIONS

MAX_HELD_BYTES = 16 * MIB
# As RFC 8200 has it, but counted from the latest fragment.
TIMEOUT_NS = 60 * 10**9

_FRAGMENT_BYTES = 512
_REMEMBERED_BYTES = 8 * MIB
_UNKNOWN_SIZE = 1 << 17


class Joined(NamedTuple):
    """A stretch of a datagram, with the row of its first fragment and its place among packets."""

    row: bytes
    offset: int
    payload: bytes
    time_ns: int
    place: int


@dataclass(slots=True)
class _Datagram:
    row: bytes
    earlier: bytes
    pieces: list[tuple[int, bytes]] = field(default_factory=list)
    # A bit for each byte that has come.
    covered: int = 0
    size_bytes: int = _UNKNOWN_SIZE
    time_ns: int = 0
    held_bytes: int = 0


class Holder:
    """The unfinished datagrams, by key, the stalest first.

    Attributes
    ----------
    conflicts
        Those seen so far. The caller empties it.
    """

    def __init__(self, events: Counter[str]) -> None:
        self.conflicts: list[Conflict] = []
        self._events = events
        self._waiting: OrderedDict[bytes, _Datagram] = OrderedDict()
        # Two generations of finished datagrams, by which to know a fragment's late duplicate.
        self._finished: list[dict[bytes, tuple[Bytes, int, int]]] = [{}, {}]
        self._held_bytes = self._remembered_bytes = 0

    def keys(self) -> KeysView[bytes]:
        """Return the keys of the datagrams that wait."""
        return self._waiting.keys()

    def remember(self, keys: list[bytes], data: Bytes, starts: list[int], ends: list[int]) -> None:
        """Note that these datagrams are finished, and where in `data` they lie."""
        if keys:
            if self._remembered_bytes > _REMEMBERED_BYTES:
                self._finished, self._remembered_bytes = [{}, self._finished[0]], 0
            self._finished[0].update(zip(keys, zip(repeat(data), starts, ends), strict=True))
            self._remembered_bytes += len(data) + _FRAGMENT_BYTES * len(keys)

    def take(self, data: Bytes, rows: Array, keys: list[bytes], places: Array) -> list[Joined]:
        """Hold fragments, and return what they finish or push out."""
        joined, packed, view = [], rows.tobytes(), data.data
        names = ("fragment_offset", "more_fragments", "ip_payload_start", "payload_end", "time_ns")
        columns = zip(keys, places.tolist(), *(rows[name].tolist() for name in names), strict=True)
        for number, (key, place, offset, has_more, start, end, time_ns) in enumerate(columns):
            if key in self._waiting and time_ns - self._waiting[key].time_ns > TIMEOUT_NS:
                joined += self._release(key, place)
            datagram = self._waiting.get(key)
            row = packed[number * PACKET.itemsize : (number + 1) * PACKET.itemsize]
            if not datagram:
                datagram = self._waiting[key] = _Datagram(row, self._earlier(key))
            elif not offset and not datagram.covered & 1:
                datagram.row = row
            self._waiting.move_to_end(key)
            datagram.pieces.append((offset, bytes(view[start:end])))
            datagram.covered |= ((1 << end - start) - 1) << offset
            datagram.time_ns = time_ns
            cost = _FRAGMENT_BYTES + end - start
            if len(datagram.pieces) == 1:
                cost += len(datagram.earlier) + offset // 8
            datagram.held_bytes += cost
            self._held_bytes += cost
            if not has_more:
                datagram.size_bytes = offset + end - start
            if datagram.size_bytes <= datagram.covered.bit_length() and _is_solid(datagram.covered):
                joined += self._release(key, place)
            while self._held_bytes > MAX_HELD_BYTES:
                stalest = next(iter(self._waiting))
                is_alive = time_ns - self._waiting[stalest].time_ns <= TIMEOUT_NS
                self._events["crowded_fragments"] += is_alive
                joined += self._release(stalest, place)
        return joined

    def expire(self, time_ns: int | None, place: int) -> list[Joined]:
        """Return what there is of the datagrams last seen by `time_ns`."""
        if time_ns is None:
            return []
        keys = [key for key, datagram in self._waiting.items() if datagram.time_ns <= time_ns]
        return [each for key in keys for each in self._release(key, place)]

    def _earlier(self, key: bytes) -> bytes:
        found = self._finished[0].get(key) or self._finished[1].get(key)
        return found[0][found[1] : found[2]].tobytes() if found else b""

    def _release(self, key: bytes, place: int) -> list[Joined]:
        datagram = self._waiting.pop(key)
        self._held_bytes -= datagram.held_bytes
        size = datagram.covered.bit_length()
        if datagram.size_bytes <= size and _is_solid(datagram.covered):
            versions, stretches = self._versions(datagram), [(0, size)]
            self.remember([key], as_array(versions[0]), [0], [size])
        elif all(datagram.earlier.startswith(data, at) for at, data in datagram.pieces):
            return []
        else:
            self._events["unfinished"] += 1
            versions, stretches = self._versions(datagram), _stretches(datagram.pieces)
        return [
            Joined(datagram.row, start, payload, datagram.time_ns, place)
            for start, end in stretches
            for payload in dict.fromkeys(version[start:end] for version in versions)
        ]

    def _versions(self, datagram: _Datagram) -> list[bytes]:
        """Return the datagram with the first copy of each byte, and then its other versions."""
        # An empty fragment can lie past the last byte, where it would seem to differ.
        pieces = [(at, data) for at, data in datagram.pieces if data]
        first = _written(bytes(datagram.covered.bit_length()), pieces[::-1])
        if all(first.startswith(data, at) for at, data in pieces):
            return [first]
        versions = list(dict.fromkeys([first, _written(first, pieces)]))
        for at, data in pieces:
            if not any(version.startswith(data, at) for version in versions):
                if len(versions) > MAX_VERSIONS:
                    self._events["many_versions"] += 1
                    break
                versions.append(_written(first, [(at, data)]))
        table = as_array(b"".join(versions)).reshape(len(versions), -1)
        differing = np.flatnonzero((table != table[0]).any(axis=0))
        connection = Connection.of(as_array(datagram.row).view(PACKET).tolist()[0])
        extent = int(differing[0]), int(differing[-1]) + 1
        self.conflicts.append(Conflict(connection, "fragment", *extent, datagram.time_ns))
        return versions


def _is_solid(covered: int) -> bool:
    return not covered & covered + 1


def _written(base: bytes, pieces: list[tuple[int, bytes]]) -> bytes:
    whole = bytearray(base)
    for at, data in pieces:
        whole[at : at + len(data)] = data
    return bytes(whole)


def _stretches(pieces: list[tuple[int, bytes]]) -> list[tuple[int, int]]:
    stretches: list[tuple[int, int]] = []
    for start, end in sorted((at, at + len(data)) for at, data in pieces if data):
        if stretches and start <= stretches[-1][1]:
            start, earlier_end = stretches.pop()
            end = max(end, earlier_end)
        stretches.append((start, end))
    return stretches
