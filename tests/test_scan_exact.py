"""The exact engine against a brute-force search and Hyperscan."""

import random

import numpy as np
import pytest

from bitsleuth.core.errors import UsageError
from bitsleuth.scan import Scanner
from bitsleuth.scan.exact.engine import ExactEngine
from bitsleuth.scan.exact.planning import Plan, make_plan
from bitsleuth.scan.exact.strings import Strings


def brute_force(patterns, data, near=0):
    array, found = np.frombuffer(data, np.uint8), []
    for index, pattern in enumerate(patterns):
        n_places = max(len(data) - len(pattern) + 1, 0)
        distances = sum(array[i : i + n_places] != byte for i, byte in enumerate(pattern))
        found += [
            (index, start, start + len(pattern), distances[start])
            for start in np.flatnonzero(distances <= near).tolist()
        ]
    return sorted(found, key=lambda match: (match[2], match[0]))


def planted(rng, patterns, filler, n_copies, most_changes=0):
    data = bytearray(filler)
    for copy in range(n_copies):
        pattern = bytearray(rng.choice(patterns))
        for _ in range(rng.randint(0, most_changes)):
            pattern[rng.randrange(len(pattern))] = rng.randrange(256)
        room = max(len(data) - len(pattern), 0)
        start = (0, room)[copy] if copy < 2 else rng.randint(0, room)
        data[start : start + len(pattern)] = pattern
    return bytes(data)


def random_case(rng, near):
    alphabet = rng.choice([b"\0\1", b"abc\0", bytes(range(256))])
    low, high = rng.choice([(1, 4), (4, 30), (16, 200), (1, 300), (60, 61)])
    patterns = [
        bytes(rng.choices(alphabet, k=near * 2 + rng.randint(low, high)))
        for _ in range(rng.choice([1, 3, 30]))
    ]
    filler = bytes(rng.choices(alphabet, k=rng.choice([0, 7, 300, 16_390, 40_000])))
    return patterns, planted(rng, patterns, filler, 20, near + 1)


@pytest.mark.parametrize("near", [0, 1, 4])
def test_random_sets_agree_with_brute_force(rng, near):
    for _ in range(40):
        patterns, data = random_case(rng, near)
        assert Scanner.from_patterns(patterns, near).scan(data) == brute_force(patterns, data, near)


@pytest.mark.parametrize("near", [0, 2])
def test_any_chunking_finds_each_match_once(rng, near):
    for _ in range(15):
        patterns, data = random_case(rng, near)
        scanner = Scanner.from_patterns(patterns, near)
        stream, found = scanner.stream(), []
        cuts = sorted(rng.choices(range(len(data) + 1), k=40))
        for start, end in zip([0, *cuts], [*cuts, len(data)], strict=True):
            found += stream.feed(bytearray(data[start:end]))
        assert scanner.scan(data) == [*found, *stream.close()]


@pytest.mark.parametrize("jobs", [1, 3])
def test_large_sets_agree_with_hyperscan(rng, prose, jobs):
    hyperscan = pytest.importorskip("hyperscan")
    starts = [rng.randrange(len(prose) - 80) for _ in range(700)]
    patterns = [prose[start : start + rng.randint(7, 80)] for start in starts]
    patterns += [rng.randbytes(rng.randint(3, 60)) for _ in range(700)]
    data = planted(rng, patterns, (prose + rng.randbytes(1 << 20)) * 3, 2000)
    database, expected = hyperscan.Database(), []
    escaped = [b"".join(b"\\x%02x" % byte for byte in pattern) for pattern in patterns]
    database.compile(escaped, ids=list(range(len(patterns))), flags=0)
    database.scan(data, lambda index, start, end, *_: expected.append((end, index)))
    found = Scanner.from_patterns(patterns, jobs=jobs).scan(data)
    assert [(match.end, match.index) for match in found] == sorted(expected)


