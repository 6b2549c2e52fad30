"""Classifiers that learn from earlier pairs, and bet on which side is which in later ones.

scikit-learn is imported only once there is enough to train on, which many audits never reach.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from bitsleuth.audit.betting import score_bits
from bitsleuth.audit.learners.learner import Evidence, Learner, best_of
from bitsleuth.audit.learners.rows import Records, as_signs
from bitsleuth.audit.pairs import Layout, Pairs
from bitsleuth.core.arrays import Array, Bytes

_GROWTH = 4
_MAX_INPUT_BYTES = 128
_STREAM_WINDOW_BYTES = 16
_NETWORK_BITS = 1 << 22
_TOPOLOGY_PIXELS = 1 << 26
_MIN_IMAGE_BITS = 256


@dataclass(frozen=True)
class Plan:
    """A kind of classifier, and the numbers of pairs at which it starts and stops.

    It is retrained each time the pairs have grown fourfold, from `first` up to `most_trained`.
    """

    name: str
    summary: str
    features: Callable[[Bytes], Array]
    make: Callable[[], Any]
    first: int
    most_trained: int
    most_scored: int


class Classifier(Learner[Pairs]):
    """Each retrained model keeps its own score, so early, poor ones cost a later one little."""

    can_locate = False

    def __init__(self, plan: Plan) -> None:
        self.name, self._plan, self._n_pairs = plan.name, plan, 0
        self._past: list[Bytes] = []
        self._features: list[Array] = []
        self._next_training, self._model = plan.first, None
        self._n_models = sum(plan.first * _GROWTH**n <= plan.most_trained for n in range(32))
        # For each model: its winnings, their squares, and the pairs it ordered rightly and at all.
        self._scores: list[Array] = []

    @property
    def is_hungry(self) -> bool:
        """Whether it would score any more pairs."""
        return self._n_pairs < self._plan.most_scored

    def _measure(self, rows: Bytes) -> Array:
        features = self._plan.features(rows.reshape(-1, rows.shape[2]))
        return features.reshape(2, rows.shape[1], -1)

    def _train(self) -> None:
        self._features += [self._measure(np.concatenate(self._past, axis=1))] if self._past else []
        self._past = []
        features = np.concatenate(self._features, axis=1)
        labels = np.repeat([1, 0], features.shape[1])
        with warnings.catch_warnings(action="ignore"):
            self._model = self._plan.make().fit(np.concatenate(features), labels)
        self._scores.append(np.zeros(4))
        self._next_training *= _GROWTH

    def _leaning(self, features: Array) -> Array:
        model: Any = self._model
        if hasattr(model, "decision_function"):
            return np.asarray(np.tanh(model.decision_function(features) / 2))
        return np.asarray(model.predict_proba(features)[:, 1])

    def learn(self, batch: Pairs) -> None:
        if not (batch := batch.first(self._plan.most_scored - self._n_pairs)):
            return
        if self._next_training <= min(self._n_pairs, self._plan.most_trained):
            self._train()
        if self._model is None:
            self._past.append(batch.rows)
        else:
            features = self._measure(batch.rows)
            left, right = self._leaning(np.concatenate(features)).reshape(2, -1)
            won = left - right
            self._scores[-1] += (
                won.sum(),
                won @ won,
                np.count_nonzero(won > 0),
                np.count_nonzero(won),
            )
            if self._next_training <= self._plan.most_trained:
                self._features.append(features)
        self._n_pairs += len(batch)
        self.bytes_examined += int(batch.lengths.sum()) * (self._model is not None)

    def evidence(self, *, is_last: bool) -> Evidence:
        def of(total: float, squares: float, right: float, made: float) -> Evidence:
            share = right / max(made, 1)
            sentence = f"{self._plan.summary} put {share:.1%} of {made:,.0f} unseen pairs in order"
            details = {"advantage": round(2 * share - 1, 6)}
            return Evidence(score_bits(total, squares), lambda: (sentence, details))

        return best_of((of(*each.tolist()) for each in self._scores), self._n_models)


def _first_bits(layout: Layout) -> tuple[Callable[[Bytes], Array], int]:
    n_bytes = min(layout.n_bytes, _MAX_INPUT_BYTES)
    return lambda rows: as_signs(rows[:, :n_bytes]), 8 * n_bytes


def network(layout: Layout, seed: int) -> Classifier:
    """Return a small network on the first bits."""

    def make() -> Any:
        from bitsleuth.estimators import RPropClassifier

        return RPropClassifier((32,), n_epochs=60, alpha=3.0, random_state=seed % 2**32)

    features, n_bits = _first_bits(layout)
    most = min(_NETWORK_BITS // n_bits, 1 << 16)
    summary = f"a network on the first {n_bits:,} bits"
    return Classifier(Plan("network", summary, features, make, 1024, most, 8 * most))


def support_vectors(layout: Layout) -> Classifier:
    """Return the SVM with which Kant predicts key bits."""

    def make() -> Any:
        from sklearn.svm import SVC

        return SVC()

    features, n_bits = _first_bits(layout)
    summary = f"a Gaussian SVM on the first {n_bits:,} bits"
    return Classifier(Plan("svm", summary, features, make, 64, 1024, 4096))


def topology(layout: Layout, seed: int) -> list[Classifier]:
    """Return the paper's forest on persistence entropies, if a ciphertext makes an image."""

    def features(rows: Bytes) -> Array:
        from bitsleuth.topology import ImageTopology

        images = layout.images(rows)
        height, width = images.shape[1:]
        centres = [(width * 13 // 49, height * 13 // 49), (width // 2, height // 2)]
        return np.asarray(ImageTopology([(-1, 1), (1, 1)], centres).fit_transform(images))

    def make() -> Any:
        from sklearn.ensemble import RandomForestClassifier

        return RandomForestClassifier(40, min_samples_leaf=4, random_state=seed % 2**32)

    first = 32 if len(layout.shape) == 2 else 1024
    most = min(_TOPOLOGY_PIXELS // layout.n_bits, 4096)
    summary = "a forest on the persistence entropy of the bits as an image"
    plan = Plan("topology", summary, features, make, first, most // 2, most)
    return [Classifier(plan)] if layout.n_bits >= _MIN_IMAGE_BITS and most >= 2 * first else []


class AgainstRandom(Learner[Bytes]):
    """Pairs each record of a stream with random bytes, for the network to tell apart."""

    name = "network"

    def __init__(self, record_bytes: int | None, rng: np.random.Generator, seed: int) -> None:
        self._records, self._rng = Records(record_bytes or _STREAM_WINDOW_BYTES), rng
        self._width = min(record_bytes or _STREAM_WINDOW_BYTES, _MAX_INPUT_BYTES)
        self._network = network(Layout((self._width,)), seed)

    def learn(self, batch: Bytes) -> None:
        if self._network.is_hungry:
            real = self._records.of(batch)[:, : self._width]
            self._network.learn(
                Pairs.of(
                    real, self._rng.integers(256, size=real.shape, dtype=np.uint8), self._width
                )
            )
            self.bytes_examined = self._network.bytes_examined // 2

    def evidence(self, *, is_last: bool) -> Evidence:
        return self._network.evidence(is_last=is_last)
