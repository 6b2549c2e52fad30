"""The user's function or command, called so that a fault in it becomes one clear error."""

import importlib
import inspect
import os
import queue
import re
import runpy
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np

from bitsleuth.audit.duels import Side
from bitsleuth.audit.pairs import Layout, layout_of
from bitsleuth.core import units
from bitsleuth.core.arrays import Bytes
from bitsleuth.core.errors import InputError, LimitError, UsageError
from bitsleuth.core.limits import MAX_RECORD_BYTES

Calls = Sequence[tuple[bytes, ...]]

# A failure that took this long is a hang, and no refusal of a size.
_SLOW_SECONDS = 0.4
_KEY_NAME = re.compile("key|secret|password|^k$", re.IGNORECASE)


def too_slow(name: str, timeout: float) -> InputError:
    """Return the error for an oracle that hangs."""
    return InputError(name, f"gave no answer in {timeout:g} s; mend it or raise --timeout")


def _one_line(error: BaseException) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())[:300].removesuffix(":")


@dataclass
class Oracle:
    """A function of nothing, of a plaintext, or of a key and a plaintext.

    Attributes
    ----------
    layout
        Set by the first answers, if they are arrays.
    narrows
        Whether an array's unused high bytes are dropped, as they must be if it is to look random.
    module
        The name of the module that the user's function is from.
    """

    name: str
    function: Callable[..., Any]
    n_arguments: int
    timeout: float
    is_slow: bool = False
    layout: Layout | None = None
    narrows: bool = False
    module: str | None = None
    _gives_arrays: bool | None = None

    def call_each(self, calls: Calls) -> list[Any]:
        """Call from a thread that can be left behind, since Python cannot stop one that hangs."""
        answers: list[Any] = []
        ended: queue.SimpleQueue[BaseException | None] = queue.SimpleQueue()
        is_wanted, started = True, time.monotonic()

        def work() -> None:
            nonlocal started
            try:
                for arguments in calls:
                    started = time.monotonic()
                    if is_wanted:
                        answers.append(self._checked(self.function(*arguments)))
            except BaseException as error:  # Even sys.exit() is the oracle's fault.
                ended.put(error)
            else:
                ended.put(None)

        threading.Thread(target=work, daemon=True).start()
        try:
            while (left := started + self.timeout - time.monotonic()) > 0:
                with suppress(queue.Empty):
                    if (error := ended.get(timeout=left)) is None:
                        return answers
                    if isinstance(error, InputError):
                        raise error
                    raise InputError(self.name, f"raised {_one_line(error)}") from error
        finally:
            is_wanted = False
        raise too_slow(self.name, self.timeout)

    def _checked(self, answer: Any) -> Any:
        """Copy the answer, since the oracle may use its buffer again."""
        if not isinstance(answer, bytes | bytearray | memoryview | np.ndarray):
            kind = type(answer).__name__
            raise InputError(self.name, f"returned {kind}; it must return bytes or a NumPy array")
        is_array = isinstance(answer, np.ndarray)
        if self._gives_arrays not in (None, is_array):
            raise InputError(self.name, "returned both bytes and arrays; it must keep to one")
        self._gives_arrays = is_array
        copy = np.array(answer) if is_array else bytes(answer)
        n_bytes = copy.size // 8 if isinstance(copy, np.ndarray) else len(copy)
        if n_bytes > MAX_RECORD_BYTES:
            raise LimitError(
                self.name, f"returned more than the limit of {units.size(MAX_RECORD_BYTES)}"
            )
        return copy

    def first_taken(self, key_bytes: int, sizes: Sequence[int]) -> int:
        """Return the first size of plaintext that it takes, or raise what the last one caused."""
        key = np.arange(key_bytes, dtype=np.uint8).tobytes()
        for size in sizes[:-1]:
            started = time.monotonic()
            try:
                self.call_each([(key, bytes(size))[2 - self.n_arguments :]])
            except InputError:
                if time.monotonic() - started >= min(self.timeout, _SLOW_SECONDS):
                    raise
            else:
                return size
        return sizes[-1]

    def encrypt(self, ask: Callable[[Calls], list[Any]], keys: Bytes, plaintexts: Bytes) -> Side:
        """Return the answer to each row, in order. `ask` is `call_each`, or stands in for it."""
        calls = [
            (key.tobytes(), plaintext.tobytes())[2 - self.n_arguments :]
            for key, plaintext in zip(keys, plaintexts, strict=True)
        ]
        answers = ask(calls)
        if not self._gives_arrays:
            return answers
        if len({each.shape for each in answers}) > 1:
            raise InputError(self.name, "returned arrays of different shapes; return bytes instead")
        stacked = np.array(answers)
        needed = layout_of(self.name, stacked)
        # Later numbers may be larger than the first, so the width is kept where that does no harm.
        is_narrowed = needed.item_bits == 1 or (self.narrows and stacked.dtype.kind != "u")
        width = needed.item_bits if is_narrowed else 8 * stacked.itemsize
        self.layout = self.layout or Layout(needed.shape, width)
        if needed.shape != self.layout.shape or needed.item_bits > self.layout.item_bits:
            raise InputError(self.name, "returned an array unlike its first; return bytes instead")
        return self.layout.pack(stacked)


def of_function(function: Callable[..., Any], timeout: float, name: str | None = None) -> Oracle:
    """Return the oracle of a function, which takes as many arguments as it requires."""
    name = name or getattr(function, "__qualname__", "<function>")
    if not callable(function):
        raise UsageError(str(name), "is not a function")
    make = partial(Oracle, str(name), timeout=timeout, module=getattr(function, "__module__", None))
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):  # Functions written in C often have no signature.
        return make(function, 1)
    positional = [each for each in parameters if each.kind <= each.VAR_POSITIONAL]
    required = [p for p in positional if p.default is p.empty and p.kind != p.VAR_POSITIONAL]
    if len(required) > 2 or any(each.name == "self" for each in required):
        raise UsageError(str(name), "must take nothing, a plaintext, or a key and a plaintext")
    if [bool(_KEY_NAME.search(each.name)) for each in required] == [False, True]:
        return make(lambda key, plaintext: function(plaintext, key), 2)
    return make(function, len(required) or min(len(positional), 1))


def load_function(reference: str) -> Callable[..., Any]:
    """Import MODULE:FUNCTION or FILE.py:FUNCTION, looking in the current folder first."""
    module, _, attribute = reference.rpartition(":")
    if not module or not attribute:
        raise UsageError(reference, "is not of the form MODULE:FUNCTION")
    is_path = module.endswith(".py")
    sys.path.insert(0, os.path.dirname(os.path.abspath(module)) if is_path else os.getcwd())
    try:
        with redirect_stdout(sys.stderr):
            names = runpy.run_path(module) if is_path else vars(importlib.import_module(module))
    except (Exception, SystemExit) as error:
        raise InputError(module, f"cannot be imported: {_one_line(error)}") from error
    first, *rest = attribute.split(".")
    try:
        function: Callable[..., Any] = reduce(getattr, rest, names[first])
    except (KeyError, AttributeError) as error:
        raise InputError(module, f"has no {attribute!r}") from error
    return function
