"""The workers of a dask.distributed scheduler."""

import pickle
import platform
import queue
import re
import secrets
import threading
import time
import warnings
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any

from threadpoolctl import threadpool_limits

from bitsleuth import __version__
from bitsleuth.core.addresses import checked_address
from bitsleuth.core.errors import BitsleuthError, UsageError
from bitsleuth.core.notices import announce
from bitsleuth.core.parcels import Answer, Parcel, do_parcel
from bitsleuth.core.tasks import ElsewhereError, Job, WorkerError

CONNECT_SECONDS = 10
ANSWER_SECONDS = 60
# A cluster that grows on demand, or restarts its only worker, has none for a while.
MAX_SECONDS_WITHOUT_WORKERS = 120

_CHECK_SECONDS = 2
_PARCELS_PER_THREAD = 3
_CONNECTION_LOST = "went away or cancelled the work; check the scheduler, and run this again"
_SAME_VERSION = "install the same on the scheduler and on every worker"

_unpickling = threading.Lock()


def versions() -> str:
    """Return what must be the same on every machine."""
    return f"bitsleuth {__version__} on Python {platform.python_version().rpartition('.')[0]}"


@lru_cache(maxsize=2)
def _unpickled(work: bytes) -> Any:
    function = pickle.loads(work)
    # Dask's own threads have the cores.
    threadpool_limits(1)
    return function


def _do(expected: str, work: bytes, tasks: bytes) -> bytes | str:
    """Run in a worker. One that joined late may have another version, and then names it."""
    import cloudpickle

    if versions() != expected:
        return versions()
    try:
        with _unpickling:
            function = _unpickled(work)
    except ImportError as error:
        lack = ElsewhereError(error.name or "a module", "is not installed on a worker")
        return pickle.dumps(Answer([], lack, 0))
    return bytes(cloudpickle.dumps(do_parcel(function, pickle.loads(tasks), _Crew.parcel_seconds)))


def _one_line(error: BaseException) -> str:
    words = re.sub(r"^in <.*>: ", "", str(error)).split()
    return " ".join(words)[:200] or type(error).__name__


class Cluster:
    """A connection to a scheduler, and what is known of its workers."""

    def __init__(self, client: Any, address: str) -> None:
        self.client, self.address = client, address
        # Each worker's address, once for each of its threads.
        self.threads: list[str] = []
        self.noted: set[str] = set()
        self._checked = self._staffed = time.monotonic()
        self._shared: tuple[bytes, Any] = b"", None

    @contextmanager
    def talking(self) -> Iterator[None]:
        """Turn the many things that Dask raises into one line."""
        try:
            with warnings.catch_warnings(action="ignore"):
                yield
        except BitsleuthError:
            raise
        except ImportError as error:
            raise WorkerError(self.address, f"{_one_line(error)}; {_SAME_VERSION}") from error
        except CancelledError as error:
            raise WorkerError(self.address, _CONNECTION_LOST) from error
        except Exception as error:
            cause = f"the cluster failed: {_one_line(error)}"
            raise WorkerError(self.address, cause) from error

    def check_versions(self) -> None:
        """Raise WorkerError if any part of the cluster has another version, or none."""
        with self.talking():
            found = {self.address: self.client.run_on_scheduler(versions)}
            found |= self.client.run(versions, on_error="return")
        for address, version in found.items():
            # A worker that has just died is no obstacle.
            if version != versions() and not isinstance(version, OSError):
                said = version if isinstance(version, str) else "no bitsleuth that works here"
                raise WorkerError(address, f"has {said}, not {versions()}; {_SAME_VERSION}")

    def check_workers(self, *, is_due: bool = False) -> None:
        """Count the workers now and then, and refuse any that the network could overhear."""
        if not is_due and time.monotonic() - self._checked < _CHECK_SECONDS:
            return
        with self.talking():
            if self.client.status != "running":
                raise WorkerError(self.address, _CONNECTION_LOST)
            workers = self.client.nthreads(callback_timeout=ANSWER_SECONDS)
        for address in workers:
            # A worker inside the scheduler's own process has no socket.
            if not address.startswith("inproc://"):
                try:
                    checked_address(address)
                except UsageError as error:
                    cause = f"has a worker off loopback without TLS, {address}; give it TLS"
                    raise WorkerError(self.address, cause) from error
        most = max(workers.values(), default=0)
        self.threads = [each for at in range(most) for each in workers if at < workers[each]]
        self._checked = time.monotonic()
        if workers:
            self._staffed = self._checked
        elif self._checked - self._staffed > MAX_SECONDS_WITHOUT_WORKERS:
            cause = f"has had no workers for {MAX_SECONDS_WITHOUT_WORKERS} s; start some"
            raise WorkerError(self.address, cause)
        elif not is_due:
            announce(f"{self.address}: has no workers; waiting for some")

    def crew(self, job: Job[Any, Any]) -> "_Crew":
        """Send the job's work, unless it is the same as the last job's."""
        import cloudpickle

        if (work := cloudpickle.dumps(job.work)) != self._shared[0]:
            # Unlike scattered data, a task's result is made again if its worker dies.
            with self.talking():
                key = f"bitsleuth-work-{secrets.token_hex(16)}"
                self._shared = work, self.client.submit(bytes, work, key=key)
        self._staffed = time.monotonic()
        return _Crew(self, job, self._shared[1])


