"""Handing tasks to workers in parcels, and putting the answers back in order."""

import pickle
import time
import traceback
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from bitsleuth.core.errors import BitsleuthError
from bitsleuth.core.limits import MIB
from bitsleuth.core.parallel import is_worker
from bitsleuth.core.tasks import ElsewhereError, Job, Outcome, Task, note_done_here

MAX_PARCEL_TASKS = 1024
MAX_PARCEL_BYTES = 8 * MIB
# Past either of these, workers wait for the answer that holds up the rest.
MAX_PARCELS_AHEAD = 128
MAX_WAITING_BYTES = 256 * MIB

# A parcel that takes this many times too long comes back part done, for others to share.
_PATIENCE = 4


class Answer(NamedTuple):
    """The outcomes of a parcel's first tasks, and what the next one raised, if it did."""

    outcomes: list[Any]
    error: Exception | None
    seconds: float


@dataclass(eq=False)
class Parcel:
    """Consecutive tasks. One that `stays` is done in this process when its turn comes."""

    tasks: Sequence[Any]
    stays: bool = False
    was_lost: bool = False
    answer: Answer | None = None
    answer_bytes: int = 0


class Crew(Protocol):
    """Workers that all have one job's `work`."""

    # Long enough to hide the cost of sending a parcel.
    parcel_seconds: float

    @property
    def n_workers(self) -> int:
        """How many parcels can be worked on at once."""

    def has_room(self) -> bool:
        """Whether to send another parcel now."""

    def send(self, parcel: Parcel) -> None:
        """Have some worker call `do_parcel`."""

    def receive(self) -> tuple[Parcel, bytes | None]:
        """Wait for any parcel's pickled answer, or for None if its worker died."""

    def close(self) -> None:
        """Drop whatever is still running."""


def do_parcel(work: Callable[[Any], Any], tasks: Sequence[Any], parcel_seconds: float) -> Answer:
    """Run in a worker."""
    outcomes, started, token = [], time.monotonic(), is_worker.set(True)
    try:
        for task in tasks:
            outcomes.append(work(task))
            if time.monotonic() - started > _PATIENCE * parcel_seconds:
                break
    except Exception as error:
        if not isinstance(error, BitsleuthError):
            error.add_note("".join(["In a worker:\n", *traceback.format_tb(error.__traceback__)]))
        return Answer(outcomes, error, time.monotonic() - started)
    finally:
        is_worker.reset(token)
    return Answer(outcomes, None, time.monotonic() - started)


class _Round:
    """Every parcel that has been made and not yet yielded, in order."""

    def __init__(self, job: Job[Any, Any], tasks: Iterator[Any], crew: Crew) -> None:
        self.parcels: deque[Parcel] = deque()
        self._job, self._crew, self._new = job, crew, self._made(tasks)
        self._unsent: deque[Parcel] = deque()
        self._n_tasks, self._waiting_bytes = 1, 0

    def _made(self, tasks: Iterator[Any]) -> Iterator[Parcel]:
        some: list[Any] = []
        size_bytes, last = 0, []
        try:
            for task in tasks:
                stays = self._job.stays(task)
                size_bytes += (own := self._job.size_bytes(task))
                if some and (stays or size_bytes > MAX_PARCEL_BYTES):
                    yield Parcel(some)
                    some, size_bytes = [], own
                some.append(task)
                if stays or len(some) >= self._n_tasks:
                    yield Parcel(some, stays)
                    some, size_bytes = [], 0
        except Exception as error:  # The tasks before it still get their answers.
            last = [Parcel([], answer=Answer([], error, 0))]
        yield from [Parcel(some)] * bool(some) + last

    def send_more(self) -> None:
        while self._crew.has_room():
            if self._unsent:
                self._crew.send(self._unsent.popleft())
                continue
            is_far_ahead = len(self.parcels) >= MAX_PARCELS_AHEAD * self._crew.n_workers
            if is_far_ahead or self._waiting_bytes > MAX_WAITING_BYTES:
                return
            if (parcel := next(self._new, None)) is None:
                return
            self.parcels.append(parcel)
            if not (parcel.stays or parcel.answer):
                self._crew.send(parcel)

    def _follow(self, parcel: Parcel, others: list[Parcel]) -> None:
        place = self.parcels.index(parcel)
        for other in reversed(others):
            self.parcels.insert(place + 1, other)
        self._unsent += (other for other in others if not other.stays)

    def receive(self) -> None:
        parcel, pickled = self._crew.receive()
        tasks, parcel.tasks = parcel.tasks, ()
        if pickled is None:
            if parcel.was_lost:
                parcel.answer = Answer([self._job.lost(tasks[0])], None, 0)
            else:
                # Alone, a task that ends its worker takes no other with it.
                parcel.answer = Answer([], None, 0)
                self._follow(parcel, [Parcel([task], was_lost=True) for task in tasks])
            return
        answer: Answer = pickle.loads(pickled)
        parcel.answer, parcel.answer_bytes = answer, len(pickled)
        self._waiting_bytes += len(pickled)
        rest, handed_back = tasks[len(answer.outcomes) :], []
        if isinstance(answer.error, ElsewhereError):
            note_done_here(answer.error.source, answer.error.cause)
            parcel.answer = answer._replace(error=None)
            rest, handed_back = rest[1:], [Parcel(rest[:1], stays=True)]
        elif answer.error:
            return
        fitting = len(answer.outcomes) * self._crew.parcel_seconds / max(answer.seconds, 1e-6)
        self._n_tasks = size = int(max(min(fitting, 4 * self._n_tasks, MAX_PARCEL_TASKS), 1))
        if rest or handed_back:
            pieces = [Parcel(rest[at : at + size]) for at in range(0, len(rest), size)]
            self._follow(parcel, handed_back + pieces)

    def take(self) -> Parcel:
        parcel = self.parcels.popleft()
        self._waiting_bytes -= parcel.answer_bytes
        return parcel


def deliver(job: Job[Task, Outcome], tasks: Iterator[Task], crew: Crew) -> Iterator[Outcome]:
    """Yield the outcomes in order."""
    with closing(crew):
        under_way = _Round(job, tasks, crew)
        while True:
            under_way.send_more()
            if not under_way.parcels:
                return
            if under_way.parcels[0].stays:
                yield from map(job.here or job.work, under_way.take().tasks)
            elif answer := under_way.parcels[0].answer:
                under_way.take()
                yield from answer.outcomes
                if answer.error:
                    raise answer.error
            else:
                under_way.receive()
