"""From a source to a log: its format, then its layout."""

import os
from collections import Counter
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain

from bitsleuth.core import units
from bitsleuth.core.errors import InputError
from bitsleuth.core.limits import KIB, MIB
from bitsleuth.formats.text import as_text
from bitsleuth.readers.files import Source
from bitsleuth.readers.logs.cells import Cells
from bitsleuth.readers.logs.datasets import DATASETS
from bitsleuth.readers.logs.delimited import delimited_records
from bitsleuth.readers.logs.heads import after_lines, find_head
from bitsleuth.readers.logs.layouts import Layout, Request
from bitsleuth.readers.logs.log import Batch, Kind, Log
from bitsleuth.readers.logs.records import SAMPLE_ROWS, Records, key_of, keys_of
from bitsleuth.readers.logs.streams import Content, line_chunks
from bitsleuth.readers.logs.tables import LABEL_NAMES, table_layout

_HEAD_BYTES = 2 * MIB


def open_log(
    source: Source | str | os.PathLike[str],
    label: str | None = None,
    kinds: Mapping[str, Kind | str] | None = None,
) -> Log:
    """Detect a log's layout, and return it ready to be read once.

    Parameters
    ----------
    label
        The column of labels, which must exist. By default it is the layout's own, if any.
    kinds
        A model's kind for each `Column.name`, in place of what the first rows suggest. Other
        columns are then not parsed, so cannot spoil a row. A name that the log lacks is just
        absent from `Log.columns`.
    """
    source = source if isinstance(source, Source) else Source(os.fspath(source))
    own_kinds = None if kinds is None else {name: Kind(kind) for name, kind in kinds.items()}
    request = Request(source.name, label, own_kinds, [])
    with ExitStack() as stack:
        stream = stack.enter_context(source.open())
        pipe = stream.fileno() if source.may_be_endless else None
        content = Content(stream, source.name, pipe).unpacked()
        records = _text_records(line_chunks(content), request)
        layout = table_layout(records, request)
        batches = _batches(records, layout, request)
        release = stack.pop_all().close
    columns = layout.columns
    return Log(source.name, layout.name, layout.schema, columns, request.notes, batches, release)


def _is_known_header(cells: Sequence[str]) -> bool:
    keys = keys_of(cells)
    return any(dataset.has_header(keys) for dataset in DATASETS)


def _is_known_row(cells: Sequence[str]) -> bool:
    return any(dataset.is_bare_row(cells) for dataset in DATASETS)


def _text_records(chunks: Iterator[bytes], request: Request) -> Records:
    """Read no further than it takes to know the layout, since a pipe may be slow."""
    known_names = {*LABEL_NAMES, *(request.kinds or ()), key_of(request.label or "label")}
    data, has_ended = b"", False
    while True:
        chunk = next(chunks, b"")
        data += chunk
        has_ended = not chunk or len(data) >= _HEAD_BYTES
        if has_ended and not data.strip():
            raise InputError(request.name, "is empty")
        if data.strip() and as_text(data[: 16 * KIB]) is None:
            raise InputError(request.name, "is not a flow log, a table or a capture")
        try:
            head = find_head(data, request.name, known_names, _is_known_header, _is_known_row)
        except InputError:
            if has_ended:
                raise
            continue
        n_needed = 1 if head.is_certain or request.kinds is not None else SAMPLE_ROWS
        if has_ended or len(head.sample) >= n_needed:
            rest = chain(filter(None, [after_lines(data, head.n_lines)]), chunks)
            return delimited_records(head, rest, request.name, request.notes)


def _batches(records: Records, layout: Layout, request: Request) -> Generator[Batch, None, None]:
    n_rows = 0
    infinities: Counter[str] = Counter()
    wanted = {**(layout.labels.wanted if layout.labels else {}), **layout.wanted}
    for block in records.blocks(wanted):
        cells = Cells(block, records, n_rows + 1)
        n_rows += len(block.lines) + len(block.faults)
        batch = replace(layout.batch(cells), bad_rows=cells.bad_rows)
        infinities.update(cells.infinities)
        yield layout.labels.added(batch, cells) if layout.labels else batch
    if infinities:
        n_cells, names = units.count(infinities.total(), "infinite value"), list(infinities)
        request.notes.append(f"{n_cells} in {units.listed(names)} counted as missing")
