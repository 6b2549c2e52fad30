"""The granular classifier on public tables, beside SVC and LightGBM on one thread."""

import importlib
import random
import time
import tracemalloc
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import f1_score
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import minmax_scale, scale
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from benchmarks.tables import print_table
from bitsleuth.estimators import GranularClassifier
from bitsleuth.reproduce.datasets import DataFolder
from bitsleuth.reproduce.tables import ECOLI, Labelled, distinct_connections

_KDD = "flows/kdd99/kddcup.data_10_percent.gz"
_UNSW = "flows/unsw-nb15/UNSW_NB15_training-set.csv.gz"
_SPLITS = 5
_ECOLI_SPLITS = 30
_HEADER = ("Accuracy", "Macro-F1", "Rules", "Fit, s", "Predict, s")

Maker = Callable[[int], Any]
_OURS: dict[str, Maker] = {
    "Granular": lambda seed: GranularClassifier(random_state=seed),
    "Granular, thresholds": lambda seed: GranularClassifier(
        premises="thresholds", random_state=seed
    ),
}


def _lightgbm(seed: int) -> Any:
    """Its defaults collapse on KDD's rare classes."""
    return importlib.import_module("lightgbm").LGBMClassifier(
        reg_lambda=1, class_weight="balanced", n_jobs=1, verbose=-1, random_state=seed
    )


def encoded(path: Path) -> Labelled:
    """Return a log's distinct rows by log1p, min-max and one-hot, with their classes."""
    rows, labels = distinct_connections(path)
    return minmax_scale(rows, copy=False), labels


def _trial(model: Any, table: Labelled, test_share: float, seed: int) -> tuple[float, ...]:
    rows, classes = table[0], np.unique(table[1], return_inverse=True)[1]
    train, test, labels, truths = train_test_split(
        rows, classes, test_size=test_share, random_state=seed
    )
    start = time.process_time()
    model.fit(train, labels)
    fitted = time.process_time()
    answers = model.predict(test)
    times = fitted - start, time.process_time() - fitted
    macro_f1 = f1_score(truths, answers, average="macro")
    return (answers == truths).mean(), macro_f1, getattr(model, "n_rules_", 0), *times


def _race(
    title: str, makers: dict[str, Maker], table: Labelled, test_share: float, seeds: list[int]
) -> None:
    def lines() -> Iterator[tuple[str, ...]]:
        for name, make in makers.items():
            trials = [_trial(make(seed), table, test_share, seed) for seed in seeds]
            accuracy, macro_f1, n_rules, *times = np.mean(trials, axis=0)
            rules = f"{n_rules:.0f}" if n_rules else ""
            yield name, f"{accuracy:.3%}", f"{macro_f1:.3f}", rules, *(f"{t:.3f}" for t in times)

    with threadpool_limits(1):
        print_table((title, *_HEADER), lines())


def granular_kdd(rng: random.Random, data: Path, _: int) -> None:
    """KDD 99's 10% file: distinct rows, five classes, half for testing, the mean of five splits."""
    makers = {**_OURS, "SVC, C = 100": lambda _: SVC(C=100), "LightGBM": _lightgbm}
    table, seeds = encoded(data / _KDD), [rng.getrandbits(32) for _ in range(_SPLITS)]
    _race(f"KDD, {len(table[0]):,} rows", makers, table, 0.5, seeds)


def granular_tables(rng: random.Random, data: Path, _: int) -> None:
    """Small data, with a fifth for testing as in the paper, and noisy data, with half."""
    seeds = [rng.getrandbits(32) for _ in range(_ECOLI_SPLITS)]
    rows, labels = DataFolder(data).load(ECOLI)
    for name, values in (("Ecoli", rows), ("Ecoli, standardised", scale(rows))):
        _race(name, {**_OURS, "SVC, C = 1": lambda _: SVC()}, (values, labels), 0.2, seeds)
    rows, labels = encoded(data / _UNSW)
    table = rows, ~np.isin(np.char.lower(labels), ["normal", "0"])
    title = f"UNSW-NB15, binary, {len(rows):,} rows"
    _race(title, {**_OURS, "LightGBM": _lightgbm}, table, 0.5, seeds[:_SPLITS])


def granular_scale(rng: random.Random, data: Path, _: int) -> None:
    """Fitting on up to five million float32 rows, drawn from each table with a little noise."""
    generator = np.random.default_rng(rng.getrandbits(32))

    def lines() -> Iterator[tuple[str, ...]]:
        for name, path in (("KDD", _KDD), ("UNSW-NB15", _UNSW)):
            source, labels = encoded(data / path)
            source, classes = source.astype(np.float32), np.unique(labels, return_inverse=True)[1]
            for n_rows in (500_000, 5_000_000):
                picks = generator.integers(len(source), size=n_rows)
                rows = source[picks]
                rows[:, :8] += 0.01 * generator.standard_normal((n_rows, 8), np.float32)
                tracemalloc.start()
                start = time.process_time()
                GranularClassifier(random_state=0).fit(rows, classes[picks])
                seconds, peak = time.process_time() - start, tracemalloc.get_traced_memory()[1]
                tracemalloc.stop()
                sizes = (f"{size / 1e6:,.0f}" for size in (rows.nbytes, peak))
                del rows
                yield name, f"{n_rows:,}", f"{seconds:.1f}", *sizes

    with threadpool_limits(1):
        print_table(("Table", "Rows", "Fit, s", "Input, MB", "Further memory, MB"), lines())
