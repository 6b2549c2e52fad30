"""Liquids' states, their readouts, and the gate that wakes them."""

from typing import Any

import numpy as np

from bitsleuth.core.arrays import Array, Bytes
from bitsleuth.kernels.compiler import kernel, leaf_kernel
from bitsleuth.kernels.neurons import (
    COLUMN_NEURONS,
    COLUMN_TAPS,
    N_COLUMNS,
    simulate_column,
    simulate_liquid,
)
from bitsleuth.kernels.words import count_ones, load_word

N_NEURONS = N_COLUMNS * COLUMN_NEURONS
N_TAPS = N_COLUMNS * COLUMN_TAPS
STATE_WORDS = N_NEURONS // 64
# A liquid runs for this many ticks, so that what a tap hears is one word.
RUN_TICKS = 8
# A neuron's state is +1 if it fired in this many last ticks.
STATE_TICKS = 2
GATE_TICKS = 4
# A tap's place on the delay line is a share of the span, in this many bits.
PLACE_BITS = 16
# The first liquid wakes the rest unless its distance is over 1.5 times its radius, plus this.
WAKING_MARGIN = 12

_MIX_EARLY, _MIX_LATE = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xD1B54A32D192ED03)


@leaf_kernel
def _settle(
    inputs: Array, recurrent: Array, places: Array, data: Bytes, end: int, span: int, work: Array
) -> None:
    """Run one liquid from rest on data[end - span:end]; its state becomes work[:STATE_WORDS]."""
    for tap in range(N_TAPS):
        first = span - RUN_TICKS - (places[tap] * span >> PLACE_BITS)
        # The delay line holds zeros until the first byte arrives.
        silent_bits = np.uint64(8 * max(-first, 0))
        work[tap] = load_word(data, end - span + max(first, 0)) << silent_bits
    spikes = work[N_TAPS:]
    simulate_liquid(
        inputs, recurrent, work.view(np.uint8), spikes.view(np.uint32), 0, RUN_TICKS, RUN_TICKS
    )
    for word in range(STATE_WORDS):
        state = np.uint64(0)
        for tick in range(RUN_TICKS - STATE_TICKS, RUN_TICKS):
            state |= spikes[tick * STATE_WORDS + word]
        work[word] = state


_WORK_WORDS = N_TAPS + RUN_TICKS * STATE_WORDS


@kernel
def liquid_states(
    inputs: Array, recurrent: Array, places: Array, data: Bytes, ends: Array, span: int
) -> Array:
    """Return one liquid's state at each of `ends`, a bit to a neuron."""
    states = np.empty((len(ends), STATE_WORDS), np.uint64)
    work = np.empty(_WORK_WORDS, np.uint64)
    for row in range(len(ends)):
        _settle(inputs, recurrent, places, data, ends[row], span, work)
        for word in range(STATE_WORDS):
            states[row, word] = work[word]
    return states


@leaf_kernel
def run_freely(inputs: Array, recurrent: Array, heard: Bytes, spikes: Array) -> None:
    """Fill spikes[tick, column] from heard[tap, tick], with no rest in between."""
    simulate_liquid(inputs, recurrent, heard, spikes, 0, len(spikes), len(spikes))


@leaf_kernel
def _distance(state: Array, template: Array) -> int:
    distance = 0
    for word in range(STATE_WORDS):
        distance += count_ones(state[word] ^ template[word])
    return distance


@leaf_kernel
def read_out(states: Array, templates: Array, radii: Array, found: Array) -> int:
    """Count each (readout, state) that fires, and write as many as fit into `found`."""
    n_found = 0
    for row in range(len(states)):
        for readout in range(len(templates)):
            if _distance(states[row], templates[readout]) <= radii[readout]:
                if n_found < len(found):
                    found[n_found, 0], found[n_found, 1] = readout, row
                n_found += 1
    return n_found


@leaf_kernel
def _spike_train(
    inputs: Array, recurrent: Array, data: Bytes, start: int, spacing: int, spikes: Array
) -> Any:
    """Run the gate's column from rest, and return the address of the spikes that it gave."""
    simulate_column(inputs, recurrent, data, spikes, start, spacing, GATE_TICKS)
    half = np.uint64(32)
    early = (np.uint64(spikes[0]) << half | np.uint64(spikes[1])) * _MIX_EARLY
    late = np.uint64(spikes[2]) << half | np.uint64(spikes[3])
    return (early ^ early >> half ^ late) * _MIX_LATE


