"""Scanning files, folders and pipes. Small files share a batch, and captures are reassembled."""

import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import IO, TYPE_CHECKING

import numpy as np

from bitsleuth.core.arrays import as_array
from bitsleuth.core.errors import InputError
from bitsleuth.core.limits import KIB
from bitsleuth.readers.batches import LULL, Batch, Overlapper
from bitsleuth.readers.captures.finding import find_capture
from bitsleuth.readers.files import STANDARD_INPUT, Source
from bitsleuth.readers.pipes import is_ready, read_ready
from bitsleuth.scan.matches import Matches
from bitsleuth.scan.scanner import Scanner

if TYPE_CHECKING:
    from bitsleuth.scan.captures import CaptureFindings

_SMALL_FILE_BYTES = 512 * KIB
_PAGE_BYTES = 4 * KIB


@dataclass(frozen=True)
class Findings:
    """Some of what one input holds.

    Attributes
    ----------
    capture
        For a capture: each match's connection and time, the conflicts and the notes.
    error
        Why the input was not scanned, or not in full.
    """

    input: str
    matches: Matches = field(default_factory=lambda: Matches.joined([]))
    capture: "CaptureFindings | None" = None
    error: str | None = None


def scan_sources(
    scanner: Scanner,
    sources: Sequence[Source],
    raw: bool = False,
    on_progress: Callable[[int], object] = lambda size_bytes: None,
) -> Iterator[Findings]:
    """Yield findings in the order of `sources`. An input with nothing to report yields none.

    With `raw`, a capture is scanned as any other file is.
    """
    reader = _Reader(scanner, sources, raw, on_progress)
    while reader.n_begun < len(sources):
        with ExitStack() as open_files:
            yield from _plain_findings(scanner, reader, reader.batches(open_files))
            if reader.capture:
                name = sources[reader.n_begun - 1].name
                yield from _capture_findings(scanner, reader.capture, name, on_progress)


class _Reader:
    """Turns sources into batches, numbering each stream as its source, until it meets a capture."""

    def __init__(
        self,
        scanner: Scanner,
        sources: Sequence[Source],
        raw: bool,
        on_progress: Callable[[int], object],
    ) -> None:
        self.sources, self.n_begun = sources, 0
        self.errors: dict[int, str] = {}
        self.capture: IO[bytes] | None = None
        self._scanner, self._raw, self._on_progress = scanner, raw, on_progress
        self._small: dict[int, bytes] = {}
        self._small_bytes = 0

    def batches(self, open_files: ExitStack) -> Iterator[Batch]:
        self.capture, self._small, self._small_bytes = None, {}, 0
        while self.n_begun < len(self.sources) and not self.capture:
            number, self.n_begun = self.n_begun, self.n_begun + 1
            try:
                with ExitStack() as opened:
                    yield from self._read(number, opened.enter_context(self.sources[number].open()))
                    if self.capture:
                        open_files.push(opened.pop_all())
            except InputError as error:
                self.errors[number] = error.cause
        yield from self._packed()

    def _read(self, number: int, stream: io.BufferedReader) -> Iterator[Batch]:
        source, is_pipe = self.sources[number], not stream.seekable()
        if is_pipe:
            yield from self._packed()
            yield LULL
            head = read_ready(stream, _SMALL_FILE_BYTES)
            # A pipe whose writer has come and gone stays ready.
            if not head and source.name != STANDARD_INPUT and not is_ready(stream):
                raise InputError(source.name, "is a pipe that nothing writes to; start its writer")
        else:
            # A file may have grown, and the system's own files claim to be empty.
            wanted = min((source.size_bytes or _PAGE_BYTES) + 1, _SMALL_FILE_BYTES)
            head = stream.read(wanted)
        if not self._raw:
            self.capture, head = find_capture(head, stream, source.name)
        if self.capture:
            return
        self._on_progress(len(head))
        if is_pipe or len(head) >= wanted:
            yield from self._packed()
            yield from self._pieces(number, head, stream, is_pipe)
            return
        self._small[number] = head
        self._small_bytes += len(head) + 64
        if self._small_bytes >= self._scanner.batch_bytes:
            yield from self._packed()

    def _packed(self) -> Iterator[Batch]:
        small, self._small, self._small_bytes = self._small, {}, 0
        if small:
            data = as_array(b"".join(small.values()))
            yield Batch.of_streams(data, list(small), [len(each) for each in small.values()])

    def _pieces(
        self, number: int, head: bytes, stream: io.BufferedReader, is_pipe: bool
    ) -> Iterator[Batch]:
        pieces, most = Overlapper(self._scanner.overlap_bytes, number), self._scanner.batch_bytes
        batch = pieces.copied(as_array(head), is_last=not head)
        while not batch.runs["is_last"][0]:
            yield batch
            if is_pipe:
                if not is_ready(stream):
                    yield LULL
                size = len(piece := read_ready(stream, most))
                batch = pieces.copied(as_array(piece), is_last=not size)
            else:
                size = stream.readinto(pieces.room(most).data)
                batch = pieces.filled(size, is_last=size < most)
            self._on_progress(size)
        yield batch


def _plain_findings(
    scanner: Scanner, reader: _Reader, batches: Iterator[Batch]
) -> Iterator[Findings]:
    def errors(before: int) -> Iterator[Findings]:
        for number in sorted(number for number in reader.errors if number < before):
            yield Findings(reader.sources[number].name, error=reader.errors.pop(number))

    for batch, matches in scanner.scan_batches(
        batches,
        lambda number, error: reader.errors.setdefault(number, f"was not scanned in full: {error}"),
    ):
        firsts = np.flatnonzero(np.diff(matches.rows["stream"], prepend=-1)).tolist()
        for first, end in zip(firsts, [*firsts[1:], len(matches)], strict=False):
            number = int(matches.rows["stream"][first])
            yield from errors(number)
            yield Findings(reader.sources[number].name, matches[first:end])
        if len(batch.runs):
            yield from errors(int(batch.runs["stream"][0]))
    yield from errors(len(reader.sources))


def _capture_findings(
    scanner: Scanner, stream: IO[bytes], name: str, on_progress: Callable[[int], object]
) -> Iterator[Findings]:
    from bitsleuth.scan.captures import scan_capture

    place = 0

    def advance() -> None:
        nonlocal place
        if stream.seekable():
            on_progress(stream.tell() - place)
            place = stream.tell()

    try:
        for found in scan_capture(scanner, stream, name, advance):
            yield Findings(name, found.matches, found, "; ".join(found.faults) or None)
    except InputError as error:
        yield Findings(name, error=error.cause if error.source == name else str(error))
