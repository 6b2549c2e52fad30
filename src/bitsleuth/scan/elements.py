"""What the body of a signature is made of, and how many bytes each piece takes."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple


class Masked(NamedTuple):
    """Bytes of which only the bits set in `masks` count."""

    values: bytes
    masks: bytes


class Choice(NamedTuple):
    """Any one of `options`; or, if negated, as many bytes that are none of them."""

    options: tuple[Masked, ...]
    negated: bool = False


class Gap(NamedTuple):
    """From `low` to `high` bytes of anything. One that `divides` has fixed bytes on each side."""

    low: int
    high: int | None
    divides: bool = False


class Look(NamedTuple):
    """A test of the bytes ahead or behind, which takes none of them into the match.

    It holds if one of `options` lies `low` to `high` bytes away, or if `or_edge` is set and the
    stream begins or ends here; `negated` turns that over.
    """

    options: tuple[Masked, ...]
    is_ahead: bool
    negated: bool = False
    or_edge: bool = False
    low: int = 0
    high: int = 0


Element = Choice | Gap | Look


def exactly(*strings: bytes) -> tuple[Masked, ...]:
    """Return options in which every bit counts."""
    return tuple(Masked(values, b"\xff" * len(values)) for values in strings)


def fixed_bytes(element: Element) -> bytes:
    """Return the only bytes that `element` matches, or nothing if it matches others."""
    if not isinstance(element, Choice) or element.negated or len(element.options) > 1:
        return b""
    values, masks = element.options[0]
    return values if masks == b"\xff" * len(masks) else b""


def extent(elements: Iterable[Element]) -> tuple[int, int]:
    """Return the fewest and most bytes that `elements` take, an endless gap at its shortest."""
    low = high = 0
    for element in elements:
        if isinstance(element, Gap):
            low, high = low + element.low, high + (element.high or element.low)
        elif isinstance(element, Choice) and len(element.options) == 1:
            length = len(element.options[0].values)
            low, high = low + length, high + length
        elif isinstance(element, Choice):
            lengths = [len(option.values) for option in element.options]
            low, high = low + min(lengths), high + max(lengths)
    return low, high


def sight(elements: Sequence[Element], is_ahead: bool) -> int:
    """Return how many bytes past one end of a match decide whether it is one."""
    farthest = 0
    for element in elements if is_ahead else reversed(elements):
        if isinstance(element, Look) and element.is_ahead == is_ahead:
            farthest = max(farthest, element.high + extent([Choice(element.options)])[1])
        elif farthest:
            farthest = max(farthest - extent([element])[0], 0)
    return farthest
