"""Resilient back-propagation: full-batch descent that uses only the gradient's signs."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np

from bitsleuth.core.arrays import Array
from bitsleuth.core.parallel import n_cores, single_threaded_algebra

# Riedmiller and Braun's constants.
_GROWTH, _SHRINKAGE = np.float32(1.2), np.float32(0.5)
_LEAST_STEP, _GREATEST_STEP = 1e-6, 50.0
# Less likely classes count as this likely, which keeps slow subnormal numbers out of gradients.
_LEAST_LOG_ODDS = -30


def views_of(flat: Array, shapes: Sequence[tuple[int, ...]]) -> list[Array]:
    """Cut `flat` into arrays that share its memory."""
    parts = np.split(flat, np.cumsum([math.prod(shape) for shape in shapes])[:-1])
    return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]


def to_errors(logits: Array, targets: Array) -> float:
    """Turn logits (classes, samples) into the gradient of the cross-entropy, in place.

    Returns the summed squared error of the probabilities.
    """
    logits -= logits.max(axis=0)
    np.maximum(logits, _LEAST_LOG_ODDS, out=logits)
    np.exp(logits, out=logits)
    logits *= 1 / logits.sum(axis=0)
    logits -= targets
    return float(np.vdot(logits, logits))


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
    steps = np.full_like(weights, first_step)
    moves, last_signs = np.zeros_like(weights), np.zeros_like(weights)
    factors = np.array([_SHRINKAGE, 1, _GROWTH], np.float32)
    errors = []
    for _ in range(n_epochs):
        gradient, error = slope()
        errors.append(error)
        if error <= tol:
            break
        signs = np.sign(gradient)
        agreement = signs * last_signs
        steps *= factors.take((agreement + 1).astype(np.intp))
        np.clip(steps, _LEAST_STEP, _GREATEST_STEP, out=steps)
        # A change of sign means that the last move jumped a minimum, so that move is undone.
        has_jumped = agreement < 0
        last_signs = signs * ~has_jumped
        moves = last_signs * steps - moves * has_jumped
        weights -= moves
    return errors


@contextmanager
def summed_slopes(
    parts: Sequence[Callable[[], tuple[Array, float]]],
) -> Iterator[Callable[[], tuple[Array, float]]]:
    """Yield a function that runs `parts` at once and adds their results, always in one order."""
    if len(parts) == 1:
        with single_threaded_algebra():
            yield parts[0]
        return

    def slope() -> tuple[Array, float]:
        others = [pool.submit(part) for part in parts[1:]]
        gradients, errors = zip(parts[0](), *(other.result() for other in others), strict=True)
        return sum(gradients[1:], gradients[0]), sum(errors)

    with single_threaded_algebra(), ThreadPoolExecutor(max(n_cores() - 1, 1)) as pool:
        yield slope
