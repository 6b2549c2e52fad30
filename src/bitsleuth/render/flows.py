"""The layouts of `flows` results."""

import textwrap
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from bitsleuth.core import units
from bitsleuth.flows.labels import UNKNOWN
from bitsleuth.flows.result import Calibration, Evaluation, Training
from bitsleuth.render.document import (
    Block,
    Confusion,
    Fields,
    Heading,
    Swatch,
    Table,
)

if TYPE_CHECKING:
    from bitsleuth.flows.alerts import WorstGroups

GREEN, ORANGE = Swatch((0, 158, 115), "+"), Swatch((213, 94, 0), "!")
PURPLE = Swatch((130, 110, 210), "?")

_WIDTH = 86
_MAX_TABLE_CLASSES = 12


@dataclass(frozen=True)
class Lines:
    """A chart of named series of points. With `linear_below`, x is logarithmic above that."""

    title: str
    axes: tuple[str, str]
    series: Mapping[str, Sequence[tuple[float, float]]]
    linear_below: float | None = None


def percent(share: float | None) -> str:
    """Return a share with two decimals, or a dash if there was nothing to count."""
    return "-" if share is None else f"{share:.2%}"


def wrapped(text: str) -> list[str]:
    """Return lines that fit beside a field's name."""
    return textwrap.wrap(text, _WIDTH, break_on_hyphens=False, break_long_words=False)


def _fields(*rows: tuple[str, Sequence[str]]) -> Fields:
    return Fields([(name, values) for name, values in rows if values])


def _threshold(threshold: float, rate: float, rows: str) -> str:
    return f"a score above {threshold:g} is an alert: at most {100 * rate:g}% of {rows}"


def training_layout(result: Training) -> Iterator[Block]:
    """Yield the blocks that show what training did."""
    parts = [units.count(size, name[:-1]) for name, size in result.components.items()]
    yield Heading(
        result.location, f"trained on {units.count(result.rows, 'row')}", GREEN, result.schema
    )
    causes = defaultdict(list)
    for name, cause in result.dropped.items():
        causes[cause].append(name)
    n_copies = result.rows - result.distinct_rows
    threshold = "none: each row gets the class with most points"
    if result.threshold is not None and result.false_alarms is not None:
        threshold = _threshold(result.threshold, result.false_alarms, "held-out normal rows")
    split = f"{result.distinct_rows:,} distinct rows" + "; duplicates stay on one side" * bool(
        n_copies
    )
    yield _fields(
        (
            "labels",
            [f"from {result.label}" if result.label else "none; name a column with --label"],
        ),
        ("columns", wrapped(", ".join(result.columns))),
        ("dropped", [f"{cause}: {', '.join(names)}" for cause, names in causes.items()]),
        ("split", [split]),
        ("model", [", ".join(parts)]),
        ("threshold", [threshold]),
        ("notes", result.notes),
        ("saved to", [result.saved_to] if result.saved_to else []),
    )
    rows = [
        (
            *(f"{n:,}" for n in (c.rows, c.trained_on, c.held_out)),
            percent(c.held_out_alerts),
            c.name,
        )
        for c in result.classes
    ]
    yield Table(("rows", "trained on", "held out", "alerts there", "class"), rows, n_numeric=4)


def calibration_layout(result: Calibration) -> Iterator[Block]:
    """Yield the blocks that show the new threshold and the old."""
    yield Heading(result.location, f"calibrated on {units.count(result.rows, 'row')}", GREEN)
    before = "none" if result.previous_threshold is None else f"{result.previous_threshold:g}"
    yield _fields(
        ("threshold", [_threshold(result.threshold, result.false_alarms, "rows like these")]),
        ("alerts", [f"{percent(result.alert_rate)} of these rows"]),
        ("before", [f"{percent(result.previous_alert_rate)}, with threshold {before}"]),
        ("notes", result.notes),
        ("saved to", [result.saved_to] if result.saved_to else []),
    )


