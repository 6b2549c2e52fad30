"""The granular classifier: if-then rules with clusters for premises and SVMs for conclusions."""

from itertools import product
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.svm import SVC
from sklearn.utils import check_random_state, gen_batches
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from bitsleuth.core.arrays import Array
from bitsleuth.core.parallel import single_threaded_algebra
from bitsleuth.estimators._base import Seed, check_amounts, check_choice, check_counts
from bitsleuth.estimators._conclusions import Trainer, machine_of
from bitsleuth.estimators._growth import Growth
from bitsleuth.models.granules import Granule, RuleBase

PREMISES = ("clusters", "thresholds")
MAX_CLASSES = 200
MAX_CROSS_VALIDATED_ROWS = 2000

_PENALTIES = (1.0, 10.0, 100.0)
_FOLDS = 5
_TRIAL_ROWS = 1200
# A large table in single precision is never copied whole.
_FLOATS = (np.float64, np.float32)


class GranularClassifier(ClassifierMixin, BaseEstimator):
    """Rules that each cover one region of the input, and decide there with a Gaussian SVM.

    Similarity clustering gives the first rules. The rule with most errors on held-out rows is then
    clustered again with its classes as contexts, and so on. Features are used as given, so put
    them on one scale first. docs/granular.md says what is sampled and what departs from the paper.

    Parameters
    ----------
    max_rules
        The most rules. With 1 this is `SVC(C=C_, gamma=gamma_)`, and as slow to fit.
    premises
        "clusters" sends a row to its nearest prototype, as in the paper. "thresholds" compares
        single features, which reads better.
    C
        The SVMs' penalty. "auto" chooses 1, 10 or 100 by the errors on held-out rows.
    gamma
        The kernel is exp(-gamma * squared distance). "scale" is as in `SVC`.
    max_support_vectors
        A rule takes no more rows once its SVM nears this size, which bounds the time on noisy data.

    Attributes
    ----------
    rule_base_
        The `bitsleuth.models.granules.RuleBase` that predicts. Its class numbers index `classes_`.
    n_rules_, C_, gamma_
        The values reached or chosen.
    sampled_rules_
        The numbers of the rules whose SVM learned from a random sample of their rows.

    Examples
    --------
    >>> rows, labels = [[0], [1], [2]] * 10, ["outer", "inner", "outer"] * 10
    >>> GranularClassifier().fit(rows, labels).predict([[0.1], [0.9]]).tolist()
    ['outer', 'inner']
    """

    def __init__(
        self,
        max_rules: int = 32,
        *,
        premises: str = "clusters",
        C: float | str = "auto",  # noqa: N803
        gamma: float | str = "scale",
        max_support_vectors: int = 1500,
        random_state: Seed = None,
    ) -> None:
        self.max_rules = max_rules
        self.premises = premises
        self.C = C
        self.gamma = gamma
        self.max_support_vectors = max_support_vectors
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn from X, of shape (samples, features), and its labels."""
        check_counts(self, "max_rules", "max_support_vectors")
        check_choice(self, "premises", PREMISES)
        for name, default in (("C", "auto"), ("gamma", "scale")):
            if getattr(self, name) != default:
                check_amounts(self, name)
        rows, labels = validate_data(self, X, y, dtype=_FLOATS, order="C")
        check_classification_targets(labels)
        self.classes_, classes = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("GranularClassifier needs two classes, and y has only one class")
        if len(self.classes_) > MAX_CLASSES:
            raise ValueError(f"y has {len(self.classes_)} classes, and at most {MAX_CLASSES} fit")
        rng = np.random.default_rng(check_random_state(self.random_state).randint(1 << 31))
        with single_threaded_algebra():
            self.gamma_ = _scale(rows) if self.gamma == "scale" else float(self.gamma)
            is_auto = self.C == "auto"
            self.C_ = _best_penalty(rows, classes, self.gamma_, rng) if is_auto else float(self.C)
            trainer = Trainer(rows, classes, self.C_, self.gamma_)
            if self.max_rules == 1:
                self.rule_base_, self.sampled_rules_ = _one_rule(trainer), np.arange(0)
            else:
                growth = Growth(trainer, self.premises, self.max_support_vectors, rng)
                growth.grow(self.max_rules)
                self.rule_base_, self.sampled_rules_ = growth.finish()
        self.n_rules_ = len(self.rule_base_.rules)
        return self

    def _read(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        rows: Array = validate_data(self, X, dtype=_FLOATS, reset=False)
        return rows

    def apply(self, X: ArrayLike) -> Array:
        """Return the number of the rule that covers each row."""
        rows = self._read(X)
        return self.rule_base_.route(rows)

    def predict(self, X: ArrayLike) -> Array:
        """Return the best label for each row."""
        rows = self._read(X)
        labels: Array = self.classes_[self.rule_base_.classify(rows)]
        return labels

    def decision_function(self, X: ArrayLike) -> Array:
        """Return each class's least margin over any other; with two classes, the second's."""
        rows = self._read(X)
        scores = self.rule_base_.decide(rows)[2]
        return scores[:, 1] if scores.shape[1] == 2 else scores


def _scale(rows: Array) -> float:
    """Return `SVC`'s default gamma, without its copy of the table."""
    mean, squares = rows.mean(dtype=np.float64), 0.0
    for batch in gen_batches(len(rows), 1024):
        moved = rows[batch] - mean
        squares += float(np.vdot(moved, moved))
    return len(rows) / squares if squares else 1.0


def _best_penalty(rows: Array, classes: Array, gamma: float, rng: np.random.Generator) -> float:
    """Return the first penalty whose held-out errors are within chance of the least."""
    order = rng.permutation(len(rows))
    if len(rows) <= MAX_CROSS_VALIDATED_ROWS:
        penalties, doubt = _PENALTIES, 1
        order = order[np.argsort(classes[order], kind="stable")]
        folds = [order[start::_FOLDS] for start in range(min(_FOLDS, len(rows)))]
        trials = [(np.setdiff1d(order, held), held) for held in folds]
    else:
        # A sample favours smoother borders than the whole, so a low penalty must win clearly.
        penalties, doubt = _PENALTIES[::-1], 2
        trials = [(order[:_TRIAL_ROWS], order[_TRIAL_ROWS : 4 * _TRIAL_ROWS])]
    errors = np.zeros(len(penalties))
    for (place, penalty), (taught, held) in product(enumerate(penalties), trials):
        trainer = Trainer(rows, classes, penalty, gamma)
        errors[place] += trainer.n_errors(trainer.solve(taught).machine, held)
    return penalties[np.argmax(errors <= errors.min() + doubt * np.sqrt(errors.min() + 1))]


def _one_rule(trainer: Trainer) -> RuleBase:
    svc = SVC(C=trainer.C, gamma=trainer.gamma).fit(trainer.rows, trainer.classes)
    machine, n_rows = machine_of(svc, svc.support_vectors_, trainer.gamma), len(trainer.rows)
    precision = 1 - trainer.n_errors(machine, np.arange(n_rows)) / n_rows
    return RuleBase((Granule(machine, np.bincount(trainer.classes), precision),), (), (precision,))