class _Crew:
    """One job's parcels, as Dask tasks."""

    parcel_seconds = 0.3

    def __init__(self, cluster: Cluster, job: Job[Any, Any], work: Any) -> None:
        self._cluster, self._job, self._work = cluster, job, work
        self._name, self._n_sent = f"bitsleuth-{secrets.token_hex(16)}", 0
        self._running: dict[Parcel, Any] = {}
        self._done: queue.SimpleQueue[tuple[Parcel, Any]] = queue.SimpleQueue()

    @property
    def n_workers(self) -> int:
        return len(self._cluster.threads) or 1

    def has_room(self) -> bool:
        return len(self._running) < _PARCELS_PER_THREAD * self.n_workers

    def send(self, parcel: Parcel) -> None:
        import cloudpickle

        tasks = cloudpickle.dumps(list(map(self._job.packed, parcel.tasks)))
        options: dict[str, Any] = {"key": (self._name, self._n_sent), "priority": -self._n_sent}
        # Dask would give all the first parcels to the one worker that has the work.
        if self._n_sent < _PARCELS_PER_THREAD * len(threads := self._cluster.threads):
            options |= {
                "workers": threads[self._n_sent % len(threads)],
                "allow_other_workers": True,
            }
        with self._cluster.talking():
            future = self._cluster.client.submit(_do, versions(), self._work, tasks, **options)
        self._running[parcel], self._n_sent = future, self._n_sent + 1
        # Python would wait at exit for a thread of Dask's that a lost scheduler has left hanging.
        fetching = threading.Thread(target=self._fetch, args=(parcel, future), daemon=True)
        future.add_done_callback(lambda _: fetching.start())

    def _fetch(self, parcel: Parcel, future: Any) -> None:
        try:
            self._done.put((parcel, future.result()))
        except BaseException as error:  # The thread that waits raises it.
            self._done.put((parcel, error))

    def receive(self) -> tuple[Parcel, bytes | None]:
        from distributed import KilledWorker

        while True:
            self._cluster.check_workers()
            try:
                parcel, reply = self._done.get(timeout=_CHECK_SECONDS)
                break
            except queue.Empty:
                continue
        self._running.pop(parcel).release()
        if isinstance(reply, bytes):
            return parcel, reply
        if isinstance(reply, KilledWorker):
            return parcel, None
        if isinstance(reply, str):
            cause = f"has a worker with {reply}, not {versions()}; {_SAME_VERSION}"
            raise WorkerError(self._cluster.address, cause)
        with self._cluster.talking():
            raise reply

    def close(self) -> None:
        for future in self._running.values():
            future.release()


def _client(address: str) -> Any:
    try:
        from distributed import Client, Security
    except ImportError as error:
        cause = "needs Dask; in bitsleuth's folder, run: pip install '.[dask]'"
        raise WorkerError("--scheduler", cause) from error
    try:
        security = Security(require_encryption=address.startswith("tls:"))
        if security.require_encryption and not (security.tls_ca_file and security.tls_client_cert):
            names = "DASK_DISTRIBUTED__COMM__TLS__CA_FILE, ...__CLIENT__CERT and ...__CLIENT__KEY"
            raise WorkerError(address, f"needs certificates; set {names}")
        with warnings.catch_warnings(action="ignore"):
            # All traffic goes by the scheduler, so this process contacts no other address.
            return Client(
                address,
                timeout=CONNECT_SECONDS,
                set_as_default=False,
                security=security,
                direct_to_workers=False,
            )
    except BitsleuthError:
        raise
    except Exception as error:
        remedy = "check the scheduler" + " and the certificates" * address.startswith("tls:")
        cause = f"cannot be reached: {_one_line(error.__cause__ or error)}; {remedy}"
        raise WorkerError(address, cause) from error


@contextmanager
def connect(text: str) -> Iterator[Cluster]:
    """Yield the cluster, once its address, its workers and its versions have passed."""
    address = checked_address(text)
    client = _client(address)
    try:
        cluster = Cluster(client, address)
        cluster.check_workers(is_due=True)
        cluster.check_versions()
        yield cluster
    finally:
        with suppress(TimeoutError, OSError):
            client.close(timeout=CONNECT_SECONDS)
