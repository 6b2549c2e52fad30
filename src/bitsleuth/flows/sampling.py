"""The distinct rows of any amount of training data, thinned to fit in memory."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bitsleuth.core.arrays import Array
from bitsleuth.core.errors import LimitError
from bitsleuth.flows.labels import class_key
from bitsleuth.readers.logs import MISSING, Batch, Categories

MAX_TRAINING_ROWS = 400_000
# Rows times columns, and rows times classes: these bound memory and the trees' time.
MAX_TRAINING_CELLS = 32_000_000
MAX_TRAINING_CLASS_ROWS = 2_400_000
MAX_FLOW_CLASSES = 100

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)

Columns = Mapping[str, Array | Categories]


def _words(column: Array | Categories) -> Array:
    if not isinstance(column, Categories):
        # Every NaN, and both zeros, must have the same bits.
        return np.where(np.isnan(column), np.inf, column + 0.0).view(np.uint64)
    digests = (hashlib.sha256(each.encode(errors="replace")).digest()[:8] for each in column.values)
    words: Array = np.frombuffer(b"".join(digests), "<u8")[column.codes]
    return words


def fingerprints(columns: Iterable[Array | Categories], start: Array) -> Array:
    """Mix each row's values into its 64-bit word of `start`."""
    words = start.astype(np.uint64)
    for column in columns:
        words ^= _words(column)
        for _ in range(2):
            words ^= words >> np.uint64(32)
            words *= _MULTIPLIER
    return words


def _joined(pieces: Sequence[Array | Categories]) -> Array | Categories:
    if not isinstance(pieces[0], Categories):
        return np.concatenate(pieces)  # type: ignore[arg-type]
    places: dict[str, int] = {}
    codes = []
    for piece in pieces:
        assert isinstance(piece, Categories)
        used, own = np.unique(piece.codes, return_inverse=True)
        moves = [places.setdefault(piece.values[code], len(places)) for code in used.tolist()]
        codes.append(np.array(moves, np.int32)[own])
    return Categories(np.concatenate(codes), list(places))


@dataclass(frozen=True)
class Rows:
    """Rows in the order read, with a class number, a fingerprint and a count of copies each."""

    columns: Columns
    classes: Array
    prints: Array
    copies: Array

    def __len__(self) -> int:
        return len(self.classes)

    def __getitem__(self, chosen: Array) -> "Rows":
        columns = {name: column[chosen] for name, column in self.columns.items()}
        return Rows(columns, self.classes[chosen], self.prints[chosen], self.copies[chosen])

    def distinct(self) -> "Rows":
        """Merge the rows that have the same fingerprint and class."""
        keys = self.prints + self.classes.astype(np.uint64)
        _, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
        order = np.argsort(firsts)
        return replace(self[firsts[order]], copies=np.bincount(groups, self.copies)[order])

    @property
    def priorities(self) -> Array:
        """Uniform numbers over the copies: the lowest make a sample that favours common rows."""
        priorities: Array = self.prints / 2.0**64 / self.copies
        return priorities


class Sampler:
    """Priority sampling (Duffield, Lund and Thorup), by class so that rare classes stay whole.

    Attributes
    ----------
    keys
        The number of each class, by its `class_key`.
    spellings
        For each class number, how many rows spelled it each way.
    """

    def __init__(self, normal: str | None, seed: int) -> None:
        self._normal, self._seed = normal, seed
        self.keys: dict[str, int] = {}
        self.spellings: list[Counter[str]] = []
        self._bars = np.ones(MAX_FLOW_CLASSES + 1)
        self._pieces: list[Rows] = []

    def add(self, source: str, batch: Batch, names: Iterable[str]) -> None:
        """Take the named columns of a batch."""
        if not len(batch):
            return
        everything: Columns = {**batch.numbers, **batch.categories}
        columns = {name: everything[name] for name in names}
        prints = fingerprints(columns.values(), np.full(len(batch), self._seed))
        rows = Rows(columns, self._classes(source, batch), prints, np.ones(len(batch))).distinct()
        self._pieces.append(rows[rows.priorities <= self._bars[rows.classes]])
        if sum(map(len, self._pieces)) > 2 * self._capacity:
            self._thin()

    def finish(self) -> Rows:
        """Return the sample. Its copies are in proportion within each class, and at least 1."""
        self._thin()
        rows = self._pieces.pop()
        return replace(rows, copies=np.maximum(rows.copies * self._bars[rows.classes], 1))

    @property
    def is_thinned(self) -> bool:
        """Whether any distinct row was left out."""
        return bool((self._bars < 1).any())

    @property
    def _capacity(self) -> int:
        by_width = MAX_TRAINING_CELLS // len(self._pieces[0].columns)
        return min(MAX_TRAINING_ROWS, by_width, MAX_TRAINING_CLASS_ROWS // len(self.keys))

    def _classes(self, source: str, batch: Batch) -> Array:
        labels = batch.labels or Categories(np.zeros(len(batch), np.int32), [MISSING])
        counts = np.bincount(labels.codes, minlength=len(labels.values))
        numbers = np.zeros(len(counts), np.intp)
        for code in np.flatnonzero(counts).tolist():
            value = labels.values[code]
            number = self.keys.setdefault(class_key(value, self._normal), len(self.keys))
            if number == MAX_FLOW_CLASSES:
                cause = f"has over {MAX_FLOW_CLASSES} classes; name another column with --label"
                raise LimitError(source, cause)
            if number == len(self.spellings):
                self.spellings.append(Counter())
            self.spellings[number][value] += int(counts[code])
            numbers[code] = number
        return numbers[labels.codes]

    def _thin(self) -> None:
        pieces = self._pieces
        columns = {name: _joined([p.columns[name] for p in pieces]) for name in pieces[0].columns}
        rest = zip(*((each.classes, each.prints, each.copies) for each in pieces), strict=True)
        rows = Rows(columns, *map(np.concatenate, rest)).distinct()
        sizes, priorities, room = np.bincount(rows.classes), rows.priorities, self._capacity
        for n_done, number in enumerate(np.argsort(sizes).tolist()):
            share = room // (len(sizes) - n_done)
            if sizes[number] > share:
                own = priorities[rows.classes == number]
                self._bars[number] = np.partition(own, share - 1)[share - 1]
            room -= min(share, sizes[number])
        self._pieces = [rows[priorities <= self._bars[rows.classes]]]
