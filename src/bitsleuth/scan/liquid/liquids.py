"""The liquids: fixed random networks that turn the latest bytes into a state."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from bitsleuth.core.arrays import Array, Bytes, as_array, read_only
from bitsleuth.core.errors import ModelError, UsageError
from bitsleuth.kernels import liquids as kernels
from bitsleuth.kernels.liquids import N_NEURONS, N_TAPS, PLACE_BITS, RUN_TICKS
from bitsleuth.kernels.neurons import (
    COLUMN_NEURONS,
    COLUMN_TAPS,
    INPUT_ROWS,
    MAX_INPUT_WEIGHT,
    MAX_RECURRENT_WEIGHT,
    N_COLUMNS,
    SOURCES,
)
from bitsleuth.models.file import ModelFile

if TYPE_CHECKING:
    from bitsleuth.scan.liquid.engine import LiquidEngine

KIND, KIND_VERSION = "liquids", 1
MAX_LIQUIDS = 99

_INPUT_SHAPE = (INPUT_ROWS, COLUMN_NEURONS)
_RECURRENT_SHAPE = (N_COLUMNS, len(SOURCES), COLUMN_NEURONS)
_CACHE_LINE_BYTES = 64
_LEAN = 1 / 64


def whole_numbers(model: ModelFile, name: str, least: int, most: int, *shape: int | None) -> Array:
    """Return a saved array of integers, having checked its range."""
    array = model.array(name, *shape)
    if array.dtype.kind == "f" or array.min() < least or array.max() > most:
        raise ModelError(model.source, f"its array {name!r} is out of range; rebuild it")
    return array


def _aligned(weights: Array) -> Array:
    """Copy weights so that no row straddles two cache lines."""
    room = np.empty(weights.size + _CACHE_LINE_BYTES, np.int8)
    copy = room[-room.ctypes.data % _CACHE_LINE_BYTES :][: weights.size].reshape(weights.shape)
    copy[...] = weights
    return copy


@dataclass(frozen=True, eq=False)
class Liquids:
    """Untrained liquids of 256 neurons each, and the column of 32 that gates them.

    Attributes
    ----------
    inputs, recurrent
        The weights: first the gate's, then each liquid's.
    places
        Where each liquid's taps sit on the delay line, in shape (liquids, taps).

    Examples
    --------
    >>> engine = Liquids.create().train([b"a signature of 25 letters"])
    >>> engine.find(b"here is a signature of 25 letters.")
    (array([0]), array([33]))
    """

    inputs: Array
    recurrent: Array
    places: Array

    @classmethod
    def create(cls, n_liquids: int = 15, seed: int = 0) -> "Liquids":
        """Draw the weights. With one seed, fewer liquids are the first of more."""
        if not 1 <= n_liquids <= MAX_LIQUIDS:
            raise UsageError("liquids", f"must number from 1 to {MAX_LIQUIDS}, not {n_liquids}")
        if seed < 0:
            raise UsageError("seed", "must not be negative")
        inputs, recurrent, places = [], [], []
        for rng in np.random.default_rng(seed).spawn(n_liquids + 1):
            inputs.append(rng.integers(-MAX_INPUT_WEIGHT, MAX_INPUT_WEIGHT + 1, _INPUT_SHAPE))
            recurrent.append(
                rng.integers(-MAX_RECURRENT_WEIGHT, MAX_RECURRENT_WEIGHT + 1, _RECURRENT_SHAPE)
            )
            # Evenly spaced, and each column has a tap in every quarter of the span.
            slots = rng.permuted(np.arange(N_TAPS).reshape(COLUMN_TAPS, N_COLUMNS), axis=1).T
            shares = (slots.ravel() + rng.random(N_TAPS)) / N_TAPS
            # The newest bytes have had the fewest ticks to be heard, so taps lean towards them.
            places.append(np.maximum(shares * (1 + _LEAN) - _LEAN, 0) * (1 << PLACE_BITS))
        return cls._of(np.array(inputs), np.array(recurrent), np.array(places[1:]))

    @classmethod
    def _of(cls, inputs: Array, recurrent: Array, places: Array) -> "Liquids":
        return cls(_aligned(inputs), _aligned(recurrent), np.ascontiguousarray(places, np.int64))

    def __len__(self) -> int:
        return len(self.places)

    @cached_property
    def voters(self) -> tuple[Array, Array, Array]:
        """The inputs, recurrent weights and places, without the gate's."""
        return self.inputs[1:], self.recurrent[1:], self.places

    def train(self, patterns: Sequence[bytes], near: int = 0) -> "LiquidEngine":
        """Train a readout for each pattern in each liquid, to tolerate `near` changed bytes."""
        from bitsleuth.scan.liquid.engine import LiquidEngine

        return LiquidEngine.train(self, patterns, near)

    def packed_states(self, liquid: int, data: Bytes, ends: Array, span: int) -> Array:
        """Return the states after the `span` bytes before each end, in four words each."""
        if span < RUN_TICKS or (len(ends) and not span <= ends.min() <= ends.max() <= len(data)):
            raise UsageError("span", f"must be {RUN_TICKS} bytes or more, and lie within the data")
        inputs, recurrent, places = (weights[liquid] for weights in self.voters)
        return kernels.liquid_states(inputs, recurrent, places, read_only(data), ends, span)

    def states(self, window: bytes) -> Array:
        """Return the ±1 state that `window` leaves, in shape (liquids, 256)."""
        data, ends = as_array(window), np.array([len(window)])
        words = [self.packed_states(n, data, ends, len(window))[0] for n in range(len(self))]
        return 2 * _bits(np.array(words)).astype(np.int8) - 1

    def raster(self, stream: bytes, span: int, liquid: int = 0) -> Array:
        """Return which neurons fire at each byte, in shape (bytes, 256).

        The liquid runs through the whole stream, with a delay line of `span` bytes.
        """
        if span < RUN_TICKS:
            raise UsageError("span", f"must be {RUN_TICKS} bytes or more")
        inputs, recurrent, places = (weights[liquid] for weights in self.voters)
        heard = np.zeros((N_TAPS, len(stream)), np.uint8)
        for row, place in zip(heard, places, strict=True):
            late = row[place * span >> PLACE_BITS :]
            late[:] = as_array(stream)[: len(late)]
        spikes = np.empty((len(stream), N_COLUMNS), np.uint32)
        kernels.run_freely(inputs, recurrent, heard, spikes)
        return _bits(spikes).astype(bool)

    def to_arrays(self) -> dict[str, Array]:
        """Return what `from_arrays` reads."""
        return {
            "liquid_inputs": self.inputs,
            "liquid_recurrent": self.recurrent,
            "liquid_places": self.places,
        }

    @classmethod
    def from_arrays(cls, model: ModelFile) -> "Liquids":
        """Return the liquids in a model file."""
        places = whole_numbers(model, "liquid_places", 0, (1 << PLACE_BITS) - 1, None, N_TAPS)
        inputs, recurrent = (
            whole_numbers(model, name, -most, most, len(places) + 1, *shape)
            for name, most, shape in (
                ("liquid_inputs", MAX_INPUT_WEIGHT, _INPUT_SHAPE),
                ("liquid_recurrent", MAX_RECURRENT_WEIGHT, _RECURRENT_SHAPE),
            )
        )
        return cls._of(inputs, recurrent, places)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the liquids atomically."""
        ModelFile(KIND, KIND_VERSION, self.to_arrays()).save(Path(path))

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Liquids":
        """Read what `save` wrote."""
        return cls.from_arrays(ModelFile.load(Path(path), KIND, KIND_VERSION))


def _bits(words: Array) -> Bytes:
    return np.unpackbits(words.view(np.uint8), axis=1, count=N_NEURONS, bitorder="little")
