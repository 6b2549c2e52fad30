"""Reading filed TCP segments out as runs of consecutive bytes."""

import numpy as np

from bitsleuth.core.arrays import Array, Bytes
from bitsleuth.kernels.compiler import leaf_kernel
from bitsleuth.kernels.copying import copy, prefetch_bytes, prefetch_row
from bitsleuth.kernels.directions import NEVER
from bitsleuth.kernels.segments import locate

UNKNOWN, ON_TIME, LATE = range(3)

_AHEAD = 4


@leaf_kernel
def read_streams(
    slots: Array,
    is_urgent: bool,
    overlap_bytes: int,
    streams: Array,
    segments: Array,
    hints: Array,
    arena: Bytes,
    tallies: Array,
    numbers: Array,
    data: Bytes,
    runs: Array,
    run_slots: Array,
    marks: Array,
) -> tuple[int, int, int]:
    """Write the runs that are due from the streams in `slots`, and a mark for each segment.

    Unless `is_urgent`, a stream waits until it has more to show than it must repeat, and one with
    no SYN waits for earlier bytes. Only gaps before its `must_read` are skipped. `data` and `marks`
    need room for over `overlap_bytes` items.

    Returns
    -------
    How many slots are done, and how many runs and marks were written.
    """
    tally = tallies[0]
    place = n_runs = n_marks = 0
    for number in range(len(slots)):
        if number + 3 * _AHEAD < len(slots):
            # With many streams, the time goes in waiting for each, its segments and their bytes.
            prefetch_row(streams, slots[number + 3 * _AHEAD])
            later, sooner = streams[slots[number + 2 * _AHEAD]], streams[slots[number + _AHEAD]]
            for end in (later["first"], later["last"]):
                prefetch_row(segments, end)
            for end in (sooner["first"], sooner["last"]):
                if end >= 0:
                    prefetch_bytes(arena, segments[end]["place"], segments[end]["size"])
        slot = slots[number]
        stream = streams[slot]
        stream["is_listed"] = False
        is_forced = is_urgent or stream["must_close"] or stream["must_read"] > stream["read"]
        if stream["zero"] == NEVER:
            if not is_forced or stream["first"] < 0:
                continue
            stream["zero"] = segments[stream["first"]]["offset"]
            stream["read"] = stream["unbroken_from"] = stream["zero"]
            tally["pickups"] += 1
        if not is_forced and stream["fin"] == NEVER and stream["unread_bytes"] <= overlap_bytes:
            continue
        while True:
            read = stream["read"]
            at = locate(stream, slot, read, segments, hints) if stream["unread_bytes"] else -1
            has_ended = stream["must_close"] or NEVER != stream["fin"] <= read
            if at < 0 and not (has_ended and stream["number"] >= 0 and not stream["is_closed"]):
                break
            room = min(len(data) - place, len(marks) - n_marks)
            if n_runs == len(runs) or room <= overlap_bytes:
                return number, n_runs, n_marks
            if at >= 0 and segments[at]["offset"] > read:
                if not stream["must_close"] and stream["must_read"] <= read:
                    break
                tally["gaps"] += 1
                read = stream["unbroken_from"] = segments[at]["offset"]
            if stream["number"] < 0 or stream["is_closed"]:
                tally["reopened"] += stream["is_closed"] and read == stream["read"]
                stream["number"], stream["is_closed"] = numbers[0], False
                numbers[0] += 1
            offset = max(read - overlap_bytes, stream["unbroken_from"], stream["kept_from"])
            run, run_slots[n_runs] = runs[n_runs], slot
            n_runs += 1
            run["stream"], run["offset"] = stream["number"], offset - stream["zero"]
            run["start"], run["fresh"] = place, place + read - offset
            at = locate(stream, slot, offset, segments, hints)
            while at >= 0 and place < len(data) and n_marks < len(marks):
                segment = segments[at]
                skipped = offset - segment["offset"]
                if skipped < 0:
                    break
                if segment["after"] >= 0:
                    following = segments[segment["after"]]
                    prefetch_bytes(arena, following["place"], following["size"])
                size = min(segment["size"] - skipped, len(data) - place)
                copy(arena, segment["place"] + skipped, data, place, size)
                place += size
                offset += size
                marks[n_marks]["end"], marks[n_marks]["time_ns"] = place, segment["time_ns"]
                n_marks += 1
                at = np.int64(segment["after"])
            stream["read"] = offset
            stream["unread_bytes"] -= offset - read
            has_ended = stream["must_close"] or NEVER != stream["fin"] <= offset
            stream["is_closed"] = has_ended and not stream["unread_bytes"]
            run["end"], run["is_last"] = place, stream["is_closed"]
    return len(slots), n_runs, n_marks


@leaf_kernel
def read_window(
    slot: int,
    low: int,
    streams: Array,
    segments: Array,
    hints: Array,
    arena: Bytes,
    data: Bytes,
    known: Bytes,
    times_ns: Array,
) -> None:
    """Copy what is filed of a stream from offset `low` on, with each byte's state and time."""
    at = locate(streams[slot], slot, low, segments, hints)
    while at >= 0 and segments[at]["offset"] < low + len(data):
        segment = segments[at]
        shift = segment["offset"] - low
        for place in range(max(shift, 0), min(shift + segment["size"], len(data))):
            data[place] = arena[segment["place"] + place - shift]
            known[place] = LATE if segment["is_late"] else ON_TIME
            times_ns[place] = segment["time_ns"]
        at = np.int64(segment["after"])
