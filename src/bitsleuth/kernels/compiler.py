"""The decorators that every kernel uses."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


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
