"""Cutting a stream of bits into sequences."""

from collections.abc import Iterator

import numpy as np
from scipy.fft import next_fast_len, prev_fast_len

from bitsleuth.core.arrays import Bytes, as_array
from bitsleuth.core.errors import UsageError
from bitsleuth.readers.bitstreams import BitStream

DEFAULT_SEQUENCE_BITS = 1_000_000
MIN_SEQUENCE_BITS = 100
MAX_SEQUENCE_BITS = 100_000_000
# The Fourier transform of a length with a large prime factor takes several times the memory.
MAX_AWKWARD_SEQUENCE_BITS = 10_000_000


def check_sequence_bits(n_bits: int) -> None:
    """Refuse a length that no test takes, or that needs too much memory."""
    if not MIN_SEQUENCE_BITS <= n_bits <= MAX_SEQUENCE_BITS:
        raise UsageError(
            "--sequence-bits", f"must be from {MIN_SEQUENCE_BITS} to {MAX_SEQUENCE_BITS:,}"
        )
    if n_bits > MAX_AWKWARD_SEQUENCE_BITS and next_fast_len(n_bits) != n_bits:
        raise UsageError(
            "--sequence-bits",
            f"above {MAX_AWKWARD_SEQUENCE_BITS:,} it may have no prime factor over 11, for the "
            f"Fourier transform; try {prev_fast_len(n_bits)}",
        )


class Sequences:
    """The whole sequences of a stream, then whatever is left over, with one bit to a byte.

    Parameters
    ----------
    sequence_bits
        By default a million, or the whole stream if it is too short for two of those.
    max_bytes
        Where to stop, if anywhere.

    Attributes
    ----------
    is_budget_spent
        Whether the stream went on past `max_bytes`.
    """

    def __init__(self, stream: BitStream, sequence_bits: int | None, max_bytes: int | None) -> None:
        self._stream, self._bytes_left = stream, max_bytes
        self._waiting = np.zeros(0, np.uint8)
        self._has_ended = self.is_budget_spent = False
        if sequence_bits is None:
            self._fill(2 * DEFAULT_SEQUENCE_BITS)
            is_long = len(self._waiting) >= 2 * DEFAULT_SEQUENCE_BITS
            sequence_bits = DEFAULT_SEQUENCE_BITS if is_long else len(self._waiting)
        self.sequence_bits = sequence_bits

    def __iter__(self) -> Iterator[Bytes]:
        while True:
            self._fill(self.sequence_bits)
            if not len(self._waiting):
                return
            bits, self._waiting = np.split(self._waiting, [self.sequence_bits])
            yield bits

    def _fill(self, n_bits: int) -> None:
        n_bytes = (n_bits - len(self._waiting) + 7) // 8
        if self._has_ended or n_bytes <= 0:
            return
        if self._bytes_left is not None:
            n_bytes = min(n_bytes, self._bytes_left)
            self._bytes_left -= n_bytes
        data = self._stream.read(n_bytes)
        self._has_ended = len(data) < n_bytes or self._bytes_left == 0
        if self._bytes_left == 0:
            self.is_budget_spent = bool(self._stream.read(1))
        spare = np.array(list(map(int, self._stream.spare_bits * self._has_ended)), np.uint8)
        if self.is_budget_spent:
            spare = spare[:0]
        self._waiting = np.concatenate([self._waiting, np.unpackbits(as_array(data)), spare])
