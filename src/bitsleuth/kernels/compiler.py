"""The decorators that every kernel uses."""

import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core import caching, event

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


class _Cache(cast(Any, caching.FunctionCache)):  # type: ignore[misc]
    """Numba's cache, which is to survive a full disk and two first runs at once."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with suppress(OSError):
            found = super().load_overload(sig, target_context)
            # Two processes can each give the same file to code for different types.
            if found and found.signature.args == tuple(getattr(sig, "args", sig)):
                return found
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except OSError:
            # The index is written first, and may now name the code of an earlier release.
            with suppress(OSError):
                os.unlink(self._cache_file._index_path)


def kernel(function: Function, **options: Any) -> Function:
    """Compile `function` at its first call, and keep the result if a cache folder is writable."""
    compiled = numba.njit(function, nogil=True, error_model="numpy", **options)
    with suppress(RuntimeError):  # Numba has nowhere to write.
        compiled._cache = _Cache(function)
    return cast(Function, compiled)


def summing_kernel(function: Function) -> Function:
    """A kernel whose floating-point sums may be regrouped, without which they cannot vectorise."""
    return kernel(function, fastmath={"reassoc", "contract", "nsz"})


def leaf_kernel(function: Function) -> Function:
    """A kernel that makes no array, and so can skip counting references to those it is given."""
    return kernel(function, _nrt=False)
