"""One JSON object a line. Arrow parses each chunk, and Python the lines of one that it refuses."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json

from bitsleuth.core import units
from bitsleuth.core.arrays import Array, as_array
from bitsleuth.core.errors import InputError, LimitError
from bitsleuth.core.limits import MIB
from bitsleuth.readers.logs import arrow
from bitsleuth.readers.logs.fields import respaced
from bitsleuth.readers.logs.log import Kind
from bitsleuth.readers.logs.records import MAX_COLUMNS, SAMPLE_ROWS, Block, Fault, Records, key_of
from bitsleuth.readers.logs.streams import line_ends
from bitsleuth.readers.tables import is_missing

Path = tuple[str, ...]

MAX_DEPTH = 16

_EVENT_KEY = "event_type"
# Suricata's first events may be of other types, which have none of these.
_SURICATA_FIELDS = """flow_id src_ip src_port dest_ip dest_port proto icmp_type event_type
    flow.start flow.end flow.pkts_toserver flow.pkts_toclient flow.bytes_toserver
    flow.bytes_toclient tcp.tcp_flags_ts tcp.tcp_flags_tc"""
_SURICATA_SIGNS = {"flow_id", "flow", "stats"}
_NOT_JSON = "it is not one whole JSON object"


def _parsed(line: bytes) -> dict[str, Any] | None:
    try:
        record = json.loads(line.decode(errors="surrogateescape"))
    except (ValueError, RecursionError):
        return None
    return record if isinstance(record, dict) else None


def _leaves(record: Mapping[str, Any], above: Path = ()) -> Iterator[tuple[Path, Any]]:
    for name, value in record.items():
        if isinstance(value, dict) and len(above) < MAX_DEPTH:
            yield from _leaves(value, (*above, name))
        elif value is not None:
            yield (*above, name), value


def _text(value: Any) -> str:
    return value if isinstance(value, str) else "" if value is None else json.dumps(value)


def _encoded(text: str) -> bytes:
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:  # JSON can spell half a surrogate pair.
        return text.encode(errors="backslashreplace")


def _spelling(path: Path) -> str:
    return _encoded(".".join(path)).decode(errors="backslashreplace")


def first_objects(data: bytes) -> list[dict[str, Any]]:
    """Return the objects on the first lines, which are none if this is not JSON."""
    lines = data.split(b"\n", SAMPLE_ROWS)[:-1]
    return [own for line in lines if line.lstrip()[:1] == b"{" and (own := _parsed(line))]


def json_records(
    objects: list[dict[str, Any]], chunks: Iterable[bytes], name: str, notes: list[str]
) -> Records:
    """Return the table of a file whose first objects are given. Of Suricata's, only flows."""
    is_suricata = any(_EVENT_KEY in own and own.keys() & _SURICATA_SIGNS for own in objects)
    paths = {key_of(own): tuple(own.split(".")) for own in _SURICATA_FIELDS.split() if is_suricata}
    values: dict[Path, list[Any]] = {}
    for record in objects:
        for path, value in _leaves(record):
            if not is_suricata or record.get(_EVENT_KEY) == "flow":
                values.setdefault(path, []).append(value)
    if len(values) > MAX_COLUMNS:
        raise LimitError(name, f"has over {MAX_COLUMNS:,} columns")
    for key, path in zip(respaced([key_of(_spelling(own)) for own in values]), values, strict=True):
        paths.setdefault(key, path)
    samples = {
        key: [text for text in map(_text, values.get(path, ())) if not is_missing(text)]
        for key, path in paths.items()
    }

    def blocks(wanted: Mapping[str, Kind]) -> Iterator[Block]:
        wanted = {**wanted, _EVENT_KEY: Kind.CATEGORY} if is_suricata else wanted
        own = {key: paths.get(key, (key,)) for key in wanted}
        types = {own[key]: _type(values.get(own[key], []), key, wanted[key]) for key in wanted}
        found = _blocks(chunks, own, types)
        return _flows(found, name, notes) if is_suricata else found

    names = {key: _spelling(path) for key, path in paths.items()}
    return Records(names, samples, blocks, is_sparse=True)


def _type(values: list[Any], key: str, kind: Kind) -> Any:
    types = set(map(type, values))
    if types == {bool}:
        return pa.bool_()
    if kind is not Kind.NUMBER and (types == {int} or (key == "flow_id" and not types)):
        return pa.int64()
    is_number = types <= {int, float} if types else kind is Kind.NUMBER
    return pa.float64() if is_number else pa.string()


