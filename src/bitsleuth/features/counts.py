"""Counts of bytes, coincidences and repeats."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bitsleuth.core.arrays import Array, Bytes, sliding_words
from bitsleuth.core.limits import KIB

# The chi-square of random bytes has mean 255, and passes this about once in 100,000.
MAX_FLAT_CHI_SQUARE = 365

# Shape (256, 8): the bits of each byte value, lowest first.
BIT_OF_VALUE = np.arange(256)[:, None] >> np.arange(8) & 1

# bincount widens its input to 8 bytes an item, so long inputs go through the cache in pieces.
_PIECE_BYTES = 64 * KIB


def byte_counts(data: Bytes) -> Array:
    """Return the histogram, shape (256,)."""
    counts = np.bincount(data[:_PIECE_BYTES], minlength=256)
    for start in range(_PIECE_BYTES, len(data), _PIECE_BYTES):
        counts += np.bincount(data[start : start + _PIECE_BYTES], minlength=256)
    return counts


def row_counts(rows: Array, n_values: int = 256) -> Array:
    """Return the histogram of each row, shape (rows, n_values)."""
    cells = rows + np.arange(len(rows))[:, None] * n_values
    return np.bincount(cells.ravel(), minlength=len(rows) * n_values).reshape(-1, n_values)


def entropy_bits(counts: Array) -> float:
    """Return the Shannon entropy of a histogram, in bits a symbol."""
    shares = counts[counts > 0] / counts.sum()
    return abs(float(shares @ np.log2(shares)))


def chi_square(counts: Array) -> float:
    """Return Pearson's statistic against equal counts."""
    total = int(counts.sum())
    return float(counts @ counts) * len(counts) / total - total


def chi_square_sigmas(counts: Array) -> float:
    """Return how many standard deviations `chi_square` lies above its mean on random data."""
    return (chi_square(counts) - (len(counts) - 1)) / math.sqrt(2 * (len(counts) - 1))


def coincidences(data: Bytes, max_lag: int) -> tuple[Array, Array]:
    """Count the bytes equal to the one 1, 2, ... `max_lag` places on.

    Returns
    -------
    matches, comparisons
        Each of shape (max_lag,).
    """
    width = -(-len(data) // 8) * 8
    # The two paddings equal neither a byte nor each other.
    first = np.full(width, -1, np.int16)
    later = np.full(width + max_lag, -2, np.int16)
    first[: len(data)] = later[: len(data)] = data
    equal = sliding_window_view(later[1:], width) == first
    matches = np.bitwise_count(equal.view(np.uint64)).sum(axis=1, dtype=np.int64)
    return matches, np.maximum(len(data) - np.arange(1, max_lag + 1), 0)


def count_duplicates(values: Array) -> int:
    """Count the values that equal an earlier one."""
    ordered = np.sort(values)
    return int(np.count_nonzero(ordered[1:] == ordered[:-1]))


def count_repeated_words(data: Bytes, word_bytes: int) -> int:
    """Count the offsets whose word of 2, 4 or 8 bytes also starts at an earlier offset."""
    return count_duplicates(sliding_words(data, word_bytes))
