"""Machine operations that Numba does not expose. None checks its bounds, unless Numba does."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic

from bitsleuth.core.arrays import Array, Bytes

_WORD = ir.IntType(64)


def _load_word(typing_context: Any, data: Any, place: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        array, first = context.make_array(signature.args[0])(context, builder, values[0]), values[1]
        if config.BOUNDSCHECK:  # type: ignore[attr-defined]  # Set from the environment.
            for end in (first, builder.add(first, _WORD(7))):
                cgutils.do_boundscheck(context, builder, end, array.nitems)  # type: ignore[no-untyped-call]
        address = builder.bitcast(builder.gep(array.data, [first]), _WORD.as_pointer())
        return builder.load(address, align=1)

    return types.uint64(data, types.int64), emit


def _prefetch(typing_context: Any, data: Any, place: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = context.make_array(signature.args[0])(context, builder, values[0]).data
        address = builder.bitcast(builder.gep(first, [values[1]]), ir.IntType(8).as_pointer())
        # For reading, into every level of the cache, as data.
        arguments = [address, *map(ir.IntType(32), (0, 3, 1))]
        kind = ir.FunctionType(ir.VoidType(), [each.type for each in arguments])
        builder.call(
            builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind), arguments
        )
        return context.get_dummy_value()

    return types.none(data, types.int64), emit


def _count_ones(typing_context: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.ctpop(values[0])

    return types.int64(types.uint64), emit


# The eight bytes at any place in a contiguous array of bytes, as a little-endian uint64.
load_word = cast(Callable[[Bytes, int], Any], intrinsic(_load_word))
count_ones = cast(Callable[[Any], int], intrinsic(_count_ones))
# A hint that an element will soon be read. It touches nothing, so any place is safe.
prefetch = cast(Callable[[Array, int], None], intrinsic(_prefetch))
# Numba makes a float of a sum of signed and unsigned words, and `int` would keep one unsigned.
signed = cast(Callable[[Any], int], np.int64)
