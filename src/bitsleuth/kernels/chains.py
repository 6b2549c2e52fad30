"""Chaining the parts of a signature across its gaps.

Events, parts and their fields are described in `kernels.wildcards`. A tier is a stretch of events
sorted by stream, part and end.
"""

from bitsleuth.core.arrays import Array
from bitsleuth.kernels.compiler import leaf_kernel
from bitsleuth.kernels.wildcards import ENDLESS


@leaf_kernel
def _earliest(events: Array, first: int, end: int, stream: int, part: int, least: int) -> int:
    """Return the first row of a tier where `part` ends at `least` or later, or -1."""
    low, high = first, end
    while low < high:
        middle = (low + high) // 2
        event = events[middle]
        if (event["stream"], event["part"], event["end"]) < (stream, part, least):
            low = middle + 1
        else:
            high = middle
    is_found = low < end and events[low]["stream"] == stream and events[low]["part"] == part
    return low if is_found else -1


@leaf_kernel
def chain_events(events: Array, tiers: Array, parts: Array) -> int:
    """Keep, of the last tier, one event for each end that the parts before it lead up to.

    `tiers` holds the row where each begins, oldest first. A kept event's start becomes that of the
    whole signature. Returns the row where the last tier now ends.
    """
    n_kept = tiers[-1]
    for row in range(tiers[-1], len(events)):
        event = events[row]
        stream, number, start, end = event["stream"], event["part"], event["start"], event["end"]
        part = parts[number]
        if not part["is_first"]:
            least, link = start - part["max_gap"], -1
            for tier in range(len(tiers)):
                stop = tiers[tier + 1] if tier + 1 < len(tiers) else n_kept
                link = _earliest(events, tiers[tier], stop, stream, number - 1, least)
                if link >= 0:
                    break
            if link < 0 or events[link]["end"] > start - part["min_gap"]:
                continue
            start = events[link]["start"]
        if n_kept > tiers[-1]:
            last = events[n_kept - 1]
            if (last["stream"], last["part"], last["end"]) == (stream, number, end):
                last["start"] = min(last["start"], start)
                continue
        events[n_kept] = event
        events[n_kept]["start"] = start
        n_kept += 1
    return int(n_kept)


@leaf_kernel
def mark_needed(events: Array, parts: Array, is_needed: Array) -> None:
    """Mark the events of one tier that a later event might still follow."""
    stream = number = latest_end = -1
    for row in range(len(events) - 1, -1, -1):
        event, part = events[row], parts[events[row]["part"]]
        if event["stream"] != stream or event["part"] != number:
            stream, number, latest_end = event["stream"], event["part"], event["end"]
        elif part["memory"] == ENDLESS:
            # Across an endless gap the first end serves wherever a later one would.
            is_needed[row + 1] = False
        is_needed[row] = not part["is_last"] and latest_end - event["end"] <= part["memory"]
