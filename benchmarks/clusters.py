"""A real Dask cluster on loopback, started as a user would start one."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

_START_SECONDS = 90


class LoopbackCluster:
    """A scheduler, and workers of one thread each that nothing restarts."""

    def __init__(self, folder: Path, options: Sequence[str], variables: Mapping[str, str]) -> None:
        self._folder, self._options, self._variables = folder, options, variables
        self.processes: list[subprocess.Popen[bytes]] = []
        self.address = ""

    def _start(self, role: str, *arguments: str, before: str = "") -> "subprocess.Popen[bytes]":
        program = f"{before}\nfrom distributed.cli.dask_{role} import main; main()"
        command = [sys.executable, "-c", program, "--host", "127.0.0.1", "--no-dashboard"]
        # Even with no dashboard there is a page of metrics, by default on every interface.
        command += ["--dashboard-address", "127.0.0.1:0", *self._options, *arguments]
        with self._log(len(self.processes)).open("wb") as log:
            process = subprocess.Popen(
                command,
                cwd=self._folder,
                env={**os.environ, "OMP_NUM_THREADS": "1", **self._variables},
                stdout=log,
                stderr=log,
            )
        self.processes.append(process)
        return process

    def _log(self, number: int) -> Path:
        return self._folder / f"{number}.log"

    def _await(self, process: "subprocess.Popen[bytes]", path: Path, text: str) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while not (path.exists() and text in path.read_text()):
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(self._log(self.processes.index(process)).read_text())
            time.sleep(0.05)

    def start_scheduler(self) -> None:
        """Start it on a free port."""
        path = self._folder / "scheduler.json"
        scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", str(path))
        self._await(scheduler, path, "\n}")
        self.address = json.loads(path.read_text())["address"]

    def add_workers(self, count: int, before: str = "") -> "list[subprocess.Popen[bytes]]":
        """Return the workers once they have joined. Each first runs the code in `before`."""
        arguments = (self.address, "--nthreads", "1", "--no-nanny", "--local-directory", ".")
        workers = [self._start("worker", *arguments, before=before) for _ in range(count)]
        for worker in workers:
            self._await(worker, self._log(self.processes.index(worker)), "Registered to")
        return workers


@contextmanager
def loopback_cluster(
    folder: Path,
    n_workers: int,
    options: Sequence[str] = (),
    variables: Mapping[str, str] | None = None,
) -> Iterator[LoopbackCluster]:
    """Yield a cluster that keeps its files in the new `folder`, and end it afterwards."""
    folder.mkdir()
    cluster = LoopbackCluster(folder, options, variables or {})
    try:
        cluster.start_scheduler()
        cluster.add_workers(n_workers)
        yield cluster
    finally:
        for process in cluster.processes:
            process.kill()
            process.wait()
