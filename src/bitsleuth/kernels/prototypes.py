"""Online learning of prototypes: Kohonen's map and learning vector quantisation.

Weights have shape (features, units), so that the inner loops run along units and need no sum.
"""

import math

import numpy as np

from bitsleuth.core.arrays import Array
from bitsleuth.kernels.compiler import kernel

# A neighbour that would move by less than this share of the winner's step stays where it is.
_LEAST_PULL = 1e-4


@kernel
def _winner(sample: Array, weights: Array, squares: Array) -> int:
    squares[:] = 0
    for feature in range(len(sample)):
        value, row = sample[feature], weights[feature]
        for unit in range(len(squares)):
            gap = value - row[unit]
            squares[unit] += gap * gap
    best, least = 0, squares[0]
    for unit in range(1, len(squares)):
        if squares[unit] < least:
            best, least = unit, squares[unit]
    return best


@kernel
def organise(
    samples: Array, order: Array, rates: Array, radii: Array, weights: Array, n_columns: int
) -> None:
    """For each sample in `order`, pull the winner and its neighbours on the grid towards it."""
    n_units = weights.shape[1]
    n_rows = n_units // n_columns
    squares, pulls = np.empty(n_units, np.float32), np.empty(n_units, np.float32)
    bell = np.empty(max(n_rows, n_columns), np.float32)
    for step in range(len(order)):
        sample = samples[order[step]]
        best_row, best_column = divmod(_winner(sample, weights, squares), n_columns)
        reach = int(radii[step] * math.sqrt(-2 * math.log(_LEAST_PULL)))
        for gap in range(len(bell)):
            bell[gap] = math.exp(-0.5 * (gap / radii[step]) ** 2) if gap <= reach else 0
        first, end = max(best_row - reach, 0), min(best_row + reach + 1, n_rows)
        for row in range(first, end):
            pull = rates[step] * bell[abs(row - best_row)]
            for column in range(n_columns):
                pulls[(row - first) * n_columns + column] = pull * bell[abs(column - best_column)]
        for feature in range(len(sample)):
            value, moved = sample[feature], weights[feature, first * n_columns : end * n_columns]
            for unit in range(len(moved)):
                moved[unit] += pulls[unit] * (value - moved[unit])


@kernel
def quantise(
    samples: Array, classes: Array, order: Array, rates: Array, weights: Array, owners: Array
) -> None:
    """LVQ1: move the winner towards a sample of its own class, and away from any other."""
    squares = np.empty(weights.shape[1], np.float32)
    for step in range(len(order)):
        sample = samples[order[step]]
        best = _winner(sample, weights, squares)
        pull = rates[step] if owners[best] == classes[order[step]] else -rates[step]
        for feature in range(len(sample)):
            weights[feature, best] += pull * (sample[feature] - weights[feature, best])
