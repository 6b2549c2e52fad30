"""`flows` beside LightGBM and SVC: accuracy on public data, and speed on an idle machine."""

import gzip
import importlib
import random
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import f1_score
from sklearn.svm import SVC

from benchmarks.peers import BITSLEUTH
from benchmarks.speed import peak_megabytes
from benchmarks.tables import print_table
from bitsleuth import flows
from bitsleuth.core.arrays import Array
from bitsleuth.flows.labels import NORMAL, class_key
from bitsleuth.readers.logs import MISSING, Batch, Categories, Log, open_log
from examples.make_connections import ATTACKS, conn_log

KDD = "flows/kdd99/kddcup.data_10_percent.gz"
NSL = ("flows/nsl-kdd/KDDTrain+.txt.gz", "flows/nsl-kdd/KDDTest+.txt.gz")
UNSW = "flows/unsw-nb15/UNSW_NB15_training-set.csv.gz"
_SPLITS = 5
_HELD_SHARE = 0.2
_SCORED_ROWS = 2_000_000
_TRAINED_ROWS = 5_000_000

# For the test rows: the best class, whether the threshold is passed, and the class after it.
Answers = tuple[Array, Array, Array]


@dataclass
class Table:
    """Logs in memory, end to end. Class 0 is normal."""

    log: Log
    numbers: dict[str, Array]
    categories: dict[str, Categories]
    labels: Categories
    attacks: Array
    sizes: list[int]

    @classmethod
    def read(cls, *paths: Path) -> "Table":
        logs = [open_log(path) for path in paths]
        by_log = [list(log.batches()) for log in logs]
        batches = [batch for own in by_log for batch in own]

        def whole(pieces: Sequence[Any]) -> Categories:
            texts = np.concatenate([np.array(each.values)[each.codes] for each in pieces])
            values = sorted(np.unique(texts).tolist(), key=lambda v: class_key(v, None) != NORMAL)
            return Categories((texts[:, None] == values).argmax(axis=1), values)

        return cls(
            logs[0],
            {key: np.concatenate([b.numbers[key] for b in batches]) for key in batches[0].numbers},
            {key: whole([b.categories[key] for b in batches]) for key in batches[0].categories},
            whole([batch.labels for batch in batches]),
            whole([batch.attacks for batch in batches]).codes,
            [sum(map(len, own)) for own in by_log],
        )

    def distinct(self) -> Array:
        """Return the first of each set of equal rows."""
        codes = [each.codes for each in self.categories.values()]
        rows = np.column_stack([*self.numbers.values(), *codes, self.attacks])
        return np.sort(np.unique(rows.view(f"V{rows[0].nbytes}"), return_index=True)[1])

    def part(self, rows: Array, *, labelled: bool = True) -> Log:
        """Return some rows as a log."""
        numbers = {name: column[rows] for name, column in self.numbers.items()}
        categories = {name: column[rows] for name, column in self.categories.items()}
        labels = self.labels[rows].renamed(str if labelled else lambda _: MISSING)
        return flows.replay(self.log, [Batch(rows + 1, numbers, categories, {}, labels)])

    def encoded(self, train: Array) -> Array:
        """Return every row by log1p, min-max over the training rows, and one-hot."""
        logs = np.log1p(np.column_stack(list(self.numbers.values())))
        scaled = (logs - logs[train].min(axis=0)) / np.ptp(logs[train], axis=0).clip(1e-9)
        hot = [c.codes[:, None] == np.unique(c.codes[train]) for c in self.categories.values()]
        return np.hstack([scaled, *hot], dtype=np.float32)


Entrant = Callable[[Table, Array, Array, float | None, int], Answers]


def ours(**options: Any) -> Entrant:
    def run(table: Table, train: Array, test: Array, rate: float | None, seed: int) -> Answers:
        model, _ = flows.train(table.part(train), false_alarms=rate or 0.01, seed=seed, **options)
        verdicts = next(flows.score(model, table.part(test))).verdicts
        attacks = map(table.labels.values.index, model.settings.classes[1:])
        codes = np.array([0, *attacks, -1])
        return codes[verdicts.best_classes], verdicts.labels > 0, codes[verdicts.labels]

    return run


