"""The key bytes that make columns of ciphertext likeliest under a plaintext model."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import NamedTuple

import numpy as np

from bitsleuth.core.arrays import Array, Bytes
from bitsleuth.features.counts import row_counts
from bitsleuth.models.plaintext import NAMES, plaintext_models

# What undoes each way of applying a key.
UNDO: dict[str, Callable[..., Array]] = {"xor": np.bitwise_xor, "add": np.subtract}
HYPOTHESES = [(model, operation) for model in NAMES for operation in UNDO]

# A column with this many bytes is settled by the bytes' frequencies and a few rivals.
_PLENTY_OF_ROWS = 24
_MAX_PAIR_LOOKUPS = 1 << 18


class Columns(NamedTuple):
    """Ciphertext with one column for each key byte; both arrays are (rows, key bytes)."""

    cells: Bytes
    is_present: Array

    @classmethod
    def of_rows(cls, rows: list[Bytes]) -> "Columns":
        """Stack messages of unequal length."""
        lengths = np.array([len(row) for row in rows])
        is_present = np.arange(lengths.max()) < lengths[:, None]
        cells = np.zeros(is_present.shape, np.uint8)
        cells[is_present] = np.concatenate(rows)
        return cls(cells, is_present)

    @classmethod
    def of_period(cls, data: Bytes, period: int) -> "Columns":
        """Wrap one message every `period` bytes."""
        cells = np.concatenate([data, np.zeros(-len(data) % period, np.uint8)]).reshape(-1, period)
        return cls(cells, np.arange(cells.size).reshape(cells.shape) < len(data))


@cache
def _cost_table(hypothesis: int) -> Array:
    """Return the cost of each cipher byte (rows) under each key byte (columns)."""
    model, operation = HYPOTHESES[hypothesis]
    values = np.arange(256, dtype=np.uint8)
    table: Array = plaintext_models()[model].first[UNDO[operation](values[:, None], values)]
    return table


def column_costs(columns: Columns, hypotheses: Iterable[int]) -> dict[int, Array]:
    """Return each key byte's cost from frequencies alone, as (key bytes, 256) by hypothesis."""
    counts = row_counts(columns.cells.T).astype(np.float32)
    counts[:, 0] -= np.count_nonzero(~columns.is_present, axis=0)
    return {hypothesis: counts @ _cost_table(hypothesis) for hypothesis in hypotheses}


def best_key(columns: Columns, costs: Array, hypothesis: int, *, is_cyclic: bool) -> Bytes:
    """Choose among each column's cheapest key bytes by how neighbours fit (Viterbi).

    `costs` is this hypothesis's part of `column_costs`. With `is_cyclic`, each row runs on
    into the next.
    """
    model, operation = HYPOTHESES[hypothesis]
    n_rows, n_columns = columns.cells.shape
    n_choices = 5 if n_rows >= _PLENTY_OF_ROWS else 10
    choices = np.argpartition(costs, n_choices, axis=1)[:, :n_choices].astype(np.uint8)

    cells, is_present = (part.ravel() for part in columns)
    is_pair = is_present & np.append(is_present[1:], False)
    if not is_cyclic:
        is_pair[n_columns - 1 :: n_columns] = False
    every = -(-cells.size * n_choices**2 // _MAX_PAIR_LOOKUPS)
    left, right, is_pair = (
        part.reshape(n_rows, n_columns)[::every].T for part in (cells, np.roll(cells, -1), is_pair)
    )
    undo = UNDO[operation]
    left = undo(left[:, None, :], choices[:, :, None]).astype(np.uint16) << 8
    right = undo(right[:, None, :], np.roll(choices, -1, axis=0)[:, :, None])
    pair_costs = plaintext_models()[model].pairs.take(left[:, :, None, :] | right[:, None, :, :])
    steps = np.einsum("cijr,cr->cij", pair_costs, is_pair.astype(np.float32))

    # totals[f, k]: the cheapest way from choice f in the first column to choice k in this one.
    totals = np.where(np.eye(n_choices, dtype=bool), np.float32(0), np.float32(np.inf))
    if not is_cyclic:
        totals += costs[0, choices[0]]
    came_from = []
    for step in steps:
        through = totals[:, :, None] + step
        came_from.append(through.argmin(axis=1))
        totals = through.min(axis=1)
    first = choice = int(totals.diagonal().argmin())
    key = np.empty(n_columns, np.uint8)
    for column in reversed(range(n_columns)):
        choice = came_from[column][first, choice]
        key[column] = choices[column, choice]
    return key
