"""Bits, byte values and pairs of bits that differ between the two sides of a game.

Each is a sign test: of the pairs whose two sides differ, a sound source gives each side half.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from bitsleuth.audit.betting import smallest_advantage, strongest
from bitsleuth.audit.learners.learner import NO_EVIDENCE, BitLearner, Evidence, Learner, best_of
from bitsleuth.audit.learners.rows import as_signs
from bitsleuth.audit.pairs import Layout, Pairs
from bitsleuth.core import units
from bitsleuth.core.arrays import Array, Bytes
from bitsleuth.features.counts import row_counts

_MAX_VALUE_BYTES = 1024
_MAX_PAIRED_BYTES = 64
_MAX_PAIRED_PRODUCTS = 1 << 36


def _ones(rows: Bytes, n_bits: int) -> Array:
    bits = np.unpackbits(rows, axis=1, count=n_bits, bitorder="little")
    ones: Array = bits.sum(axis=0, dtype=np.float32)
    return ones


def more_often(lead: float, sides: Sequence[str]) -> str:
    """Say which side something happens on more often, given the first's lead as a share."""
    more, less = sides if lead > 0 else sides[::-1]
    return f"{100 * abs(lead):.3g} percentage points more often in {more} than in {less}"


class BitContrast(BitLearner[Pairs]):
    """One bit, or one value of one byte, that is commoner on one side."""

    name = "bias"

    def __init__(self, layout: Layout, sides: Sequence[str]) -> None:
        self._layout, self._sides, self._n_pairs = layout, sides, 0
        # The pairs in which only the first side has it, and those in which only one side does.
        self._bits = np.zeros((2, layout.n_bits), np.float32)
        n_positions = min(layout.n_bytes, _MAX_VALUE_BYTES) if layout.item_bits > 1 else 0
        self._values = np.zeros((2, n_positions, 256))

    def learn(self, batch: Pairs) -> None:
        left, right = batch.rows
        self._n_pairs += len(batch)
        self.bytes_examined += int(np.minimum(batch.lengths.min(axis=0), left.shape[1]).sum()) * 2
        if self._n_pairs >= 1 << 24:
            self._bits = self._bits.astype(np.float64, copy=False)
        self._bits[0] += _ones(left & ~right, self._layout.n_bits)
        self._bits[1] += _ones(left ^ right, self._layout.n_bits)
        if n_positions := self._values.shape[1]:
            columns = batch.rows[:, :, :n_positions].swapaxes(1, 2).astype(np.int16)
            columns[:, columns[0] == columns[1]] = 256
            first, second = (row_counts(side, 257)[:, :256] for side in columns)
            self._values += first, first + second

    def _lead(self, wins: float, differing: float) -> float:
        return float(2 * wins - differing) / self._n_pairs

    def _of_bits(self) -> Evidence:
        found = strongest(self._bits[0], self._bits[1], 0.5)

        def explain() -> tuple[str, dict[str, Any]]:
            best, *others = found.places.tolist()
            lead = self._lead(*self._bits[:, best])
            sentence = f"{self._layout.name(best)} is set {more_often(lead, self._sides)}"
            if others:
                sentence += f"; likewise {units.listed(list(map(self._layout.name, others)), 5)}"
            positions = list(map(self._layout.position, (best, *others)))
            return sentence, {"positions": positions, "advantage": round(abs(lead), 6)}

        return Evidence(found.bits, explain)

    def _of_values(self) -> Evidence:
        if not self._values.size:
            return NO_EVIDENCE
        found = strongest(self._values[0], self._values[1], 0.5)
        byte, value = divmod(int(found.places[0]), 256)
        lead = self._lead(*self._values[:, byte, value])
        byte = self._layout.position(8 * byte)[0] if self._layout.tail_bytes else byte
        sentence = f"byte {byte} is 0x{value:02x} {more_often(lead, self._sides)}"
        details = {"byte": byte, "value": value, "advantage": round(abs(lead), 6)}
        return Evidence(found.bits, lambda: (sentence, details))

    @property
    def _n_bets(self) -> int:
        return 2 if self._values.size else 1

    def evidence(self, *, is_last: bool) -> Evidence:
        return best_of([self._of_bits(), self._of_values()], self._n_bets)

    def sensitivity(self, required_bits: float) -> tuple[float, str] | None:
        n = self._n_pairs
        # A bit that is set about half the time is the hardest to see a difference in.
        advantage = smallest_advantage(
            lambda each: (n * (1 + each**2) / 2, n * each, n * (1 - each**2) / 2),
            required_bits + math.log2(self._n_bets * self._layout.n_bits),
            1.0,
        )
        what = "any one bit" + " that all of them have" * bool(self._layout.tail_bytes)
        return None if advantage is None else (advantage, what)

    def bias_map(self) -> Array:
        wins, differing = self._bits
        sigmas: Array = (2 * wins - differing) / np.sqrt(np.maximum(differing, 1))
        if len(self._layout.shape) > 1:
            return sigmas.reshape(self._layout.shape[0], -1)
        return sigmas.reshape(-1, self._layout.item_bits).T


class PairContrast(Learner[Pairs]):
    """Two bits that are equal more often on one side."""

    name = "pairs"

    def __init__(self, layout: Layout, sides: Sequence[str]) -> None:
        self._layout, self._sides, self._n_pairs = layout, sides, 0
        self._n_bits = min(layout.n_bits, 8 * _MAX_PAIRED_BYTES)
        self._places = np.triu_indices(self._n_bits, 1)
        # The first side's products less the second's, and the products of both sides.
        self._sums = np.zeros((2, self._n_bits, self._n_bits))

    def learn(self, batch: Pairs) -> None:
        rows = batch.first(_MAX_PAIRED_PRODUCTS // self._n_bits**2 - self._n_pairs).rows
        rows = rows[:, :, :_MAX_PAIRED_BYTES]
        left, right = (np.ascontiguousarray(each) for each in as_signs(rows)[:, :, : self._n_bits])
        both = left * right
        self._sums += left.T @ left - right.T @ right, both.T @ both
        self._n_pairs += len(left)
        self.bytes_examined += rows.size

    def evidence(self, *, is_last: bool) -> Evidence:
        if self._n_bits < 2:
            return NO_EVIDENCE
        leads, agreements = (each[self._places] / 2 for each in self._sums)
        differing = self._n_pairs / 2 - agreements
        found = strongest((differing + leads) / 2, differing, 0.5)
        bits = [int(each[found.places[0]]) for each in self._places]
        lead = leads[found.places[0]] / self._n_pairs
        first, second = map(self._layout.name, bits)
        details = {
            "positions": list(map(self._layout.position, bits)),
            "advantage": round(abs(lead), 6),
        }
        return Evidence(
            found.bits,
            lambda: (f"{first} equals {second} {more_often(lead, self._sides)}", details),
        )
