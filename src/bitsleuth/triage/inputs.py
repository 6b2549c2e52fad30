"""Triage of files, folders, pipes and uploads."""

import io
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import IO, TYPE_CHECKING, Any, cast

from bitsleuth.core import units
from bitsleuth.core.errors import InputError
from bitsleuth.core.limits import KIB, MIB
from bitsleuth.core.parallel import single_threaded_algebra
from bitsleuth.core.tasks import LOST
from bitsleuth.readers.captures.finding import find_capture
from bitsleuth.readers.files import Source, find_sources
from bitsleuth.readers.sharing import job_on_sources, size_of, stays
from bitsleuth.triage.contents import examine_content, hits_of
from bitsleuth.triage.ranking import combine, signature_finding
from bitsleuth.triage.result import Examination, Place, Triage
from bitsleuth.triage.settings import Progress, Settings

if TYPE_CHECKING:
    from bitsleuth.scan import Matches

FILE_HEAD_BYTES = 1 * MIB

Input = str | os.PathLike[str] | Source | IO[bytes]

_FIRST_BYTES = 64 * KIB
_PIECE_BYTES = 8 * MIB


@dataclass(frozen=True)
class Upload(Source):
    """A binary stream that is already open. It is read from where it stands, and left open."""

    stream: Any = field(default=None, compare=False)

    @contextmanager
    def open(self) -> Iterator[io.BufferedReader]:
        """Yield the stream."""
        reader = io.BufferedReader(self.stream)
        try:
            yield reader
        finally:
            reader.detach()


def _ignore(stage: str, done: int, total: int | None) -> None:
    """Take no notice of progress."""


def _examine_file(
    head: bytes,
    stream: IO[bytes],
    into: Examination,
    settings: Settings,
    on_read: Callable[[], object],
) -> None:
    place, scanner, kept = Place(into.input), settings.scanner, io.BytesIO()

    def pieces() -> Iterator[bytes]:
        piece = head
        while piece:
            kept.write(piece[: settings.max_bytes - kept.tell()])
            into.totals["bytes"] += len(piece)
            on_read()
            yield piece
            piece = stream.read(min(4 * len(piece), _PIECE_BYTES))

    unread = pieces()

    def matches() -> Iterator["Matches"]:
        scan = scanner.stream() if scanner else None
        for piece in unread:
            yield from scan.parts(piece) if scan else ()
        yield from scan.parts(b"", is_last=True) if scan else ()

    hits = hits_of(scanner.names if scanner else [], matches(), [], into.faults)
    # After a limit, `identify` still gets what the scan has not drawn.
    for _ in unread:
        pass
    size_bytes, start = into.totals["bytes"], bytes(kept.getbuffer()[:FILE_HEAD_BYTES])
    into.totals.update(files=1, matches=sum(hit.count for hit in hits))
    into.findings += [signature_finding(place, hits, size_bytes)] if hits else []
    into.subjects.append(examine_content(place, start, kept.getvalue, size_bytes, settings))


def examine(source: Source, settings: Settings, on_progress: Progress = _ignore) -> Examination:
    """Read one capture or file, once. What cannot be read is a fault in the outcome.

    The function, its arguments and its outcome can be pickled, so it may run on another machine.
    """
    into = Examination(source.name)
    try:
        # The products are small, and BLAS threads that wait for a busy core slow them tenfold.
        with source.open() as stream, single_threaded_algebra():

            def on_read() -> None:
                done = stream.tell() if stream.seekable() else into.totals["bytes"]
                on_progress("Reading", done, source.size_bytes)

            capture, head = find_capture(stream.read(_FIRST_BYTES), stream, source.name)
            if capture:
                # Only a capture needs the flow models and the reassembly kernels.
                from bitsleuth.triage.captures import examine_capture

                examine_capture(capture, into, settings, on_read, on_progress)
            else:
                _examine_file(head, stream, into, settings, on_read)
    except InputError as error:
        into.faults.append(error.cause if error.source == source.name else str(error))
    return into


def _sources(data: Input) -> list[Source]:
    if isinstance(data, Source):
        return [data]
    if isinstance(data, str | os.PathLike):
        return find_sources([os.fspath(data)])
    return [Upload("<upload>", stream=data)]


def _lost(source: Source) -> Examination:
    into = Examination(source.name)
    into.faults.append(LOST)
    return into


def _examinations(
    sources: list[Source], settings: Settings, on_progress: Progress
) -> Iterator[Examination]:
    sizes = list(map(size_of, sources))
    total, before = sum(sizes) or None, 0

    def overall(stage: str, done: int, of: int | None) -> None:
        on_progress(*((stage, before + done, total) if stage == "Reading" else (stage, done, of)))

    work = partial(examine, settings=settings)
    job = job_on_sources(work, _lost, partial(work, on_progress=overall))
    job = job._replace(stays=lambda source: isinstance(source, Upload) or stays(source))
    overall("Reading", 0, None)
    for examination, size in zip(job.run(sources), sizes, strict=True):
        yield examination
        before += size
        overall("Reading", 0, None)


def triage(
    data: Input | Iterable[Input],
    *,
    on_progress: Progress = _ignore,
    **settings: Any,
) -> Triage:
    """Scan, identify and score captures and files, and rank what is found.

    Parameters
    ----------
    data
        Paths of files or folders, sources, or open binary streams; or one of those.
    on_progress
        Called often with a stage's name, the work done and the total or None. To cancel, raise an
        exception of your own from it.
    settings
        The fields of `Settings`, such as `scanner` and `flows_model`.

    Examples
    --------
    >>> secret = bytes(byte ^ 0x5A for byte in b"The spare key is at the front desk.")
    >>> triage(Source("note", content=secret)).findings[0].summary
    'obscured by repeating-xor with a key of 1 byte'
    """
    is_one = isinstance(data, str | os.PathLike | Source) or hasattr(data, "read")
    inputs = cast(list[Input], [data] if is_one else list(cast(Iterable[Input], data)))
    sources = [source for each in inputs for source in _sources(each)]
    overall = Settings(**settings)
    each_input = replace(overall, false_alarms=overall.false_alarms / max(len(sources), 1))
    examinations = list(_examinations(sources, each_input, on_progress))
    names = [os.fspath(each) for each in inputs if isinstance(each, str | os.PathLike)]
    report = combine(examinations, overall)
    return replace(report, input=units.listed(names, 2)) if len(names) == len(inputs) else report
