"""Linear recurrences over GF(2). Bit i of a `taps` integer is the term i places back."""

from collections.abc import Iterable, Sequence

import numpy as np

from bitsleuth.core.arrays import Array


def berlekamp_massey(
    bits: Iterable[int], max_order: int, confirmations: int
) -> tuple[int, int] | None:
    """Find the shortest recurrence that goes on to predict `confirmations` bits in a row.

    Returns
    -------
    taps, end
        The recurrence, with bit 0 set, and how many bits were read. None if there is none of
        order up to `max_order`.
    """
    taps = fallback = 1
    order = history = 0
    last_miss = -1
    for position, bit in enumerate(bits):
        history = history << 1 | bit
        fallback <<= 1
        if (history & taps).bit_count() & 1:
            last_miss = position
            if 2 * order <= position:
                taps, fallback = taps ^ fallback, taps
                order = position + 1 - order
                if order > max_order:
                    return None
            else:
                taps ^= fallback
        elif position - last_miss >= confirmations and position + 1 >= 2 * order + confirmations:
            return taps, position + 1
    return None


def lags_of(taps: int) -> list[int]:
    """Return how far back each term of a recurrence lies."""
    return [lag for lag in range(1, taps.bit_length()) if taps >> lag & 1]


def _continue(seed: Array, lags: Sequence[int], length: int) -> Array:
    terms = np.zeros((max(length, len(seed)), *seed.shape[1:]), seed.dtype)
    terms[: len(seed)] = seed
    known, spacing = len(seed), 1
    while known < length:
        # Squaring a polynomial over GF(2) doubles every lag, so each pass can fill more.
        while 2 * spacing * max(lags) <= known:
            spacing *= 2
        new = terms[known : known + spacing * min(lags)]
        for lag in lags:
            new ^= terms[known - spacing * lag :][: len(new)]
        known += len(new)
    return terms[:length]


def extend(seed: Array, taps: int, start: int, length: int) -> Array:
    """Return terms 0 to `length` of the sequence that has `seed` at `start`.

    Terms run along the first axis and may be bits, bytes or rows of bytes.
    """
    lags = lags_of(taps)
    order = lags[-1]
    mirrored = [order - lag for lag in (0, *lags[:-1])]
    up_to_seed = _continue(seed[::-1], mirrored, start + len(seed))[::-1]
    return _continue(up_to_seed, lags, length)


def combination_for(vectors: Sequence[int], target: int) -> int | None:
    """Return a mask of the `vectors` whose XOR is `target`, or None if none gives it."""
    pivots: dict[int, tuple[int, int]] = {}

    def reduce(vector: int, mask: int) -> tuple[int, int]:
        while pivot := pivots.get(vector.bit_length()):
            vector, mask = vector ^ pivot[0], mask ^ pivot[1]
        return vector, mask

    for index, vector in enumerate(vectors):
        rest, mask = reduce(vector, 1 << index)
        if rest:
            pivots[rest.bit_length()] = rest, mask
    rest, mask = reduce(target, 0)
    return None if rest else mask
