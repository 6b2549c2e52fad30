"""Fitted estimators as chains of steps, which outlive any one version of scikit-learn."""

from functools import singledispatch
from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.ensemble import VotingClassifier
from sklearn.feature_selection import SelectorMixin
from sklearn.linear_model import Perceptron
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import NearestCentroid
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC, SVR, LinearSVC

from bitsleuth.core.arrays import Array
from bitsleuth.models.steps import Step
from bitsleuth.models.steps.distances import (
    Duels,
    GaussianKernel,
    Gaussians,
    Nearest,
    PolynomialKernel,
)
from bitsleuth.models.steps.linear import Columns, Dense, Join, Scale, Vote


@singledispatch
def to_chain(fitted: Any) -> list[Step]:
    """Return steps that transform as `fitted` does, or put the same class first.

    It covers scikit-learn's estimators as `lab` sets them up, and not their every option.
    """
    return list(fitted.chain_)


def _second_class_against_zero(n_scores: int, threshold: float = 0) -> list[Step]:
    """scikit-learn gives two classes one score."""
    return [Dense([np.array([[0.0, 1.0]])], [np.array([threshold, 0.0])])] * (n_scores == 1)


def _kernel(machine: Any, points: Array) -> Step:
    if machine.kernel == "rbf":
        return GaussianKernel(points, _gamma(machine))
    return PolynomialKernel(points, _gamma(machine), machine.coef0, machine.degree)


def _gamma(machine: Any) -> float:
    # scikit-learn keeps the value behind "scale" private.
    if machine.gamma == "scale":
        raise ValueError("gamma must be a number or 'auto', which is 'scale' on standardised rows")
    return float(1 / machine.n_features_in_ if machine.gamma == "auto" else machine.gamma)


@to_chain.register(Pipeline)
def _pipeline(fitted: Any) -> list[Step]:
    return [step for _, stage in fitted.steps for step in to_chain(stage)]


@to_chain.register(ColumnTransformer)
def _by_columns(fitted: Any) -> list[Step]:
    columns = np.arange(fitted.n_features_in_)
    parts = [part for part in fitted.transformers_ if part[1] != "drop"]
    return [Join([[Columns(columns[taken]), *to_chain(stage)] for _, stage, taken in parts])]


@to_chain.register(FunctionTransformer)
def _passed_through(_: Any) -> list[Step]:
    return []


@to_chain.register(StandardScaler)
def _scaler(fitted: Any) -> list[Step]:
    return [Scale(fitted.mean_, fitted.scale_)]


@to_chain.register(SelectorMixin)
def _selector(fitted: Any) -> list[Step]:
    return [Columns(fitted.get_support(indices=True))]


@to_chain.register(PCA)
def _components(fitted: Any) -> list[Step]:
    return [Dense([fitted.components_.T], [-fitted.components_ @ fitted.mean_])]


@to_chain.register(NearestCentroid)
def _centroids(fitted: Any) -> list[Step]:
    return [Nearest(fitted.centroids_, np.ones(len(fitted.classes_), int))]


@to_chain.register(LinearDiscriminantAnalysis)
@to_chain.register(LinearSVC)
@to_chain.register(Perceptron)
def _linear(fitted: Any) -> list[Step]:
    scores = Dense([fitted.coef_.T], [fitted.intercept_])
    return [scores, *_second_class_against_zero(len(fitted.coef_))]


@to_chain.register(QuadraticDiscriminantAnalysis)
def _quadratic(fitted: Any) -> list[Step]:
    variances = np.array(fitted.scalings_)
    whitenings = np.array(fitted.rotations_) / np.sqrt(variances)[:, None]
    offsets = np.log(fitted.priors_) - np.log(variances).sum(axis=1) / 2
    return [Gaussians(fitted.means_, whitenings, offsets)]


@to_chain.register(MLPClassifier)
def _network(fitted: Any) -> list[Step]:
    scores = Dense(fitted.coefs_, fitted.intercepts_)
    return [scores, *_second_class_against_zero(fitted.n_outputs_)]


@to_chain.register(SVC)
def _support_vectors(fitted: Any) -> list[Step]:
    # With two classes scikit-learn turns libsvm's signs round.
    sign = -1 if len(fitted.classes_) == 2 else 1
    duels = Duels(fitted.n_support_, sign * fitted.dual_coef_, sign * fitted.intercept_)
    return [_kernel(fitted, fitted.support_vectors_), duels]


@to_chain.register(SVR)
def _regression(fitted: Any) -> list[Step]:
    scores = Dense([fitted.dual_coef_.T], [fitted.intercept_])
    return [_kernel(fitted, fitted.support_vectors_), scores]


@to_chain.register(OneVsRestClassifier)
def _each_against_the_rest(fitted: Any) -> list[Step]:
    scores = Join([to_chain(each) for each in fitted.estimators_])
    # Its regressors aim at 0 and 1.
    return [scores, *_second_class_against_zero(len(fitted.estimators_), threshold=0.5)]


@to_chain.register(VotingClassifier)
def _majority(fitted: Any) -> list[Step]:
    return [Vote([to_chain(each) for each in fitted.estimators_])]
