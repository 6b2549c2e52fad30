"""Worker processes on this machine.

Each has a pipe of its own. The standard pools share one, so a worker that is killed takes every
running task with it, and can leave half a message that the pool waits on for ever.
"""

import gc
import multiprocessing
import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any, cast

from bitsleuth.core.errors import describe_os_error
from bitsleuth.core.limits import MAX_INPUT_BYTES
from bitsleuth.core.parallel import single_threaded_algebra, use_cores
from bitsleuth.core.parcels import Parcel, do_parcel
from bitsleuth.core.tasks import Job, WorkerError, on_processes

# Identifying takes up to seven times an input's size, and what is larger is read in pieces.
_MEMORY_PER_INPUT_BYTE = 8


def _memory_budget() -> float:
    """Return half the machine's memory, in bytes."""
    if not hasattr(os, "sysconf"):
        return float("inf")
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2


def _end_with_parent() -> None:
    cast(BaseProcess, multiprocessing.parent_process()).join()
    os._exit(1)


def _serve(pipe: Connection, work: Callable[[Any], Any]) -> None:
    # Ctrl-C reaches the whole group, and the parent answers for it.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    # The collector would touch, and so copy, every page that a fork shares.
    gc.freeze()
    use_cores(1)
    with on_processes(False), suppress(EOFError, ConnectionError):
        while True:
            pipe.send_bytes(pickle.dumps(do_parcel(work, pipe.recv(), Processes.parcel_seconds)))


class Processes:
    """A crew of up to `n_workers`, each started when it is first needed."""

    parcel_seconds = 0.04

    def __init__(self, job: Job[Any, Any], n_workers: int) -> None:
        self._job, self.n_workers = job, n_workers
        self._processes: dict[Connection, BaseProcess] = {}
        # Each busy worker's parcel, and the memory that it may take.
        self._busy: dict[Connection, tuple[Parcel, int]] = {}
        # Forks inherit this, and so never start BLAS's threads.
        self._one_thread = single_threaded_algebra()

    def _start(self) -> Connection:
        # A fork has every model and kernel already, but is not safe beside other threads.
        may_fork = sys.platform == "linux" and threading.active_count() == 1
        context: Any = multiprocessing.get_context("fork" if may_fork else "spawn")
        try:
            ours, theirs = multiprocessing.Pipe()
            with theirs:
                process = context.Process(target=_serve, args=(theirs, self._job.work), daemon=True)
                process.start()
        except OSError as error:
            cause = f"cannot be started: {describe_os_error(error)}; lower --jobs"
            raise WorkerError("a worker", cause) from error
        self._processes[ours] = process
        return ours

    def _stop(self, pipe: Connection) -> None:
        process = self._processes.pop(pipe)
        process.kill()
        process.join()
        pipe.close()

    def has_room(self) -> bool:
        needed = sum(n_bytes for _, n_bytes in self._busy.values())
        return len(self._busy) < self.n_workers and needed < _memory_budget()

    def send(self, parcel: Parcel) -> None:
        idle = (pipe for pipe in self._processes if pipe not in self._busy)
        pipe = next(idle, None) or self._start()
        largest = min(max(map(self._job.size_bytes, parcel.tasks)), MAX_INPUT_BYTES)
        self._busy[pipe] = parcel, _MEMORY_PER_INPUT_BYTE * largest
        # `receive` finds out that the worker has died.
        with suppress(ConnectionError):
            pipe.send(parcel.tasks)

    def receive(self) -> tuple[Parcel, bytes | None]:
        pipe = cast(Connection, wait(list(self._busy))[0])
        parcel, _ = self._busy.pop(pipe)
        try:
            return parcel, pipe.recv_bytes()
        except (EOFError, OSError):
            self._stop(pipe)
            return parcel, None

    def close(self) -> None:
        for pipe in list(self._processes):
            self._stop(pipe)
        self._one_thread.__exit__(None, None, None)
