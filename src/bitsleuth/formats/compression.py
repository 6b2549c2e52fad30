"""Unpacking whole compressed streams, within a limit, keeping what precedes any damage."""

import bz2
import io
import lzma
import re
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import zstandard

from bitsleuth.core.limits import KIB, MAX_DECOMPRESSOR_MEMORY_BYTES
from bitsleuth.formats.text import as_text, is_flawless

_FAULTS = (zlib.error, lzma.LZMAError, zstandard.ZstdError, OSError)
_NONZERO = re.compile(rb"[^\0]")
_DYNAMIC_BLOCK = 2
_STORED_BLOCK = 0
_BZIP2_BLOCK_MAGICS = (bytes.fromhex("314159265359"), bytes.fromhex("177245385090"))
_ZSTD_MAX_BLOCK_BYTES = 128 * KIB
# Random bytes form a whole fixed-code deflate stream of this length under once in 100,000.
_MIN_BARE_STREAM_BYTES = 32


class Ending(Enum):
    """Why unpacking stopped."""

    COMPLETE = auto()
    TRUNCATED = auto()
    CORRUPT = auto()
    OVER_LIMIT = auto()


@dataclass(frozen=True)
class Unpacked:
    """What came out of a stream, and how many input bytes were read."""

    name: str
    data: bytes
    ending: Ending
    used_bytes: int


def _gzip_header(data: bytes) -> bool:
    """RFC 1952: no reserved flag, and a known effort and operating system."""
    if len(data) < 10 or not data.startswith(b"\x1f\x8b\x08"):
        return False
    return data[3] < 32 and data[8] in (0, 2, 4) and (data[9] <= 19 or data[9] == 255)


def _zlib_header(data: bytes) -> bool:
    """RFC 1950: deflate, a legal window, no preset dictionary, and the check bits."""
    check = int.from_bytes(data[:2])
    return len(data) > 2 and data[0] & 0x8F == 8 and not data[1] & 0x20 and check % 31 == 0


def _bzip2_header(data: bytes) -> bool:
    return data[:3] == b"BZh" and data[3:4].isdigit() and data[4:10] in _BZIP2_BLOCK_MAGICS


def _xz_header(data: bytes) -> bool:
    return data[:6] == b"\xfd7zXZ\0" and data[8:12] == zlib.crc32(data[6:8]).to_bytes(4, "little")


def _zstd_header(data: bytes) -> bool:
    """RFC 8878: a frame header that parses, then a block of a legal type and size."""
    if _is_skippable_frame(data):
        start = _next_stream(data, 0)
        data = data[start : start + 32]
    if not data.startswith(zstandard.FRAME_HEADER):
        return False
    try:
        frame = zstandard.get_frame_parameters(data[:32])
        start = zstandard.frame_header_size(data[:32])
    except zstandard.ZstdError:
        return False
    block = int.from_bytes(data[start : start + 3], "little")
    is_legal = block >> 1 & 3 != 3 and block >> 3 <= _ZSTD_MAX_BLOCK_BYTES and not data[4] & 0x10
    return is_legal and frame.window_size < 1 << 40


def _is_skippable_frame(data: bytes) -> bool:
    return data[1:4] == b"\x2a\x4d\x18" and data[0] >> 4 == 5


class _ZstdDecompressor:
    """Gives zstandard's decompressor the `max_length` of those in the standard library."""

    def __init__(self) -> None:
        context = zstandard.ZstdDecompressor(max_window_size=MAX_DECOMPRESSOR_MEMORY_BYTES)
        self._inner = context.decompressobj()
        self.eof = False
        self.unused_data = b""

    def decompress(self, data: bytes, max_length: int) -> bytes:
        pieces, total = [], 0
        # Four bytes can stand for 128 KiB, so each step overshoots by at most 16 MiB.
        for end in range(512, len(data) + 512, 512):
            pieces.append(self._inner.decompress(data[end - 512 : end]))
            total += len(pieces[-1])
            if self._inner.eof or total >= max_length:
                self.eof, self.unused_data = self._inner.eof, self._inner.unused_data + data[end:]
                break
        return b"".join(pieces)[:max_length]


