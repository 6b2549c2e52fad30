"""Steps that read a row as a sequence."""

import math
from dataclasses import dataclass

import numpy as np

from bitsleuth.core.arrays import Array
from bitsleuth.models.steps.step import Step


def as_sequences(rows: Array, step_width: int) -> Array:
    """Return shape (steps, samples, step_width), filling the last step with zeros."""
    padded = np.pad(rows, ((0, 0), (0, -rows.shape[1] % step_width)))
    return padded.reshape(len(rows), -1, step_width).swapaxes(0, 1)


@dataclass(frozen=True, eq=False)
class Recurrence(Step):
    """An Elman layer. It gives its last state beside its mean state."""

    inputs: Array
    feedback: Array
    biases: Array

    def states(self, rows: Array) -> Array:
        """Return the state after each step, in shape (steps, samples, units)."""
        states: Array = as_sequences(rows, len(self.inputs)) @ self.inputs + self.biases
        for step, state in enumerate(states):
            if step:
                state += states[step - 1] @ self.feedback
            np.tanh(state, out=state)
        return states

    @staticmethod
    def summary(states: Array) -> Array:
        """Return what the next layer sees of `states`."""
        return np.hstack([states[-1], states.mean(axis=0)])

    def __call__(self, rows: Array) -> Array:
        return self.summary(self.states(rows))


@dataclass(frozen=True, eq=False)
class HiddenMarkov(Step):
    """The log likelihood under each class's chain, by the forward algorithm, plus its log prior.

    Attributes
    ----------
    starts, means, variances
        Shape (classes, states). A state emits one normally distributed value.
    transitions
        Shape (classes, states, states), from the first state to the second.
    """

    starts: Array
    transitions: Array
    means: Array
    variances: Array
    log_priors: Array

    def __call__(self, rows: Array) -> Array:
        beliefs, means, variances = (a[:, None] for a in (self.starts, self.means, self.variances))
        log_heights = -np.log(2 * math.pi * variances) / 2
        totals = np.zeros((len(self.starts), len(rows), 1))
        for values in rows.T:
            log_densities = log_heights - (values[:, None] - means) ** 2 / (2 * variances)
            peaks = log_densities.max(axis=2, keepdims=True)
            joint = beliefs * np.exp(log_densities - peaks)
            sums = joint.sum(axis=2, keepdims=True)
            totals += np.log(sums) + peaks
            beliefs = joint / sums @ self.transitions
        scores: Array = totals[..., 0].T + self.log_priors
        return scores
