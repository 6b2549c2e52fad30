"""The gradient of a feed-forward network, and the RPROP update.

Samples are columns, so that every elementwise pass is a long one.
"""

import numpy as np

from bitsleuth.core.arrays import Array
from bitsleuth.kernels.compiler import kernel, summing_kernel
from bitsleuth.kernels.products import add_correlation, add_product

# Riedmiller and Braun's constants.
_GROWTH, _SHRINKAGE = np.float32(1.2), np.float32(0.5)
_LEAST_STEP, _GREATEST_STEP = np.float32(1e-6), np.float32(50)

_ZERO, _ONE = np.float32(0), np.float32(1)
# Less likely classes count as this likely, which keeps slow subnormal numbers out of gradients.
_LEAST_LOG_ODDS = np.float32(-24)
_SQUARINGS = 6
_TAYLOR = tuple(np.float32(1 / factorial) for factorial in (720, 120, 24, 6, 2, 1, 1))


@summing_kernel
def _exp(value: np.float32) -> np.float32:
    """Return e**value to five digits, in plain products that the compiler can vectorise."""
    small, power = max(value, _LEAST_LOG_ODDS) * np.float32(1 / 2**_SQUARINGS), _ZERO
    for coefficient in _TAYLOR:
        power = power * small + coefficient
    for _ in range(_SQUARINGS):
        power *= power
    return power


@summing_kernel
def _total(values: Array) -> np.float32:
    total = _ZERO
    for at in range(len(values)):
        total += values[at]
    return total


@summing_kernel
def to_errors(logits: Array, targets: Array) -> float:
    """Turn logits (classes, samples) into the gradient of the cross-entropy, in place.

    A sample whose targets are all 0 is padding, and gets no gradient. Returns the summed squared
    error of the probabilities.
    """
    n_classes, n_samples = logits.shape
    peaks = logits[0].copy()
    totals, counts = np.zeros(n_samples, np.float32), np.zeros(n_samples, np.float32)
    for row in range(1, n_classes):
        for at in range(n_samples):
            peaks[at] = max(peaks[at], logits[row, at])
    for row in range(n_classes):
        for at in range(n_samples):
            logits[row, at] = _exp(logits[row, at] - peaks[at])
        for at in range(n_samples):
            totals[at] += logits[row, at]
            counts[at] += targets[row, at]
    for at in range(n_samples):
        counts[at] /= totals[at]
    error = _ZERO
    for row in range(n_classes):
        for at in range(n_samples):
            logits[row, at] = logits[row, at] * counts[at] - targets[row, at]
            error += logits[row, at] * logits[row, at]
    return float(error)


@summing_kernel
def _layer(flat: Array, sizes: Array, depth: int) -> tuple[Array, Array]:
    start = 0
    for below in range(depth):
        start += (sizes[below] + 1) * sizes[below + 1]
    n_in, n_out = sizes[depth], sizes[depth + 1]
    end = start + n_out * n_in
    return flat[start:end].reshape(n_out, n_in), flat[end : end + n_out]


@summing_kernel
def _forward(matrix: Array, biases: Array, below: Array, above: Array, is_hidden: bool) -> None:
    for unit in range(len(above)):
        above[unit].fill(biases[unit])
    add_product(matrix, below, above)
    if is_hidden:
        flat = above.reshape(-1)
        for at in range(len(flat)):
            flat[at] = max(flat[at], _ZERO)


@summing_kernel
def _backward(matrix: Array, blame: Array, below: Array, passed: Array) -> None:
    flat, active = passed.reshape(-1), below.reshape(-1)
    flat.fill(0)
    add_product(matrix.T.copy(), blame, passed)
    for at in range(len(flat)):
        flat[at] *= _ONE if active[at] > 0 else _ZERO


@summing_kernel
def network_slope(
    weights: Array, sizes: Array, blocks: Array, targets: Array, room: Array, out: Array
) -> float:
    """Write the gradient over some blocks of samples to `out`, and return their squared error.

    Parameters
    ----------
    weights
        For each layer in turn, a matrix (outputs, inputs) and then its biases.
    sizes
        The units at each level, from the features to the classes. Hidden ones are ReLUs. Each
        size is made a multiple of TILE by units whose weights are all 0.
    blocks, targets
        Shapes (blocks, sizes[0], samples) and (blocks, classes, samples).
    room
        Shape (2, layers, the most units, samples), for each layer's outputs and their blame.
    """
    levels, blames, last = room[0], room[1], len(sizes) - 2
    error = 0.0
    out.fill(0)
    for number in range(len(blocks)):
        for depth in range(last + 1):
            below = levels[depth - 1, : sizes[depth]] if depth else blocks[number]
            above = (levels if depth < last else blames)[depth, : sizes[depth + 1]]
            matrix, biases = _layer(weights, sizes, depth)
            _forward(matrix, biases, below, above, depth < last)
        error += to_errors(blames[last, : targets.shape[1]], targets[number])
        for depth in range(last, -1, -1):
            below = levels[depth - 1, : sizes[depth]] if depth else blocks[number]
            blame = blames[depth, : sizes[depth + 1]]
            matrix, biases = _layer(out, sizes, depth)
            add_correlation(blame, below, matrix)
            for unit in range(len(blame)):
                biases[unit] += _total(blame[unit])
            if depth:
                matrix, _ = _layer(weights, sizes, depth)
                _backward(matrix, blame, below, blames[depth - 1, : sizes[depth]])
    return error


@kernel
def resilient_update(weights: Array, gradient: Array, steps: Array, moves: Array) -> None:
    """Take one step of RPROP with backtracking. `moves` has what was last taken off each weight."""
    for at in range(len(weights)):
        sign = np.sign(gradient[at])
        if sign * moves[at] < 0:
            # The last move jumped a minimum, so it is undone.
            steps[at] = max(steps[at] * _SHRINKAGE, _LEAST_STEP)
            weights[at] += moves[at]
            moves[at] = 0
        else:
            if sign * moves[at] > 0:
                steps[at] = min(steps[at] * _GROWTH, _GREATEST_STEP)
            moves[at] = sign * steps[at]
            weights[at] -= moves[at]
