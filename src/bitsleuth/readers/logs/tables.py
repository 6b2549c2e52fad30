"""Layouts whose columns are given as they are: the published data sets, and any other table."""

import re
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from statistics import mode

from bitsleuth.readers.logs.cells import Cells
from bitsleuth.readers.logs.datasets import DATASETS, Dataset
from bitsleuth.readers.logs.layouts import Labels, Layout, Request
from bitsleuth.readers.logs.log import Batch, Column, Kind
from bitsleuth.readers.logs.records import Records, key_of, keys_of
from bitsleuth.readers.tables import is_mostly_numbers

LABEL_NAMES = ("label", "class", "target", "labels", "attack", "attack_type", "attack_cat")

_ROW_NUMBER = re.compile(r"\(1\)|unnamed:_0|index(_level_0)?|row")
_IDENTIFIER = re.compile(
    r"(.+_)?(id|uid|uuid|ip|addr|address|mac|timestamp|datetime|date)|ts|time|(src|dst)(ip|addr)"
    r"|(start|end)_?time|(ipv[46]_)?(src|dst)_addr|sport|(l4_)?(src|source)_?port|ip_(src|dst)"
)
_PUBLISHED_CASES: dict[str, Callable[[str], str]] = {
    **dict.fromkeys(["protocol_type", "proto"], str.lower),
    **dict.fromkeys(["flag", "state"], str.upper),
}
# Fewer values than this do not show whether a column repeats itself.
_MIN_TELLING_VALUES = 30
_MIN_DISTINCT_SHARE = 0.95


def table_layout(records: Records, request: Request) -> Layout:
    """Return the layout of a published data set if the columns are one's, or of a plain table."""
    dataset, keys = _recognised(records)
    if dataset:
        kinds = {name: _published_kind(dataset, name, records, key) for name, key in keys.items()}
        usual = keys.get("label") or keys.get(dataset.attack_column or "")
    else:
        kinds = {key: _apparent_kind(records, key) for key in keys}
        usual = _apparent_label(records, kinds, request)
    label = request.label_key(records, usual, keys)
    leaks = {*dataset.leaks, "label"} if dataset else set()
    if request.kinds is not None:
        kinds = {name: request.kinds.get(name, Kind.IDENTIFIER) for name in keys}
    columns = []
    for name, key in keys.items():
        is_leak = name in leaks and key != label
        kind = Kind.IDENTIFIER if is_leak or kinds[name] is Kind.LABEL else kinds[name]
        spelling = name if dataset and key.isdigit() else records.names[key]
        unit = dataset.unit_of(name) if dataset and kind is Kind.NUMBER else ""
        columns.append(Column(name, spelling, Kind.LABEL if key == label else kind, unit, is_leak))
    _note_repeats(records, request)
    cases = _PUBLISHED_CASES if dataset else {}

    def read(cells: Cells) -> Batch:
        def named(kind: Kind) -> list[tuple[str, str]]:
            return [(own.name, keys[own.name]) for own in columns if own.kind is kind]

        return Batch(
            cells.rows,
            {name: cells.numbers(key) for name, key in named(Kind.NUMBER)},
            {
                name: cells.categories(key).renamed(cases.get(name, str))
                for name, key in named(Kind.CATEGORY)
            },
            {name: cells.texts(key) for name, key in named(Kind.IDENTIFIER)},
        )

    labels = Labels(label) if label else None
    if dataset and label:
        finer = keys.get(dataset.attack_column or "")
        labels = Labels(label, dataset.class_of, finer, dataset.attack_of)
    layout = dataset.layout if dataset else "table"
    wanted = {keys[column.name]: column.kind for column in columns}
    names = {keys[column.name]: column.spelling for column in columns}
    return Layout(layout, layout, columns, names, wanted, lambda cells: cells.read(read), labels)


def _recognised(records: Records) -> tuple[Dataset | None, dict[str, str]]:
    """Return the data set, if any, and the key of each column by its canonical name."""
    keys = list(records.names)
    # pandas heads the columns of a table that had no header with their numbers.
    numbered = [key for key in keys if key.isdigit()]
    is_bare = len(numbered) >= len(keys) - 1
    row = [mode(records.samples[key] or ["-"]) for key in numbered]
    for dataset in DATASETS:
        if is_bare and dataset.is_bare_row(row):
            return dataset, dict(zip(dataset.bare_names, numbered, strict=False))
        if dataset.has_header(keys):
            names = keys_of([dataset.canonical(key) for key in keys])
            return dataset, dict(zip(names, keys, strict=True))
    return None, {key: key for key in keys}


def _published_kind(dataset: Dataset, name: str, records: Records, key: str) -> Kind:
    if name in dataset.kinds:
        return dataset.kinds[name]
    return Kind.NUMBER if name in dataset.signs or key.isdigit() else _named_kind(records, key)


def _named_kind(records: Records, key: str) -> Kind:
    if _ROW_NUMBER.fullmatch(key) or _IDENTIFIER.fullmatch(key):
        return Kind.IDENTIFIER
    if key in records.declared:
        return records.declared[key]
    return Kind.NUMBER if is_mostly_numbers(records.samples[key]) else Kind.CATEGORY


def _apparent_kind(records: Records, key: str) -> Kind:
    kind, values = _named_kind(records, key), records.samples[key]
    if len(values) < _MIN_TELLING_VALUES:
        return kind
    if kind is Kind.CATEGORY and len(set(values)) > _MIN_DISTINCT_SHARE * len(values):
        return Kind.IDENTIFIER
    return Kind.IDENTIFIER if _is_running_count(values) else kind


def _is_running_count(values: Sequence[str]) -> bool:
    is_whole = all(value.isdecimal() and len(value) < 19 for value in values)
    return is_whole and all(int(b) == int(a) + 1 for a, b in pairwise(values))


def _apparent_label(records: Records, kinds: Mapping[str, Kind], request: Request) -> str | None:
    if request.kinds is not None or request.label is not None:
        return None
    last = list(kinds)[-1]
    if not records.has_header and kinds[last] is Kind.CATEGORY:
        request.notes.append(f"it has no header, so the last column, {last}, was taken for labels")
        return last
    return next((name for name in LABEL_NAMES if name in kinds), None)


def _note_repeats(records: Records, request: Request) -> None:
    for key, name in records.names.items():
        if key != key_of(name):
            request.notes.append(f"two columns are called {name!r}; the later is {key!r} here")
