"""The charts in docs/classical-benchmarks.md."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from bitsleuth.core.arrays import Array
from bitsleuth.render.document import Confusion
from bitsleuth.render.plots import save_charts


def save_confusion(
    order: Sequence[str], truths: Sequence[str], named: Sequence[str], path: Path
) -> None:
    """Draw what each true type was called, in percent. Answers outside `order` come last."""
    counts = Counter(zip(truths, named, strict=True))
    columns = [*order, *sorted(set(named) - set(order))]
    table = [[counts[row, each] for each in columns] for row in order]
    save_charts([Confusion("", order, columns, table)], path)


def save_calibration(bins: Array, path: Path) -> None:
    """Draw accuracy against confidence, from each bin's size, confidence and accuracy."""
    sizes, confidence, accuracy = bins
    figure = Figure(figsize=(5, 4.5), dpi=100, layout="constrained")
    axes = figure.subplots()
    axes.plot((0, 1), (0, 1), color="grey", linestyle=":", label="perfect")
    errors = 1.96 * np.sqrt(accuracy * (1 - accuracy) / sizes)
    axes.errorbar(confidence, accuracy, errors, marker="o", label="measured, with 95% interval")
    for size, x, y in bins.T:
        axes.annotate(
            f"{size:,.0f}", (x, y), (-6, 6), textcoords="offset points", size=7, ha="right"
        )
    axes.set(xlabel="confidence", ylabel="share right", title="Numbers are the texts in each bin")
    axes.legend(loc="lower right", frameon=False)
    figure.savefig(path)
