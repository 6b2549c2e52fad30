"""Words that nearly follow a recurrence over the integers, as those of a truncated LCG do.

Some small multiples of successive states of an LCG, or of a lagged Fibonacci generator, add up to
0. The same sum of their top bits is then near 0, and lattice reduction finds it with no constants.
"""

import math
from typing import NamedTuple

import numpy as np
from flint import fmpz_mat
from numpy.lib.stride_tricks import sliding_window_view

from bitsleuth.audit.learners.learner import NO_EVIDENCE, Evidence, Learner, best_of
from bitsleuth.core.arrays import Array, Bytes

# More bytes than this add nothing, and sums of these fit in 64 bits.
_MOST_WORD_BYTES = 4
# The equations pin down about this many bits, which must be more than the generator's state.
_EQUATION_BITS = 192
_N_CANDIDATES = 3


class _Attempt(NamedTuple):
    word_bytes: int
    byte_order: str
    n_terms: int

    @property
    def n_bits(self) -> int:
        return 8 * min(self.word_bytes, _MOST_WORD_BYTES)

    @property
    def n_equations(self) -> int:
        return _EQUATION_BITS // self.n_bits

    @property
    def n_bytes(self) -> int:
        # A byte is coarse, so each check on one proves less.
        n_checks = 96 if self.word_bytes == 1 else 32
        return (self.n_terms + self.n_equations + n_checks) * self.word_bytes

    def top_bits(self, data: Bytes) -> Array:
        words = data[: self.n_bytes].reshape(-1, self.word_bytes)
        top = (words if self.byte_order == "big" else words[:, ::-1])[:, :_MOST_WORD_BYTES]
        values: Array = top @ 256 ** np.arange(top.shape[1])[::-1]
        return values


# 33 terms reach the lags of glibc's random(), and 57 those of Knuth's and .NET's generators.
_ATTEMPTS = sorted(
    (
        _Attempt(word_bytes, byte_order, n_terms)
        for word_bytes in (1, 2, 3, 4, 8)
        for byte_order in ("little", "big")[: 1 + (word_bytes > 1)]
        for n_terms in (8, 16, 33, *[57] * (word_bytes in (1, 2, 4) and byte_order == "little"))
    ),
    key=lambda attempt: attempt.n_bytes,
)


def _short_relations(windows: Array, modulus: int) -> list[Array]:
    n_equations, n_terms = windows.shape
    basis = np.diag([1] * n_terms + [modulus] * n_equations)
    basis[:n_terms, n_terms:] = windows.T
    reduced = fmpz_mat(basis.tolist()).lll().tolist()[:_N_CANDIDATES]
    relations = (np.array([int(each) % modulus for each in row[:n_terms]]) for row in reduced)
    return [(each + modulus // 2) % modulus - modulus // 2 for each in relations if each.any()]


def _check(relation: Array, unseen: Array, attempt: _Attempt) -> Evidence:
    # Each sum must end on a word that the relation was not fitted to.
    terms, n_bits, modulus = np.trim_zeros(relation), attempt.n_bits, 1 << attempt.n_bits
    sums = unseen[:, -len(terms) :] @ terms
    error = int(np.abs((sums + modulus // 2) % modulus - modulus // 2).max())
    # In random words the newest makes each sum uniform over steps of this size.
    share = min((2 * error + math.gcd(int(terms[-1]), modulus)) / modulus, 1)
    by_lag = (terms[::-1] * np.sign(terms[-1])).tolist()
    formula = " ".join(f"{each:+}·d[n-{lag}]" for lag, each in enumerate(by_lag) if each)
    order = f" {attempt.byte_order}-endian" * (attempt.word_bytes > 1)
    sentence = (
        f"read as{order} {8 * attempt.word_bytes}-bit words, it follows a congruential or additive "
        f"generator: with d the differences of their top {n_bits} bits, {formula[1:]} was within "
        f"{error:,} of 0 modulo 2^{n_bits} on {len(unseen)} unseen words"
    ).replace("[n-0]", "[n]")
    details = {
        "word_bits": 8 * attempt.word_bytes,
        "byte_order": attempt.byte_order,
        "relation": by_lag,
        "error": error,
        "advantage": round(1 - share, 6),
    }
    return Evidence(-len(unseen) * math.log2(share), lambda: (sentence, details))


def _try(attempt: _Attempt, data: Bytes) -> Evidence:
    modulus = 1 << attempt.n_bits
    # Differences lose the additive constant.
    steps = np.diff(attempt.top_bits(data)) % modulus
    known, unseen = np.split(sliding_window_view(steps, attempt.n_terms), [attempt.n_equations])
    relations = _short_relations(known, modulus)
    return best_of((_check(each, unseen, attempt) for each in relations), _N_CANDIDATES)


class Lattices(Learner[Bytes]):
    """Tries each word type and length of relation once, as soon as there is data for it."""

    name = "lattice"

    def __init__(self, required_bits: float) -> None:
        self._enough = required_bits + math.log2(len(_ATTEMPTS))
        self._data, self._waiting, self._best = np.empty(0, np.uint8), list(_ATTEMPTS), NO_EVIDENCE

    def learn(self, batch: Bytes) -> None:
        self._data = np.concatenate([self._data, batch[: _ATTEMPTS[-1].n_bytes - len(self._data)]])
        while self._waiting and self._waiting[0].n_bytes <= len(self._data):
            attempt = self._waiting.pop(0)
            if self._best.bits < self._enough:
                self._best = max(self._best, _try(attempt, self._data), key=lambda each: each.bits)
                self.bytes_examined = attempt.n_bytes

    def evidence(self, *, is_last: bool) -> Evidence:
        return best_of([self._best], len(_ATTEMPTS))
