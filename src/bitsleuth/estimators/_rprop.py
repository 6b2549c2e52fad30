"""A feed-forward network trained by RPROP (Kant, section 4.3.1)."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from numbers import Integral

import numpy as np
from sklearn.utils import check_random_state, check_scalar

from bitsleuth.core.arrays import Array
from bitsleuth.core.parallel import teamwork
from bitsleuth.estimators._base import (
    LogOddsClassifier,
    Seed,
    check_amounts,
    check_counts,
    standardiser,
)
from bitsleuth.estimators._resilient import descend, views_of
from bitsleuth.kernels.networks import network_slope
from bitsleuth.kernels.products import TILE
from bitsleuth.models.steps import Chain
from bitsleuth.models.steps.linear import Dense

# Samples pass in blocks, so that every layer's values stay in cache.
_BLOCK_SAMPLES = 512
_CACHE_LINE_BYTES = 64
# The compiler unrolls its loops this far, and is slow on what is left over.
_SAMPLES_PER_PASS = 64
# A thread is worth waking for this many products. The number of parts follows from the job
# alone, so that the weights do not depend on the cores.
_PRODUCTS_PER_PART = 2_000_000
_MAX_PARTS = 8


def _aligned_zeros(*shape: int) -> Array:
    """Return an array that starts on a cache line, so that no vector load straddles two."""
    n_bytes = 4 * math.prod(shape)
    memory = np.zeros(n_bytes + _CACHE_LINE_BYTES, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE_BYTES
    return memory[start : start + n_bytes].view(np.float32).reshape(shape)


def _in_blocks(rows: Array, n_blocks: int, n_columns: int) -> Array:
    """Return shape (blocks, n_columns, samples), with zeros for whatever is missing."""
    width = math.ceil(len(rows) / n_blocks / _SAMPLES_PER_PASS) * _SAMPLES_PER_PASS
    blocks = _aligned_zeros(n_blocks, n_columns, width)
    for block, part in zip(blocks, np.array_split(rows, n_blocks), strict=True):
        block[: part.shape[1], : len(part)] = part.T
    return blocks


class _Problem:
    """A network's weights and its samples, laid out as `network_slope` takes them.

    Attributes
    ----------
    parts
        Each fills one row of `gradients`, and returns its squared error.
    """

    def __init__(self, sizes: Sequence[int], rows: Array, classes: Array) -> None:
        self._sizes = sizes
        tiled = np.array([math.ceil(size / TILE) * TILE for size in sizes])
        self._shapes = [shape for n, m in pairwise(tiled) for shape in ((m, n), (m,))]
        self.weights = np.zeros(sum(map(math.prod, self._shapes)), np.float32)
        n_wanted = max(min(len(rows) * len(self.weights) // _PRODUCTS_PER_PART, len(rows)), 1)
        n_parts = min(2 ** int(math.log2(n_wanted)), _MAX_PARTS)
        n_blocks = math.ceil(len(rows) / _BLOCK_SAMPLES / n_parts) * n_parts
        blocks = _in_blocks(rows, n_blocks, tiled[0])
        targets = _in_blocks(classes[:, None] == np.arange(sizes[-1]), n_blocks, sizes[-1])
        rooms = _aligned_zeros(n_parts, 2, len(sizes) - 1, tiled[1:].max(), blocks.shape[2])
        self.gradients = np.empty((n_parts, len(self.weights)), np.float32)
        shares = np.split(blocks, n_parts), np.split(targets, n_parts), rooms, self.gradients
        self.parts = [
            partial(network_slope, self.weights, tiled, *part) for part in zip(*shares, strict=True)
        ]

    def network(self, flat: Array) -> Dense:
        """View the real units of an array that is laid out like `weights`."""
        views = views_of(flat, self._shapes)
        layers = list(zip(views[::2], views[1::2], pairwise(self._sizes), strict=True))
        return Dense(
            [matrix[:n_out, :n_in].T for matrix, _, (n_in, n_out) in layers],
            [biases[:n_out] for _, biases, (_, n_out) in layers],
        )


class RPropClassifier(LogOddsClassifier):
    """A feed-forward network trained by resilient back-propagation with backtracking.

    The update is Riedmiller and Braun's, as Kant gives it. The units are ReLUs under a softmax,
    the loss is cross-entropy, and inputs are standardised.

    Parameters
    ----------
    hidden_layer_sizes
        The units in each hidden layer.
    n_epochs
        The most passes over the samples. Each makes one update.
    first_step
        How far each weight moves at first.
    alpha
        The penalty on half the squared weights, beside the loss summed over the samples.
    tol
        Training ends once the squared error of the probabilities, a sample, is this small.

    Attributes
    ----------
    error_curve_
        That error at each epoch.

    Examples
    --------
    >>> corners = [[0, 0], [0, 1], [1, 0], [1, 1]] * 10
    >>> network = RPropClassifier(random_state=0).fit(corners, [0, 1, 1, 0] * 10)
    >>> network.predict([[0, 1], [1, 1]]).tolist()
    [1, 0]
    """

    def __init__(
        self,
        hidden_layer_sizes: Sequence[int] | int = (64,),
        *,
        n_epochs: int = 200,
        first_step: float = 0.01,
        alpha: float = 0.3,
        tol: float = 0.0,
        random_state: Seed = None,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.n_epochs = n_epochs
        self.first_step = first_step
        self.alpha = alpha
        self.tol = tol
        self.random_state = random_state

    def _learn(self, rows: Array, classes: Array) -> Chain:
        check_counts(self, "n_epochs")
        check_amounts(self, "first_step")
        check_amounts(self, "alpha", "tol", may_be_zero=True)
        hidden = [
            check_scalar(size, "hidden_layer_sizes", Integral, min_val=1)
            for size in np.ravel(self.hidden_layer_sizes).tolist()
        ]
        rng, scale = check_random_state(self.random_state), standardiser(rows)
        problem = _Problem([rows.shape[1], *hidden, len(self.classes_)], scale(rows), classes)
        weights, penalties = problem.weights, np.zeros_like(problem.weights)
        network = problem.network(weights)
        for matrix, biases in zip(network.weights, network.biases, strict=True):
            matrix[:] = rng.uniform(-1, 1, matrix.shape) / math.sqrt(len(matrix))
            biases[:] = rng.uniform(-1, 1, biases.shape) / math.sqrt(len(matrix))
        for matrix in problem.network(penalties).weights:
            matrix[:] = self.alpha
        with teamwork(problem.parts) as run_parts:

            def slope() -> tuple[Array, float]:
                error = sum(run_parts()) / len(rows)
                return problem.gradients.sum(axis=0) + penalties * weights, error

            self.error_curve_ = descend(
                weights, slope, n_epochs=self.n_epochs, first_step=self.first_step, tol=self.tol
            )
        return scale, network
