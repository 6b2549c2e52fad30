"""Matches, kept as columns because there may be millions."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, overload

import numpy as np

from bitsleuth.core.arrays import Array

MATCH = np.dtype([(name, np.int64) for name in ("stream", "index", "start", "end", "distance")])


class Match(NamedTuple):
    """Signature number `index` is at `data[start:end]`, with `distance` bytes changed."""

    index: int  # type: ignore[assignment]  # It hides tuple.index.
    start: int
    end: int
    distance: int


class Matches(Sequence[Match]):
    """A sequence of `Match`.

    Attributes
    ----------
    rows
        The same as a structured array of `MATCH`, which also has each one's stream.
    """

    def __init__(self, rows: Array) -> None:
        self.rows = rows

    @classmethod
    def joined(cls, parts: Iterable["Matches"]) -> "Matches":
        """Return the matches of all `parts`, in that order."""
        tables = [part.rows for part in parts if len(part)] or [np.empty(0, MATCH)]
        if len(tables) == 1:
            return cls(tables[0])
        # NumPy joins plain numbers much faster than records.
        return cls(np.concatenate([np.ravel(rows).view(np.int64) for rows in tables]).view(MATCH))

    def sorted(self) -> "Matches":
        """Return the matches in order of stream, end and signature."""
        rows = self.rows
        return Matches(rows[np.lexsort([rows["index"], rows["end"], rows["stream"]])])

    def __len__(self) -> int:
        return len(self.rows)

    @overload
    def __getitem__(self, place: int) -> Match: ...
    @overload
    def __getitem__(self, place: slice) -> "Matches": ...
    def __getitem__(self, place: int | slice) -> "Match | Matches":
        if isinstance(place, slice):
            return Matches(self.rows[place])
        return Match(*self.rows[place].item()[1:])

    def __iter__(self) -> Iterator[Match]:
        for start in range(0, len(self), 4096):
            columns = (self.rows[name][start : start + 4096].tolist() for name in Match._fields)
            yield from map(Match, *columns)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        return f"Matches({list(self)})" if len(self) <= 20 else f"<{len(self):,} matches>"
