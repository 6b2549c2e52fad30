"""Cutting two unbroken files into records, when their length was not given."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bitsleuth.audit.betting import strongest
from bitsleuth.core.arrays import Bytes
from bitsleuth.core.limits import KIB
from bitsleuth.readers.ciphertexts import Ciphertexts, in_records

DEFAULT_RECORD_BYTES = 64

_MAX_GUESSED_BYTES = 4 * KIB
_MAX_TRIED_BYTES = 256 * KIB
# So much that alike files all but never suggest a length.
_GUESS_BITS = 20


def _contrast_bits(first: Bytes, second: Bytes, size: int) -> float:
    left, right = (np.unpackbits(each[: len(each) // size * size]) for each in (first, second))
    wins, differing = (
        each.reshape(-1, 8 * size).sum(axis=0) for each in (left > right, left != right)
    )
    return strongest(wins, differing, 0.5).bits


def cut_alike(sets: Sequence[Ciphertexts]) -> list[Ciphertexts]:
    """Return the sets with each unbroken one in records.

    The first quarter of two files may suggest a length, and then has no part in the audit.
    """
    unbroken = [np.asarray(each.samples) for each in sets if each.is_unbroken]
    size, start, note = DEFAULT_RECORD_BYTES, 0, "; give --record-bytes if that is wrong"
    if len(unbroken) == 1:
        known = next(each.samples for each in sets if not each.is_unbroken)
        size = (len(known) and len(np.ravel(list(known[0])))) or size
    elif unbroken:
        common = math.gcd(*map(len, unbroken))
        n_tried = min(min(map(len, unbroken)) // 4, _MAX_TRIED_BYTES)
        heads = [each[:n_tried] for each in unbroken]
        sizes = [n for n in range(2, min(_MAX_GUESSED_BYTES, n_tried) + 1) if common % n == 0]
        bits = {each: _contrast_bits(heads[0], heads[1], each) for each in sizes}
        best = max(bits, key=lambda each: bits[each], default=size)
        if bits.get(best, 0) >= _GUESS_BITS and size % best:
            size, start = best, -(-n_tried // best) * best
            note = f", a length that the first {start:,} bytes suggested and were spent on"
    return [
        in_records(
            replace(each, samples=each.samples[start:]),
            size,
            f"cut into records of {size:,} bytes{note}",
        )
        if each.is_unbroken
        else each
        for each in sets
    ]
