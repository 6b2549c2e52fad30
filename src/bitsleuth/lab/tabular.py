"""Datasets from tables of features, and predictions for their rows."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from bitsleuth.core import units
from bitsleuth.core.arrays import Array
from bitsleuth.core.errors import InputError, LimitError, ModelError
from bitsleuth.core.limits import MAX_CELLS, MAX_SAMPLES
from bitsleuth.lab.dataset import Dataset
from bitsleuth.lab.result import Confound, Prediction
from bitsleuth.models.trained import TrainedModel
from bitsleuth.readers.files import Source
from bitsleuth.readers.tables import Block, Table, column_key, is_missing

_LABEL_NAMES = ("label", "class", "target", "category", "algorithm", "cipher", "family")
_KEY_NAMES = ("key", "key_id", "keyid", "key_index", "group")
_ROW_NAMES = ("id", "index", "row", "no", "number", "#", "sample", "sample_id", "unnamed:_0")
_LENGTH_NAMES = {
    f"{owner}{measure}"
    for owner in ("", "file_", "message_", "msg_", "ciphertext_", "ct_", "sample_", "byte_")
    for measure in ("length", "len", "size", "bytes", "n_bytes", "num_bytes", "size_bytes")
}


def _place_of(table: Table, name: str, option: str) -> int:
    place = table.find(name)
    if place is None:
        cause = f"has no column {name!r} for {option}; it has {units.listed(table.names, 12)}"
        raise InputError(table.name, cause)
    return place


def _label_place(table: Table, taken: Collection[int | None]) -> int:
    named = [table.find(name) for name in _LABEL_NAMES]
    texts = [at for at, is_numeric in enumerate(table.is_numeric) if not is_numeric]
    texts = [at for at in texts if at not in taken]
    for place in (*named, *texts * (len(texts) == 1)):
        if place is not None and place not in taken:
            return place
    raise InputError(
        table.name,
        f"has no column of labels; name one with --label: {units.listed(table.names, 12)}",
    )


@dataclass(frozen=True)
class _Roles:
    """The names of the columns that the first table has for each purpose."""

    label: str
    key: str | None
    features: list[str]
    notes: list[str]

    @classmethod
    def of(
        cls, table: Table, label: str | None, group: str | None, ignore: Sequence[str]
    ) -> "_Roles":
        key = _place_of(table, group, "--group") if group else None
        taken = {key, *(_place_of(table, name, "--ignore") for name in ignore)}
        named = _place_of(table, label, "--label") if label else _label_place(table, taken)
        rest = {at: name for at, name in enumerate(table.names) if at not in {*taken, named}}
        notes = [f"the labels are column {table.names[named]!r}"] * (label is None)
        for at in [at for at, name in rest.items() if column_key(name) in _KEY_NAMES]:
            hint = "" if group else "; if it names the key, give it as --group"
            notes.append(f"column {rest.pop(at)!r} is left out{hint}")
        if texts := [rest.pop(at) for at in list(rest) if not table.is_numeric[at]]:
            notes.append(f"left out as text: {units.listed(texts)}")
        if not rest:
            raise InputError(table.name, "has no column of numbers to learn from")
        return cls(table.names[named], group, list(rest.values()), notes)


def _check_same_columns(table: Table, first: Table) -> None:
    lacking = [name for name in first.names if table.find(name) is None]
    extra = [name for name in table.names if first.find(name) is None]
    faults = [f"lacks {units.listed(lacking)}"] * bool(lacking)
    faults += [f"also has {units.listed(extra)}"] * bool(extra)
    if faults:
        cause = f"its columns do not match those of {first.name}: it {' and '.join(faults)}"
        raise InputError(table.name, cause)


def _texts(table: Table, block: Block, name: str) -> list[str]:
    place = _place_of(table, name, "its labels or keys")
    cells = [" ".join(cell.split()) for cell in block.columns[place]]
    # 'None' and 'null' are real names of classes.
    for cell in set(cells):
        if is_missing(cell) and cell.lower() not in ("none", "null"):
            cause = "the value is missing; fill it in, or leave out the row"
            raise table.fault(block.lines[cells.index(cell)], place, cause)
    return cells


def _in_one_case(labels: list[str], notes: list[str]) -> list[str]:
    usual: dict[str, str] = {}
    counts = Counter(labels)
    for label, _ in counts.most_common():
        usual.setdefault(label.casefold(), label)
    if merged := [f"{each} as {usual[each.casefold()]}" for each in counts.keys() - usual.values()]:
        notes.append(f"labels that differ only in case are one: {units.listed(sorted(merged))}")
    return [usual[label.casefold()] for label in labels]


def _is_row_number(values: Array, is_named_so: bool) -> bool:
    if not np.array_equal(values, values.round()):
        return False
    steps = np.diff(values)
    # The count may start again in each file, or for each class.
    is_count = np.mean(steps == 1) >= 0.9 or bool((steps > 0).all())
    return is_count or (is_named_so and len(np.unique(values)) == len(values))


def read_tables(
    sources: Sequence[Source], label: str | None, group: str | None, ignore: Sequence[str]
) -> Dataset:
    """Return the rows of tables that have the same columns, in any order."""
    known = {*_LABEL_NAMES, *(column_key(name) for name in (label, group) if name)}
    first = Table(sources[0], known)
    roles = _Roles.of(first, label, group, ignore)
    parts, notes = [], list(roles.notes)
    labels: list[str] = []
    keys: list[str | None] = []
    for number, source in enumerate(sources):
        table = Table(source, known) if number else first
        _check_same_columns(table, first)
        places = [_place_of(table, name, "its features") for name in roles.features]
        for block in table.blocks():
            labels += _texts(table, block, roles.label)
            if roles.key:
                keys += map(str.casefold, _texts(table, block, roles.key))
            if len(labels) > min(MAX_SAMPLES, MAX_CELLS // len(places)):
                limits = f"{MAX_SAMPLES:,} rows or {MAX_CELLS:,} values"
                raise LimitError(source.name, f"is over the limit of {limits}")
            parts.append(table.numbers(block, places))
        notes += [f"{table.name}: {note}" for note in table.notes]
    name, values = ", ".join(source.name for source in sources), np.concatenate(parts)
    features = dict(enumerate(roles.features))
    confounds, lengths = [], None
    for at, column in list(features.items()):
        is_named_so = column_key(column) in _ROW_NAMES or (column == "1" and first.lacks_first_name)
        if column_key(column) in _LENGTH_NAMES and len(features) > 1 and lengths is None:
            lengths = values[:, at]
            notes.append(f"column {features.pop(at)!r} is taken for the length, and is no feature")
        elif _is_row_number(values[:, at], is_named_so):
            description = f"column {features.pop(at)!r} numbers the rows, and was left out"
            confounds.append(Confound("row-number", description))
    if not features:
        raise InputError(name, "has no column to learn from but the numbers of its rows")
    return Dataset(
        name,
        _in_one_case(labels, notes),
        keys or [None] * len(labels),
        are_keys_known=bool(keys),
        values=values[:, list(features)],
        columns=list(features.values()),
        lengths=lengths,
        notes=notes,
        confounds=confounds,
        files=[source.file for source in sources],
    )


def predict(model: TrainedModel, source: Source) -> Iterator[Prediction]:
    """Yield the class of each row of a table that has the model's columns."""
    if not model.columns:
        raise ModelError(model.source, "was trained on bytes, not a table; use `identify --model`")
    table = Table(source, {*_LABEL_NAMES, *map(column_key, model.columns)})
    if lacking := [name for name in model.columns if table.find(name) is None]:
        cause = f"its columns do not match the model's: it lacks {units.listed(lacking)}"
        raise InputError(table.name, cause)
    places = [_place_of(table, name, "the model") for name in model.columns]
    notes = list(table.notes)
    for block in table.blocks():
        for line, guess in zip(block.lines, model.guess(table.numbers(block, places)), strict=True):
            label, confidence = "unknown", 0.0
            if not model.is_proven:
                evidence = f"the model did not pass its blind test: {model.record}"
            elif not guess.is_familiar:
                evidence = "the row is unlike what the model learned from"
            else:
                evidence = f"in the model's blind test, {model.record}"
                label, confidence = guess.label, round(guess.probabilities[guess.label], 4)
            yield Prediction(
                input=table.name,
                line=line,
                label=label,
                confidence=confidence,
                evidence=[evidence, *notes],
                model_version=model.version,
            )
            notes = []
