"""Kant's two experiments on public data: Ionosphere (section 4.2.2) and letter pairs (4.3.1)."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from sklearn.svm import SVC

from bitsleuth.estimators import FunctionalApproximationClassifier, RPropClassifier
from bitsleuth.models.steps.series import BASES
from bitsleuth.reproduce.figures import Sheet, Tally
from bitsleuth.reproduce.result import Claim
from bitsleuth.reproduce.run import Run
from bitsleuth.reproduce.tables import IONOSPHERE, LETTERS, Labelled

LETTER_PAIRS = ("XY", "OD", "UV", "OQ")

_LETTER_ROWS, _LETTER_TRAINING_ROWS = 750, 500
_RADAR_ROWS, _RADAR_TRAINING_ROWS = 125, (25, 50, 75, 100)
_LETTER_CLAIM = Claim("97.2% to 98.8%", "section 4.3.1", (0.972, 0.988))


def accuracy_after(
    model: Any,
    table: Labelled,
    names: Sequence[str],
    n_each: int,
    seed: int,
    most: int | None = None,
) -> float:
    """Train on `n_each` random rows of each named class, and test on the rest of `most`."""
    rows, labels = table
    rng = np.random.default_rng(seed)
    orders = [rng.permutation(np.flatnonzero(labels == name))[:most] for name in names]
    train, test = (
        np.concatenate([order[part] for order in orders])
        for part in (slice(n_each), slice(n_each, None))
    )
    return float(model.fit(rows[train], labels[train]).score(rows[test], labels[test]))


def ionosphere(run: Run) -> Iterator[Sheet]:
    """Functional approximation, by the Bayes rule and by the paper's own."""
    table, n_splits = run.data.load(IONOSPHERE), run.size(10, 30)
    seeds = [run.seed_of("ionosphere", split) for split in range(n_splits)]

    def tally(task: tuple[int, str, str]) -> Tally:
        n_each, rule, basis = task
        model = FunctionalApproximationClassifier(basis, rule=rule)
        scores = [accuracy_after(model, table, "GB", n_each, seed, _RADAR_ROWS) for seed in seeds]
        method = f"{basis.title()}, {'Bayes' if rule == 'bayes' else rule} rule"
        return Tally(f"{n_each} a class", method, float(np.mean(scores)), 2 * _RADAR_ROWS)

    yield Sheet(
        "Ionosphere, by functional approximation",
        f"{_RADAR_ROWS} rows a class, of which the number shown train and the rest test; "
        f"the mean of {n_splits} splits",
        run.spread(tally, list(product(_RADAR_TRAINING_ROWS, ("bayes", "reference"), BASES))),
        [
            "The paper's figures are in its Table 1, which our copy of the text lacks.",
            "The reference rule is the paper's (section 4.1). It tries only Hermite and Legendre.",
        ],
    )


def letter_pairs(run: Run) -> Iterator[Sheet]:
    """RPROP on the four pairs that the paper calls hardest, beside an SVM."""
    table, n_splits = run.data.load(LETTERS), run.size(10, 30)
    seeds = [run.seed_of("letters", split) for split in range(n_splits)]
    makers: dict[str, Callable[..., Any]] = {
        "RPROP": RPropClassifier,
        "Gaussian SVM": partial(SVC, C=10),
    }

    def tally(task: tuple[str, str]) -> Tally:
        pair, method = task
        make, sizes = makers[method], (_LETTER_TRAINING_ROWS, _LETTER_ROWS)
        scores = [
            accuracy_after(make(random_state=seed), table, pair, sizes[0], seed, sizes[1])
            for seed in seeds
        ]
        claim = _LETTER_CLAIM if method == "RPROP" else None
        return Tally("/".join(pair), method, float(np.mean(scores)), 2 * _LETTER_ROWS, claim)

    yield Sheet(
        "Letter pairs",
        f"{_LETTER_ROWS} rows a letter, of which {_LETTER_TRAINING_ROWS} train and the rest test; "
        f"the mean of {n_splits} splits",
        run.spread(tally, list(product(LETTER_PAIRS, makers))),
    )
