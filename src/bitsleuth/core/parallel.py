"""Spreading work over the cores."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")

_TASKS_AHEAD = 6


_jobs: int | None = None


def use_cores(jobs: int | None) -> None:
    """Spread all later work of this process over `jobs` cores or, with None, over them all."""
    global _jobs
    _jobs = jobs


def n_cores() -> int:
    """Return how many cores this process may use."""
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
