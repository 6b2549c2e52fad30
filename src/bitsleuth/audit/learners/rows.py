"""Bytes as the rows that several learners take."""

import numpy as np

from bitsleuth.core.arrays import Array, Bytes


class Records:
    """Cuts batches of any length into whole records."""

    def __init__(self, record_bytes: int) -> None:
        self._size, self._left_over = record_bytes, np.empty(0, np.uint8)

    def of(self, batch: Bytes) -> Bytes:
        """Return shape (records, bytes), keeping what is left over for the next batch."""
        data = np.concatenate([self._left_over, batch])
        whole, self._left_over = np.split(data, [len(data) // self._size * self._size])
        return np.asarray(whole).reshape(-1, self._size)


def as_signs(rows: Bytes) -> Array:
    """Return the bits along the last axis as -1 and 1, with each byte's lowest first."""
    signs: Array = np.unpackbits(rows, axis=-1, bitorder="little") * np.float32(2) - np.float32(1)
    return signs
