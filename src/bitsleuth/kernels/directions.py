"""Finding the stream, one direction of a TCP connection, that a packet belongs to."""

from typing import Any

import numpy as np

from bitsleuth.core.arrays import Array
from bitsleuth.kernels.compiler import leaf_kernel
from bitsleuth.kernels.http import PARSER
from bitsleuth.kernels.packets import ENDS, SYN, TCP
from bitsleuth.kernels.words import prefetch

NEVER = -(1 << 62)
# A segment farther than this from a stream's others is taken to be of another connection.
WINDOW_BYTES = 64 << 20

# A stream's offsets count from its first packet; `zero` is where its bytes turn out to begin.
STREAM = np.dtype(
    [
        *ENDS,
        ("role", "i1"),
        ("is_listed", "?"),
        *[(name, "i8") for name in ("number", "time_ns", "last_time_ns", "turn", "unread_bytes")],
        *[(name, "i8") for name in ("zero", "top", "fin", "kept_from")],
        *[(name, "i8") for name in ("read", "unbroken_from", "must_read")],
        ("sequence", "u4"),
        *[(name, "i4") for name in ("first", "last", "previous")],
        *[(name, "?") for name in ("is_reset", "is_closed", "must_close")],
        *PARSER,
    ],
    align=True,
)

_MIX = np.uint64(0x9E3779B97F4A7C15)
_MOST_REUSES = 8
_REORDERING_NS = 10**9
_AHEAD = 8


@leaf_kernel
def stir(state: Any, word: Any) -> Any:
    """Mix a word into a hash."""
    state = (np.uint64(state) ^ np.uint64(word)) * _MIX
    return state ^ state >> np.uint64(29)


@leaf_kernel
def digest_of(ends: Any, seed: Any) -> Any:
    """Hash the ends of a packet or a stream."""
    code = stir(stir(seed, ends["source_low"]), ends["destination_low"])
    code = stir(stir(code, ends["source_high"]), ends["destination_high"])
    code = stir(code, np.uint64(ends["source_port"] << 16 | ends["destination_port"]))
    return np.int64(code >> np.uint64(1))


@leaf_kernel
def look_up(ends: Any, digest: int, streams: Array, table: Array) -> int:
    """Return the cell, which holds slot + 1, for the ends of a packet or a stream."""
    cell = digest & len(table) - 1
    while table[cell]:
        other = streams[table[cell] - 1]
        if (
            other["source_port"] == ends["source_port"]
            and other["destination_port"] == ends["destination_port"]
            and other["source_low"] == ends["source_low"]
            and other["destination_low"] == ends["destination_low"]
            and other["source_high"] == ends["source_high"]
            and other["destination_high"] == ends["destination_high"]
        ):
            break
        cell = cell + 1 & len(table) - 1
    return cell


@leaf_kernel
def digest_streams(streams: Array, seed: Any, digests: Array) -> None:
    """Hash the ends of each stream."""
    for slot in range(len(streams)):
        digests[slot] = digest_of(streams[slot], seed)


@leaf_kernel
def index_streams(streams: Array, digests: Array, table: Array) -> None:
    """Fill an empty table, linking each stream to the one that had its ends before."""
    for slot in range(len(streams)):
        prefetch(table, digests[min(slot + _AHEAD, len(streams) - 1)] & len(table) - 1)
        cell = look_up(streams[slot], digests[slot], streams, table)
        streams[slot]["previous"], table[cell] = table[cell] - 1, slot + 1


@leaf_kernel
def offset_of(stream: Any, sequence: int) -> Any:
    """Return the offset, nearest to the stream's highest, that a sequence number stands for."""
    ahead = sequence - stream["sequence"] - stream["top"]
    return stream["top"] + ((ahead + (1 << 31)) & 0xFFFFFFFF) - (1 << 31)


@leaf_kernel
def choose(row: Any, sequence: int, slot: int, streams: Array, segments: Array) -> int:
    """Return which stream with the packet's ends it belongs to, from the newest, `slot`, or -1."""
    chosen = -1
    for _ in range(_MOST_REUSES):
        if slot < 0:
            break
        stream = streams[slot]
        offset, low = offset_of(stream, sequence), stream["zero"]
        if low == NEVER:
            low = segments[stream["first"]]["offset"] if stream["first"] >= 0 else 0
        has_ended = stream["fin"] != NEVER or stream["is_reset"]
        if not row["tcp_flags"] & SYN:
            if offset == stream["top"] and not has_ended:
                return slot
            if stream["role"]:
                low -= row["payload_end"] - row["payload_start"]
            else:
                low -= WINDOW_BYTES
            if chosen < 0 and low <= offset < stream["top"] + WINDOW_BYTES:
                chosen = slot
        elif stream["role"]:
            is_over = has_ended and stream["read"] + stream["unread_bytes"] >= stream["fin"]
            return slot if offset == low and not is_over else -1
        else:  # The SYN may have been overtaken by its own data.
            is_timely = not has_ended or row["time_ns"] - stream["time_ns"] < _REORDERING_NS
            return slot if offset == low or (is_timely and 0 < low - offset < WINDOW_BYTES) else -1
        slot = np.int64(stream["previous"])  # type: ignore[assignment]
    return chosen


@leaf_kernel
def begin(stream: Any, row: Any, sequence: int, previous: int) -> None:
    """Fill a slot that is all zeros."""
    stream["source_high"], stream["source_low"] = row["source_high"], row["source_low"]
    stream["destination_high"] = row["destination_high"]
    stream["destination_low"] = row["destination_low"]
    stream["source_port"], stream["destination_port"] = row["source_port"], row["destination_port"]
    stream["version"], stream["protocol"] = row["version"], TCP
    stream["time_ns"], stream["sequence"], stream["previous"] = row["time_ns"], sequence, previous
    stream["number"] = stream["first"] = stream["last"] = -1
    stream["zero"] = stream["fin"] = stream["kept_from"] = NEVER
    stream["read"] = stream["must_read"] = NEVER
