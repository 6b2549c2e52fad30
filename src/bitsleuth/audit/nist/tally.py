"""What is kept of each test as the sequences go by, in memory that does not grow with them."""

import math

import numpy as np

from bitsleuth.audit.nist.battery import NistTest
from bitsleuth.audit.nist.result import Analysis, Outcome
from bitsleuth.audit.nist.scores import Scores, pearson_tail
from bitsleuth.audit.nist.walks import MIN_CYCLES
from bitsleuth.core import units

# A sequence passes a test, in the standard's sense, at this p-value.
PASS_LEVEL = 0.01
LEVELS = np.array([PASS_LEVEL, *np.arange(1, 10) / 10])
MAX_LISTED_SEQUENCES = 1000
MIN_UNIFORMITY_SEQUENCES = 55
_UNIFORMITY_LEVEL = 0.0001


class Tally:
    """One test's running totals. Arrays have a row for each of its statistics.

    Attributes
    ----------
    n_sequences, n_tried
        How many whole sequences it applied to, and that number with the leftover bits too.
    n_refined_below
        How many of the whole sequences had a refined p-value under each of `LEVELS`.
    lowest, lowest_span
        The least refined p-value, and the first bit and the length of the sequence that had it.
    """

    def __init__(self, test: NistTest) -> None:
        self.test = test
        self.n_sequences = self.n_tried = 0
        self.lowest = np.ones(len(test.labels))
        self.lowest_span = np.zeros((len(test.labels), 2), np.int64)
        self.n_refined_below = np.zeros((len(test.labels), len(LEVELS)), np.int64)
        self._n_standard_below = self.n_refined_below.copy()
        self._listed: dict[int, list[float]] = {}

    def add_extremes(self, scores: Scores, start_bit: int, n_bits: int) -> None:
        """Note the p-values of a sequence of any length."""
        self.n_tried += 1
        self.lowest_span[scores.refined < self.lowest] = start_bit, n_bits
        self.lowest = np.minimum(self.lowest, scores.refined)

    def add_sequence(self, scores: Scores, number: int) -> None:
        """Count a whole sequence, numbered from 1, towards the proportion and uniformity."""
        self.n_sequences += 1
        self.n_refined_below += scores.refined[:, None] < LEVELS
        self._n_standard_below += scores.standard[:, None] < LEVELS
        if number <= MAX_LISTED_SEQUENCES:
            self._listed[number] = scores.standard.tolist()

    def outcome(self, n_sequences: int, sequence_bits: int) -> Outcome:
        """Return the report of this test, given how many sequences there were in all."""
        has_analyses = n_sequences > 1 and self.n_sequences > 0
        return Outcome(
            name=self.test.name,
            p_values=[value for values in self._listed.values() for value in values],
            labels=list(self.test.labels),
            listed_sequences=list(self._listed),
            n_sequences=self.n_sequences,
            not_applicable=self._excuse(n_sequences, sequence_bits),
            analyses=self._analyses() if has_analyses else [],
        )

    def _excuse(self, n_sequences: int, sequence_bits: int) -> str | None:
        if sequence_bits < self.test.min_bits:
            return f"needs a sequence of {self.test.min_bits:,} bits"
        if not n_sequences:
            return "there is no whole sequence"
        if n_sequences == self.n_sequences:
            return None
        where = f" in {units.count(n_sequences - self.n_sequences, 'sequence')}"
        return f"the walk has fewer than {MIN_CYCLES} cycles" + where * (n_sequences > 1)

    def _analyses(self) -> list[Analysis]:
        n = self.n_sequences
        allowed = 3 * math.sqrt(PASS_LEVEL * (1 - PASS_LEVEL) * n)
        analyses = []
        for n_failed, *n_below in self._n_standard_below.tolist():
            histogram = np.diff([0, *n_below, n])
            uniformity = None
            if n >= MIN_UNIFORMITY_SEQUENCES:
                uniformity = float(pearson_tail(histogram, np.full(10, 0.1)))
            analyses.append(
                Analysis(
                    n_passed=n - n_failed,
                    is_proportion_flagged=abs(n_failed - PASS_LEVEL * n) > allowed,
                    histogram=histogram.tolist(),
                    uniformity_p_value=uniformity,
                    is_uniformity_flagged=uniformity is not None and uniformity < _UNIFORMITY_LEVEL,
                )
            )
        return analyses
