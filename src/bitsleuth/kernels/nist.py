"""The counting behind SP 800-22. Bits come one to a byte, and blocks one to a row."""

import math

import numpy as np

from bitsleuth.core.arrays import Array
from bitsleuth.kernels.compiler import kernel

_LANES = 64


@kernel
def count_windows(bits: Array, counts: Array, width: int) -> None:
    """Add one to `counts` for the value of every run of `width` bits."""
    mask = (1 << width) - 1
    window = 0
    for index in range(len(bits)):
        window = (window << 1 | bits[index]) & mask
        if index >= width - 1:
            counts[window] += 1


@kernel
def measure_runs(blocks: Array, width: int, longest: Array, n_full: Array) -> None:
    """Find each block's longest run of ones, and how many windows of `width` are all ones."""
    for row in range(len(blocks)):
        run = best = full = 0
        for bit in blocks[row]:
            run = (run + 1) * bit
            best = max(best, run)
            full += run >= width
        longest[row], n_full[row] = best, full


@kernel
def walk_extremes(bits: Array) -> tuple[int, int, int]:
    """Return the lowest, highest and last level of the walk that steps up at each one."""
    level = lowest = highest = 0
    for bit in bits:
        level += 2 * bit - 1
        lowest, highest = min(lowest, level), max(highest, level)
    return lowest, highest, level


@kernel
def count_visits(bits: Array, totals: Array, cycles: Array, current: Array) -> int:
    """Count visits to the levels around zero, and return the number of cycles.

    The middle of `totals` is level zero. `cycles[level, k]` gets how many cycles visit that
    level k times, with the last column for any more. `current` is scratch, all zero.
    """
    reach = len(totals) // 2
    level = n_cycles = 0
    for index in range(len(bits)):
        level += 2 * bits[index] - 1
        if abs(level) <= reach:
            current[level + reach] += 1
        if level == 0 or index == len(bits) - 1:
            n_cycles += 1
            for state in range(len(totals)):
                totals[state] += current[state]
                cycles[state, min(current[state], cycles.shape[1] - 1)] += 1
                current[state] = 0
    return n_cycles


@kernel
def find_ranks(matrices: Array, ranks: Array) -> None:
    """Add up the rank over GF(2) of each row of words. The words are overwritten."""
    for index in range(len(matrices)):
        words = matrices[index]
        for row in range(len(words)):
            word = words[row]
            pivot = word & -word
            ranks[index] += word != 0
            for other in range(row + 1, len(words)):
                words[other] ^= word if words[other] & pivot else 0


@kernel
def sum_log_gaps(bits: Array, width: int, n_skipped: int, last_seen: Array) -> float:
    """Sum log2 of how far back each word last occurred, after the first `n_skipped` words."""
    total, product = 0.0, 1.0
    for number in range(1, len(bits) // width + 1):
        word = 0
        for index in range((number - 1) * width, number * width):
            word = word << 1 | bits[index]
        if number > n_skipped:
            # One logarithm serves for dozens of gaps.
            product *= number - last_seen[word]
            if product > 1e250:
                total, product = total + math.log2(product), 1.0
        last_seen[word] = number
    return total + math.log2(product)


@kernel
def find_complexities(blocks: Array, orders: Array) -> None:
    """Find each block's linear complexity, into `orders`, which is all zero.

    This is Berlekamp-Massey on 64 blocks at once, each in one bit of every word.
    """
    length = blocks.shape[1]
    for first in range(0, len(blocks), _LANES):
        n_lanes = min(_LANES, len(blocks) - first)
        backwards = np.zeros(length, np.int64)
        for lane in range(n_lanes):
            block = blocks[first + lane]
            for index in range(length):
                backwards[length - 1 - index] |= np.int64(block[index]) << lane
        # Moving the start of a view down by one multiplies the fallback polynomial by x.
        taps, fallbacks = np.zeros(length + 1, np.int64), np.zeros(length + 1, np.int64)
        taps[0] = fallbacks[length] = -1
        for position in range(length):
            history = backwards[length - 1 - position :]
            fallback = fallbacks[length - 1 - position :]
            missed = 0
            for lag in range(len(history)):
                missed ^= taps[lag] & history[lag]
            grown = 0
            for lane in range(n_lanes):
                order = orders[first + lane]
                grows = missed >> lane & (2 * order <= position)
                orders[first + lane] += grows * (position + 1 - 2 * order)
                grown |= grows << lane
            for lag in range(len(fallback)):
                tap, spare = taps[lag], fallback[lag]
                taps[lag] = tap ^ spare & missed
                fallback[lag] = spare ^ (spare ^ tap) & grown
