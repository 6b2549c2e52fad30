"""Strings that a stream gives twice, as a short cycle or a reused keystream does."""

import math

import numpy as np

from bitsleuth.audit.learners.learner import NO_EVIDENCE, Evidence, Learner
from bitsleuth.core import units
from bitsleuth.core.arrays import Bytes, sliding_words

_MOST_KEPT = 1 << 16
_STRING_BYTES = 16
# Odd, so that no two words get one code.
_SCRAMBLER = np.uint64(0x9E3779B97F4A7C15)


class StreamRepeats(Learner[Bytes]):
    """Remembers every string at first, and later a shrinking share chosen by their content."""

    name = "repeats"

    def __init__(self) -> None:
        self._tail, self._halvings, self._n_looks = np.empty(0, np.uint8), 0, 0
        # For each string: the code of its first half, its second half, and its offset.
        self._kept = np.empty((3, 0), np.uint64)

    def _limit(self) -> np.uint64:
        return np.uint64((1 << 64 - self._halvings) - 1)

    def learn(self, batch: Bytes) -> None:
        data, start = np.concatenate([self._tail, batch]), self.bytes_examined - len(self._tail)
        self._tail = data[1 - _STRING_BYTES :]
        self.bytes_examined += len(batch)
        while self.bytes_examined >> self._halvings > _MOST_KEPT:
            self._halvings += 1
        words = sliding_words(data, 8)
        codes = words[:-8] * _SCRAMBLER
        places = np.flatnonzero(codes <= self._limit())
        new = np.array([codes[places], words[places + 8], (places + start).astype(np.uint64)])
        kept = np.hstack([self._kept[:, self._kept[0] <= self._limit()], new])
        self._kept = kept[:, np.argsort(kept[0], kind="stable")]

    def evidence(self, *, is_last: bool) -> Evidence:
        self._n_looks += 1
        codes, rests, offsets = self._kept
        twins = np.flatnonzero(codes[1:] == codes[:-1])
        if not len(twins):
            return NO_EVIDENCE
        long_twins = twins[rests[twins] == rests[twins + 1]]
        twins, n_bytes = (long_twins, _STRING_BYTES) if len(long_twins) else (twins, 8)
        at = twins[offsets[twins + 1].argmin()]
        first, second = int(offsets[at]), int(offsets[at + 1])
        # A union bound over pairs of offsets, the two lengths, and the looks.
        chances = self.bytes_examined**2 * self._n_looks * (self._n_looks + 1)
        sentence = (
            f"the {n_bytes} bytes at offset {first:,} come again at {second:,}, "
            f"{units.count(second - first, 'byte')} on"
        )
        details = {"offsets": [first, second], "length_bytes": n_bytes}
        bits = 8 * n_bytes + self._halvings - math.log2(chances)
        return Evidence(bits, lambda: (sentence, details))
