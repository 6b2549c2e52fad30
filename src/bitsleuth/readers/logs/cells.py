"""A block's cells as numbers, categories and text, and its bad rows."""

import math
import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bitsleuth.core.arrays import Array
from bitsleuth.readers.logs import arrow
from bitsleuth.readers.logs.arrow import ArrowArray
from bitsleuth.readers.logs.log import MISSING, BadRow, Categories, Texts
from bitsleuth.readers.logs.records import Block
from bitsleuth.readers.numbers import NumberStyle, is_number
from bitsleuth.readers.tables import MISSING_CELLS, is_missing

Found = TypeVar("Found")

# "none" is a fair name for a category.
_NO_CATEGORY = MISSING_CELLS - {"none"} | {"(empty)"}
_WHOLE = re.compile(r"(-?\d+)[.,]0+")
_HEXADECIMAL = re.compile(r"0[xX][0-9a-fA-F]{1,16}")
_PLAIN = {
    ".": r"^-?\d+(\.\d+)?([eE][-+]?\d{1,2})?$",
    ",": r"^-?\d+(,\d+)?([eE][-+]?\d{1,2})?$",
    None: r"^-?\d+$",
}


def _category(text: str) -> str:
    # ARFF quotes with apostrophes, and Arrow leaves the quotes that follow a space.
    if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        text = text[1:-1]
    if text.lower() in _NO_CATEGORY:
        return MISSING
    # pandas saves the whole numbers of a column with gaps as 1.0.
    return whole[1] if (whole := _WHOLE.fullmatch(text)) else text


def _plain_numbers(values: ArrowArray, style: NumberStyle) -> Array:
    """Return the byte strings that need no thought as numbers, and the others as NaN."""
    is_plain = pc.match_substring_regex(values, _PLAIN[style.mark]).cast(pa.uint8())
    places = np.flatnonzero(arrow.to_numpy(is_plain, np.uint8, 0))
    plain = pc.replace_substring(arrow.take(values, places), ",", ".")
    numbers = np.full(len(values), np.nan)
    numbers[places] = arrow.to_numpy(plain.cast(pa.float64()), np.float64, np.nan)
    return numbers


class Cells:
    """One block, being read. A cell that cannot be read spoils its row, and no other.

    Attributes
    ----------
    rows, bad_rows
        Both are final once `read` has returned.
    infinities
        How many infinite cells were taken as missing, for each column that has some.
    """

    def __init__(
        self, block: Block, names: Mapping[str, str], style: NumberStyle, first_row: int
    ) -> None:
        self._columns, self._lines = dict(block.columns), block.lines
        self._names, self._style = names, style
        self._spoiled: dict[int, str] = {}
        self.infinities: dict[str, int] = {}
        faults = sorted(block.faults)
        bad_lines = np.array([line for line, _ in faults], np.int64)
        self.rows = first_row + np.arange(len(block.lines)) + bad_lines.searchsorted(block.lines)
        before = (first_row + block.lines.searchsorted(bad_lines)).tolist()
        self.bad_rows = [BadRow(before[at] + at, *fault) for at, fault in enumerate(faults)]

    def __len__(self) -> int:
        return len(self.rows)

    def __contains__(self, key: str) -> bool:
        return key in self._columns

    def read(self, reader: Callable[["Cells"], Found]) -> Found:
        """Return what `reader` makes of the rows that it does not spoil."""
        found = reader(self)
        while self._spoiled:
            self.bad_rows += [
                BadRow(int(self.rows[at]), int(self._lines[at]), cause)
                for at, cause in self._spoiled.items()
            ]
            self.bad_rows.sort(key=lambda bad: bad.row)
            kept = np.delete(np.arange(len(self)), list(self._spoiled))
            self._columns = {key: arrow.take(own, kept) for key, own in self._columns.items()}
            self.rows, self._lines, self._spoiled = self.rows[kept], self._lines[kept], {}
            self.infinities = {}
            found = reader(self)
        return found

    def spoil(self, key: str, is_bad: Array, cause: Callable[[str], str]) -> None:
        """Mark rows as unreadable. `cause` says what is wrong with a cell, given its text."""
        places = np.flatnonzero(is_bad)
        for at, text in zip(places.tolist(), self.texts(key)(places), strict=True):
            fault = f"{text[:40]!r} {cause(text)}" if text else "the value is missing"
            self._spoiled.setdefault(at, f"column {self._names.get(key, key)!r}: {fault}")

    def array(self, key: str) -> ArrowArray:
        """Return a column as it came, which is all nulls if this part of the file lacks it."""
        return self._columns[key] if key in self else pa.nulls(len(self), pa.binary())

    def texts(self, key: str) -> Texts:
        """Return a way to show some of a column's cells."""
        return Texts(partial(arrow.take, self.array(key)))

    def categories(self, key: str) -> Categories:
        """Return a column as categories."""
        codes, values = arrow.encoded(self.array(key))
        texts = arrow.to_texts(values) + [""] * bool((codes < 0).any())
        return Categories(codes, texts).renamed(_category)

    def is_empty(self, key: str) -> Array:
        """Say for each cell whether it holds nothing at all."""
        array, codes = self.array(key), np.arange(len(self))
        if pa.types.is_dictionary(array.type):
            codes, array = arrow.encoded(array)
        lengths = arrow.to_numpy(pc.binary_length(arrow.as_binary(array)), np.int32, 0)
        is_empty: Array = np.append(lengths == 0, True)[codes]
        return is_empty

    def numbers(self, key: str, words: Mapping[str, float] = {}, is_strict: bool = True) -> Array:
        """Return a column as finite numbers or NaN.

        `words` may stand for numbers in it. Any other word spoils its row only if `is_strict`.
        """
        array = self.array(key)
        is_text = any(word in str(array.type) for word in ("binary", "string"))
        try:
            # A cast that fails is slower than the careful way.
            if is_text and (self._style.mark != "." or not is_strict):
                raise pa.ArrowInvalid
            if array.type != pa.float64():
                array = array.cast(pa.float64(), safe=False)
            numbers = arrow.to_numpy(array, np.float64, np.nan)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            numbers = self._spelled_numbers(key, words, is_strict)
        if (is_infinite := np.isinf(numbers)).any():
            self.infinities[self._names.get(key, key)] = int(is_infinite.sum())
            return np.where(is_infinite, np.nan, numbers)
        return numbers

    def _spelled_numbers(self, key: str, words: Mapping[str, float], is_strict: bool) -> Array:
        codes, values = arrow.encoded(self.array(key))
        values = arrow.as_binary(values)
        numbers = np.append(_plain_numbers(values, self._style), np.nan)
        is_bad = np.zeros(len(numbers), bool)
        others = np.flatnonzero(np.isnan(numbers[:-1]))
        for at, text in zip(others, arrow.to_texts(arrow.take(values, others)), strict=True):
            number = int(text, 16) if _HEXADECIMAL.fullmatch(text) else self._style.read(text)
            numbers[at] = words.get(text.lower(), number)
            is_bad[at] = math.isnan(numbers[at]) and not is_missing(text) and text != "(empty)"
        self.spoil(key, is_bad[codes] & is_strict, _why_no_number)
        found: Array = numbers[codes]
        return found


def _why_no_number(text: str) -> str:
    if is_number(text):
        return "is ambiguous here; use one decimal mark, and none for thousands"
    return "is not a number"
