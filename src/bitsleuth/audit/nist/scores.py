"""What a test makes of one sequence, and the tail probabilities that the tests share."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import erfc, gammaincc, kl_div

from bitsleuth.core.arrays import Array, Bytes


class Scores(NamedTuple):
    """Two p-values for each of a test's statistics.

    Attributes
    ----------
    standard
        As NIST's program computes them.
    refined
        From the same counts, without the approximations that make good data fail in the far
        tails or over many sequences. The verdict rests on these.
    """

    standard: Array
    refined: Array


def scores(standard: ArrayLike, refined: ArrayLike | None = None) -> Scores:
    """Return the scores as arrays. Without `refined`, the standard's values need no repair."""
    return Scores(np.atleast_1d(standard), np.atleast_1d(standard if refined is None else refined))


def blocks_of(bits: Bytes, block_bits: int) -> Bytes:
    """View the whole blocks as rows. The standard discards the rest."""
    return bits[: len(bits) - len(bits) % block_bits].reshape(-1, block_bits)


def normal_tails(z: ArrayLike) -> Array:
    """Return the chance that a standard normal is further from zero than `z`."""
    return np.asarray(erfc(np.abs(z) / math.sqrt(2)))


def chi_square_tail(statistic: ArrayLike, degrees: float) -> Array:
    """Return the upper tail. A statistic that rounding took below zero counts as zero."""
    return np.asarray(gammaincc(degrees / 2, np.maximum(statistic, 0) / 2))


def pearson_tail(counts: Array, chances: Array) -> Array:
    """Return the p-value of Pearson's chi-square, for classes along the last axis."""
    expected = counts.sum(-1, keepdims=True) * chances
    return chi_square_tail(((counts - expected) ** 2 / expected).sum(-1), counts.shape[-1] - 1)


def fit_scores(counts: Array, chances: Array, printed_chances: Array | None = None) -> Scores:
    """Score counts of classes, along the last axis, against their true `chances`.

    NIST uses Pearson's statistic, whose tail is far too light when a class is rare, and for some
    tests `printed_chances` that are slightly wrong. The refined value is the likelihood ratio,
    with Williams's correction for small counts.
    """
    total, degrees = counts.sum(-1), counts.shape[-1] - 1
    ratio = 2 * kl_div(counts, total[..., None] * chances).sum(-1)
    excess = ((1 / chances).sum(-1) - 1) / (6 * total)
    return scores(
        pearson_tail(counts, chances if printed_chances is None else printed_chances),
        chi_square_tail(ratio / (1 + excess / degrees), degrees),
    )


def count_classes(values: Array, lowest: int, n_classes: int) -> Array:
    """Count each value from `lowest` up. The first and last classes take all beyond them."""
    return np.bincount(np.clip(values - lowest, 0, n_classes - 1), minlength=n_classes)
