"""A recurrent network that reads each row from left to right."""

import numpy as np
from sklearn.utils import check_random_state, gen_batches

from bitsleuth.core.arrays import Array
from bitsleuth.estimators._base import (
    LogOddsClassifier,
    Seed,
    check_amounts,
    check_counts,
    standardiser,
)
from bitsleuth.estimators._resilient import descend, views_of
from bitsleuth.kernels.networks import to_errors
from bitsleuth.models.steps import Chain
from bitsleuth.models.steps.linear import Dense
from bitsleuth.models.steps.sequences import Recurrence, as_sequences

_MAX_AUTOMATIC_STEPS = 32
_BATCH_STATES = 1 << 19
_FIRST_STEP = 0.01
_GREATEST_BLAME = 1e3


def add_slope(weights: list[Array], rows: Array, classes: Array, sums: list[Array]) -> float:
    """Add the gradient of the cross-entropy to `sums`, by back-propagation through time."""
    inputs, feedback, biases, outputs, output_biases = weights
    states = Recurrence(inputs, feedback, biases).states(rows)
    summary = Recurrence.summary(states)
    blame = (summary @ outputs + output_biases).T.copy()
    error = to_errors(blame, (classes == np.arange(len(blame))[:, None]).astype(np.float32))
    carried, of_mean = np.hsplit(blame.T @ outputs.T, 2)
    of_mean = of_mean / len(states)
    blames = 1 - states * states
    for each in blames[::-1]:
        each *= carried + of_mean
        # Over many steps the blame can grow without limit.
        carried = np.clip(each @ feedback.T, -_GREATEST_BLAME, _GREATEST_BLAME)
    over_time = ((0, 1), (0, 1))
    sums[0] += np.tensordot(as_sequences(rows, len(inputs)), blames, over_time)
    sums[1] += states[:-1].reshape(-1, len(biases)).T @ blames[1:].reshape(-1, len(biases))
    sums[2] += blames.sum(axis=0).sum(axis=0)
    sums[3] += summary.T @ blame.T
    sums[4] += blame.sum(axis=1)
    return error


class RecurrentClassifier(LogOddsClassifier):
    """An Elman network, trained by back-propagation through time and RPROP.

    The class is read from the last state and the mean state. Inputs are standardised.

    Parameters
    ----------
    n_units
        The size of the state.
    step_width
        How many columns are read at each step. By default, as few as give at most 32 steps.
    n_epochs
        Passes over the samples.
    alpha
        The penalty on half the squared weights, beside the loss summed over the samples.

    Examples
    --------
    >>> rows = [[0, 1, 2], [2, 1, 0]] * 10
    >>> network = RecurrentClassifier(random_state=0).fit(rows, ["up", "down"] * 10)
    >>> network.predict([[2, 1, 0]]).tolist()
    ['down']
    """

    def __init__(
        self,
        n_units: int = 24,
        *,
        step_width: int | None = None,
        n_epochs: int = 100,
        alpha: float = 0.1,
        random_state: Seed = None,
    ) -> None:
        self.n_units = n_units
        self.step_width = step_width
        self.n_epochs = n_epochs
        self.alpha = alpha
        self.random_state = random_state

    def _learn(self, rows: Array, classes: Array) -> Chain:
        check_counts(self, "n_units", "n_epochs", *["step_width"] * (self.step_width is not None))
        check_amounts(self, "alpha", may_be_zero=True)
        width = self.step_width or -(-rows.shape[1] // _MAX_AUTOMATIC_STEPS)
        units, n_classes = self.n_units, len(self.classes_)
        shapes = [(width, units), (units, units), (units,), (2 * units, n_classes), (n_classes,)]
        rng = check_random_state(self.random_state)
        starts = [rng.uniform(-1, 1, shape) / np.sqrt(shape[0]) for shape in shapes]
        flat = np.concatenate(starts, axis=None, dtype=np.float32)
        weights = views_of(flat, shapes)
        scale = standardiser(rows)
        scaled = scale(rows).astype(np.float32)
        batch_rows = max(_BATCH_STATES * width // (rows.shape[1] * units), 1)

        def slope() -> tuple[Array, float]:
            gradient = flat * np.float32(self.alpha)
            sums = views_of(gradient, shapes)
            batches = gen_batches(len(rows), batch_rows)
            return gradient, sum(add_slope(weights, scaled[b], classes[b], sums) for b in batches)

        descend(flat, slope, n_epochs=self.n_epochs, first_step=_FIRST_STEP, tol=0)
        return scale, Recurrence(*weights[:3]), Dense([weights[3]], [weights[4]])
