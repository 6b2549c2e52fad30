"""Counting and predicting along a stream of bytes."""

import numpy as np

from bitsleuth.core.arrays import Array, Bytes
from bitsleuth.kernels.compiler import kernel, summing_kernel

CONTEXT_BITS = (8, 12, 16, 22)
WINDOW_BITS = 64

# A context's first few bits say little, so its guess starts timid.
_CONTEXT_PRIOR = 8
_MOST_COUNT = 30_000
_LEARNING_RATE = np.float32(2e-4)


@kernel
def tally_by_position(data: Bytes, phase: int, period: int, counts: Array) -> None:
    """Add to counts[position, value], where data[0] is at `phase`. Later positions have no row."""
    for value in data:
        if phase < len(counts):
            counts[phase, value] += 1
        phase = phase + 1 if phase + 1 < period else 0


@kernel
def _bet(scores: Array, guess: float, sign: float) -> None:
    scores[0] += guess * sign
    scores[1] += guess * guess
    scores[2] += guess * sign > 0
    scores[3] += guess != 0


@summing_kernel
def predict_bits(signs: Array, tables: Array, weights: Array, scores: Array) -> None:
    """Guess each of `signs` past the first WINDOW_BITS from those before, then learn from it.

    Parameters
    ----------
    signs
        Whole bytes as -1 and 1.
    tables
        Shape (contexts, cells, 2): for each context, the sum of what followed and how often.
    weights
        Shape (8, WINDOW_BITS): a linear predictor for each bit of a byte.
    scores
        Shape (contexts + 1, 4): the sums of guess times sign and of guess squared, and how many
        guesses were right and were made. The last row is the linear predictor's.
    """
    history = 0
    for at in range(len(signs)):
        sign = signs[at]
        if at >= WINDOW_BITS:
            for number, n_bits in enumerate(CONTEXT_BITS):
                # Where there is room, the place in the byte is part of the context.
                place = ((at & 7) << n_bits) & (tables.shape[1] - 1)
                cell = tables[number, place | history & ((1 << n_bits) - 1)]
                _bet(scores[number], cell[0] / (cell[1] + _CONTEXT_PRIOR), sign)
                if cell[1] < _MOST_COUNT:
                    cell[0] += np.int16(sign)
                    cell[1] += 1
            window, own, guess = signs[at - WINDOW_BITS : at], weights[at & 7], np.float32(0)
            for lag in range(WINDOW_BITS):
                guess += own[lag] * window[lag]
            _bet(scores[-1], float(guess), sign)
            step = _LEARNING_RATE * (sign - guess)
            for lag in range(WINDOW_BITS):
                own[lag] += step * window[lag]
        history = history << 1 | (sign > 0)
