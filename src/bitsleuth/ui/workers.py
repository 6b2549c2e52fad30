"""The processes that do the work. Ending one is the only sure way to stop a compiled loop."""

import asyncio
import json
import os
import signal
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from bitsleuth.core.limits import MIB
from bitsleuth.ui import wire

# It always has a warm worker waiting, and the others yield the processor to it.
QUICK_PAGE = "identify"


class Worker:
    """One process, which does one page's jobs in turn."""

    def __init__(self, process: asyncio.subprocess.Process) -> None:
        self._process, self.is_busy = process, False

    @property
    def is_ready(self) -> bool:
        """Whether it can take a job."""
        return not self.is_busy and self._process.returncode is None

    async def answer(self, job: dict[str, Any]) -> AsyncIterator[bytes]:
        """Yield the messages that answer `job`, in pieces."""
        orders, answers = self._process.stdin, self._process.stdout
        assert orders and answers
        self.is_busy = True
        orders.write(json.dumps(job).encode() + b"\n")
        n_left = 0
        try:
            while (piece := await answers.readexactly(wire.LENGTH.size)) != wire.END:
                (n_left,) = wire.LENGTH.unpack(piece)
                while n_left:
                    size = min(n_left, MIB)
                    yield piece + await answers.readexactly(size)
                    piece, n_left = b"", n_left - size
        except asyncio.IncompleteReadError:
            if not n_left:
                cause = "The work stopped short: it ran out of memory, or the workbench is closing."
                yield wire.event("error", text=cause) + wire.END
            return
        self.is_busy = False
        yield wire.END

    async def stop(self) -> None:
        """End the process, and any that it started."""
        if self._process.returncode is None:
            with suppress(ProcessLookupError):
                if sys.platform == "win32":
                    self._process.kill()
                else:
                    os.killpg(self._process.pid, signal.SIGKILL)
        # A pipe with unread bytes would keep the process from counting as ended.
        if self._process.stdout:
            with suppress(RuntimeError):  # A job is still reading it.
                await self._process.stdout.read()
        await self._process.wait()


class Workers:
    """Lends each job a process of its own, and keeps one warm for each page that was used."""

    def __init__(self, folder: Path, jobs: int | None) -> None:
        self._folder, self._jobs = folder, jobs
        self._idle: dict[str, Worker] = {}
        self._all: set[Worker] = set()
        self._is_closed = False

    async def _start(self, page: str) -> Worker:
        process = await asyncio.create_subprocess_exec(
            # -P keeps the current folder, which may hold anything, off the import path.
            *(sys.executable, "-P", "-m", "bitsleuth.ui.worker"),
            *(page, str(self._folder), str(self._jobs or 0)),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            # Ctrl-C is for the server, and a cancelled job takes its children with it.
            process_group=0,
        )
        self._all.add(worker := Worker(process))
        return worker

    async def _take_back(self, page: str, worker: Worker) -> None:
        if not worker.is_ready or self._idle.setdefault(page, worker) is not worker:
            self._all.discard(worker)
            await worker.stop()

    async def warm(self) -> None:
        """Have a worker waiting for the quick page."""
        if QUICK_PAGE not in self._idle and not self._is_closed:
            await self._take_back(QUICK_PAGE, await self._start(QUICK_PAGE))

    @asynccontextmanager
    async def lend(self, page: str) -> AsyncIterator[Worker]:
        """Yield a worker, which is ended if the block leaves its job unfinished."""
        worker = self._idle.pop(page, None)
        if not (worker and worker.is_ready):
            self._all.discard(worker)
            worker = await self._start(page)
        try:
            yield worker
        finally:
            await self._take_back(page, worker)
            if page == QUICK_PAGE:
                await self.warm()

    async def close(self) -> None:
        """End them all."""
        self._is_closed = True
        await asyncio.gather(*(worker.stop() for worker in self._all))
