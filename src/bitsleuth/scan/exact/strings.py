"""Byte strings laid end to end, as the kernels take them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bitsleuth.core.arrays import Array, Bytes, as_array


@dataclass(frozen=True)
class Strings:
    """String i is `text[places[i]:places[i + 1]]`, and may have `tolerances[i]` bytes changed."""

    text: Bytes
    places: Array
    sizes: Array
    tolerances: Array

    @classmethod
    def of(cls, strings: Sequence[bytes], tolerances: Array | int = 0) -> "Strings":
        """Pack `strings`, each of which must be longer than its tolerance."""
        sizes = np.fromiter(map(len, strings), np.int64, len(strings))
        places = np.concatenate([[0], np.cumsum(sizes)])
        # The spare bytes let a word be read at any place.
        text = as_array(b"".join([*strings, bytes(8)]))
        return cls(text, places, sizes, np.zeros_like(sizes) + tolerances)

    def __len__(self) -> int:
        return len(self.sizes)
