"""One pass over a capture, in which the same packets feed the scan, the screen and the flows."""

import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import IO

import numpy as np

from bitsleuth.core import units
from bitsleuth.core.arrays import Array, as_array
from bitsleuth.core.errors import InputError
from bitsleuth.core.limits import MIB
from bitsleuth.readers.captures import (
    Connection,
    Packets,
    Part,
    Reassembler,
    StreamBatch,
    read_packets,
)
from bitsleuth.readers.captures.streams import ORIGIN
from bitsleuth.scan.captures import scan_streams
from bitsleuth.triage.connections import Connections
from bitsleuth.triage.contents import examine_content, unscanned
from bitsleuth.triage.matching import Matching
from bitsleuth.triage.ranking import cipher_kind
from bitsleuth.triage.result import Examination, Place, Subject, Timeline
from bitsleuth.triage.screen import SCREENED_BYTES, Look
from bitsleuth.triage.settings import Progress, Settings
from bitsleuth.triage.shortlist import HEAD_BYTES, Shortlist, Stream

_SPOOL_MEMORY_BYTES = 64 * MIB
_MAX_INTERVALS = 240
# So many suspects of one group that turn out to be nothing speak for the rest of it.
_ENOUGH_TO_CLEAR = 16


class _Traffic:
    """Bytes by interval. The intervals double in length as the capture goes on."""

    def __init__(self) -> None:
        self._step_ns = 1_000_000
        self._intervals: Array = np.empty(0, np.int64)
        self._bytes: Array = np.empty(0)

    def add(self, packets: Packets) -> None:
        intervals = np.concatenate([self._intervals, packets.rows["time_ns"] // self._step_ns])
        while len(intervals) and int(intervals.max()) - int(intervals.min()) >= _MAX_INTERVALS:
            intervals, self._step_ns = intervals >> 1, 2 * self._step_ns
        if len(intervals):
            sizes = np.concatenate([self._bytes, packets.rows["ip_bytes"]])
            self._bytes = np.bincount(intervals - intervals.min(), sizes)
            self._intervals = intervals.min() + np.arange(len(self._bytes))

    def timeline(self, name: str) -> Timeline:
        return Timeline(name, self._step_ns, self._intervals * self._step_ns, self._bytes)


def examine_capture(
    capture: IO[bytes],
    into: Examination,
    settings: Settings,
    on_packets: Callable[[], object],
    on_progress: Progress,
) -> None:
    """Read `capture` once, and put all that it shows in `into`."""
    name, scanner = into.input, settings.scanner
    reassembler = Reassembler(scanner.overlap_bytes if scanner else 0, plain_bodies=True)
    connections, traffic = Connections(name, settings.flows_model), _Traffic()
    matching = Matching(name, scanner.names if scanner else [])

    def packets() -> Iterator[Packets]:
        try:
            for some in read_packets(capture, name):
                into.totals["packets"] += len(some.rows)
                into.totals["bytes"] += int(some.rows["ip_bytes"].sum())
                connections.add(some)
                traffic.add(some)
                on_packets()
                yield some
        except InputError as error:
            into.faults.append(error.cause)

    def batches() -> Iterator[StreamBatch]:
        for batch in reassembler.batches(packets()):
            shortlist.add(batch)
            matching.add_conflicts(batch.conflicts)
            yield batch

    # Past the memory allowed, this is a file that has no name and that only its owner can read.
    with tempfile.SpooledTemporaryFile(_SPOOL_MEMORY_BYTES) as spool:
        shortlist = Shortlist(spool, settings.max_suspects, settings.max_bytes)
        streams = batches()
        limits: set[str] = set()
        if scanner:
            for found in scan_streams(scanner, streams, lambda _, e: limits.add(unscanned(e))):
                matching.add(found)
        # Without a scan, nothing has drawn the packets yet.
        for _ in streams:
            pass
        into.totals["captures"] = 1
        into.faults += [*reassembler.faults, *sorted(limits)]
        into.notes += reassembler.notes
        into.timeline = traffic.timeline(name) if into.totals["packets"] else None
        matching.finish(into)
        on_progress("Scoring connections", 0, None)
        connections.finish(into)
        _identify(shortlist, into, settings, on_progress)


def _identify(
    shortlist: Shortlist, into: Examination, settings: Settings, on_progress: Progress
) -> None:
    chosen, n_streams = shortlist.chosen(), int(shortlist.n_by_look.sum())
    # The screen picks the streams that look least random, so every stream counts as a try.
    settings = replace(settings, false_alarms=settings.false_alarms / max(n_streams, 1))
    for n_done, stream in enumerate(chosen):
        on_progress("Identifying streams", n_done, len(chosen))
        origin = as_array(stream.origin).view(ORIGIN)[0]
        connection, part = str(Connection.of(origin.tolist())), Part(origin["part"]).label
        place = Place(into.input, connection, part, int(origin["time_ns"]))
        head = shortlist.read(stream, HEAD_BYTES, fills_gaps=False)
        whole = partial(shortlist.read, stream, settings.max_bytes, fills_gaps=True)
        into.subjects.append(examine_content(place, head, whole, stream.size_bytes, settings))
    n_chosen = Counter(stream.look for stream in chosen)
    into.totals["streams"] = n_streams
    into.screened = {
        look.label: {"streams": int(count), "identified": n_chosen[look]}
        for look, count in zip(Look, shortlist.n_by_look, strict=True)
        if count
    }
    _report_left_out(shortlist, chosen, into, settings)


def _gave_anything(subject: Subject, settings: Settings) -> bool:
    """Say whether a stream gave a cipher, or content that the scan needs to see."""
    if subject.hits or (settings.scanner and subject.identification.layers):
        return True
    return cipher_kind(subject) not in (None, "maybe-obscured")


def _report_left_out(
    shortlist: Shortlist, chosen: list[Stream], into: Examination, settings: Settings
) -> None:
    pairs = [pair for pair in zip(chosen, into.subjects, strict=True) if pair[0].look < Look.RANDOM]
    n_tried = Counter(group for stream, _ in pairs for group in stream.groups)
    fruitful = {g for s, subject in pairs if _gave_anything(subject, settings) for g in s.groups}
    barren = {group for group, count in n_tried.items() if count >= _ENOUGH_TO_CLEAR} - fruitful
    # A service that is cleared includes its pairs of hosts.
    cleared = barren & {s.groups[s.groups[0] not in barren] for s, _ in pairs}
    n_cleared = sum(int(shortlist.n_by_group[group]) - n_tried[group] for group in cleared)
    n_left = int(shortlist.n_by_look[: Look.RANDOM].sum()) - len(pairs)
    if n_cleared := min(n_cleared, n_left):
        into.notes.append(
            f"has {units.count(n_cleared, 'suspect stream')} not identified, after "
            f"{_ENOUGH_TO_CLEAR} or more on the same service gave nothing; raise --max-suspects"
        )
    if n_left > n_cleared:
        into.faults.append(
            f"has {units.count(n_left - n_cleared, 'suspect stream')} that looked keyed, encoded "
            "or packed, and went unidentified; raise --max-suspects"
        )
    if (
        n_others := int(shortlist.n_by_look[Look.RANDOM : Look.TLS].sum())
        - len(chosen)
        + len(pairs)
    ):
        into.notes.append(
            f"has {units.count(n_others, 'stream')} in which the screen saw no repeating key, left "
            "unidentified; a weak keystream or ECB would be missed there; raise --max-suspects"
        )
    if shortlist.n_hurried:
        into.notes.append(
            f"has so many streams open at once that {shortlist.n_hurried:,} were screened before "
            f"their first {units.size(SCREENED_BYTES)} had come"
        )
