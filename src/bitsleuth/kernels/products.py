"""Products of a small matrix with a few hundred samples, four rows by four at a time.

BLAS repacks its operands at each call, which on thin products costs more than the sums do.
Every matrix has a multiple of TILE rows, and samples are columns.
"""

import numpy as np

from bitsleuth.core.arrays import Array
from bitsleuth.kernels.compiler import summing_kernel

TILE = 4

Four = tuple[np.float32, np.float32, np.float32, np.float32]

_ZERO = np.float32(0)


@summing_kernel
def _four(row: Array, start: int) -> Four:
    return row[start], row[start + 1], row[start + 2], row[start + 3]


@summing_kernel
def _plus_dot(total: np.float32, left: Four, right: Four) -> np.float32:
    return total + left[0] * right[0] + left[1] * right[1] + left[2] * right[2] + left[3] * right[3]


@summing_kernel
def _plus_scaled(totals: Four, factor: np.float32, values: Four) -> Four:
    return (
        totals[0] + factor * values[0],
        totals[1] + factor * values[1],
        totals[2] + factor * values[2],
        totals[3] + factor * values[3],
    )


@summing_kernel
def add_product(weights: Array, inputs: Array, out: Array) -> None:
    """out += weights @ inputs"""
    for top in range(0, len(out), TILE):
        a, b, c, d = out[top], out[top + 1], out[top + 2], out[top + 3]
        for left in range(0, len(inputs), TILE):
            for_a, for_b = _four(weights[top], left), _four(weights[top + 1], left)
            for_c, for_d = _four(weights[top + 2], left), _four(weights[top + 3], left)
            p, q, r, s = inputs[left], inputs[left + 1], inputs[left + 2], inputs[left + 3]
            for at in range(inputs.shape[1]):
                values = p[at], q[at], r[at], s[at]
                a[at] = _plus_dot(a[at], for_a, values)
                b[at] = _plus_dot(b[at], for_b, values)
                c[at] = _plus_dot(c[at], for_c, values)
                d[at] = _plus_dot(d[at], for_d, values)


@summing_kernel
def add_correlation(outputs: Array, inputs: Array, out: Array) -> None:
    """out += outputs @ inputs.T"""
    for top in range(0, len(outputs), TILE):
        a, b, c, d = outputs[top], outputs[top + 1], outputs[top + 2], outputs[top + 3]
        for left in range(0, len(inputs), TILE):
            of_a = of_b = of_c = of_d = _ZERO, _ZERO, _ZERO, _ZERO
            p, q, r, s = inputs[left], inputs[left + 1], inputs[left + 2], inputs[left + 3]
            for at in range(inputs.shape[1]):
                values = p[at], q[at], r[at], s[at]
                of_a, of_b = _plus_scaled(of_a, a[at], values), _plus_scaled(of_b, b[at], values)
                of_c, of_d = _plus_scaled(of_c, c[at], values), _plus_scaled(of_d, d[at], values)
            for column in range(TILE):
                out[top, left + column] += of_a[column]
                out[top + 1, left + column] += of_b[column]
                out[top + 2, left + column] += of_c[column]
                out[top + 3, left + column] += of_d[column]
