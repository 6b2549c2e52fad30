"""Scanning files, folders and pipes. Small files share a batch, and captures are reassembled."""

import io
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from typing import IO, TYPE_CHECKING, cast

import numpy as np

from bitsleuth.core.arrays import as_array
from bitsleuth.core.errors import InputError, LimitError
from bitsleuth.core.limits import KIB
from bitsleuth.readers.batches import LULL, Batch, Overlapper
from bitsleuth.readers.captures.magic import HEAD_BYTES, MAGICS, is_capture
from bitsleuth.readers.content import Content, is_packed
from bitsleuth.readers.files import Source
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
                yield from _capture_findings(scanner, reader.capture, name)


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
        self.errors: deque[tuple[int, str]] = deque()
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
                self.errors.append((number, error.cause))
        yield from self._packed()

    def _read(self, number: int, stream: io.BufferedReader) -> Iterator[Batch]:
        source, is_pipe = self.sources[number], not stream.seekable()
        if is_pipe:
            yield from self._packed()
            yield LULL
            head = _pipe_head(stream)
        else:
            # A file may have grown, and the system's own files claim to be empty.
            wanted = min((source.size_bytes or _PAGE_BYTES) + 1, _SMALL_FILE_BYTES)
            head = stream.read(wanted)
        self._on_progress(len(head))
        self.capture = None if self._raw else _as_capture(head, stream, source.name)
        if self.capture:
            return
        if is_pipe or len(head) == wanted:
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


def _pipe_head(stream: io.BufferedReader) -> bytes:
    """Return what has arrived. Wait for more only if it may be the start of a capture."""
    head = read_ready(stream, _SMALL_FILE_BYTES)
    if head and any(magic.startswith(head[:4]) for magic in MAGICS):
        head += stream.read(max(HEAD_BYTES - len(head), 0))
    return head + stream.read(max(_PAGE_BYTES - len(head), 0)) if is_packed(head) else head


def _as_capture(head: bytes, stream: io.BufferedReader, name: str) -> IO[bytes] | None:
    """Return the capture, plain or compressed, that began with `head`, if one did."""
    magic = head
    if is_packed(head):
        with suppress(InputError):
            magic = Content(io.BytesIO(head), name).unpacked().magic
    if not is_capture(magic):
        return None
    if magic is head and stream.seekable():
        stream.seek(-len(head), io.SEEK_CUR)
        return stream
    return cast(IO[bytes], Content(stream, name, not stream.seekable(), head).unpacked())


def _plain_findings(
    scanner: Scanner, reader: _Reader, batches: Iterator[Batch]
) -> Iterator[Findings]:
    def errors(before: int) -> Iterator[Findings]:
        while reader.errors and reader.errors[0][0] < before:
            number, cause = reader.errors.popleft()
            yield Findings(reader.sources[number].name, error=cause)

    n_finished = reader.n_begun
    try:
        for batch, matches in scanner.scan_batches(batches):
            firsts = np.flatnonzero(np.diff(matches.rows["stream"], prepend=-1)).tolist()
            for first, end in zip(firsts, [*firsts[1:], len(matches)], strict=False):
                number = int(matches.rows["stream"][first])
                yield from errors(number)
                yield Findings(reader.sources[number].name, matches[first:end])
            if len(batch.runs):
                n_finished = int(batch.runs["stream"][0])
                yield from errors(n_finished)
    except LimitError as error:
        unfinished = range(n_finished, reader.n_begun - bool(reader.capture))
        causes = dict.fromkeys(unfinished, f"was not scanned in full: {error}")
        reader.errors = deque(sorted((causes | dict(reader.errors)).items()))
    yield from errors(len(reader.sources))


def _capture_findings(scanner: Scanner, stream: IO[bytes], name: str) -> Iterator[Findings]:
    from bitsleuth.scan.captures import scan_capture

    try:
        for found in scan_capture(scanner, stream, name):
            yield Findings(name, found.matches, found, "; ".join(found.faults) or None)
    except InputError as error:
        yield Findings(name, error=error.cause if error.source == name else str(error))
