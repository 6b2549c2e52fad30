"""Each field's values cut into at most 255 cells, which is all that any component sees.

Every threshold is therefore an edge of a cell: a short number in the log's own units.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from bitsleuth.core.arrays import Array
from bitsleuth.kernels import scorecards
from bitsleuth.models.forests import N_CELLS
from bitsleuth.readers.logs import MISSING, Categories

MAX_CATEGORY_VALUES = 250
MAX_SVM_CATEGORY_VALUES = 70

_N_QUANTILES = 200
_N_EVEN_EDGES = 40
# Cells past the largest value seen tell "a little more" from "far more".
_REACHES = (2, 8, 64, 4096)
_LARGEST = 1e300
_MISSING_LEVEL = -0.25


def squash(values: Array, knee: float) -> Array:
    """Return a logarithm that is linear below `knee`, and keeps the sign."""
    squashed: Array = np.sign(values) * (np.log(np.abs(values) + knee) - np.log(knee))
    return squashed


def _short(low: float, high: float) -> float:
    """Return a number of few digits from `low` to `high`."""
    if low == int(low) and high < low + 1:
        return low
    spellings = (float(f"{x:.{digits}g}") for digits in range(1, 17) for x in (low, high))
    return next((x for x in spellings if low <= x <= high), low)


@dataclass(frozen=True, eq=False)
class Field:
    """One column as a model sees it.

    Attributes
    ----------
    values
        For a category, the values of cells 1, 2, ..., commonest first. Cell 0 holds any other.
    edges
        For a number, the rising tops of cells 1, 2, ... The last has none, and cell 0 is "missing".
    typical, positions, levels
        For each cell of a number from 1: a value in it; its place on a logarithmic scale; and that
        place rescaled so that training spans 0 to 1, which is what the SVMs see.
    """

    name: str
    unit: str = ""
    values: Sequence[str] | None = None
    edges: Sequence[float] = ()
    typical: Sequence[float] = ()
    positions: Sequence[float] = ()
    levels: Sequence[float] = ()

    @property
    def n_cells(self) -> int:
        """How many cells are in use."""
        return len(self.edges) + 2 if self.values is None else len(self.values) + 1

    @property
    def missing_cell(self) -> int | None:
        """The cell of a row that lacks a value."""
        return 0 if self.values is None else self._places[MISSING]

    @cached_property
    def _places(self) -> dict[str, int]:
        return {value: cell for cell, value in enumerate(self.values or (), 1)}

    @cached_property
    def _padded_edges(self) -> Array:
        return np.array([-np.inf, *self.edges, *[np.inf] * (N_CELLS - 1 - len(self.edges))])

    @cached_property
    def cell_levels(self) -> Array:
        """The SVMs' input for each cell of a number."""
        return np.array([_MISSING_LEVEL, *self.levels], np.float32)

    def locate(self, column: Array | Categories, cells: Array) -> None:
        """Write each row's cell into `cells`."""
        if isinstance(column, Categories):
            places = np.array([self._places.get(value, 0) for value in column.values], np.uint8)
            places.take(column.codes, out=cells)
        else:
            values = np.require(column, np.float64, ["C", "W"])
            scorecards.locate(values, self._padded_edges, cells)

    @classmethod
    def of_categories(cls, name: str, column: Categories) -> Self:
        """Give a cell to each of the commonest values."""
        counts = np.bincount(column.codes, minlength=len(column.values))
        common = np.argsort(-counts, kind="stable")[:MAX_CATEGORY_VALUES]
        values = [column.values[code] for code in common if counts[code]]
        return cls(name, values=values + [MISSING] * (MISSING not in values))

    @classmethod
    def of_numbers(cls, name: str, unit: str, column: Array, weights: Array) -> Self:
        """Cut at weighted quantiles, and evenly on a logarithmic scale where those are sparse."""
        is_there = ~np.isnan(column)
        seen, places = np.unique(column[is_there].clip(-_LARGEST, _LARGEST), return_inverse=True)
        mass = np.bincount(places, weights[is_there])
        sizes = np.abs(seen[places[:: 1 + len(places) // 10_000]])
        knee = float(np.clip(np.median(sizes[sizes > 0]), 1e-9, 1)) if sizes.any() else 1.0
        low, high = squash(seen[[0, -1]], knee)
        edges = _edges(seen, mass, knee)

        cells = np.searchsorted(edges, seen)
        typical = np.r_[edges, 2 * edges[-1]]
        # The last write to each cell is its heaviest value.
        by_mass = np.argsort(mass, kind="stable")
        typical[cells[by_mass]] = seen[by_mass]
        positions = squash(typical, knee)
        levels = ((positions - low) / (high - low or 1)).clip(-1, 2)
        # The SVMs take single precision, in which these multiples of 2^-16 are exact.
        levels = np.rint(levels * 65536) / 65536
        columns = (edges, typical, positions.round(6), levels)
        return cls(name, unit, None, *(each.tolist() for each in columns))


def _edges(seen: Array, mass: Array, knee: float) -> Array:
    gaps = np.arange(len(seen) - 1)
    if len(seen) > _N_QUANTILES:
        # A value that fills many quantiles would waste them.
        rising = np.cumsum(np.minimum(mass, mass.sum() / _N_QUANTILES))
        gaps = np.searchsorted(rising, np.linspace(0, rising[-1], _N_QUANTILES, endpoint=False))
        gaps = np.unique(gaps.clip(max=len(seen) - 2))
    edges = [_short(seen[gap], seen[gap] + (seen[gap + 1] - seen[gap]) / 2) for gap in gaps]
    low, high = squash(seen[[0, -1]], knee)
    even = np.linspace(low, high, _N_EVEN_EDGES)[1:-1]
    even = np.sign(even) * (np.exp(np.abs(even) + np.log(knee)) - knee)
    top, bottom = max(seen[-1], knee), seen[0]
    under = bottom / 2 if bottom > 0 else 2 * bottom - knee
    rough = np.array([float(f"{x:.2g}") for x in (under, *even, *np.multiply(top, _REACHES))])
    if (seen == np.floor(seen)).all():
        rough = np.floor(rough)
    return np.unique(np.array([*edges, seen[-1], *rough]) + 0.0)


@dataclass(frozen=True, eq=False)
class Grid:
    """The fields of a model, categories first."""

    fields: Sequence[Field]

    @cached_property
    def is_category(self) -> Array:
        """Whether each field is one."""
        return np.array([field.values is not None for field in self.fields])

    @cached_property
    def inputs(self) -> list[tuple[int, int | None]]:
        """The SVMs' columns, as a field's place and, for a category, the cell that sets it to 1."""
        return [
            (place, cell)
            for place, field in enumerate(self.fields)
            for cell in ([None] if field.values is None else range(1, self._width(field) + 1))
        ]

    @staticmethod
    def _width(field: Field) -> int:
        return 1 if field.values is None else min(len(field.values), MAX_SVM_CATEGORY_VALUES)

    def cells(self, columns: Mapping[str, Array | Categories]) -> Array:
        """Return uint8 cells of shape (rows, fields)."""
        cells = np.empty((len(self.fields), len(columns[self.fields[0].name])), np.uint8)
        for field, own in zip(self.fields, cells, strict=True):
            field.locate(columns[field.name], own)
        return np.ascontiguousarray(cells.T)

    @cached_property
    def _encoding(self) -> tuple[Array, Array]:
        """For each field and cell, the SVMs' column and what goes there."""
        columns = np.zeros((len(self.fields), N_CELLS), np.uint32)
        levels = np.zeros(columns.shape, np.float32)
        for column, (place, cell) in enumerate(self.inputs):
            if cell in (None, 1):
                columns[place] = column
            if cell is None:
                levels[place, : self.fields[place].n_cells] = self.fields[place].cell_levels
            else:
                columns[place, cell], levels[place, cell] = column, 1
        return columns, levels

    def encode(self, cells: Array) -> Array:
        """Return the SVMs' input, of shape (rows, inputs)."""
        rows = np.zeros((len(cells), len(self.inputs)), np.float32)
        scorecards.spread(cells, *self._encoding, rows)
        return rows

    @classmethod
    def from_records(cls, records: Sequence[Mapping[str, Any]]) -> Self:
        """Read saved fields, and raise ValueError, TypeError or KeyError if they are malformed."""
        fields = [Field(**record) for record in records]
        for field in fields:
            texts = [field.name, field.unit, *(field.values or ())]
            numbers = np.array([field.typical, field.positions, field.levels], float)
            is_sound = (
                MISSING in field.values
                if field.values is not None
                else numbers.shape == (3, field.n_cells - 1)
                and np.isfinite(np.r_[numbers.ravel(), field.edges]).all()
                and (np.diff(field.edges) > 0).all()
            )
            if not (is_sound and field.n_cells < N_CELLS and {*map(type, texts)} == {str}):
                raise ValueError(field.name)
        if not fields:
            raise ValueError("no fields")
        return cls(fields)
