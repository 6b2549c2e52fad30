"""Proposing how to divide a rule's rows: by clusters, or at a threshold."""

import numpy as np
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import gen_batches

from bitsleuth.core.arrays import Array
from bitsleuth.estimators._similarity import find_peaks
from bitsleuth.models.premises import Clusters, Cut, Division

MIN_RULE_ROWS = 10
OVERLAP = 0.2
OVERLAP_ROWS = 150

_FIRST_SAMPLE = 300
_FIRST_CLUSTERS = 8
_CONTEXT_SAMPLE = 100
_CONTEXT_CLUSTERS = 2
_LEAST_SHARE = 0.02
_CLIMBING_STEPS = 15
_CUT_SAMPLE = 4000
_BATCH_ROWS = 1024


def _centres(rows: Array, chosen: Array, size: int, rng: np.random.Generator) -> Array:
    sample = rows[rng.choice(chosen, min(size, len(chosen)), replace=False)].astype(float)
    peaks = find_peaks(sample, np.ones(len(sample)), max_steps=_CLIMBING_STEPS)
    return peaks.centres[: max(1, (peaks.shares >= _LEAST_SHARE).sum())]


def _peopled(centres: Array, rows: Array, chosen: Array) -> Clusters | None:
    """Drop the emptiest cluster until each has enough rows."""
    while len(centres) > 1:
        sizes = np.bincount(Clusters(centres).parts(rows, chosen), minlength=len(centres))
        if sizes.min() >= MIN_RULE_ROWS:
            return Clusters(centres)
        centres = np.delete(centres, sizes.argmin(), axis=0)
    return None


def by_similarity(
    rows: Array, chosen: Array, max_parts: int, rng: np.random.Generator
) -> Clusters | None:
    """The paper's case I: the heaviest clusters of the rows, whatever their classes."""
    centres = _centres(rows, chosen, _FIRST_SAMPLE, rng)
    return _peopled(centres[: min(max_parts, _FIRST_CLUSTERS)], rows, chosen)


def by_context(
    rows: Array, classes: Array, chosen: Array, max_parts: int, rng: np.random.Generator
) -> Clusters | None:
    """The paper's case II, with two contexts: the commonest class, and the others."""
    is_common = classes[chosen] == np.bincount(classes[chosen]).argmax()
    contexts = [each for each in (chosen[is_common], chosen[~is_common]) if len(each)]
    found = [_centres(rows, each, _CONTEXT_SAMPLE, rng) for each in contexts]
    in_turn = [each[n] for n in range(_CONTEXT_CLUSTERS) for each in found if n < len(each)]
    return _peopled(np.array(in_turn[:max_parts]), rows, chosen)


def by_threshold(
    rows: Array, classes: Array, chosen: Array, is_retry: bool, rng: np.random.Generator
) -> Cut | None:
    """The threshold on one feature that tells most about the class. A retry sees fewer features."""
    sample = rng.choice(chosen, min(_CUT_SAMPLE, len(chosen)), replace=False)
    stump = DecisionTreeClassifier(
        criterion="entropy",
        max_depth=1,
        max_features=0.5 if is_retry else None,
        min_samples_leaf=max(MIN_RULE_ROWS, len(sample) // 50),
        random_state=rng.integers(1 << 31),
    )
    # The tree works in single precision, which values near 0 survive best.
    values = rows[sample].astype(float)
    moved = values - values[0]
    spreads = np.abs(moved).max(axis=0)
    moved /= np.where(spreads, spreads, 1)
    tree = stump.fit(moved, classes[sample]).tree_
    if tree.node_count == 1:
        return None
    feature, is_low = int(tree.feature[0]), stump.apply(moved) == tree.children_left[0]
    low, high = values[is_low, feature].max(), values[~is_low, feature].min()
    return Cut(feature, float(min((low + high) / 2, np.nextafter(high, low))))


def _remoteness(division: Division, rows: Array, chosen: Array) -> Array:
    """Return shape (parts, chosen): 0 inside a part, and about 1 in the heart of the next."""
    if isinstance(division, Cut):
        beyond = rows[chosen, division.feature] - np.float64(division.threshold)
        outside: Array = np.maximum([beyond, -beyond], 0) / (beyond.std() or 1)
        return outside
    gaps = ((division.prototypes[:, None] - division.prototypes) ** 2).sum(axis=2) / 2
    gaps[gaps == 0] = 1
    shortfalls = np.empty((division.n_parts, len(chosen)), np.float32)
    for batch in gen_batches(len(chosen), _BATCH_ROWS):
        heights = np.insert(division.heights(rows[chosen[batch]]), 0, 0, axis=0)
        shortfalls[:, batch] = (heights.max(axis=0) - heights) / gaps[:, heights.argmax(axis=0)]
    return shortfalls


def overlapping(division: Division, rows: Array, chosen: Array) -> list[Array]:
    """Return each part's rows with those just over its border, and more if it has few."""
    parts = []
    for remoteness in _remoteness(division, rows, chosen):
        is_near = remoteness <= OVERLAP
        if is_near.sum() < OVERLAP_ROWS:
            is_near[np.argsort(remoteness, kind="stable")[:OVERLAP_ROWS]] = True
        parts.append(chosen[is_near])
    return parts
