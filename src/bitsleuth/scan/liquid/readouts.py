"""Training one readout for each signature in each liquid.

A readout is a threshold unit with weights of ±1. Its weighted sum is 256 less twice the number of
neurons that disagree with it, so it is kept as a template and the radius within which it fires.
"""

import numpy as np

from bitsleuth.core.arrays import Array, Bytes
from bitsleuth.kernels.liquids import N_NEURONS
from bitsleuth.scan.liquid.liquids import Liquids

# Unrelated bytes disagree in about 117 neurons, give or take 8.
MAX_RADIUS = N_NEURONS // 3

_VARIANTS = 32
_DEVIATIONS = 2.5


def with_changes(rows: Bytes, n_changes: int, rng: np.random.Generator) -> Bytes:
    """Return a copy in which `n_changes` bytes of each row, at random places, are different."""
    changed, every = rows.copy(), np.arange(len(rows))
    # Floyd's sampling, which takes one draw for each place.
    for last in range(rows.shape[1] - min(n_changes, rows.shape[1]), rows.shape[1]):
        places = rng.integers(0, last + 1, len(rows))
        places[changed[every, places] != rows[every, places]] = last
        changed[every, places] ^= rng.integers(1, 256, len(rows), np.uint8)
    return changed


def _states(liquids: Liquids, rows: Bytes) -> Array:
    """Return the state that each row leaves, in shape (rows, liquids, words)."""
    data, span = rows.ravel(), rows.shape[1]
    ends = np.arange(1, len(rows) + 1) * span
    return np.stack([liquids.packed_states(n, data, ends, span) for n in range(len(liquids))], 1)


def train_readouts(liquids: Liquids, rows: Bytes, near: int) -> tuple[Array, Array, Array]:
    """Return templates, radii, and whether the readouts tell each signature from filler.

    `rows` holds signatures of one length.
    """
    n_rows, span = rows.shape
    templates = _states(liquids, rows)

    def distances(examples: Bytes) -> Array:
        states = _states(liquids, examples).reshape(n_rows, -1, *templates.shape[1:])
        counts: Array = np.bitwise_count(states ^ templates[:, None]).sum(axis=3, dtype=np.int16)
        return counts

    radii = np.zeros(templates.shape[:2], np.int64)
    if near:
        rng = np.random.default_rng(span)
        seen = distances(with_changes(np.repeat(rows, _VARIANTS, axis=0), near, rng))
        # A few variants show one liquid's spread poorly, so the liquids pool theirs.
        spread = np.sqrt(seen.var(axis=1, ddof=1).mean(axis=1, keepdims=True))
        radii = np.ceil(seen.mean(axis=1) + _DEVIATIONS * spread).astype(np.int64)

    # A byte that fills most of a signature is its median.
    filler = np.repeat(np.sort(rows, axis=1)[:, span // 2, None], span, axis=1)
    is_distinct = np.median(radii, axis=1) <= MAX_RADIUS
    for decoys in (filler, np.roll(rows, 1, axis=1)):
        is_distinct &= 2 * (distances(decoys)[:, 0] <= radii).sum(axis=1) <= len(liquids)
    return templates, np.minimum(radii, MAX_RADIUS), is_distinct
