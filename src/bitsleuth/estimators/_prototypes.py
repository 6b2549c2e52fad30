"""Classifiers that give a sample the class of its nearest prototype."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.utils import check_random_state

from bitsleuth.core.arrays import Array
from bitsleuth.estimators._base import ChainClassifier, Seed, check_amounts, check_counts
from bitsleuth.estimators._maps import SelfOrganizingMap, epochs, single_precision
from bitsleuth.kernels.prototypes import quantise
from bitsleuth.models.steps import Chain
from bitsleuth.models.steps.distances import Nearest

_CLUSTERS_PER_CLASS = 8
_SAMPLES_PER_CLUSTER = 5
_MAX_AUTOMATIC_SIDE = 24


def k_means(rows: Array, most: int, rng: np.random.RandomState) -> Any:
    """Return k-means fitted with up to `most` clusters, and at most one a distinct row."""
    n_distinct = len(np.unique(rows @ rng.standard_normal(rows.shape[1])))
    return KMeans(max(min(most, n_distinct), 1), random_state=rng).fit(rows)


def labelled_clusters(classes: Array, clusters: Array) -> tuple[Array, Array]:
    """Return the numbers of the clusters that have samples, and the count of each class in them."""
    used, places = np.unique(clusters, return_inverse=True)
    counts = np.zeros((len(used), classes.max() + 1))
    np.add.at(counts, (places, classes), 1)
    # A negative number marks noise.
    return used[used >= 0], counts[used >= 0]


def _automatic_shape(n_samples: int, n_classes: int) -> tuple[int, int]:
    n_units = min(math.sqrt(n_samples * n_classes), n_samples / _SAMPLES_PER_CLUSTER)
    side = min(max(math.ceil(math.sqrt(n_units)), 2), _MAX_AUTOMATIC_SIDE)
    return side, side


class _PrototypeClassifier(ChainClassifier):
    def _nearest(self, prototypes: Array, owners: Array) -> Chain:
        self.prototypes_, self.prototype_labels_ = prototypes, self.classes_[owners]
        sizes = np.bincount(owners, minlength=len(self.classes_))
        return [Nearest(prototypes[np.argsort(owners, kind="stable")], sizes)]


class PiecewiseLinearClassifier(_PrototypeClassifier):
    """Several prototypes a class, found by k-means, so that borders are made of flat pieces.

    With one prototype it is the minimum-distance classifier.

    Parameters
    ----------
    n_prototypes
        The most that a class gets. It gets no more than one for every five samples.

    Attributes
    ----------
    prototypes_, prototype_labels_
        Shapes (prototypes, features) and (prototypes,).

    Examples
    --------
    >>> rows, labels = [[0], [1], [2]] * 10, ["outer", "inner", "outer"] * 10
    >>> PiecewiseLinearClassifier().fit(rows, labels).predict([[0.1], [0.9], [2.2]]).tolist()
    ['outer', 'inner', 'outer']
    """

    def __init__(self, n_prototypes: int = 8, *, random_state: Seed = None) -> None:
        self.n_prototypes = n_prototypes
        self.random_state = random_state

    def _learn(self, rows: Array, classes: Array) -> Chain:
        check_counts(self, "n_prototypes")
        rng = check_random_state(self.random_state)
        centres = []
        for number, size in enumerate(np.bincount(classes)):
            most = min(self.n_prototypes, size // _SAMPLES_PER_CLUSTER)
            centres.append(k_means(rows[classes == number], most, rng).cluster_centers_)
        owners = np.repeat(np.arange(len(centres)), list(map(len, centres)))
        return self._nearest(np.vstack(centres), owners)


class ClusterClassifier(_PrototypeClassifier):
    """Cluster without the labels, then name each cluster after most of its samples.

    Parameters
    ----------
    clusterer
        Any estimator that sets `labels_`, such as `SelfOrganizingMap` or scikit-learn's
        `AgglomerativeClustering`. By default, k-means with eight clusters a class. A cluster's
        prototype is its entry in `cluster_centers_` or, without those, its mean.

    Attributes
    ----------
    clusterer_
        The fitted copy.
    prototypes_, prototype_labels_
        Shapes (prototypes, features) and (prototypes,).

    Examples
    --------
    >>> rows, labels = [[0], [1], [2]] * 10, ["outer", "inner", "outer"] * 10
    >>> som = SelfOrganizingMap(shape=(1, 3), random_state=0)
    >>> ClusterClassifier(som).fit(rows, labels).predict([[0.9]]).tolist()
    ['inner']
    """

    def __init__(self, clusterer: Any = None, *, random_state: Seed = None) -> None:
        self.clusterer = clusterer
        self.random_state = random_state

    def _learn(self, rows: Array, classes: Array) -> Chain:
        if self.clusterer is None:
            most = min(_CLUSTERS_PER_CLASS * len(self.classes_), len(rows))
            self.clusterer_ = k_means(rows, most, check_random_state(self.random_state))
        else:
            self.clusterer_ = clone(self.clusterer)
            if self.random_state is not None and "random_state" in self.clusterer_.get_params():
                self.clusterer_.set_params(random_state=self.random_state)
            self.clusterer_.fit(rows)
        clusters = self.clusterer_.labels_
        used, counts = labelled_clusters(classes, clusters)
        if not len(used):
            raise ValueError("the clusterer took every sample for noise")
        if hasattr(self.clusterer_, "cluster_centers_"):
            centres = self.clusterer_.cluster_centers_[used]
        else:
            centres = np.array([rows[clusters == number].mean(axis=0) for number in used])
        return self._nearest(centres, counts.argmax(axis=1))


class LVQClassifier(_PrototypeClassifier):
    """Learning vector quantisation (LVQ1) that starts from a map (Kant, section 4.3.3).

    Each unit of a self-organising map takes the class of most of its samples. Units with no
    samples are dropped, and a class that wins no unit gets one at its mean.

    Parameters
    ----------
    shape
        Rows and columns of the map. By default it is square, with about the root of samples
        times classes for its units, and at most 24 to a side.
    n_epochs, som_epochs
        Passes over the samples for LVQ, and before that for the map.
    learning_rate
        The first rate, which falls in a line to 0.

    Attributes
    ----------
    prototypes_, prototype_labels_
        Shapes (prototypes, features) and (prototypes,).

    Examples
    --------
    >>> rows, labels = [[0], [1], [2]] * 10, ["outer", "inner", "outer"] * 10
    >>> LVQClassifier(random_state=0).fit(rows, labels).predict([[0.1], [0.9]]).tolist()
    ['outer', 'inner']
    """

    def __init__(
        self,
        shape: Sequence[int] | None = None,
        n_epochs: int = 10,
        *,
        som_epochs: int = 3,
        learning_rate: float = 0.05,
        random_state: Seed = None,
    ) -> None:
        self.shape = shape
        self.n_epochs = n_epochs
        self.som_epochs = som_epochs
        self.learning_rate = learning_rate
        self.random_state = random_state

    def _learn(self, rows: Array, classes: Array) -> Chain:
        check_counts(self, "n_epochs", "som_epochs")
        check_amounts(self, "learning_rate")
        if self.learning_rate > 1:
            raise ValueError("learning_rate must be at most 1")
        rng, n_classes = check_random_state(self.random_state), len(self.classes_)
        shape = _automatic_shape(len(rows), n_classes) if self.shape is None else self.shape
        som = SelfOrganizingMap(shape, self.som_epochs, random_state=rng).fit(rows)
        used, counts = labelled_clusters(classes, som.labels_)
        unheard = np.setdiff1d(np.arange(n_classes), counts.argmax(axis=1))
        owners = np.concatenate([counts.argmax(axis=1), unheard])
        means = [rows[classes == number].mean(axis=0) for number in unheard]
        scale = single_precision(rows)
        samples = np.ascontiguousarray(scale(rows), np.float32)
        starts = scale(np.vstack([som.cluster_centers_[used], *means]))
        weights = np.ascontiguousarray(starts.T, np.float32)
        for order, done in epochs(len(rows), self.n_epochs, rng):
            rates = float(self.learning_rate) * (1 - done)
            quantise(samples, classes, order, rates, weights, owners)
        return self._nearest(weights.T * scale.spreads + scale.centres, owners)
