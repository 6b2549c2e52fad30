"""Cutting a signature into parts that are checked in one piece, and choosing their anchors."""

import itertools
from typing import NamedTuple

from bitsleuth.scan.elements import Element, Gap, extent, fixed_bytes

# Gaps inside a part lengthen the overlap between runs, and those that vary multiply the work for
# each anchor, so larger ones are chained.
_MAX_INNER_GAP_BYTES = 256
_MAX_NEAR_GAP_BYTES = 4096
_MAX_SLACK_BYTES = 64
_GOOD_VARIETY = 7
_JUDGED_BYTES = 256


class Part(NamedTuple):
    """Consecutive elements, and the gap between them and the part before."""

    elements: list[Element]
    gap: Gap | None


def split_body(body: tuple[Element, ...]) -> list[Part]:
    """Cut a body at its gaps, except where a side has no anchor worth searching for."""
    parts: list[Part] = []
    for piece in _pieces(body):
        if parts and piece.gap and _are_joined(parts[-1].elements, piece.gap, piece.elements):
            parts[-1].elements.extend([piece.gap, *piece.elements])
        else:
            parts.append(piece)
    return parts


def _pieces(body: tuple[Element, ...]) -> list[Part]:
    pieces = [Part([], None)]
    for element in body:
        if isinstance(element, Gap) and element.divides:
            pieces.append(Part([], element))
        else:
            pieces[-1].elements.append(element)
    return pieces


def _are_joined(before: list[Element], gap: Gap, after: list[Element]) -> bool:
    if gap.high is None or gap.high > _MAX_INNER_GAP_BYTES:
        return False
    if gap.low == gap.high:
        return len(before) < _MAX_INNER_GAP_BYTES
    weak, strong = sorted(max(map(_variety, side)) for side in (before, after))
    low, high = extent([*before, gap, *after])
    return weak < _GOOD_VARIETY and strong > 2 * weak + 1 and high - low <= _MAX_SLACK_BYTES


def _variety(element: Element) -> int:
    """Count distinct pairs of neighbouring bytes, so that padding and repeats score low."""
    return len(set(itertools.pairwise(fixed_bytes(element)[:_JUDGED_BYTES])))


def best_anchor(elements: list[Element]) -> int:
    """Return the place of the fixed bytes least likely to occur by chance."""
    if len(elements) == 1:
        return 0
    scores = [(_variety(element), len(fixed_bytes(element))) for element in elements]
    return scores.index(max(scores))


def near_anchors(body: tuple[Element, ...], near: int) -> dict[int, int]:
    """Return places of fixed bytes and a tolerance for each, or nothing if the body has too few.

    The tolerances, each plus one, add up to `near + 1`, so one of them survives `near` changes.
    Only a body of one length has a number of changed bytes.
    """
    low, high = extent(body)
    gaps = [element.high for element in body if isinstance(element, Gap)]
    if low != high or any(gap is None or gap > _MAX_NEAR_GAP_BYTES for gap in gaps):
        return {}
    lengths = [len(fixed_bytes(element)) for element in body]
    if sum(lengths) <= near:
        return {}
    worths = [
        min(length, 4 * _variety(element) + 1)
        for length, element in zip(lengths, body, strict=True)
    ]
    shares = [0] * len(body)
    for _ in range(near + 1):
        open_places = (place for place, length in enumerate(lengths) if shares[place] < length)
        shares[max(open_places, key=lambda place: worths[place] / (shares[place] + 1))] += 1
    return {place: share - 1 for place, share in enumerate(shares) if share}
