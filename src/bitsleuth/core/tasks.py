"""One way to run many tasks, whether this thread, other processes or a Dask cluster does them.

A quick command loads this module, so all that it can do without is imported on use.
"""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import chain
from typing import TYPE_CHECKING, Any, Generic, Literal, NamedTuple, TypeVar

from bitsleuth.core.errors import BitsleuthError
from bitsleuth.core.limits import MIB
from bitsleuth.core.notices import announce

if TYPE_CHECKING:
    from bitsleuth.core.cluster import Cluster

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")

LOST = "ended each worker that took it, perhaps for lack of memory; try it alone, with --jobs 1"

# So much is done before any process is started. It also loads the models, for forks to inherit.
_HEAD_START_SECONDS = 0.1
_HEAD_START_BYTES = 1 * MIB

_may_start_processes = ContextVar("may_start_processes", default=False)
_cluster: ContextVar["Cluster | None"] = ContextVar("cluster", default=None)


class WorkerError(BitsleuthError):
    """A cluster cannot be used, or a task ends every worker that runs it."""


class ElsewhereError(BitsleuthError):
    """A worker raises this to hand a task back to the process that asked for it."""


def note_done_here(source: str, cause: str) -> None:
    """Say why some work is not done on the cluster, once for each cause."""
    if (cluster := current_cluster()) and cause not in cluster.noted:
        cluster.noted.add(cause)
        announce(f"note: {source}: {cause}, so such work is done here and not on the cluster")


def _give_up(task: object) -> Any:
    raise WorkerError("a task", LOST)


class Job(NamedTuple, Generic[Task, Outcome]):
    """What to do with each of many tasks.

    Attributes
    ----------
    work
        It is pickled once, with any model that it holds, and unpickled once by each worker. It
        may run twice if a worker dies, so it writes nothing.
    gains_from
        What speeds it up on one machine: only "processes", if it holds the GIL; "threads"; or
        "either", for threads where processes are not allowed.
    here
        What to call instead in this process, where it may report progress or answer lazily.
    stays
        Whether a task must be done in this process.
    size_bytes
        How much a task reads, which limits how many go to a worker together.
    packed
        Returns a task in the form that another machine needs.
    lost
        Returns the outcome of a task that ends its workers. By default WorkerError is raised.
    """

    work: Callable[[Task], Outcome]
    gains_from: Literal["processes", "threads", "either"] = "processes"
    here: Callable[[Task], Outcome] | None = None
    stays: Callable[[Task], bool] = lambda task: False
    size_bytes: Callable[[Task], int] = lambda task: 0
    packed: Callable[[Task], Task] = lambda task: task
    lost: Callable[[Task], Outcome] = _give_up

    def run(self, tasks: Iterable[Task]) -> Iterator[Outcome]:
        """Yield each outcome once, in order, and raise a task's exception in its turn.

        Only a bounded number of tasks is taken ahead.

        Examples
        --------
        >>> list(Job(len).run(["one", "three"]))
        [3, 5]
        """
        if cluster := current_cluster():
            from bitsleuth.core.parcels import deliver

            return deliver(self, iter(tasks), cluster.crew(self))
        if self.gains_from != "threads" and _may_start_processes.get():
            return self._in_processes(iter(tasks))
        if self.gains_from == "processes":
            return map(self.here or self.work, tasks)
        from bitsleuth.core.parallel import in_threads

        return in_threads(self.here or self.work, tasks)

    def _in_processes(self, tasks: Iterator[Task]) -> Iterator[Outcome]:
        here, deadline = self.here or self.work, time.monotonic() + _HEAD_START_SECONDS
        for task in tasks:
            if time.monotonic() > deadline or self.size_bytes(task) > _HEAD_START_BYTES:
                break
            yield here(task)
        else:
            return
        from bitsleuth.core.parallel import n_cores

        try:
            following = [next(tasks)]
        except StopIteration:
            following = []
        except Exception:
            yield here(task)
            raise
        tasks = chain([task], following, tasks)
        # A lone task is better off here, where it has every core.
        if not following or n_cores() == 1:
            yield from map(here, tasks)
            return
        from bitsleuth.core.parcels import deliver
        from bitsleuth.core.processes import Processes

        yield from deliver(self, tasks, Processes(self, n_cores()))


def current_cluster() -> "Cluster | None":
    """Return the cluster that tasks go to, if there is one."""
    return _cluster.get()


@contextmanager
def on_processes(is_allowed: bool = True) -> Iterator[None]:
    """Let work that holds the GIL start a process for each core, as the commands do.

    As with `multiprocessing`, a script that does so needs ``if __name__ == "__main__"``.
    """
    token = _may_start_processes.set(is_allowed)
    try:
        yield
    finally:
        _may_start_processes.reset(token)


@contextmanager
def on_cluster(address: str) -> Iterator[None]:
    """Run tasks on the workers of a Dask scheduler. docs/scale.md says what that entrusts to them.

    Raises
    ------
    UsageError
        If the address is not on loopback and not TLS. Nothing has then been contacted.
    WorkerError
        If Dask is missing, the scheduler does not answer, or the versions differ.
    """
    from bitsleuth.core.cluster import connect

    with connect(address) as cluster:
        token = _cluster.set(cluster)
        try:
            yield
        finally:
            _cluster.reset(token)
