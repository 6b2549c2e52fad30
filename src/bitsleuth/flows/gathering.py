"""Turning logs into a training sample: its classes, and the columns fit to learn from."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from bitsleuth.core import units
from bitsleuth.core.errors import InputError, LimitError, UsageError, suggestion
from bitsleuth.flows.labels import NORMAL
from bitsleuth.flows.reading import Reading, check_columns
from bitsleuth.flows.sampling import Rows, Sampler, fingerprints
from bitsleuth.flows.screening import is_measured, objection, separates
from bitsleuth.readers.logs import MISSING, Column, Kind, Log
from bitsleuth.readers.logs.log import CONNECTION_SCHEMA
from bitsleuth.readers.logs.records import key_of
from bitsleuth.readers.logs.tables import LABEL_NAMES

MAX_FIELDS = 300

_LEARNABLE = (Kind.NUMBER, Kind.CATEGORY)


@dataclass
class Gathered:
    """Distinct rows, with class 0 for normal and -1 for unlabelled, and what is known of them.

    Attributes
    ----------
    sizes
        The rows read in each of `classes`, counting the unlabelled as normal.
    dropped
        Why each column that is not in `rows` was left out, by the log's name for it.
    """

    rows: Rows
    classes: list[str]
    sizes: list[int]
    n_unlabelled: int
    schema: str
    layout: str
    label: str | None
    identifiers: list[str]
    units: dict[str, str]
    dropped: dict[str, str]
    notes: list[str]


def _named(log: Log, names: Collection[str], option: str) -> list[Column]:
    known = {key_of(text): each for each in log.columns for text in (each.spelling, each.name)}
    for name in names:
        if key_of(name) not in known:
            remedy = suggestion(name, known, f"it has {units.listed(list(known), 12)}")
            raise UsageError(option, f"{log.name} has no column {name!r}; {remedy}")
    return [known[key_of(name)] for name in names]


def gather(
    reading: Reading,
    label: str | None,
    normal: str | None,
    ignore: Collection[str],
    keep: Collection[str],
    seed: int,
) -> Gathered:
    """Read every log. The first one decides the schema and the columns."""
    sampler = Sampler(normal, seed)
    logs: list[Log] = []
    kinds: dict[str, Kind] = {}
    names: list[str] = []

    def check(log: Log) -> None:
        if logs:
            check_columns(log, logs[0].schema, kinds, logs[0].name)
            unread = [c.spelling for c in log.columns if c.name in set(LABEL_NAMES) - set(kinds)]
            if unread and not log.label:
                cause = f"has labels in {unread[0]} and {logs[0].name} has not; name it first"
                raise InputError(log.name, cause)
            known = {each.name for each in logs[0].columns}
            extra = [c.spelling for c in log.columns if c.name not in known and c != log.label]
            if extra and log.schema != CONNECTION_SCHEMA:
                reading.note(
                    log, f"{units.listed(extra)} went unused, since the first log has none"
                )
        else:
            ignored, _ = _named(log, ignore, "--ignore"), _named(log, keep, "--keep")
            wanted = [each for each in log.columns if each not in ignored]
            learnable = [each.name for each in wanted if each.kind in _LEARNABLE]
            if not learnable:
                raise InputError(log.name, "has no column of numbers or categories to learn from")
            if len(learnable) > MAX_FIELDS:
                raise LimitError(
                    log.name, f"has over {MAX_FIELDS} columns; drop some with --ignore"
                )
            # Later logs are opened with these.
            kinds.update((each.name, each.kind) for each in wanted)
            if not log.label:
                kinds.setdefault("label", Kind.LABEL)
            names.extend(learnable)
        logs.append(log)

    for log, batch in reading.batches(check, label, kinds):
        sampler.add(log.name, batch, names)
    if not sampler.keys:
        raise InputError(reading.name, "gave no rows to train on")
    first, notes = logs[0], []
    label_column = next((log.label for log in logs if log.label), None)
    keys = _ordered_keys(sampler, reading.name, normal)
    rows = sampler.finish()
    numbers = [-1 if key == MISSING else keys.index(key) for key in sampler.keys]
    rows = replace(rows, classes=np.array(numbers)[rows.classes])
    kept = _named(first, keep, "--keep")
    rows, dropped = _screened(rows, first, kept)
    notes += _doubts(rows, first, kept)
    spellings = {key: sampler.spellings[number] for key, number in sampler.keys.items()}
    n_unlabelled = spellings[MISSING].total() if MISSING in spellings else 0
    sizes = [spellings[key].total() if key in spellings else 0 for key in keys]
    if sampler.is_thinned:
        notes.append(f"a sample of {len(rows):,} distinct rows was used, with small classes whole")
    identifiers = [c for c in first.columns if c.kind is Kind.IDENTIFIER and c.name in kinds]
    return Gathered(
        rows,
        [spellings[key].most_common(1)[0][0] if key in spellings else "normal" for key in keys],
        [sizes[0] + n_unlabelled, *sizes[1:]],
        n_unlabelled,
        first.schema,
        first.layout,
        label_column.name if label_column else None,
        [each.name for each in identifiers if not each.gives_away_label],
        {each.name: each.unit for each in first.columns},
        dropped,
        notes,
    )


def _ordered_keys(sampler: Sampler, source: str, normal: str | None) -> list[str]:
    """Return the normal class, then the attacks by name."""
    attacks = sorted(set(sampler.keys) - {NORMAL, MISSING})
    if NORMAL not in sampler.keys:
        sizes = {key: sampler.spellings[number].total() for key, number in sampler.keys.items()}
        # A few blank labels beside "good" and "bad" are not the normal class.
        is_mostly_unlabelled = 2 * sizes.get(MISSING, 0) > sum(sizes.values())
        if not is_mostly_unlabelled or (normal is not None and attacks):
            wanted = "normal, benign or 0" if normal is None else repr(normal)
            remedy = f"name the benign one of {units.listed(attacks, 12)} with --normal"
            raise InputError(source, f"has no rows labelled {wanted}; add some, or {remedy}")
    return [NORMAL, *attacks]


def _doubts(rows: Rows, log: Log, keep: Collection[Column]) -> list[str]:
    """Name the columns that are too good, though they may be honest measurements."""
    names = [
        each.spelling
        for each in log.columns
        if each.name in rows.columns and each not in keep and not is_measured(log, each)
        if separates(rows.columns[each.name], rows.classes)
    ]
    advice = "--ignore any that was made along with the labels"
    return [f"one threshold on {units.listed(names)} finds the attacks; {advice}"] * bool(names)


def _screened(rows: Rows, log: Log, keep: Collection[Column]) -> tuple[Rows, dict[str, str]]:
    dropped, columns = {}, dict(rows.columns)
    for each in log.columns:
        cause = None
        if each.kind is Kind.IDENTIFIER:
            cause = "gives away the label" if each.gives_away_label else "is an identifier"
            if each in keep:
                raise UsageError("--keep", f"{each.spelling} {cause}, and cannot be learnt from")
        elif each.name in columns:
            cause = objection(
                columns[each.name], rows.classes, each in keep or is_measured(log, each)
            )
        elif each.kind in _LEARNABLE:
            cause = "was named with --ignore"
        if cause:
            dropped[each.spelling] = cause
            columns.pop(each.name, None)
    if not columns:
        causes = units.listed([f"{name} {cause}" for name, cause in dropped.items()])
        raise InputError(log.name, f"has nothing to learn from, since {causes}; see --keep")
    if len(columns) < len(rows.columns):
        # Rows that differed only in a dropped column are duplicates too.
        prints = fingerprints(columns.values(), np.zeros(len(rows)))
        rows = replace(rows, columns=columns, prints=prints).distinct()
    return rows, dropped
