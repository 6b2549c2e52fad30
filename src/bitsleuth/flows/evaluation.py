"""Measuring a model on labelled rows, and resetting its threshold on normal ones."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from bitsleuth.core import units
from bitsleuth.core.arrays import Array
from bitsleuth.core.errors import InputError
from bitsleuth.flows.labels import NORMAL, class_key
from bitsleuth.flows.model import COMPONENTS, FlowModel
from bitsleuth.flows.reading import Data, Reading
from bitsleuth.flows.result import Calibration, Evaluation
from bitsleuth.flows.sampling import MAX_FLOW_CLASSES
from bitsleuth.flows.scoring import judged
from bitsleuth.flows.tally import Tally
from bitsleuth.flows.training import check_rate
from bitsleuth.models.forests import POINT
from bitsleuth.readers.logs import MISSING, Batch, Categories, Log

MAX_ATTACK_NAMES = 1000

_N_ROC_POINTS = 60

# Rows by true name and by the number of the label given.
Pairs = Counter[tuple[str, int]]


def _truths(model: FlowModel, batch: Batch, normal: str | None) -> Categories:
    """Return the rows' classes, spelled as the model spells them, or MISSING."""
    normal = normal or model.settings.normal
    names = {class_key(name, normal): name for name in model.settings.classes[1:]}
    names |= {NORMAL: model.settings.classes[0], MISSING: MISSING}
    labels = batch.labels or Categories(np.zeros(len(batch), np.int32), [MISSING])
    return labels.renamed(lambda value: names.get(class_key(value, normal), value))


def _are(truths: Categories, *names: str) -> Array:
    matches: Array = np.array([value in names for value in truths.values], bool)[truths.codes]
    return matches


