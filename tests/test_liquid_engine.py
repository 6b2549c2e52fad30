import dataclasses
import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import binom

from bitsleuth.core.arrays import as_array
from bitsleuth.core.errors import LimitError, ModelError, UsageError
from bitsleuth.models.file import ModelFile
from bitsleuth.scan.liquid import LiquidEngine, Liquids, Trial, compose, parse_items, poll
from bitsleuth.scan.liquid.readouts import with_changes
from bitsleuth.scan.liquid.results import Errors

SAMPLE = Path(__file__).parent / "samples/liquids-v1.npz"
SAMPLE_PATTERNS = [b"The quick brown fox jumps over the lazy dog", b"tiny", bytes(range(100))]


@pytest.fixture(scope="module")
def liquids():
    return Liquids.create()


@pytest.fixture(scope="module")
def patterns():
    rng = random.Random(1)
    return [rng.randbytes(rng.randint(163, 187)) for _ in range(1000)]


@pytest.fixture(scope="module")
def tolerant(liquids, patterns):
    return liquids.train(patterns, 8)


def pairs(numbers, ends):
    return list(zip(numbers.tolist(), ends.tolist(), strict=True))


def every(engine, changed=0):
    """Return a stream of all accepted patterns, and where they end."""
    stream = compose(engine.patterns, (engine.accepted + 1).tolist(), changed)
    return stream.data, pairs(stream.numbers, stream.ends)


@pytest.mark.parametrize("near", [0, 1, 8])
def test_each_copy_raises_one_alarm_at_its_end(liquids, patterns, near):
    engine = liquids.train(patterns, near)
    assert not len(engine.declined)
    for changed in {0, near}:
        data, planted = every(engine, changed)
        assert pairs(*engine.find(data)) == planted


@pytest.mark.parametrize(("span", "near"), [(13, 0), (14, 1), (25, 0), (40, 3), (4096, 30)])
def test_other_lengths(liquids, rng, span, near):
    engine = liquids.train([rng.randbytes(span) for _ in range(100)], near)
    data, planted = every(engine, near)
    assert len(planted) == 100
    assert pairs(*engine.find(data + rng.randbytes(1 << 20))) == planted


@pytest.mark.parametrize("near", [0, 8])
def test_real_signatures(liquids, rng, prose, near):
    for source in (prose, Path(np._core._multiarray_umath.__file__).read_bytes()[1 << 20 :]):
        starts = rng.sample(range(0, min(len(source), 2 << 20) - 200, 200), 200)
        engine = liquids.train([source[at : at + rng.randint(163, 187)] for at in starts], near)
        data, planted = every(engine, near)
        assert len(planted) > 120
        assert set(engine_pairs := pairs(*engine.find(data))) >= set(planted)
        assert len(engine_pairs) < 1.3 * len(planted)


def test_noise_filler_and_decoys_raise_no_alarm(tolerant, patterns, rng):
    tails = b"".join(rng.randbytes(len(each) - 64) + each[-64:] for each in patterns)
    heads = b"".join(each[:100] + rng.randbytes(len(each) - 100) for each in patterns)
    for data in (rng.randbytes(16 << 20), bytes(1 << 20), tails, heads, b"", b"x"):
        assert pairs(*tolerant.find(data)) == []


def test_changes_in_a_burst_or_evenly_spread_are_tolerated(tolerant, patterns):
    for places in (range(8), range(-8, 0), range(80, 88), range(0, 160, 20)):
        copies = [np.array(as_array(each)) for each in patterns]
        for copy in copies:
            copy[places] ^= 1
        assert tolerant.find(np.concatenate(copies))[0].tolist() == list(range(1000))


def test_a_copy_is_found_at_every_offset_and_never_when_cut_short(liquids, patterns):
    engine = liquids.train(patterns[:1])
    for offset in range(130):
        data = bytes(offset) + patterns[0]
        assert pairs(*engine.find(data)) == [(0, len(data))]
        assert pairs(*engine.find(data[:-1])) == pairs(*engine.find(data[offset + 1 :])) == []


def test_overlapping_chunks_give_the_same_alarms(tolerant, rng):
    data, _ = every(tolerant, 8)
    found, start = [], 0
    while start < len(data):
        first, stop = max(start - tolerant.context_bytes + 1, 0), start + rng.randint(1, 900)
        numbers, ends = tolerant.find(data[first:stop])
        found += [pair for pair in pairs(numbers, ends + first) if pair[1] > start]
        start = stop
    assert found == pairs(*tolerant.find(data))


def test_the_vote_and_not_the_gate_decides(liquids, patterns):
    engine = liquids.train(patterns[:100], 8)
    stream = compose(engine.patterns, range(1, 101), changed=18)
    votes = poll(engine, stream.data)
    is_won = votes.ballots.sum(axis=1) >= 8
    won, found = pairs(votes.numbers[is_won], votes.ends[is_won]), pairs(*engine.find(stream.data))
    assert set(found) <= set(won)
    assert 10 < 0.9 * len(won) < len(found) < 90


def test_nested_equal_and_crowded_patterns_are_all_found(liquids, rng):
    text = rng.randbytes(120)
    nested = [text[start:] for start in range(30)] + [text]
    engine = liquids.train(nested, 1)
    assert pairs(*engine.find(text * 300)) == [
        (number, 120 * copy) for copy in range(1, 301) for number in range(31)
    ]


