"""Training a detector on logs with labels, some labels or none."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from bitsleuth.core import units
from bitsleuth.core.arrays import Array
from bitsleuth.core.errors import InputError, UsageError
from bitsleuth.flows import fitting
from bitsleuth.flows.gathering import Gathered, gather
from bitsleuth.flows.model import FlowModel, Settings
from bitsleuth.flows.reading import Data, Reading
from bitsleuth.flows.result import ClassRows, Training
from bitsleuth.flows.sampling import Rows
from bitsleuth.flows.tally import Tally
from bitsleuth.models.forests import POINT

CLASSIFIERS = ("fused", "granular")
MIN_NORMAL_ROWS = 5


def check_rate(rate: float | None) -> None:
    """Raise UsageError unless `rate` is a false-alarm rate or None."""
    if rate is not None and not 0 <= rate < 1:
        raise UsageError("--false-alarms", "must be at least 0 and below 1, such as 0.01 or 1%")


def train(
    data: Data,
    *,
    label: str | None = None,
    normal: str | None = None,
    false_alarms: float | None = 0.01,
    classifier: str = "fused",
    premises: str = "thresholds",
    max_rules: int = 32,
    ignore: Collection[str] = (),
    keep: Collection[str] = (),
    seed: int = 0,
) -> tuple[FlowModel, Training]:
    """Return a model, and an account of how it was made.

    Parameters
    ----------
    data
        Paths, folders or open logs of one schema, or a `Reading` of them.
    label, normal
        The column of labels and its benign value. Unlabelled rows are taken to be mostly normal.
    false_alarms
        The share of held-out normal rows that may raise an alert. With None there is no threshold.
    classifier
        "fused" adds boosted trees to the granular rules, and "granular" does not.
    premises, max_rules
        As in `GranularClassifier`.
    ignore, keep
        Columns to leave out, and to learn from even if they seem to give away the label.
    """
    check_rate(false_alarms)
    if classifier not in CLASSIFIERS:
        raise UsageError("--classifier", f"must be {' or '.join(CLASSIFIERS)}")
    reading = Reading.of(data)
    found = gather(reading, label, normal, ignore, keep, seed)
    if false_alarms is None and len(found.classes) == 1:
        raise UsageError("--false-alarms", "can be off only when some rows are labelled as attacks")
    rows, n_assumed = _resolve_unlabelled(found, seed)
    n_normal = int((rows.classes == 0).sum())
    if n_normal < MIN_NORMAL_ROWS:
        have = units.count(n_normal, "distinct normal row")
        raise InputError(reading.name, f"has {have}, and training needs {MIN_NORMAL_ROWS}")

    is_held = fitting.hold_out(rows, np.random.default_rng(seed))
    kept = rows[~is_held]
    model = fitting.fit(
        Settings(found.schema, found.layout, found.classes, found.identifiers, found.label, normal),
        fitting.grid_of(kept, found.units),
        kept,
        fitting.Design(classifier == "fused", premises, max_rules, seed),
        is_assumed_normal=2 * n_assumed > n_normal,
    )
    cells = model.grid.cells(rows.columns)
    model = fitting.with_thresholds(model, rows, is_held, model.decide_cells(cells), false_alarms)
    is_alert = model.decide_cells(cells[is_held]).labels > 0

    held = rows[is_held]
    if false_alarms is not None:
        found.notes += Tally(held.classes[held.classes == 0]).caution(false_alarms)
    threshold = model.settings.threshold
    return model, Training(
        input=reading.name,
        error=reading.shortfall,
        schema=found.schema,
        label=found.label,
        rows=sum(found.sizes),
        distinct_rows=len(found.rows),
        classes=_class_rows(found, kept.classes, held, is_alert),
        columns=[field.name for field in model.grid.fields],
        dropped=found.dropped,
        components=_sizes(model),
        false_alarms=false_alarms,
        threshold=None if threshold is None else threshold / POINT,
        notes=[*found.notes, *reading.notes],
        seed=seed,
    )


def _resolve_unlabelled(found: Gathered, seed: int) -> tuple[Rows, int]:
    """Return the rows with a class each, and how many were only assumed to be normal."""
    rows = found.rows
    if not (rows.classes < 0).any():
        return rows, 0
    note = f"{units.count(found.n_unlabelled, 'unlabelled row')}: taken to be mostly normal"
    if len(found.classes) > 1:
        is_like = fitting.lookalikes(rows, fitting.grid_of(rows, found.units), seed)
        rows = rows[~is_like]
        if is_like.any():
            note += f", but for {is_like.sum():,} distinct ones that look like the attacks"
    found.notes.insert(0, note)
    return replace(rows, classes=rows.classes.clip(0)).distinct(), int((rows.classes < 0).sum())


def _class_rows(found: Gathered, trained: Array, held: Rows, is_alert: Array) -> list[ClassRows]:
    def counts(classes: Array, weights: Array | None = None) -> Sequence[int]:
        return list(np.bincount(classes, weights, len(found.classes)).tolist())

    copies, alerts = counts(held.classes, held.copies), counts(held.classes, held.copies * is_alert)
    shares = [some / every if every else None for some, every in zip(alerts, copies, strict=True)]
    columns = (found.classes, found.sizes, counts(trained), counts(held.classes), shares)
    return [ClassRows(*row) for row in zip(*columns, strict=True)]


def _sizes(model: FlowModel) -> dict[str, int]:
    sizes = {
        "rules": len(model.rule_base.rules) if model.rule_base else 0,
        "trees": model.forest.masks.shape[2] if model.forest else 0,
        "normal profiles": len(model.profiles),
        "attack profiles": len(model.attack_profiles or ()),
    }
    return {name: size for name, size in sizes.items() if size}