def _pairs(truths: Categories, labels: Array) -> Pairs:
    width = int(labels.max(initial=0)) + 1
    keys, counts = np.unique(truths.codes * np.int64(width) + labels, return_counts=True)
    names = [(truths.values[key // width], key % width) for key in keys.tolist()]
    return Counter(dict(zip(names, counts.tolist(), strict=True)))


def _share(some: float, every: float) -> float | None:
    return float(some / every) if every else None


def _figures(pairs: Pairs, labels: list[str]) -> dict[str, Any]:
    found = {truth for truth, _ in pairs}
    names = [*(name for name in labels if name in found), *sorted(found - set(labels))]
    table = np.array([[pairs[name, number] for number in range(len(labels))] for name in names])
    total, classes, n_right = table.sum(), {}, 0
    for name, row in zip(names, table, strict=True):
        given = table[:, labels.index(name)].sum() if name in labels else 0
        right = row[labels.index(name)] if name in labels else 0
        n_right += right
        classes[name] = {
            "rows": int(row.sum()),
            "detection_rate": _share(right, row.sum()),
            "false_positive_rate": _share(given - right, total - row.sum()),
            "precision": _share(right, given),
            "f1": _share(2 * right, given + row.sum()),
            "alert_rate": _share(row[1:].sum(), row.sum()),
        }
    is_normal = np.array(names) == labels[0]
    normal, attacks = table[is_normal], table[~is_normal]
    return {
        "accuracy": float(n_right / total),
        "macro_f1": float(np.mean([each["f1"] or 0 for each in classes.values()])),
        "binary": {
            "accuracy": _share(normal[:, 0].sum() + attacks[:, 1:].sum(), total),
            "detection_rate": _share(attacks[:, 1:].sum(), attacks.sum()),
            "false_positive_rate": _share(normal[:, 1:].sum(), normal.sum()),
        },
        "classes": classes,
        "confusion": {
            name: dict(zip(labels, row.tolist(), strict=True))
            for name, row in zip(names, table, strict=True)
        },
    }


def _roc(normal: Tally, attacks: Tally) -> tuple[float | None, list[list[float]]]:
    if not (normal.total and attacks.total):
        return None, []
    thresholds = np.union1d(normal.scores, attacks.scores)[::-1]
    false, found = (np.r_[each.share_above(thresholds), 1] for each in (normal, attacks))
    rates = np.r_[0, np.geomspace(1 / normal.total, 1, _N_ROC_POINTS)]
    shown = np.unique(np.searchsorted(false, rates + 1e-12, "right") - 1)
    return float(np.trapezoid(found, false)), np.column_stack([false, found])[shown].tolist()


def _attack_figures(pairs: Pairs) -> Iterator[tuple[str, Mapping[str, Any]]]:
    for name in sorted({name for name, _ in pairs}):
        n_rows = pairs[name, 0] + pairs[name, 1]
        yield name, {"rows": n_rows, "alert_rate": pairs[name, 1] / n_rows}


def evaluate(
    model: FlowModel, data: Data, *, label: str | None = None, normal: str | None = None
) -> Evaluation:
    """Compare the model's labels with those of `data`. `label` and `normal` default to its own."""
    reading, benign = Reading.of(data), model.settings.classes[0]
    given, best, by_attack = Pairs(), Pairs(), Pairs()
    normal_scores, attack_scores, n_unlabelled = Tally(), Tally(), 0
    components = np.zeros(len(COMPONENTS), np.int64)

    def check(log: Log) -> None:
        model.check(log)
        if not log.label:
            raise InputError(log.name, "has no labels to compare with; name them with --label")

    for _, batch, verdicts in judged(model, reading, check, label):
        truths = _truths(model, batch, normal)
        is_normal, is_labelled = _are(truths, benign), ~_are(truths, MISSING)
        is_attack = is_labelled & ~is_normal
        n_unlabelled += int((~is_labelled).sum())
        given += _pairs(truths[is_labelled], verdicts.labels[is_labelled])
        best += _pairs(truths[is_labelled], verdicts.best_classes[is_labelled])
        if len({name for name, _ in given}) > MAX_FLOW_CLASSES:
            cause = f"has over {MAX_FLOW_CLASSES} classes; name another column with --label"
            raise InputError(reading.name, cause)
        if batch.attacks and len(by_attack) <= 2 * MAX_ATTACK_NAMES:
            by_attack += _pairs(batch.attacks[is_attack], verdicts.labels[is_attack].clip(max=1))
        normal_scores.add(verdicts.scores[is_normal])
        attack_scores.add(verdicts.scores[is_attack])
        components += np.bincount(verdicts.components[is_labelled], minlength=len(COMPONENTS))
    if not given:
        raise InputError(reading.name, "gave no labelled rows to compare with")

    figures, notes = _figures(given, model.labels), []
    if n_unlabelled:
        notes.append(f"{units.count(n_unlabelled, 'unlabelled row')} left out")
    if new := [name for name in figures["classes"] if name not in model.labels]:
        notes.append(f"the model cannot name {units.listed(new)}, so go by the binary figures")
    if not normal_scores.total:
        notes.append("no row is labelled as normal; if some are, name their label with --normal")
    attacks = dict(_attack_figures(by_attack))
    if len(by_attack) > 2 * MAX_ATTACK_NAMES:
        attacks = {}
        notes.append(f"there are over {MAX_ATTACK_NAMES:,} attack names, so none is listed")
    area, roc = _roc(normal_scores, attack_scores)
    return Evaluation(
        input=reading.name,
        error=reading.shortfall,
        rows=given.total(),
        **figures,
        attacks=attacks,
        components=dict(zip(COMPONENTS, components.tolist(), strict=True)),
        unthresholded=_figures(best, model.labels) if model.rule_base else None,
        false_alarms=model.settings.false_alarms,
        roc_auc=area,
        roc=roc,
        growth=[list(stage) for stage in model.rule_base.history] if model.rule_base else [],
        notes=[*notes, *reading.notes],
    )


def calibrate(
    model: FlowModel,
    data: Data,
    *,
    false_alarms: float | None = None,
    label: str | None = None,
    normal: str | None = None,
) -> tuple[FlowModel, Calibration]:
    """Return the model with its threshold set on the rows of `data` not labelled as attacks.

    `false_alarms` defaults to the model's own rate, or else 1%.
    """
    check_rate(false_alarms)
    before, reading = model.settings, Reading.of(data)
    rate = next(each for each in (false_alarms, before.false_alarms, 0.01) if each is not None)
    tally, n_alerts, n_attacks, layouts = Tally(), 0, 0, Counter[str]()
    for log, batch, verdicts in judged(model, reading, model.check, label):
        layouts[log.layout] += len(batch)
        is_normal = _are(_truths(model, batch, normal), before.classes[0], MISSING)
        tally.add(before.scores(verdicts.suspicions, verdicts.novelties)[is_normal])
        n_alerts += int((verdicts.labels[is_normal] > 0).sum())
        n_attacks += int((~is_normal).sum())
    if not tally.total:
        raise InputError(reading.name, "gave no normal or unlabelled rows; see --normal")
    threshold = tally.threshold(rate)
    notes = [f"{units.count(n_attacks, 'row')} labelled as attacks left out"] * bool(n_attacks)
    settings = replace(
        before, layout=layouts.most_common(1)[0][0], false_alarms=rate, threshold=threshold
    )
    return replace(model, settings=settings), Calibration(
        input=reading.name,
        error=reading.shortfall,
        rows=tally.total,
        false_alarms=rate,
        threshold=threshold / POINT,
        alert_rate=float(tally.share_above(threshold)),
        previous_threshold=None if before.threshold is None else before.threshold / POINT,
        previous_alert_rate=n_alerts / tally.total,
        notes=[*notes, *tally.caution(rate), *reading.notes],
    )
