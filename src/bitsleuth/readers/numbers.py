"""Numbers as people and spreadsheets write them."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from bitsleuth.core.arrays import Array

_SPACING = str.maketrans({"\u2212": "-"} | dict.fromkeys(" '\u2019\xa0\u202f\u2009"))
_TRUTHS = {"true": 1.0, "false": 0.0}
# Where the mark cannot be one between thousands, it must be the decimal mark.
_SURE_DECIMAL = (
    r"[-+]?(?:\d*M(?:\d\d?|\d{4,}|\d+e[-+]?\d+)|(?:0|\d{4,}|\d+O\d{3}(?:O\d{3})*)?M\d+)%?"
)
_GROUPED = r"[-+]?[1-9]\d{0,2}(?:O\d{3})+(?:M\d*)?%?"
_AMBIGUOUS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}%?")


def _pattern(template: str, mark: str) -> re.Pattern[str]:
    other = "," if mark == "." else "."
    return re.compile(template.replace("M", f"[{mark}]").replace("O", f"[{other}]"), re.IGNORECASE)


_SURE_DECIMALS = {mark: _pattern(_SURE_DECIMAL, mark) for mark in ".,"}
_GROUPINGS = {mark: _pattern(_GROUPED, mark) for mark in ".,"}


def is_number(cell: str) -> bool:
    """Say whether a cell is a number under either decimal mark."""
    return any(not math.isnan(NumberStyle(mark).read(cell)) for mark in ".,")


@dataclass(frozen=True)
class NumberStyle:
    """A decimal mark, or None where the table does not show which it uses."""

    mark: str | None

    @classmethod
    def of(cls, cells: Iterable[str], otherwise: str | None = None) -> "NumberStyle":
        """Return the style that most of the unambiguous cells have."""
        distinct = [cell.translate(_SPACING) for cell in set(cells)]
        commas, points = (
            sum(bool(_SURE_DECIMALS[mark].fullmatch(cell)) for cell in distinct if mark in cell)
            for mark in ",."
        )
        return cls("," if commas > points else "." if points else otherwise)

    def read(self, cell: str) -> float:
        """Return the number, or NaN. With no known mark, '1.234' and '1,234' are NaN.

        >>> [NumberStyle(",").read(cell) for cell in ("1.234,5", "12 %", "TRUE", "1.5")]
        [1234.5, 0.12, 1.0, nan]
        """
        text = cell.strip().translate(_SPACING).lower()
        if self.mark is None:
            is_ambiguous = _AMBIGUOUS.fullmatch(text)
            return math.nan if is_ambiguous else NumberStyle.of([text], ".").read(text)
        if _GROUPINGS[self.mark].fullmatch(text):
            text = text.replace("," if self.mark == "." else ".", "")
        if self.mark == ",":
            text = "" if "." in text else text.replace(",", ".")
        try:
            return float(text[:-1]) / 100 if text.endswith("%") else float(text)
        except ValueError:
            return _TRUTHS.get(text, math.nan)

    def read_all(self, cells: Sequence[str]) -> Array:
        """Return `read` of each cell, quickly if they are all plain."""
        try:
            if self.mark == "." or "." not in "".join(cells):
                pointed = [cell.replace(",", ".") for cell in cells] if self.mark == "," else cells
                return np.array(pointed, float)
        except ValueError:
            pass
        return np.array([self.read(cell) for cell in cells])
