"""Evidence that stays valid however often it is looked at.

Each value is the log2 of a gambler's wealth in a game that is fair if the source is sound. By
Ville's inequality, that wealth ever reaches 2**b with chance at most 2**-b.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bitsleuth.core.arrays import Array

# The gambler spreads the stake over these changes in the log odds, in both directions.
_SIZES = np.array([*(2.0**power for power in range(-11, 0, 2)), 0.9, 1.6, 3, 6, 30])
_SHIFTS = np.concatenate([_SIZES, -_SIZES])
_STAKES = 2.0 ** np.arange(-14, 6)
_MOST_PLACES = 64
# A leak of the smallest advantage is proven nine times in ten.
_SIGMAS_FOR_POWER = 1.2816


class Strongest(NamedTuple):
    """The evidence over many counts, and the flat places of those that carry it, best first."""

    bits: float
    places: Array


def _log2_mean(nats: Array) -> Array:
    peak = nats.max(axis=-1)
    bits: Array = (peak + np.log(np.exp(nats - peak[..., None]).mean(axis=-1))) / math.log(2)
    return bits


def count_bits(hits: ArrayLike, trials: ArrayLike, chance: float) -> Array:
    """Return the evidence that each count does not come from trials of this chance.

    >>> count_bits([20, 40], 40, 0.5).round().tolist()
    [-1.0, 37.0]
    """
    n_hits, n_trials = (np.asarray(each, float)[..., None] for each in (hits, trials))
    return _log2_mean(n_hits * _SHIFTS - n_trials * np.log1p(chance * np.expm1(_SHIFTS)))


def strongest(hits: Array, trials: ArrayLike, chance: float) -> Strongest:
    """Return the evidence when the stake is spread over all the counts.

    Only the most extreme are added up, which can only understate it.
    """
    flat_trials = np.broadcast_to(trials, hits.shape).ravel()
    gaps = hits.ravel() - flat_trials * np.float32(chance)
    squares = gaps * gaps / np.maximum(flat_trials, 1, dtype=np.float32)
    # Sorting is slow on the many ties of a short run, so a cut comes first.
    places = np.flatnonzero(squares >= squares.max() / 2)
    places = places[np.argsort(-squares[places], kind="stable")[:_MOST_PLACES]]
    each = count_bits(hits.ravel()[places], flat_trials[places], chance)
    bits = float(np.logaddexp2.reduce(each)) - math.log2(hits.size)
    order = np.argsort(-each, kind="stable")
    # A place is named if it holds a fair part of the wealth, or would be proof by itself.
    least = min(each.max() - 3, math.log2(hits.size) + 10)
    return Strongest(bits, places[order[each[order] >= least]])


def score_bits(total: float, sum_of_squares: float) -> float:
    """Return the evidence that winnings lean above 0, where each is as likely lost as won."""
    return float(_log2_mean(_STAKES * total - _STAKES**2 * sum_of_squares / 2))


def smallest_advantage(
    outcome: Callable[[float], tuple[float, float, float]], required_bits: float, most: float
) -> float | None:
    """Return the least advantage that would be proven nine times in ten, or None if none would.

    `outcome` gives, for an advantage, the trials and the mean and variance of hits less misses.
    """

    def is_proven(advantage: float) -> bool:
        trials, mean, variance = outcome(advantage)
        lead = max(mean - _SIGMAS_FOR_POWER * math.sqrt(max(variance, 0)), 0)
        return bool(count_bits((trials + lead) / 2, trials, 0.5) >= required_bits)

    if not is_proven(most):
        return None
    low, high = 0.0, most
    while high - low > high / 200:
        middle = (low + high) / 2
        low, high = (low, middle) if is_proven(middle) else (middle, high)
    return float(f"{high:.3g}")
