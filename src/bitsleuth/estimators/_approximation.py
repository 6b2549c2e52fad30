"""Classification by densities that are sums of special functions (Kant, section 4.1)."""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import gen_batches
from sklearn.utils.metaestimators import available_if

from bitsleuth.core.arrays import Array
from bitsleuth.estimators._base import (
    ChainClassifier,
    check_amounts,
    check_choice,
    check_counts,
    log_priors,
)
from bitsleuth.models.network import softmax
from bitsleuth.models.steps import Chain
from bitsleuth.models.steps.linear import Scale
from bitsleuth.models.steps.series import BASES, References, Series, series_terms

_MAX_AUTOMATIC_JOINT_FEATURES = 3
_BATCH_ROWS = 512
# A wild value would squeeze all the others into one place, so the range ends no further from
# these quantiles than they are from each other.
_BULK = (0.05, 0.95)


class FunctionalApproximationClassifier(ChainClassifier):
    """Estimate each class's density as a series of orthonormal functions.

    A coefficient is the mean of its function over the class's samples. Each feature's range is
    mapped into the basis's domain, and later values outside that range are taken to its edge.

    Parameters
    ----------
    basis
        'hermite', 'legendre', 'laguerre' or 'bessel'.
    n_terms
        Functions a feature, up to 64.
    rule
        'bayes' takes the class with the greatest prior times density. 'reference' is the paper's:
        it takes the class for which that product is nearest to its value at the class's mean.
        That favours the class with the lowest peak, and does badly with many features.
    joint
        Whether to use every product of the features' functions, of which there are
        n_terms ** features. If not, the density is the product of one series a feature. 'auto'
        is joint up to three features.
    floor
        Added to each series after its negative parts are cut off. A flat density is 1.

    Attributes
    ----------
    coefficients_
        Shape (classes, features, n_terms) or, if joint, (classes, 1, n_terms ** features).

    Examples
    --------
    >>> rows, labels = [[0], [1], [2]] * 10, ["outer", "inner", "outer"] * 10
    >>> model = FunctionalApproximationClassifier("legendre").fit(rows, labels)
    >>> model.predict([[0.0], [0.9]]).tolist()
    ['outer', 'inner']
    """

    def __init__(
        self,
        basis: str = "bessel",
        n_terms: int = 8,
        *,
        rule: str = "bayes",
        joint: bool | Literal["auto"] = "auto",
        floor: float = 0.05,
    ) -> None:
        self.basis = basis
        self.n_terms = n_terms
        self.rule = rule
        self.joint = joint
        self.floor = floor

    def _learn(self, rows: Array, classes: Array) -> Chain:
        check_choice(self, "basis", BASES)
        check_choice(self, "rule", ("bayes", "reference"))
        check_choice(self, "joint", (True, False, "auto"))
        check_counts(self, "n_terms")
        check_amounts(self, "floor")
        is_few = rows.shape[1] <= _MAX_AUTOMATIC_JOINT_FEATURES
        form = self.basis, int(self.n_terms), is_few if self.joint == "auto" else bool(self.joint)
        low, high = np.quantile(rows, _BULK, axis=0, method="nearest")
        reaches = np.where(high > low, high - low, np.inf)
        lows = np.maximum(rows.min(axis=0), low - reaches)
        highs = np.minimum(rows.max(axis=0), high + reaches)
        scale = Scale(lows, np.where(highs > lows, highs - lows, 1))
        members = [scale(rows[classes == number]) for number in range(len(self.classes_))]

        def mean_terms(own: Array) -> Any:
            batches = gen_batches(len(own), _BATCH_ROWS)
            return sum(series_terms(own[batch], *form).sum(axis=0) for batch in batches) / len(own)

        self.coefficients_ = np.array([mean_terms(own) for own in members])
        series = Series(*form, self.coefficients_, log_priors(classes), float(self.floor))
        if self.rule == "bayes":
            return scale, series
        at_means = series(np.array([own.mean(axis=0) for own in members]))
        return scale, series, References(at_means.diagonal().copy())

    @available_if(lambda self: self.rule == "bayes")  # type: ignore[untyped-decorator]
    def predict_proba(self, X: ArrayLike) -> Array:
        """Return shape (samples, classes), under the Bayes rule."""
        return softmax(self._scores(X))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = self.rule == "reference"
        return tags
