"""Checking the bytes around an anchor against one part of a signature."""

import numpy as np

from bitsleuth.core.arrays import Array, Bytes
from bitsleuth.kernels.compiler import leaf_kernel


def _record(names: str) -> np.dtype[np.void]:
    return np.dtype([(name, np.int64) for name in names.split()])


TAKE, SKIP, LOOK_AHEAD, LOOK_BEHIND = range(4)
ENDLESS = 1 << 60

# TAKE and SKIP move on by `low` to `high` bytes; a look searches that far off. Option n is
# `masked[borders[n]:borders[n + 1]]`, a value and a mask to a row.
STEP = _record("kind low high first_option end_option negated or_edge")
# A part is checked in one piece, once `delay` bytes have followed it. It begins from `min_start`
# to `max_start` in its stream, and `min_gap` to `max_gap` after the part before it. An end of it
# is of no more use to the next part when it lies `memory` bytes behind a later one. Of the
# starts that share an end, any may be the one that fits a gap or an offset if it `has_ties`.
PART = _record(
    "first_step end_step near delay min_start max_start is_first is_last has_ties"
    " min_gap max_gap memory"
)
# An anchor begins where `step` does. Checking goes on at `next_step`, `known_bytes` later.
ANCHOR = _record("part step next_step known_bytes")
# Where a part lies in its stream.
EVENT = _record("stream part start end distance")


@leaf_kernel
def _changes(
    data: Bytes, run: Array, place: int, way: int, masked: Bytes, first: int, end: int, most: int
) -> int:
    """Count the bytes that differ from an option laid beside `place`, or stop past `most`."""
    start = place if way > 0 else place - (end - first)
    if start < run["start"] or start + end - first > run["end"]:
        return ENDLESS
    n_changed = 0
    for row in range(first, end):
        if data[start + row - first] & masked[row, 1] != masked[row, 0]:
            n_changed += 1
            if n_changed > most:
                break
    return n_changed


@leaf_kernel
def _walk(
    data: Bytes,
    run: Array,
    place: int,
    way: int,
    steps: Array,
    first_step: int,
    end_step: int,
    borders: Array,
    masked: Bytes,
    near: int,
    costs: Array,
) -> tuple[int, int]:
    """Follow steps from `place`, forwards or backwards, every possible route at once.

    Returns the nearest place reached and how many there are from it on, 0 if no route gets
    through. `costs[0]` then holds the changed bytes on the way to each.
    """
    width = 1
    costs[0, 0] = 0
    for number in range(first_step, end_step, way):
        step = steps[number]
        kind, low, high = step["kind"], step["low"], step["high"]
        spread = high - low if kind <= SKIP else 0
        for lane in range(width + spread):
            costs[1, lane] = ENDLESS
        is_alive, filled = False, 0
        for lane in range(width):
            cost, here = costs[0, lane], place + way * lane
            if cost > near:
                continue
            if kind == SKIP:
                is_alive = True
                # Routes part only where nothing may change, so they all cost the same.
                for to in range(max(lane, filled), lane + spread + 1):
                    costs[1, to] = cost
                filled = lane + spread + 1
            elif kind == TAKE and not step["negated"]:
                for option in range(step["first_option"], step["end_option"]):
                    first, end = borders[option], borders[option + 1]
                    total = cost + _changes(data, run, here, way, masked, first, end, near - cost)
                    to = lane + end - first - low
                    costs[1, to] = min(costs[1, to], total)
                    is_alive |= total <= near
            else:
                side = way if kind == TAKE else 1 if kind == LOOK_AHEAD else -1
                if side > 0:
                    is_seen = step["or_edge"] and here == run["end"] and run["is_last"]
                else:
                    is_seen = step["or_edge"] and here == run["start"] and run["offset"] == 0
                for away in range(0 if kind == TAKE else low, 1 if kind == TAKE else high + 1):
                    for option in range(step["first_option"], step["end_option"]):
                        first, end = borders[option], borders[option + 1]
                        there = here + side * away
                        if not _changes(data, run, there, side, masked, first, end, near * 0):
                            is_seen = 1
                if bool(is_seen) == bool(step["negated"]):
                    # A forbidden value counts as one changed byte, but a look must hold.
                    cost += 1 if kind == TAKE else ENDLESS
                costs[1, lane] = cost
                is_alive |= cost <= near
        if not is_alive:
            return place, 0
        width += spread
        place += way * low if kind <= SKIP else 0
        for lane in range(width):
            costs[0, lane] = costs[1, lane]
    return place, width


@leaf_kernel
def check_anchors(
    data: Bytes,
    runs: Array,
    anchor_numbers: Array,
    anchor_starts: Array,
    anchors: Array,
    parts: Array,
    steps: Array,
    borders: Array,
    masked: Bytes,
    ahead: Array,
    behind: Array,
    events: Array,
) -> int:
    """Write an event for each part that fresh bytes decide, and return how many there are.

    Those past the end of `events` are only counted. `ahead` and `behind` are scratch: two rows,
    each longer than any part's length can vary by.
    """
    n_events = run_number = 0
    # As constants, each would have `_walk` compiled again.
    forwards, backwards = int(np.int64(1)), int(np.int64(-1))
    for hit in range(len(anchor_starts)):
        place = anchor_starts[hit]
        while run_number < len(runs) and runs[run_number]["end"] <= place:
            run_number += 1
        if run_number == len(runs) or not 0 <= anchor_numbers[hit] < len(anchors):
            continue
        run, anchor = runs[run_number], anchors[anchor_numbers[hit]]
        part = parts[anchor["part"]]
        near, to_stream = part["near"], run["offset"] - run["start"]
        if place + to_stream < part["min_start"]:
            continue
        last_start, n_starts = _walk(
            data, run, place, backwards, steps, anchor["step"] - 1, part["first_step"] - 1,
            borders, masked, near, behind,
        )  # fmt: skip
        if n_starts == 0 or last_start - n_starts + to_stream >= part["max_start"]:
            continue
        first_end, n_ends = _walk(
            data, run, place + anchor["known_bytes"], forwards, steps, anchor["next_step"],
            part["end_step"], borders, masked, near, ahead,
        )  # fmt: skip
        for end in range(first_end, min(first_end + n_ends, run["end"] + 1)):
            decided, cost = end + part["delay"], ahead[0, end - first_end]
            if decided <= run["fresh"] or (decided > run["end"] and not run["is_last"]):
                continue
            for start in range(max(last_start - n_starts + 1, run["start"]), last_start + 1):
                distance = cost + behind[0, last_start - start]
                if distance > near or not (
                    part["min_start"] <= start + to_stream <= part["max_start"]
                ):
                    continue
                if n_events < len(events):
                    event = events[n_events]
                    event["stream"], event["part"] = run["stream"], anchor["part"]
                    event["start"], event["end"] = start + to_stream, end + to_stream
                    event["distance"] = distance
                n_events += 1
                if not part["has_ties"]:
                    break
    return n_events
