"""The granular paper: UCI sets (section 5.1) and KDD Cup 99 (section 5.2)."""

from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from sklearn.datasets import load_breast_cancer, load_iris, load_wine
from sklearn.dummy import DummyClassifier
from sklearn.metrics import pairwise_distances_argmin
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC

from bitsleuth.core import units
from bitsleuth.core.arrays import Array
from bitsleuth.estimators import GranularClassifier, SimilarityClustering
from bitsleuth.reproduce import tables
from bitsleuth.reproduce.figures import Sheet, Tally
from bitsleuth.reproduce.result import Claim
from bitsleuth.reproduce.run import Run
from bitsleuth.reproduce.tables import KDD, KDD_CLASSES, Labelled

_COUNTS = range(1, 6)
_PENALTIES = (1, 10, 100)
# As many as `GranularClassifier` keeps.
_CONTEXT_CLUSTERS = 2
_QUICK_ROWS = 2000
_SMALL_ROWS = 1000
_PUBLISHED = {
    "ecoli": tables.ECOLI,
    "glass": tables.GLASS,
    "ionosphere": tables.IONOSPHERE,
    "letters": tables.LETTERS,
}
# scikit-learn ships these.
_BUNDLED = {
    "iris": ("UCI Iris", load_iris),
    "wine": ("UCI Wine", load_wine),
    "wdbc": ("UCI Breast Cancer Wisconsin (Diagnostic)", load_breast_cancer),
}
_ECOLI_BAR = 0.9
_ECOLI_CLAIMS = {
    1: Claim("under 90%", "section 5.1 A", (0, _ECOLI_BAR)),
    5: Claim("over 90%", "section 5.1 A", (_ECOLI_BAR, 1)),
}


class Answers(NamedTuple):
    """One model's answers on the test rows of one split."""

    rows: Array
    named: Array
    n_rules: int


# From the training rows, their labels, the test rows, a count and a seed: answers and rules.
Learner = Callable[[Array, Array, Array, int, int], tuple[Array, int]]


def by_rules(train: Array, labels: Array, test: Array, count: int, seed: int) -> tuple[Array, int]:
    """`GranularClassifier` validates on a quarter of its rows: of 80%, the paper's 20%."""
    # The paper has no bound on an SVM's size, and the usual one costs accuracy on Letters.
    model = GranularClassifier(count, max_support_vectors=2 * len(train), random_state=seed)
    return model.fit(train, labels).predict(test), model.n_rules_


def _premises(rows: Array, labels: Array, n_contexts: int, seed: int) -> Array:
    """Return the centres of each context's heaviest clusters, if they are nearest to any row."""
    _, classes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    ranks = np.argsort(np.argsort(-sizes, kind="stable"))
    contexts = np.minimum(ranks[classes], n_contexts - 1)
    clustering = SimilarityClustering(random_state=seed).fit(rows, contexts=contexts)
    own = clustering.cluster_contexts_
    is_heavy = np.arange(len(own)) - np.searchsorted(own, own) < _CONTEXT_CLUSTERS
    centres: Array = clustering.cluster_centers_[is_heavy]
    peopled: Array = centres[np.unique(pairwise_distances_argmin(rows, centres))]
    return peopled


def by_contexts(
    train: Array, labels: Array, test: Array, count: int, seed: int
) -> tuple[Array, int]:
    """Cluster once within `count` contexts, give each cluster an SVM, and validate the penalty.

    `GranularClassifier` always has two contexts, as the paper has elsewhere. Here the commonest
    classes have one each, and the others share the last.
    """
    n_fitted = len(train) * 3 // 4
    fitted, known, unseen = train[:n_fitted], labels[:n_fitted], np.vstack([train[n_fitted:], test])
    centres = _premises(fitted, known, count, seed)
    homes, places = (pairwise_distances_argmin(each, centres) for each in (fitted, unseen))
    named = np.empty((len(_PENALTIES), len(unseen)), labels.dtype)
    for rule, (row, penalty) in product(np.unique(places), zip(named, _PENALTIES, strict=True)):
        own = homes == rule
        model = SVC(C=penalty) if len(set(known[own])) > 1 else DummyClassifier()
        row[places == rule] = model.fit(fitted[own], known[own]).predict(unseen[places == rule])
    validated, tested = np.hsplit(named, [len(train) - n_fitted])
    return tested[(validated == labels[n_fitted:]).sum(axis=1).argmax()], len(centres)


def answers_of(
    run: Run,
    table: Labelled,
    learner: Learner,
    counts: Sequence[int],
    test_share: float,
    n_splits: int,
) -> list[list[Answers]]:
    """Return the answers by count, then by split. Every count meets the same splits."""
    rows, labels = table

    def answer(task: tuple[int, int]) -> Answers:
        seed = run.seed_of("granular", len(rows), task[1])
        order = np.random.default_rng(seed).permutation(len(rows))
        test, train = np.split(order, [round(test_share * len(rows))])
        scaler = MinMaxScaler(copy=False)
        known, unseen = scaler.fit_transform(rows[train]), scaler.transform(rows[test])
        return Answers(test, *learner(known, labels[train], unseen, task[0], seed))

    found = run.spread(answer, list(product(counts, range(n_splits))))
    return [found[start : start + n_splits] for start in range(0, len(found), n_splits)]


