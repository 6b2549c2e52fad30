"""The layouts of `lab` results."""

import textwrap
from collections.abc import Iterator
from itertools import groupby

from bitsleuth.core import units
from bitsleuth.lab.result import Catalogue, Comparison, Generation, Prediction
from bitsleuth.render.document import (
    Block,
    Chart,
    Confusion,
    Fields,
    Heading,
    HitMap,
    Intervals,
    Swatch,
    Table,
)

_GREEN, _PURPLE = Swatch((0, 158, 115), "+"), Swatch((130, 110, 210), "=")
_ORANGE, _GREY = Swatch((213, 94, 0), "!"), Swatch((150, 150, 150), "?")
_VERDICT_SWATCHES = {
    "better-than-chance": _GREEN,
    "chance": _PURPLE,
    "confounded": _ORANGE,
    "inconclusive": _GREY,
}
_MAX_TABLE_CLASSES = 12
_MAX_PLOTTED_PIPELINES = 30
_LIST_WIDTH = 80


def _share(value: float, interval: tuple[float, float]) -> tuple[str, str]:
    return f"{value:.1%}", f"{100 * interval[0]:.1f}-{100 * interval[1]:.1f}"


def _ranking(result: Comparison) -> Table:
    is_uneven = any(abs(each.accuracy - each.balanced_accuracy) > 5e-4 for each in result.pipelines)
    header = (
        *("balanced", "95% interval") * is_uneven,
        *("accuracy", "95% interval", "p", "training", "pipeline"),
    )
    rows = [
        (
            *_share(each.balanced_accuracy, each.balanced_interval) * is_uneven,
            *_share(each.accuracy, each.accuracy_interval),
            f"{each.p_value:.2g}",
            f"{each.training_accuracy:.1%}",
            each.name,
        )
        for each in result.pipelines
    ]
    return Table(header, rows, n_numeric=len(header) - 1)


def _confusion(result: Comparison) -> Table:
    """Rows have the classes' names and columns their numbers, which keeps the table narrow."""
    numbered = list(enumerate(zip(result.classes, result.confusion, strict=True), 1))
    if len(numbered) > _MAX_TABLE_CLASSES:
        rows = [
            (f"{row[n - 1] / sum(row):.1%}", f"{sum(row):,}", name) for n, (name, row) in numbered
        ]
        return Table(("right", "of", "true class"), rows, n_numeric=2)
    return Table(
        (*(f"as {number}" for number, _ in numbered), "true class"),
        [(*(f"{n:,}" for n in row), f"{number} {name}") for number, (name, row) in numbered],
        n_numeric=len(numbered),
    )


def comparison_layout(result: Comparison) -> Iterator[Block]:
    """Yield the blocks that show a comparison."""
    swatch = _VERDICT_SWATCHES[result.verdict]
    yield Heading(result.location, result.verdict.replace("-", " "), swatch)
    test_keys = units.count(result.n_test_keys, "test key")
    keys = f"key separation is verified: none of {test_keys} was in training"
    if result.key_separation == "unverified":
        keys = "key separation is unverified: one key may be on both sides; name it with --group"
    sizes = f"{result.n_train:,} to train and {result.n_test:,} to test"
    rows = [
        ("finding", [result.summary]),
        ("not told apart", [units.listed(each, 12) for each in result.not_told_apart]),
        ("samples", [f"{sizes}, in {len(result.classes):,} classes"]),
        ("keys", [keys]),
        ("confounds", [each.description for each in result.confounds]),
        ("notes", result.notes),
        ("saved to", [result.saved_to] if result.saved_to else []),
    ]
    yield Fields([(name, values) for name, values in rows if values])
    yield _ranking(result)
    yield _confusion(result)


def comparison_charts(result: Comparison) -> Iterator[Chart]:
    """Yield the ranking, and the best pipeline's confusion matrix and map."""
    shown = result.pipelines[:_MAX_PLOTTED_PIPELINES]
    some = f", the first {len(shown)} of {len(result.pipelines)}" * (shown != result.pipelines)
    yield Intervals(
        f"Blind test: {result.verdict.replace('-', ' ')}{some}",
        [(each.name, each.balanced_accuracy, *each.balanced_interval) for each in shown],
        result.chance,
    )
    yield Confusion(shown[0].name, result.classes, result.classes, result.confusion)
    if result.map_hits is not None:
        yield HitMap("Test samples on a self-organising map", result.classes, result.map_hits)


def generation_layout(result: Generation) -> Iterator[Block]:
    """Yield the blocks that show what was generated."""
    total = units.count(sum(each.n_samples for each in result.classes), "sample")
    answer = f"{total} of {result.message_bytes:,} bytes"
    yield Heading(result.location, answer, _GREEN, f"seed {result.seed}")
    rows = [
        (f"{each.n_samples:,}", f"{each.n_keys:,}", each.label, units.listed(each.algorithms))
        for each in result.classes
    ]
    yield Table(("samples", "keys", "class", "algorithms"), rows, n_numeric=2)


def prediction_layout(result: Prediction) -> Iterator[Block]:
    """Yield one row's class, with the reason if it has none."""
    if result.confidence:
        yield Heading(result.location, result.label, _GREEN, f"confidence {result.confidence:.1%}")
    else:
        yield Heading(result.location, result.label, _GREY)
    yield Fields([("note", result.evidence[bool(result.confidence) :])])


def catalogue_layout(result: Catalogue) -> Iterator[Block]:
    """Yield the names that each command takes."""
    yield Heading("lab generate", "families and their algorithms", _GREEN)
    yield Fields(
        [
            (family, textwrap.wrap(" ".join(names), _LIST_WIDTH, break_on_hyphens=False))
            for family, names in result.families.items()
        ]
    )
    for kind, choices in groupby(result.stages, lambda choice: choice.kind):
        yield Heading("lab compare", f"--{kind}", _GREEN)
        yield Fields(
            [
                (
                    each.name,
                    [each.summary, *[f"--set: {', '.join(each.settings)}"] * bool(each.settings)],
                )
                for each in choices
            ]
        )
