"""Walking the records of pcap and pcapng files (draft-ietf-opsawg-pcap and -pcapng)."""

from typing import Any

import numpy as np

from bitsleuth.core.arrays import Array, Bytes
from bitsleuth.kernels.compiler import leaf_kernel

FRAME = np.dtype([(name, np.int64) for name in ("time_ns", "link", "start", "end", "cut_bytes")])
INTERFACE = np.dtype(
    [("link", "i8"), ("snap_bytes", "i8"), ("ticks_a_second", "u8"), ("offset_seconds", "i8")]
)

# Why a walk stopped.
NEEDS_DATA, FULL, DESCRIPTION, DAMAGED = range(4)

SECTION_BLOCK, INTERFACE_BLOCK = 0x0A0D0D0A, 1
_OBSOLETE_BLOCK, _SIMPLE_BLOCK, _ENHANCED_BLOCK = 2, 3, 6
MAX_RECORD_BYTES = 16 << 20


@leaf_kernel
def _word(data: Bytes, at: int, is_big: bool) -> Any:
    a, b = np.int64(data[at]), np.int64(data[at + 1])
    c, d = np.int64(data[at + 2]), np.int64(data[at + 3])
    return a << 24 | b << 16 | c << 8 | d if is_big else d << 24 | c << 16 | b << 8 | a


@leaf_kernel
def walk_pcap(
    data: Bytes, at: int, is_big: bool, link: int, tick_ns: int, header_bytes: int, frames: Array
) -> tuple[int, int, int]:
    """Fill `frames` from `data[at:]`. Return their number, the next place, and why it stopped."""
    for n in range(len(frames)):
        if at + header_bytes > len(data):
            return n, at, NEEDS_DATA
        size = _word(data, at + 8, is_big)
        if size > MAX_RECORD_BYTES - header_bytes:
            return n, at, DAMAGED
        if at + header_bytes + size > len(data):
            return n, at, NEEDS_DATA
        frame = frames[n]
        frame["time_ns"] = _word(data, at, is_big) * 10**9 + _word(data, at + 4, is_big) * tick_ns
        frame["link"] = link
        frame["cut_bytes"] = max(_word(data, at + 12, is_big) - size, 0)
        frame["start"] = at + header_bytes
        at += header_bytes + size
        frame["end"] = at
    return len(frames), at, FULL


@leaf_kernel
def walk_pcapng(
    data: Bytes, at: int, is_big: bool, interfaces: Array, time_ns: int, frames: Array
) -> tuple[int, int, int]:
    """Like `walk_pcap`, but stop at each block that describes a section or an interface.

    A simple packet block has no time, and takes that of the packet before: at first `time_ns`.
    """
    n = 0
    while n < len(frames):
        if at + 12 > len(data):
            return n, at, NEEDS_DATA
        kind, length = _word(data, at, is_big), _word(data, at + 4, is_big)
        if kind == SECTION_BLOCK:
            return n, at, DESCRIPTION
        if length < 12 or length % 4 or length > MAX_RECORD_BYTES:
            return n, at, DAMAGED
        if at + length > len(data):
            return n, at, NEEDS_DATA
        if _word(data, at + length - 4, is_big) != length:
            return n, at, DAMAGED
        if kind == INTERFACE_BLOCK:
            return n, at, DESCRIPTION
        if kind == _SIMPLE_BLOCK:
            if length < 16 or not len(interfaces):
                return n, at, DAMAGED
            number, start, wire_bytes = 0, at + 12, _word(data, at + 8, is_big)
            size = min(wire_bytes, length - 16, interfaces[0]["snap_bytes"])
        elif kind == _ENHANCED_BLOCK or kind == _OBSOLETE_BLOCK:  # noqa: SIM109
            if length < 32:
                return n, at, DAMAGED
            number, start = _word(data, at + 8, is_big), at + 28
            if kind == _OBSOLETE_BLOCK:
                number = number >> 16 if is_big else number & 0xFFFF
            size, wire_bytes = _word(data, at + 20, is_big), _word(data, at + 24, is_big)
            if number >= len(interfaces) or size > length - 32:
                return n, at, DAMAGED
            ticks = np.uint64(_word(data, at + 12, is_big) << 32 | _word(data, at + 16, is_big))
            rate = interfaces[number]["ticks_a_second"]
            seconds = np.int64(ticks // rate) + interfaces[number]["offset_seconds"]
            time_ns = seconds * 10**9 + np.int64(ticks % rate * (1e9 / rate))
        else:
            at += length
            continue
        frame = frames[n]
        frame["time_ns"], frame["link"] = time_ns, interfaces[number]["link"]
        frame["start"], frame["end"] = start, start + size
        frame["cut_bytes"] = max(wire_bytes - size, 0)
        n += 1
        at += length
    return n, at, FULL
