"""Delimited text as spreadsheets, R and pandas save it."""

import csv
import io
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, pairwise

import numpy as np

from bitsleuth.core import units
from bitsleuth.core.arrays import Array
from bitsleuth.core.errors import InputError, LimitError
from bitsleuth.core.limits import KIB, MAX_TABLE_BYTES
from bitsleuth.formats.compression import Ending, unpack
from bitsleuth.formats.text import as_text, text_encoding
from bitsleuth.readers.files import Source
from bitsleuth.readers.numbers import NumberStyle, is_number

MAX_TABLE_COLUMNS = 100_000

# Commas may be decimal marks and spaces may be in names, so they win no ties.
_SEPARATORS = "\t;|, "
_HEAD_ROWS = 200
_BLOCK_CELLS = 200_000
# Squares and their sums must stay finite.
_GREATEST_VALUE = 1e100
MISSING_CELLS = {"", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-", "."}

Row = tuple[int, list[str]]


def column_key(name: str) -> str:
    """Return a name without the differences of case and spacing that mean nothing."""
    return "_".join(name.replace("-", " ").replace("_", " ").casefold().split())


def is_missing(cell: str) -> bool:
    """Say whether a cell is empty, or one of the usual ways to write that."""
    return cell.strip().lower() in MISSING_CELLS


@dataclass(frozen=True)
class Block:
    """Consecutive rows: their line numbers, and the cells of each column."""

    lines: Sequence[int]
    columns: Sequence[Sequence[str]]


def _content(source: Source) -> bytes:
    data = source.read(MAX_TABLE_BYTES + 1)
    unpacked = unpack(data, MAX_TABLE_BYTES, is_text=as_text(data[: 16 * KIB]) is not None)
    if len(data) > MAX_TABLE_BYTES or (unpacked and unpacked.ending is Ending.OVER_LIMIT):
        raise LimitError(source.name, f"is over the limit of {units.size(MAX_TABLE_BYTES)}")
    if unpacked and unpacked.ending is not Ending.COMPLETE:
        raise InputError(source.name, f"its {unpacked.name} stream is damaged or cut short")
    data = unpacked.data if unpacked else data
    if as_text(data[: 16 * KIB]) is None:
        raise InputError(source.name, "is not a text table; save it as CSV, or give a folder")
    return data


def split_rows(data: bytes, separator: str, name: str) -> Iterator[Row]:
    """Yield the last line number and the cells of each row that is not empty."""
    text = io.TextIOWrapper(io.BytesIO(data), text_encoding(data), "backslashreplace", newline="")
    reader = csv.reader(text, delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(name, f"line {reader.line_num} is not CSV: {error}") from error


def _usual_rows(data: bytes, separator: str) -> tuple[float, dict[int, list[str]]]:
    """Return how regular the first rows are, and those of the usual width by their lines."""
    try:
        rows = dict(islice(split_rows(data, separator, ""), _HEAD_ROWS))
    except InputError:
        return -1, {}
    width = Counter(map(len, rows.values())).most_common(1)[0][0] if rows else 0
    usual = {line: cells for line, cells in rows.items() if len(cells) == width > 1}
    # A few ragged rows must not hand the choice to a later separator.
    return min(len(usual) / max(len(rows), 1), 0.6), usual


def _is_in_cells(own: dict[int, list[str]], other: dict[int, list[str]]) -> bool:
    """Say whether a separator is only text in another's cells: in quotes, or not in the header."""
    line = min(own)
    if line not in other:
        return False
    cuts, other_cuts = (any(cell.count('"') % 2 for cell in rows[line]) for rows in (own, other))
    lacks_header = min(other) < line and len(own[line]) < len(other[line])
    return not other_cuts and (cuts or lacks_header)


def find_separator(data: bytes) -> str:
    """Return the separator under which most of the first rows have one width, over 1."""
    found = {separator: _usual_rows(data, separator) for separator in _SEPARATORS}
    best = max(found, key=lambda separator: found[separator][0])
    for separator, (regularity, rows) in found.items():
        is_rival = separator != " " and regularity == found[best][0] > 0
        if is_rival and _is_in_cells(found[best][1], rows):
            best = separator
    return best


def _is_header(first: list[str], rows: list[Row], known_names: Collection[str]) -> bool:
    numbers = [int(cell) for cell in map(str.strip, first) if cell.isdecimal() and len(cell) < 9]
    is_count = len(numbers) > 2 and all(b == a + 1 for a, b in pairwise(numbers))
    for at, cell in enumerate(first):
        below = column_values([row for row in rows[:20] if row[1] != first], at)
        is_name = not is_missing(cell) and not is_number(cell) and cell not in below
        if is_name and (is_count or column_key(cell) in known_names or is_mostly_numbers(below)):
            return True
    return is_count and numbers[0] == 0 and len(numbers) == len(first)


def column_values(rows: list[Row], at: int) -> list[str]:
    """Return the cells of one column, other than the missing."""
    return [cells[at] for _, cells in rows if at < len(cells) and not is_missing(cells[at])]


def find_header(
    head: list[Row], known_names: Collection[str], name: str
) -> tuple[list[str] | None, list[Row]]:
    """Return the header and the rows of values. Titles have fewer cells than the table."""
    filled = [[cell for cell in cells if cell.strip()] for _, cells in head]
    usual = Counter(map(len, filled)).most_common(1)[0][0] if head else 0
    if usual < 2 and not (head and column_key(filled[0][0]) in known_names):
        raise InputError(name, "is not a table of two or more columns")
    start = next(at for at, own in enumerate(filled) if len(own) >= usual)
    # Just above may be a header that lacks a name, or rows that lack a value.
    while start and 2 * len(filled[start - 1]) > usual and is_mostly_numbers(filled[start]):
        start -= 1
    first, rows = head[start][1], head[start + 1 :]
    # R writes no cell above the names of its rows.
    if len(rows) > 1 and all(len(cells) == len(first) + 1 and cells[-1] for _, cells in rows):
        first = ["", *first]
    if _is_header(first, rows, known_names):
        return first, rows
    while start and any(map(is_number, filled[start - 1])):
        start -= 1
    return None, head[start:]


class Table:
    """A table whose separator, header and decimal mark are found from its first rows.

    Parameters
    ----------
    known_names
        Column keys that mark a row as the header, even if its other cells are numbers.

    Attributes
    ----------
    names
        From the header. Without one, a column is called by its number from 1.
    lacks_first_name
        Whether the header starts with an empty cell, as it does above the index from pandas or R.
    is_numeric, has_repeats
        For each column, whether most of its first values are numbers, and whether any comes twice.
    notes
        Each line that was passed over, other than an empty one.
    """

    def __init__(self, source: Source, known_names: Collection[str] = ()) -> None:
        self.name, data = source.name, _content(source)
        self.notes: list[str] = []
        separator = find_separator(data)
        self._rest = split_rows(data, separator, self.name)
        head = list(islice(self._rest, _HEAD_ROWS))
        if any(len(cells) > MAX_TABLE_COLUMNS for _, cells in head):
            raise LimitError(self.name, f"is over the limit of {MAX_TABLE_COLUMNS:,} columns")
        self._header, self._head = find_header(head, known_names, self.name)
        if n_titles := len(head) - len(self._head) - bool(self._header):
            self.notes.append(f"{units.count(n_titles, 'line')} above the table went unread")
        if not self._head:
            raise InputError(self.name, "has no rows under its header")
        first = self._header or self._head[0][1]
        samples = [column_values(self._head, at) for at in range(len(first))]
        # A spreadsheet saves the empty columns beside a table too.
        self._places = [at for at, cell in enumerate(first) if cell.strip() or samples[at]]
        self.names = [
            (first[at].strip() or f"({at + 1})") if self._header else str(at + 1)
            for at in self._places
        ]
        self.lacks_first_name = bool(self._header) and not first[self._places[0]].strip()
        self.is_numeric = [is_mostly_numbers(samples[at]) for at in self._places]
        self.has_repeats = [len(set(samples[at])) < len(samples[at]) for at in self._places]
        # Whoever separates with commas has points for decimals.
        self._style = NumberStyle.of(
            chain.from_iterable(samples), "." if separator == "," else None
        )
        self._by_key = {column_key(name): at for at, name in enumerate(self.names)}
        if twice := [name for at, name in enumerate(self.names) if self.find(name) != at]:
            raise InputError(self.name, f"has two columns called {twice[0]!r}; rename one")

    def find(self, name: str) -> int | None:
        """Return the place in `names` of a column, whatever the case it is typed in."""
        return self._by_key.get(column_key(name))

    def place(self, name: str, purpose: str) -> int:
        """Return what `find` does, or raise InputError."""
        place = self.find(name)
        if place is None:
            cause = f"has no column {name!r} for {purpose}; it has {units.listed(self.names, 12)}"
            raise InputError(self.name, cause)
        return place

    def blocks(self) -> Iterator[Block]:
        """Yield all the rows, once."""
        rows = self._checked_rows()
        while block := list(islice(rows, max(_BLOCK_CELLS // len(self.names), 1))):
            lines, cells = zip(*block, strict=True)
            columns = list(zip(*cells, strict=False))
            yield Block(lines, [columns[at] for at in self._places])

    def _checked_rows(self) -> Iterator[Row]:
        n_needed, n_repeats = self._places[-1] + 1, 0
        unused = sorted(set(range(n_needed)) - set(self._places))
        for line, cells in chain(self._head, self._rest):
            if cells == self._header:
                n_repeats += 1
                continue
            if len(cells) < n_needed or any(
                map(str.strip, (*cells[n_needed:], *(cells[at] for at in unused)))
            ):
                raise InputError(
                    self.name,
                    f"its columns do not match: line {line} has {len(cells)}, and the "
                    f"{'header' if self._header else 'first row'} has {n_needed}",
                )
            yield line, cells
        if n_repeats:
            self.notes.append(f"the header came again on {units.count(n_repeats, 'line')}")

    def numbers(self, block: Block, places: Sequence[int]) -> Array:
        """Return some columns as shape (rows, columns), or raise InputError at a bad cell."""
        values = np.transpose([self._style.read_all(block.columns[at]) for at in places])
        for row, column in np.argwhere(~(np.abs(values) <= _GREATEST_VALUE))[:1]:
            cell = block.columns[places[column]][row]
            if is_missing(cell):
                cause = "the value is missing; fill it in, or leave out the row or column"
            elif not np.isnan(values[row, column]):
                cause = f"{cell!r} is infinite or too large"
            elif is_number(cell):
                cause = f"{cell!r} is ambiguous here; use one decimal mark, and none for thousands"
            else:
                cause = f"{cell[:40]!r} is not a number"
            raise self.fault(block.lines[row], places[column], cause)
        return values

    def fault(self, line: int, place: int, cause: str) -> InputError:
        """Return the error for one cell."""
        return InputError(self.name, f"line {line}, column {self.names[place]!r}: {cause}")


def is_mostly_numbers(cells: Sequence[str]) -> bool:
    """Say whether cells are numbers. No cells count too, so that they are reported as missing."""
    some = cells[:: len(cells) // 20 + 1]
    return 2 * sum(map(is_number, some)) >= len(some)
