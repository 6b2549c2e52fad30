"""Filing TCP segments by stream and offset.

Payloads are appended to one arena. Each stream, one direction of a connection, links its segments
in order of offset, and they never overlap: the first copy of a byte stays. Segments outlast their
reading, so that a retransmission can be compared with them.
"""

from typing import Any

import numpy as np

from bitsleuth.core.arrays import Array, Bytes
from bitsleuth.kernels.compiler import leaf_kernel
from bitsleuth.kernels.copying import copy, prefetch_row
from bitsleuth.kernels.http import PARSER
from bitsleuth.kernels.packets import ACK, ENDS, FIN, RST, SYN, TCP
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
SEGMENT = np.dtype(
    [("offset", "i8"), ("time_ns", "i8"), ("is_late", "i4")]
    + [(name, "i4") for name in ("place", "size", "slot", "before", "after")]
)
# Bytes that reading the stream will not show: they differ from the first copy, or came too late.
PATCH = np.dtype(
    [(name, "i8") for name in ("slot", "offset", "start", "end", "time_ns", "is_conflict")]
)
TALLY = np.dtype(
    [(name, "i8") for name in ("streams", "segments", "arena_bytes", "listed", "patches", "turn")]
    + [(name, "i8") for name in ("resumed", "late", "uncompared", "gaps", "reopened", "pickups")]
    + [("seed", "u8")]
)

_MIX = np.uint64(0x9E3779B97F4A7C15)
_MOST_REUSES = 8
_SHORT_WALK = 8
_AHEAD = 6
_REORDERING_NS = 10**9


@leaf_kernel
def _stir(state: Any, word: Any) -> Any:
    state = (np.uint64(state) ^ np.uint64(word)) * _MIX
    return state ^ state >> np.uint64(29)


@leaf_kernel
def _digest(ends: Any, seed: Any) -> Any:
    code = _stir(_stir(seed, ends["source_low"]), ends["destination_low"])
    code = _stir(_stir(code, ends["source_high"]), ends["destination_high"])
    code = _stir(code, np.uint64(ends["source_port"] << 16 | ends["destination_port"]))
    return np.int64(code >> np.uint64(1))


@leaf_kernel
def _look_up(ends: Any, digest: int, streams: Array, table: Array) -> int:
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
        digests[slot] = _digest(streams[slot], seed)


@leaf_kernel
def index_streams(streams: Array, digests: Array, table: Array) -> None:
    """Fill an empty table, linking each stream to the one that had its ends before."""
    for slot in range(len(streams)):
        prefetch(table, digests[min(slot + _AHEAD, len(streams) - 1)] & len(table) - 1)
        cell = _look_up(streams[slot], digests[slot], streams, table)
        streams[slot]["previous"], table[cell] = table[cell] - 1, slot + 1


@leaf_kernel
def locate(stream: Any, slot: int, offset: int, segments: Array, hints: Array) -> Any:
    """Return the stream's first segment that ends after `offset`, or -1."""
    at = np.int64(stream["first"])
    if at < 0 or offset >= stream["top"]:
        return -1
    if offset < segments[at]["offset"] + segments[at]["size"]:
        return at
    at = np.int64(stream["last"])
    for _ in range(_SHORT_WALK):
        if segments[at]["offset"] <= offset:
            return (
                at
                if offset < segments[at]["offset"] + segments[at]["size"]
                else (np.int64(segments[at]["after"]))
            )
        at = np.int64(segments[at]["before"])
    # Earlier searches leave hints at every scale, so that shuffled segments cost n log n.
    is_hinted = False
    for shift in range(5, 32, 3):
        cell = np.int64(_stir(_stir(slot, shift), offset >> shift) >> np.uint64(1)) & len(hints) - 1
        hint = segments[hints[cell]]
        if not is_hinted and hint["slot"] == slot and abs(hint["offset"] - offset) < 2 << shift:
            at, is_hinted = np.int64(hints[cell]), True
    while segments[at]["offset"] > offset:
        at = np.int64(segments[at]["before"])
    while segments[at]["offset"] + segments[at]["size"] <= offset:
        at = np.int64(segments[at]["after"])
    for shift in range(5, 32, 3):
        cell = np.int64(_stir(_stir(slot, shift), offset >> shift) >> np.uint64(1)) & len(hints) - 1
        hints[cell] = at
    return at


@leaf_kernel
def _offset(stream: Any, sequence: int) -> Any:
    """Return the offset, nearest to the stream's highest, that a sequence number stands for."""
    ahead = sequence - stream["sequence"] - stream["top"]
    return stream["top"] + ((ahead + (1 << 31)) & 0xFFFFFFFF) - (1 << 31)


@leaf_kernel
def _choose(row: Any, sequence: int, slot: int, streams: Array, segments: Array) -> int:
    """Return which stream with the packet's ends it belongs to, from the newest, `slot`, or -1."""
    chosen = -1
    for _ in range(_MOST_REUSES):
        if slot < 0:
            break
        stream = streams[slot]
        offset, low = _offset(stream, sequence), stream["zero"]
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
def _begin(stream: Any, row: Any, sequence: int, previous: int) -> None:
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


