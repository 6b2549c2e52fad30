"""From a source to a log: its format, then its layout."""

import os
import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Generator, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from itertools import chain
from typing import IO, cast

from bitsleuth.core import units
from bitsleuth.core.errors import InputError
from bitsleuth.core.limits import KIB, MIB
from bitsleuth.core.parallel import n_cores
from bitsleuth.formats.text import as_text
from bitsleuth.readers.captures import is_capture
from bitsleuth.readers.content import Content
from bitsleuth.readers.files import Source
from bitsleuth.readers.logs.cells import Cells
from bitsleuth.readers.logs.delimited import delimited_records
from bitsleuth.readers.logs.fields import SENSORS
from bitsleuth.readers.logs.heads import after_lines, find_head
from bitsleuth.readers.logs.json_lines import first_objects, json_records
from bitsleuth.readers.logs.layouts import Layout, Request
from bitsleuth.readers.logs.log import CONNECTION_SCHEMA, MISSING, Batch, Kind, Log
from bitsleuth.readers.logs.records import SAMPLE_ROWS, Records, key_of
from bitsleuth.readers.logs.streams import line_chunks
from bitsleuth.readers.logs.tables import LABEL_NAMES, table_layout
from bitsleuth.readers.pipes import read_ready

_HEAD_BYTES = 2 * MIB
_PARQUET_MAGIC = b"PAR1\x15"
_JSON_START = re.compile(rb'\s*(\[\s*)?\{\s*("|$)')
_A_WINDOW_COLUMN = re.compile(r"_(count|rate)_(2|60)s\b")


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
        # The layout is judged by all that a pipe has ready.
        head = read_ready(stream, 64 * KIB) if source.may_be_endless else b""
        content = Content(stream, source.name, source.may_be_endless, head)
        inside = content.unpacked()
        if is_capture(inside.magic):
            log = _capture_log(inside, request)
        else:
            if not inside.magic.startswith(_PARQUET_MAGIC):
                records = _text_records(line_chunks(inside), request)
            elif inside is content and not source.may_be_endless:
                records = _parquet_records(stream, request)
            else:
                # Parquet has its index at the end.
                copy = stack.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(inside, copy)
                records = _parquet_records(copy, request)
            layout = _layout(records, source, request)
            batches = _batches(records, layout, request)
            if n_cores() > 1 and not source.may_be_endless:
                batches = _one_ahead(batches)
            log = Log(
                source.name, layout.name, layout.schema, layout.columns, request.notes, batches
            )
        log._release = stack.pop_all().close
    return log


def _capture_log(content: Content, request: Request) -> Log:
    from bitsleuth.readers.captures import read_packets
    from bitsleuth.readers.logs.captures import FlowBuilder, capture_batches

    if request.label is not None:
        raise InputError(request.name, f"is a capture, so has no labels in {request.label!r}")
    builder = FlowBuilder()
    packets = read_packets(cast(IO[bytes], content), request.name)
    batches = capture_batches(builder, packets, request.name)
    return Log(request.name, "pcap", CONNECTION_SCHEMA, builder.columns, builder.notes, batches)


def _parquet_records(stream: IO[bytes], request: Request) -> Records:
    from bitsleuth.readers.logs.parquet import parquet_records

    return parquet_records(stream, request.name)


def _text_records(chunks: Iterator[bytes], request: Request) -> Records:
    """Read no further than it takes to know the layout, since a pipe may be slow."""
    name, notes = request.name, request.notes
    known_names = {*LABEL_NAMES, *(request.kinds or ()), key_of(request.label or "label")}
    # Without a model to say what each column is, an unknown table needs rows to judge by.
    n_needed = 1 if request.kinds is not None else SAMPLE_ROWS
    data = b""
    while True:
        chunk = next(chunks, b"")
        data += chunk
        has_ended = not chunk or len(data) >= _HEAD_BYTES
        if not data.strip() and not has_ended:
            continue
        if not data.strip():
            raise InputError(name, "is empty")
        if as_text(data[: 16 * KIB]) is None:
            raise InputError(name, "is not a flow log, a table or a capture")
        if objects := first_objects(data):
            records = json_records(objects, chain([data], chunks), name, notes)
            is_known = any(sensor.wrote(records.names) for sensor in SENSORS)
            if has_ended or is_known or len(objects) >= n_needed:
                return records
            continue
        if _JSON_START.match(data):
            if has_ended:
                raise InputError(name, "does not have one JSON object on each line; use `jq -c`")
            continue
        try:
            head = find_head(data, name, known_names)
        except InputError:
            if has_ended:
                raise
            continue
        if has_ended or len(head.sample) >= (1 if head.is_certain else n_needed):
            rest = chain(filter(None, [after_lines(data, head.n_lines)]), chunks)
            return delimited_records(head, rest, name, notes)


def _layout(records: Records, source: Source, request: Request) -> Layout:
    sensor = next((own for own in SENSORS if own.wrote(records.names)), None)
    if sensor:
        # Zeek's JSON leaves out the duration of a single packet.
        lacking = sensor.lacks({*records.names, *(["duration"] if records.is_sparse else [])})
        if not lacking:
            from bitsleuth.readers.logs.sensors import sensor_layout

            return sensor_layout(sensor, records, request)
        cause = f"has no column {units.listed([*map(repr, lacking)])}, which connections need"
        if _A_WINDOW_COLUMN.search(" ".join(request.kinds or ())):
            raise InputError(request.name, cause)
        request.notes.append(f"it {cause}, so it was read as a plain table")
    layout = table_layout(records, replace(request, notes=[]))
    blank = [own.name for own in layout.columns if own.kind is Kind.NUMBER]
    blank = [name for name in blank if name in records.samples and not records.samples[name]]
    if blank and layout.name == "table" and request.kinds is None and not source.may_be_endless:
        records = replace(records, samples={**records.samples, **_later_values(source, blank)})
    return table_layout(records, request)


def _later_values(source: Source, names: list[str]) -> dict[str, list[str]]:
    """Return some values of the columns that the first rows leave empty."""
    values: dict[str, list[str]] = {name: [] for name in names}
    with suppress(InputError), open_log(source, kinds=dict.fromkeys(names, Kind.CATEGORY)) as log:
        for batch in log.batches():
            for name, own in batch.categories.items():
                texts = own.text()
                values[name] = values[name] or texts[texts != MISSING][:SAMPLE_ROWS].tolist()
            if all(values.values()):
                break
    return values


def _batches(records: Records, layout: Layout, request: Request) -> Generator[Batch, None, None]:
    n_rows = 0
    infinities: Counter[str] = Counter()
    wanted = {**(layout.labels.wanted if layout.labels else {}), **layout.wanted}
    for block in records.blocks(wanted):
        cells = Cells(block, layout.names, records.style, n_rows + 1)
        n_rows += len(block.lines) + len(block.faults)
        batch = replace(layout.batch(cells), bad_rows=cells.bad_rows)
        infinities.update(cells.infinities)
        yield layout.labels.added(batch, cells) if layout.labels else batch
    if not n_rows:
        raise InputError(request.name, "has no rows under its header")
    request.notes.extend(layout.last_notes())
    if infinities:
        n_cells, names = units.count(infinities.total(), "infinite value"), list(infinities)
        request.notes.append(f"{n_cells} in {units.listed(names)} counted as missing")


def _one_ahead(batches: Generator[Batch, None, None]) -> Generator[Batch, None, None]:
    """Read the next batch while the caller works on this one. Closing must not wait on a pipe."""
    with closing(batches), ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = pool.submit(next, batches, None)
            yield batch
