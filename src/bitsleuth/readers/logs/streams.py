"""A source as unpacked bytes, and those as chunks of whole lines."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import zstandard

from bitsleuth.core import units
from bitsleuth.core.arrays import Array, as_array
from bitsleuth.core.errors import InputError, LimitError, describe_os_error
from bitsleuth.core.limits import KIB, MIB
from bitsleuth.formats.text import text_encoding
from bitsleuth.readers.captures.magic import HEAD_BYTES
from bitsleuth.readers.pipes import read_ready

CHUNK_BYTES = 4 * MIB
MAX_LINE_BYTES = 16 * MIB

_UNPACKERS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b\x08": gzip.open,
    b"BZh[1-9]1AY": bz2.open,
    b"\xfd7zXZ\0": lzma.open,
    re.escape(zstandard.FRAME_HEADER): lambda stream: _ZstdFrames(stream),
}
# No binary format begins with a short line of text, and a pipe may hold no more for a while.
_ENOUGH_MAGIC = re.compile(rb"(?s:.{%d})|[\t -~]{3}.*\n" % HEAD_BYTES)
_DAMAGE = (EOFError, gzip.BadGzipFile, zlib.error, lzma.LZMAError, zstandard.ZstdError)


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
    """A stream whose first bytes are in `magic`. From a pipe, reads return what has arrived."""

    def __init__(self, stream: Any, name: str, is_pipe: bool = False) -> None:
        self.name, self._stream, self._is_pipe = name, stream, is_pipe
        self._fault: InputError | None = None
        self._held = b""
        while not _ENOUGH_MAGIC.match(self._held) and (data := self._next(64 * KIB)):
            self._held += data
        self.magic = self._held[:HEAD_BYTES]

    def unpacked(self) -> "Content":
        """Return what is inside, if this is compressed, and otherwise itself."""
        unpack = next(
            (own for magic, own in _UNPACKERS.items() if re.match(magic, self.magic)), None
        )
        return Content(unpack(self), self.name) if unpack else self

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


def line_ends(chunk: bytes) -> Array:
    """Return the place of each line feed."""
    return np.flatnonzero(as_array(chunk) == ord("\n"))


def _with_line_feeds(data: bytes) -> bytes:
    # Deleting one byte is several times as quick as replacing two.
    fewer = data.replace(b"\r", b"")
    n_pairs = np.count_nonzero(as_array(data)[line_ends(data).clip(1) - 1] == ord("\r"))
    is_all_pairs = len(data) - len(fewer) == n_pairs
    return fewer if is_all_pairs else data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def line_chunks(content: Content) -> Iterator[bytes]:
    """Yield whole lines, each ended by a line feed. UTF-16 becomes UTF-8; other bytes stay."""
    encoding = text_encoding(content.magic)
    decoder = codecs.getincrementaldecoder(encoding)("replace") if "16" in encoding else None
    rest, is_first, after_return = b"", True, False
    while data := content.read(CHUNK_BYTES):
        data = decoder.decode(data).encode() if decoder else data
        data = data.removeprefix(codecs.BOM_UTF8) if is_first else data
        data = data.removeprefix(b"\n") if after_return else data
        is_first, after_return = False, data.endswith(b"\r")
        if b"\r" in data:
            data = _with_line_feeds(data)
        if end := data.rfind(b"\n") + 1:
            yield b"".join((rest, memoryview(data)[:end]))
            rest = b""
        rest += data[end:]
        if len(rest) > MAX_LINE_BYTES:
            limit = units.size(MAX_LINE_BYTES)
            raise LimitError(content.name, f"has a line of over {limit}, so reading stopped there")
    if rest:
        yield rest + b"\n"
