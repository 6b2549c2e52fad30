"""The tests that see a sequence as steps of +1 and -1. Numbers are sections of SP 800-22."""

import math

import numpy as np
from scipy.fft import fft, rfft
from scipy.special import ndtr

from bitsleuth.audit.nist.scores import Scores, fit_scores, normal_tails, scores
from bitsleuth.core.arrays import Array, Bytes
from bitsleuth.kernels.nist import count_visits, walk_extremes

EXCURSION_LEVELS = np.array([level for level in range(-4, 5) if level])
VARIANT_LEVELS = np.array([level for level in range(-9, 10) if level])
MIN_CYCLES = 500

_REACH = 9
_VISIT_CLASSES = 6
_PEAK_SHARE = 0.05
# The count of peaks has variance n * 0.95 * 0.05 over this. The standard divides by 4.
_PEAK_VARIANCE_DIVISOR = 3.79
# Past this many standard deviations the normal density underflows.
_NORMAL_RANGE = 40


def frequency(bits: Bytes) -> Scores:
    """2.1: are there as many ones as zeros?"""
    return scores(normal_tails((2 * np.count_nonzero(bits) - len(bits)) / math.sqrt(len(bits))))


def runs(bits: Bytes) -> Scores:
    """2.3: does the bit change as often as it should?"""
    n = len(bits)
    share, n_changes = np.count_nonzero(bits) / n, np.count_nonzero(bits[1:] != bits[:-1])
    spread = 2 * share * (1 - share)
    # The standard gives 0 to an unbalanced sequence, and so to one good sequence in 16,000.
    is_balanced = spread and abs(share - 0.5) <= 2 / math.sqrt(n)
    standard = (
        normal_tails((n_changes + 1 - n * spread) / (spread * n**0.5)) if is_balanced else 0.0
    )
    return scores(standard, normal_tails((2 * n_changes - (n - 1)) / math.sqrt(n - 1)))


def _count_low_peaks(bits: Bytes, height: float) -> int:
    """Count the Fourier coefficients under `height`, in the first half of the spectrum.

    Cooley and Tukey's split into columns and rows is three times as fast as one long transform,
    since short ones fit the cache and run several at a time.
    """
    n = len(bits)
    n_rows = next(rows for rows in range(math.isqrt(n) // 8 + 1, 0, -1) if n % rows == 0)
    # Steps of a half save a pass over the data, and halve every height.
    grid = rfft(bits.reshape(n_rows, -1) - 0.5, axis=0)
    twiddles = turn = np.exp(-2j * np.pi / n * np.arange(n // n_rows))
    for row in grid[1:]:
        row *= twiddles
        twiddles = twiddles * turn
    # Coefficient k is in row k % n_rows. Real data leaves out the rows that mirror others.
    is_low = np.abs(fft(grid, overwrite_x=True)) < height / 2
    is_low = np.concatenate([is_low, is_low[n_rows - len(is_low) : 0 : -1, ::-1]])
    n_columns, n_more = divmod(n // 2, n_rows)
    return int(np.count_nonzero(is_low[:, :n_columns]) + is_low[:n_more, n_columns].sum())


def spectral(bits: Bytes) -> Scores:
    """2.6: do 5% of the Fourier coefficients pass the height that 5% should?"""
    n = len(bits)
    n_low = _count_low_peaks(bits, math.sqrt(-math.log(_PEAK_SHARE) * n))
    variance = n * _PEAK_SHARE * (1 - _PEAK_SHARE)
    return scores(
        normal_tails((n_low - (1 - _PEAK_SHARE) * n / 2) / math.sqrt(variance / 4)),
        normal_tails(
            (n_low - (1 - _PEAK_SHARE) * (n // 2)) / math.sqrt(variance / _PEAK_VARIANCE_DIVISOR)
        ),
    )


def _chance_of_straying(distance: int, n_steps: int) -> float:
    unit = distance / math.sqrt(n_steps)
    ratio = min(n_steps // distance, int(_NORMAL_RANGE / unit) + 4)
    last = (ratio - 1) // 4
    inner = 4 * np.arange(-last, last + 1)
    outer = 4 * np.arange(-last - 1, last + 1)
    inside = (ndtr((inner + 1) * unit) - ndtr((inner - 1) * unit)).sum()
    outside = (ndtr((outer + 3) * unit) - ndtr((outer + 1) * unit)).sum()
    # The series is cut short, so it can land just outside the range.
    return float(np.clip(1 - inside + outside, 0, 1))


def cumulative_sums(bits: Bytes) -> Scores:
    """2.13: how far does the walk stray, from its start and from its end?"""
    lowest, highest, last = walk_extremes(bits)
    distances = max(highest, -lowest), max(highest - last, last - lowest)
    return scores([_chance_of_straying(distance, len(bits)) for distance in distances])


def _visits(bits: Bytes) -> tuple[int, Array, Array]:
    totals = np.zeros(2 * _REACH + 1, np.int64)
    cycles = np.zeros((len(totals), _VISIT_CLASSES), np.int64)
    return count_visits(bits, totals, cycles, totals.copy()), totals, cycles


def random_excursions(bits: Bytes, min_cycles: int = MIN_CYCLES) -> Scores | None:
    """2.14: how often does each cycle visit the levels near zero? None with too few cycles."""
    n_cycles, _, cycles = _visits(bits)
    if n_cycles < min_cycles:
        return None
    escape = 1 / (2 * np.abs(EXCURSION_LEVELS))[:, None]
    at_least = escape * (1 - escape) ** np.arange(_VISIT_CLASSES - 1)
    chances = -np.diff(at_least, prepend=1, append=0)
    return fit_scores(cycles[EXCURSION_LEVELS + _REACH], chances)


def random_excursions_variant(bits: Bytes, min_cycles: int = MIN_CYCLES) -> Scores | None:
    """2.15: how often does the whole walk visit them? None with too few cycles."""
    n_cycles, totals, _ = _visits(bits)
    if n_cycles < min_cycles:
        return None
    visits, deviation = totals[VARIANT_LEVELS + _REACH], np.sqrt(4 * np.abs(VARIANT_LEVELS) - 2)
    # Visits are skewed to the right, but their square root is nearly normal.
    return scores(
        normal_tails((visits - n_cycles) / (deviation * math.sqrt(n_cycles))),
        normal_tails(2 * (np.sqrt(visits) - math.sqrt(n_cycles)) / deviation),
    )
