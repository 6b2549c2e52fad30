"""Keeping a message's length from giving away its class."""

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from bitsleuth.core.arrays import Array
from bitsleuth.lab.significance import BlindTest
from bitsleuth.lab.splitting import Split

# Only the shortest message of a rank would keep its padding or footer, so all lose their ends.
_KEPT_SHARE = 0.75
# Cutting long messages to a class this many times shorter would leave nothing to tell them by.
_FAR_SHORTER = 8
_AMPLE_BYTES = 2048


def matched_lengths(lengths: Array, classes: Array) -> Array:
    """Return lengths to cut to, so that every class has the same spread of them.

    Each class is sorted by length and shared out among as many ranks as the smallest class has
    samples. All samples of one rank get the shortest length among them.

    >>> matched_lengths(np.array([30, 90, 80, 40]), np.array([0, 0, 1, 1])).tolist()
    [30, 80, 80, 30]
    """
    sizes = np.bincount(classes)
    order = np.lexsort((lengths, classes))
    places = np.empty(len(lengths), np.intp)
    places[order] = np.arange(len(lengths)) - (np.cumsum(sizes) - sizes)[classes[order]]
    ranks = (2 * places + 1) * sizes.min() // (2 * sizes[classes])
    shortest = np.full(sizes.min(), lengths.max())
    np.minimum.at(shortest, ranks, lengths)
    matched: Array = shortest[ranks]
    return matched


def even_lengths(lengths: Array, classes: Array) -> tuple[Array, float]:
    """Return how much of each message to measure, and the most that is of its length.

    Classes are matched with each other, except that far shorter ones are matched apart.
    """
    medians = np.array([np.median(lengths[classes == each]) for each in range(classes.max() + 1)])
    matched, waiting = lengths.copy(), np.ones(len(medians), bool)
    while waiting.any():
        least = medians[waiting].min()
        band = waiting & ((medians <= _FAR_SHORTER * least) | (least >= _AMPLE_BYTES))
        members = band[classes]
        matched[members] = matched_lengths(lengths[members], band.cumsum()[classes[members]] - 1)
        waiting &= ~band
    share = 1.0 if np.array_equal(matched, lengths) else _KEPT_SHARE
    return (matched * share).astype(int), share


def accuracy_from_length(
    lengths: Array, split: Split, test: BlindTest, alpha: float, seed: int
) -> float | None:
    """Return the balanced accuracy that length and padding alone give, if it beats chance."""
    if not np.ptp(lengths):
        return None
    # The tree works in single precision, which ranks survive and large lengths do not.
    ranks = np.unique(lengths, return_inverse=True)[1]
    rows, is_train = np.column_stack([ranks, lengths % 8, lengths % 16]), ~split.is_test
    least_leaf = max(np.bincount(split.classes[is_train]).min() // 20, 2)
    tree = DecisionTreeClassifier(
        min_samples_leaf=least_leaf, class_weight="balanced", random_state=0
    )
    answers = tree.fit(rows[is_train], split.classes[is_train]).predict(rows[split.is_test])
    accuracy = test.accuracy(answers, is_balanced=True)
    # With few keys no score is significant, but a perfect one must still be named.
    return accuracy if accuracy == 1 or test.p_values(answers[None], seed)[0][0] <= alpha else None
