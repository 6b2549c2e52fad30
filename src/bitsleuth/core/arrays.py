"""Array types, and views of bytes that copy nothing."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Bytes = NDArray[np.uint8]


def as_array(data: bytes) -> Bytes:
    """View `data` as a read-only array."""
    return np.frombuffer(data, np.uint8)


def read_only(data: bytes | Bytes) -> Bytes:
    """View bytes as the one array type that the kernels are compiled for."""
    view = np.frombuffer(data, np.uint8)
    view.flags.writeable = False
    return view


def sliding_words(data: Bytes, word_bytes: int) -> Array:
    """View the little-endian word of 2, 4 or 8 bytes that starts at every offset."""
    n_words = max(len(data) - word_bytes + 1, 0)
    return np.ndarray(n_words, f"<u{word_bytes}", np.ascontiguousarray(data), strides=(1,))