def _struct(types: Mapping[Path, Any]) -> Any:
    members: dict[str, dict[Path, Any]] = {}
    for path, own in types.items():
        members.setdefault(path[0], {})[path[1:]] = own
    if any(() in own and len(own) > 1 for own in members.values()):
        raise ValueError("a field is an object on some lines only")
    return pa.struct({name: own.get(()) or _struct(own) for name, own in members.items()})


def _blocks(
    chunks: Iterable[bytes], paths: Mapping[str, Path], types: Mapping[Path, Any]
) -> Iterator[Block]:
    first_line = 1
    for chunk in chunks:
        data = as_array(chunk)
        ends = line_ends(chunk)
        is_braced = (data[np.append(0, ends[:-1] + 1)] == ord("{")) & (data[ends - 1] == ord("}"))
        numbers = first_line + np.arange(len(ends))
        first_line += len(ends)
        faults: list[Fault] = []
        if not is_braced.all():
            lines = [line.strip().removeprefix(b"\xef\xbb\xbf") for line in chunk.split(b"\n")[:-1]]
            is_braced = np.array([line[:1] + line[-1:] == b"{}" for line in lines])
            faults = [
                (int(numbers[at]), _NOT_JSON) for at in np.flatnonzero(~is_braced) if lines[at]
            ]
            chunk = b"".join(lines[at] + b"\n" for at in np.flatnonzero(is_braced))
            numbers = numbers[is_braced]
        columns = _by_arrow(chunk, len(numbers), paths, types)
        if len(numbers) or faults:
            yield (
                Block(numbers, columns, faults)
                if columns
                else _by_line(chunk, numbers, paths, faults)
            )


def _by_arrow(
    chunk: bytes, n_lines: int, paths: Mapping[str, Path], types: Mapping[Path, Any]
) -> Any:
    try:
        options = pyarrow.json.ParseOptions(
            explicit_schema=pa.schema(_struct(types)), unexpected_field_behavior="ignore"
        )
        reading = pyarrow.json.ReadOptions(block_size=MIB)
        table = pyarrow.json.read_json(pa.BufferReader(chunk), reading, options)
    except ValueError:
        return None
    columns = {}
    for key, path in paths.items():
        array = table[path[0]].combine_chunks()
        for member in path[1:]:
            array = array.flatten()[array.type.get_field_index(member)]
        columns[key] = array.cast(pa.binary()) if array.type == pa.string() else array
    return columns if table.num_rows == n_lines else None


def _by_line(chunk: bytes, numbers: Array, paths: Mapping[str, Path], faults: list[Fault]) -> Block:
    records = [_parsed(line) for line in chunk.split(b"\n")[:-1]]
    is_whole = np.array([record is not None for record in records], bool)
    columns = {}
    for key, path in paths.items():
        values: list[Any] = [record for record in records if record is not None]
        for member in path:
            values = [own.get(member) if isinstance(own, dict) else None for own in values]
        columns[key] = arrow.from_texts([_encoded(_text(own)) for own in values])
    faults += [(line, _NOT_JSON) for line in numbers[~is_whole].tolist()]
    return Block(numbers[is_whole], columns, faults)


def _flows(blocks: Iterator[Block], name: str, notes: list[str]) -> Iterator[Block]:
    n_flows = n_others = 0
    for block in blocks:
        codes, values = arrow.encoded(block.columns[_EVENT_KEY])
        events = np.array([*arrow.to_texts(values), ""])
        kept = np.flatnonzero((events == "flow")[codes])
        untyped = block.lines[(events == "")[codes]].tolist()
        n_flows, n_others = n_flows + len(kept), n_others + len(codes) - len(kept) - len(untyped)
        faults = [*block.faults, *((line, f"it has no {_EVENT_KEY}") for line in untyped)]
        if len(kept) == len(codes):
            yield block
        elif len(kept) or faults:
            columns = {key: arrow.take(own, kept) for key, own in block.columns.items()}
            yield Block(block.lines[kept], columns, faults)
    if not n_flows:
        raise InputError(name, "has no flow events; add `flow` to the types of Suricata's eve-log")
    if n_others:
        notes.append(f"{units.count(n_others, 'event')} other than flows went unread")
