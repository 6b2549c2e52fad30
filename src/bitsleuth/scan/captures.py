"""Scanning the streams of a packet capture, and saying where and when each match was sent."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import IO, TYPE_CHECKING, cast

import numpy as np

from bitsleuth.core.arrays import Array
from bitsleuth.readers.captures.packets import Packets, read_packets
from bitsleuth.readers.captures.reassembly import Reassembler
from bitsleuth.readers.captures.streams import ORIGIN, Conflict, Connection, Part, StreamBatch
from bitsleuth.scan.chaining import OnLimit
from bitsleuth.scan.matches import MATCH, Matches
from bitsleuth.scan.tracking import refuse

if TYPE_CHECKING:
    from bitsleuth.scan.scanner import Scanner

_LABELS = np.array([part.label for part in Part], object)
_REMEMBERED_MATCHES = 1 << 18


@dataclass(frozen=True)
class CaptureFindings:
    """Some of what a capture holds.

    Attributes
    ----------
    matches
        Their `start` and `end` are offsets in the stream, body or datagram that holds them.
    origins
        For each match, its stream's row of `ORIGIN`. `connections` and `parts` spell them out.
    times_ns
        For each match, the time of the packet with its last byte, in nanoseconds since 1970.
    conflicts
        Bytes that were sent twice with different content.
    faults, notes
        What was not examined, and what else to know, each as a phrase to follow the input's name.
        Only a capture's last findings have any.
    """

    matches: Matches = field(default_factory=lambda: Matches(np.empty(0, MATCH)))
    origins: Array = field(default_factory=lambda: np.empty(0, ORIGIN))
    times_ns: Array = field(default_factory=lambda: np.empty(0, np.int64))
    conflicts: tuple[Conflict, ...] = ()
    faults: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def connections(self) -> list[Connection]:
        """Each match's connection. The matches of one stream share one object."""
        streams = self.matches.rows["stream"]
        _, firsts, places = np.unique(streams, return_index=True, return_inverse=True)
        distinct = list(map(Connection.of, self.origins.take(firsts).tolist()))
        return [distinct[place] for place in places.tolist()]

    @property
    def parts(self) -> list[str]:
        """What each match is in: "tcp", "udp", "http-body" or another label of `Part`."""
        return list(_LABELS[self.origins["part"]])


def scan_capture(
    scanner: "Scanner",
    stream: IO[bytes],
    name: str,
    on_packets: Callable[[], object] = lambda: None,
) -> Iterator[CaptureFindings]:
    """Scan a pcap or pcapng stream, and yield what is found as it goes.

    Raises
    ------
    InputError
        If `stream` does not begin as a capture does.
    """

    def packets() -> Iterator[Packets]:
        for some in read_packets(stream, name):
            on_packets()
            yield some

    reassembler, limits = reassembler_for(scanner), set[str]()
    batches = reassembler.batches(packets())
    yield from scan_streams(scanner, batches, lambda _, error: limits.add(str(error)))
    faults = [*reassembler.faults, *(f"was not scanned in full: {each}" for each in sorted(limits))]
    yield CaptureFindings(faults=tuple(faults), notes=tuple(reassembler.notes))


def reassembler_for(scanner: "Scanner") -> Reassembler:
    """Return a reassembler that gives all the streams in which `scanner` could find something."""
    return Reassembler(scanner.overlap_bytes, plain_bodies=bool(_are_placed(scanner).any()))


@lru_cache(maxsize=1)
def _are_placed(scanner: "Scanner") -> Array:
    """Return whether each signature depends on a file's type or ends, which TCP does not show."""
    return np.array([bool(each.target or each.offset) for each in scanner.signatures], bool)


def scan_streams(
    scanner: "Scanner", batches: Iterable[StreamBatch], on_limit: OnLimit = refuse
) -> Iterator[CaptureFindings]:
    """Scan all that a `Reassembler` yields. It must have the scanner's `overlap_bytes`."""
    repeats, previous = _Repeats(_are_placed(scanner)), None
    for scanned, matches in scanner.scan_batches(batches, on_limit):
        batch, conflicts = cast(StreamBatch, scanned), cast(tuple[Conflict, ...], ())
        if batch is not previous:
            if previous:
                repeats.forget_bodies(previous)
            previous, conflicts = batch, batch.conflicts
        rows = matches.rows
        if len(rows):
            runs = _last_before(batch.runs["stream"], batch.runs["offset"], rows)
            is_new = repeats.are_new(batch, rows, runs)
            rows, runs = rows[is_new], runs[is_new]
        if len(rows):
            times_ns = _times(batch, runs, rows["end"])
            yield CaptureFindings(Matches(rows), batch.origins.take(runs), times_ns, conflicts)
        elif conflicts:
            yield CaptureFindings(conflicts=conflicts)


