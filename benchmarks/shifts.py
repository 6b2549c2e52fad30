"""Trials in which both the attacks and the normal traffic differ from those of training.

They choose the design of `flows`, and never read NSL-KDD's Test+. At a 2% budget, a design must

1. raise 1.4% to 2.5% false alarms on familiar normal rows, on average;
2. raise at most 4% on all normal rows on average, and at most 5% in four trials of five.

Of those, the one with the best mean of detection and specificity wins, and within 0.2 points of
that, the one with fewest false alarms. If none meets 2, the one at most 5% in most trials wins.
It must also meet the KDD and UNSW-NB15 targets, and call the theft in examples/logs unknown, which
rules out ignoring novelty.
"""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sklearn.cluster import MiniBatchKMeans

from benchmarks.intrusions import KDD, NSL, UNSW, Table, ours, peer
from benchmarks.tables import print_table
from bitsleuth.core.arrays import Array

BUDGET = 0.02

_TRAINED_ROWS = 20_000
_TESTED_ROWS = 25_000
_N_FOLDS = 4
# The weight in a trial of the normal rows, and of the attacks, whose kind training lacked.
_NEW_NORMAL_SHARE, _NEW_ATTACK_SHARE = 0.1, 0.25


@dataclass
class Trial:
    """Rows to train and test on. The weights of the tested normal rows, and attacks, sum to 1."""

    name: str
    table: Table
    train: Array
    test: Array
    weights: Array
    is_new: Array

    def rates(self, is_alert: Array) -> list[float]:
        """Return the shares of attacks, normal rows and familiar normal rows that are alerts."""
        is_normal = self.table.labels.codes[self.test] == 0
        sides = (~is_normal, is_normal, is_normal & ~self.is_new)
        return [
            float(np.average(is_alert[side], weights=self.weights[side])) if side.any() else np.nan
            for side in sides
        ]


def _by_kind(kinds: Array, share: float) -> Array:
    """Weigh each kind by the root of its size, so that a flood does not hide the others."""
    weights: Array = np.bincount(kinds)[kinds] ** -0.5
    weights *= share / weights.sum()
    return weights


def _left_out(name: str, table: Table, kinds: Array, rng: np.random.Generator) -> Iterator[Trial]:
    """Leave out a quarter of the attack types and of the `kinds` of normal rows at a time."""
    is_normal = table.labels.codes == 0
    kinds, folds = np.where(is_normal, kinds, table.attacks), np.zeros(len(kinds), int)
    for side in (is_normal, ~is_normal):
        # Each fold gets one of every four kinds, in order of size.
        by_size = np.argsort(-np.bincount(kinds[side]), kind="stable")
        turns = np.concatenate([rng.permutation(_N_FOLDS) for _ in by_size])
        folds[side] = turns[np.argsort(by_size)][kinds[side]]
    for fold in range(_N_FOLDS):
        test, rest = np.split(rng.permutation(table.distinct()), [_TESTED_ROWS])
        is_new, weights = folds[test] == fold, np.zeros(len(test))
        for side, share in ((is_normal, _NEW_NORMAL_SHARE), (~is_normal, _NEW_ATTACK_SHARE)):
            for own, weight in ((side[test] & is_new, share), (side[test] & ~is_new, 1 - share)):
                weights[own] = _by_kind(kinds[test][own], weight)
        weights[is_normal[test] & ~is_new] = (1 - _NEW_NORMAL_SHARE) / sum(
            is_normal[test] & ~is_new
        )
        yield Trial(name, table, rest[folds[rest] != fold][:_TRAINED_ROWS], test, weights, is_new)


def _clusters(table: Table, n_clusters: int, rng: np.random.Generator) -> Array:
    normal = np.flatnonzero(table.labels.codes == 0)
    rows = table.encoded(normal)
    means = MiniBatchKMeans(n_clusters, random_state=int(rng.integers(1 << 31))).fit(rows[normal])
    clusters: Array = means.predict(rows)
    return clusters


def _later(name: str, table: Table, train: Array, test: Array, rng: np.random.Generator) -> Trial:
    train, test = rng.permutation(train)[:_TRAINED_ROWS], rng.permutation(test)[:_TESTED_ROWS]
    is_normal = table.labels.codes[test] == 0
    weights = np.full(len(test), 1 / is_normal.sum())
    weights[~is_normal] = _by_kind(table.attacks[test][~is_normal], 1)
    return Trial(name, table, train, test, weights, np.ones(len(test), bool))


def trials(data: Path, rng: np.random.Generator) -> Iterator[Trial]:
    """Yield twenty trials."""
    table = Table.read(data / NSL[0])
    yield from _left_out("Train+, new services", table, table.categories["service"].codes, rng)
    for n_clusters in (16, 64):
        yield from _left_out("Train+, new clusters", table, _clusters(table, n_clusters, rng), rng)
    table = Table.read(data / UNSW)
    yield from _left_out("UNSW-NB15, new clusters", table, _clusters(table, 32, rng), rng)
    table = Table.read(data / KDD)
    rows = table.distinct()
    # Fifths of the normal rows, in the order of the file, with the attacks among them.
    seen = np.cumsum(table.labels.codes[rows] == 0)
    fifths = 5 * seen // (seen[-1] + 1)
    for end in range(1, 5):
        yield _later("KDD, a later period", table, rows[fifths < end], rows[fifths >= end], rng)


def flows_shifts(rng: random.Random, data: Path, _: int) -> None:
    """False alarms at a 2% budget when attack types and kinds of normal traffic are new."""
    entrants = {"flows": ours(), "LightGBM": peer("LightGBM")}
    found: dict[tuple[str, str], list[list[float]]] = {}
    for seed, trial in enumerate(trials(data, np.random.default_rng(rng.getrandbits(32)))):
        for name, run in entrants.items():
            is_alert = run(trial.table, trial.train, trial.test, BUDGET, seed)[1]
            found.setdefault((trial.name, name), []).append(trial.rates(is_alert)[:2])
    print_table(
        ("Trials", "Detector", "Detected", "False positives", "In the worst trial"),
        (
            (*key, *(f"{each:.1%}" for each in (*np.mean(own, axis=0), np.max(own, axis=0)[1])))
            for key, own in found.items()
        ),
    )
