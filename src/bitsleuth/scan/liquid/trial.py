"""Measuring the errors of each liquid and of their vote."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from bitsleuth.core import units
from bitsleuth.core.arrays import Array, as_array
from bitsleuth.core.errors import UsageError
from bitsleuth.core.parallel import in_threads
from bitsleuth.scan.liquid.engine import LiquidEngine
from bitsleuth.scan.liquid.results import Errors, Estimate, TrialResult
from bitsleuth.scan.liquid.streams import compose

# The default stream has the paper's 120 signatures, and its 0.4 Mb of random bits.
DEFAULT_COPIES = 120
DEFAULT_RANDOM_ITEMS = 1000


class Poll(NamedTuple):
    """Each pattern and end that got a vote; `ballots[row, liquid]` says whose."""

    numbers: Array
    ends: Array
    ballots: Array


def poll(
    engine: LiquidEngine, data: bytes, on_progress: Callable[[int], None] | None = None
) -> Poll:
    """Ask every readout of every liquid at every byte. Progress is counted in liquids."""
    n_liquids, n_patterns = len(engine.liquids), len(engine.patterns)
    votes = []
    for numbers, ends in in_threads(partial(engine.votes, data), range(n_liquids)):
        votes.append(ends * n_patterns + numbers)
        if on_progress:
            on_progress(1)
    voted = np.unique(np.concatenate(votes))
    ends, numbers = np.divmod(voted, n_patterns)
    return Poll(numbers, ends, np.column_stack([np.isin(voted, own) for own in votes]))


def binomial_tail(rate: float, n_liquids: int, least: int) -> float:
    """Return the chance that `least` or more independent liquids err together.

    >>> f"{binomial_tail(0.1, 15, 8):.1e}"
    '3.4e-05'
    """
    return sum(
        math.comb(n_liquids, wrong) * rate**wrong * (1 - rate) ** (n_liquids - wrong)
        for wrong in range(least, n_liquids + 1)
    )


class Trial:
    """The paper's test: one stream, passed through every liquid.

    Parameters
    ----------
    items
        Signature numbers from 1, and 0 for 400 random bits. By default, up to 120 signatures
        drawn from the set, among 0.4 Mb of random bits.
    changed
        How many bytes of each copy to replace. By default, the engine's `near`.

    Attributes
    ----------
    stream, poll
        The bytes with their planted copies, and every vote cast.
    """

    def __init__(
        self,
        engine: LiquidEngine,
        items: Sequence[int] | None = None,
        changed: int | None = None,
        seed: int = 0,
        on_progress: Callable[[int], None] | None = None,
    ) -> None:
        if not len(engine.accepted):
            raise UsageError("signatures", "none suits the liquids, so there is nothing to test")
        self.engine, self._seed = engine, seed
        self._changed = engine.near if changed is None else changed
        if items is None:
            rng = np.random.default_rng(abs(seed))
            drawn = rng.permutation(engine.accepted)[:DEFAULT_COPIES] + 1
            items = rng.permutation(np.pad(drawn, (0, DEFAULT_RANDOM_ITEMS))).tolist()
        self.stream = compose(engine.patterns, items, self._changed, seed)
        self.poll = poll(engine, self.stream.data, on_progress)

        is_trained = np.isin(self.stream.numbers, engine.accepted)
        self._planted = self._keys(self.stream.numbers, self.stream.ends)[is_trained]
        self._kinds = self._judge(self.poll.numbers, self.poll.ends)
        self.n_copies = len(self._planted)
        spans = np.array([len(engine.patterns[number]) for number in engine.accepted.tolist()])
        n_places = int(np.maximum(len(self.stream.data) - spans + 1, 0).sum())
        n_unplanted_copies = int((~np.logical_or(*self._kinds)).sum())
        self.n_chances = n_places - self.n_copies - n_unplanted_copies

    def _keys(self, numbers: Array, ends: Array) -> Array:
        keys: Array = ends * len(self.engine.patterns) + numbers
        return keys

    def _judge(self, numbers: Array, ends: Array) -> tuple[Array, Array]:
        """Mark the alarms at planted copies, and the false ones.

        Some are neither, as when one signature holds another.
        """
        is_planted = np.isin(self._keys(numbers, ends), self._planted)
        is_false, data = ~is_planted, as_array(self.stream.data)
        for row in np.flatnonzero(is_false):
            pattern = as_array(self.engine.patterns[numbers[row]])
            n_changed = np.count_nonzero(data[ends[row] - len(pattern) : ends[row]] != pattern)
            is_false[row] = n_changed > self.engine.near
        return is_planted, is_false

    def _errors(self, is_planted: Array, is_false: Array) -> Errors:
        return Errors(self.n_copies - int(is_planted.sum()), int(is_false.sum()))

    def liquid_errors(self, liquid: int) -> Errors:
        """Return the errors of one liquid alone."""
        return self._errors(*(kind[self.poll.ballots[:, liquid]] for kind in self._kinds))

    def vote_errors(self, n_liquids: int) -> Errors:
        """Return the errors of a majority of the first `n_liquids`."""
        is_won = 2 * self.poll.ballots[:, :n_liquids].sum(axis=1) > n_liquids
        return self._errors(*(kind[is_won] for kind in self._kinds))

    def estimate(self, n_liquids: int) -> Estimate:
        """Return the paper's estimate of `vote_errors`, from the liquids' mean error rates."""
        alone = [self.liquid_errors(liquid) for liquid in range(n_liquids)]

        def expected(n_errors: int, n_chances: int, least: int) -> float:
            rate = n_errors / n_liquids / max(n_chances, 1)
            return n_chances * binomial_tail(rate, n_liquids, least)

        # A tie raises no alarm.
        return Estimate(
            expected(sum(each.misses for each in alone), self.n_copies, (n_liquids + 1) // 2),
            expected(sum(each.false_alarms for each in alone), self.n_chances, n_liquids // 2 + 1),
        )

    def result(self, name: str = "<patterns>") -> TrialResult:
        """Return the whole report."""
        engine, n_liquids, notes = self.engine, len(self.engine.liquids), []
        if n_untrained := len(self.stream.numbers) - self.n_copies:
            items = units.count(n_untrained, "planted signature")
            notes.append(f"Not counted, for want of a readout: {items}.")
        if self._changed > engine.near:
            notes.append("The copies have more changes than the readouts were trained to accept.")
        return TrialResult(
            input=name,
            near=engine.near,
            changed=self._changed,
            seed=self._seed,
            stream_bytes=len(self.stream.data),
            n_copies=self.n_copies,
            n_chances=self.n_chances,
            liquids=[self.liquid_errors(liquid) for liquid in range(n_liquids)],
            vote=self.vote_errors(n_liquids),
            estimate=self.estimate(n_liquids),
            gated_vote=self._errors(*self._judge(*engine.find(self.stream.data))),
            notes=notes,
        )
