"""The kernels against a plain simulation, one neuron to an array element."""

import numpy as np
import pytest

from bitsleuth.core.arrays import as_array
from bitsleuth.core.errors import UsageError
from bitsleuth.kernels.liquids import spike_trains
from bitsleuth.kernels.neurons import SOURCES
from bitsleuth.scan.liquid import Liquids, poll


@pytest.fixture(scope="module")
def liquids():
    return Liquids.create(3, seed=5)


def simulate(inputs, recurrent, heard):
    """Return spikes by tick, from the bytes heard[tick, column, tap]. Nothing can overflow here."""
    n_columns = heard.shape[1]
    rows = heard.astype(int) + 8 * np.arange(4 * n_columns).reshape(-1, 4)
    potentials, fired = np.zeros((2, n_columns, 32), int)
    raster = []
    for drive in inputs.astype(int)[rows].sum(axis=2):
        potentials = potentials - potentials // 4 + drive
        for synapse, sources in enumerate(SOURCES):
            arriving = np.roll(fired, -synapse, axis=0)[:, sources]
            potentials += arriving * recurrent[:n_columns, synapse]
        fired = potentials > 0
        potentials = np.where(fired, 0, np.maximum(potentials, -64))
        raster.append(fired.ravel())
    return np.array(raster)


def run(liquids, liquid, stream, span, first_tick=0):
    inputs, recurrent, places = (weights[liquid] for weights in liquids.voters)
    line = np.concatenate([np.zeros(span, np.uint8), as_array(stream)])
    heard = line[span + np.arange(first_tick, len(stream))[:, None] - places * span // 65536]
    return simulate(inputs, recurrent, heard.reshape(-1, 8, 4))


def state(liquids, liquid, window):
    raster = run(liquids, liquid, window, len(window), len(window) - 8)
    return np.where(raster[-2:].any(axis=0), 1, -1)


@pytest.mark.parametrize("span", [8, 13, 175, 4096])
def test_states_are_those_of_the_plain_simulation(liquids, rng, span):
    for window in (rng.randbytes(span), bytes(span), b"\xff" * span):
        expected = [state(liquids, liquid, window) for liquid in range(3)]
        assert np.array_equal(liquids.states(window), expected)


@pytest.mark.parametrize("size", [1, 40, 600])
def test_the_raster_is_that_of_the_plain_simulation(liquids, rng, size):
    stream = rng.randbytes(size)
    assert np.array_equal(liquids.raster(stream, 175, 2), run(liquids, 2, stream, 175))


@pytest.mark.parametrize("sign", [-1, 1])
def test_the_strongest_weights_do_not_overflow(liquids, rng, sign):
    inputs = np.where(np.arange(512)[:, None] % 7, 12 * sign, -12 * sign) * np.ones((2, 1, 32))
    recurrent = np.full((2, 8, 2, 32), -8)
    extreme = Liquids(inputs.astype(np.int8), recurrent.astype(np.int8), liquids.places[:1])
    stream = rng.randbytes(2000)
    assert np.array_equal(extreme.raster(stream, 50), run(extreme, 0, stream, 50))


def test_the_gate_tells_pieces_apart_by_their_spikes_alone(liquids):
    # Two byte values give few kinds of piece, and weak weights make many of them spike alike.
    data = as_array(np.random.default_rng(1).integers(0, 2, 400, np.uint8).tobytes())
    inputs, recurrent = liquids.inputs[0] // 12, liquids.recurrent[0]
    starts = np.arange(len(data) - 9)
    pieces = data[starts[:, None, None, None] + np.arange(4)[:, None, None] + 2 * np.arange(4)]
    spikes = [simulate(inputs, recurrent, heard).tobytes() for heard in pieces]
    trains = spike_trains(inputs, recurrent, data, starts, 2).tolist()
    assert len(set(spikes)) == len(set(trains)) == len(set(zip(spikes, trains, strict=True)))
    assert 10 < len(set(trains)) < len({piece.tobytes() for piece in pieces})


def test_recurrent_synapses_shape_the_state(liquids, rng):
    severed = Liquids(liquids.inputs, 0 * liquids.recurrent, liquids.places)
    window = rng.randbytes(175)
    assert (liquids.states(window) != severed.states(window)).mean() > 0.03


def test_a_vote_is_a_weighted_sum_of_the_state(liquids, rng):
    pattern = rng.randbytes(60)
    engine = liquids.train([pattern], near=3)
    stream = b"".join(pattern[:kept] + rng.randbytes(60 - kept) for kept in (60, 54, 50, 46, 30))
    weights, thresholds = engine.readout(0)
    expected = {
        (end, liquid)
        for end in range(60, len(stream) + 1)
        for liquid in range(3)
        if state(liquids, liquid, stream[end - 60 : end]) @ weights[liquid] >= thresholds[liquid]
    }
    votes = poll(engine, stream)
    assert {(votes.ends[row], liquid) for row, liquid in np.argwhere(votes.ballots)} == expected
    assert 3 < len(expected) < 15


def test_a_window_too_short_to_run_is_refused(liquids):
    with pytest.raises(UsageError, match="8 bytes or more"):
        liquids.states(b"short")
