"""Running learners over growing batches until one has proof, or the data ends."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Generic

import numpy as np

from bitsleuth.audit.learners.learner import Batch, BitLearner, Learner
from bitsleuth.audit.result import Audit, Effort, Finding, Verdict
from bitsleuth.core import units
from bitsleuth.core.errors import UsageError
from bitsleuth.core.parallel import single_threaded_algebra

DEFAULT_ALPHA = 0.01
# The budget is shared equally, as if there were always this many learners.
_MOST_LEARNERS = 8


@dataclass(frozen=True)
class Terms:
    """The settings that every audit has."""

    alpha: float = DEFAULT_ALPHA
    seed: int = 0
    on_progress: Callable[[int], object] = lambda bytes_used: None

    def __post_init__(self) -> None:
        if not 1e-12 <= self.alpha <= 0.2:
            raise UsageError("--alpha", "must be from 1e-12 to 0.2")
        if self.seed < 0:
            raise UsageError("--seed", "must be 0 or more")

    @property
    def required_bits(self) -> float:
        """The evidence at which one learner has proof."""
        return math.log2(_MOST_LEARNERS / self.alpha)

    def rng(self, purpose: str) -> np.random.Generator:
        """Return a generator unrelated to any that the source seeded with a small number."""
        return np.random.default_rng([self.seed, *b"bitsleuth audit", *purpose.encode()])


@dataclass
class Session(Generic[Batch]):
    """One audit under way. `others` and `bits` together are at most _MOST_LEARNERS."""

    terms: Terms
    bits: BitLearner[Batch]
    others: Sequence[Learner[Batch]]
    samples_used: int = 0
    bytes_used: int = 0
    findings: dict[str, Finding] = field(default_factory=dict)
    curve: list[tuple[int, list[float]]] = field(default_factory=list)

    @property
    def _learners(self) -> list[Learner[Batch]]:
        return [self.bits, *self.others]

    @property
    def is_located(self) -> bool:
        """Whether a finding says where the leak is."""
        return any(each.can_locate and each.name in self.findings for each in self._learners)

    def feed(self, batch: Batch, n_samples: int, n_bytes: int, *, is_last: bool) -> None:
        """Give every learner the batch, and note the findings of those that now have proof."""
        assert len(self._learners) <= _MOST_LEARNERS
        self.samples_used += n_samples
        self.bytes_used += n_bytes
        levels = []
        for learner in self._learners:
            # The products are small, and BLAS's threads would mostly wait for each other.
            with single_threaded_algebra():
                if n_bytes:
                    learner.learn(batch)
                evidence = learner.evidence(is_last=is_last)
            levels.append(round(max(evidence.bits, 0.0), 1))
            if evidence.bits >= self.terms.required_bits:
                description, details = evidence.explain()
                self.findings[learner.name] = Finding(
                    learner.name, description, levels[-1], details
                )
        self.curve.append((self.bytes_used, levels))
        self.terms.on_progress(self.bytes_used)

    def result(self, name: str, game: str, spent: str, notes: Sequence[str]) -> Audit:
        """Return the verdict. `spent` says in words how much data was used."""
        sensitivity = self.bits.sensitivity(self.terms.required_bits) if self.curve else None
        verdict: Verdict
        if self.findings:
            verdict, sensitivity = "leak", None
            best = max(each.evidence_bits for each in self.findings.values()) - math.log2(
                _MOST_LEARNERS
            )
            summary = f"proven on {spent}; a sound source gets this far {units.odds(best)}"
        elif sensitivity:
            verdict = "no-leak-found"
            summary = (
                f"nothing found in {spent}; an advantage of {100 * sensitivity[0]:.2g}% "
                f"from {sensitivity[1]} would have shown nine times in ten"
            )
        else:
            verdict = "insufficient-data"
            summary = f"{spent} cannot show even a bit that gives everything away; give more data"
        peaks = np.max([levels for _, levels in self.curve] or [[0] * len(self._learners)], axis=0)
        return Audit(
            input=name,
            error=summary if verdict == "insufficient-data" else None,
            verdict=verdict,
            summary=summary,
            game=game,
            alpha=self.terms.alpha,
            required_bits=round(self.terms.required_bits, 1),
            samples_used=self.samples_used,
            bytes_used=self.bytes_used,
            findings=[
                self.findings[each.name] for each in self._learners if each.name in self.findings
            ],
            smallest_advantage=sensitivity[0] if sensitivity else None,
            learners=[
                Effort(each.name, each.bytes_examined, float(peak))
                for each, peak in zip(self._learners, peaks, strict=True)
            ],
            notes=list(notes),
            seed=self.terms.seed,
            curve=self.curve,
            bias_map=self.bits.bias_map() if self.curve else None,
        )