@leaf_kernel
def file_packets(
    data: Bytes,
    rows: Array,
    streams: Array,
    table: Array,
    evicted: Bytes,
    segments: Array,
    hints: Array,
    arena: Bytes,
    digests: Array,
    listed: Array,
    patches: Array,
    tallies: Array,
) -> int:
    """File the TCP packets of `rows`, and return how many rows there was room for.

    Streams that changed are added to `listed`. `evicted` has a bit set for the ends of each stream
    that was forgotten while open. `digests`, `listed` and `patches` need an item for each row.
    """
    tally = tallies[0]
    for number in range(len(rows)):
        digests[number] = _digest(rows[number], tally["seed"])
    for number in range(len(rows)):
        if number + 3 * _AHEAD < len(rows):
            # With many streams, the time goes in waiting for the cell, its stream and its segment.
            prefetch(table, digests[number + 3 * _AHEAD] & len(table) - 1)
            later = table[digests[number + 2 * _AHEAD] & len(table) - 1]
            sooner = table[digests[number + _AHEAD] & len(table) - 1]
            prefetch_row(streams, later - 1 if later else tally["streams"] + _AHEAD)
            prefetch_row(segments, streams[max(sooner - 1, 0)]["last"])
        row, digest = rows[number], digests[number]
        flags, start = row["tcp_flags"], np.int64(row["payload_start"])
        size = row["payload_end"] - start
        if row["protocol"] != TCP or row["more_fragments"] or row["fragment_offset"]:
            continue
        if not size and not flags & (SYN | FIN | RST):
            continue
        sequence = row["sequence"] + (1 if flags & SYN else 0)
        cell = _look_up(row, digest, streams, table)
        slot = _choose(row, sequence, table[cell] - 1, streams, segments)
        if slot < 0:
            if not size and not flags & SYN:
                continue
            if tally["streams"] == len(streams):
                return number
            slot = tally["streams"]
            tally["streams"] += 1
            _begin(streams[slot], row, sequence, table[cell] - 1)
            table[cell] = slot + 1
            if not flags & SYN and evicted[digest >> 3 & len(evicted) - 1] >> (digest & 7) & 1:
                tally["resumed"] += 1
        stream = streams[slot]
        offset = _offset(stream, sequence)
        tally["turn"] += 1
        stream["turn"], stream["last_time_ns"] = tally["turn"], row["time_ns"]
        if not stream["is_listed"]:
            stream["is_listed"], listed[tally["listed"]] = True, slot
            tally["listed"] += 1
        if flags & SYN and stream["zero"] == NEVER:
            stream["role"] = -1 if flags & ACK else 1
            stream["zero"] = stream["read"] = stream["unbroken_from"] = offset
        if flags & FIN:
            stream["fin"] = offset + size + row["cut_bytes"]
        if flags & RST:
            stream["is_reset"] = True
        if size == 1 and not data[start] and offset == max(stream["top"] - 1, stream["fin"]):
            continue  # A keep-alive probe.

        # The packet's byte for any offset is at that offset plus `shift` in `data`.
        shift, end = start - offset, offset + size
        odd_low, odd_high, is_conflict = end, offset, False
        if offset < stream["kept_from"]:
            odd_low, offset = offset, min(end, stream["kept_from"])
            odd_high = offset
            has_skipped = odd_low < stream["unbroken_from"] != stream["zero"]
            tally["late"] += has_skipped
            tally["uncompared"] += not has_skipped
        at = locate(stream, slot, offset, segments, hints)
        while offset < end:
            if at >= 0 and segments[at]["offset"] <= offset:
                stored = segments[at]["place"] - segments[at]["offset"]
                stop = min(end, segments[at]["offset"] + segments[at]["size"])
                for each in range(offset, stop):
                    if arena[np.uint64(stored + each)] != data[np.uint64(shift + each)]:
                        odd_low, odd_high, is_conflict = min(odd_low, each), each + 1, True
                offset, at = stop, np.int64(segments[at]["after"])
                continue
            stop = min(end, offset + len(arena) - tally["arena_bytes"])
            if stop == offset or tally["segments"] == len(segments):
                break
            if at >= 0:
                stop = min(stop, segments[at]["offset"])
            new = tally["segments"]
            segment = segments[new]
            segment["is_late"] = offset < stream["read"]
            if segment["is_late"]:
                stop = min(stop, stream["read"])
                odd_low, odd_high = min(odd_low, offset), stop
                tally["late"] += offset >= stream["zero"]
            else:
                stream["unread_bytes"] += stop - offset
            segment["offset"], segment["size"], segment["slot"] = offset, stop - offset, slot
            segment["place"], segment["time_ns"] = tally["arena_bytes"], row["time_ns"]
            copy(data, shift + offset, arena, tally["arena_bytes"], stop - offset)
            tally["segments"] += 1
            tally["arena_bytes"] += stop - offset
            segment["after"] = at
            if at < 0:
                segment["before"], stream["last"], stream["top"] = stream["last"], new, stop
            else:
                segment["before"], segments[at]["before"] = segments[at]["before"], new
            if segment["before"] < 0:
                stream["first"] = new
            else:
                segments[segment["before"]]["after"] = new
            offset = stop
        if odd_low < odd_high:
            patch = patches[tally["patches"]]
            tally["patches"] += 1
            patch["slot"], patch["offset"], patch["time_ns"] = slot, odd_low, row["time_ns"]
            patch["start"], patch["end"] = shift + odd_low, shift + odd_high
            patch["is_conflict"] = is_conflict
            # Reporting an offset needs the stream's beginning to be settled.
            stream["must_read"] = max(stream["must_read"], NEVER + 1)
        if offset < end:
            return number
    return len(rows)
