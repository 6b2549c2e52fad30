"""The columns of delimited text, and its decimal mark."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain

from bitsleuth.core import units
from bitsleuth.core.errors import InputError, LimitError
from bitsleuth.readers.logs.heads import Head
from bitsleuth.readers.logs.log import Kind
from bitsleuth.readers.logs.parser import Parser
from bitsleuth.readers.logs.records import MAX_COLUMNS, Block, Records, keys_of
from bitsleuth.readers.numbers import NumberStyle
from bitsleuth.readers.tables import column_values


def delimited_records(head: Head, chunks: Iterable[bytes], name: str, notes: list[str]) -> Records:
    """Return the table in the chunks that follow its head."""
    widths = Counter(len(cells) for _, cells in head.sample)
    header = head.names or [""] * widths.most_common(1)[0][0]
    if len(header) > MAX_COLUMNS:
        raise LimitError(name, f"has over {MAX_COLUMNS:,} columns")
    n_fitting = sum(len(cells) == len(header) for _, cells in head.sample)
    if not head.names and 2 * n_fitting < len(head.sample):
        raise InputError(name, "is not a flow log, a table or a capture")
    names = header if head.names else [str(at + 1) for at in range(len(header))]
    rows = [row for row in head.sample if not any(row[1][len(header) :])]
    keys = keys_of(names)
    samples = {key: column_values(rows, at) for at, key in enumerate(keys)}
    # A spreadsheet saves the empty columns beside a table too.
    is_used = [bool(own.strip() or samples[key]) for own, key in zip(header, keys, strict=True)]
    n_needed = len(keys) - [*is_used[::-1], True].index(True)
    spellings = {
        key: own.strip() or key
        for at, (key, own) in enumerate(zip(keys, names, strict=True))
        if is_used[at] or (not head.names and at < n_needed)
    }
    # Whoever separates with commas has points for decimals, as do the programs that write logs.
    usual = "." if head.separator == "," or head.is_certain else None
    style = NumberStyle.of(chain.from_iterable(samples.values()), usual)
    if head.n_titles:
        notes.append(f"{units.count(head.n_titles, 'line')} above the table went unread")

    def blocks(wanted: Mapping[str, Kind]) -> Iterator[Block]:
        parser = Parser(head, name, names, n_needed, style, wanted)
        for chunk in chunks:
            yield from parser.blocks(head.regular(chunk))
        yield from parser.blocks(b"")
        if parser.n_headers:
            notes.append(f"the header came again on {units.count(parser.n_headers, 'line')}")
        if parser.n_long_rows:
            notes.append(f"{units.count(parser.n_long_rows, 'row')} ran over several lines")

    return Records(spellings, samples, blocks, bool(head.names), style)
