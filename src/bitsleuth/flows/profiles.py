"""Profiles of the traffic seen in training, which measure how novel a row is.

They come from a mixture of histograms. A profile charges nothing for the values that are usual in
it and more for rarer ones, and a row's novelty is its cost in the cheapest profile.
"""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np

from bitsleuth.core.arrays import Array
from bitsleuth.core.errors import ModelError
from bitsleuth.flows.grid import Field, Grid
from bitsleuth.kernels import scorecards
from bitsleuth.models.file import ModelFile
from bitsleuth.models.forests import N_CELLS, POINT, packed

MAX_PROFILES = 64
MAX_PROFILED_ROWS = 100_000

_LEAST_PROFILES = 8
_ROWS_PER_PROFILE = 100
_N_PASSES = 6
_N_SEEDING_ROWS = 5000
_N_BANDS = 12
# The share of a band's rows that its neighbour is credited with.
_SPILL = 0.1
# A value is free if it is at most e^2, or 7, times as rare as the profile's commonest.
_FREE_RARITY = 2
_MAX_OVERREACH_POINTS = 40
_USUAL = (0.05, 0.95)
# Unlabelled rows may hold a scan, which would otherwise be a profile like any other.
_COMPANY = 0.3
_ISOLATION_WEIGHT = 0.25


@dataclass(frozen=True, eq=False)
class Profiles:
    """Kinds of traffic, commonest first. Costs are thousandths of a natural logarithm.

    Attributes
    ----------
    costs, bases
        Shapes (fields, cells, profiles) and (profiles,). A rare profile has a high base.
    usual
        Shape (profiles + 1, fields, 2): the cells that span nine in ten of a number's rows, or a
        category's two commonest. The last entry is for all the rows together.
    counts
        Shape (profiles, 2): the training rows that fit each best, and those of its own kind.
    """

    costs: Array
    bases: Array
    usual: Array
    counts: Array

    def __len__(self) -> int:
        return len(self.bases)

    @cached_property
    def _packed_costs(self) -> tuple[Array, Array]:
        return packed(self.costs)

    def nearest(self, cells: Array) -> tuple[Array, Array]:
        """Return each row's cheapest profile, and its cost there."""
        return _cheapest(cells, self._packed_costs, self.bases)

    def blame(self, cells: Array, profiles: Array) -> Array:
        """Return shape (rows, fields): what each field costs in the given profiles."""
        places = (cells + N_CELLS * np.arange(cells.shape[1])) * len(self) + profiles[:, None]
        return self.costs.take(places)

    def to_arrays(self, prefix: str) -> dict[str, Array]:
        """Return arrays for a `ModelFile`, with names that start with `prefix`."""
        return {prefix + each.name: getattr(self, each.name) for each in fields(self)}

    @classmethod
    def from_arrays(cls, model: ModelFile, prefix: str, grid: Grid) -> Self:
        """Read what `to_arrays` wrote, and raise `ModelError` unless all of it fits together."""
        bases, n_fields = model.array(prefix + "bases", None), len(grid.fields)
        usual = model.array(prefix + "usual", len(bases) + 1, n_fields, 2).astype(np.uint8)
        if (usual.max(axis=(0, 2)) >= [field.n_cells for field in grid.fields]).any():
            raise ModelError(model.source, f"its array '{prefix}usual' is malformed; rebuild it")
        costs = model.array(prefix + "costs", n_fields, N_CELLS, len(bases))
        counts = model.array(prefix + "counts", len(bases), 2)
        return cls(np.ascontiguousarray(costs, np.int32), bases.astype(np.int32), usual, counts)


def _cheapest(cells: Array, costs: tuple[Array, Array], bases: Array) -> tuple[Array, Array]:
    found = np.empty((2, len(cells)), np.int64)
    scorecards.find_cheapest(cells, *costs, bases, np.zeros_like(costs[0][0]), found)
    return found[0], found[1]


class _Bands:
    """One field's cells, grouped into bands of equal width on its logarithmic scale."""

    def __init__(self, field: Field, cells: Array) -> None:
        self.field, self.of_cell = field, np.zeros(N_CELLS, np.intp)
        self.overreach = np.zeros(N_CELLS)
        if field.values is not None:
            self.of_cell[: field.n_cells] = np.arange(field.n_cells)
            self.spill = np.eye(field.n_cells)
            return
        positions = np.array(field.positions)
        seen = positions[np.unique(cells[cells > 0]) - 1] if cells.any() else positions
        steps = (positions - seen[0]) / max(seen[-1] - seen[0], 0.5) * _N_BANDS
        # Band 0 is "missing", 1 lies below the rows, 2 is their least value, and the last is above.
        self.of_cell[1 : field.n_cells] = np.ceil(steps - 1e-6).clip(-1, _N_BANDS + 1) + 2
        beyond = np.maximum(-steps, steps - _N_BANDS) - 1
        self.overreach[1 : field.n_cells] = beyond.clip(0, _MAX_OVERREACH_POINTS)
        bands = np.arange(_N_BANDS + 4)
        self.spill = _SPILL ** np.abs(bands[:, None] - bands)
        self.spill[0, 1:] = self.spill[1:, 0] = 0
        self.spill /= self.spill.sum(axis=0)

    def rarities(self, cells: Array, members: Array, n_profiles: int) -> Array:
        """Return shape (cells, profiles): minus the logarithm of each band's share of the rows."""
        places = self.of_cell[cells] * n_profiles + members
        counts = np.bincount(places, minlength=len(self.spill) * n_profiles)
        spilled = self.spill @ counts.reshape(-1, n_profiles)
        overall = spilled.sum(axis=1, keepdims=True) + 0.1
        spilled += overall / overall.sum()
        rarities: Array = -np.log(spilled / spilled.sum(axis=0))[self.of_cell]
        return rarities

    def costs(self, rarities: Array) -> Array:
        """Return what profiles charge. A missing value is free, since loggers differ in those."""
        costs: Array = (rarities - rarities.min(axis=0) - _FREE_RARITY).clip(0)
        costs += self.overreach[:, None]
        costs[self.field.missing_cell] = 0
        return costs


