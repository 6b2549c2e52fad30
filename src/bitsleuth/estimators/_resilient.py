"""Resilient back-propagation: full-batch descent that uses only the gradient's signs."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from bitsleuth.core.arrays import Array
from bitsleuth.kernels.networks import resilient_update


def views_of(flat: Array, shapes: Sequence[tuple[int, ...]]) -> list[Array]:
    """Cut `flat` into arrays that share its memory."""
    parts = np.split(flat, np.cumsum([math.prod(shape) for shape in shapes])[:-1])
    return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]


def descend(
    weights: Array,
    slope: Callable[[], tuple[Array, float]],
    *,
    n_epochs: int,
    first_step: float,
    tol: float,
) -> list[float]:
    """Move `weights` in place by RPROP with backtracking, and return the error at each epoch.

    `slope` gives the gradient and the error at the present weights. Descent ends once the error
    is at most `tol`.
    """
    steps, moves = np.full_like(weights, first_step), np.zeros_like(weights)
    errors = []
    for _ in range(n_epochs):
        gradient, error = slope()
        errors.append(error)
        if error <= tol:
            break
        resilient_update(weights, gradient, steps, moves)
    return errors
