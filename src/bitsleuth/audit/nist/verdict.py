"""One error budget for every p-value of every sequence.

Each statistic gets an equal share (Bonferroni), which holds however the tests depend on each
other. Over many sequences that share is split between three checks. Even the refined p-values are
not exactly uniform, and enough sequences would show it, so each check allows them a stated error.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import bdtr

from bitsleuth.audit.nist.result import Check, Finding
from bitsleuth.audit.nist.tally import LEVELS, PASS_LEVEL, Tally

# A refined p-value may be under a small level up to this many times as often as the level says.
TAIL_ALLOWANCE = 2
# The same, at the standard's level of 0.01.
PASS_ALLOWANCE = 1.6

# The check, the row of the statistic, the chance of so much evidence, and what was seen.
_Evidence = tuple[Check, int, float, str]


def uniformity_allowance(sequence_bits: int) -> float:
    """Return how far the share of refined p-values under a level may be from that level.

    Short sequences give counts with few possible values, so their p-values come in steps.
    """
    return 0.02 + 6 / math.sqrt(sequence_bits)


def _extreme(tally: Tally) -> _Evidence:
    row = int(tally.lowest.argmin())
    start_bit, n_bits = tally.lowest_span[row]
    lowest = float(tally.lowest[row])
    # The tails are sums of terms near 1, or underflow.
    size = f"of {lowest:.1e}" if lowest > 1e-15 else "under 1e-15"
    seen = f"bits {start_bit:,} to {start_bit + n_bits - 1:,} have a refined p-value {size}"
    return "extreme", row, lowest * TAIL_ALLOWANCE * tally.n_tried, seen


def _proportion(tally: Tally) -> _Evidence:
    n = tally.n_sequences
    row = int(tally.n_refined_below[:, 0].argmax())
    n_failed = int(tally.n_refined_below[row, 0])
    chance = float(bdtr(n - n_failed, n, 1 - PASS_LEVEL * PASS_ALLOWANCE))
    seen = f"{n_failed:,} of {n:,} sequences have a refined p-value under {PASS_LEVEL}"
    return "proportion", row, chance, seen


def _uniformity(tally: Tally, sequence_bits: int) -> _Evidence:
    n, n_below, levels = tally.n_sequences, tally.n_refined_below[:, 1:], LEVELS[1:]
    allowance = uniformity_allowance(sequence_bits)
    too_few = bdtr(n_below, n, np.maximum(levels - allowance, 0))
    too_many = bdtr(n - n_below, n, np.maximum(1 - levels - allowance, 0))
    chances = np.minimum(too_few, too_many)
    row, column = divmod(int(chances.argmin()), len(levels))
    seen = (
        f"{n_below[row, column]:,} of {n:,} sequences have a refined p-value under "
        f"{levels[column]:.1f}, where about {n * levels[column]:,.0f} should"
    )
    return "uniformity", row, float(chances[row, column]) * 2 * len(levels), seen


def _strongest(tallies: Sequence[Tally], sequence_bits: int) -> Iterator[Finding]:
    n_statistics = sum(len(tally.test.labels) for tally in tallies)
    for tally in tallies:
        evidence = [_extreme(tally)]
        if tally.n_sequences > 1:
            evidence += [_proportion(tally), _uniformity(tally, sequence_bits)]
        check, row, chance, seen = min(evidence, key=lambda each: each[2])
        name, label = tally.test.name, tally.test.labels[row]
        subject = f"{name} ({label})" if label else name
        corrected = chance * len(evidence) * n_statistics
        yield Finding(name, label, check, corrected, f"{subject}: {seen}")


def find_leaks(tallies: Sequence[Tally], sequence_bits: int, alpha: float) -> list[Finding]:
    """Return the tests that fail, strongest first. Good data has any with chance under `alpha`."""
    candidates = _strongest([tally for tally in tallies if tally.n_tried], sequence_bits)
    return sorted(
        (each for each in candidates if each.p_value <= alpha), key=lambda each: each.p_value
    )
