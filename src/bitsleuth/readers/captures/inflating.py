"""Inflating a body that arrives in pieces, within a bound on its expansion."""

import zlib
from collections import Counter
from collections.abc import Iterator

from bitsleuth.core.limits import KIB, MIB

# A body may inflate to the first, plus the second times its compressed size.
FREE_INFLATED_BYTES = 256 * MIB
MAX_EXPANSION = 100
MAX_GZIP_HEADER_BYTES = 128 * KIB

_STEP_BYTES = 256 * KIB
_GZIP_MAGIC = b"\x1f\x8b"
_GZIP_TRAILER_BYTES = 8


class Inflater:
    """Reads gzip, of any number of members, zlib or bare deflate, whichever it is given.

    Checksums are not read: zlib would withhold the last bytes of a body whose checksum is wrong.
    """

    def __init__(self, events: Counter[str]) -> None:
        self._events = events
        self._stream: zlib._Decompress | None = None
        self._waiting = b""
        self._allowed_bytes = FREE_INFLATED_BYTES
        self._is_stopped = self._has_member = False

    @property
    def waiting_bytes(self) -> int:
        """How much of a header it holds."""
        return len(self._waiting)

    def stop(self, event: str) -> None:
        """Give up on the rest, and count `event` as the reason."""
        self._events[event] += not self._is_stopped
        self._is_stopped, self._stream, self._waiting = True, None, b""

    def feed(self, data: bytes | memoryview) -> Iterator[bytes]:
        """Yield what `data` inflates to."""
        self._allowed_bytes += MAX_EXPANSION * len(data)
        while not self._is_stopped:
            if not self._stream:
                data = self._begin_member(self._waiting + data)
            if not self._stream:
                return
            try:
                plain = self._stream.decompress(data, _STEP_BYTES)
            except zlib.error:
                self.stop("corrupt_bodies")
                return
            yield plain
            self._allowed_bytes -= len(plain)
            if self._stream.eof:
                data, self._stream = self._stream.unused_data, None
                if len(data) <= _GZIP_TRAILER_BYTES:
                    self._waiting = data
                    return
            elif self._allowed_bytes < 0:
                self.stop("bombs")
            elif len(plain) < _STEP_BYTES:
                return
            else:
                data = self._stream.unconsumed_tail

    def _begin_member(self, data: bytes) -> bytes:
        """Start to inflate if `data` has a whole header, and return what follows it."""
        at = _GZIP_TRAILER_BYTES if self._has_member else 0
        start: int | None = None
        if data.startswith(_GZIP_MAGIC, at):
            start = _skip_gzip_header(data, at)
        elif len(data) >= at + 2 and self._has_member:
            # What trails a body is not compressed, and so is seen in the TCP stream.
            self._is_stopped = True
        elif len(data) >= at + 2:
            is_zlib = data[0] & 0x8F == 8 and int.from_bytes(data[:2]) % 31 == 0
            start = 2 if is_zlib else 0
        self._waiting = data if start is None else b""
        if len(self._waiting) > MAX_GZIP_HEADER_BYTES:
            self.stop("corrupt_bodies")
        if start is not None:
            self._stream, self._has_member = zlib.decompressobj(-zlib.MAX_WBITS), True
        return data[start:]


def _skip_gzip_header(data: bytes, at: int) -> int | None:
    """Return where the header at `at` ends (RFC 1952), or None if `data` ends first."""
    flags = data[at + 3] if len(data) > at + 3 else 0
    at += 10
    if flags & 4:
        at += 2 + int.from_bytes(data[at : at + 2], "little")
    for has_text in (flags & 8, flags & 16):
        if has_text and not (at := data.find(b"\0", at) + 1):
            return None
    at += 2 if flags & 2 else 0
    return at if at <= len(data) else None
