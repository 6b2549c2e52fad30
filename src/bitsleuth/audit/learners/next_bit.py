"""Kant's next-bit prediction: learn what follows each run of bits, and bet on the next one."""

import numpy as np

from bitsleuth.audit.betting import score_bits
from bitsleuth.audit.learners.learner import Evidence, Learner, best_of
from bitsleuth.core.arrays import Bytes
from bitsleuth.core.limits import MIB
from bitsleuth.kernels.bitstreams import CONTEXT_BITS, WINDOW_BITS, predict_bits

_MOST_BYTES = 2 * MIB
_PREDICTORS = (
    *(f"a table of what follows each {n_bits} bits" for n_bits in CONTEXT_BITS),
    f"a linear function of the last {WINDOW_BITS} bits",
)


class NextBit(Learner[Bytes]):
    """Every guess is made before its bit is seen. Bytes are read highest bit first."""

    name = "next-bit"

    def __init__(self) -> None:
        self._tables = np.zeros((len(CONTEXT_BITS), 1 << max(CONTEXT_BITS), 2), np.int16)
        self._weights = np.zeros((8, WINDOW_BITS), np.float32)
        self._scores = np.zeros((len(_PREDICTORS), 4))
        self._tail = np.empty(0, np.uint8)

    def learn(self, batch: Bytes) -> None:
        new = batch[: _MOST_BYTES - self.bytes_examined]
        self.bytes_examined += len(new)
        data = np.concatenate([self._tail, new])
        self._tail = data[-WINDOW_BITS // 8 :]
        signs = np.unpackbits(data) * np.float32(2) - np.float32(1)
        predict_bits(signs, self._tables, self._weights, self._scores)

    def evidence(self, *, is_last: bool) -> Evidence:
        def of(predictor: str, total: float, squares: float, right: float, made: float) -> Evidence:
            share = right / max(made, 1)
            sentence = f"{predictor} guessed the next bit right {share:.2%} of {made:,.0f} times"
            details = {"advantage": round(share - 0.5, 6)}
            return Evidence(score_bits(total, squares), lambda: (sentence, details))

        return best_of(
            of(name, *row) for name, row in zip(_PREDICTORS, self._scores.tolist(), strict=True)
        )