def _share(
    splits: Sequence[Answers], wanted: Array, among: Array | None = None
) -> tuple[float, int]:
    """Return how often rows `among` were named as `wanted`, and how many different rows those were.

    A row that several splits test is one trial, since its answers are far from independent.
    """
    rows = np.concatenate([each.rows for each in splits])
    is_hit = np.concatenate([each.named for each in splits]) == wanted[rows]
    counted = np.ones(len(rows), bool) if among is None else among[rows]
    return float(is_hit[counted].mean()), len(np.unique(rows[counted]))


def _rules_reached(found: Sequence[Sequence[Answers]]) -> str:
    return ", ".join(f"{np.mean([each.n_rules for each in splits]):.1f}" for splits in found)


def uci(run: Run, name: str) -> Iterator[Sheet]:
    """Test accuracy at 60/20/20, for one to five rules and for one to five contexts."""
    if name in _BUNDLED:
        title, (rows, labels) = _BUNDLED[name][0], _BUNDLED[name][1](return_X_y=True)
    else:
        title, (rows, labels) = _PUBLISHED[name].title, run.data.load(_PUBLISHED[name])
    notes = []
    if len(rows) > _QUICK_ROWS and not run.is_full:
        notes.append(f"Reduced: {_QUICK_ROWS:,} of its {len(rows):,} rows.")
        kept = np.random.default_rng(run.seed_of(name)).permutation(len(rows))[:_QUICK_ROWS]
        rows, labels = rows[kept], labels[kept]
    n_splits = 1 if len(rows) > _SMALL_ROWS else run.size(20 if name == "ecoli" else 5, 30)
    # There cannot be more contexts than classes.
    contexts = _COUNTS[: len(set(labels))]
    ruled = answers_of(run, (rows, labels), by_rules, _COUNTS, 0.2, n_splits)
    placed = answers_of(run, (rows, labels), by_contexts, contexts, 0.2, n_splits)
    claims = _ECOLI_CLAIMS if name == "ecoli" else {}
    tallies = [
        Tally(str(count), "rules at most", *_share(splits, labels), claims.get(count))
        for count, splits in zip(_COUNTS, ruled, strict=True)
    ]
    tallies += [
        Tally(str(count), "contexts", *_share(splits, labels))
        for count, splits in zip(contexts, placed, strict=True)
    ]
    notes.append(f"Mean rules: {_rules_reached(ruled)}; by contexts: {_rules_reached(placed)}.")
    if name == "ecoli":
        scores = np.array([_share([each], labels)[0] for each in ruled[-1]])
        notes.append(
            f"With five rules, single splits gave {scores.min():.1%} to {scores.max():.1%}, and "
            f"{(scores > _ECOLI_BAR).sum()} of {n_splits} were over {_ECOLI_BAR:.0%}."
        )
    else:
        notes.append("The paper's other sets are in Tables 2 and 3, which our copy lacks.")
    procedure = (
        f"{len(rows):,} rows scaled to 0..1; 60% train, 20% validate and 20% test; "
        f"{units.count(n_splits, 'split')}"
    )
    yield Sheet(title, procedure, tallies, notes)


def kdd(run: Run) -> Iterator[Sheet]:
    """Accuracy for one to five rules, then detection and false positives for each class."""
    (rows, labels), n_splits = run.data.load(KDD), run.size(1, 5)
    found = answers_of(run, (rows, labels), by_rules, _COUNTS, 0.5, n_splits)
    names = [units.count(count, "rule") for count in _COUNTS]
    procedure = (
        f"{len(rows):,} distinct rows (the paper has 145,585) in five classes, by log1p and "
        f"one-hot; half test; {units.count(n_splits, 'split')}"
    )
    trend = {"4 rules": Claim("the best", "section 5.2"), "5 rules": Claim("lower", "section 5.2")}
    yield Sheet(
        "KDD Cup 99: accuracy",
        procedure,
        [
            Tally(name, "all classes", *_share(splits, labels), trend.get(name))
            for name, splits in zip(names, found, strict=True)
        ],
        [f"Mean rules: {_rules_reached(found)}."],
    )
    for title, meaning, is_own in (
        ("detection", "the share of a class's rows that are given its name", True),
        ("false positives", "the share of normal rows that are given a class's name", False),
    ):
        tallies = []
        for (name, splits), attack in product(zip(names, found, strict=True), KDD_CLASSES[1:]):
            among = labels == (attack if is_own else KDD_CLASSES[0])
            if any(among[each.rows].any() for each in splits):
                shares = _share(splits, np.full(len(rows), attack), among)
                tallies.append(Tally(name, attack, *shares))
        note = "The paper's figures are in its Table 5, which our copy of the text lacks."
        yield Sheet(f"KDD Cup 99: {title}", meaning, tallies, [note])
