"""Leaky integrate-and-fire neurons, a column of 32 to a vector register.

Numba cannot keep a column in a register from tick to tick, so this emits portable LLVM vector
code. The constants define what saved liquids mean, and cannot change within a format version.
"""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

COLUMN_NEURONS = 32
N_COLUMNS = 8
COLUMN_TAPS = 4
# Tap t, hearing byte b, adds row b + TAP_ROWS * t of the input weights to its column.
TAP_ROWS = 8
INPUT_ROWS = 256 + TAP_ROWS * N_COLUMNS * COLUMN_TAPS
LEAK_SHIFT = 2
THRESHOLD = 0
FLOOR = -64
# With these, a potential always fits in a signed byte.
MAX_INPUT_WEIGHT = 12
MAX_RECURRENT_WEIGHT = 8
# Synapse s of a neuron comes from this place in the column s further on. Staying within 16
# places makes it one instruction on every processor.
SOURCES = tuple(
    tuple(place & 16 | (step * place + 3) & 15 for place in range(COLUMN_NEURONS))
    for step in (5, 13)
)

_WORD = ir.IntType(64)
_SPIKES = ir.IntType(COLUMN_NEURONS)
_COLUMN = ir.VectorType(ir.IntType(8), COLUMN_NEURONS)
_PLACES = ir.VectorType(ir.IntType(32), COLUMN_NEURONS)


def _all(value: int) -> Any:
    return ir.Constant(_COLUMN, [value] * COLUMN_NEURONS)


def _at_rest(builder: Any) -> Any:
    return cgutils.alloca_once_value(builder, _all(0))  # type: ignore[no-untyped-call]


def _row(builder: Any, weights: Any, number: Any) -> Any:
    rows = builder.bitcast(weights, _COLUMN.as_pointer())
    return builder.load(builder.gep(rows, [number]), align=1)


def _simulator(n_columns: int) -> Callable[..., None]:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        inputs, recurrent, heard, spikes = (
            context.make_array(signature.args[n])(context, builder, values[n]).data
            for n in range(4)
        )
        first, tap_spacing, n_ticks = values[4:]
        potentials, fired = ([_at_rest(builder) for _ in range(n_columns)] for _ in range(2))
        with cgutils.for_range(builder, n_ticks) as tick:
            before = [builder.load(column) for column in fired]
            now = builder.gep(heard, [builder.add(first, tick.index)])
            out = builder.gep(spikes, [builder.mul(tick.index, _WORD(n_columns))])
            for column in range(n_columns):
                level = builder.load(potentials[column])
                level = builder.sub(level, builder.ashr(level, _all(LEAK_SHIFT)))
                for tap in range(column * COLUMN_TAPS, (column + 1) * COLUMN_TAPS):
                    byte = builder.load(builder.gep(now, [builder.mul(tap_spacing, _WORD(tap))]))
                    row = builder.add(builder.zext(byte, _WORD), _WORD(TAP_ROWS * tap))
                    level = builder.add(level, _row(builder, inputs, row))
                for synapse, places in enumerate(SOURCES):
                    source = before[(column + synapse) % n_columns]
                    arriving = builder.shuffle_vector(source, source, _PLACES(list(places)))
                    weights = _row(builder, recurrent, _WORD(column * len(SOURCES) + synapse))
                    level = builder.add(level, builder.and_(arriving, weights))
                fires = builder.icmp_signed(">", level, _all(THRESHOLD))
                is_low = builder.icmp_signed("<", level, _all(FLOOR))
                level = builder.select(is_low, _all(FLOOR), level)
                builder.store(builder.select(fires, _all(0), level), potentials[column])
                builder.store(builder.sext(fires, _COLUMN), fired[column])
                builder.store(builder.bitcast(fires, _SPIKES), builder.gep(out, [_WORD(column)]))
        return context.get_dummy_value()

    def simulate(  # type: ignore[no-untyped-def]  # The arguments are Numba's types.
        typing_context, inputs, recurrent, heard, spikes, first, tap_spacing, n_ticks
    ):
        whole = types.int64
        return types.void(inputs, recurrent, heard, spikes, whole, whole, whole), emit

    return cast(Callable[..., None], intrinsic(simulate))


# simulate(inputs, recurrent, heard, spikes, first, tap_spacing, n_ticks) starts from rest. At each
# tick, tap t hears heard[first + t * tap_spacing + tick], and each column appends one uint32 of
# spikes. Every array is contiguous, and no bound is checked.
simulate_liquid = _simulator(N_COLUMNS)
simulate_column = _simulator(1)
