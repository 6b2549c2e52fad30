"""Delimited rows. Arrow parses each chunk; only one that it refuses is gone through by line."""

import csv
import io
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from bitsleuth.core import units
from bitsleuth.core.arrays import Array, as_array
from bitsleuth.core.errors import InputError
from bitsleuth.core.limits import MIB
from bitsleuth.readers.logs.heads import ZEEK_FIELDS, Head
from bitsleuth.readers.logs.log import Kind
from bitsleuth.readers.logs.records import Block, Fault, keys_of
from bitsleuth.readers.logs.streams import line_ends
from bitsleuth.readers.numbers import NumberStyle

# How far a quoted cell may run before its quote is taken to be a stray one.
MAX_ROW_LINES = 100

_NULLS = ["", "-", "?", "NA", "N/A", "null", "NULL", "(empty)"]
_CODED = pa.dictionary(pa.int32(), pa.binary())
_TYPES = {Kind.NUMBER: pa.float64(), Kind.CATEGORY: _CODED, Kind.LABEL: _CODED}


class Parser:
    """Turns the chunks after a head into blocks, and counts what it met on the way."""

    def __init__(
        self,
        head: Head,
        name: str,
        names: list[str],
        n_needed: int,
        style: NumberStyle,
        wanted: Mapping[str, Kind],
    ) -> None:
        self._head, self._name, self._style, self._wanted = head, name, style, wanted
        self._keys, self._n_needed = keys_of(names), n_needed
        self._line, self._held = head.n_lines + 1, b""
        self._delimiter = head.delimiter.encode()
        self._blanks = self._delimiter + b' \t"'
        self._spellings = dict(zip(self._keys, names, strict=True))
        self._header = self._delimiter.join(own.encode() for own in head.names or ())
        # Any header must hold this, so only lines that do need be split to see.
        words = [word for own in head.names or () for word in own.split() if word.isascii()]
        self._header_word = max((own for own in words if not own.isdigit()), key=len, default="")
        self.n_headers = self.n_long_rows = 0

    def blocks(self, chunk: bytes) -> Iterator[Block]:
        """Yield the rows that end in this chunk. An empty one is the end of the file."""
        is_last, chunk, self._held = not chunk, self._held + chunk, b""
        if not chunk:
            return
        ends = line_ends(chunk)
        table = None if self._looks_irregular(chunk, ends) else self._table(chunk, is_typed=True)
        if table is not None and table.num_rows == len(ends):
            yield self._block(table, self._line + np.arange(len(ends)), [])
            self._line += len(ends)
        else:
            yield from self._blocks_by_line(chunk.split(b"\n")[:-1], is_last)

    def _looks_irregular(self, chunk: bytes, ends: Array) -> bool:
        """Say whether there may be a line that Arrow would wrongly take for a row."""
        starts = np.append(0, ends[:-1] + 1)
        data = as_array(chunk)
        firsts, lasts = data[starts], data[ends - 1]
        if self._head.is_zeek and (firsts == ord("#")).any():
            return True
        if self._head.has_quoting and chunk.count(b'"', starts[-1]) % 2:
            return True
        is_blank = np.zeros(256, bool)
        is_blank[list(self._blanks)] = True
        is_suspect = is_blank[firsts] & is_blank[lasts] & is_blank[data[(starts + ends) // 2]]
        if self._header:
            is_suspect |= (ends - starts == len(self._header)) & (firsts == self._header[0])
        lines = (chunk[starts[at] : ends[at]] for at in np.flatnonzero(is_suspect))
        return any(line == self._header or not line.strip(self._blanks) for line in lines)

    def _table(self, chunk: bytes, is_typed: bool) -> Any:
        """Return the wanted columns, or None if typed and a line or a number is amiss."""
        types = {
            key: _TYPES.get(kind, pa.binary()) if is_typed and self._style.mark else pa.binary()
            for key, kind in self._wanted.items()
            if key in self._keys
        }
        try:
            return pyarrow.csv.read_csv(
                pa.BufferReader(chunk),
                pyarrow.csv.ReadOptions(
                    column_names=self._keys, block_size=MIB if is_typed else len(chunk) + 1
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self._head.delimiter,
                    quote_char='"' if self._head.has_quoting else False,
                    newlines_in_values=b'"' in chunk,
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=types,
                    include_columns=list(types),
                    null_values=_NULLS,
                    decimal_point=self._style.mark or ".",
                ),
            )
        except pa.ArrowInvalid as error:
            if is_typed:
                return None
            raise InputError(self._name, f"is not CSV after line {self._line}") from error

    def _block(self, table: Any, lines: Any, faults: list[Fault]) -> Block:
        columns = {key: table[key].combine_chunks() for key in table.column_names} if table else {}
        return Block(np.asarray(lines, np.int64), columns, faults)

    def _blocks_by_line(self, lines: list[bytes], is_last: bool) -> Iterator[Block]:
        kept: dict[int, bytes] = {}
        faults: list[Fault] = []
        word = self._header_word.lower().encode()
        at = 0
        while at < len(lines):
            line, number, n_taken = lines[at], self._line + at, 1
            is_comment = self._head.is_zeek and line.lstrip(b'"\xef\xbb\xbf').startswith(b"#")
            if not line.strip(self._blanks) or (is_comment and not ZEEK_FIELDS.match(line + b"\n")):
                pass
            elif (
                line.count(self._delimiter) == len(self._keys) - 1
                and not (is_comment or line == self._header or (word and word in line.lower()))
                and not (self._head.has_quoting and b'"' in line and self._quotes_matter(line))
            ):
                kept[number] = line
            else:
                cells, n_taken = self._split(lines, at, is_last)
                if not n_taken:
                    self._held = b"\n".join([*lines[at:], b""])
                    break
                if is_comment or self._is_header(cells):
                    yield from self._new_header(cells[is_comment:], number, kept, faults)
                elif cause := self._misfit(cells):
                    faults.append((number, cause))
                    n_taken = 1
                else:
                    kept[number] = self._joined(cells)
                    self.n_long_rows += n_taken > 1
            at += n_taken
        yield from self._flush(kept, faults)
        self._line += at

    def _quotes_matter(self, line: bytes) -> bool:
        parts = line.split(b'"')
        return len(parts) % 2 == 0 or self._delimiter in b"".join(parts[1::2])

    def _split(self, lines: list[bytes], at: int, is_last: bool) -> tuple[list[str], int]:
        """Return a row's cells, or none if a quote is amiss, and its lines, or 0 to wait."""
        end = min(at + MAX_ROW_LINES, len(lines))
        reader = csv.reader(
            (lines[own].decode(errors="surrogateescape") + "\n" for own in range(at, end)),
            delimiter=self._head.delimiter,
            quoting=csv.QUOTE_MINIMAL if self._head.has_quoting else csv.QUOTE_NONE,
            skipinitialspace=True,
            strict=True,
        )
        try:
            return next(reader), reader.line_num
        except csv.Error as error:
            may_go_on = "end of data" in str(error) and end < at + MAX_ROW_LINES and not is_last
            return [], int(not may_go_on)

    def _is_header(self, cells: list[str]) -> bool:
        if not self._header or len(cells) < self._n_needed:
            return False
        keys = keys_of([cell.strip('\ufeff"') for cell in cells])
        if self._header_word:
            return 2 * len(set(keys).intersection(self._keys)) > self._n_needed
        return keys == self._keys

    def _new_header(
        self, names: list[str], line: int, kept: dict[int, bytes], faults: list[Fault]
    ) -> Iterator[Block]:
        """Follow files that were joined end to end, each with its own order of columns."""
        self.n_headers += 1
        # Bytes that are not UTF-8 are spelled as they are in the first header.
        names = [
            own.encode(errors="surrogateescape").decode(errors="backslashreplace") for own in names
        ]
        keys = keys_of([own.strip('\ufeff"') for own in names])
        if keys != self._keys:
            yield from self._flush(kept, faults)
            self._keys = keys
            self._n_needed = max((at + 1 for at, own in enumerate(names) if own), default=1)
            for key, kind in self._wanted.items():
                if key not in keys and kind in (Kind.NUMBER, Kind.CATEGORY):
                    spelling = self._spellings.get(key, key).strip()
                    cause = f"the header on line {line} lacks {spelling!r}, so reading stopped"
                    raise InputError(self._name, f"{cause}; give each file apart")

    def _misfit(self, cells: list[str]) -> str | None:
        if not cells:
            return "a quote is not closed, or a cell is over 128 KiB"
        if len(cells) < self._n_needed or any(map(str.strip, cells[len(self._keys) :])):
            return f"it has {units.count(len(cells), 'cell')}, where {self._n_needed} were expected"
        return None

    def _joined(self, cells: list[str]) -> bytes:
        cells = (cells + [""] * len(self._keys))[: len(self._keys)]
        if not self._head.has_quoting:
            return self._head.delimiter.join(cells).encode(errors="surrogateescape")
        text = io.StringIO()
        csv.writer(text, delimiter=self._head.delimiter).writerow(cells)
        return text.getvalue().removesuffix("\r\n").encode(errors="surrogateescape")

    def _flush(self, kept: dict[int, bytes], faults: list[Fault]) -> Iterator[Block]:
        if kept or faults:
            chunk = b"\n".join([*kept.values(), b""])
            table = (self._table(chunk, True) or self._table(chunk, False)) if kept else None
            yield self._block(table, list(kept), faults.copy())
        kept.clear()
        faults.clear()