@dataclass(frozen=True)
class Compressor:
    """A stream format. `deflate_start` is set where the header alone proves nothing."""

    name: str
    has_header: Callable[[bytes], bool]
    decompressor: Callable[[], Any]
    deflate_start: int | None = None


COMPRESSORS = (
    Compressor("gzip", _gzip_header, lambda: zlib.decompressobj(16 + zlib.MAX_WBITS)),
    Compressor("bzip2", _bzip2_header, bz2.BZ2Decompressor),
    Compressor(
        "xz", _xz_header, lambda: lzma.LZMADecompressor(memlimit=MAX_DECOMPRESSOR_MEMORY_BYTES)
    ),
    Compressor("zstd", _zstd_header, _ZstdDecompressor),
    Compressor("zlib", _zlib_header, zlib.decompressobj, deflate_start=2),
    Compressor("deflate", bool, lambda: zlib.decompressobj(-zlib.MAX_WBITS), deflate_start=0),
)


def _next_stream(data: bytes, position: int) -> int:
    """Step over zero padding and zstd's skippable frames."""
    while True:
        nonzero = _NONZERO.search(data, position)
        position = nonzero.start() if nonzero else len(data)
        header = data[position : position + 8]
        if not _is_skippable_frame(header):
            return position
        position += 8 + int.from_bytes(header[4:], "little")


def _run(
    compressor: Compressor, data: bytes, max_bytes: int, fault_from: int | None = None
) -> Unpacked:
    output = io.BytesIO()
    decompressor = compressor.decompressor()
    position = stream_start = 0
    ending = Ending.TRUNCATED
    while position < len(data):
        size = min(64 + position - stream_start, 64 * KIB)
        piece = data[
            position : position + (size if fault_from is None or position < fault_from else 1)
        ]
        try:
            output.write(decompressor.decompress(piece, max_bytes + 1 - output.tell()))
        except _FAULTS:
            # A fault loses the output of its piece, so go over that piece a byte at a time.
            if fault_from is None:
                output.close()
                return _run(compressor, data, max_bytes, position)
            ending = Ending.CORRUPT
            break
        position += len(piece)
        if output.tell() > max_bytes:
            output.truncate(max_bytes)
            ending = Ending.OVER_LIMIT
            break
        if decompressor.eof:
            position -= len(decompressor.unused_data)
            if compressor.deflate_start != 0:
                position = stream_start = _next_stream(data, position)
            if compressor.deflate_start == 0 or not compressor.has_header(
                data[position : position + 32]
            ):
                ending = Ending.COMPLETE
                break
            decompressor = compressor.decompressor()
    return Unpacked(compressor.name, output.getvalue(), ending, position)


def _is_proven(unpacked: Unpacked, data: bytes, deflate_start: int) -> bool:
    """Tell a real zlib or deflate stream from bytes that happen to parse as one."""
    block_type = data[deflate_start] >> 1 & 3
    is_complete = unpacked.ending is Ending.COMPLETE
    if deflate_start and (is_complete or unpacked.used_bytes > KIB):
        return True
    # Chance all but never makes complete code tables.
    if block_type == _DYNAMIC_BLOCK and len(unpacked.data) >= _MIN_BARE_STREAM_BYTES:
        return True
    has_leftover = unpacked.used_bytes < len(data) and unpacked.ending is not Ending.OVER_LIMIT
    if has_leftover and not deflate_start:
        return False
    text = as_text(unpacked.data)
    # A chance match repeats one printable byte at length, so count different characters.
    if (
        text
        and is_flawless(text)
        and len(set(text[:KIB])) >= (3 if is_complete else 8 if deflate_start else 16)
    ):
        return True
    return is_complete and len(data) >= (
        6 if block_type == _STORED_BLOCK else _MIN_BARE_STREAM_BYTES
    )


def unpack(data: bytes, max_bytes: int, *, is_text: bool = False) -> Unpacked | None:
    """Unpack `data` if it starts as a compressed stream. Concatenated streams are joined."""
    for compressor in COMPRESSORS:
        if not compressor.has_header(data) or (is_text and compressor.deflate_start == 0):
            continue
        unpacked = _run(compressor, data, max_bytes)
        if compressor.deflate_start is None or _is_proven(unpacked, data, compressor.deflate_start):
            return unpacked
    return None
