"""Similarity-based clustering (Yang and Wu, 2004), alone or conditioned on contexts."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.metrics import euclidean_distances, pairwise_distances_argmin
from sklearn.utils import check_array, check_consistent_length, check_random_state
from sklearn.utils.validation import validate_data

from bitsleuth.core.arrays import Array
from bitsleuth.estimators._base import Seed, check_amounts, check_counts, read_rows
from bitsleuth.models.machines import GaussianBumps
from bitsleuth.models.network import softmax

GAMMA_STEP = 5
MAX_GAMMA = 100
CORRELATION = 0.97

# Both are in units of the width of a bump, sqrt(beta / gamma).
_SETTLED = 0.003
_SAME_PEAK = 0.25


@dataclass(frozen=True)
class Peaks:
    """Cluster centres, heaviest first, with each one's share of the weight."""

    centres: Array
    shares: Array
    gamma: float
    beta: float
    n_steps: int


def _compare_correlations(rows: Array, weights: Array, beta: float, enough: float) -> float:
    """Return the first power whose densities at the rows have the same shape as the next one's."""
    step = GaussianBumps(rows, GAMMA_STEP / beta)(rows)
    powers = step.copy()
    densities = powers @ weights
    for gamma in range(GAMMA_STEP, MAX_GAMMA, GAMMA_STEP):
        powers *= step
        np.maximum(powers, 1e-100, out=powers)  # Subnormal numbers are slow.
        before, densities = densities, powers @ weights
        is_flat = min(before.std(), densities.std()) < 1e-9 * densities.mean()
        if is_flat or np.corrcoef(before, densities)[0, 1] >= enough:
            return gamma
    return MAX_GAMMA


def find_peaks(
    rows: Array,
    weights: Array,
    gamma: float | None = None,
    correlation: float = CORRELATION,
    max_steps: int = 100,
) -> Peaks:
    """Move a centre from each row up the weighted total similarity, and merge those that meet."""
    weights = weights / weights.sum()
    origin = rows[0] + weights @ (rows - rows[0])
    rows = rows - origin
    beta = float(weights @ np.einsum("ij,ij->i", rows, rows))
    if beta < np.finfo(np.float64).tiny ** 0.5:
        return Peaks(origin[None], np.ones(1), gamma or GAMMA_STEP, 1.0, 1)
    gamma = gamma or _compare_correlations(rows, weights, beta, correlation)
    similarity, width = GaussianBumps(rows, gamma / beta), np.sqrt(beta / gamma)
    varying = np.flatnonzero(rows.any(axis=0))
    weighted = weights[:, None] * np.column_stack([rows[:, varying], np.ones(len(rows))])
    centres, moving, n_steps = rows.copy(), np.arange(len(rows)), 0
    while len(moving) and n_steps < max_steps:
        before = centres[moving]
        sums = similarity(before).T @ weighted
        after = sums[:, :-1] / sums[:, -1:]
        centres[moving[:, None], varying] = after
        moving = moving[np.linalg.norm(after - before[:, varying], axis=1) > _SETTLED * width]
        n_steps += 1
    tree = linkage(centres[:, varying], "single")
    clusters = fcluster(tree, _SAME_PEAK * width, "distance") - 1
    members = weights * (clusters == np.arange(clusters.max() + 1)[:, None])
    shares = members.sum(axis=1)
    order = np.argsort(-shares, kind="stable")
    merged = members @ centres / shares[:, None]
    return Peaks(origin + merged[order], shares[order], gamma, beta, n_steps)


