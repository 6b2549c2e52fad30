"""Bytes written as a list of numbers."""

import re

import numpy as np

from bitsleuth.core.arrays import Array, as_array
from bitsleuth.core.limits import KIB

_PIECE_BYTES = 256 * KIB
_SPACE, _MINUS = b" -"
_DIGIT_VALUES = np.array(
    [int(chr(code), 16) if chr(code) in "0123456789abcdef" else 0 for code in range(256)], np.int16
)
_MIN_WRAP_WIDTH = 20


def _piece_values(piece: bytes, radix: int, max_digits: int) -> Array | None:
    codes = as_array(b" " + piece + b" ")
    edges = np.flatnonzero(np.diff(codes != _SPACE))
    starts, ends = edges[::2] + 1, edges[1::2] + 1
    is_negative = codes[starts] == _MINUS
    lengths = ends - starts - is_negative
    if np.count_nonzero(codes == _MINUS) > is_negative.sum():
        return None
    if ((lengths < 1) | (lengths > max_digits)).any():
        return None
    values = np.zeros(len(starts), np.int16)
    for place in range(max_digits):
        digits = _DIGIT_VALUES[codes.take(ends - 1 - place, mode="clip")]
        values += digits * (lengths > place) * np.int16(radix**place)
    return np.where(is_negative, -values, values)


def read_list(text: bytes, radix: int) -> bytes | None:
    """Read lower-case numbers between spaces, or return None if one is not a byte."""
    max_digits = len(np.base_repr(255, radix))
    pieces, start = [], 0
    lowest = highest = 0
    while start < len(text):
        end = text.find(b" ", start + _PIECE_BYTES) + 1 or len(text)
        is_overlong = end - start > 2 * _PIECE_BYTES
        values = None if is_overlong else _piece_values(text[start:end], radix, max_digits)
        if values is None:
            return None
        lowest, highest = int(values.min(initial=lowest)), int(values.max(initial=highest))
        pieces.append(values.astype(np.uint8).tobytes())
        start = end
    # Java prints bytes as -128 to 127.
    return b"".join(pieces) if highest < (128 if lowest else 256) and lowest >= -128 else None


def rejoined(text: bytes) -> bytes | None:
    """Undo wrapping at a fixed column, which can cut a number in two. None if there is none."""
    widths = [len(line) for line in text[: 4 * KIB].splitlines()[:-1]]
    if not widths or min(widths) < max(max(widths) - 1, _MIN_WRAP_WIDTH):
        return None
    # A line one short has lost the space at its end.
    text = re.sub(rb"(?m)^(.{%d})$" % (max(widths) - 1), rb"\1 ", text.replace(b"\r", b""))
    return text.replace(b"\n", b"")
