"""Whole ciphertexts that are longer, more repetitive or heavier on one side of a game."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np

from bitsleuth.audit.betting import strongest
from bitsleuth.audit.learners.learner import Evidence, Learner
from bitsleuth.audit.pairs import Layout, Pairs
from bitsleuth.core.arrays import Array
from bitsleuth.core.limits import KIB, MIB
from bitsleuth.features.counts import count_repeated_words

# From a batch to a number for each ciphertext, in shape (2, pairs). It treats both sides alike.
Summary = Callable[[Pairs], Array]

_REMEMBERED_BYTES = 256
_SEARCHED_BYTES = 64 * KIB
_MOST_REPEAT_PAIRS = 8192
_MOST_REPEAT_BYTES = 64 * MIB


class SignTests(Learner[Pairs]):
    """Counts the pairs in which each summary is greater on either side."""

    can_locate = False

    def __init__(
        self, name: str, summaries: Mapping[str, Summary], sides: Sequence[str], most: int = 1 << 62
    ) -> None:
        self.name, self._summaries, self._sides, self._most = name, summaries, sides, most
        self._wins, self._n_pairs = np.zeros((2, len(summaries))), 0

    def learn(self, batch: Pairs) -> None:
        if batch := batch.first(self._most - self._n_pairs):
            self._n_pairs += len(batch)
            self.bytes_examined += int(batch.lengths.sum())
            for at, summary in enumerate(self._summaries.values()):
                left, right = summary(batch)
                self._wins[:, at] += np.count_nonzero(left > right), np.count_nonzero(right > left)

    def evidence(self, *, is_last: bool) -> Evidence:
        found = strongest(self._wins[0], self._wins.sum(axis=0), 0.5)
        what, wins = list(self._summaries)[found.places[0]], self._wins[:, found.places[0]]
        more, less = np.argsort(-wins, kind="stable")
        sentence = (
            f"{what} is greater in {self._sides[more]} in {wins[more]:,.0f} of {self._n_pairs:,} "
            f"pairs, and in {self._sides[less]} in {wins[less]:,.0f}"
        )
        details = {"measure": what, "advantage": round(float(np.ptp(wins)) / self._n_pairs, 6)}
        return Evidence(found.bits, lambda: (sentence, details))


def lengths(sides: Sequence[str]) -> SignTests:
    """Return the learner of lengths, their spread and their padding."""
    summaries: dict[str, Summary] = {
        "the length": lambda batch: batch.lengths,
        "the length's distance from the usual": lambda batch: np.abs(
            batch.lengths - np.median(batch.lengths)
        ),
        "the length's remainder by 8": lambda batch: batch.lengths % 8,
        "the length's remainder by 16": lambda batch: batch.lengths % 16,
    }
    learner = SignTests("lengths", summaries, sides)
    # A length has no place that could still be sought.
    learner.can_locate = True
    return learner


def _repeats_within(batch: Pairs) -> Array:
    ends = np.minimum(batch.lengths.min(axis=0), _SEARCHED_BYTES).tolist()
    return np.array(
        [
            [
                count_repeated_words(row[:end], 8) if end > 8 else 0
                for row, end in zip(side, ends, strict=True)
            ]
            for side in batch.rows
        ]
    )


def _seen_before(memory: set[int], batch: Pairs) -> Array:
    """One memory serves both sides, so that neither is favoured."""
    heads = batch.rows[:, :, :_REMEMBERED_BYTES]
    words = np.pad(heads, ((0, 0), (0, 0), (0, -heads.shape[2] % 8))).view("<u8")
    counts = np.empty(batch.lengths.shape, int)
    for at, (left, right) in enumerate(words.swapaxes(0, 1).tolist()):
        counts[:, at] = len(memory.intersection(left)), len(memory.intersection(right))
        memory.update(left, right)
    return counts


def repeats(layout: Layout, sides: Sequence[str]) -> SignTests:
    """Return the learner of ECB, fixed IVs and reused keystreams."""
    summaries: dict[str, Summary] = {
        "the number of 8-byte strings that repeat within a ciphertext": _repeats_within,
        "the number of 8-byte blocks seen in earlier ciphertexts": partial(_seen_before, set()),
    }
    most = min(_MOST_REPEAT_PAIRS, _MOST_REPEAT_BYTES // min(layout.n_bytes, _SEARCHED_BYTES))
    return SignTests("repeats", summaries, sides, most)


def weights(layout: Layout, sides: Sequence[str]) -> SignTests:
    """Return the learner of biases that are too faint in any one bit."""

    def ones(batch: Pairs) -> Array:
        counts: Array = np.bitwise_count(batch.rows).sum(axis=2, dtype=np.int64)
        return counts

    summaries: dict[str, Summary] = {
        "the number of set bits": ones,
        "the imbalance of set and clear bits": lambda batch: np.abs(
            ones(batch) - 4 * np.minimum(batch.lengths.min(axis=0), layout.n_bytes)
        ),
    }
    if len(layout.shape) == 2:
        bits = np.arange(min(layout.shape)) * (layout.shape[1] + 1) * layout.item_bits
        summaries["the number of set bits on the diagonal"] = lambda batch: (
            batch.rows[:, :, bits // 8] >> bits % 8 & 1
        ).sum(axis=2)
    return SignTests("weights", summaries, sides)
