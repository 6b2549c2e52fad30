"""The answer that `audit nist` gives. docs/nist.md describes each field."""

from dataclasses import dataclass
from typing import Literal

from bitsleuth.audit.result import Verdict
from bitsleuth.core.results import Result

Check = Literal["extreme", "proportion", "uniformity"]


@dataclass(frozen=True)
class Analysis:
    """Section 4.2 of the standard for one statistic, with no correction for how many there are."""

    n_passed: int
    is_proportion_flagged: bool
    histogram: list[int]
    uniformity_p_value: float | None
    is_uniformity_flagged: bool


@dataclass(frozen=True)
class Outcome:
    """One test over all the sequences.

    Attributes
    ----------
    p_values
        For each of `listed_sequences` in turn, one for each of `labels`.
    n_sequences
        How many sequences it applied to. `not_applicable` says why it missed any.
    analyses
        With more than one sequence, one for each of `labels`.
    """

    name: str
    p_values: list[float]
    labels: list[str]
    listed_sequences: list[int]
    n_sequences: int
    not_applicable: str | None
    analyses: list[Analysis]


@dataclass(frozen=True)
class Finding:
    """The strongest evidence from one test. `p_value` allows for everything that was tried."""

    test: str
    label: str
    check: Check
    p_value: float
    description: str


@dataclass(frozen=True, kw_only=True)
class NistResult(Result):
    """The p-values of SP 800-22, and one verdict on them all."""

    verdict: Verdict
    alpha: float
    summary: str
    findings: list[Finding]
    format: str
    bits_used: int
    sequence_bits: int
    n_sequences: int
    leftover_bits: int
    is_budget_spent: bool
    notes: list[str]
    tests: list[Outcome]
