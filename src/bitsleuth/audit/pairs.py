"""Ciphertexts two by two. If the source is sound, swapping the two of a pair changes nothing."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bitsleuth.core.arrays import Array, Bytes, as_array
from bitsleuth.core.errors import InputError

_PIECE_BYTES = 1 << 24


@dataclass(frozen=True)
class Layout:
    """How a ciphertext's bits are arranged: `shape` items of `item_bits` each, lowest bit first.

    Where lengths vary, the last `tail_bytes` items are a ciphertext's end, wherever that was.
    """

    shape: tuple[int, ...]
    item_bits: int = 8
    tail_bytes: int = 0

    @property
    def n_bits(self) -> int:
        """The bits in all."""
        return math.prod(self.shape) * self.item_bits

    @property
    def n_bytes(self) -> int:
        """The bytes that they are packed into."""
        return -(-self.n_bits // 8)

    def position(self, bit: int) -> list[int]:
        """Return the index of a bit's item and, unless items are bits, its place in the item."""
        item, within = divmod(bit, self.item_bits)
        if self.tail_bytes and item >= self.shape[0] - self.tail_bytes:
            return [item - self.shape[0], within]
        return [*map(int, np.unravel_index(item, self.shape)), *[within] * (self.item_bits > 1)]

    def name(self, bit: int) -> str:
        """Return a bit's position in words."""
        position = self.position(bit)
        if self.item_bits == 1:
            return f"bit {tuple(position) if len(position) > 1 else position[0]}"
        *item, within = position
        noun = "byte" if self.item_bits == 8 and len(item) == 1 else "entry"
        return f"bit {within} of {noun} {tuple(item) if len(item) > 1 else item[0]}"

    def pack(self, arrays: Array) -> Bytes:
        """Turn whole numbers of shape (samples, *shape) into rows of bytes."""
        flat = arrays.reshape(len(arrays), -1)
        if self.item_bits == 1:
            return np.packbits(flat != 0, axis=1, bitorder="little")
        whole = flat.astype(np.int64) if flat.dtype.kind == "f" else flat
        return np.ascontiguousarray(whole.astype(f"<u{self.item_bits // 8}")).view(np.uint8)

    def images(self, rows: Bytes) -> Bytes:
        """Return a binary image of each row: a matrix's lowest bits, or else a square of bits."""
        bits = np.unpackbits(rows, axis=1, count=self.n_bits, bitorder="little")
        if len(self.shape) == 2:
            return bits[:, :: self.item_bits].reshape(-1, *self.shape)
        side = math.isqrt(self.n_bits)
        return bits[:, : side * side].reshape(-1, side, side)


@dataclass(frozen=True)
class Pairs:
    """A batch of pairs.

    Attributes
    ----------
    rows
        Shape (2, pairs, bytes). Past the end of a pair's shorter ciphertext both are zeros, so
        that a difference in length never passes for a biased bit.
    lengths
        Shape (2, pairs): the true lengths.
    """

    rows: Bytes
    lengths: Array

    @classmethod
    def of(
        cls,
        left: Sequence[bytes] | Bytes,
        right: Sequence[bytes] | Bytes,
        width: int,
        tail_bytes: int = 0,
    ) -> "Pairs":
        """Take two lists of ciphertexts, or two matrices of `width` columns."""
        if isinstance(left, np.ndarray):
            return cls(np.array([left, right]), np.full((2, len(left)), width))
        lengths = np.array([list(map(len, side)) for side in (left, right)])
        rows = np.zeros((2, len(left), width), np.uint8)
        for at, common in enumerate(lengths.min(axis=0).tolist()):
            head, tail = min(common, width - tail_bytes), min(common, tail_bytes)
            for row, ciphertext in zip(rows[:, at], (left[at], right[at]), strict=True):
                data = as_array(bytes(ciphertext))
                row[:head], row[width - tail :] = data[:head], data[len(data) - tail :]
        return cls(rows, lengths)

    def __len__(self) -> int:
        return len(self.rows[0])

    def first(self, n_pairs: int) -> "Pairs":
        """Return up to so many pairs."""
        return Pairs(self.rows[:, : max(n_pairs, 0)], self.lengths[:, : max(n_pairs, 0)])


def layout_of(name: str, *arrays: Array) -> Layout:
    """Return the narrowest layout that holds arrays of ciphertexts, or raise InputError."""
    if len(shapes := {each.shape[1:] for each in arrays}) > 1:
        raise InputError(name, f"its ciphertexts differ in shape: {' and '.join(map(str, shapes))}")
    lowest = highest = 0
    for array in arrays:
        if array.dtype.kind not in "biuf" or not array.size:
            raise InputError(
                name, f"holds {array.dtype} in shape {array.shape}, and not whole numbers"
            )
        # A file is mapped, so it is read a piece at a time.
        for piece in np.array_split(array, min(array.nbytes // _PIECE_BYTES + 1, len(array))):
            if (
                array.dtype.kind == "f"
                and not ((piece == piece.round()) & (abs(piece) < np.float64(2**63))).all()
            ):
                raise InputError(name, "holds values that are not whole numbers; save their bytes")
            lowest, highest = min(lowest, int(piece.min())), max(highest, int(piece.max()))
    n_bits = max(highest, -lowest - 1).bit_length() + (lowest < 0)
    sizes = (8, 16, 32) if lowest < 0 else (1, 8, 16, 32)
    return Layout(shapes.pop() or (1,), next((size for size in sizes if size >= n_bits), 64))
