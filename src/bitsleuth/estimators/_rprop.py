"""A feed-forward network trained by RPROP (Kant, section 4.3.1)."""

from collections.abc import Sequence
from itertools import pairwise
from numbers import Integral

import numpy as np
from sklearn.utils import check_random_state, check_scalar

from bitsleuth.core.arrays import Array
from bitsleuth.estimators._base import (
    LogOddsClassifier,
    Seed,
    check_amounts,
    check_counts,
    standardiser,
)
from bitsleuth.estimators._resilient import descend, summed_slopes, to_errors, views_of
from bitsleuth.models.steps import Chain
from bitsleuth.models.steps.linear import Dense

# Samples pass in blocks whose widest layer has about this many values, and so stays in cache.
_BLOCK_VALUES = 1 << 16
# Below this many products an epoch, a second thread costs more than it saves.
_MIN_SHARED_PRODUCTS = 5_000_000


class _Slope:
    """The gradient over some of the samples.

    Samples are columns, which makes every elementwise pass a long one. Each layer's input has a
    last row of ones, which carries the biases.
    """

    def __init__(self, layers: Sequence[Array], rows: Array, classes: Array) -> None:
        self._layers = layers
        self._total = np.empty(sum(layer.size for layer in layers), np.float32)
        self._sums = views_of(self._total, [layer.shape for layer in layers])
        widest = max(len(layer) for layer in layers)
        n_blocks = min(-(-len(rows) * widest // _BLOCK_VALUES), len(rows))
        targets = (classes[:, None] == np.arange(len(layers[-1]))).astype(np.float32)
        inputs = np.hstack([rows, np.ones((len(rows), 1))], dtype=np.float32)
        self._blocks = [
            (np.ascontiguousarray(block.T), np.ascontiguousarray(wanted.T))
            for block, wanted in zip(
                np.array_split(inputs, n_blocks), np.array_split(targets, n_blocks), strict=True
            )
        ]
        self._hidden = {
            size: [np.ones((len(layer) + 1, size), np.float32) for layer in layers[:-1]]
            for size in {block.shape[1] for block, _ in self._blocks}
        }

    def __call__(self) -> tuple[Array, float]:
        self._total[:] = 0
        error = 0.0
        for block, targets in self._blocks:
            levels = [block, *self._hidden[block.shape[1]]]
            for layer, (below, above) in zip(self._layers, pairwise(levels), strict=False):
                np.matmul(layer, below, out=above[:-1])
                np.maximum(above, 0, out=above)
            blame = self._layers[-1] @ levels[-1]
            error += to_errors(blame, targets)
            for depth in reversed(range(len(levels))):
                self._sums[depth] += blame @ levels[depth].T
                if depth:
                    blame = self._layers[depth][:, :-1].T @ blame
                    blame *= levels[depth][:-1] > 0
        return self._total, error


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
        sizes = [rows.shape[1], *hidden, len(self.classes_)]
        shapes = [(n_out, n_in + 1) for n_in, n_out in pairwise(sizes)]
        rng = check_random_state(self.random_state)
        starts = [rng.uniform(-1, 1, shape) / np.sqrt(shape[1]) for shape in shapes]
        weights = np.concatenate(starts, axis=None, dtype=np.float32)
        layers = views_of(weights, shapes)
        penalties = np.full_like(weights, self.alpha)
        for layer in views_of(penalties, shapes):
            layer[:, -1] = 0
        scale = standardiser(rows)
        # The parts depend on the job alone, so the weights do not depend on the cores.
        n_parts = 2 if len(rows) * len(weights) >= _MIN_SHARED_PRODUCTS else 1
        parts = [
            _Slope(layers, scale(rows[part::n_parts]), classes[part::n_parts])
            for part in range(n_parts)
        ]
        with summed_slopes(parts) as unpenalised:

            def slope() -> tuple[Array, float]:
                gradient, error = unpenalised()
                return gradient + penalties * weights, error / len(rows)

            self.error_curve_ = descend(
                weights, slope, n_epochs=self.n_epochs, first_step=self.first_step, tol=self.tol
            )
        return scale, Dense([each[:, :-1].T for each in layers], [each[:, -1] for each in layers])
