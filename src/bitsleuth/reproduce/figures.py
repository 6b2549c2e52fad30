"""From what an experiment counted to figures with intervals."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from scipy import stats

from bitsleuth.reproduce.result import Claim, Figure, Unit

CONFIDENCE = 0.95


class Tally(NamedTuple):
    """A share of `n_trials` or, if `interval` is given, any measurement."""

    condition: str
    method: str
    value: float
    n_trials: int
    paper: Claim | None = None
    interval: tuple[float, float] | None = None


@dataclass(frozen=True)
class Sheet:
    """What an experiment yields. `Reproduction` describes the fields."""

    title: str
    procedure: str
    tallies: Sequence[Tally]
    notes: Sequence[str] = ()
    chance: float | None = None
    unit: Unit = "share"

    def figures(self) -> list[Figure]:
        """Return the tallies with their intervals.

        Against chance they are widened by Bonferroni's rule, since among dozens of plain 95%
        intervals some would show a sound cipher leaking.
        """
        n_together = 1 if self.chance is None else len(self.tallies)
        return [self._figure(each, 1 - (1 - CONFIDENCE) / n_together) for each in self.tallies]

    def _figure(self, tally: Tally, confidence: float) -> Figure:
        test = tally.interval or stats.binomtest(
            round(tally.value * tally.n_trials), tally.n_trials
        ).proportion_ci(confidence)
        low, high = (_rounded(each) for each in test)
        return Figure(
            tally.condition,
            tally.method,
            _rounded(tally.value),
            (low, high),
            int(tally.n_trials),
            tally.paper,
            _place(low, high, tally.paper.bounds if tally.paper else None),
            _place(low, high, None if self.chance is None else (self.chance, self.chance)),
        )


def _rounded(value: float) -> float:
    return float(f"{value:.6g}")


def _place(
    low: float, high: float, bounds: tuple[float, float] | None
) -> Literal["below", "overlaps", "above"] | None:
    if bounds is None:
        return None
    return "below" if high < bounds[0] else "above" if low > bounds[1] else "overlaps"


def mean_interval(values: Sequence[float]) -> tuple[float, float]:
    """Return Student's interval for the mean of repeated measurements, none below zero."""
    reach = stats.t.isf((1 - CONFIDENCE) / 2, len(values) - 1) * stats.sem(values)
    return max(float(np.mean(values) - reach), 0.0), float(np.mean(values) + reach)
