"""Choosing, in one pass and bounded memory, the streams of a capture that `identify` gets."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import IO, Any

import numpy as np

from bitsleuth.core.arrays import Array, Bytes, as_array
from bitsleuth.core.errors import OutputError, describe_os_error
from bitsleuth.core.limits import KIB, MIB
from bitsleuth.readers.captures.streams import ORIGIN, Part, StreamBatch
from bitsleuth.triage.screen import SCREENED_BYTES, Look, screen

HEAD_BYTES = 8 * KIB
MAX_RANDOM_BYTES = 1 * MIB
MAX_WAITING_BYTES = 64 * MIB
MAX_SPOOLED_BYTES = 8192 * MIB
SUSPECTS_PER_OTHER = 4

_GROUP_BITS = 21
# A sweep of so many hosts on one service counts as one turn.
_HOSTS_PER_TURN = 64
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_PIECE_OVERHEAD_BYTES = 400

# Offsets and bytes by turns. The garbage collector soon stops looking at a tuple of those.
_Pieces = tuple[Any, ...]


@dataclass(slots=True)
class Stream:
    """One stream on the list. Its `pieces` are each an offset, a place in the spool and a size."""

    origin: bytes
    look: Look
    groups: tuple[int, int]
    room_bytes: int
    first_offset: int = 0
    size_bytes: int = 0
    pieces: list[tuple[int, int, int]] = field(default_factory=list)


class Shortlist:
    """Screens every stream, and keeps the bytes of the most deserving in `spool`.

    Streams of one look on one service form a group, and those between the same two hosts a smaller
    one. Groups take turns, so that a flood or a sweep cannot crowd out a lone stream.

    Attributes
    ----------
    n_by_look, n_by_group
        How many streams have been screened.
    n_hurried
        How many were screened before their first `SCREENED_BYTES` had come.
    """

    def __init__(self, spool: IO[bytes], max_suspects: int, max_bytes: int) -> None:
        self._spool, self._max_bytes, self._spooled_bytes = spool, max_bytes, 0
        self._capacities = max_suspects, -(-max_suspects // SUSPECTS_PER_OTHER)
        self._heaps: tuple[list[tuple[float, int, Stream]], ...] = [], []
        # The open streams by number. One that is off the list costs no more than its key.
        self._waiting: dict[int, tuple[bytes, _Pieces]] = {}
        self._screened: dict[int, Stream | None] = {}
        self._waiting_bytes = self._n_admitted = self.n_hurried = 0
        self.n_by_look = np.zeros(len(Look), np.int64)
        self.n_by_group = np.zeros(1 << _GROUP_BITS, np.int64)

    def add(self, batch: StreamBatch) -> None:
        """Take the next runs."""
        if not len(batch.runs):
            return
        part = batch.origins["part"][0]
        # Other versions of a stretch of TCP are no streams of their own.
        if part >= Part.TCP_OVERLAP:
            return
        if part in (Part.TCP, Part.HTTP_BODY):
            self._follow(batch)
            return
        starts, ends = batch.runs["start"].copy(), batch.runs["end"].copy()
        for place, stream in self._admit(batch.data, starts, ends, batch.origins):
            stream.size_bytes = int(ends[place] - starts[place])
            self._keep(stream, 0, batch.data[starts[place] : ends[place]].data)

    def chosen(self) -> list[Stream]:
        """Return the streams that were kept, in the order in which they were met."""
        entries = (entry for heap in self._heaps for entry in heap)
        return [entry[2] for entry in sorted(entries, key=lambda entry: -entry[1])]

    def read(self, stream: Stream, max_bytes: int, *, fills_gaps: bool) -> bytes:
        """Return the start of a stream: up to its first gap, or with zeros in each."""
        content = bytearray()
        for offset, place, size in stream.pieces:
            if offset >= max_bytes or (offset > len(content) and not fills_gaps):
                break
            self._spool.seek(place)
            content += bytes(offset - len(content))
            content += self._spool.read(min(size, max_bytes - offset))
        return bytes(content)

    def _follow(self, batch: StreamBatch) -> None:
        data, origins, size = batch.data.data, batch.origins.tobytes(), ORIGIN.itemsize
        waiting, screened, ready = self._waiting, self._screened, {}
        for place, (number, offset, start, fresh, end, is_last) in enumerate(batch.runs.tolist()):
            offset += fresh - start
            if number in screened:
                kept = screened.pop(number) if is_last else screened[number]
                if kept and fresh < end:
                    kept.size_bytes = offset - kept.first_offset + end - fresh
                    self._keep(kept, offset - kept.first_offset, data[fresh:end])
                continue
            origin, pieces = waiting.get(number) or (origins[place * size : (place + 1) * size], ())
            if fresh < end:
                pieces += (offset, bytes(data[fresh:end]))
                waiting[number] = origin, pieces
                self._waiting_bytes += end - fresh + _PIECE_OVERHEAD_BYTES
            if pieces and (is_last or offset + end - fresh - pieces[0] >= SCREENED_BYTES):
                ready[number] = is_last
        self._judge(ready)
        if self._waiting_bytes > MAX_WAITING_BYTES:
            oldest = dict.fromkeys(islice(waiting, len(waiting) // 2 + 1), False)
            self.n_hurried += len(oldest)
            self._judge(oldest)

    def _judge(self, has_ended: dict[int, bool]) -> None:
        """Screen the waiting streams of these numbers."""
        if not has_ended:
            return
        numbers = list(has_ended)
        origins, contents = zip(*map(self._waiting.pop, numbers), strict=True)
        for pieces in contents:
            self._waiting_bytes -= sum(map(len, pieces[1::2]))
            self._waiting_bytes -= len(pieces) // 2 * _PIECE_OVERHEAD_BYTES
        self._screened.update((number, None) for number in numbers if not has_ended[number])
        heads = list(map(_first_stretch, contents))
        sizes = np.array(list(map(len, heads)))
        ends, data = sizes.cumsum(), np.frombuffer(bytearray().join(heads), np.uint8)
        rows = as_array(b"".join(origins)).view(ORIGIN)
        for place, stream in self._admit(data, ends - sizes, ends, rows):
            pieces = contents[place]
            stream.first_offset = pieces[0]
            stream.size_bytes = pieces[-2] - pieces[0] + len(pieces[-1])
            for offset, piece in zip(pieces[::2], pieces[1::2], strict=True):
                self._keep(stream, offset - stream.first_offset, piece)
            if not has_ended[numbers[place]]:
                self._screened[numbers[place]] = stream

    def _admit(
        self, data: Bytes, starts: Array, ends: Array, origins: Array
    ) -> Iterator[tuple[int, Stream]]:
        """Screen some heads, and yield the place and the stream of each that gets on the list."""
        looks, ranks = screen(data, starts, ends, origins)
        self.n_by_look += np.bincount(looks, minlength=len(Look))
        services, hosts = _groups(origins, looks)
        priorities = ranks - self._turns(hosts) - self._turns(services) / _HOSTS_PER_TURN
        classes = looks < Look.RANDOM, (looks >= Look.RANDOM) & (looks < Look.TLS)
        for heap, capacity, is_member in zip(self._heaps, self._capacities, classes, strict=True):
            floor = heap[0][0] if len(heap) == capacity else -np.inf
            places = np.flatnonzero(is_member & (priorities > floor))
            best = places[np.argsort(-priorities[places], kind="stable")[:capacity]]
            for place in np.sort(best).tolist():
                look, groups = Look(looks[place]), (int(services[place]), int(hosts[place]))
                stream = Stream(origins[place].tobytes(), look, groups, self._room(look))
                self._n_admitted += 1
                entry = float(priorities[place]), -self._n_admitted, stream
                if len(heap) < capacity:
                    heapq.heappush(heap, entry)
                else:
                    heapq.heappushpop(heap, entry)[2].room_bytes = 0
                yield place, stream

    def _room(self, look: Look) -> int:
        if look < Look.RANDOM:
            return self._max_bytes
        return min(MAX_RANDOM_BYTES if look < Look.FILE else HEAD_BYTES, self._max_bytes)

    def _turns(self, groups: Array) -> Array:
        """Return how many streams of its group came before each, and count them all."""
        order = np.argsort(groups, kind="stable")
        ordered = groups[order]
        turns = np.empty(len(groups), np.int64)
        turns[order] = np.arange(len(groups)) - np.searchsorted(ordered, ordered)
        turns += self.n_by_group[groups]
        np.add.at(self.n_by_group, groups, 1)
        return turns

    def _keep(self, stream: Stream, offset: int, piece: bytes | memoryview) -> None:
        if self._spooled_bytes > MAX_SPOOLED_BYTES:
            stream.room_bytes = min(stream.room_bytes, HEAD_BYTES)
        if (size := min(len(piece), stream.room_bytes - offset)) > 0:
            stream.pieces.append((offset, self._spooled_bytes, size))
            try:
                self._spool.write(piece[:size])
            except OSError as error:
                cause = f"{describe_os_error(error)}; set TMPDIR to a folder with room"
                raise OutputError("the temporary file", cause) from error
            self._spooled_bytes += size


def _first_stretch(pieces: _Pieces) -> bytes:
    head: bytes = pieces[1][:SCREENED_BYTES]
    for place in range(2, len(pieces), 2):
        if pieces[place] - pieces[0] == len(head):
            head += pieces[place + 1][: SCREENED_BYTES - len(head)]
    return head


def _groups(origins: Array, looks: Array) -> tuple[Array, Array]:
    """Return a hash of each stream's look and service, and one of those and its hosts."""

    def mixed(words: Array, *columns: Array) -> Array:
        for column in columns:
            words = (words ^ words >> np.uint64(32)) * _MULTIPLIER + column
        return words * _MULTIPLIER

    port = np.minimum(origins["source_port"], origins["destination_port"])
    service = mixed(looks.astype(np.uint64), port, origins["part"])
    ends = (f"{end}_{half}" for end in ("source", "destination") for half in ("high", "low"))
    hosts = mixed(service, *(origins[name] for name in ends))
    # Each has its own half of the table.
    shift, half = np.uint64(65 - _GROUP_BITS), 1 << _GROUP_BITS - 1
    return (service >> shift).astype(np.int64), (hosts >> shift).astype(np.int64) + half