class _Repeats:
    """Tells an occurrence from its second sight in another stream.

    A body comes before the TCP bytes that it was decoded from, and each match in it cancels one of
    the same signature in those bytes; a plain body reports only the signatures that `is_placed`
    marks. Likewise a TCP stream's own version of a stretch comes before
    the other versions, and cancels the matches that they share with it.
    """

    def __init__(self, is_placed: Array) -> None:
        self._is_placed = is_placed
        self._credits: dict[tuple[int, int], Counter[int]] = {}
        self._seen: set[tuple[int, int, int]] = set()

    def are_new(self, batch: StreamBatch, rows: Array, runs: Array) -> Array:
        """Return whether each match of `batch`, in the run at `runs`, is to be reported."""
        is_new = np.ones(len(rows), bool)
        # A batch holds bodies alone, versions alone, or neither.
        part = batch.origins["part"][0]
        parents, bases = batch.origins["parent"][runs], batch.origins["base"][runs]
        if part == Part.HTTP_BODY:
            is_new = ~batch.origins["is_plain"][runs] | self._is_placed[rows["index"]]
            columns = (parents[is_new], bases[is_new], rows["index"][is_new])
            for (parent, base, index), places in _groups(*columns):
                self._credits.setdefault((parent, base), Counter())[index] += len(places)
        elif part >= Part.TCP_OVERLAP:
            if len(self._seen) > _REMEMBERED_MATCHES:
                self._seen.clear()
            is_new = batch.origins["part"][runs] != Part.TCP_CONTEXT
            columns = (parents, rows["index"], rows["end"] + bases)
            for place, key in enumerate(zip(*(each.tolist() for each in columns), strict=True)):
                is_new[place] &= key not in self._seen
                self._seen.add(key)
        elif self._credits and len(batch.bodies):
            bodies = batch.bodies[_last_before(batch.bodies["stream"], batch.bodies["start"], rows)]
            is_inside = (bodies["start"] <= rows["start"]) & (rows["end"] <= bodies["end"])
            inside = np.flatnonzero(is_inside & (bodies["stream"] == rows["stream"]))
            columns = (rows["stream"][inside], bodies["start"][inside], rows["index"][inside])
            for (parent, base, index), places in _groups(*columns):
                if credits := self._credits.get((parent, base)):
                    cancelled = places[: credits[index]]
                    is_new[inside[cancelled]] = False
                    credits[index] -= len(cancelled)
        return is_new

    def forget_bodies(self, batch: StreamBatch) -> None:
        """Drop the credits of the bodies that ended in `batch`."""
        if self._credits:
            ended = batch.bodies[batch.bodies["is_last"] != 0]
            for key in zip(ended["stream"].tolist(), ended["start"].tolist(), strict=True):
                self._credits.pop(key, None)


def _groups(*columns: Array) -> Iterator[tuple[list[int], Array]]:
    """Yield each distinct row of `columns`, with its places."""
    order = np.lexsort(columns)
    table = np.stack(columns, axis=1)[order]
    firsts = np.flatnonzero(np.diff(table, axis=0, prepend=-1).any(axis=1))
    borders = [*firsts.tolist(), len(order)]
    for number, key in enumerate(table[firsts].tolist()):
        yield key, order[borders[number] : borders[number + 1]]


def _last_before(streams: Array, offsets: Array, rows: Array) -> Array:
    """For each match, return the place of its stream's last offset before its end, or its first."""
    # NumPy orders complex numbers by their real part, and then by the other.
    keys = streams + 1j * offsets
    order = np.argsort(keys, kind="stable")
    last = np.searchsorted(keys[order], rows["stream"] + 1j * rows["end"]) - 1
    first = np.searchsorted(streams[order], rows["stream"])
    return np.asarray(order[np.minimum(np.maximum(last, first), len(order) - 1)])


def _times(batch: StreamBatch, places: Array, ends: Array) -> Array:
    runs = batch.runs[places]
    last_bytes = np.clip(runs["start"] + ends - runs["offset"], runs["start"] + 1, runs["end"])
    marks = np.searchsorted(batch.marks["end"], last_bytes)
    if not len(batch.marks):
        return np.asarray(batch.origins["time_ns"][places])
    return np.asarray(batch.marks["time_ns"].take(marks, mode="clip"))
