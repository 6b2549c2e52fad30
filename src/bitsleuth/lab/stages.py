"""Every stage of Kant's system, by the name that the command knows it by."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.ensemble import VotingClassifier
from sklearn.linear_model import Perceptron
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import NearestCentroid
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC, SVR, LinearSVC

from bitsleuth import estimators
from bitsleuth.core.limits import MAX_COVARIANCE_FEATURES, MAX_KERNEL_SAMPLES
from bitsleuth.models.steps.series import BASES

NONE = "none"


@dataclass(frozen=True)
class Stage:
    """One choice for a place in the pipeline.

    Attributes
    ----------
    make
        Returns a new estimator, given any of `settings` as keywords.
    max_samples, max_features
        For a method whose cost grows with their square: the most that it may be trained on.
    """

    summary: str
    make: Callable[..., Any]
    settings: Sequence[str] = ()
    max_samples: float = math.inf
    max_features: float = math.inf


_kernel_stage = partial(Stage, max_samples=MAX_KERNEL_SAMPLES)
_covariance_stage = partial(Stage, max_features=MAX_COVARIANCE_FEATURES)


def _statistics(kind: str, summary: str) -> dict[str, Stage]:
    return {kind: Stage(summary, partial(estimators.MessageStatistics, kind))}


def _transform(kind: str, summary: str) -> dict[str, Stage]:
    return {kind: Stage(summary, partial(estimators.ValueTransform, kind))}


def _test(test: str, summary: str) -> dict[str, Stage]:
    return {test: Stage(summary, partial(estimators.SignificanceSelector, test), ["k"])}


def _regression(gamma: float | str = "auto", **settings: float) -> Any:
    return OneVsRestClassifier(SVR(gamma=gamma, **settings))


def _map(**settings: Any) -> Any:
    return estimators.ClusterClassifier(estimators.SelfOrganizingMap(**settings))


def _k_means(n_clusters: int | None = None) -> Any:
    return estimators.ClusterClassifier(None if n_clusters is None else KMeans(n_clusters))


def _vote(members: Sequence[Any]) -> Any:
    return VotingClassifier([(str(number), member) for number, member in enumerate(members)])


FEATURES = {
    **_statistics("bits", "The bias of each bit, and of parities up to 14 bits wide"),
    **_statistics("bytes", "Entropy, chi-square, and the shares of nibbles and kinds of byte"),
    **_statistics("blocks", "Repeated blocks and strings, and equal bytes a fixed distance apart"),
    **_statistics("histogram", "The share of each byte value"),
    **_statistics("letters", "The statistics by which classical ciphers are ranked"),
    "raw": Stage("The first 32 bytes, as numbers", estimators.RawBytes, ["n_bytes"]),
    "words": Stage(
        "Significant binary words", estimators.SignificantWords, ["n_words", "max_bits"]
    ),
    "kant": Stage(
        "The paper's cross-correlations and principal components",
        estimators.KantTransform,
        ["n_components"],
    ),
}
TRANSFORMS = {
    NONE: Stage("The features as they are", lambda: None),
    **_transform("reciprocal", "1/x"),
    **_transform("sqrt", "The square root"),
    **_transform("log", "The logarithm"),
}
SELECTIONS = {
    NONE: Stage("Every feature", lambda: None),
    **_test("one-sample-t", "Student's t, of each class against the mean"),
    **_test("two-sample-t", "Student's t, of each class against the others"),
    **_test("anova", "The analysis of variance"),
    **_test("sign", "The sign test, of each class against the median"),
    **_test("wilcoxon", "The signed-rank test, of each class against the median"),
    **_test("mann-whitney", "The U test, of each class against the others"),
    "pca": Stage(
        "The principal components that hold 90% of the variance",
        partial(PCA, n_components=0.9),
        ["n_components"],
    ),
    "projection-pursuit": _covariance_stage(
        "The directions in which classes differ most",
        estimators.ProjectionPursuit,
        ["n_components"],
    ),
}
CLASSIFIERS = {
    "minimum-distance": Stage("The nearest class mean", NearestCentroid),
    "piecewise-linear": Stage(
        "The nearest of several prototypes a class",
        estimators.PiecewiseLinearClassifier,
        ["n_prototypes"],
    ),
    "maximum-likelihood": _covariance_stage(
        "One normal distribution a class",
        partial(QuadraticDiscriminantAnalysis, solver="eigen", shrinkage=0.05, tol=0),
        ["shrinkage"],
    ),
    "fisher": _covariance_stage(
        "Fisher's linear discriminant",
        partial(LinearDiscriminantAnalysis, solver="lsqr", shrinkage="auto"),
        ["shrinkage"],
    ),
    "perceptron": Stage("Rosenblatt's perceptron", Perceptron, ["max_iter"]),
    **{
        f"{basis}{suffix}": Stage(
            f"Functional approximation by {basis.title()} functions, with the {rule} rule",
            partial(estimators.FunctionalApproximationClassifier, basis, rule=rule.lower()),
            ["n_terms", "joint", "floor"],
        )
        for rule, suffix in (("Bayes", ""), ("reference", "-reference"))
        for basis in BASES
    },
    "rprop": Stage(
        "A network trained by resilient back-propagation",
        estimators.RPropClassifier,
        ["hidden_layer_sizes", "n_epochs", "first_step", "alpha", "tol"],
    ),
    "backprop": Stage(
        "A network trained by back-propagation with momentum",
        partial(MLPClassifier, hidden_layer_sizes=(64,), solver="sgd", learning_rate_init=0.03),
        ["hidden_layer_sizes", "max_iter", "learning_rate_init", "momentum", "alpha"],
    ),
    "rbf-network": Stage(
        "A radial basis function network",
        estimators.RBFNetworkClassifier,
        ["n_centres", "width", "alpha"],
    ),
    "recurrent": Stage(
        "An Elman network that reads the features in order",
        estimators.RecurrentClassifier,
        ["n_units", "step_width", "n_epochs", "alpha"],
    ),
    "som": Stage(
        "A self-organising map whose units are labelled afterwards",
        _map,
        ["shape", "n_epochs", "learning_rate", "radius", "final_radius"],
    ),
    "lvq": Stage(
        "Learning vector quantisation, started from a map",
        estimators.LVQClassifier,
        ["shape", "n_epochs", "som_epochs", "learning_rate"],
    ),
    "svm-linear": Stage("A linear support vector machine", LinearSVC, ["C"]),
    "svm-gaussian": _kernel_stage(
        "A support vector machine with a Gaussian kernel",
        partial(SVC, C=3.0, gamma="auto"),
        ["C", "gamma"],
    ),
    "svm-polynomial": _kernel_stage(
        "A support vector machine with a cubic kernel",
        partial(SVC, kernel="poly", gamma="auto", coef0=1.0),
        ["C", "gamma", "degree", "coef0"],
    ),
    "svr": _kernel_stage(
        "Support vector regression on each class's membership",
        _regression,
        ["C", "gamma", "epsilon"],
    ),
    "hmm": Stage(
        "A hidden Markov model a class, which reads the features in order",
        estimators.HMMClassifier,
        ["n_states", "n_iterations"],
    ),
    "vote": Stage(
        "The majority of minimum-distance, piecewise-linear and maximum-likelihood",
        _vote,
        ["members"],
    ),
    "k-means": Stage("Clusters that are labelled afterwards", _k_means, ["n_clusters"]),
    "one-class": _kernel_stage(
        "A one-class support vector machine a class", estimators.OneClassClassifier, ["nu", "width"]
    ),
}
# By the option that chooses among them.
STAGES = {
    "features": FEATURES,
    "transform": TRANSFORMS,
    "select": SELECTIONS,
    "classifier": CLASSIFIERS,
}
