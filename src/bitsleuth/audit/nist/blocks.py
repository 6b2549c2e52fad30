"""The tests that measure each block of a sequence. Numbers are sections of SP 800-22."""

import math
from functools import cache

import numpy as np

from bitsleuth.audit.nist.scores import (
    Scores,
    blocks_of,
    chi_square_tail,
    count_classes,
    fit_scores,
    scores,
)
from bitsleuth.core.arrays import Array, Bytes
from bitsleuth.kernels.nist import find_complexities, find_ranks, measure_runs

MATRIX_SIDE = 32
OVERLAPPING_BLOCK_BITS = 1032

_OVERLAPPING_ONES = 9
# Section 3.8 gives these. NIST's program still uses the older Poisson approximation.
_OVERLAPPING_CHANCES = np.array([0.364091, 0.185659, 0.139381, 0.100571, 0.070432, 0.139865])
# The least sequence length, then the block length, the shortest class and the number of classes.
_RUN_CLASSES = ((750_000, 10_000, 10, 7), (6272, 128, 4, 6), (0, 8, 1, 4))
_PRINTED_RUN_CHANCES = {10_000: np.array([0.0882, 0.2092, 0.2483, 0.1933, 0.1208, 0.0675, 0.0727])}
_COMPLEXITY_CHANCES = 1 / np.array([96, 32, 8, 2, 4, 16, 48])
# NIST's program drops a digit from 0.010417, and the published p-values depend on that.
_PRINTED_COMPLEXITY_CHANCES = np.array([0.01047, 0.03125, 0.125, 0.5, 0.25, 0.0625, 0.020833])


def block_frequency(bits: Bytes, block_bits: int = 128) -> Scores:
    """2.2: is each block half ones?"""
    excess = 2.0 * blocks_of(bits, block_bits).sum(1, np.uint32) - block_bits
    return scores(chi_square_tail((excess**2).sum() / block_bits, len(excess)))


def _runs_of_ones(bits: Bytes, block_bits: int) -> tuple[Array, Array]:
    blocks = blocks_of(bits, block_bits)
    longest, n_full = np.empty((2, len(blocks)), np.int64)
    measure_runs(blocks, _OVERLAPPING_ONES, longest, n_full)
    return longest, n_full


@cache
def _chance_of_no_longer_run(run: int, block_bits: int) -> float:
    """Follow the chain whose state is the length of the current run."""
    step = np.eye(run + 1, k=1) / 2
    step[:, 0] = 0.5
    return float(np.linalg.matrix_power(step, block_bits)[0].sum())


def longest_run(bits: Bytes) -> Scores:
    """2.4: how long is each block's longest run of ones?"""
    _, block_bits, shortest, n_classes = next(row for row in _RUN_CLASSES if len(bits) >= row[0])
    at_most = [_chance_of_no_longer_run(shortest + n, block_bits) for n in range(n_classes - 1)]
    counts = count_classes(_runs_of_ones(bits, block_bits)[0], shortest, n_classes)
    return fit_scores(counts, np.diff([0, *at_most, 1]), _PRINTED_RUN_CHANCES.get(block_bits))


@cache
def _chance_of_rank(rank: int) -> float:
    factors = (
        (1 - 2.0 ** (row - MATRIX_SIDE)) ** 2 / (1 - 2.0 ** (row - rank)) for row in range(rank)
    )
    return math.ldexp(math.prod(factors), -((MATRIX_SIDE - rank) ** 2))


def rank(bits: Bytes) -> Scores:
    """2.5: how many 32 by 32 matrices have full rank, or one less?"""
    matrices = np.packbits(blocks_of(bits, MATRIX_SIDE**2), 1).view(np.uint32)
    ranks = np.zeros(len(matrices), np.int64)
    find_ranks(matrices, ranks)
    nearly, full = _chance_of_rank(MATRIX_SIDE - 1), _chance_of_rank(MATRIX_SIDE)
    counts = count_classes(ranks, MATRIX_SIDE - 2, 3)
    return fit_scores(counts, np.array([1 - nearly - full, nearly, full]))


@cache
def _poisson_overlapping_chances() -> Array:
    rate = (OVERLAPPING_BLOCK_BITS - _OVERLAPPING_ONES + 1) / 2 ** (_OVERLAPPING_ONES + 1)
    weights = [1.0] + [
        sum(math.comb(n - 1, k - 1) * rate**k / math.factorial(k) for k in range(1, n + 1)) / 2**n
        for n in range(1, len(_OVERLAPPING_CHANCES) - 1)
    ]
    chances = math.exp(-rate) * np.array(weights)
    return np.append(chances, 1 - chances.sum())


def overlapping_template(bits: Bytes) -> Scores:
    """2.8: how often does each block hold nine ones in a row?"""
    n_full = _runs_of_ones(bits, OVERLAPPING_BLOCK_BITS)[1]
    counts = count_classes(n_full, 0, len(_OVERLAPPING_CHANCES))
    return fit_scores(counts, _OVERLAPPING_CHANCES, _poisson_overlapping_chances())


def linear_complexity(bits: Bytes, block_bits: int = 500) -> Scores:
    """2.10: how long is the shortest shift register that makes each block?"""
    blocks = blocks_of(bits, block_bits)
    orders = np.zeros(len(blocks), np.int64)
    find_complexities(blocks, orders)
    # The standard's T, rounded to the whole number that names its class.
    excess = (-1) ** block_bits * (orders - (block_bits + 1) // 2)
    counts = count_classes(excess, -3, len(_COMPLEXITY_CHANCES))
    return fit_scores(counts, _COMPLEXITY_CHANCES, _PRINTED_COMPLEXITY_CHANCES)
