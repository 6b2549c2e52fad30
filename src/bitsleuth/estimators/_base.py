"""The scikit-learn protocol, written once for classifiers that learn a chain of steps."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.preprocessing import StandardScaler
from sklearn.utils import check_scalar
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from bitsleuth.core.arrays import Array
from bitsleuth.models.network import softmax
from bitsleuth.models.steps import Chain, run
from bitsleuth.models.steps.linear import Scale

Seed = int | np.random.RandomState | None


def check_counts(estimator: Any, *names: str) -> None:
    """Raise unless each named parameter is a whole number from 1 up."""
    for name in names:
        check_scalar(getattr(estimator, name), name, Integral, min_val=1)


def check_amounts(estimator: Any, *names: str, may_be_zero: bool = False) -> None:
    """Raise unless each named parameter is a finite number above 0."""
    for name in names:
        value = check_scalar(getattr(estimator, name), name, Real)
        if not (0 < value < np.inf or (may_be_zero and value == 0)):
            raise ValueError(f"{name} must be {'0 or more' if may_be_zero else 'above 0'}")


def check_choice(estimator: Any, name: str, choices: Collection[object]) -> None:
    """Raise unless the named parameter is one of `choices`."""
    if getattr(estimator, name) not in list(choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}")


def read_labelled(
    estimator: Any, X: ArrayLike, y: ArrayLike, *, needs_two: bool = True
) -> tuple[Array, Array, Array]:
    """Validate training data, and return the rows, the class names and each row's class number."""
    rows, labels = validate_data(estimator, X, y, dtype=np.float64)
    check_classification_targets(labels)
    names, classes = np.unique(labels, return_inverse=True)
    if needs_two and len(names) < 2:
        raise ValueError(f"{type(estimator).__name__} needs two classes, and y has only one class")
    return rows, names, classes


def read_rows(estimator: Any, X: ArrayLike) -> Array:
    """Validate rows against what a fitted estimator was trained on."""
    check_is_fitted(estimator)
    rows: Array = validate_data(estimator, X, dtype=np.float64, reset=False)
    return rows


def standardiser(rows: Array) -> Scale:
    """Return the step that gives each column of `rows` mean 0 and variance 1."""
    scaler = StandardScaler().fit(rows)
    return Scale(scaler.mean_, scaler.scale_)


def log_priors(classes: Array) -> Array:
    """Return the log of each class's share."""
    logs: Array = np.log(np.bincount(classes) / len(classes))
    return logs


class ChainClassifier(ClassifierMixin, BaseEstimator, ABC):
    """A classifier whose fitted state is `chain_`, so that it predicts as a stored model does."""

    _needs_two_classes = True

    @abstractmethod
    def _learn(self, rows: Array, classes: Array) -> Chain:
        """Return steps that give one score a class, from rows and class numbers."""

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn from X, of shape (samples, features), and its labels."""
        rows, self.classes_, classes = read_labelled(self, X, y, needs_two=self._needs_two_classes)
        self.chain_ = self._learn(rows, classes)
        return self

    def _scores(self, X: ArrayLike) -> Array:
        rows = read_rows(self, X)
        return run(self.chain_, rows)

    def predict(self, X: ArrayLike) -> Array:
        """Return the best label for each row."""
        best = self._scores(X).argmax(axis=1)
        labels: Array = self.classes_[best]
        return labels

    def decision_function(self, X: ArrayLike) -> Array:
        """Return a score for each row and class; with two classes, the second's lead."""
        scores = self._scores(X)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores


class LogOddsClassifier(ChainClassifier):
    """A classifier whose scores are log probabilities, up to a constant."""

    def predict_proba(self, X: ArrayLike) -> Array:
        """Return shape (samples, classes)."""
        return softmax(self._scores(X))
