"""How inputs reach a worker: small files as bytes, and large ones by a path that is checked."""

import hashlib
import io
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from bitsleuth.core.errors import InputError
from bitsleuth.core.limits import KIB, MIB
from bitsleuth.core.tasks import ElsewhereError, Job, Outcome
from bitsleuth.readers.files import Source

MAX_SENT_BYTES = 4 * MIB

_COMPARED_BYTES = 64 * KIB
# These names mean something else to another process.
_OWN_FOLDERS = ("/dev/fd/", "/dev/stdin", "/proc/")


def _fingerprint(path: str) -> tuple[int, int, bytes] | None:
    """Return a regular file's size, its time and a digest of both its ends."""
    try:
        if not os.path.isfile(path):
            return None
        with open(path, "rb") as stream:
            status, head = os.fstat(stream.fileno()), stream.read(_COMPARED_BYTES)
            stream.seek(max(status.st_size - _COMPARED_BYTES, 0))
            digest = hashlib.sha256(head + stream.read(_COMPARED_BYTES)).digest()
        return status.st_size, int(status.st_mtime), digest
    except OSError:
        return None


@dataclass(frozen=True)
class _SharedFile(Source):
    """A file that the worker should have at the same absolute path."""

    path: str = ""
    fingerprint: tuple[int, int, bytes] | None = None

    @property
    def may_be_endless(self) -> bool:
        return False

    @contextmanager
    def open(self) -> Iterator[io.BufferedReader]:
        if not self.fingerprint or _fingerprint(self.path) != self.fingerprint:
            raise ElsewhereError(self.name, "a worker lacks this file, or has another by its name")
        try:
            with Source(self.path).open() as stream:
                yield stream
        except InputError as error:
            if error.source != self.path:
                raise
            raise type(error)(self.name, error.cause) from error


def stays(source: Source) -> bool:
    """Whether only this process can read it, as it can a pipe."""
    is_file = source.size_bytes is not None and not source.name.startswith(_OWN_FOLDERS)
    return not (is_file or source.fault or source.content is not None)


def size_of(source: Source) -> int:
    """Return its length in bytes, or 0 if that is not known."""
    return len(source.content or b"") or source.size_bytes or 0


def for_another_machine(source: Source) -> Source:
    """Return a source of the same name that a worker can read, or that it will hand back."""
    if source.fault or source.content is not None:
        return source
    try:
        # A file may have grown since it was listed.
        is_small = size_of(source) <= MAX_SENT_BYTES
        if is_small and len(content := source.read(MAX_SENT_BYTES + 1)) <= MAX_SENT_BYTES:
            return replace(source, content=content)
    except InputError as error:
        return replace(source, fault=error.cause)
    path = os.path.realpath(source.name)
    return _SharedFile(source.name, source.size_bytes, path=path, fingerprint=_fingerprint(path))


def job_on_sources(
    work: Callable[[Source], Outcome],
    lost: Callable[[Source], Outcome],
    here: Callable[[Source], Outcome] | None = None,
) -> Job[Source, Outcome]:
    """Return the job in which each source is a task."""
    return Job(
        work, here=here, stays=stays, size_bytes=size_of, packed=for_another_machine, lost=lost
    )
