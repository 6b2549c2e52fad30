"""Classifiers built from Gaussian bumps: the RBF network, and one-class machines."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.linear_model import Ridge
from sklearn.svm import OneClassSVM
from sklearn.utils import check_random_state

from bitsleuth.core.arrays import Array
from bitsleuth.estimators._base import (
    ChainClassifier,
    Seed,
    check_amounts,
    check_counts,
    standardiser,
)
from bitsleuth.estimators._prototypes import k_means
from bitsleuth.models.steps import Chain, run
from bitsleuth.models.steps.distances import GaussianKernel
from bitsleuth.models.steps.linear import Dense, Join


class RBFNetworkClassifier(ChainClassifier):
    """A radial basis function network: centres by k-means, and outputs by least squares.

    Inputs are standardised.

    Parameters
    ----------
    n_centres
        The most hidden units. They are shared equally among the classes, with at least one each.
    width
        A unit answers exp(-d² / (width * features)) at distance d.
    alpha
        The ridge penalty on the output weights.

    Examples
    --------
    >>> rows, labels = [[0], [1], [2]] * 10, ["outer", "inner", "outer"] * 10
    >>> RBFNetworkClassifier().fit(rows, labels).predict([[0.1], [0.9]]).tolist()
    ['outer', 'inner']
    """

    def __init__(
        self,
        n_centres: int = 128,
        *,
        width: float = 2.0,
        alpha: float = 0.01,
        random_state: Seed = None,
    ) -> None:
        self.n_centres = n_centres
        self.width = width
        self.alpha = alpha
        self.random_state = random_state

    def _learn(self, rows: Array, classes: Array) -> Chain:
        check_counts(self, "n_centres")
        check_amounts(self, "width", "alpha")
        rng, scale = check_random_state(self.random_state), standardiser(rows)
        rows, numbers = scale(rows), np.arange(len(self.classes_))
        each = self.n_centres // len(numbers)
        centres = [k_means(rows[classes == n], each, rng).cluster_centers_ for n in numbers]
        bumps = GaussianKernel(np.vstack(centres), 1 / (self.width * rows.shape[1]))
        outputs = Ridge(self.alpha).fit(run([bumps], rows), 1.0 * (classes[:, None] == numbers))
        return scale, bumps, Dense([outputs.coef_.T], [outputs.intercept_])


class OneClassClassifier(ChainClassifier):
    """A one-class SVM for each class, which sees no sample of any other.

    A sample goes to the class whose border it lies deepest within. With a single class,
    `recognises` finds what is new. Inputs are standardised.

    Parameters
    ----------
    nu
        About the share of a class's samples that its border leaves outside.
    width
        The kernel is exp(-d² / (width * features)) at distance d.

    Examples
    --------
    >>> rows = np.r_[np.linspace(0, 1, 20), np.linspace(5, 6, 20)][:, None]
    >>> machines = OneClassClassifier().fit(rows, ["low"] * 20 + ["high"] * 20)
    >>> machines.predict([[0.5]]).tolist(), machines.recognises([[0.5], [3.0]]).tolist()
    (['low'], [True, False])
    """

    _needs_two_classes = False

    def __init__(self, nu: float = 0.1, *, width: float = 1.0) -> None:
        self.nu = nu
        self.width = width

    def _learn(self, rows: Array, classes: Array) -> Chain:
        check_amounts(self, "nu", "width")
        scale, gamma = standardiser(rows), 1 / (self.width * rows.shape[1])
        chains = []
        for number in range(len(self.classes_)):
            machine = OneClassSVM(gamma=gamma, nu=self.nu).fit(scale(rows[classes == number]))
            # Every border then lies at 1, whatever the class's size and spread.
            depth = Dense([machine.dual_coef_.T / machine.offset_], [np.zeros(1)])
            chains.append((GaussianKernel(machine.support_vectors_, gamma), depth))
        return scale, Join(chains)

    def recognises(self, X: ArrayLike) -> Array:
        """Say for each row whether it lies within the border of any class."""
        is_within: Array = self._scores(X).max(axis=1) >= 1
        return is_within
