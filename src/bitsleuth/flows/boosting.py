"""Growing boosted trees with scikit-learn, and turning them into a `Forest`."""

from dataclasses import replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from bitsleuth.core.arrays import Array
from bitsleuth.core.errors import BitsleuthError
from bitsleuth.models.forests import EVERY_LEAF, N_CELLS, N_LEAVES, POINT, Forest

N_ROUNDS = 60
# Two classes take one tree a round, and so can afford more rounds.
N_BINARY_ROUNDS = 150
MAX_TREES = 1500
# Of all categories together, which bounds the width of the trees' table.
MAX_TESTED_VALUES = 320

_LEARNING_RATE = 0.15
# Large leaves and a strong penalty keep false alarms down when normal traffic shifts. A table of
# fewer rows gets less of both, in proportion.
_LEAF_ROWS, _L2_PENALTY, _SMOOTHED_ROWS = 40, 20, 16_000
# Free to split on any set of values, trees learn by heart which rare services were only attacked.
_TESTED_VALUES = 16
_N_PROBED_ROWS = 500


def _columns(is_category: Array) -> list[tuple[int, Array]]:
    """Return the trees' columns, each as a field and its value in each cell."""
    every = np.arange(N_CELLS, dtype=np.uint8)
    n_values = np.clip(MAX_TESTED_VALUES // max(is_category.sum(), 1), 1, _TESTED_VALUES)
    flags = [(every == cell).astype(np.uint8) for cell in range(1, n_values + 1)]
    return [
        (field, values)
        for field, own in enumerate(is_category)
        for values in (flags if own else [every])
    ]


def tree_inputs(cells: Array, is_category: Array) -> Array:
    """Return what trees see: a number's cell, and 0 or 1 for a category's commonest values."""
    return np.array([values[cells[:, field]] for field, values in _columns(is_category)]).T


def boost(
    cells: Array,
    is_category: Array,
    classes: Array,
    weights: Array,
    seed: int,
    n_rounds: int | None = None,
) -> Any:
    """Fit a `HistGradientBoostingClassifier` to the `tree_inputs` of rows of cells."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    n_classes, smoothing = classes.max() + 1, min(len(cells) / _SMOOTHED_ROWS, 1)
    n_rounds = n_rounds or (N_ROUNDS if n_classes > 2 else N_BINARY_ROUNDS)
    booster = HistGradientBoostingClassifier(
        max_iter=min(n_rounds, MAX_TREES // n_classes),
        learning_rate=_LEARNING_RATE,
        max_leaf_nodes=N_LEAVES,
        min_samples_leaf=max(round(_LEAF_ROWS * smoothing), 2),
        l2_regularization=max(_L2_PENALTY * smoothing, 1),
        early_stopping=False,
        random_state=seed,
    )
    inputs = tree_inputs(cells, is_category)
    # OpenMP's threads spin while they wait, which made a busy machine five times slower.
    with threadpool_limits(1, "openmp"):
        return booster.fit(inputs, classes, sample_weight=weights / weights.mean())


def forest_of(booster: Any, cells: Array, is_category: Array, classes: Array) -> Forest:
    """Return the same trees as tables, with the counts of the rows that they were fitted to."""
    probe = np.ascontiguousarray(cells[:: 1 + len(cells) // _N_PROBED_ROWS])
    expected = POINT * booster.decision_function(tree_inputs(probe, is_category))
    expected = expected.reshape(len(probe), -1)
    # scikit-learn has no public view of its trees, so any release may change what is read here.
    cause = (
        "has trees that this release cannot read; upgrade bitsleuth, or use --classifier granular"
    )
    try:
        forest = _tabulated(booster, is_category)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise BitsleuthError("scikit-learn", cause) from error
    totals = forest.totals(forest.leaves(probe))[:, -expected.shape[1] :]
    # Each tree's points are rounded.
    if np.abs(totals - expected).max() > forest.points.shape[1]:
        raise BitsleuthError("scikit-learn", cause)
    return _described(forest, cells, classes)


def _tabulated(booster: Any, is_category: Array) -> Forest:
    by_output = list(zip(*booster._predictors, strict=True))
    shape = (len(by_output), len(by_output[0]), N_LEAVES)
    columns = _columns(is_category)
    masks = np.full((len(is_category), N_CELLS, *shape[:2]), EVERY_LEAF, np.uint16)
    values = np.zeros(shape)
    for output, trees in enumerate(by_output):
        for number, tree in enumerate(trees):
            _tabulate(tree, columns, masks[:, :, output, number], values[output, number])
    values[:, 0] += booster._baseline_prediction.reshape(-1, 1)
    return Forest(
        masks.reshape(len(masks), N_CELLS, -1),
        np.rint(POINT * values).astype(np.int32),
        np.empty(0),
        np.empty(0),
    )


def _tabulate(tree: Any, columns: list[tuple[int, Array]], masks: Array, values: Array) -> None:
    nodes = tree.nodes
    ends = np.flatnonzero(nodes["is_leaf"])
    values[: len(ends)] = nodes["value"][ends]
    below = {int(node): 1 << leaf for leaf, node in enumerate(ends)}
    # Children follow their parent.
    for place in np.flatnonzero(nodes["is_leaf"] == 0)[::-1].tolist():
        node = nodes[place]
        field, levels = columns[node["feature_idx"]]
        left, right = below[node["left"]], below[node["right"]]
        goes_left = levels <= node["num_threshold"]
        masks[field] &= (EVERY_LEAF ^ np.where(goes_left, right, left)).astype(np.uint16)
        below[place] = left | right
    # The first field also rules out the leaves that a small tree lacks.
    masks[0] &= below[0]


def _described(forest: Forest, cells: Array, classes: Array) -> Forest:
    """Count the rows in each leaf, and blame the fields that keep most normal rows out of it."""
    n_outputs, n_rounds, _ = shape = forest.points.shape
    leaves = np.ascontiguousarray(forest.leaves(cells).reshape(len(cells), -1).T)
    normal = cells[classes == 0]
    usual = np.array([np.bincount(column, minlength=N_CELLS) for column in normal.T]) + 1e-3
    usual /= usual.sum(axis=1, keepdims=True)
    shares, counts = np.zeros((*shape, len(usual)), np.float32), np.zeros((*shape, 2), np.int32)
    n_classes, offsets = max(n_outputs, 2), classes.astype(np.int16) * N_LEAVES
    for tree, place in enumerate(np.ndindex(n_outputs, n_rounds)):
        rows = np.bincount(offsets + leaves[tree], minlength=n_classes * N_LEAVES)
        rows = rows.reshape(n_classes, N_LEAVES)
        counts[place] = np.column_stack([rows.sum(axis=0), rows[place[0] - n_outputs]])
        passing = np.einsum("lfc,fc->lf", forest.admitted(tree), usual)
        rarity = -np.log(passing.clip(1e-9, 1)).round(6)
        gains = forest.points[place] - np.average(forest.points[place], weights=rows[0])
        shares[place] = gains[:, None] * rarity / (rarity.sum(axis=1, keepdims=True) + 1e-9)
    return replace(forest, shares=shares, counts=counts)
