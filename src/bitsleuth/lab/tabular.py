"""Datasets from tables of features, and predictions for their rows."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from bitsleuth.core import units
from bitsleuth.core.arrays import Array
from bitsleuth.core.errors import InputError, LimitError, ModelError
from bitsleuth.core.limits import MAX_CELLS, MAX_SAMPLES
from bitsleuth.lab.columns import LABEL_NAMES, LAST_LABEL_NAME, Roles, follows_row_order, is_length
from bitsleuth.lab.dataset import Dataset
from bitsleuth.lab.result import Confound, Prediction
from bitsleuth.models.trained import TrainedModel
from bitsleuth.readers.files import Source
from bitsleuth.readers.tables import Block, Table, column_key, is_missing

_WHOLE_NUMBER = re.compile(r"([-+]?\d+)[.,]0*")


def _check_same_columns(table: Table, first: Table) -> None:
    lacking = [name for name in first.names if table.find(name) is None]
    extra = [name for name in table.names if first.find(name) is None]
    faults = [f"lacks {units.listed(lacking)}"] * bool(lacking)
    faults += [f"also has {units.listed(extra)}"] * bool(extra)
    if faults:
        cause = f"its columns do not match those of {first.name}: it {' and '.join(faults)}"
        raise InputError(table.name, cause)


def _names_in(table: Table, block: Block, column: str) -> list[str]:
    """Return labels or keys, each in one spelling. pandas writes 3 as 3.0 in some files."""
    place = table.place(column, "its labels or keys")
    cells, spellings = block.columns[place], {}
    for cell in dict.fromkeys(cells):
        text = " ".join(unicodedata.normalize("NFC", cell).split())
        # 'None' and 'null' are real names of classes.
        if is_missing(text) and text.lower() not in ("none", "null"):
            cause = "the value is missing; fill it in, or leave out the row"
            raise table.fault(block.lines[cells.index(cell)], place, cause)
        spellings[cell] = whole[1] if (whole := _WHOLE_NUMBER.fullmatch(text)) else text
    return [spellings[cell] for cell in cells]


def _in_one_case(labels: list[str], notes: list[str]) -> list[str]:
    usual: dict[str, str] = {}
    counts = Counter(labels)
    for label, _ in counts.most_common():
        usual.setdefault(label.casefold(), label)
    if merged := [f"{each} as {usual[each.casefold()]}" for each in counts.keys() - usual.values()]:
        notes.append(f"labels that differ only in case are one: {units.listed(sorted(merged))}")
    return [usual[label.casefold()] for label in labels]


def _names_classes(values: Array, labels: Sequence[str]) -> bool:
    return len(set(zip(values.tolist(), labels, strict=True))) == len(set(labels))


def read_tables(
    sources: Sequence[Source],
    label: str | None,
    group: str | None,
    ignore: Sequence[str],
    keep: Sequence[str],
) -> Dataset:
    """Return the rows of tables that have the same columns, in any order."""
    known = {*LABEL_NAMES, LAST_LABEL_NAME, *(column_key(name) for name in (label, group) if name)}
    first = Table(sources[0], known)
    roles = Roles.of(first, label, group, ignore, keep)
    parts, notes = [], list(roles.notes)
    labels: list[str] = []
    keys: list[str | None] = []
    for number, source in enumerate(sources):
        table = Table(source, known) if number else first
        _check_same_columns(table, first)
        places = [table.place(name, "its features") for name in roles.features]
        for block in table.blocks():
            labels += _names_in(table, block, roles.label)
            if roles.key:
                keys += (key.casefold().lstrip("0") for key in _names_in(table, block, roles.key))
            if len(labels) > min(MAX_SAMPLES, MAX_CELLS // len(places)):
                limits = f"{MAX_SAMPLES:,} rows or {MAX_CELLS:,} values"
                raise LimitError(source.name, f"is over the limit of {limits}")
            parts.append(table.numbers(block, places))
        notes += [f"{table.name}: {note}" for note in table.notes]
    name, values = ", ".join(source.name for source in sources), np.concatenate(parts)
    features = dict(enumerate(roles.features))
    confounds, lengths, kept = [], [], set(map(column_key, keep))
    for at, column in list(features.items()):
        if column_key(column) in kept:
            continue
        if is_length(column, values[:, at]):
            lengths.append(values[:, at])
            if len(features) > 1:
                notes.append(
                    f"column {features.pop(at)!r} is taken for a length, and is no feature"
                )
        elif follows_row_order(column, values[:, at]):
            description = f"column {features.pop(at)!r} follows the order of rows, and was left out"
            confounds.append(Confound("row-order", description))
        elif column_key(column) == LAST_LABEL_NAME and _names_classes(values[:, at], labels):
            notes.append(f"column {features.pop(at)!r} repeats the labels, and was left out")
    if not features:
        raise InputError(name, "has no features but the order of its rows; name one with --keep")
    return Dataset(
        name,
        _in_one_case(labels, notes),
        keys or [None] * len(labels),
        are_keys_known=bool(group),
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
    table = Table(source, {*LABEL_NAMES, *map(column_key, model.columns)})
    if lacking := [name for name in model.columns if table.find(name) is None]:
        cause = f"its columns do not match the model's: it lacks {units.listed(lacking)}"
        raise InputError(table.name, cause)
    places = [table.place(name, "the model") for name in model.columns]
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
