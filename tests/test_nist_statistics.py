"""Each test of SP 800-22 against published numbers, and the kernels against plain Python."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from bitsleuth.audit.nist import audit_nist, blocks, patterns, walks
from bitsleuth.audit.nist.battery import BATTERY, score_sequence
from bitsleuth.features.recurrences import combination_for
from bitsleuth.kernels.nist import find_complexities, find_ranks

PI = (
    "11001001000011111101101010100010001000010110100011"
    "00001000110100110001001100011001100010100010111000"
)
RUNS = (
    "1100110000010101011011000100110011100000000000100100110101010001"
    "0001001111010110100000001101011111001100111001101101100010110010"
)


def bits_of(text):
    return np.array(list(map(int, text)), np.uint8)


def random_bits(*shape):
    return np.random.default_rng(1).integers(0, 2, shape, np.uint8)


@pytest.fixture(scope="module")
def e(public_data):
    return np.unpackbits(np.fromfile(public_data / "audit/e_1M.bin", np.uint8))


def test_every_p_value_for_e_is_what_nist_prints_and_e_passes(public_data):
    published = json.loads((public_data / "audit/e_expected_pvalues.json").read_text())
    expected = {name.lower(): each for name, each in published["measured_nist_sts_all"].items()}
    expected["dft"] = expected.pop("fft")
    result = audit_nist(public_data / "audit/e_1M.bin")
    ours = {test.name.replace("-", ""): test.p_values for test in result.tests}
    assert ours == {name: pytest.approx(each, abs=2e-6) for name, each in expected.items()}
    p_values = np.concatenate(list(ours.values()))
    assert (len(p_values), (p_values < 0.01).sum(), result.verdict) == (188, 4, "no-leak-found")


@pytest.mark.parametrize(
    ("test", "bits", "parameters", "expected"),
    [
        (walks.frequency, "1011010101", (), [0.527089]),
        (walks.frequency, PI, (), [0.109599]),
        (blocks.block_frequency, "0110011010", (3,), [0.801252]),
        (blocks.block_frequency, PI, (10,), [0.706438]),
        (walks.runs, "1001101011", (), [0.147232]),
        (walks.runs, PI, (), [0.500798]),
        (blocks.longest_run, RUNS, (), [0.180609]),
        (patterns.non_overlapping_template, "10100100101110010110", (3, 2), [0.344154]),
        (patterns.serial, "0011011101", (3,), [0.808792, 0.670320]),
        (patterns.approximate_entropy, "0100110101", (3,), [0.261961]),
        (patterns.approximate_entropy, PI, (2,), [0.235301]),
        (walks.cumulative_sums, "1011010111", (), [0.411659]),
        (walks.cumulative_sums, PI, (), [0.219194, 0.114866]),
    ],
)
def test_worked_examples(test, bits, parameters, expected):
    p_values = test(bits_of(bits), *parameters).standard
    assert p_values[: len(expected)] == pytest.approx(expected, abs=1e-6)


def test_worked_examples_of_excursions():
    bits = bits_of("0110110101")
    # The standard's example rounds the chances of its classes to four places.
    assert walks.random_excursions(bits, 1).standard[4] == pytest.approx(0.502529, abs=1e-4)
    assert walks.random_excursions_variant(bits, 1).standard[9] == pytest.approx(0.683091, abs=1e-6)


def test_worked_examples_on_e(e):
    assert blocks.rank(e[:100_000]).standard == pytest.approx([0.532069], abs=1e-6)
    assert blocks.linear_complexity(e, 1000).standard == pytest.approx([0.845406], abs=1e-6)
    assert patterns.serial(e, 2).standard == pytest.approx([0.843764, 0.561915], abs=1e-6)


def shortest_register(bits):
    """The least order at which some sum of earlier bits gives every later one."""
    for order in range(len(bits)):
        *earlier, later = (
            int("0" + bits[start : start + len(bits) - order], 2) for start in range(order + 1)
        )
        if combination_for(earlier, later) is not None:
            return order
    return len(bits)


def test_complexities_equal_those_from_linear_algebra():
    rows = random_bits(150, 41)
    rows[:42] = np.eye(42, 41)
    orders = np.zeros(len(rows), np.int64)
    find_complexities(rows, orders)
    assert orders.tolist() == [shortest_register("".join(map(str, row))) for row in rows]


@given(st.lists(st.sampled_from([0, 1, 6, 7, 2**31]) | st.integers(0, 2**32 - 1), max_size=32))
def test_rank_counts_the_rows_that_earlier_ones_cannot_make(words):
    ranks = np.zeros(1, np.int64)
    find_ranks(np.array([words], np.uint32), ranks)
    assert ranks[0] == sum(combination_for(words[:n], w) is None for n, w in enumerate(words))


@given(st.integers(100, 30_000))
def test_the_split_transform_counts_what_a_plain_one_does(n_bits):
    bits = random_bits(n_bits)
    heights = np.abs(np.fft.fft(2.0 * bits - 1))[: n_bits // 2]
    height = (0.7 * n_bits) ** 0.5 + 1e-3
    assert walks._count_low_peaks(bits, height) == (heights < height).sum()


def test_the_chances_of_overlapping_matches_are_exact():
    chances = np.zeros((9, 6))  # By the current run of ones, and the matches so far.
    chances[0, 0] = 1
    for _ in range(blocks.OVERLAPPING_BLOCK_BITS):
        before, chances = chances / 2, np.zeros_like(chances)
        chances[0], chances[1:] = before.sum(0), before[:-1]
        chances[8, 1:] += before[8, :-1]
        chances[8, -1] += before[8, -1]
    assert chances.sum(0) == pytest.approx(blocks._OVERLAPPING_CHANCES, abs=1e-6)


@pytest.mark.parametrize("pattern", ["0", "1", "01", "0011", "1" * 300 + "0" * 300])
@pytest.mark.parametrize("n_bits", [100, 1001, 1_000_000])
def test_p_values_stay_between_0_and_1(pattern, n_bits):
    for scores in filter(None, score_sequence(np.resize(bits_of(pattern), n_bits))):
        assert np.all((np.array(scores) >= 0) & (np.array(scores) <= 1))


@pytest.mark.parametrize("test", BATTERY, ids=lambda test: test.name)
def test_each_test_works_at_its_least_length(test):
    scores = test.score(np.resize(random_bits(test.min_bits), test.min_bits))
    if scores is None:  # Too few cycles: this walk has plenty.
        scores = test.score(np.resize(bits_of("0011"), test.min_bits))
    assert np.array(scores).shape == (2, len(test.labels))
    assert np.isfinite(scores).all()


def test_a_cumulative_sum_does_not_wrap_at_127():
    bits = bits_of("1" * 256 + "0" * 256 + "01" * 5000)
    # Far out, the walk's maximum has four times the normal tail.
    expected = 4 * stats.norm.sf(256 / len(bits) ** 0.5)
    assert walks.cumulative_sums(bits).standard == pytest.approx([expected] * 2, rel=1e-6)


def test_the_incomplete_gamma_does_not_underflow_at_80_million_bits(rng):
    data = np.frombuffer(rng.randbytes(10_000_000), np.uint64).reshape(-1, 2)
    statistic = ((np.bitwise_count(data).sum(1) - 64.0) ** 2).sum() / 32
    expected = stats.norm.sf(statistic, len(data), (2 * len(data)) ** 0.5)
    p_value = blocks.block_frequency(np.unpackbits(data.view(np.uint8))).standard
    assert p_value == pytest.approx([expected], abs=1e-3)


def test_refined_p_values_keep_their_size_where_the_standard_does_not():
    rows = random_bits(1500, 20_544)
    standard, refined = np.stack([patterns.non_overlapping_template(row) for row in rows], 1)
    assert (refined < 0.001).mean() < 0.0015 < 0.002 < (standard < 0.001).mean()
