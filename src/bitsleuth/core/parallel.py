"""Spreading work over the cores."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")

_TASKS_AHEAD = 6
# A library reads one of these as it loads. Arrow reads the first.
_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)

_jobs: int | None = None
_limits = ExitStack()
# Other workers have the other cores.
is_worker = ContextVar("is_worker", default=False)


def use_cores(jobs: int | None) -> None:
    """Spread all later work of this process over `jobs` cores or, with None, over them all.

    The threads of BLAS, OpenMP and Arrow are held to that number too, unless they are fewer.
    """
    global _jobs
    _jobs = jobs
    _limits.close()
    if not jobs:
        return
    for name in _THREAD_VARIABLES:
        earlier = os.environ.get(name)
        if earlier is None:
            _limits.callback(os.environ.pop, name, None)
        else:
            _limits.callback(os.environ.__setitem__, name, earlier)
        asked = earlier or os.environ.get(_THREAD_VARIABLES[0], "")
        os.environ[name] = str(min(jobs, int(asked) or jobs) if asked.isdecimal() else jobs)
    for library in ThreadpoolController().lib_controllers:
        if library.num_threads > jobs:
            _limits.callback(library.set_num_threads, library.num_threads)
            library.set_num_threads(jobs)
    if (arrow := sys.modules.get("pyarrow")) and arrow.cpu_count() > jobs:
        _limits.callback(arrow.set_cpu_count, arrow.cpu_count())
        arrow.set_cpu_count(jobs)


def n_cores() -> int:
    """Return how many cores this process may use."""
    if is_worker.get():
        return 1
    if _jobs:
        return _jobs
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _thread_pools() -> Any:
    return ThreadpoolController()


def single_threaded_algebra() -> AbstractContextManager[object]:
    """Keep BLAS to one thread, while ours have the cores or the products are small."""
    limit: AbstractContextManager[object] = _thread_pools().limit(limits=1, user_api="blas")
    return limit


@contextmanager
def teamwork(parts: Sequence[Callable[[], Outcome]]) -> Iterator[Callable[[], list[Outcome]]]:
    """Yield a function that runs all of `parts` over the cores, for calling many times."""
    size = -(-len(parts) // n_cores())
    own, *others = (parts[start : start + size] for start in range(0, len(parts), size))

    def run_each(share: Sequence[Callable[[], Outcome]]) -> list[Outcome]:
        return [part() for part in share]

    def run_all() -> list[Outcome]:
        running = [pool.submit(run_each, share) for share in others]
        return run_each(own) + [outcome for share in running for outcome in share.result()]

    with ThreadPoolExecutor(len(others) or 1) as pool:
        yield run_all


def in_order(
    work: Callable[[Task], Outcome],
    tasks: Iterable[Task],
    jobs: int,
    is_quick: Callable[[Task], bool] = lambda task: False,
) -> Iterator[Outcome]:
    """Yield the outcomes in order. Only a few tasks are taken ahead, so memory stays small.

    A quick task runs in this thread, and all before it are yielded before another is taken.
    """
    if jobs == 1:
        yield from map(work, tasks)
        return
    pool = ThreadPoolExecutor(jobs)
    running: deque[Future[Outcome]] = deque()
    try:
        for task in tasks:
            if is_inline := is_quick(task):
                outcome = work(task)
            else:
                running.append(pool.submit(work, task))
            while len(running) > (0 if is_inline else jobs + _TASKS_AHEAD):
                yield running.popleft().result()
            if is_inline:
                yield outcome
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def in_threads(work: Callable[[Task], Outcome], tasks: Iterable[Task]) -> Iterator[Outcome]:
    """Run tasks that use BLAS on every core, and yield their outcomes in order."""
    with single_threaded_algebra():
        yield from in_order(work, tasks, n_cores())
