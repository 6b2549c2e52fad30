"""Cutting a pcap or pcapng stream into frames, a buffer at a time."""

import struct
from collections.abc import Iterator
from typing import IO, Any

import numpy as np

from bitsleuth.core.arrays import Array, Bytes
from bitsleuth.core.errors import InputError, describe_os_error
from bitsleuth.core.limits import MIB
from bitsleuth.kernels import frames as walks
from bitsleuth.kernels.frames import FRAME, INTERFACE, MAX_RECORD_BYTES
from bitsleuth.readers.captures.magic import HEAD_BYTES, pcap_header, section_order
from bitsleuth.readers.pipes import read_ready

BUFFER_BYTES = 4 * MIB
FRAMES_AT_ONCE = 1 << 15
MAX_INTERFACES = 1 << 16

_LONGEST_FILL_SECONDS = 0.5
_RESOLUTION_OPTION, _OFFSET_OPTION = 9, 14


class Records:
    """The frames of a capture.

    Attributes
    ----------
    fault
        Why reading stopped early, if it did.
    """

    def __init__(self, stream: IO[bytes], name: str) -> None:
        self.fault: str | None = None
        self._stream: Any = stream
        self._name = name
        self._order = "<"
        self._interfaces = np.empty(MAX_INTERFACES, INTERFACE)
        self._n_interfaces = self._time_ns = 0
        self._has_ended = self._is_quiet = False

    def __iter__(self) -> Iterator[tuple[Bytes, Array, bool]]:
        """Yield a buffer, rows of `FRAME` in it, and whether the input has paused after them."""
        data = np.empty(0, np.uint8)
        while len(data) < HEAD_BYTES and not self._has_ended:
            data = self._refill(data)
        head = data[:HEAD_BYTES].tobytes()
        header = pcap_header(head)
        if not header and not section_order(head):
            raise InputError(self._name, self.fault or "is not a pcap or pcapng capture")
        at, passed_bytes = HEAD_BYTES if header else 0, 0
        while True:
            frames = np.empty(min(len(data) // 16 + 1, FRAMES_AT_ONCE), FRAME)
            if header:
                n, at, stop = walks.walk_pcap(data, at, *header, frames)
            else:
                n, at, stop = self._walk_blocks(data, at, frames)
            yield data, frames[:n], self._is_quiet and stop == walks.NEEDS_DATA
            if stop == walks.DAMAGED:
                self.fault = f"is damaged at byte {passed_bytes + at:,}, and was read only that far"
                return
            if stop == walks.NEEDS_DATA:
                if self._has_ended:
                    break
                data, at, passed_bytes = self._refill(data[at:]), 0, passed_bytes + at
        if at < len(data) and not self.fault:
            self.fault = (
                f"is truncated in the record at byte {passed_bytes + at:,}, "
                "and was read only that far"
            )

    def _refill(self, rest: Bytes) -> Bytes:
        """Return a new buffer that goes on from `rest`."""
        data = np.empty(len(rest) + BUFFER_BYTES, np.uint8)
        data[: len(rest)] = rest
        try:
            n_read = self._fill(data.data[len(rest) :])
        except (InputError, OSError) as error:
            cause = error.cause if isinstance(error, InputError) else describe_os_error(error)
            self.fault, n_read = f"was read only in part: {cause}", 0
        self._has_ended = not n_read
        return data[: len(rest) + n_read]

    def _fill(self, space: memoryview) -> int:
        """Read until `space` is full or a pipe pauses, and return how many bytes came."""
        if self._stream.seekable():
            return int(self._stream.readinto(space))
        piece = read_ready(self._stream, len(space), _LONGEST_FILL_SECONDS)
        space[: len(piece)] = piece
        self._is_quiet = len(piece) < len(space)
        return len(piece)

    def _walk_blocks(self, data: Bytes, at: int, frames: Array) -> tuple[int, int, int]:
        n = 0
        while True:
            interfaces = self._interfaces[: self._n_interfaces]
            n_more, at, stop = walks.walk_pcapng(
                data, at, self._order == ">", interfaces, self._time_ns, frames[n:]
            )
            n += n_more
            if n:
                self._time_ns = int(frames["time_ns"][n - 1])
            if stop != walks.DESCRIPTION:
                return n, at, stop
            head = data[at : at + HEAD_BYTES].tobytes()
            if head.startswith(b"\n\r\r\n"):
                if not (order := section_order(head)):
                    return n, at, walks.NEEDS_DATA if len(head) < HEAD_BYTES else walks.DAMAGED
                self._order, self._n_interfaces = order, 0
            kind, length = struct.unpack_from(self._order + "II", head)
            if at + length > len(data):
                return n, at, walks.NEEDS_DATA if length <= MAX_RECORD_BYTES else walks.DAMAGED
            if kind == walks.INTERFACE_BLOCK:
                if length < 20 or self._n_interfaces == MAX_INTERFACES:
                    return n, at, walks.DAMAGED
                body = data[at + 8 : at + length - 4].tobytes()
                self._interfaces[self._n_interfaces] = _interface(body, self._order)
                self._n_interfaces += 1
            at += length


def _interface(body: bytes, order: str) -> tuple[int, int, int, int]:
    """Return the row of `INTERFACE` that an interface description block gives."""
    link, snap_bytes = struct.unpack_from(order + "H2xI", body)
    ticks_a_second, offset_seconds, at = 10**6, 0, 8
    while at + 4 <= len(body):
        code, size = struct.unpack_from(order + "HH", body, at)
        value = body[at + 4 : at + 4 + size]
        if code == _RESOLUTION_OPTION and len(value) == 1:
            ticks_a_second = min((2 if value[0] & 0x80 else 10) ** (value[0] & 0x7F), 2**64 - 1)
        elif code == _OFFSET_OPTION and len(value) == 8:
            (offset_seconds,) = struct.unpack(order + "q", value)
        at += 4 + size + -size % 4
    return link, snap_bytes or MAX_RECORD_BYTES, ticks_a_second, offset_seconds
