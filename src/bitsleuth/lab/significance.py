"""What a blind test's answers prove.

Samples under one key succeed and fail together, so the unit of evidence is the key: strictly,
the samples of one class under one key.
"""

import math

import numpy as np
from scipy import sparse, stats
from scipy.sparse.csgraph import connected_components
from sklearn.utils import gen_batches

from bitsleuth.core.arrays import Array
from bitsleuth.lab.splitting import Split

CONFIDENCE = 0.95

_MOST_PERMUTATIONS = 9999
_LEAST_PERMUTATIONS = 1999
_SHUFFLED_KEYS = 50_000_000
_BATCH_KEYS = 1_000_000
_MAX_DENSE_CELLS = 25_000_000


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
        cells, self._keys, self._key_sizes = np.unique(
            self._groups * self.n_classes + self.truths, return_inverse=True, return_counts=True
        )
        self._key_classes = cells % self.n_classes
        self._keys_by_class = np.bincount(self._key_classes)
        self._share_of_key = 1 / self._key_sizes[self._keys]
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

    def confusion(self, answers: Array) -> Array:
        """Return the samples in shape (true class, named class)."""
        counts = np.bincount(self.truths * self.n_classes + answers, minlength=self.n_classes**2)
        return counts.reshape(self.n_classes, self.n_classes)

    def confusion_of_keys(self, answers: Array, chosen: Array | bool = True) -> Array:
        """Return `confusion` of the chosen samples, with each key's samples adding up to 1."""
        cells = self.truths * self.n_classes + answers
        counts = np.bincount(cells, self._share_of_key * chosen, self.n_classes**2)
        return counts.reshape(self.n_classes, self.n_classes)

    def p_values(self, answers: Array, seed: int) -> tuple[Array, Array]:
        """Test each row of `answers` by shuffling the true classes among the keys.

        In each shuffle one sample, drawn afresh, answers for its key. A key's mean would vary
        less the more samples it has, and keys could then not stand in for each other.

        Returns
        -------
        alone, corrected
            How often a shuffle gives as high a balanced accuracy to that pipeline, and to any
            pipeline (Westfall and Young's correction).
        """
        n_samples, n_keys, n_pipelines = len(self.truths), len(self._key_sizes), len(answers)
        # What each pipeline would earn if a sample were of a class. Most such pairs earn nothing.
        cells = (np.arange(n_samples) * self.n_classes + answers).ravel()
        earnings = sparse.csr_array(
            (self._key_weights[answers].ravel(), (cells, np.arange(len(cells)) // n_samples)),
            (n_samples * self.n_classes, n_pipelines),
        )
        if math.prod(earnings.shape) <= _MAX_DENSE_CELLS:
            earnings = earnings.toarray()
        rng = np.random.default_rng(seed)
        by_key, firsts = np.argsort(self._keys), np.cumsum(self._key_sizes) - self._key_sizes

        def shuffle(n_times: int) -> Array:
            classes = rng.permuted(np.tile(self._key_classes, (n_times, 1)), axis=1)
            drawn = rng.integers(self._key_sizes, size=classes.shape) if n_keys < n_samples else 0
            taken = (by_key[firsts + drawn] * self.n_classes + classes).ravel()
            parts = np.ones(len(taken)), taken, np.arange(n_times + 1) * n_keys
            earned = sparse.csr_array(parts, (n_times, earnings.shape[0])) @ earnings
            return np.asarray(earned.toarray() if sparse.issparse(earned) else earned)

        batches = gen_batches(self.n_permutations, max(_BATCH_KEYS // n_keys, 1))
        shuffled = np.concatenate([shuffle(batch.stop - batch.start) for batch in batches])
        # Rounding must not break a tie in the pipeline's favour.
        observed = np.array([self.accuracy(each, is_balanced=True) for each in answers]) - 1e-9
        alone, corrected = (
            (1 + (rivals >= observed).sum(axis=0)) / (1 + self.n_permutations)
            for rivals in (shuffled, shuffled.max(axis=1, keepdims=True))
        )
        return alone, corrected

    def not_told_apart(self, answers: Array, alpha: float) -> list[Array]:
        """Return the sets of classes that are tied by pairs on which the answers do not differ."""
        sizes = self._keys_by_class[:, None]
        shares = self.confusion_of_keys(answers) / sizes
        # A key scores 1 if it is given the pair's first class, and -1 if the second.
        means = shares.diagonal()[:, None] - shares
        variances = np.maximum(shares.diagonal()[:, None] + shares - means**2, 0) / sizes
        margins = stats.norm.isf(alpha) * np.sqrt(variances + variances.T)
        _, sets = connected_components(means + means.T <= margins + 1e-9, directed=False)
        return [np.flatnonzero(sets == each) for each in np.flatnonzero(np.bincount(sets) > 1)]