def peer(name: str) -> Entrant:
    """With a rate, a fifth of the normal rows set the threshold. Without, it trains on all."""

    def run(table: Table, train: Array, test: Array, rate: float | None, seed: int) -> Answers:
        rows, classes = table.encoded(train), table.labels.codes
        is_held = np.random.default_rng(seed).random(len(train)) < _HELD_SHARE * bool(rate)
        is_held &= classes[train] == 0
        if name == "SVC":
            model = SVC(C=100)
        else:
            # Its defaults collapse on KDD's rare classes.
            model = importlib.import_module("lightgbm").LGBMClassifier(
                reg_lambda=1, class_weight="balanced", n_jobs=1, verbose=-1, random_state=seed
            )
        model.fit(rows[train[~is_held]], classes[train[~is_held]])
        best = model.predict(rows[test])
        if not rate or name == "SVC":
            return best, best > 0, best
        chances = model.predict_proba(rows[test])
        bar = np.quantile(model.predict_proba(rows[train[is_held]])[:, 0], rate)
        is_alert = chances[:, 0] < bar
        return best, is_alert, model.classes_[(1 + chances[:, 1:].argmax(axis=1)) * is_alert]

    return run


def _race(
    title: str,
    entrants: dict[str, Entrant],
    table: Table,
    splits: Sequence[tuple[Array, Array, int]],
    rate: float | None,
) -> None:
    def trial(run: Entrant, train: Array, test: Array, seed: int) -> list[float]:
        best, is_alert, labels = run(table, train, test, rate, seed)
        truths = table.labels.codes[test]
        figures = [np.mean(best == truths), f1_score(truths, best, average="macro")]
        if rate:
            figures += [np.mean(is_alert == (truths > 0)), is_alert[truths > 0].mean()]
            figures += [is_alert[truths == 0].mean(), np.mean(labels == truths)]
        return figures

    def lines() -> Iterator[tuple[str, ...]]:
        for name, run in entrants.items():
            accuracy, macro_f1, *shares = np.mean([trial(run, *each) for each in splits], axis=0)
            yield name, f"{accuracy:.3%}", f"{macro_f1:.3f}", *(f"{each:.2%}" for each in shares)

    after = ("Binary accuracy", "Detected", "False positives", "Named rightly") * bool(rate)
    print_table((title, "Accuracy before the threshold", "Macro-F1", *after), lines())


def _halves(rng: random.Random, rows: Array, n_splits: int) -> list[tuple[Array, Array, int]]:
    seeds = [rng.getrandbits(32) for _ in range(n_splits)]
    orders = [np.random.default_rng(seed).permutation(rows) for seed in seeds]
    return [(own[::2], own[1::2], seed) for own, seed in zip(orders, seeds, strict=True)]


def flows_kdd(rng: random.Random, data: Path, _: int) -> None:
    """KDD 99's 10% file: distinct rows, five classes, half for testing, the mean of five splits."""
    table = Table.read(data / KDD)
    entrants = {"flows": ours(), "LightGBM": peer("LightGBM"), "SVC": peer("SVC")}
    rows = table.distinct()
    _race(f"KDD, {len(rows):,} rows", entrants, table, _halves(rng, rows, _SPLITS), None)


def flows_nsl(rng: random.Random, data: Path, _: int) -> None:
    """NSL-KDD from Train+ to Test+, which has new attacks and other normal traffic, at 2%."""
    table = Table.read(*(data / name for name in NSL))
    train, test = np.split(np.arange(sum(table.sizes)), table.sizes[:1])
    splits = [(train, test, rng.getrandbits(32)) for _ in range(3)]
    entrants = {"flows": ours(), "LightGBM": peer("LightGBM")}
    _race("NSL-KDD, three seeds", entrants, table, splits, 0.02)
    entrants = {"flows, granular": ours(classifier="granular"), "SVC, no threshold": peer("SVC")}
    _race("NSL-KDD, one seed", entrants, table, splits[:1], 0.02)


