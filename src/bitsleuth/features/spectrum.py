"""Parity statistics of a bit stream, taken at every bit offset.

Huffman and entropy codes ignore byte borders, so what they leave behind shows in windows that
slide a bit at a time. For each choice of bits within a window, the spectrum says how far their
parity is from even odds. On random bytes the entries are uncorrelated with unit variance.
"""

from functools import cache

import numpy as np

from bitsleuth.core.arrays import Array, Bytes, sliding_words

WINDOW_BITS = 14
N_PARITIES = 1 << (WINDOW_BITS - 1)

_BIT_OFFSETS = np.arange(8, dtype=np.uint32)[:, None]
# Parities that span 1, 2, 3, ... bits lie in consecutive runs of 1, 1, 2, 4, ... entries.
_SPAN_STARTS = np.array([0] + [1 << span for span in range(WINDOW_BITS - 1)])
_SPAN_SIZES = np.diff(_SPAN_STARTS, append=N_PARITIES)


@cache
def _hadamard(bits: int) -> Array:
    masks = np.arange(1 << bits)
    return np.where(np.bitwise_count(masks[:, None] & masks) & 1, -1, 1).astype(np.float32)


def bit_word_counts(data: Bytes, word_bits: int) -> Array:
    """Count the words that start at each bit before the last 3 bytes, low bits first."""
    windows = (sliding_words(data, 4).copy() >> _BIT_OFFSETS) & ((1 << word_bits) - 1)
    return np.bincount(windows.ravel(), minlength=1 << word_bits)


def parity_spectrum(data: Bytes) -> Array:
    """Return the z-score of each parity, shape (N_PARITIES,), reading low bits first.

    Entry i is for the mask 2i + 1; an even mask is a shifted copy of an odd one.
    """
    counts = bit_word_counts(data, WINDOW_BITS)
    signed = (counts[0::2] - counts[1::2]).astype(np.float32)
    # The Walsh-Hadamard transform factors into two small matrix products.
    low_bits = (WINDOW_BITS - 1) // 2
    high_bits = WINDOW_BITS - 1 - low_bits
    sums = _hadamard(high_bits) @ signed.reshape(1 << high_bits, -1) @ _hadamard(low_bits)
    spectrum: Array = sums.ravel() / np.float32(np.sqrt(8 * (len(data) - 3)))
    return spectrum


def energy_by_span(spectrum: Array) -> Array:
    """Return the chi-square z-score of the parities that span 1 to WINDOW_BITS bits."""
    energy = np.add.reduceat(spectrum * spectrum, _SPAN_STARTS)
    scores: Array = (energy - _SPAN_SIZES) / np.sqrt(2 * _SPAN_SIZES)
    return scores
