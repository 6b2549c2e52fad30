"""The decorators that every kernel uses."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from bitsleuth.core.notices import announce

Function = TypeVar("Function", bound=Callable[..., Any])


class _CompilingNotice(event.Listener):
    """Numba sends this event only for a function that is not in its cache."""

    def on_start(self, event: Any) -> None:
        dispatcher = event.data["dispatcher"]
        if (dispatcher.py_func.__module__ or "").startswith("bitsleuth."):
            announce(
                "compiling for this machine; later runs start at once"
                if dispatcher.stats.cache_path
                else "compiling, as every run must until NUMBA_CACHE_DIR names a writable folder"
            )

    def on_end(self, event: Any) -> None:
        pass


event.register("numba:compile", _CompilingNotice())  # type: ignore[no-untyped-call]


def kernel(function: Function, **options: Any) -> Function:
    """Compile `function` at its first call, and keep the result if a cache folder is writable."""
    options |= {"nogil": True, "error_model": "numpy"}
    try:
        return cast(Function, numba.njit(function, cache=True, **options))
    except RuntimeError:  # Numba has nowhere to write.
        return cast(Function, numba.njit(function, **options))


def summing_kernel(function: Function) -> Function:
    """A kernel whose floating-point sums may be regrouped, without which they cannot vectorise."""
    return kernel(function, fastmath={"reassoc", "contract", "nsz"})


def leaf_kernel(function: Function) -> Function:
    """A kernel that makes no array, and so can skip counting references to those it is given."""
    return kernel(function, _nrt=False)
