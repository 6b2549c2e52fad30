"""The answer that `audit` gives. docs/audit.md describes each field."""

from dataclasses import dataclass, field
from typing import Any, Literal

from bitsleuth.core.arrays import Array
from bitsleuth.core.results import NOT_IN_JSON, Result

GAMES = ("plaintexts", "random", "difference", "key-bit")

Verdict = Literal["leak", "no-leak-found", "insufficient-data"]


@dataclass(frozen=True)
class Finding:
    """A proven leak: where it is, and how large."""

    learner: str
    description: str
    evidence_bits: float
    details: dict[str, Any]


@dataclass(frozen=True)
class Effort:
    """How much one learner examined, and the most evidence that it reached."""

    learner: str
    bytes_examined: int
    evidence_bits: float


@dataclass(frozen=True, kw_only=True)
class Audit(Result):
    """Whether a source leaks.

    Attributes
    ----------
    curve
        For each look at the data: the bytes used, and each learner's evidence.
    bias_map
        For each bit position, how many standard deviations it lies from even, as a matrix.
    """

    verdict: Verdict
    summary: str
    game: str
    alpha: float
    required_bits: float
    samples_used: int
    bytes_used: int
    findings: list[Finding]
    smallest_advantage: float | None
    learners: list[Effort]
    notes: list[str]
    seed: int
    curve: list[tuple[int, list[float]]] = field(repr=False, metadata=NOT_IN_JSON)
    bias_map: Array | None = field(repr=False, compare=False, metadata=NOT_IN_JSON)


@dataclass(frozen=True, kw_only=True)
class Targets(Result):
    """The built-in targets, each with a summary."""

    targets: dict[str, str]
