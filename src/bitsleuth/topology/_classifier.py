"""The paper's pipeline for telling encrypted bits apart (its section 3)."""

from itertools import product
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from bitsleuth.core.arrays import Array
from bitsleuth.topology._base import StackEstimator, read_count, read_images
from bitsleuth.topology._fused import ImageTopology, Points, read_points

_COMPASS = ((-1, 1), (1, 1), (1, -1), (-1, -1), (0, 1), (1, 0), (0, -1), (-1, 0))
_FINAL_TREES = 100
# The search fits hundreds of forests, and only has to rank them.
_SEARCH_TREES = 15


def _quartile_centers(height: int, width: int) -> list[tuple[int, int]]:
    centers = product(*([side * quarter // 4 for quarter in (1, 2, 3)] for side in (width, height)))
    return list(dict.fromkeys((column, row) for column, row in centers))


class TopologyClassifier(ClassifierMixin, StackEstimator):
    """A forest or tree on the entropies of one height and one radial filtration.

    Every pair of a direction and a centre is scored by cross-validation on the data given to
    `fit`, and the best pair is refitted on all of it. So a test split stays unseen; the paper
    does not say what its search was scored on, nor what its grid was.

    Parameters
    ----------
    classifier
        "forest" (100 trees, and 15 during the search) or "tree".
    directions
        (column, row) pairs to try. By default the eight compass directions.
    centers
        (column, row) pairs to try. By default the nine at the quartiles of the sides.
    cv
        The number of stratified, shuffled folds.
    random_state
        Seeds the folds and the trees.
    n_jobs
        Threads for the topology; by default one a core.

    Attributes
    ----------
    best_direction_, best_center_
        The chosen pair.
    search_scores_
        Balanced accuracy, in shape (directions, centres). The best is biased upwards, being the
        best of many: measure accuracy on other data.
    feature_importances_
        Mean decrease in impurity, in the order of `topology_.get_feature_names_out()`.
    topology_, classifier_
        The fitted steps.

    Examples
    --------
    >>> labels = np.arange(60) % 2
    >>> density = np.where(labels, 0.3, 0.6)[:, None, None]
    >>> images = np.random.default_rng(0).random((60, 20, 20)) < density
    >>> model = TopologyClassifier("tree", random_state=0).fit(images[:40], labels[:40])
    >>> model.score(images[40:], labels[40:])
    1.0
    """

    def __init__(
        self,
        classifier: str = "forest",
        directions: Points | None = None,
        centers: Points | None = None,
        *,
        cv: int = 3,
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.classifier = classifier
        self.directions = directions
        self.centers = centers
        self.cv = cv
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _learner(self, n_trees: int, seed: int) -> Any:
        if self.classifier == "forest":
            return RandomForestClassifier(n_trees, random_state=seed)
        if self.classifier == "tree":
            return DecisionTreeClassifier(random_state=seed)
        raise ValueError("classifier must be 'forest' or 'tree'")

    def _read_labels(self, y: ArrayLike) -> Array:
        labels: Array = column_or_1d(y, warn=True)
        check_classification_targets(labels)
        sizes = np.unique(labels, return_counts=True)[1]
        if len(sizes) < 2 or sizes.min() < read_count(self.cv, "cv", 2):
            raise ValueError(f"y needs two or more classes, with at least cv={self.cv} images each")
        return labels

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Search and learn on binary images X, of shape (images, rows, columns), and labels."""
        images, labels = read_images(X, [2]), self._read_labels(y)
        check_consistent_length(images, labels)
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        learner = self._learner(_SEARCH_TREES, seed)
        directions = read_points(
            _COMPASS if self.directions is None else self.directions, "directions"
        )
        centers = read_points(
            _quartile_centers(*images.shape[1:]) if self.centers is None else self.centers,
            "centers",
        )
        if not directions or not centers:
            raise ValueError("the search needs at least one direction and one centre")

        # An image's features depend on no other image, so all folds can share them.
        heights = [ImageTopology([d], [], self.n_jobs).fit_transform(images) for d in directions]
        radials = [ImageTopology([], [c], self.n_jobs).fit_transform(images) for c in centers]
        folds = StratifiedKFold(self.cv, shuffle=True, random_state=seed)
        scores = [
            cross_val_score(learner, np.hstack(pair), labels, scoring="balanced_accuracy", cv=folds)
            for pair in product(heights, radials)
        ]
        self.search_scores_ = np.mean(scores, axis=1).reshape(len(directions), len(centers))
        row, column = divmod(int(self.search_scores_.argmax()), len(centers))

        self.best_direction_, self.best_center_ = directions[row], centers[column]
        self.topology_ = ImageTopology([directions[row]], [centers[column]], self.n_jobs).fit(
            images
        )
        features = np.hstack([heights[row], radials[column]])
        self.classifier_ = self._learner(_FINAL_TREES, seed).fit(features, labels)
        self.classes_ = self.classifier_.classes_
        self.feature_importances_ = self.classifier_.feature_importances_
        return self

    def predict_proba(self, X: ArrayLike) -> Array:
        """Return shape (images, classes)."""
        check_is_fitted(self)
        shares: Array = self.classifier_.predict_proba(self.topology_.transform(X))
        return shares

    def predict(self, X: ArrayLike) -> Array:
        """Return the best label for each image."""
        best = self.predict_proba(X).argmax(axis=1)
        labels: Array = self.classes_[best]
        return labels
