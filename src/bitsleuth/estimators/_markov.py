"""One hidden Markov model for each class, trained by hmmlearn."""

import logging
from typing import Any

import numpy as np
from hmmlearn.hmm import GaussianHMM

from bitsleuth.core.arrays import Array
from bitsleuth.estimators._base import LogOddsClassifier, check_counts, log_priors
from bitsleuth.models.steps import Chain
from bitsleuth.models.steps.linear import Scale
from bitsleuth.models.steps.sequences import HiddenMarkov

# Priors worth about a tenth of a sample keep a state that nothing visits well defined.
_PRIOR_WEIGHT = 0.1

# hmmlearn takes the likelihood that a prior gives up for a failure, and would print that.
logging.getLogger("hmmlearn").addHandler(logging.NullHandler())


class HMMClassifier(LogOddsClassifier):
    """Read each row as a sequence of values, and take the class whose model finds it likeliest.

    Each class has a hidden Markov model with Gaussian states, trained by Baum-Welch from states
    spread over the quantiles of its values.

    Parameters
    ----------
    n_states
        Hidden states in each model.
    n_iterations
        The most rounds of Baum-Welch.

    Attributes
    ----------
    models_
        hmmlearn's model for each class, of the values after standardising them all as one.

    Examples
    --------
    >>> rows = [[0, 1] * 4, [0] * 4 + [1] * 4] * 10
    >>> model = HMMClassifier(2).fit(rows, ["restless", "calm"] * 10)
    >>> model.predict([[0, 0, 1, 1, 1, 1, 1, 1]]).tolist()
    ['calm']
    """

    def __init__(self, n_states: int = 4, *, n_iterations: int = 10) -> None:
        self.n_states = n_states
        self.n_iterations = n_iterations

    def _train(self, rows: Array) -> Any:
        n_states = self.n_states
        model = GaussianHMM(
            n_states,
            startprob_prior=1 + _PRIOR_WEIGHT,
            transmat_prior=1 + _PRIOR_WEIGHT,
            means_prior=rows.mean(),
            means_weight=_PRIOR_WEIGHT,
            covars_prior=_PRIOR_WEIGHT,
            covars_weight=1 + _PRIOR_WEIGHT,
            n_iter=self.n_iterations,
            init_params="",
            implementation="scaling",
        )
        model.startprob_ = np.full(n_states, 1 / n_states)
        model.transmat_ = np.full((n_states, n_states), 1 / n_states)
        # Equal quantiles would give states that never part.
        offsets = np.linspace(-0.1, 0.1, n_states)
        quantiles = np.quantile(rows, (np.arange(n_states) + 0.5) / n_states)
        model.means_ = (quantiles + offsets)[:, None]
        # The scaled recursion needs every value to be possible under some state.
        variance = max(rows.var() / n_states, np.ptp(rows) ** 2 / 400, 0.01)
        model.covars_ = np.full((n_states, 1), variance)
        return model.fit(rows.reshape(-1, 1), [rows.shape[1]] * len(rows))

    def _learn(self, rows: Array, classes: Array) -> Chain:
        check_counts(self, "n_states", "n_iterations")
        scale = Scale(np.array(rows.mean()), np.array(rows.std() or 1.0))
        numbers = range(len(self.classes_))
        self.models_ = [self._train(scale(rows[classes == number])) for number in numbers]
        parts = [
            (model.startprob_, model.transmat_, model.means_.ravel(), model.covars_.ravel())
            for model in self.models_
        ]
        starts, transitions, means, variances = map(np.array, zip(*parts, strict=True))
        return scale, HiddenMarkov(starts, transitions, means, variances, log_priors(classes))
