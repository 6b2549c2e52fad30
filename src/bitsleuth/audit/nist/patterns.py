"""The tests that count patterns of several bits. Numbers are sections of SP 800-22."""

import math
from functools import cache

import numpy as np
from scipy.special import kl_div

from bitsleuth.audit.nist.scores import Scores, blocks_of, chi_square_tail, normal_tails, scores
from bitsleuth.core.arrays import Array, Bytes
from bitsleuth.kernels.nist import count_windows, sum_log_gaps

TEMPLATE_BITS = 9

# The mean and variance of log2 of a gap, for each word length that our longest sequence reaches.
_MAURER_MOMENTS = {
    6: (5.2177052, 2.954),
    7: (6.1962507, 3.125),
    8: (7.1836656, 3.238),
    9: (8.1764248, 3.311),
    10: (9.1723243, 3.356),
    11: (10.170032, 3.384),
    12: (11.168765, 3.401),
}
# Maurer's formula for the standard deviation is a heuristic, and up to this much too small.
_MAURER_SHORTFALL = 1.04


@cache
def aperiodic_templates(width: int) -> tuple[int, ...]:
    """Return the patterns that cannot overlap themselves, in the order of NIST's lists."""
    return tuple(
        pattern
        for pattern in range(1 << width)
        if all(pattern >> (width - n) != pattern % (1 << n) for n in range(1, width))
    )


def non_overlapping_template(bits: Bytes, width: int = TEMPLATE_BITS, n_blocks: int = 8) -> Scores:
    """2.7: how often does each block hold each aperiodic pattern?"""
    block_bits = len(bits) // n_blocks
    counts = np.zeros((n_blocks, 1 << width), np.int64)
    # These patterns cannot overlap, so there is no need to skip past a match.
    for block, row in zip(blocks_of(bits, block_bits), counts, strict=False):
        count_windows(block, row, width)
    counts = counts[:, aperiodic_templates(width)]
    mean = (block_bits - width + 1) / 2**width
    variance = block_bits * (1 / 2**width - (2 * width - 1) / 4**width)
    # The counts are skewed like Poisson's, which its deviance allows for.
    deviance = 2 * kl_div(counts, mean).sum(0) * (mean / variance) / (1 + 1 / (6 * mean))
    return scores(
        chi_square_tail(((counts - mean) ** 2).sum(0) / variance, n_blocks),
        chi_square_tail(deviance, n_blocks),
    )


def universal(bits: Bytes) -> Scores:
    """2.9: Maurer's test. How far back did each word last occur?"""
    width = max(width for width in _MAURER_MOMENTS if len(bits) >= 1010 * width << width)
    n_skipped = 10 << width
    n_words = len(bits) // width - n_skipped
    total = sum_log_gaps(bits, width, n_skipped, np.zeros(1 << width, np.int64))
    mean, variance = _MAURER_MOMENTS[width]
    factor = 0.7 - 0.8 / width + (4 + 32 / width) * n_words ** (-3 / width) / 15
    z = (total / n_words - mean) / (factor * math.sqrt(variance / n_words))
    return scores(normal_tails(z), normal_tails(z / _MAURER_SHORTFALL))


def _circular_counts(bits: Bytes, width: int) -> Array:
    counts = np.zeros(1 << width, np.int64)
    count_windows(np.concatenate([bits, bits[: width - 1]]), counts, width)
    return counts


def _shortened(counts: Array) -> Array:
    """Return the counts of the patterns that are one bit shorter."""
    return np.asarray(counts[::2] + counts[1::2])


def serial(bits: Bytes, width: int = 16) -> Scores:
    """2.11: is every pattern of `width` bits equally common?"""
    counts = _circular_counts(bits, width)
    squares = []
    for _ in range(3):
        expected = len(bits) / len(counts)
        squares.append(((counts - expected) ** 2).sum() / expected)
        counts = _shortened(counts)
    first, second = squares[0] - squares[1], squares[0] - 2 * squares[1] + squares[2]
    return scores(
        [chi_square_tail(first, 2 ** (width - 1)), chi_square_tail(second, 2 ** (width - 2))]
    )


def approximate_entropy(bits: Bytes, width: int = 10) -> Scores:
    """2.12: do `width` bits say anything about the next?"""
    counts = _circular_counts(bits, width + 1)
    # This equals the standard's 2n(ln 2 - ApEn), without subtracting two near numbers.
    ratio = 2 * kl_div(counts, _shortened(counts).repeat(2) / 2).sum()
    williams = 1 + 2**width / (2 * len(bits))
    return scores(chi_square_tail(ratio, 2**width), chi_square_tail(ratio / williams, 2**width))
