"""Between Arrow and NumPy. Arrow's own conversions load pandas, which takes half a second."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from bitsleuth.core.arrays import Array

ArrowArray = Any


def to_numpy(array: ArrowArray, dtype: type, null: float) -> Array:
    """Return the values of an array that is of `dtype`, with `null` where it has none."""
    if array.null_count == len(array):
        return np.full(len(array), null, dtype)
    validity, data = array.buffers()[:2]
    end = array.offset + len(array)
    values: Array = np.frombuffer(data, dtype, end)[array.offset :]
    if not array.null_count:
        return values
    is_valid = np.unpackbits(np.frombuffer(validity, np.uint8), count=end, bitorder="little")
    return np.where(is_valid[array.offset :], values, dtype(null))


def from_numpy(values: Array) -> ArrowArray:
    """Return an array of numbers."""
    buffers = [None, pa.py_buffer(np.ascontiguousarray(values))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def take(array: ArrowArray, places: Array) -> ArrowArray:
    """Return the items at some places."""
    return array.take(from_numpy(np.asarray(places, np.int64)))


def from_texts(texts: Sequence[bytes]) -> ArrowArray:
    """Return an array of byte strings."""
    offsets = np.cumsum([0, *map(len, texts)], dtype=np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(texts))]
    return pa.Array.from_buffers(pa.binary(), len(texts), buffers)


def as_binary(array: ArrowArray) -> ArrowArray:
    """Return any array as byte strings, spelled as a text file would have them."""
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if pa.types.is_nested(array.type):
        return from_texts([str(item or "").encode() for item in array.to_pylist()])
    is_bytes = "binary" in str(array.type)
    return (array if is_bytes else array.cast(pa.string())).cast(pa.binary())


def bytes_of(array: ArrowArray) -> tuple[Array, Array]:
    """Return copies of the bytes of some byte strings, and of where each starts and the last ends.

    Whether Arrow's own buffers can be written varies, and a kernel would compile for each case.
    """
    if not len(array):
        return np.empty(0, np.uint8), np.zeros(1, np.int32)
    _, offsets, data = array.buffers()
    starts = np.frombuffer(offsets, np.int32, array.offset + len(array) + 1)[array.offset :]
    return np.frombuffer(data or b"", np.uint8)[starts[0] : starts[-1]].copy(), starts - starts[0]


def to_texts(array: ArrowArray) -> list[str]:
    """Return each item as text, which is empty for a null."""
    items = as_binary(array).to_pylist()
    return [item.decode(errors="backslashreplace").strip() if item else "" for item in items]


def encoded(array: ArrowArray) -> tuple[Array, ArrowArray]:
    """Return each item's place among the distinct values, or -1 for a null, and those values."""
    if not pa.types.is_dictionary(array.type):
        array = as_binary(array).dictionary_encode()
    return to_numpy(array.indices.cast(pa.int32()), np.int32, -1), array.dictionary
