"""What every learner has in common."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any, Generic, NamedTuple, TypeVar

from bitsleuth.core.arrays import Array

Batch = TypeVar("Batch")


class Evidence(NamedTuple):
    """Evidence in bits, and how to say what it shows: a sentence, and the same as data."""

    bits: float
    explain: Callable[[], tuple[str, dict[str, Any]]]


NO_EVIDENCE = Evidence(-math.inf, lambda: ("", {}))


def best_of(bets: Iterable[Evidence], n_bets: int | None = None) -> Evidence:
    """Return the best of several bets, less the price of having shared the stake among them."""
    placed = list(bets)
    best = max(placed, key=lambda each: each.bits, default=NO_EVIDENCE)
    return best._replace(bits=best.bits - math.log2(n_bets or len(placed) or 1))


class Learner(ABC, Generic[Batch]):
    """Takes batches in turn. If the source is sound, its evidence ever reaches b bits with chance
    at most 2**-b.
    """

    name: str
    bytes_examined = 0
    # Whether its findings say where a leak is, and not only that there is one.
    can_locate = True

    @abstractmethod
    def learn(self, batch: Batch) -> None:
        """Score the batch with what is known so far, and then learn from it."""

    @abstractmethod
    def evidence(self, *, is_last: bool) -> Evidence:
        """Return the evidence so far. `is_last` says that no more data will come."""


class BitLearner(Learner[Batch]):
    """The learner of single bits, in whose terms a pass says how much it rules out."""

    @abstractmethod
    def sensitivity(self, required_bits: float) -> tuple[float, str] | None:
        """Return the smallest advantage that it would have seen, and in what."""

    @abstractmethod
    def bias_map(self) -> Array:
        """Return each bit's distance from even, in standard deviations."""
