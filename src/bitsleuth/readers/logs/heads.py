"""Where a delimited file's table starts, and how it is written."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from bitsleuth.core.errors import InputError
from bitsleuth.readers.logs.datasets import DATASETS
from bitsleuth.readers.logs.fields import SENSORS
from bitsleuth.readers.logs.records import SAMPLE_ROWS, keys_of
from bitsleuth.readers.tables import Row, find_header, find_separator, split_rows

ZEEK_FIELDS = re.compile(rb'^(?:\xef\xbb\xbf)?"?#fields"?([\t ,;|])(.*)\n', re.M | re.I)

_ARFF_DATA = re.compile(rb"^@data\s*?\n", re.M | re.I)
_ARFF_NAME = re.compile(rb"""^@attribute\s+(?:'(.*?)'|"(.*?)"|([^\s{]+))""", re.M | re.I)
_SPACES = re.compile(rb'("[^"\n]*")|[ \t]+')
_MARGINS = re.compile(rb"^[ \t]+|[ \t]+$", re.M)
# IoT-23 joins its labels to Zeek's last column with three spaces.
_JOINT = b"   "
_TITLE_ROWS = 50


@dataclass(frozen=True)
class Head:
    """The top of a delimited file.

    Attributes
    ----------
    n_lines
        How many lines come before the rows.
    n_titles
        How many of those are neither empty nor part of a header.
    is_certain
        Whether further lines could not change the reading.
    """

    separator: str
    names: list[str] | None
    n_lines: int
    n_titles: int = 0
    is_zeek: bool = False
    has_joints: bool = False
    is_certain: bool = True
    sample: Sequence[Row] = ()

    @property
    def delimiter(self) -> str:
        """What separates the cells of a chunk that has been through `regular`."""
        return "\t" if self.separator == " " else self.separator

    @property
    def has_quoting(self) -> bool:
        """Whether quotes are special. Zeek escapes what it must, and writes them as they are."""
        return not (self.is_zeek and self.separator == "\t")

    def regular(self, chunk: bytes) -> bytes:
        """Return the same lines, with one delimiter between each two cells."""
        if self.separator == " " and b'"' not in chunk:
            return b"\n".join(b"\t".join(line.split()) for line in chunk.split(b"\n"))
        if self.separator == " ":
            return _SPACES.sub(lambda found: found[1] or b"\t", _MARGINS.sub(b"", chunk))
        return chunk.replace(_JOINT, self.separator.encode()) if self.has_joints else chunk

    def rows(self, data: bytes, name: str) -> list[Row]:
        """Return the first rows of some lines."""
        if self.separator == " " or self.is_zeek:
            data = b"\n".join(data.split(b"\n", 2 * SAMPLE_ROWS)[:-1]) + b"\n"
        rows: list[Row] = []
        try:
            rows += islice(split_rows(self.regular(data), self.delimiter, name), SAMPLE_ROWS)
        except InputError:
            # A quote that never closes spoils one row, which is reported when it is reached.
            return self.rows(data.replace(b'"', b""), name) if b'"' in data else rows
        return [row for row in rows if not (self.is_zeek and row[1][0].startswith("#"))]


def after_lines(data: bytes, n_lines: int) -> bytes:
    """Return what follows the first lines."""
    return data.split(b"\n", n_lines)[-1]


def find_head(data: bytes, name: str, known_names: Collection[str]) -> Head:
    """Return the reading of a file's first lines, or raise InputError."""
    head = _declared_head(data) or _found_head(data, name, known_names)
    sample = head.rows(after_lines(data, head.n_lines), name)
    return replace(head, sample=[row for row in sample if row[1] != head.names])


def _declared_head(data: bytes) -> Head | None:
    top = b"\n".join(data.split(b"\n", _TITLE_ROWS)[:-1]) + b"\n"
    if fields := ZEEK_FIELDS.search(top):
        above = top[: fields.start()].splitlines()
        n_titles = sum(line.lstrip(b'"\t ,;|')[:1] not in b"#" for line in above)
        head = Head(fields[1].decode(), None, len(above) + 1, n_titles, is_zeek=True)
        head = replace(head, has_joints=_JOINT in fields[2].rstrip())
        names = split_rows(head.regular(fields[2]), head.delimiter, "")
        return replace(head, names=next(names, (0, [""]))[1])
    if _ARFF_NAME.search(top) and (start := _ARFF_DATA.search(data)):
        above_data = data[: start.end()]
        found = [b"".join(own).decode(errors="replace") for own in _ARFF_NAME.findall(above_data)]
        return Head(",", found, above_data.count(b"\n"))
    return None


def _is_known_header(cells: Sequence[str]) -> bool:
    keys = keys_of(cells)
    return any(own.has_header(keys) for own in DATASETS) or any(own.wrote(keys) for own in SENSORS)


def _is_known_row(cells: Sequence[str]) -> bool:
    return any(dataset.is_bare_row(cells) for dataset in DATASETS)


def _found_head(data: bytes, name: str, known_names: Collection[str]) -> Head:
    head = Head(find_separator(data), None, 0)
    rows = head.rows(data, name)
    for at, (line, cells) in enumerate(rows[:_TITLE_ROWS]):
        if _is_known_header(cells):
            return replace(head, names=cells, n_lines=line, n_titles=at)
    if rows and _is_known_row(rows[0][1]):
        return head
    names, below = find_header(rows, known_names, name)
    n_above = len(rows) - len(below)
    n_lines = rows[n_above - 1][0] if n_above else 0
    return Head(head.separator, names, n_lines, n_above - bool(names), is_certain=False)
