"""Files, folders and standard input."""

import io
import os
import select
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import cast

from bitsleuth.core import units
from bitsleuth.core.errors import InputError, LimitError, describe_os_error
from bitsleuth.core.limits import KIB, MIB
from bitsleuth.formats.text import text_encoding

STANDARD_INPUT = "-"

_PIPE_WAIT_SECONDS = 2
_FIRST_READ_BYTES = 64 * KIB


@dataclass(frozen=True)
class Source:
    """Something to read: a path, standard input, or bytes given in place.

    Attributes
    ----------
    fault
        Why it cannot be read, if that is already known. Opening it then raises InputError.
    """

    name: str
    size_bytes: int | None = None
    fault: str | None = None
    content: bytes | None = None

    @property
    def file(self) -> str | int:
        """Its path, or the descriptor of standard input."""
        return 0 if self.name == STANDARD_INPUT else self.name

    @property
    def may_be_endless(self) -> bool:
        """Whether it is a pipe or a device."""
        try:
            return self.content is None and not stat.S_ISREG(os.stat(self.file).st_mode)
        except OSError:
            return True

    @contextmanager
    def open(self) -> Iterator[io.BufferedReader]:
        """Yield a buffered stream, turning any failure to read it into InputError."""
        if self.fault:
            raise InputError(self.name, self.fault)
        try:
            if self.content is not None:
                yield io.BufferedReader(io.BytesIO(self.content))
            elif self.name == STANDARD_INPUT:
                if sys.stdin is None:
                    raise InputError(self.name, "standard input is closed")
                yield cast(io.BufferedReader, sys.stdin.buffer)
            else:
                with open(self.name, "rb", opener=_open_promptly) as stream:
                    yield stream
        except OSError as error:
            raise InputError(self.name, f"cannot be read: {describe_os_error(error)}") from error

    def read(self, max_bytes: int) -> bytes:
        """Return the content, or its first `max_bytes`."""
        with self.open() as stream:
            # Asking for the limit at once would reserve that much memory for every small file.
            data = stream.read(min(max_bytes, _FIRST_READ_BYTES))
            if len(data) < _FIRST_READ_BYTES:
                return data
            whole = io.BytesIO()
            while data:
                whole.write(data)
                data = stream.read(min(max_bytes - whole.tell(), MIB))
            return whole.getvalue()

    def lines(self, max_line_bytes: int) -> Iterator[tuple[int, bytes]]:
        """Yield the number, from 1, and the content of each line that is not blank.

        A file with no such line gives one empty line, so that it still gets an answer.
        """
        with self.open() as stream:
            encoding = text_encoding(stream.peek())
            # Lines of other bytes pass through unchanged.
            errors = "replace" if encoding.startswith("utf-16") else "surrogateescape"
            text = io.TextIOWrapper(stream, encoding, errors)
            is_empty = True
            try:
                for number, line in enumerate(
                    iter(lambda: text.readline(max_line_bytes + 1), ""), 1
                ):
                    line = line.removesuffix("\n")
                    if len(line) > max_line_bytes:
                        limit = units.size(max_line_bytes)
                        raise LimitError(
                            self.name,
                            f"line {number} is over {limit}, so reading stopped; raise --max-bytes",
                        )
                    if line.strip():
                        is_empty = False
                        yield number, line.encode(errors="surrogateescape")
                if is_empty:
                    yield 1, b""
            finally:
                text.detach()


def _open_promptly(path: str, flags: int) -> int:
    """Open a path without waiting for ever on a named pipe that nothing writes to."""
    if not stat.S_ISFIFO(os.stat(path).st_mode):
        return os.open(path, flags)
    descriptor = os.open(path, flags | os.O_NONBLOCK)
    select.select([descriptor], [], [], _PIPE_WAIT_SECONDS)
    os.set_blocking(descriptor, True)
    return descriptor


def _walk(folder: str) -> Iterator[Source]:
    pending = [folder]
    while pending:
        path = pending.pop()
        try:
            status = os.stat(path)
            if stat.S_ISREG(status.st_mode):
                yield Source(path, status.st_size)
            elif not stat.S_ISDIR(status.st_mode):
                yield Source(
                    path, fault="is a device, pipe or socket, and was not read; name it to read it"
                )
            elif path != folder and os.path.islink(path):
                yield Source(
                    path, fault="is a link to a folder, and was not followed; name it to read it"
                )
            else:
                pending += [
                    os.path.join(path, name) for name in sorted(os.listdir(path), reverse=True)
                ]
        except OSError as error:
            yield Source(path, fault=f"cannot be read: {describe_os_error(error)}")


def find_sources(paths: Iterable[str]) -> list[Source]:
    """Expand folders into their files, in name order. Nothing is left out in silence."""
    sources = []
    for path in paths:
        if path != STANDARD_INPUT and (os.path.isdir(path) or os.path.isfile(path)):
            sources += list(_walk(path)) or [Source(path, fault="is a folder with no files in it")]
        else:
            sources.append(Source(path))
    return sources
