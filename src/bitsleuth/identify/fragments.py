"""Pieces of a compressed stream that has lost its start."""

import math
from typing import NamedTuple

import numpy as np

from bitsleuth.core import units
from bitsleuth.core.arrays import Array, Bytes
from bitsleuth.features.counts import byte_counts, entropy_bits
from bitsleuth.features.fragments import fragment_features
from bitsleuth.identify.result import Identification, verdict
from bitsleuth.models.fragments import (
    CLASSES,
    COMPRESSORS,
    MAX_WINDOW_BYTES,
    MIN_WINDOW_BYTES,
    FragmentModel,
    compression_score,
)
from bitsleuth.models.network import softmax

_MAX_WINDOWS = 9
# Compressors seldom write sparser data, and the model has seen little of it.
_MIN_ENTROPY_BITS = 6.6
_OTHER = CLASSES.index("other")


class FragmentScore(NamedTuple):
    """The model's view: compressed against random bytes, and shares for CLASSES[1:]."""

    log_odds: float
    bits: float
    shares: Array

    @property
    def compressor(self) -> str | None:
        """The likeliest compressor, unless some other flaw is likelier still."""
        best = int(self.shares.argmax())
        return COMPRESSORS[best - 1] if best else None

    def probabilities(self, required_bits: float) -> dict[str, float]:
        """Return odds that are even where the evidence just meets the budget."""
        random = 1 / (1 + 2 ** min(self.bits - required_bits, 60))
        labels = ("unknown", *COMPRESSORS)
        return {"random": random} | dict(
            zip(labels, ((1 - random) * self.shares).tolist(), strict=True)
        )


def score_fragment(data: Bytes, model: FragmentModel) -> FragmentScore | None:
    """Score evenly spaced windows; the majority speaks for a long input."""
    if len(data) < MIN_WINDOW_BYTES:
        return None
    size = min(len(data), MAX_WINDOW_BYTES)
    # An odd number has a median.
    n_windows = min(len(data) // size - 1 | 1, _MAX_WINDOWS)
    spacing = (len(data) - size) // max(n_windows - 1, 1)
    windows = [data[number * spacing :][:size] for number in range(n_windows)]
    if any(entropy_bits(byte_counts(window)) < _MIN_ENTROPY_BITS for window in windows):
        return None
    logits = model.network.logits(np.array([fragment_features(w, model.basis) for w in windows]))
    log_odds = float(np.sort(compression_score(logits))[n_windows // 2])
    # The median is this high only if some majority of the windows all are.
    majority = n_windows // 2 + 1
    bits = majority * model.evidence_bits(log_odds, size) - math.log2(
        math.comb(n_windows, majority)
    )
    return FragmentScore(log_odds, bits, softmax(logits[:, _OTHER:]).mean(axis=0))


def detect_fragment(score: FragmentScore, required_bits: float) -> Identification | None:
    """Name the compressor if the window is neither random nor flawed in some other way."""
    best = score.compressor
    if score.bits < required_bits or best is None:
        return None
    labels = score.probabilities(required_bits)
    # The verdict is "compressed" first, so doubt about which compressor must not overturn it.
    labels["random"] = min(labels["random"], labels[best] - 1e-6)
    # The tail is measured down to about one window in a million.
    odds = units.odds(min(score.bits, 20))
    evidence = [
        f"the bit patterns are those of {best}'s entropy codes; random bytes score as high {odds}",
        "the stream's start is missing, so it cannot be unpacked",
    ]
    if best == "gzip":
        evidence.append("zip, zlib and PNG hold the same deflate data as gzip")
    return verdict("compressed", labels, evidence)
