"""Spreading work over the cores."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")


def n_cores() -> int:
    """Return how many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _thread_pools() -> Any:
    return ThreadpoolController()


def single_threaded_algebra() -> AbstractContextManager[object]:
    """Keep BLAS to one thread, while ours have the cores or the products are small."""
    limit: AbstractContextManager[object] = _thread_pools().limit(limits=1, user_api="blas")
    return limit


def in_threads(work: Callable[[Task], Outcome], tasks: Iterable[Task]) -> Iterator[Outcome]:
    """Yield the outcomes in order. Only a few tasks are taken ahead, so memory stays small."""
    pool = ThreadPoolExecutor(n_cores())
    running: deque[Future[Outcome]] = deque()
    try:
        with single_threaded_algebra():
            for task in tasks:
                running.append(pool.submit(work, task))
                if len(running) > 4 * n_cores():
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
