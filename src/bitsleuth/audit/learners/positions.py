"""Bits and byte values of a stream that are biased at some position, alone or in pairs."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from bitsleuth.audit.betting import count_bits, smallest_advantage, strongest
from bitsleuth.audit.learners.learner import BitLearner, Evidence, Learner, best_of
from bitsleuth.audit.learners.rows import Records, as_signs
from bitsleuth.core import units
from bitsleuth.core.arrays import Array, Bytes
from bitsleuth.core.limits import KIB, MIB
from bitsleuth.features.counts import BIT_OF_VALUE, chi_square_sigmas
from bitsleuth.features.evidence import histogram_bits
from bitsleuth.kernels.bitstreams import tally_by_position

# Words and blocks have these sizes, in bytes. Each divides the last.
_PERIODS = (1, 2, 4, 8, 16, 32, 64)
_MAX_POSITIONS = 4 * KIB
_WINDOW_BYTES, _MAX_WINDOW_BYTES = 32, 64
_MAX_PAIRED_BYTES = 8 * MIB
_KINDS_OF_BET = 3
_BIT_OF_VALUE = BIT_OF_VALUE.astype(float)

Explanation = tuple[str, dict[str, Any]]


def where(position: int, period: int) -> str:
    """Name a byte that comes round in a stream."""
    return "each byte" if period == 1 else f"byte {position} of every {period}"


def _more(places: Array) -> str:
    return f" (and {units.count(len(places) - 1, 'other place')})" * (len(places) > 1)


class _Tally:
    """Byte values by position, of the stream or of its XOR with itself `lag` bytes earlier."""

    def __init__(self, period: int, lag: int = 0) -> None:
        self.period, self._lag, self._phase = period, lag, 0
        self.counts = np.zeros((min(period, _MAX_POSITIONS), 256), np.int64)
        self._earlier = np.empty(0, np.uint8)

    def add(self, data: Bytes) -> None:
        if self._lag:
            data = np.concatenate([self._earlier, data])
            self._earlier = data[-self._lag :]
            data = data[self._lag :] ^ data[: -self._lag]
        tally_by_position(data, self._phase, self.period, self.counts)
        self._phase = (self._phase + len(data)) % self.period


def _bets(counts: Array, period: int, lag: int = 0) -> Iterator[Evidence]:
    """Bet on a biased bit, on a value that is too common or too rare, and on uneven values."""
    trials = counts.sum(axis=1, keepdims=True)
    ones = counts @ _BIT_OF_VALUE
    bits, values = strongest(ones, trials, 0.5), strongest(counts, trials, 1 / 256)
    worst = int(np.einsum("ij,ij->i", counts, counts, dtype=float).argmax())
    before = f" the byte {lag:,} before"

    def of_bit() -> Explanation:
        position, bit = divmod(int(bits.places[0]), 8)
        share = ones[position, bit] / trials[position, 0]
        state = f"differs from that of{before}" if lag else "is set"
        sentence = f"bit {bit} of {where(position, period)} {state} {share:.2%} of the time"
        places = [list(divmod(place, 8)) for place in bits.places.tolist()]
        details = {"positions": places, "advantage": round(abs(share - 0.5), 6)}
        return f"{sentence}, against 50%{_more(bits.places)}", details

    def of_value() -> Explanation:
        position, value = divmod(int(values.places[0]), 256)
        share = counts[position, value] / trials[position, 0]
        subject = where(position, period) + f" XOR{before}" * bool(lag)
        sentence = f"{subject} is 0x{value:02x} {share:.2%} of the time, against 0.39%"
        details = {"byte": position, "value": value, "advantage": round(abs(share - 1 / 256), 6)}
        return sentence + _more(values.places), details

    def of_all_values() -> Explanation:
        subject = where(worst, period) + f" XOR{before}" * bool(lag)
        used = np.count_nonzero(counts[worst])
        return f"the values of {subject} are uneven ({used} of 256 occur)", {"byte": worst}

    def with_period(explain: Any) -> Explanation:
        sentence, details = explain()
        return sentence, details | {"period_bytes": period} | ({"lag_bytes": lag} if lag else {})

    yield Evidence(bits.bits, partial(with_period, of_bit))
    yield Evidence(values.bits, partial(with_period, of_value))
    # An ordinary chi-square leaves nothing to find, and costs far less to see.
    if trials[worst, 0] and chi_square_sigmas(counts[worst].astype(float)) > 4:
        evidence = histogram_bits(counts[worst]) - math.log2(len(counts))
        yield Evidence(evidence, partial(with_period, of_all_values))


class StreamBias(BitLearner[Bytes]):
    """Bias at each position of a word, a block or a record."""

    name = "bias"

    def __init__(self, record_bytes: int | None) -> None:
        self._words = _Tally(_PERIODS[-1])
        self._records = _Tally(record_bytes) if record_bytes else None
        self._n_bets = _KINDS_OF_BET * (len(_PERIODS) + bool(record_bytes)) + 1

    def learn(self, batch: Bytes) -> None:
        self.bytes_examined += len(batch)
        for tally in filter(None, (self._words, self._records)):
            tally.add(batch)

    def evidence(self, *, is_last: bool) -> Evidence:
        counts, n_bits = self._words.counts, 8 * self.bytes_examined
        ones = float(counts.sum(axis=0) @ _BIT_OF_VALUE.sum(axis=1))
        sentence = f"{ones / n_bits:.3%} of all bits are set, against 50%"
        details = {"advantage": round(abs(ones / n_bits - 0.5), 6)}
        bets = [Evidence(float(count_bits(ones, n_bits, 0.5)), lambda: (sentence, details))]
        if self._records:
            bets += _bets(self._records.counts, self._records.period)
        for period in _PERIODS:
            bets += _bets(counts.reshape(-1, period, 256).sum(axis=0), period)
        return best_of(bets, self._n_bets)

    def sensitivity(self, required_bits: float) -> tuple[float, str] | None:
        period = self._records.period if self._records else 1
        trials = self.bytes_examined // period
        required_bits += math.log2(self._n_bets * 8 * min(period, _MAX_POSITIONS))
        advantage = smallest_advantage(
            lambda each: (trials, 2 * trials * each, trials * (1 - 4 * each**2)), required_bits, 0.5
        )
        what = "one bit of each " + ("record" if self._records else "byte")
        what += f"'s first {units.size(_MAX_POSITIONS)}" * (period > _MAX_POSITIONS)
        return None if advantage is None else (advantage, what)

    def bias_map(self) -> Array:
        counts = (self._records or self._words).counts
        trials = counts.sum(axis=1, keepdims=True)
        sigmas: Array = (2 * counts @ _BIT_OF_VALUE - trials) / np.sqrt(np.maximum(trials, 1))
        return sigmas.T


class StreamPairs(Learner[Bytes]):
    """Bytes a word, block or record apart that are related, and any two bits within a window."""

    name = "pairs"

    def __init__(self, record_bytes: int | None) -> None:
        self._tallies = [_Tally(lag, lag) for lag in sorted({*_PERIODS, record_bytes or 1})]
        self._period = record_bytes or _WINDOW_BYTES
        self._records, self._n_windows = Records(self._period), 0
        self._width = min(self._period, _MAX_WINDOW_BYTES)
        self._products = np.zeros((8 * self._width,) * 2)
        self._pairs = np.triu_indices(8 * self._width, 1)

    def learn(self, batch: Bytes) -> None:
        self.bytes_examined += len(batch)
        for tally in self._tallies:
            tally.add(batch)
        if self._n_windows * self._width < _MAX_PAIRED_BYTES:
            signs = as_signs(self._records.of(batch)[:, : self._width])
            self._products += signs.T @ signs
            self._n_windows += len(signs)

    def evidence(self, *, is_last: bool) -> Evidence:
        n_equal = (self._products[self._pairs] + self._n_windows) / 2
        found = strongest(n_equal, self._n_windows, 0.5)

        def explain() -> Explanation:
            share = n_equal[found.places[0]] / self._n_windows
            pair = [list(divmod(int(each[found.places[0]]), 8)) for each in self._pairs]
            first, second = (f"bit {bit} of byte {byte}" for byte, bit in pair)
            return (
                f"in every {self._period} bytes, {first} equals {second} {share:.2%} of the time, "
                f"against 50%{_more(found.places)}"
            ), {
                "positions": pair,
                "period_bytes": self._period,
                "advantage": round(abs(share - 0.5), 6),
            }

        bets = [Evidence(found.bits, explain)]
        for tally in self._tallies:
            bets += _bets(tally.counts, tally.period, tally.period)
            if tally.period > 1:
                bets += _bets(tally.counts.sum(axis=0, keepdims=True), 1, tally.period)
        return best_of(bets, 2 * _KINDS_OF_BET * len(self._tallies))
