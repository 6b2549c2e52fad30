"""scikit-learn estimators for the methods that it lacks. docs/estimators.md has the list."""

from bitsleuth.estimators._approximation import FunctionalApproximationClassifier
from bitsleuth.estimators._granular import GranularClassifier
from bitsleuth.estimators._maps import SelfOrganizingMap
from bitsleuth.estimators._markov import HMMClassifier
from bitsleuth.estimators._messages import (
    KantTransform,
    MessageStatistics,
    RawBytes,
    SignificantWords,
    ValueTransform,
)
from bitsleuth.estimators._prototypes import (
    ClusterClassifier,
    LVQClassifier,
    PiecewiseLinearClassifier,
)
from bitsleuth.estimators._pursuit import ProjectionPursuit
from bitsleuth.estimators._radial import OneClassClassifier, RBFNetworkClassifier
from bitsleuth.estimators._recurrent import RecurrentClassifier
from bitsleuth.estimators._rprop import RPropClassifier
from bitsleuth.estimators._selection import SignificanceSelector
from bitsleuth.estimators._similarity import SimilarityClustering

__all__ = [
    "ClusterClassifier",
    "FunctionalApproximationClassifier",
    "GranularClassifier",
    "HMMClassifier",
    "KantTransform",
    "LVQClassifier",
    "MessageStatistics",
    "OneClassClassifier",
    "PiecewiseLinearClassifier",
    "ProjectionPursuit",
    "RBFNetworkClassifier",
    "RPropClassifier",
    "RawBytes",
    "RecurrentClassifier",
    "SelfOrganizingMap",
    "SignificanceSelector",
    "SignificantWords",
    "SimilarityClustering",
    "ValueTransform",
]