class SimilarityClustering(ClusterMixin, BaseEstimator):
    """Clusters at the peaks of the total similarity, which also gives their number.

    The similarity of x to v is exp(-|x - v|² / beta) ** gamma, where beta is the variance of the
    rows. A centre starts on each row and climbs, and single linkage merges those that end together.
    Given `contexts`, `fit` does that for each context, with the rows weighted by membership.

    Parameters
    ----------
    gamma
        Higher values find more peaks. By default it is the first of 5, 10, ... 100 at which the
        rows' densities correlate with those at the next. The paper prints that test inverted.
    correlation
        How high that correlation must be.
    max_samples
        Climbing is quadratic, so it uses a random sample of this many rows from each context.
    max_iter
        The most steps that a centre climbs.

    Attributes
    ----------
    cluster_centers_
        Shape (clusters, features); context by context, the heaviest first.
    cluster_contexts_
        The context of each cluster: a place among the sorted labels, or a column of memberships.
    labels_
        Each row's nearest centre within its strongest context.
    gamma_, beta_
        One value for each context.

    Examples
    --------
    >>> rows = [[0.0], [0.1], [0.2], [0.3], [5.0], [5.1]]
    >>> SimilarityClustering().fit_predict(rows).tolist()
    [0, 0, 0, 0, 1, 1]
    >>> SimilarityClustering().fit_predict(rows, contexts=list("aaabaa")).tolist()
    [0, 0, 0, 2, 1, 1]
    """

    def __init__(
        self,
        gamma: float | None = None,
        *,
        correlation: float = CORRELATION,
        max_samples: int = 1000,
        max_iter: int = 200,
        random_state: Seed = None,
    ) -> None:
        self.gamma = gamma
        self.correlation = correlation
        self.max_samples = max_samples
        self.max_iter = max_iter
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: object = None, contexts: ArrayLike | None = None) -> Self:
        """Find the clusters of X, of shape (samples, features). `y` is ignored.

        `contexts` is a label for each row, or memberships of shape (samples, contexts).
        """
        check_counts(self, "max_samples", "max_iter")
        check_amounts(self, "correlation", *([] if self.gamma is None else ["gamma"]))
        if self.correlation > 1:
            raise ValueError("correlation must be at most 1")
        rows = validate_data(self, X, dtype=np.float64)
        memberships = _read_contexts(contexts, rows)
        rng, found = check_random_state(self.random_state), []
        for weights in memberships.T:
            sample = np.flatnonzero(weights)
            if len(sample) > self.max_samples:
                sample = rng.choice(sample, self.max_samples, replace=False)
            settings = self.gamma, self.correlation, self.max_iter
            found.append(find_peaks(rows[sample], weights[sample].astype(float), *settings))
        self.gamma_ = np.array([peaks.gamma for peaks in found], float)
        self.beta_ = np.array([peaks.beta for peaks in found])
        self.n_iter_ = max(peaks.n_steps for peaks in found)
        self.cluster_centers_ = np.vstack([peaks.centres for peaks in found])
        sizes = [len(peaks.centres) for peaks in found]
        self.cluster_contexts_ = np.repeat(np.arange(len(found)), sizes)
        self.labels_, strongest = np.empty(len(rows), np.intp), memberships.argmax(axis=1)
        for context in np.unique(strongest):
            own, inside = np.flatnonzero(self.cluster_contexts_ == context), strongest == context
            self.labels_[inside] = own[_nearest(rows[inside], self.cluster_centers_[own])]
        return self

    def predict(self, X: ArrayLike) -> Array:
        """Return each row's nearest centre, of any context."""
        return _nearest(read_rows(self, X), self.cluster_centers_)

    def memberships(self, X: ArrayLike, contexts: ArrayLike | None = None) -> Array:
        """Return the partition matrix, of shape (samples, clusters).

        A row's membership of each context is shared among that context's clusters by similarity.
        A model fitted with contexts needs the same ones here.
        """
        rows = read_rows(self, X)
        weights, own = _read_contexts(contexts, rows), self.cluster_contexts_
        if weights.shape[1] != len(self.gamma_):
            raise ValueError(f"contexts must have the {len(self.gamma_)} contexts that fit had")
        origin = self.cluster_centers_.mean(axis=0)
        squares = euclidean_distances(rows - origin, self.cluster_centers_ - origin, squared=True)
        shares = np.empty(squares.shape)
        for context, sharpness in enumerate(self.gamma_ / self.beta_):
            similar = softmax(-sharpness * squares[:, own == context])
            shares[:, own == context] = weights[:, [context]] * similar
        return shares


def _nearest(rows: Array, centres: Array) -> Array:
    origin = centres.mean(axis=0)
    numbers: Array = pairwise_distances_argmin(rows - origin, centres - origin)
    return numbers


def _read_contexts(contexts: ArrayLike | None, rows: Array) -> Array:
    """Return memberships of shape (rows, contexts)."""
    if contexts is None:
        return np.ones((len(rows), 1))
    given = np.asarray(contexts)
    check_consistent_length(rows, given)
    if given.ndim == 1:
        names, numbers = np.unique(given, return_inverse=True)
        inside: Array = numbers[:, None] == np.arange(len(names))
        return inside
    memberships: Array = check_array(given, ensure_non_negative=True, input_name="contexts")
    if not memberships.any(axis=0).all():
        raise ValueError("each context must have a row with a membership above 0")
    return memberships
