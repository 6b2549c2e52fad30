"""Evidence against randomness, in bits.

A value of b means that uniform random bytes reach it with chance at most 2**-b. The binomial
and histogram bounds hold at every length, where a chi-square tail would mislead on short inputs.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from bitsleuth.core.arrays import Array

_TINY = 1e-300
# Dirichlet concentrations, from a few dominant values to a faint skew.
_CONCENTRATIONS = [4.0**power for power in range(-3, 9)]


def deviation_bits(hits: ArrayLike, trials: ArrayLike, chance: float) -> Array:
    """Return Chernoff's bound on a binomial count this far out, on its own side of the mean."""
    n_hits, n_trials = np.asarray(hits, np.float64), np.asarray(trials, np.float64)
    bits: Array = np.zeros(())
    for count, share in ((n_hits, chance), (n_trials - n_hits, 1 - chance)):
        bits = bits + count * (np.log2(count + _TINY) - np.log2(n_trials * share + _TINY))
    return bits


def excess_bits(hits: ArrayLike, trials: ArrayLike, chance: float) -> Array:
    """Return `deviation_bits` where there are too many hits, and 0 elsewhere."""
    is_excess = np.asarray(hits) > np.asarray(trials) * chance
    bits: Array = deviation_bits(hits, trials, chance) * is_excess
    return bits


def poisson_bits(count: int, expected: float) -> float:
    """Return Chernoff's bound on so many rare events."""
    if count <= expected:
        return 0.0
    return (count * math.log(count / expected) - count + expected) / math.log(2)


def histogram_bits(counts: Array) -> float:
    """Return the bits that an adaptive code saves on a histogram, against equal chances."""
    n_cells, total = len(counts), int(counts.sum())
    values, repeats = (part.tolist() for part in np.unique(counts, return_counts=True))

    def saved_nats(prior: float) -> float:
        cells = sum(
            n * math.lgamma(prior + value) for value, n in zip(values, repeats, strict=True)
        )
        whole = math.lgamma(n_cells * prior + total) - math.lgamma(n_cells * prior)
        return float(cells - n_cells * math.lgamma(prior) - whole + total * math.log(n_cells))

    best = max(map(saved_nats, _CONCENTRATIONS)) / math.log(2)
    return max(best - math.log2(len(_CONCENTRATIONS)), 0.0)
