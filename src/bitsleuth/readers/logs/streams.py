"""A source as unpacked bytes, and those as chunks of whole lines."""

import bz2
import codecs
import gzip
import io
import lzma
import select
import zlib
from collections.abc import Callable, Iterator
from typing import Any

import zstandard

from bitsleuth.core import units
from bitsleuth.core.errors import InputError, LimitError, describe_os_error
from bitsleuth.core.limits import MIB
from bitsleuth.formats.text import text_encoding

CHUNK_BYTES = 4 * MIB
MAX_LINE_BYTES = 16 * MIB

# A pipe that stays quiet for this long is not waited on to fill a chunk.
_QUIET_SECONDS = 0.02
_MAGIC_BYTES = 12
_UNPACKERS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b\x08": gzip.open,
    b"BZh91AY": bz2.open,
    b"\xfd7zXZ\0": lzma.open,
    zstandard.FRAME_HEADER: lambda stream: _ZstdFrames(stream),
}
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
    """A stream whose reads return what has arrived, and whose first bytes are in `magic`."""

    def __init__(self, stream: Any, name: str, pipe: int | None) -> None:
        self.name, self._stream, self._pipe = name, stream, pipe
        self._fault: InputError | None = None
        self._held = b""
        while len(self._held) < _MAGIC_BYTES and (data := self._next(_MAGIC_BYTES)):
            self._held += data
        self.magic = self._held[:_MAGIC_BYTES]

    def unpacked(self) -> "Content":
        """Return what is inside, if this is compressed, and otherwise itself."""
        magic = self.magic[:3] + b"9" + self.magic[4:] if self.magic[:3] == b"BZh" else self.magic
        for start, unpack in _UNPACKERS.items():
            if magic.startswith(start):
                return Content(unpack(self), self.name, self._pipe)
        return self

    def _next(self, size: int) -> bytes:
        try:
            data: bytes = self._stream.read1(size)
        except _DAMAGE as error:
            raise InputError(self.name, "its compressed stream is damaged or cut short") from error
        except OSError as error:
            raise InputError(self.name, f"cannot be read: {describe_os_error(error)}") from error
        return data

    def _is_quiet(self) -> bool:
        return self._pipe is not None and not select.select([self._pipe], [], [], _QUIET_SECONDS)[0]

    def read(self, size: int = -1) -> bytes:
        """Return up to `size` bytes. What precedes any damage comes before the error."""
        if size < 0:
            return b"".join(iter(lambda: self.read(CHUNK_BYTES), b""))
        if self._fault and not self._held:
            raise self._fault
        pieces, n_bytes = [self._held], len(self._held)
        try:
            # The bytes of `magic` may have more behind them, in a buffer that select cannot see.
            while n_bytes < size and not (n_bytes > _MAGIC_BYTES and self._is_quiet()):
                if self._fault or not (data := self._next(size - n_bytes)):
                    break
                pieces.append(data)
                n_bytes += len(data)
        except InputError as error:
            if not n_bytes:
                raise
            self._fault = error
        data = b"".join(pieces)
        self._held = data[size:]
        return data[:size]

    def readinto(self, buffer: Any) -> int:
        """Fill the start of `buffer` as `read` would."""
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def readable(self) -> bool:
        """Say yes, as the buffered readers ask."""
        return True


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
            data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if end := data.rfind(b"\n") + 1:
            yield b"".join((rest, memoryview(data)[:end]))
            rest = b""
        rest += data[end:]
        if len(rest) > MAX_LINE_BYTES:
            limit = units.size(MAX_LINE_BYTES)
            raise LimitError(content.name, f"has a line of over {limit}, so reading stopped there")
    if rest:
        yield rest + b"\n"
