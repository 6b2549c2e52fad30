"""Counting the earlier rows that share a key and are near in time."""

from typing import Any

import numpy as np

from bitsleuth.core.arrays import Array, Bytes
from bitsleuth.kernels.compiler import leaf_kernel
from bitsleuth.kernels.words import prefetch

# One key in one slot of time. A mark of 0 is an empty place.
TALLY = np.dtype(
    [("mark", "u8"), ("rows", "u4"), ("unanswered", "u4"), ("rejected", "u4"), ("is_fresh", "u4")]
)

_ROWS_AHEAD = 8


@leaf_kernel
def scrambled(word: Any) -> Any:
    """Return SplitMix64's finaliser of a uint64, which is one to one."""
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@leaf_kernel
def hash_texts(data: Bytes, offsets: Array, salt: Any, hashes: Array) -> None:
    """Hash each string of an Arrow array."""
    for row in range(len(hashes)):
        total, word = salt, np.uint64(0)
        for at in range(offsets[row], offsets[row + 1]):
            word = word << np.uint64(8) | np.uint64(data[at])
            if (at - offsets[row]) & 7 == 7:
                total, word = scrambled(total ^ word), np.uint64(0)
        hashes[row] = scrambled(total ^ word)


@leaf_kernel
def _mark(key: Any, slot: int) -> Any:
    return scrambled(key + np.uint64(slot)) | np.uint64(1 << 63)


@leaf_kernel
def _place(table: Array, mark: Any) -> int:
    mask = len(table) - 1
    at = np.int64(mark & np.uint64(mask))
    while table[at].mark != mark and table[at].mark:
        at = (at + 1) & mask
    return int(at)


@leaf_kernel
def count_neighbours(
    table: Array, keys: Array, slots: Array, is_unanswered: Array, is_rejected: Array, counts: Array
) -> None:
    """Add each row to `table`, then sum the tallies of its slot and the two beside it.

    `table` has a power of two places, and more are empty than there are rows. `counts` has shape
    (rows, 3).
    """
    mask = np.uint64(len(table) - 1)
    for row in range(len(keys)):
        ahead = min(row + _ROWS_AHEAD, len(keys) - 1)
        n_rows = n_unanswered = n_rejected = 0
        for step in range(-1, 2):
            prefetch(table, int(np.int64(_mark(keys[ahead], slots[ahead] + step) & mask)))
            mark = _mark(keys[row], slots[row] + step)
            tally = table[_place(table, mark)]
            if step == 0:
                tally.mark, tally.is_fresh = mark, 1
                tally.rows += 1
                tally.unanswered += is_unanswered[row]
                tally.rejected += is_rejected[row]
            n_rows += tally.rows
            n_unanswered += tally.unanswered
            n_rejected += tally.rejected
        counts[row, 0], counts[row, 1], counts[row, 2] = n_rows, n_unanswered, n_rejected


@leaf_kernel
def keep_fresh(table: Array, empty: Array) -> None:
    """Copy the tallies that were added to since the last call into an empty table."""
    for at in range(len(table)):
        if table[at].is_fresh:
            table[at].is_fresh = 0
            empty[_place(empty, table[at].mark)] = table[at]
