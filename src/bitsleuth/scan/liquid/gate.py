"""The gate: one column of neurons that samples the stream and wakes the liquids.

It remembers the spike trains that pieces of each signature give. For every phase of its stride it
keeps one more piece than there may be changed bytes, and no two overlap, so one always survives.
Where it can keep a spare as well, it waits until two pieces agree, which chance seldom arranges.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bitsleuth.core.arrays import Array, Bytes, read_only
from bitsleuth.kernels import liquids as kernels
from bitsleuth.kernels.liquids import GATE_TICKS
from bitsleuth.kernels.neurons import COLUMN_TAPS
from bitsleuth.scan.liquid.liquids import Liquids

# A piece that is plainer, or shared more widely, would wake the liquids too often.
MIN_PIECE_VALUES = 3
MAX_PIECE_SHARERS = 32

_SHARE_WORTH_SLOWING = 0.01
_SHARING_PENALTY_BITS = 8
_SIEVE_BITS_PER_PIECE = 32


class Pace(NamedTuple):
    """Every `stride` bytes the gate hears one piece, through taps `spacing` bytes apart."""

    spacing: int
    stride: int

    @property
    def piece_bytes(self) -> int:
        return GATE_TICKS + (COLUMN_TAPS - 1) * self.spacing

    @property
    def step(self) -> int:
        """The distance between pieces that share a phase and do not overlap."""
        return -(-self.piece_bytes // self.stride) * self.stride

    def least_bytes(self, near: int) -> int:
        """Return the length of the shortest signature that it can serve."""
        return self.stride - 1 + near * self.step + self.piece_bytes


# Fastest first. Longer strides would leave too little choice of pieces.
PACES = tuple(map(Pace, (4, 4, 2, 2, 2, 1, 1, 1, 1), (64, 32, 24, 16, 10, 7, 4, 2, 1)))
# Only short signatures slow the gate further than this. Plain ones are declined.
_EXACT_PATIENCE, _NEAR_PATIENCE = Pace(2, 24), Pace(2, 10)

# The signatures of one length: their numbers, and their bytes in rows.
Groups = Mapping[int, tuple[Array, Bytes]]


@dataclass(frozen=True, eq=False)
class Gate:
    """The pieces that the gate remembers: each one's signature and offset."""

    pace: Pace
    numbers: Array
    offsets: Array

    def tables(self, liquids: Liquids, joined: Bytes, lengths: Array, near: int) -> tuple[Any, ...]:
        """Return the kernel's form, given all signatures end to end."""
        reaches = lengths[self.numbers] - self.offsets
        trains = _trains(liquids, joined, np.cumsum(lengths)[self.numbers] - reaches, self.pace)
        order = np.argsort(trains)
        trains = trains[order]
        slot_bits = max(len(trains) * _SIEVE_BITS_PER_PIECE // 64, 1024).bit_length()
        shift = np.uint64(64 - slot_bits)
        slots = (trains >> shift).astype(np.int64)
        sieve = np.zeros(1 << slot_bits, np.uint64)
        np.bitwise_or.at(sieve, slots, kernels.sieve_bits.py_func(trains))  # type: ignore[attr-defined]
        firsts = np.bincount(slots + 1, minlength=len(sieve) + 1).cumsum().astype(np.int32)

        stride = self.pace.stride
        phases = self.numbers * stride + self.offsets % stride
        has_spare = np.bincount(phases)[phases] > near + 1
        pieces = np.stack([self.numbers, reaches, has_spare], axis=1, dtype=np.int32)[order]
        longest = int(reaches.max(initial=0))
        most_pending = MAX_PIECE_SHARERS * (longest // stride + 1)
        return (
            (liquids.inputs[0], liquids.recurrent[0], *self.pace),
            (shift, sieve, firsts, trains, pieces),
            (1 << longest.bit_length(), 1 << most_pending.bit_length()),
        )


def _trains(liquids: Liquids, data: Bytes, starts: Array, pace: Pace) -> Array:
    weights = liquids.inputs[0], liquids.recurrent[0]
    return kernels.spike_trains(*weights, read_only(data), starts, pace.spacing)


def _repeats(trains: Array) -> Array:
    """Mark the spike trains that come again in their own row."""
    order = np.argsort(trains, axis=1)
    is_same = np.diff(np.take_along_axis(trains, order, axis=1), axis=1) == 0
    is_same = np.pad(is_same, ((0, 0), (1, 1)))
    is_repeated = np.empty(trains.shape, bool)
    np.put_along_axis(is_repeated, order, is_same[:, 1:] | is_same[:, :-1], axis=1)
    return is_repeated


def _rarities(liquids: Liquids, groups: Groups, pace: Pace) -> list[Array]:
    """Score the piece at each offset of each signature, in bits. Unusable ones get -inf."""
    width = pace.piece_bytes
    trains, counts = [], np.ones(256)
    for span, (_, rows) in groups.items():
        starts = np.arange(len(rows))[:, None] * span + np.arange(span - width + 1)
        trains.append(_trains(liquids, rows.ravel(), starts.ravel(), pace).reshape(starts.shape))
        counts += np.bincount(rows.ravel(), minlength=256)
    surprise = np.log2(counts.sum() / counts).astype(np.float32)
    ordered = np.concatenate(trains, axis=None)
    ordered.sort()
    # The last entry gives every search a place to land.
    extras = np.append(ordered[1:][ordered[1:] == ordered[:-1]], ordered[-1])
    shared, n_others = np.unique(extras, return_counts=True)
    n_others[-1] -= 1

    scores = []
    for (_, rows), own in zip(groups.values(), trains, strict=True):
        places = np.searchsorted(shared, own)
        n_sharers = 1 + n_others[places] * (shared[places] == own)
        score = -_SHARING_PENALTY_BITS * np.log2(n_sharers, dtype=np.float32)
        n_values = np.zeros(own.shape, np.uint8)
        bytes_at, surprise_at = (
            sliding_window_view(each, width, axis=1).swapaxes(1, 2)
            for each in (rows, surprise[rows])
        )
        for place in range(width):
            is_new = (bytes_at[:, :place] != bytes_at[:, place, None]).all(axis=1)
            n_values += is_new
            score += is_new * surprise_at[:, place]
        score[(n_values < MIN_PIECE_VALUES) | (n_sharers > MAX_PIECE_SHARERS)] = -np.inf
        # A piece that its signature repeats would raise a second alarm beside the true one.
        score[_repeats(own)] = -np.inf
        scores.append(score)
    return scores


def _choose(groups: Groups, scores: list[Array], pace: Pace, near: int) -> tuple[Gate, int]:
    """Keep the rarest pieces of each phase. Also return how many signatures have enough."""
    numbers, offsets, n_served = [], [], 0
    for (own, _), score in zip(groups.values(), scores, strict=True):
        padded = np.pad(score, ((0, 0), (0, -score.shape[1] % pace.step)), constant_values=-np.inf)
        by_phase = padded.reshape(len(own), -1, pace.step)[:, :, : pace.stride]
        # An exact copy has its rarest piece, so it needs no spare.
        best = np.argsort(-by_phase, axis=1, kind="stable")[:, : near + 2 if near else 1]
        is_kept = np.isfinite(np.take_along_axis(by_phase, best, axis=1))
        is_served = is_kept[:, near].all(axis=1)
        is_kept &= is_served[:, None, None]
        numbers.append(np.repeat(own, is_kept.sum(axis=(1, 2))))
        offsets.append((best * pace.step + np.arange(pace.stride))[is_kept])
        n_served += int(is_served.sum())
    return Gate(pace, np.concatenate(numbers), np.concatenate(offsets)), n_served


def train_gate(liquids: Liquids, groups: Groups, near: int) -> Gate:
    """Return the fastest gate that serves about as many signatures as a patient one."""
    if not groups:
        return Gate(PACES[0], np.empty(0, np.int64), np.empty(0, np.int64))
    patience = PACES.index(_NEAR_PATIENCE if near else _EXACT_PATIENCE)
    fitting = [pace for pace in PACES if pace.least_bytes(near) <= min(groups)]
    n_signatures = sum(len(numbers) for numbers, _ in groups.values())
    scores: dict[int, list[Array]] = {}
    best, most_served, slack = None, 0, int(n_signatures * _SHARE_WORTH_SLOWING)
    for pace in [pace for pace in fitting if pace in PACES[: patience + 1]] or fitting[:1]:
        if pace.spacing not in scores:
            scores = {pace.spacing: _rarities(liquids, groups, pace)}
        gate, n_served = _choose(groups, scores[pace.spacing], pace, near)
        if not best or n_served > most_served + slack:
            best, most_served = gate, n_served
        if most_served + slack >= n_signatures:
            break
    assert best
    return best
