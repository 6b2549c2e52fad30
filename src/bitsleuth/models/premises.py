"""The "if" of a granular rule: ways to divide rows, and the conditions that they put on a row."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bitsleuth.core.arrays import Array

_BLOCK_ROWS = 1 << 15
_CACHED_VALUES = 1 << 15
_PROBE_ROWS = 256
_BUSY_SHARE = 0.15


@dataclass(frozen=True)
class Interval:
    """Holds when above < row[feature] <= at_most. One end may be infinite."""

    feature: int
    above: float
    at_most: float


@dataclass(frozen=True, eq=False)
class Nearest:
    """Holds when, of `prototypes`, number `chosen` is nearest to the row. Ties go to the first."""

    prototypes: Array
    chosen: int


Condition = Interval | Nearest


@dataclass(frozen=True)
class Cut:
    """Divides rows in two: up to `threshold` in one feature, and above it."""

    feature: int
    threshold: float
    n_parts = 2

    def parts(self, rows: Array, chosen: Array) -> Array:
        """Return the part that each of rows[chosen] falls in."""
        above: Array = rows[chosen, self.feature] > np.float64(self.threshold)
        return above.astype(np.intp)

    def condition(self, part: int) -> Condition:
        """Return what the rows of a part have in common."""
        ends = (self.threshold, np.inf) if part else (-np.inf, self.threshold)
        return Interval(self.feature, *ends)


@dataclass(frozen=True, eq=False)
class Clusters:
    """Divides rows by which of `prototypes` is nearest, in Euclidean distance."""

    prototypes: Array

    @property
    def n_parts(self) -> int:
        """How many parts there are."""
        return len(self.prototypes)

    @cached_property
    def planes(self) -> tuple[Array, Array]:
        """Normals and offsets of the planes midway from the first prototype to each other one."""
        first, others = self.prototypes[0], self.prototypes[1:]
        return others - first, ((others - first) * (others + first)).sum(axis=1) / 2

    def heights(self, rows: Array) -> Array:
        """Return shape (planes, rows): how much nearer each other prototype is than the first."""
        normals, offsets = self.planes
        heights: Array = normals @ rows.T - offsets[:, None]
        return heights

    def parts(self, rows: Array, chosen: Array) -> Array:
        """Return the part that each of rows[chosen] falls in."""
        return _highest(self.heights(rows[chosen]))

    def condition(self, part: int) -> Condition:
        """Return what the rows of a part have in common."""
        return Nearest(self.prototypes, part)


Division = Cut | Clusters


@dataclass(frozen=True)
class Split:
    """One step of growth. Its parts are the next granules that no earlier split made."""

    granule: int
    division: Division


def descend(splits: Sequence[Split], rows: Array) -> list[Array]:
    """Return the numbers of the rows in each granule, rising. Divided granules are left empty."""
    busy = {}
    if len(rows) > 8 * _PROBE_ROWS:
        probe = rows[:: len(rows) // _PROBE_ROWS]
        members = _descend(splits, probe, {})
        busy = {
            split.granule: split.division
            for split in splits
            if isinstance(split.division, Clusters)
            and len(members[split.granule]) > _BUSY_SHARE * len(probe)
        }
    blocks = []
    for start in range(0, max(len(rows), 1), _BLOCK_ROWS):
        members = _descend(splits, rows[start : start + _BLOCK_ROWS], busy)
        for split in splits:
            members[split.granule] = np.arange(0)
        blocks.append([start + chosen for chosen in members])
    return [np.concatenate(pieces) for pieces in zip(*blocks, strict=True)]


def _descend(splits: Sequence[Split], rows: Array, busy: dict[int, Clusters]) -> list[Array]:
    # For splits that many rows reach, one product over all rows beats picking theirs out.
    products = {}
    if busy:
        normals = [clusters.planes[0] for clusters in busy.values()]
        ends = np.cumsum([len(each) for each in normals])[:-1]
        products = dict(zip(busy, np.split(_products(np.vstack(normals), rows), ends), strict=True))
    members = [np.arange(len(rows))]
    for split in splits:
        chosen = members[split.granule]
        if not len(chosen):
            parts = chosen
        elif split.granule in busy:
            offsets = busy[split.granule].planes[1][:, None]
            parts = _highest(products[split.granule].take(chosen, axis=1) - offsets)
        else:
            parts = split.division.parts(rows, chosen)
        members += [chosen.compress(parts == part) for part in range(split.division.n_parts)]
    return members


def _products(normals: Array, rows: Array) -> Array:
    """Return normals @ rows.T, by blocks that stay in the cache when they are widened or packed."""
    products = np.empty((len(normals), len(rows)))
    step = max(_CACHED_VALUES // rows.shape[1], 1)
    for start in range(0, len(rows), step):
        block = slice(start, start + step)
        products[:, block] = normals @ rows[block].astype(np.float64, copy=False).T
    return products


def _highest(heights: Array) -> Array:
    """Return the nearest prototype for each row, from its heights above `Clusters.planes`."""
    parts, best = np.zeros(heights.shape[1], np.intp), np.zeros(heights.shape[1])
    for part, height in enumerate(heights, 1):
        np.putmask(parts, height > best, part)
        np.maximum(best, height, out=best)
    return parts


def conjunction(conditions: Iterable[Condition]) -> tuple[Condition, ...]:
    """Return the same premise with one interval for each feature."""
    merged: dict[int | Nearest, Condition] = {}
    for new in conditions:
        key = new.feature if isinstance(new, Interval) else new
        old = merged.get(key)
        if isinstance(old, Interval) and isinstance(new, Interval):
            new = Interval(new.feature, max(old.above, new.above), min(old.at_most, new.at_most))
        merged[key] = new
    return tuple(merged.values())
