"""Filing TCP segments by stream and offset.

Payloads are appended to one arena. Each stream, one direction of a connection, links its segments
in order of offset, and they never overlap: the first copy of a byte stays. Segments outlast their
reading, so that a retransmission can be compared with them.
"""

from typing import Any

import numpy as np

from bitsleuth.core.arrays import Array, Bytes
from bitsleuth.kernels.compiler import leaf_kernel
from bitsleuth.kernels.copying import are_equal, copy, prefetch_bytes, prefetch_row
from bitsleuth.kernels.directions import NEVER, begin, choose, digest_of, look_up, offset_of, stir
from bitsleuth.kernels.packets import ACK, FIN, RST, SYN, TCP
from bitsleuth.kernels.words import prefetch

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

_SHORT_WALK = 8
_AHEAD = 6
_AHEAD_BYTES = 4096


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
        cell = np.int64(stir(stir(slot, shift), offset >> shift) >> np.uint64(1)) & len(hints) - 1
        hint = segments[hints[cell]]
        if not is_hinted and hint["slot"] == slot and abs(hint["offset"] - offset) < 2 << shift:
            at, is_hinted = np.int64(hints[cell]), True
    while segments[at]["offset"] > offset:
        at = np.int64(segments[at]["before"])
    while segments[at]["offset"] + segments[at]["size"] <= offset:
        at = np.int64(segments[at]["after"])
    for shift in range(5, 32, 3):
        cell = np.int64(stir(stir(slot, shift), offset >> shift) >> np.uint64(1)) & len(hints) - 1
        hints[cell] = at
    return at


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
        digests[number] = digest_of(rows[number], tally["seed"])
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
        cell = look_up(row, digest, streams, table)
        slot = choose(row, sequence, table[cell] - 1, streams, segments)
        if slot < 0:
            if not size and not flags & SYN:
                continue
            if tally["streams"] == len(streams):
                return number
            slot = tally["streams"]
            tally["streams"] += 1
            begin(streams[slot], row, sequence, table[cell] - 1)
            table[cell] = slot + 1
            if not flags & SYN and evicted[digest >> 3 & len(evicted) - 1] >> (digest & 7) & 1:
                tally["resumed"] += 1
        stream = streams[slot]
        offset = offset_of(stream, sequence)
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
                is_same = are_equal(arena, stored + offset, data, shift + offset, stop - offset)
                for each in range(stop if is_same else offset, stop):
                    if arena[stored + each] != data[shift + each]:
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
            prefetch_bytes(arena, tally["arena_bytes"] + _AHEAD_BYTES, stop - offset)
            prefetch_bytes(data, shift + offset + _AHEAD_BYTES, stop - offset)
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
