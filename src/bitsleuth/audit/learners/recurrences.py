"""Bit lanes that follow a linear recurrence, as those of LFSRs, xorshifts and MT19937 do."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bitsleuth.audit.learners.learner import NO_EVIDENCE, Evidence, Learner
from bitsleuth.audit.learners.positions import where
from bitsleuth.core import units
from bitsleuth.core.arrays import Array, Bytes
from bitsleuth.features.recurrences import berlekamp_massey, lags_of

_WORD_BYTES = (1, 2, 3, 4, 8)
_MAX_RECORD_BYTES = 64
# Sizes of state, with room for a constant. The cost is their square, so few lanes get the last.
_ORDERS = (34, 66, 130, 260, 1030)
_DEEPEST_ORDER = 20_000


class _Lane(NamedTuple):
    """One bit of every word or, with no word, every bit in the given order."""

    word_bytes: int
    byte: int = 0
    bit: int = 0
    order: str = ""

    def bits(self, data: Bytes, most: int) -> Array:
        if self.order:
            return np.unpackbits(
                data[: most // 8 + 1], bitorder="big" if self.order == "highest" else "little"
            )[:most]
        return data[self.byte :: self.word_bytes][:most] >> self.bit & 1

    @property
    def orders(self) -> tuple[int, ...]:
        """A word's lowest bit, at either end, stays linear even where words are added."""
        is_deep = (
            self.word_bytes in _WORD_BYTES
            and not self.bit
            and self.byte in (0, self.word_bytes - 1)
        )
        return (*_ORDERS, *[_DEEPEST_ORDER] * is_deep)


def _lanes(record_bytes: int | None) -> Iterator[_Lane]:
    yield from (_Lane(0, order=order) for order in ("highest", "lowest"))
    own = [record_bytes] if record_bytes and record_bytes <= _MAX_RECORD_BYTES else []
    for size in sorted({*_WORD_BYTES, *own}):
        yield from (_Lane(size, byte, bit) for byte in range(size) for bit in range(8))


class Recurrences(Learner[Bytes]):
    """Berlekamp-Massey, which has proof once it predicts a long enough run of unseen bits."""

    name = "recurrence"

    def __init__(self, record_bytes: int | None, required_bits: float) -> None:
        self._n_tried = dict.fromkeys(_lanes(record_bytes), 0)
        # A lucky run may start at any bit of any lane.
        self._price = math.log2(sum(2 * lane.orders[-1] + 128 for lane in self._n_tried))
        self._run = math.ceil(required_bits + self._price)
        self._most_bytes = max(
            (2 * lane.orders[-1] + self._run) * lane.word_bytes for lane in self._n_tried
        )
        self._data = np.empty(0, np.uint8)

    def learn(self, batch: Bytes) -> None:
        if len(self._data) < self._most_bytes:
            self._data = np.concatenate([self._data, batch[: self._most_bytes - len(self._data)]])
            self.bytes_examined = len(self._data)

    def evidence(self, *, is_last: bool) -> Evidence:
        found: list[tuple[_Lane, list[int]]] = []
        for lane, n_tried in self._n_tried.items():
            stages = [2 * order + self._run for order in lane.orders]
            n_bits = len(self._data) // lane.word_bytes if lane.word_bytes else 8 * len(self._data)
            reached = [each for each in stages if each <= n_bits]
            wanted = min(n_bits, stages[-1]) if is_last else max(reached, default=0)
            if wanted > n_tried and not (found and found[0][0].word_bytes != lane.word_bytes):
                self._n_tried[lane] = wanted
                bits = lane.bits(self._data, wanted).tolist()
                if hit := berlekamp_massey(bits, (wanted - self._run) // 2, self._run):
                    found.append((lane, lags_of(hit[0])))
        if not found:
            return NO_EVIDENCE
        lane, lags = min(found, key=lambda each: each[1][-1:] or [math.inf])
        # Lags with a common factor mean that the true words are that many times longer.
        stride = math.gcd(*lags) or 1
        word_bits, lags = stride * (8 * lane.word_bytes or 1), [lag // stride for lag in lags]
        if lane.word_bytes:
            place = f"bit {lane.bit} of {where(lane.byte, word_bits // 8)}"
        else:
            words = f"each bit of every {word_bits}" if stride > 1 else "the stream of bits"
            place = f"{words}, reading a byte's {lane.order} bit first,"
        rule = f"is the XOR of those {units.listed(lags, 8)} places before" if lags else "is 0"
        sentence = (
            f"{place} follows a linear recurrence of order {max(lags, default=0):,}: each {rule}; "
            f"that predicted {self._run} unseen bits in a row"
        ) + f" (as did {units.count(len(found) - 1, 'other lane')})" * (len(found) > 1)
        details = {
            "order": max(lags, default=0),
            "lags": lags,
            "word_bits": word_bits,
            "positions": [[each.byte, each.bit] for each, _ in found if each.word_bytes],
            "advantage": 0.5,
        }
        return Evidence(self._run - self._price, lambda: (sentence, details))