def flows_unlabelled(rng: random.Random, data: Path, _: int) -> None:
    """NSL-KDD at 2%: training with no labels, and calibrating on a tenth of Test+'s normal rows."""
    table, generator = (
        Table.read(*(data / name for name in NSL)),
        np.random.default_rng(rng.getrandbits(32)),
    )
    train, test = map(generator.permutation, np.split(np.arange(sum(table.sizes)), table.sizes[:1]))
    is_normal = table.labels.codes == 0
    normal, attacks = train[is_normal[train]], train[~is_normal[train]]
    own, rest = np.split(test, [len(test) // 10])

    def lines() -> Iterator[tuple[str, ...]]:
        for share in (None, 0, 0.01, 0.05):
            rows = train if share is None else np.r_[normal, attacks[: round(share * len(normal))]]
            model, _ = flows.train(table.part(rows, labelled=share is None), false_alarms=0.02)
            calibrated, _ = flows.calibrate(model, table.part(own))
            figures = [
                flows.evaluate(each, table.part(rest)).binary for each in (model, calibrated)
            ]
            name = "Labelled" if share is None else f"No labels, {share:.0%} attacks"
            keys = ("detection_rate", "false_positive_rate")
            yield name, *(f"{each[key]:.1%}" for each in figures for key in keys)

    header = ("Detected", "False positives")
    print_table(("Training", *header, *(f"{each}, calibrated" for each in header)), lines())


def flows_unsw(rng: random.Random, data: Path, _: int) -> None:
    """UNSW-NB15, half for testing, the mean of three splits, at 1%."""
    table = Table.read(data / UNSW)
    splits = _halves(rng, np.arange(table.sizes[0]), 3)
    entrants = {"flows": ours(), "LightGBM": peer("LightGBM")}
    _race(f"UNSW-NB15, {len(table.labels.values)} classes", entrants, table, splits, 0.01)


def _write_kdd(source: Path, path: Path, n_rows: int) -> None:
    """Repeat Train+ with other durations each time, so that the rows stay distinct."""
    rests = [line.partition(b",")[2] for line in gzip.decompress(source.read_bytes()).splitlines()]
    with path.open("wb") as stream:
        for turn, start in enumerate(range(0, n_rows, len(rests))):
            stream.writelines(b"%d,%s\n" % (turn, rest) for rest in rests[: n_rows - start])


def _timed(*arguments: str | Path) -> tuple[float, str]:
    start = time.perf_counter()
    peak = peak_megabytes([BITSLEUTH[0], "flows", *arguments])
    return time.perf_counter() - start, f"{peak:,.0f}"


def flows_speed(rng: random.Random, data: Path, _: int) -> None:
    """The real command from file to output, start-up included."""

    def lines(folder: Path) -> Iterator[tuple[str, ...]]:
        model, log = folder / "model.npz", folder / "log"
        for layout in ("NSL-KDD", "Zeek"):
            for n_rows in (_SCORED_ROWS // 4, _SCORED_ROWS):
                if layout == "Zeek":
                    attacks = ATTACKS * (n_rows // 5000)
                    log.write_text(conn_log(rng.getrandbits(32), n_rows, attacks, labelled=True))
                else:
                    _write_kdd(data / NSL[0], log, n_rows)
                if n_rows < _SCORED_ROWS:
                    small = folder / "small"
                    small.write_bytes(b"".join(log.read_bytes().splitlines(True)[:40_000]))
                    command = [BITSLEUTH[0], "flows", "train", str(small), "-o", str(model)]
                    subprocess.run(command, check=True, capture_output=True)
                for output in ("--json", "--csv", "--top=20"):
                    seconds, peak = _timed("score", model, log, output)
                    yield layout, f"{n_rows:,}", output, f"{n_rows / seconds:,.0f}", peak

    with tempfile.TemporaryDirectory() as folder:
        print_table(("Log", "Rows", "Output", "Rows a second", "Memory, MB"), lines(Path(folder)))


def flows_scale(_: random.Random, data: Path, __: int) -> None:
    """Training on five million distinct rows."""
    with tempfile.TemporaryDirectory() as name:
        log, model = Path(name, "log"), Path(name, "model.npz")
        _write_kdd(data / NSL[0], log, _TRAINED_ROWS)
        seconds, peak = _timed("train", log, "-o", model)
        flows.FlowModel.load(model)
    print_table(
        ("Rows", "Training, s", "Memory, MB"), [(f"{_TRAINED_ROWS:,}", round(seconds), peak)]
    )
