"""Counts of whole-number scores, from which thresholds and ROC curves come in constant memory."""

import numpy as np

from bitsleuth.core.arrays import Array


class Tally:
    """How many rows had each score. `scores` rise."""

    def __init__(self, scores: Array | None = None, weights: Array | None = None) -> None:
        self.scores: Array = np.empty(0, np.int64)
        self.counts: Array = np.empty(0)
        if scores is not None:
            self.add(scores, weights)

    def add(self, scores: Array, weights: Array | None = None) -> None:
        """Count more rows."""
        counts = np.r_[self.counts, np.ones(len(scores)) if weights is None else weights]
        self.scores, places = np.unique(np.r_[self.scores, scores], return_inverse=True)
        self.counts = np.bincount(places, counts)

    @property
    def total(self) -> int:
        """How many rows were counted."""
        return round(float(self.counts.sum()))

    def share_above(self, thresholds: Array | int) -> Array:
        """Return the share of rows with a higher score."""
        above = np.r_[self.counts[::-1].cumsum()[::-1], 0]
        shares: Array = above[np.searchsorted(self.scores, thresholds, "right")] / above[0]
        return shares

    def threshold(self, rate: float) -> int:
        """Return the lowest score that one more row like these passes with chance at most `rate`.

        With too few rows to promise that, it is their highest.
        """
        allowed = rate * (self.counts.sum() + 1) - 1
        n_above = np.searchsorted(self.counts[::-1].cumsum(), allowed + 1e-9, "right")
        return int(self.scores[::-1][min(n_above, len(self.scores) - 1)])

    def caution(self, rate: float) -> list[str]:
        """Return a note if the rows are too few for the rate to be trusted."""
        if self.total * rate >= 5:
            return []
        wanted = f"; run `flows calibrate` on {round(5 / rate):,} or more" if rate else ""
        return [f"only {self.total:,} normal rows set the threshold, so its rate is rough{wanted}"]