def _whole(points: Array) -> Array:
    return np.ascontiguousarray(np.rint(POINT * points), np.int32)


def _first_members(rows: Array, n_profiles: int, rng: np.random.Generator) -> Array:
    """Group rows around centres drawn as in k-means++, without scikit-learn's second of loading."""
    squares = np.einsum("ij,ij->i", rows, rows)
    members, distances = np.zeros(len(rows), np.intp), np.full(len(rows), np.inf)
    centre = 0
    for profile in range(n_profiles):
        new = (squares - 2 * (rows @ rows[centre]) + squares[centre]).clip(0)
        members[new < distances] = profile
        distances = np.minimum(distances, new)
        if distances.max() < 1e-4:
            break
        centre = rng.choice(len(rows), p=distances / distances.sum())
    return members


def _usual(field: Field, cells: Array, members: Array, n_profiles: int) -> Array:
    counts = np.bincount(members * N_CELLS + cells, minlength=n_profiles * N_CELLS)
    counts = counts.reshape(n_profiles, N_CELLS)
    counts = np.vstack([counts, counts.sum(axis=0)])
    if field.values is not None:
        common = np.argsort(-counts, axis=1, kind="stable")[:, :2]
        is_rare = np.take_along_axis(counts, common, 1) < _USUAL[0] * counts.sum(1, keepdims=True)
        return np.where(is_rare, common[:, :1], common)
    counts[:, 0] = 0
    rising = counts.cumsum(axis=1)
    return np.column_stack([(rising < share * rising[:, -1:]).sum(axis=1) for share in _USUAL])


def _isolation(costs: Array, columns: Array, members: Array, sizes: Array) -> Array:
    """Return what each profile's rows cost in the nearest profiles that hold 30% of rows."""
    between = np.zeros((len(sizes), len(sizes)))
    for own, cells in zip(costs, columns, strict=True):
        counts = np.bincount(members * N_CELLS + cells, minlength=len(sizes) * N_CELLS)
        between += counts.reshape(-1, N_CELLS) @ own / sizes[:, None]
    between -= between.diagonal()[:, None].copy()
    order = np.argsort(between, axis=1)
    company = np.minimum(sizes[order].cumsum(axis=1) / sizes.sum() / _COMPANY, 1)
    shares = np.diff(company, prepend=0)
    isolation: Array = (shares * np.take_along_axis(between, order, 1)).sum(axis=1).clip(0)
    return isolation


def fit_profiles(
    grid: Grid,
    cells: Array,
    others: Array,
    rng: np.random.Generator,
    *,
    chances: Array | None = None,
    may_hold_attacks: bool = False,
) -> Profiles:
    """Profile rows of `cells`. `others` are the remaining training rows, which are only counted.

    With `chances`, rows are drawn in proportion to those.
    """
    size, shares = min(len(cells), MAX_PROFILED_ROWS), None
    if chances is not None:
        shares = chances / chances.sum()
    sample = cells[rng.choice(len(cells), size, replace=shares is not None, p=shares)]
    columns = np.ascontiguousarray(sample.T)
    bands = [_Bands(field, column) for field, column in zip(grid.fields, columns, strict=True)]
    n_wanted = int(np.clip(len(sample) // _ROWS_PER_PROFILE, _LEAST_PROFILES, MAX_PROFILES))
    nearest = _first_members(grid.encode(sample[:_N_SEEDING_ROWS]), n_wanted, rng)
    for _ in range(_N_PASSES):
        order = np.argsort(-np.bincount(nearest), kind="stable")
        members = np.argsort(order)[nearest]
        sizes = np.bincount(members)
        rarities = [
            each.rarities(column[: len(members)], members, len(sizes))
            for each, column in zip(bands, columns, strict=True)
        ]
        bases = np.log(sizes.sum() / sizes)
        nearest = _cheapest(sample, packed(_whole(np.array(rarities))), _whole(bases))[0]
    costs = np.array([each.costs(own) for each, own in zip(bands, rarities, strict=True)])
    if may_hold_attacks:
        bases += _ISOLATION_WEIGHT * _isolation(costs, columns, members, sizes)
    costs, bases = _whole(costs), _whole(bases)
    usual = [_usual(*pair, members, len(sizes)) for pair in zip(grid.fields, columns, strict=True)]
    own, other = (
        np.bincount(_cheapest(rows, packed(costs), bases)[0], minlength=len(sizes))
        for rows in (cells, others)
    )
    counts = np.column_stack([own + other, own])
    return Profiles(costs, bases, np.stack(usual, axis=1).astype(np.uint8), counts)
