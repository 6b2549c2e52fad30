"""What the first bytes of very many streams look like."""

import math

import numpy as np

from bitsleuth.core.arrays import Array, Bytes
from bitsleuth.kernels.compiler import kernel, leaf_kernel

N_LANES = 16

_MAX_LAG = 64
_PRICED_BYTES = 256
# Bytes of compressed data coincide a little more often than random ones.
_CHANCE_OF_EQUAL = 1.6 / 256


@leaf_kernel
def _excess_bits(count: int, trials: int, chance: float) -> float:
    """Chernoff's bound on so many successes, for a share above `chance`."""
    share = count / trials
    bits = count * math.log2(share / chance)
    if count < trials:
        bits += (trials - count) * math.log2((1 - share) / (1 - chance))
    return bits


@leaf_kernel
def _period_bits(head: Bytes) -> float:
    """A repeating key leaves bytes one period apart as alike as they were in the plaintext."""
    best = 0.0
    for lag in range(1, min(_MAX_LAG, len(head) // 3) + 1):
        early, late = head[:-lag], head[lag:]
        n_equal = n_flips = np.uint16(0)
        for place in range(len(early)):
            # Narrow sums let the loop take many bytes a step. Plain records are full of zeros.
            first, second = early[place], late[place]
            n_equal = np.uint16(n_equal + ((first == second) & (first != 0)))
            n_flips = np.uint16(n_flips + (np.uint8(first ^ second) >> 7))
        trials = len(early)
        if 50 * n_equal > trials:
            best = max(best, _excess_bits(int(n_equal), trials, _CHANCE_OF_EQUAL))
        if 7 * n_flips < trials:
            best = max(best, _excess_bits(trials - int(n_flips), trials, 0.5))
    return best


@kernel
def measure_heads(
    data: Bytes, starts: Array, ends: Array, pair_costs: Array, costs: Array, period_bits: Array
) -> None:
    """Fill in each head's mean cost a byte under every model, and its evidence of a period.

    `pair_costs` has shape (65536, N_LANES), and `costs` (heads, N_LANES). Heads are under 64 KiB.
    """
    totals = np.empty(N_LANES, np.int32)
    for number in range(len(starts)):
        head = data[starts[number] : ends[number]]
        n_pairs = min(len(head), _PRICED_BYTES) - 1
        totals[:] = 0
        for place in range(n_pairs):
            pair = np.uint32(head[place]) << 8 | np.uint32(head[place + 1])
            for lane in range(N_LANES):
                totals[lane] += pair_costs[pair, lane]
        for lane in range(N_LANES):
            costs[number, lane] = totals[lane] / max(n_pairs, 1)
        period_bits[number] = _period_bits(head)
