"""Boosted trees as tables of the cells that each leaf admits.

A row's leaves are found by ANDing one row of bit masks for each field, as in QuickScorer.
"""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np

from bitsleuth.core.arrays import Array
from bitsleuth.core.errors import ModelError
from bitsleuth.kernels import scorecards
from bitsleuth.models.file import ModelFile

N_CELLS = 256
N_LEAVES = 16
EVERY_LEAF = (1 << N_LEAVES) - 1
# Points are whole thousandths, so that a sum is the same in any order and on any machine.
POINT = 1000

_VECTOR_LOOP_BYTES = 128


def _padded(table: Array, multiple: int) -> Array:
    """Lengthen the last axis, so that a vectorised loop over it has no slow remainder."""
    return np.pad(table, [*[(0, 0)] * (table.ndim - 1), (0, -table.shape[-1] % multiple)])


def packed(table: Array) -> tuple[Array, Array]:
    """Shrink a table of shape (fields, cells, width) to fit the cache.

    Return each run of equal rows once, padded with zeros, and the run of each field and cell.
    """
    rows = table.reshape(-1, table.shape[2])
    is_first = np.r_[True, (rows[1:] != rows[:-1]).any(axis=1)]
    places = (is_first.cumsum() - 1).astype(np.uint32).reshape(-1, N_CELLS)
    return _padded(rows[is_first], _VECTOR_LOOP_BYTES // table.itemsize), places


@dataclass(frozen=True, eq=False)
class Forest:
    """Trees whose leaves add points to a class. With two classes, only the second has trees.

    Attributes
    ----------
    masks
        Shape (fields, cells, outputs * rounds): bit l is set if leaf l admits the cell.
    points
        Shape (outputs, rounds, leaves), in thousandths of a natural logarithm of odds.
    shares
        Shape (outputs, rounds, leaves, fields): the points above those of a typical row of the
        first class, divided among the fields that the leaf tests. Only explanations use them.
    counts
        Shape (outputs, rounds, leaves, 2): the training rows there, and those of the tree's class.
    """

    masks: Array
    points: Array
    shares: Array
    counts: Array

    @cached_property
    def _packed_masks(self) -> tuple[Array, Array]:
        return packed(self.masks)

    @cached_property
    def _padded_shares(self) -> Array:
        return _padded(self.shares, 8)

    def leaves(self, cells: Array) -> Array:
        """Map uint8 cells of shape (rows, fields) to leaves of shape (rows, outputs, rounds)."""
        masks, places = self._packed_masks
        leaves = np.empty((len(cells), self.masks.shape[2]), np.uint8)
        scorecards.reach_leaves(cells, masks, places, np.empty_like(masks[0]), leaves)
        return leaves.reshape(len(cells), *self.points.shape[:2])

    def totals(self, leaves: Array) -> Array:
        """Return each class's points, in shape (rows, classes)."""
        totals = np.empty(leaves.shape[:2], np.int64)
        scorecards.add_leaves(leaves, self.points, totals)
        return totals if len(self.points) > 1 else np.hstack([np.zeros_like(totals), totals])

    def blame(self, leaves: Array, classes: Array) -> Array:
        """Return shape (rows, fields): the points by which a field favours a class over class 0."""
        shares = self._padded_shares
        blame = np.zeros((len(leaves), shares.shape[-1]), np.float32)
        scorecards.add_blame(leaves, np.zeros(len(leaves), np.intp), shares, blame)
        if len(self.points) > 1:
            np.negative(blame, out=blame)
            scorecards.add_blame(leaves, classes.astype(np.intp), shares, blame)
        return blame[:, : len(self.masks)]

    def admitted(self, tree: int) -> Array:
        """Return shape (leaves, fields, cells): whether each leaf of a tree admits each cell."""
        bits = np.arange(N_LEAVES, dtype=np.uint16)[:, None, None]
        admitted: Array = (np.ascontiguousarray(self.masks[:, :, tree]) >> bits & 1).astype(bool)
        return admitted

    def to_arrays(self, prefix: str) -> dict[str, Array]:
        """Return arrays for a `ModelFile`, with names that start with `prefix`."""
        return {prefix + each.name: getattr(self, each.name) for each in fields(self)}

    @classmethod
    def from_arrays(cls, model: ModelFile, prefix: str, n_fields: int, n_classes: int) -> Self:
        """Read what `to_arrays` wrote, and raise `ModelError` unless the shapes fit together."""
        if n_classes < 2:
            raise ModelError(model.source, "has trees but only one class; rebuild it")
        points = model.array(prefix + "points", n_classes if n_classes > 2 else 1, None, N_LEAVES)
        masks = model.array(prefix + "masks", n_fields, N_CELLS, points.size // N_LEAVES)
        return cls(
            np.ascontiguousarray(masks, np.uint16),
            np.ascontiguousarray(points, np.int32),
            np.ascontiguousarray(model.array(prefix + "shares", *points.shape, n_fields), "f4"),
            model.array(prefix + "counts", *points.shape, 2),
        )
