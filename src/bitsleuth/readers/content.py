"""A stream whose first bytes are known, and what is inside it if it is compressed."""

import bz2
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Callable
from typing import Any

import zstandard

from bitsleuth.core.errors import InputError, describe_os_error
from bitsleuth.core.limits import MIB
from bitsleuth.readers.captures.magic import HEAD_BYTES
from bitsleuth.readers.pipes import read_ready

CHUNK_BYTES = 4 * MIB

_UNPACKERS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b\x08": gzip.open,
    b"BZh[1-9]1AY": bz2.open,
    b"\xfd7zXZ\0": lzma.open,
    re.escape(zstandard.FRAME_HEADER): lambda stream: _ZstdFrames(stream),
}
_PACKED = re.compile(b"|".join(b"(%s)" % magic for magic in _UNPACKERS))
_DAMAGE = (EOFError, gzip.BadGzipFile, zlib.error, lzma.LZMAError, zstandard.ZstdError)


def is_packed(head: bytes) -> bool:
    """Say whether `head` begins a stream that `Content.unpacked` opens."""
    return bool(_PACKED.match(head))


class _ZstdFrames:
    """The library's own reader takes a frame that is cut short for a whole one."""

    # No input this short unpacks to more than 32 MiB.
    _STEP_BYTES = 1024

    def __init__(self, stream: "Content") -> None:
        self._stream, self._frame = stream, zstandard.ZstdDecompressor().decompressobj()

    def read1(self, _: int) -> bytes:
        while packed := self._frame.unused_data or self._stream.read(self._STEP_BYTES):
            if self._frame.eof:
                self._frame = zstandard.ZstdDecompressor().decompressobj()
            if data := self._frame.decompress(packed):
                return data
        if not self._frame.eof:
            raise EOFError
        return b""


class Content(io.RawIOBase):
    """A stream whose first bytes are in `magic`. From a pipe, reads return what has arrived.

    `head` is what has been read from `stream` already.
    """

    def __init__(self, stream: Any, name: str, is_pipe: bool = False, head: bytes = b"") -> None:
        self.name, self._stream, self._is_pipe = name, stream, is_pipe
        self._fault: InputError | None = None
        self._held = head
        while len(self._held) < HEAD_BYTES and (data := self._next(HEAD_BYTES)):
            self._held += data
        self.magic = self._held[:HEAD_BYTES]

    def unpacked(self) -> "Content":
        """Return what is inside, if this is compressed, and otherwise itself."""
        packed = _PACKED.match(self.magic)
        if not packed or not packed.lastindex:
            return self
        return Content(list(_UNPACKERS.values())[packed.lastindex - 1](self), self.name)

    def _next(self, size: int) -> bytes:
        try:
            return read_ready(self._stream, size) if self._is_pipe else self._stream.read1(size)
        except _DAMAGE as error:
            raise InputError(self.name, "its compressed stream is damaged or cut short") from error
        except OSError as error:
            raise InputError(self.name, f"cannot be read: {describe_os_error(error)}") from error

    def fileno(self) -> int:
        """Return the pipe's descriptor, for asking whether more has arrived."""
        return int(self._stream.fileno()) if self._is_pipe else super().fileno()

    def read(self, size: int = CHUNK_BYTES) -> bytes:
        """Return up to `size` bytes. What precedes any damage comes before the error."""
        if self._fault:
            raise self._fault
        pieces, self._held = [self._held[:size]], self._held[size:]
        n_bytes = len(pieces[0])
        if n_bytes and self._is_pipe:
            return pieces[0]
        try:
            while n_bytes < size and (data := self._next(size - n_bytes)):
                pieces.append(data)
                n_bytes += len(data)
                if self._is_pipe:
                    break
        except InputError as error:
            if not n_bytes:
                raise
            self._fault = error
        return b"".join(pieces)

    read1 = read