@kernel
def spike_trains(
    inputs: Array, recurrent: Array, data: Bytes, starts: Array, spacing: int
) -> Array:
    """Return the address of the gate's spike train from each of `starts`."""
    trains = np.empty(len(starts), np.uint64)
    spikes = np.empty(GATE_TICKS, np.uint32)
    for row in range(len(starts)):
        trains[row] = _spike_train(inputs, recurrent, data, starts[row], spacing, spikes)
    return trains


@leaf_kernel
def sieve_bits(train: Any) -> Any:
    """Return the two bits that stand for a spike train in its word of the gate's sieve."""
    one, mask = np.uint64(1), np.uint64(63)
    return one << (train >> np.uint64(20) & mask) | one << (train >> np.uint64(26) & mask)


@leaf_kernel
def _wins_vote(
    liquids: Any, readouts: Any, number: int, data: Bytes, end: int, work: Array
) -> bool:
    """Ask the liquids in turn, until the majority is certain."""
    inputs, recurrent, places = liquids
    spans, templates, radii = readouts
    needed = len(inputs) // 2 + 1
    for liquid in range(len(inputs)):
        _settle(inputs[liquid], recurrent[liquid], places[liquid], data, end, spans[number], work)
        distance, radius = _distance(work, templates[number, liquid]), radii[number, liquid]
        if liquid == 0 and distance > radius + radius // 2 + WAKING_MARGIN:
            break
        needed -= distance <= radius
        if needed == 0 or needed >= len(inputs) - liquid:
            break
    return needed == 0


@leaf_kernel
def _count_earlier(latest: Array, heard: Array, serial: int, number: int, end: int) -> int:
    """Note a piece, and return how many before it foretold the same signature and end.

    `heard` is a ring of (signature, end, previous serial with that end), and `latest` has the
    last serial for each end. Both lengths are powers of two, and serials count from 1.
    """
    n_earlier, ring_mask, slot = 0, len(heard) - 1, end & (len(latest) - 1)
    earlier = latest[slot]
    while earlier > max(serial - len(heard), 0) and heard[earlier & ring_mask, 1] == end:
        n_earlier += heard[earlier & ring_mask, 0] == number
        earlier = heard[earlier & ring_mask, 2]
    row = serial & ring_mask
    heard[row, 0], heard[row, 1], heard[row, 2] = number, end, latest[slot]
    latest[slot] = serial
    return n_earlier


@kernel
def find_alarms(gate: Any, liquids: Any, readouts: Any, data: Bytes, found: Array) -> int:
    """Count each (signature, end) that wins the vote, and write as many as fit into `found`."""
    column, (shift, sieve, firsts, trains, pieces), (n_ends, n_pending) = gate
    inputs, recurrent, spacing, stride = column
    spans = readouts[0]
    spikes = np.empty(GATE_TICKS, np.uint32)
    work = np.empty(_WORK_WORDS, np.uint64)
    latest, heard = np.zeros(n_ends, np.int64), np.empty((n_pending, 3), np.int64)
    n_found = serial = 0
    for start in range(0, len(data) - GATE_TICKS - (COLUMN_TAPS - 1) * spacing + 1, stride):
        train = _spike_train(inputs, recurrent, data, start, spacing, spikes)
        slot, bits = train >> shift, sieve_bits(train)
        if sieve[slot] & bits != bits:
            continue
        for row in range(firsts[slot], firsts[slot + np.uint64(1)]):
            if trains[row] != train:
                continue
            number, end, n_spare = pieces[row, 0], start + pieces[row, 1], pieces[row, 2]
            if not spans[number] <= end <= len(data):
                continue
            serial += 1
            if _count_earlier(latest, heard, serial, number, end) == n_spare and _wins_vote(
                liquids, readouts, number, data, end, work
            ):
                if n_found < len(found):
                    found[n_found, 0], found[n_found, 1] = number, end
                n_found += 1
    return n_found
