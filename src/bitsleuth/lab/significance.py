"""What a blind test's answers prove.

Samples under one key succeed and fail together, so the unit of evidence is the key: strictly,
the samples of one class under one key.
"""

import math

import numpy as np
from scipy import sparse, stats
from scipy.sparse.csgraph import connected_components

from bitsleuth.core.arrays import Array
from bitsleuth.lab.splitting import Split

CONFIDENCE = 0.95

_MOST_PERMUTATIONS = 9999
_LEAST_PERMUTATIONS = 1999
_SHUFFLED_KEYS = 50_000_000
_BATCH_KEYS = 1_000_000


def _interval(share: float, n_trials: float, n_pipelines: int) -> tuple[float, float]:
    """Clopper and Pearson's, wide enough to hold for all the pipelines at once."""
    tail, hits = (1 - CONFIDENCE) / 2 / n_pipelines, min(share, 1) * n_trials
    low = stats.beta.ppf(tail, hits, n_trials - hits + 1) if hits > 0 else 0
    high = stats.beta.isf(tail, hits + 1, n_trials - hits) if hits < n_trials else 1
    return round(float(low), 4), round(float(high), 4)


class BlindTest:
    """The held-out samples, against which answers are scored."""

    def __init__(self, split: Split) -> None:
        self.truths, self._groups = split.classes[split.is_test], split.groups[split.is_test]
        self.n_classes = int(split.classes.max()) + 1
        cells, self._keys, sizes = np.unique(
            self._groups * self.n_classes + self.truths, return_inverse=True, return_counts=True
        )
        self._key_classes = cells % self.n_classes
        self._keys_by_class = np.bincount(self._key_classes)
        self._share_of_key = 1 / sizes[self._keys]
        self._key_weights = 1 / (self.n_classes * self._keys_by_class)
        self.n_keys = len(np.unique(self._groups))
        self.n_permutations = min(
            max(_SHUFFLED_KEYS // len(cells), _LEAST_PERMUTATIONS), _MOST_PERMUTATIONS
        )

    def _weights(self, is_balanced: bool) -> Array:
        if is_balanced:
            weights: Array = self._share_of_key * self._key_weights[self.truths]
            return weights
        return np.full(len(self.truths), 1 / len(self.truths))

    def accuracy(self, answers: Array, *, is_balanced: bool) -> float:
        """Return the share right. If balanced, classes count equally, and so do a class's keys."""
        return round(float(self._weights(is_balanced) @ (answers == self.truths)), 10)

    def interval(self, share: float, n_pipelines: int, *, is_balanced: bool) -> tuple[float, float]:
        """Return the interval of an `accuracy`, as if each key were a single trial."""
        weights = np.bincount(self._groups, self._weights(is_balanced))
        return _interval(share, 1 / float(weights @ weights), n_pipelines)

    def confusion(self, answers: Array, *, by_key: bool) -> Array:
        """Return shape (true class, named class), counting samples or else keys."""
        cells, weights = self.truths * self.n_classes + answers, self._share_of_key
        counts = np.bincount(cells, weights if by_key else None, self.n_classes**2)
        return counts.reshape(self.n_classes, self.n_classes)

    def p_values(self, answers: Array, seed: int) -> tuple[Array, Array]:
        """Test each row of `answers` by shuffling the true classes among the keys.

        Returns
        -------
        alone, corrected
            How often a shuffle gives as high a balanced accuracy to that pipeline, and to any
            pipeline (Westfall and Young's correction).
        """
        n_keys, n_pipelines = len(self._key_classes), len(answers)
        # What each pipeline would earn if a key were of a class. Most such pairs earn nothing.
        earnings = sparse.csr_array(
            (
                (self._share_of_key * self._key_weights[answers]).ravel(),
                (
                    (self._keys * self.n_classes + answers).ravel(),
                    np.repeat(np.arange(n_pipelines), len(self.truths)),
                ),
            ),
            (n_keys * self.n_classes, n_pipelines),
        )
        if math.prod(earnings.shape) <= _SHUFFLED_KEYS // 2:
            earnings = earnings.toarray()

        def scores(orders: Array) -> Array:
            cells = (np.arange(n_keys) * self.n_classes + orders).ravel()
            rows = np.arange(len(orders) + 1) * n_keys
            shape = len(orders), earnings.shape[0]
            earned = sparse.csr_array((np.ones(len(cells)), cells, rows), shape) @ earnings
            return np.asarray(earned.toarray() if sparse.issparse(earned) else earned)

        rng, batch = np.random.default_rng(seed), max(_BATCH_KEYS // n_keys, 1)
        shuffled = np.concatenate(
            [
                scores(rng.permuted(np.tile(self._key_classes, (len(rows), 1)), axis=1))
                for rows in np.array_split(
                    range(self.n_permutations), -(-self.n_permutations // batch)
                )
            ]
        )
        # Rounding must not break a tie in the pipeline's favour.
        observed = scores(self._key_classes[None]) - 1e-9
        alone, corrected = (
            (1 + (rivals >= observed).sum(axis=0)) / (1 + self.n_permutations)
            for rivals in (shuffled, shuffled.max(axis=1, keepdims=True))
        )
        return alone, corrected

    def not_told_apart(self, answers: Array, alpha: float) -> list[Array]:
        """Return the sets of classes that are tied by pairs on which the answers do not differ."""
        sizes = self._keys_by_class[:, None]
        shares = self.confusion(answers, by_key=True) / sizes
        # A key scores 1 if it is given the pair's first class, and -1 if the second.
        means = shares.diagonal()[:, None] - shares
        variances = np.maximum(shares.diagonal()[:, None] + shares - means**2, 0) / sizes
        margins = stats.norm.isf(alpha) * np.sqrt(variances + variances.T)
        _, sets = connected_components(means + means.T <= margins + 1e-9, directed=False)
        return [np.flatnonzero(sets == each) for each in np.flatnonzero(np.bincount(sets) > 1)]