@pytest.mark.parametrize("unit", [b"\0", b"ab", b"abcdefg"])
def test_crowded_data_goes_to_the_automaton_and_loses_nothing(rng, unit):
    prefix = (unit * 160)[:160]
    patterns = [prefix[: rng.randint(20, 160)] + b"!" + prefix[:i] for i in range(60)]
    patterns += [patterns[0], b"!"]
    data = planted(rng, patterns, (unit * 700_000)[:700_000], 40)
    expected = sorted(
        (start + len(pattern), index)
        for index, pattern in enumerate(patterns)
        for bang in np.flatnonzero(np.frombuffer(data, np.uint8) == 33).tolist()
        if (start := bang - pattern.index(b"!")) >= 0 and data.startswith(pattern, start)
    )
    # A plan that takes its grams from the shared prefix floods the sieve.
    strings, zeros = Strings.of(patterns), np.zeros(len(patterns), np.uint16)
    engine = ExactEngine(strings, Plan(np.array([[1, 1]]), zeros.astype(int), zeros, zeros))
    found = engine.find(np.frombuffer(data, np.uint8))
    assert engine._automaton is not None
    assert sorted(set(map(tuple, found[:, :2].tolist()))) == expected
    assert [(m.end, m.index) for m in Scanner.from_patterns(patterns).scan(data)] == expected


def test_overlapping_runs_of_zeros_are_all_reported():
    sizes, size = [1, 8, 9, 40], 300_000
    rows = Scanner.from_patterns([bytes(n) for n in sizes]).scan(bytes(size)).rows
    for index, n in enumerate(sizes):
        assert np.array_equal(rows["start"][rows["index"] == index], np.arange(size - n + 1))


@pytest.mark.parametrize("near", [0, 3])
def test_skipping_long_runs_of_one_byte_loses_nothing(rng, near):
    for n_marks in range(6):
        patterns = [planted(rng, [b"x", b"y"], bytes(rng.randint(20, 90)), n_marks) for _ in "abc"]
        runs = (bytes(rng.choice([5, 60, 200, 17_000])) + rng.choice(patterns) for _ in range(12))
        data = b"".join(runs)
        assert Scanner.from_patterns(patterns, near).scan(data) == brute_force(patterns, data, near)


def test_a_few_short_strings_do_not_shorten_the_stride_and_are_found(rng):
    patterns = [rng.randbytes(size) for size in (8, 8, *range(9, 60))]
    scanner = Scanner.from_patterns(patterns)
    (engine,) = scanner._search.engines.values()
    assert engine.plan.fits(engine.strings)
    assert engine.plan.tiers[engine.plan.tier_of[0]].sum() == 10
    for lead in range(40):
        for tail in (b"", rng.randbytes(1)):
            data = rng.randbytes(lead) + patterns[0] + patterns[1] + tail
            assert scanner.scan(data) == brute_force(patterns, data)


def test_half_a_million_four_byte_patterns():
    generator = np.random.default_rng(1)
    words = np.unique(generator.integers(0, 1 << 32, 500_000, np.uint32))
    data = np.concatenate([words[::1000], generator.integers(0, 1 << 32, 50_000, np.uint32)])
    found = Scanner.from_patterns(words.view("V4").tolist()).scan(data)
    windows = np.ndarray(data.nbytes - 3, np.uint32, data, strides=(1,))
    starts = np.flatnonzero(np.isin(windows, words))
    assert np.array_equal(found.rows["start"], starts)
    assert np.array_equal(words[found.rows["index"]], windows[starts])


def test_a_very_long_pattern_and_the_largest_tolerance(rng):
    pattern = rng.randbytes(200_000)
    changed = bytes(byte ^ 1 for byte in pattern[:255]) + pattern[255:]
    assert Scanner.from_patterns([pattern], 255).scan(b"x" + changed) == [(0, 1, 200_001, 255)]
    assert Scanner.from_patterns([pattern], 254).scan(b"x" + changed) == []


@pytest.mark.parametrize("near", [0, 3])
def test_a_plan_that_could_miss_does_not_fit(near):
    rng = random.Random(near)
    strings = Strings.of([rng.randbytes(rng.randint(8, 150)) for _ in range(50)], near)
    plan = make_plan(strings)
    assert plan.fits(strings)
    assert not plan.fits(Strings.of([b"x" * 8] * 49, near))
    plan.offsets[0] = plan.offsets[1] if near else 999
    assert not plan.fits(strings)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([b"ok", b""],), "signature 1: is empty"),
        (([b"abc"], 3), "signature 0: has no more bytes"),
        (([b"abc"], -1), "must be from 0"),
        (([b"abc"], 0, "fast"), "choose exact or liquid"),
        ((["text"],), "encode it"),
        ((b"abc",), "list of bytes"),
    ],
)
def test_bad_settings_are_named(arguments, message):
    with pytest.raises(UsageError, match=message):
        Scanner.from_patterns(*arguments)


def test_no_patterns_find_nothing():
    assert len(Scanner.from_patterns([]).scan(b"anything")) == 0
