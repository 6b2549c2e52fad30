"""Moving bytes inside kernels, at the speed of the C library."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from bitsleuth.core.arrays import Array, Bytes
from bitsleuth.kernels.compiler import leaf_kernel
from bitsleuth.kernels.words import prefetch

_LINE_BYTES = 64
_PACKET_BYTES = 1536


def _emit_move(
    typing_context: Any, source: Any, start: Any, target: Any, place: Any, n: Any
) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        arrays = [
            context.make_array(signature.args[i])(context, builder, values[i]) for i in (0, 2)
        ]
        from_address = builder.gep(arrays[0].data, [values[1]])
        to_address = builder.gep(arrays[1].data, [values[3]])
        cast(Any, cgutils).raw_memmove(builder, to_address, from_address, values[4], 1)
        return context.get_dummy_value()

    return types.none(source, types.int64, target, types.int64, types.int64), emit


_move = cast(Callable[[Bytes, int, Bytes, int, int], None], intrinsic(_emit_move))


@leaf_kernel
def copy(source: Bytes, start: int, target: Bytes, place: int, size: int) -> None:
    """Copy between contiguous arrays, which may overlap, and never outside them."""
    size = min(size, len(source) - start, len(target) - place)
    if size > 0 and start >= 0 and place >= 0:
        _move(source, start, target, place, size)


@leaf_kernel
def gather(source: Bytes, starts: Array, sizes: Array, target: Bytes) -> None:
    """Lay pieces end to end. `target` may be `source`, if they are in order."""
    place = 0
    for number in range(len(starts)):
        copy(source, starts[number], target, place, sizes[number])
        place += sizes[number]


@leaf_kernel
def are_equal(first: Bytes, start: int, second: Bytes, place: int, size: int) -> bool:
    """Compare two stretches. With unsigned places and no early exit, the loop vectorises."""
    difference = np.uint8(0)
    for step in range(size):
        difference |= first[np.uint64(start + step)] ^ second[np.uint64(place + step)]
    return not difference


@leaf_kernel
def prefetch_bytes(data: Bytes, start: int, size: int) -> None:
    """Ask for a stretch, which need not exist, or for a packet's worth of a long one."""
    for at in range(start & -_LINE_BYTES, start + min(size, _PACKET_BYTES), _LINE_BYTES):
        prefetch(data, at)


@leaf_kernel
def prefetch_row(rows: Array, number: int) -> None:
    """Ask for every cache line of a row, which need not exist."""
    plain = rows.view(np.uint8)
    for at in range(0, rows.itemsize + _LINE_BYTES - 8, _LINE_BYTES):
        prefetch(plain, number * rows.itemsize + at)
