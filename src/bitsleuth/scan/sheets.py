"""Lists of named strings as spreadsheets save them: quoted cells, a header, and titles above it."""

import csv
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from bitsleuth.scan.lists import parse_entry
from bitsleuth.scan.signature import LeftOut, Signature

# How far down a header is looked for.
HEAD_LINES = 20

_SEPARATORS = "\t;,|"
_NAMES = ("name", "signature name", "rule name", "rule", "id")
_HEX = ("hex", "bytes", "pattern", "signature", "string", "value")
_CASELESS = ("nocase", "caseless")
# Passing over these would change what matches.
_UNREAD = ("offset", "target")
_TRUTHS = dict.fromkeys(("", "0", "no", "false"), False)
_TRUTHS |= dict.fromkeys(("1", "x", "yes", "true", *_CASELESS), True)


def _cells(line: str, separator: str) -> list[str]:
    """Return the cells as far as the last that is filled."""
    try:
        rows = csv.reader([line], delimiter=separator, skipinitialspace=True, strict=True)
        # The csv module refuses long cells.
        cells = next(rows) if '"' in line else [cell.lstrip() for cell in line.split(separator)]
    except csv.Error as error:
        raise ValueError(f"a cell is not closed on its line, or is too long ({error})") from error
    while cells and not cells[-1].strip():
        cells.pop()
    return cells


def _keys(cells: list[str]) -> list[str]:
    return [" ".join(cell.lower().replace("_", " ").split()) for cell in cells]


def _as_entry(line: str) -> Signature | None:
    with suppress(ValueError):
        return parse_entry(line)
    return None


def _entry(name: str, value: str) -> Signature:
    if not name.strip() or not value.strip():
        raise ValueError("the row needs both a name and a string")
    # In a cell, a name may have characters that would end it on a line.
    return parse_entry(f"row = {value.strip()}")._replace(name=name.strip())


@dataclass(frozen=True)
class Sheet:
    """How to read the rows under a header, whose place among the lines is `header_at`."""

    separator: str
    columns: Sequence[str]
    header_at: int

    @classmethod
    def find(cls, head: Sequence[str]) -> "Sheet | None":
        """Return the sheet that starts with these lines, or None if they are no sheet."""
        for at, line in enumerate(head):
            for separator in _SEPARATORS:
                with suppress(ValueError):
                    keys = _keys(_cells(line, separator))
                    is_header = set(keys) & set(_NAMES) and set(keys) & {*_HEX, "text"}
                    if is_header and not _as_entry(line):
                        return cls(separator, keys, at)
        for separator in _SEPARATORS:
            with suppress(ValueError):
                if head and head[0][0] == '"' and len(_cells(head[0], separator)) == 2:
                    return cls(separator, ("name", "hex"), -1)
        return None

    def title(self, line: str) -> LeftOut | None:
        """Account for a line above the header that might have been meant as a signature."""
        entry = _as_entry(line)
        return LeftOut(entry.name, "is above the header row, as a title is") if entry else None

    def row(self, line: str) -> Signature | None:
        """Return a row's signature, or None for an empty row or the header again."""
        cells, width = _cells(line, self.separator), len(self.columns)
        if not cells or _keys(cells) == self.columns:
            return None
        if len(cells) > width:
            if self.columns[-1] not in _HEX:
                raise ValueError(f"it has {len(cells)} cells, and the header has {width}")
            cells[width - 1 :] = [self.separator.join(cells[width - 1 :])]
        filled = [(key, cell) for key, cell in zip(self.columns, cells, strict=False) if cell]
        row = dict(filled)
        if unread := [key for key in _UNREAD if row.get(key, "*").strip() != "*"]:
            raise ValueError(f"a list has no {unread[0]}; write it as an .ndb signature")
        strings = [(key, cell) for key, cell in filled if key in (*_HEX, "text")]
        if len(strings) > 1:
            raise ValueError(f"both {strings[0][0]} and {strings[1][0]} are filled; keep one")
        key, value = strings[0] if strings else ("", "")
        if key == "text" and not value.startswith('"'):
            value = '"{}"'.format(value.replace("\\", "\\\\").replace('"', '\\"'))
        mark = next((row[key] for key in _CASELESS if key in row), "").strip().lower()
        if mark not in _TRUTHS:
            raise ValueError(f"{mark[:24]!r} under nocase is neither yes nor no")
        name = next((row[key] for key in _NAMES if key in row), "")
        return _entry(name, value + " nocase" * (_TRUTHS[mark] and bool(value)))


def unquoted(line: str) -> str:
    """Undo the quotes that a spreadsheet puts around a whole line, or around quoted text."""
    if '"' in line:
        for separator in _SEPARATORS:
            with suppress(ValueError):
                cells = _cells(line, separator)
                if len(cells) == 1 and line[0] == '"':
                    return cells[0].strip() or line
                if len(cells) == 2 and line.startswith(f'{cells[0]}{separator}"""'):
                    return separator.join(cells)
    return line
