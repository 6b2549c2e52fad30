"""A blind test's two sides, which share no key and no sample."""

from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from bitsleuth.core.arrays import Array
from bitsleuth.core.errors import InputError

# With five keys in each of two classes, a perfect score comes by chance once in 252 tries.
_MIN_TEST_KEYS = 5


class Split(NamedTuple):
    """Each sample's class, the group that it must stay with, and its side."""

    classes: Array
    groups: Array
    is_test: Array


def first_with_same(values: Iterable[Hashable]) -> Array:
    """Return for each value the place of the first that equals it. None equals nothing."""
    seen: dict[Hashable, int] = {}
    return np.array(
        [at if each is None else seen.setdefault(each, at) for at, each in enumerate(values)]
    )


def joined(*links: Array) -> Array:
    """Number the groups that form when each sample is tied to the one that each link names."""
    n_samples = len(links[0])
    starts, ends = np.tile(np.arange(n_samples), len(links)), np.concatenate(links)
    ties = coo_array((np.ones(len(starts)), (starts, ends)), (n_samples, n_samples))
    groups: Array = connected_components(ties, directed=False)[1].astype(np.intp)
    return groups


def split_by_group(
    classes: Array, groups: Array, names: Sequence[str], share: float, seed: int, source: str
) -> Split:
    """Hold out about `share` of each class's groups: at least five, or half of fewer than ten."""
    rng = np.random.default_rng(seed)
    members = [np.unique(groups[classes == number]) for number in range(len(names))]
    is_decided, is_test = np.zeros((2, groups.max() + 1), bool)
    # A group may hold several classes, so those with the least choice go first.
    for number in np.argsort(list(map(len, members)), kind="stable"):
        own = members[number]
        wanted = max(round(share * len(own)), min(_MIN_TEST_KEYS, len(own) // 2))
        free = rng.permutation(own[~is_decided[own]])
        is_test[free[: max(min(wanted, len(own) - 1) - is_test[own].sum(), 0)]] = True
        is_decided[own] = True
        if is_test[own].all() or not is_test[own].any():
            cause = (
                "are under one key, or are copies of each other"
                if len(own) == 1
                else "share their few keys with other classes"
            )
            raise InputError(
                source,
                f"the samples of {names[number]!r} {cause}, so none can be held out; "
                "add samples under other keys",
            )
    return Split(classes, groups, is_test[groups])
