"""What every experiment is handed: its size, its seed, the data and a way to show progress."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from bitsleuth.core.parallel import in_threads
from bitsleuth.reproduce.datasets import DataFolder

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
Progress = Callable[[int, int], object]


@dataclass(frozen=True)
class Run:
    """The terms of one call of `reproduce`."""

    is_full: bool = False
    seed: int = 0
    data: DataFolder = field(default_factory=DataFolder)
    on_progress: Progress = lambda done, total: None

    def size(self, quick: Item, full: Item) -> Item:
        """Choose by the form that was asked for."""
        return full if self.is_full else quick

    def seed_of(self, *names: object) -> int:
        """Return the seed of one named part, which no other part or number of cores changes."""
        entropy = [self.seed, zlib.crc32(" ".join(map(str, names)).encode())]
        return int(np.random.SeedSequence(entropy).generate_state(1)[0])

    def each(self, items: Sequence[Item]) -> Iterator[Item]:
        """Yield the items, showing progress."""
        for done, item in enumerate(items):
            self.on_progress(done, len(items))
            yield item

    def spread(self, work: Callable[[Item], Outcome], tasks: Sequence[Item]) -> list[Outcome]:
        """Run the tasks over the cores, showing progress."""
        outcomes = []
        for outcome in in_threads(work, tasks):
            outcomes.append(outcome)
            self.on_progress(len(outcomes), len(tasks))
        return outcomes
