"""Choosing features by tests of significance (Kant, sections 3.2 and 3.3)."""

import warnings
from collections.abc import Callable
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted

from bitsleuth.core.arrays import Array
from bitsleuth.core.limits import SAMPLES_PER_FEATURE
from bitsleuth.estimators._base import check_choice, check_counts, read_labelled

_AUTOMATIC_FEATURES = 64
_AUTOMATIC_FEATURES_PER_CLASS = 8
_MIN_AUTOMATIC_FEATURES = 4


def _one_sample_t(rows: Array, members: list[Array]) -> list[Array]:
    mean = rows.mean(axis=0)
    return [stats.ttest_1samp(rows[own] - mean, 0).statistic for own in members]


def _two_sample_t(rows: Array, members: list[Array]) -> list[Array]:
    return [stats.ttest_ind(rows[own], rows[~own]).statistic for own in members]


def _anova(rows: Array, members: list[Array]) -> list[Array]:
    return [stats.f_oneway(*(rows[own] for own in members)).statistic]


def _sign(rows: Array, members: list[Array]) -> list[Array]:
    signs = np.sign(rows - np.median(rows, axis=0))
    return [signs[own].sum(axis=0) / np.sqrt(np.abs(signs[own]).sum(axis=0)) for own in members]


def _wilcoxon(rows: Array, members: list[Array]) -> list[Array]:
    gaps = rows - np.median(rows, axis=0)
    return [stats.wilcoxon(gaps[own], method="asymptotic").zstatistic for own in members]


def _mann_whitney(rows: Array, members: list[Array]) -> list[Array]:
    """Rank once, where SciPy's test would rank every sample again for each class."""
    ranks = stats.rankdata(rows, axis=0) - (len(rows) + 1) / 2
    variances = ranks.var(axis=0, ddof=1) / len(rows)
    return [
        ranks[own].sum(axis=0) / np.sqrt(variances * own.sum() * (~own).sum()) for own in members
    ]


# Each gives one statistic a feature: for every class in turn, or for all classes together.
TESTS: dict[str, Callable[[Array, list[Array]], list[Array]]] = {
    "one-sample-t": _one_sample_t,
    "two-sample-t": _two_sample_t,
    "anova": _anova,
    "sign": _sign,
    "wilcoxon": _wilcoxon,
    "mann-whitney": _mann_whitney,
}


class SignificanceSelector(SelectorMixin, BaseEstimator):
    """Keep the features on which a test best tells the classes apart.

    Where a test looks at one class, the classes take turns to pick their best feature, so that
    one distinctive class cannot take them all.

    Parameters
    ----------
    test
        'one-sample-t' tests a class against the mean of all samples, and 'sign' and 'wilcoxon'
        (signed-rank) against their median. 'two-sample-t' and 'mann-whitney' test it against the
        other classes, and 'anova' tests all classes at once.
    k
        The most features to keep. 'auto' is one for every ten samples, as Kant advises, but at
        least 4, and at most 64 or 8 a class.

    Attributes
    ----------
    statistics_
        Shape (classes, features), or (1, features) for 'anova': the size of t, z or F.

    Examples
    --------
    >>> rows = [[5, 0], [6, 1], [6, 8], [5, 9]]
    >>> SignificanceSelector("mann-whitney", k=1).fit(rows, [0, 0, 1, 1]).get_support().tolist()
    [False, True]
    """

    def __init__(self, test: str = "anova", k: int | Literal["auto"] = "auto") -> None:
        self.test = test
        self.k = k

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Test each column of X, of shape (samples, features), against the labels."""
        rows, names, classes = read_labelled(self, X, y)
        check_choice(self, "test", TESTS)
        if self.k == "auto":
            most = max(_AUTOMATIC_FEATURES, _AUTOMATIC_FEATURES_PER_CLASS * len(names))
            k = min(max(len(rows) // SAMPLES_PER_FEATURE, _MIN_AUTOMATIC_FEATURES), most)
        else:
            check_counts(self, "k")
            k = self.k
        members = [classes == number for number in range(len(names))]
        # A feature that is constant within classes divides by zero. That is no fault here.
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            statistics = np.abs(TESTS[self.test](rows, members))
        self.statistics_ = np.nan_to_num(statistics) * (np.ptp(rows, axis=0) > 0)
        picks = np.argsort(-self.statistics_, axis=1, kind="stable").T.ravel()
        self.support_ = np.zeros(rows.shape[1], bool)
        self.support_[list(dict.fromkeys(picks.tolist()))[:k]] = True
        return self

    def _get_support_mask(self) -> Array:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
