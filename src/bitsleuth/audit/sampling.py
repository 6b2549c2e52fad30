"""Encrypting the rows of one batch as tasks. The challenger still draws every key and plaintext."""

import pickle
import random
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from types import ModuleType
from typing import Any

import numpy as np

from bitsleuth.audit.calling import Calls, Oracle
from bitsleuth.core.arrays import Bytes
from bitsleuth.core.errors import InputError
from bitsleuth.core.parallel import n_cores
from bitsleuth.core.tasks import ElsewhereError, Job, current_cluster, note_done_here

KEEPS_STATE = "keeps state from one answer to the next"

# Threads or machines seldom finish together, so each gets a few shares.
_SHARES_PER_WORKER = 2
_INSTALLED = re.compile(r"[/\\](site|dist)-packages[/\\]")


def _shares(n_rows: int, least_rows: int) -> list[slice]:
    cluster = current_cluster()
    n_shares = _SHARES_PER_WORKER * ((len(cluster.threads) or 1) if cluster else n_cores())
    size = max(-(-n_rows // n_shares), least_rows)
    return [slice(start, start + size) for start in range(0, n_rows or 1, size)]


class InShares:
    """A built-in scheme's `encrypt`, whose answers do not depend on who makes them.

    Parameters
    ----------
    encrypt
        From the number of ciphertexts made before, the keys and the plaintexts, to ciphertexts.
    least_rows
        Fewer than this are not worth handing to another thread.
    """

    def __init__(self, encrypt: Callable[[int, Bytes, Bytes], Bytes], least_rows: int) -> None:
        self._job = Job[tuple[int, Bytes, Bytes], Bytes](lambda task: encrypt(*task), "threads")
        self._least_rows, self._n_made = least_rows, 0

    def __call__(self, keys: Bytes, plaintexts: Bytes) -> Bytes:
        tasks = [
            (self._n_made + rows.start, keys[rows], plaintexts[rows])
            for rows in _shares(len(keys), self._least_rows)
        ]
        self._n_made += len(keys)
        if len(tasks) == 1 and not current_cluster():
            return self._job.work(tasks[0])
        return np.vstack(list(self._job.run(tasks)))


def _own_modules(home: str | None) -> list[ModuleType]:
    """Return the user's modules: the function's, and all that are not installed libraries."""
    return [
        module
        for name, module in list(sys.modules.items())
        if (path := str(getattr(module, "__dict__", {}).get("__file__"))).endswith(".py")
        and name == module.__name__
        and name.partition(".")[0] not in (*sys.stdlib_module_names, "bitsleuth", "__main__")
        and (name == home or not _INSTALLED.search(path))
    ]


def _by_value(function: object, home: str | None) -> bytes | None:
    """Pickle a function with its modules' values, so that workers get its key and today's code."""
    import cloudpickle

    modules = _own_modules(home)
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        return bytes(cloudpickle.dumps(function))
    except Exception:  # Anything may be among a module's values.
        return None
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


@dataclass
class _Copy:
    """An oracle as a worker has it."""

    oracle: Oracle
    function: bytes

    @cached_property
    def _own(self) -> Oracle:
        return replace(self.oracle, function=pickle.loads(self.function))

    def __call__(self, calls: Calls) -> list[Any]:
        try:
            return self._own.call_each(calls)
        except (InputError, ImportError) as error:
            # The fault may lie with the worker. If not, it comes again.
            raise ElsewhereError(self.oracle.name, f"failed on a worker ({error})") from None


def _shared_generators() -> bytes:
    return pickle.dumps((random.getstate(), np.random.get_state()))  # noqa: NPY002


class OnCluster:
    """Calls the user's oracle on a cluster, unless its first answers show that it keeps state.

    Copies of a counter or of a seeded generator would repeat each other's nonces, and so make a
    leak that the scheme does not have.
    """

    def __init__(self, oracle: Oracle) -> None:
        self._oracle, self._is_tried = oracle, False
        self._job: Job[Calls, list[Any]] | None = None

    def __call__(self, calls: Calls) -> list[Any]:
        if self._job:
            shares = (calls[rows] for rows in _shares(len(calls), 1))
            return [answer for answers in self._job.run(shares) for answer in answers]
        return self._oracle.call_each(calls) if self._is_tried else self._first(calls)

    def _first(self, calls: Calls) -> list[Any]:
        oracle, self._is_tried = self._oracle, True
        before, generators = _by_value(oracle.function, oracle.module), _shared_generators()
        answers = oracle.call_each(calls)
        if before is None:
            note_done_here(oracle.name, "uses objects that cannot be sent to a worker")
        elif (
            not oracle.n_arguments
            or generators != _shared_generators()
            or before != _by_value(oracle.function, oracle.module)
        ):
            note_done_here(oracle.name, KEEPS_STATE)
        else:
            self._job = Job(_Copy(replace(oracle, function=bytes), before), here=oracle.call_each)
        return answers