def alerts_layout(worst: "WorstGroups", source: str) -> Iterator[Block]:
    """Yield the worst alert of each group, and then a count of all."""
    for alert, group in zip(worst.alerts, worst.groups, strict=True):
        aside = f"score {alert.score:.1f}, rule {alert.rule}, decided by {alert.component}"
        swatch = PURPLE if alert.label == UNKNOWN else ORANGE
        yield Heading(f"{alert.input} row {alert.row}", alert.label, swatch, aside)
        where = " ".join(f"{name}={value}" for name, value in alert.identifiers.items() if value)
        n_alike, origin = worst.sizes[group] - 1, f" from {group[0]}" * bool(group[0])
        alike = "at least " * (not worst.are_sizes_whole) + f"{n_alike:,} more{origin}"
        yield _fields(
            ("which", [where] * bool(where)),
            ("why", [alert.reason]),
            ("also", [f"{alike} with this label and rule"] * bool(n_alike)),
        )
    n_alerts, n_shown = worst.counts.total(), sum(worst.sizes[group] for group in worst.groups)
    answer = f"{units.count(n_alerts, 'alert')} in {units.count(worst.n_rows, 'row')}"
    yield Heading(source, answer, ORANGE if n_alerts else GREEN)
    more = f"{n_alerts - n_shown:,} more, with no higher score; see --top, --json or --csv"
    labels = ", ".join(f"{n:,} {label}" for label, n in worst.counts.most_common())
    yield _fields(("labels", wrapped(labels)), ("not shown", [more] * (n_alerts > n_shown)))


def _summary(name: str, figures: Mapping[str, Any]) -> list[str]:
    shares = [figures["accuracy"], *figures["binary"].values()]
    return [*map(percent, shares), f"{figures['macro_f1']:.3f}", name]


def evaluation_layout(result: Evaluation) -> Iterator[Block]:
    """Yield the blocks that show how a model did."""
    found, false = (
        percent(result.binary[key]) for key in ("detection_rate", "false_positive_rate")
    )
    answer = f"{found} of attacks detected, with {false} false positives"
    yield Heading(result.location, answer, GREEN, units.count(result.rows, "row"))
    deciders = [f"{name} {n:,}" for name, n in result.components.items() if n]
    yield _fields(
        ("ROC area", [] if result.roc_auc is None else [f"{result.roc_auc:.4f}"]),
        ("decided by", [", ".join(deciders)]),
        ("notes", result.notes),
    )
    summaries = [_summary("as scored", vars(result))]
    if result.unthresholded and result.false_alarms is not None:
        summaries.append(_summary("before the threshold", result.unthresholded))
    header = ("accuracy", "binary accuracy", "detected", "false positives", "macro-F1", "")
    yield Table(header, summaries, n_numeric=5)
    keys = ("detection_rate", "false_positive_rate", "precision", "alert_rate")
    rows = [
        (f"{own['rows']:,}", *(percent(own[key]) for key in keys), name)
        for name, own in result.classes.items()
    ]
    yield Table(("rows", "detected", "false positives", "precision", "alerts", "class"), rows, 5)
    labels = list(next(iter(result.confusion.values())))
    if len(labels) <= _MAX_TABLE_CLASSES:
        rows = [(*(f"{n:,}" for n in own.values()), name) for name, own in result.confusion.items()]
        yield Table((*(f"as {label}" for label in labels), "true class"), rows, len(labels))
    if not set(result.attacks) <= set(result.classes):
        rows = [(f"{a['rows']:,}", percent(a["alert_rate"]), n) for n, a in result.attacks.items()]
        yield Table(("rows", "alerts", "attack"), rows, n_numeric=2)


def evaluation_charts(result: Evaluation) -> Iterator[Confusion | Lines]:
    """Yield the confusion matrix, the ROC curve and the rules' accuracy as they grew."""
    counts = [list(own.values()) for own in result.confusion.values()]
    labels = list(next(iter(result.confusion.values())))
    yield Confusion(f"Labels of {result.rows:,} rows", list(result.confusion), labels, counts)
    false, found = result.binary["false_positive_rate"], result.binary["detection_rate"]
    if false is not None and found is not None:
        yield Lines(
            f"ROC curve, with area {result.roc_auc:.4f}",
            ("false positives in %", "attacks detected in %"),
            {
                "any threshold": [(100 * x, 100 * y) for x, y in result.roc],
                "this model's": [(100 * false, 100 * found)],
            },
            linear_below=0.01,
        )
    if result.growth:
        yield Lines(
            "Rules alone, on validation rows of the training data",
            ("rules", "accuracy in %"),
            {"rules": [(n_rules, 100 * share) for n_rules, share in result.growth]},
        )
