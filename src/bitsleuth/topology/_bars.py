"""Bars without padding, and their conversion to and from padded diagrams."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array

from bitsleuth.core.arrays import Array


class Bars(NamedTuple):
    """The bars of one homology dimension, sample after sample."""

    pairs: Array
    """Births and deaths, in shape (bars, 2). Each death is after its birth."""
    counts: Array
    """How many belong to each sample."""

    @classmethod
    def of(cls, samples: Sequence[Array]) -> "Bars":
        return cls(np.concatenate(samples), np.array([len(pairs) for pairs in samples]))

    def split(self) -> list[Array]:
        return np.split(self.pairs, self.counts.cumsum()[:-1])

    def lifetimes(self) -> Array:
        lengths: Array = self.pairs[:, 1] - self.pairs[:, 0]
        return lengths

    def totals(self, values: Array) -> Array:
        """Sum one value a bar over each sample."""
        sums, occupied = np.zeros(len(self.counts)), self.counts > 0
        sums[occupied] = np.add.reduceat(values, (self.counts.cumsum() - self.counts)[occupied])
        return sums

    def entropies(self) -> Array:
        """Return each sample's persistence entropy in bits, or NaN if it has no bars."""
        shares = self.lifetimes()
        shares /= np.repeat(self.totals(shares), self.counts)
        terms = np.log2(np.maximum(shares, np.finfo(float).tiny))
        terms *= shares
        return np.where(self.counts > 0, np.abs(self.totals(terms)), np.nan)


def close(pairs: Array, infinity: float, *, drop_oldest: bool) -> Array:
    """Return one sample's bars with endless ones ending at `infinity`, and empty ones dropped."""
    pairs = np.array(pairs, float).reshape(-1, 2)
    endless = np.flatnonzero(np.isinf(pairs[:, 1]))
    pairs[endless, 1] = infinity
    kept = pairs[:, 0] < pairs[:, 1]
    if drop_oldest and len(endless):
        kept[endless[pairs[endless, 0].argmin()]] = False
    return pairs[kept]


def pad(batches: Sequence[Sequence[Bars]], dimensions: Sequence[int]) -> Array:
    """Return shape (samples, bars, 3) from batches of samples, with one `Bars` a dimension."""
    widths = [max(1, *(b[i].counts.max() for b in batches)) for i in range(len(dimensions))]
    diagrams = np.empty((sum(len(batch[0].counts) for batch in batches), sum(widths), 3))
    for i, block in enumerate(np.split(diagrams, np.cumsum(widths)[:-1], axis=1)):
        least = min((b[i].pairs[:, 0].min() for b in batches if len(b[i].pairs)), default=0.0)
        start = 0
        for pairs, counts in (batch[i] for batch in batches):
            rows, used = block[start : start + len(counts)], np.arange(widths[i]) < counts[:, None]
            rows[..., 0] = rows[..., 1] = least
            rows[..., 2] = dimensions[i]
            rows[..., 0][used], rows[..., 1][used] = pairs.T
            start += len(counts)
    return diagrams


def read_diagrams(X: ArrayLike, *, finite: bool = True) -> Array:
    """Return checked diagrams, of shape (samples, bars, 3)."""
    diagrams: Array = check_array(
        X, dtype=np.float64, ensure_2d=False, allow_nd=True, ensure_all_finite=False
    )
    if diagrams.ndim != 3 or diagrams.shape[2] != 3 or not diagrams.size:
        raise ValueError(f"X has shape {diagrams.shape}, and must be (diagrams, bars, 3)")
    births, deaths, dimensions = np.moveaxis(diagrams, 2, 0)
    if not (np.isfinite(births) & (births <= deaths)).all():
        raise ValueError("X has a bar whose birth is not a finite number at or before its death")
    if finite and np.isinf(deaths).any():
        raise ValueError("X has a bar that never dies: set infinity_values when making diagrams")
    if not (np.isfinite(dimensions) & (dimensions >= 0) & (dimensions == dimensions.round())).all():
        raise ValueError("X has a homology dimension that is not a whole number from 0 up")
    return diagrams


def unpad(diagrams: Array, dimension: int) -> Bars:
    """Return the bars of one dimension."""
    kept = (diagrams[..., 2] == dimension) & (diagrams[..., 0] < diagrams[..., 1])
    return Bars(diagrams[..., :2][kept], kept.sum(axis=1))


def bars_by_dimension(diagram: ArrayLike) -> dict[int, Array]:
    """Return the births and deaths in each dimension of one diagram, without the padding.

    Examples
    --------
    >>> bars = bars_by_dimension([[0, 2, 0], [0, 0, 0], [1, 1, 1]])
    >>> bars[0].tolist(), bars[1].tolist()
    ([[0.0, 2.0]], [])
    """
    triples = np.asarray(diagram)
    if triples.ndim != 2 or triples.shape[1] != 3:
        raise ValueError(f"diagram has shape {triples.shape}, and must be one diagram: (bars, 3)")
    if not len(triples):
        return {}
    diagrams = read_diagrams(triples[None], finite=False)
    return {int(d): unpad(diagrams, d).pairs for d in np.unique(diagrams[..., 2])}