def test_what_it_cannot_represent_is_declined(liquids, rng):
    good = rng.randbytes(100)
    plain = [
        b"",
        b"too short",
        bytes(200),
        b"abcde" * 40,
        bytes(180) + b"tail",
        rng.randbytes(4097),
    ]
    engine = liquids.train([*plain, good], 2)
    assert engine.declined.tolist() == list(range(6))
    assert engine.context_bytes == 100
    assert pairs(*engine.find(b"".join([good, *plain]))) == [(6, 100)]
    assert liquids.train([good], 20).declined.tolist() == [0]
    assert pairs(*liquids.train([]).find(good)) == []


def test_threads_share_an_engine(tolerant):
    data, planted = every(tolerant, 8)
    with ThreadPoolExecutor(4) as pool:
        assert all(pairs(*found) == planted for found in pool.map(tolerant.find, [data] * 8))


def test_fewer_liquids_are_the_first_of_more(liquids, patterns):
    window = patterns[0]
    assert np.array_equal(Liquids.create(4).states(window), liquids.states(window)[:4])
    assert not np.array_equal(Liquids.create(seed=1).states(window), liquids.states(window))


def test_bad_settings(liquids):
    for call in (
        lambda: Liquids.create(0),
        lambda: Liquids.create(100),
        lambda: Liquids.create(seed=-1),
        lambda: liquids.train([], -1),
    ):
        with pytest.raises(UsageError):
            call()
    with pytest.raises(LimitError, match="use the exact engine"):
        liquids.train([bytes(4096)] * 9000)


def test_exactly_so_many_bytes_change():
    rows = np.zeros((2000, 10), np.uint8)
    is_changed = with_changes(rows, 4, np.random.default_rng(0)) != 0
    assert (is_changed.sum(axis=1) == 4).all()
    assert np.allclose(is_changed.mean(axis=0), 0.4, atol=0.05)


@pytest.mark.parametrize("chosen", [slice(0), slice(50)])
def test_saving_keeps_the_alarms(liquids, patterns, tmp_path, chosen):
    own = [b"short", *patterns[chosen]]
    engine = liquids.train(own, 8)
    ModelFile("liquids", 1, engine.to_arrays()).save(tmp_path / "saved")
    loaded = LiquidEngine.from_arrays(ModelFile.load(tmp_path / "saved", "liquids", 1), own)
    data = compose(own, range(1, len(own) + 1), changed=17).data
    assert pairs(*loaded.find(data)) == pairs(*engine.find(data))
    assert (loaded.near, loaded.declined.tolist()) == (8, [0])


def test_the_first_format_still_opens():
    data = b"..The quick brown fix jumps over the lazy dog.." + bytes(range(100))
    saved = LiquidEngine.from_arrays(ModelFile.load(SAMPLE, "liquids", 1), SAMPLE_PATTERNS)
    for engine in (saved, Liquids.load(SAMPLE).train(SAMPLE_PATTERNS, 1)):
        assert pairs(*engine.find(data)) == [(0, 45), (2, 147)]


def test_damaged_arrays_are_refused():
    model = ModelFile.load(SAMPLE, "liquids", 1)
    for name, array in model.arrays.items():
        for damaged in (array[:-1], array + 0.5, np.full(array.shape, -99), array[:0]):
            with pytest.raises(ModelError):
                broken = dataclasses.replace(model, arrays={**model.arrays, name: damaged})
                LiquidEngine.from_arrays(broken, SAMPLE_PATTERNS)
    for others in (SAMPLE_PATTERNS[:2], [each[:15] for each in SAMPLE_PATTERNS]):
        with pytest.raises(ModelError):
            LiquidEngine.from_arrays(model, others)


@pytest.mark.parametrize(
    "text", ["0 0 3 4", "0,0,3,4", "[0; 0; 3; 4]", " 0 * 2\n3 - 4 ", "zeros(1, 2), 3:4", "0*2 3–4"]
)
def test_spellings_of_a_stream(text):
    assert parse_items(text) == [0, 0, 3, 4]


@pytest.mark.parametrize("text", ["-1", "5-1", "one", "1.5", "0*", "1-999999999", "0*999999999"])
def test_bad_streams(text):
    with pytest.raises((UsageError, LimitError), match="stream"):
        parse_items(text)


def test_a_stream_is_composed_as_in_the_paper():
    stream = compose([b"first", b"second"], [2, 0, 1])
    assert (stream.data[:6], stream.data[56:]) == (b"second", b"first")
    assert pairs(stream.numbers, stream.ends) == [(1, 6), (0, 61)]


def test_a_trial_counts_errors_and_estimates_the_vote(liquids, rng):
    engine = liquids.train([rng.randbytes(170) for _ in range(200)], 8)
    trial = Trial(engine, range(1, 201), changed=15)
    result = trial.result()
    assert result.n_copies == 200
    assert result.n_chances == 200 * (200 * 170 - 169) - 200
    assert [each.misses for each in result.liquids] == (200 - trial.poll.ballots.sum(0)).tolist()
    rate = np.mean([each.misses for each in result.liquids]) / 200
    assert result.estimate.misses == pytest.approx(200 * binom.sf(7, 15, rate))
    assert result.vote.misses <= result.gated_vote.misses < 200 * rate / 3
    assert trial.vote_errors(1) == result.liquids[0]


def test_only_alarms_beyond_the_tolerance_are_false(liquids, rng):
    pattern = rng.randbytes(170)
    cousin = pattern[:80] + bytes(byte ^ 1 for byte in pattern[80:89]) + pattern[89:]
    engine = liquids.train([pattern, pattern[20:], cousin], 8)
    result = Trial(engine, [0, 1, 0], changed=0).result()
    assert result.vote == result.gated_vote == Errors(misses=0, false_alarms=1)
