"""Trained liquids: readouts, a gate and the majority vote."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from bitsleuth.core import units
from bitsleuth.core.arrays import Array, Bytes, as_array, read_only
from bitsleuth.core.errors import LimitError, ModelError, UsageError
from bitsleuth.core.limits import KIB, MIB
from bitsleuth.kernels import liquids as kernels
from bitsleuth.kernels.liquids import GATE_TICKS, N_NEURONS, STATE_WORDS
from bitsleuth.models.file import ModelFile
from bitsleuth.scan.liquid.gate import PACES, Gate, Pace, train_gate
from bitsleuth.scan.liquid.liquids import Liquids, whole_numbers
from bitsleuth.scan.liquid.readouts import train_readouts

# The paper's 100 bits.
MIN_SIGNATURE_BYTES = 12
MAX_SIGNATURE_BYTES = 4 * KIB
MAX_TRAINING_BYTES = 32 * MIB

_BATCH_BYTES = 256 * KIB
_MAX_SAVED_STRIDE = 256


def _pairs(search: Callable[[Array], int], guess: int) -> Array:
    """Run a kernel that counts its finds, again with more room if they did not fit."""
    found = np.empty((guess, 2), np.int64)
    if (n_found := search(found)) > guess:
        found = np.empty((n_found, 2), np.int64)
        search(found)
    return found[:n_found]


def _by_end(found: Array) -> tuple[Array, Array]:
    numbers, ends = found.T
    order = np.lexsort((numbers, ends))
    return numbers[order], ends[order]


class LiquidEngine:
    """Finds signatures by the liquids' vote, without comparing any bytes.

    Attributes
    ----------
    liquids, patterns, near
        What it was trained from.
    accepted, declined
        The numbers of the patterns that have readouts, and of those that it cannot represent:
        too short for `near`, too long, or too plain, repetitive or like many others.
    context_bytes
        How many bytes before an end decide the alarms there.
    """

    def __init__(
        self,
        liquids: Liquids,
        patterns: Sequence[bytes],
        near: int,
        templates: Array,
        radii: Array,
        gate: Gate,
    ) -> None:
        self.liquids, self.patterns, self.near = liquids, patterns, near
        self._templates, self._radii, self._gate = templates, radii, gate
        self._lengths = np.fromiter(map(len, patterns), np.int64, len(patterns))
        n_pieces = np.bincount(gate.numbers, minlength=len(patterns))
        self.accepted, self.declined = np.flatnonzero(n_pieces), np.flatnonzero(n_pieces == 0)
        self.context_bytes = int(self._lengths[self.accepted].max(initial=0))
        tables = gate.tables(liquids, as_array(b"".join(patterns)), self._lengths, near)
        self._tables = tables, liquids.voters, (self._lengths, templates, radii)

    @classmethod
    def train(cls, liquids: Liquids, patterns: Sequence[bytes], near: int) -> "LiquidEngine":
        """See `Liquids.train`."""
        if near < 0:
            raise UsageError("near", "must not be negative")
        least = max(MIN_SIGNATURE_BYTES, PACES[-1].least_bytes(near))
        by_length = defaultdict(list)
        for number, pattern in enumerate(patterns):
            if least <= len(pattern) <= MAX_SIGNATURE_BYTES:
                by_length[len(pattern)].append(number)
        if sum(span * len(own) for span, own in by_length.items()) > MAX_TRAINING_BYTES:
            limit = units.size(MAX_TRAINING_BYTES)
            raise LimitError(
                "signatures", f"are over the liquids' limit of {limit}; use the exact engine"
            )

        templates = np.zeros((len(patterns), len(liquids), STATE_WORDS), np.uint64)
        radii = np.zeros(templates.shape[:2], np.int16)
        is_distinct = np.zeros(len(patterns), bool)
        groups = {}
        for span, members in by_length.items():
            numbers = np.array(members)
            rows = as_array(b"".join(patterns[number] for number in members)).reshape(-1, span)
            for first in range(0, len(rows), _BATCH_BYTES // span):
                batch = slice(first, first + _BATCH_BYTES // span)
                own = numbers[batch]
                trained = train_readouts(liquids, rows[batch], near)
                templates[own], radii[own], is_distinct[own] = trained
            if (is_kept := is_distinct[numbers]).any():
                groups[span] = numbers[is_kept], rows[is_kept]
        return cls(liquids, patterns, near, templates, radii, train_gate(liquids, groups, near))

    @property
    def stride(self) -> int:
        """How many bytes pass between the gate's samples."""
        return self._gate.pace.stride

    def find(self, data: bytes | Bytes) -> tuple[Array, Array]:
        """Return the number and the end of each pattern that wins the vote, ordered by end."""
        found = np.empty((0, 2), np.int64)
        if len(self.accepted):
            search = partial(kernels.find_alarms, *self._tables, read_only(data))
            found = _pairs(search, 64 + len(data) // 128)
        return _by_end(found)

    def votes(self, data: bytes | Bytes, liquid: int) -> tuple[Array, Array]:
        """Return the numbers and ends for which one liquid votes, ordered by end.

        Every readout is asked at every byte, with no gate, which is thousands of times slower.
        """
        stream, found = read_only(data), [np.empty((0, 2), np.int64)]
        spans = self._lengths[self.accepted]
        for span in np.unique(spans).tolist():
            own = self.accepted[spans == span]
            readouts = self._templates[own, liquid], self._radii[own, liquid]
            for first in range(span, len(stream) + 1, _BATCH_BYTES):
                ends = np.arange(first, min(first + _BATCH_BYTES, len(stream) + 1))
                states = self.liquids.packed_states(liquid, stream, ends, span)
                pairs = _pairs(partial(kernels.read_out, states, *readouts), len(ends))
                found.append(np.column_stack((own[pairs[:, 0]], ends[pairs[:, 1]])))
        return _by_end(np.concatenate(found))

    def readout(self, number: int) -> tuple[Array, Array]:
        """Return a pattern's ±1 weights, in shape (liquids, 256), and its thresholds.

        A liquid votes for the pattern when its state times its weights reaches its threshold.
        """
        bits = np.unpackbits(self._templates[number].view(np.uint8), axis=1, bitorder="little")
        return 2 * bits.astype(np.int64) - 1, N_NEURONS - 2 * self._radii[number]

    def to_arrays(self) -> dict[str, Array]:
        """Return what `from_arrays` reads. Every name starts with "liquid_"."""
        gate = self._gate
        arrays = {"liquid_settings": np.array([self.near, *gate.pace, len(gate.numbers)])}
        if len(self.accepted):
            arrays |= {
                "liquid_templates": self._templates[self.accepted],
                "liquid_radii": self._radii[self.accepted],
                "liquid_piece_numbers": gate.numbers.astype(np.int32),
                "liquid_piece_offsets": gate.offsets.astype(np.int16),
            }
        return self.liquids.to_arrays() | arrays

    @classmethod
    def from_arrays(cls, model: ModelFile, patterns: Sequence[bytes]) -> "LiquidEngine":
        """Return the engine in a model file, given the patterns that it was trained on."""
        liquids = Liquids.from_arrays(model)
        settings = whole_numbers(model, "liquid_settings", 0, 1 << 62, 4).tolist()
        near, pace, n_pieces = settings[0], Pace(*settings[1:3]), settings[3]
        templates = np.zeros((len(patterns), len(liquids), STATE_WORDS), np.uint64)
        radii = np.zeros(templates.shape[:2], np.int16)
        numbers = offsets = np.empty(0, np.int64)
        is_sound = pace.spacing <= GATE_TICKS and 0 < pace.stride <= _MAX_SAVED_STRIDE
        if n_pieces:
            numbers, offsets = (
                whole_numbers(model, f"liquid_piece_{name}", 0, most, n_pieces).astype(np.int64)
                for name, most in (("numbers", len(patterns) - 1), ("offsets", MAX_SIGNATURE_BYTES))
            )
            spans = np.fromiter(map(len, patterns), np.int64)[numbers]
            is_sound &= bool((offsets + pace.piece_bytes <= spans).all())
            is_sound &= bool(spans.min() >= MIN_SIGNATURE_BYTES)
            accepted = np.unique(numbers)
            shape = len(accepted), len(liquids)
            radii[accepted] = whole_numbers(model, "liquid_radii", 0, N_NEURONS, *shape)
            templates[accepted] = whole_numbers(
                model, "liquid_templates", 0, (1 << 64) - 1, *shape, STATE_WORDS
            )
        if not is_sound:
            raise ModelError(model.source, "its gate does not fit its signatures; rebuild it")
        return cls(liquids, patterns, near, templates, radii, Gate(pace, numbers, offsets))
