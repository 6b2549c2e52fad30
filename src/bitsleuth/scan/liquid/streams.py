"""Test streams, composed from signature numbers as in the paper."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bitsleuth.core import units
from bitsleuth.core.arrays import Array, as_array
from bitsleuth.core.errors import LimitError, UsageError
from bitsleuth.core.limits import MIB
from bitsleuth.scan.liquid.readouts import with_changes

# What the number 0 stands for: the paper's 400 random bits.
RANDOM_BYTES = 50
MAX_STREAM_BYTES = 4 * MIB

_ITEM = re.compile(r"([0-9]{1,9})(?:[-–:]([0-9]{1,9}))?(?:\*([0-9]{1,9}))?")


class Stream(NamedTuple):
    """The bytes, and the pattern (from 0) and end of each copy planted in them."""

    data: bytes
    numbers: Array
    ends: Array


def _too_long() -> LimitError:
    return LimitError("stream", f"is over the limit of {units.size(MAX_STREAM_BYTES)}; shorten it")


def parse_items(text: str) -> list[int]:
    """Expand a list of numbers, ranges and repeats. The paper's MATLAB vectors work too.

    >>> parse_items("0*2, 7 1-3"), parse_items("[zeros(1,2) 7 1:3]")
    ([0, 0, 7, 1, 2, 3], [0, 0, 7, 1, 2, 3])
    """
    text = re.sub(r"zeros\s*\(\s*1\s*,\s*([0-9]+)\s*\)", r"0*\1", text, flags=re.IGNORECASE)
    text = re.sub(r" ?([-–:*]) ?", r"\1", " ".join(text.split()))
    items: list[int] = []
    for word in re.findall(r"[^\s,;\[\]]+", text):
        match = _ITEM.fullmatch(word)
        numbers = range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
        if not match or not numbers:
            raise UsageError(
                "stream", f"{word[:40]!r} is not a number, a range like 1-5 or a repeat like 0*10"
            )
        n_times = int(match[3] or 1)
        if len(items) + len(numbers) * max(n_times, 1) > MAX_STREAM_BYTES:
            raise _too_long()
        items += list(numbers) * n_times
    return items


def compose(
    patterns: Sequence[bytes], items: Sequence[int], changed: int = 0, seed: int = 0
) -> Stream:
    """Join signatures, numbered from 1, with 400 random bits for each 0.

    Each copy has `changed` bytes replaced, at random places.
    """
    if changed < 0 or seed < 0:
        raise UsageError("stream", "its seed and its number of changed bytes must not be negative")
    if not len(items):
        raise UsageError("stream", "is empty; give signature numbers, and 0 for random bits")
    if strays := [item for item in items if not 0 <= item <= len(patterns)]:
        raise UsageError("stream", f"has no signature {strays[0]}; they are 1 to {len(patterns)}")
    ends = np.cumsum([len(patterns[item - 1]) if item else RANDOM_BYTES for item in items])
    if ends[-1] > MAX_STREAM_BYTES:
        raise _too_long()
    rng = np.random.default_rng(seed)
    data = b"".join(
        with_changes(as_array(patterns[item - 1])[None], changed, rng).tobytes()
        if item
        else rng.bytes(RANDOM_BYTES)
        for item in items
    )
    numbers = np.array(items) - 1
    return Stream(data, numbers[numbers >= 0], ends[numbers >= 0])
