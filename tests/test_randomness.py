import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg, stats

from benchmarks.samples import soundly_encrypted, with_key
from bitsleuth.core.arrays import as_array
from bitsleuth.features.counts import coincidences
from bitsleuth.features.evidence import excess_bits, histogram_bits
from bitsleuth.features.spectrum import WINDOW_BITS, parity_spectrum
from bitsleuth.identify import identify, identify_many


def test_sound_ciphertext_stays_within_the_budget(rng, prose):
    sizes = [round(2 ** rng.uniform(4, 13)) for _ in range(3000)] + [100_000, 400_000]
    results = identify_many(soundly_encrypted(rng, prose[:size]) for size in sizes)
    assert sum(result.family != "random" or bool(result.layers) for result in results) <= 3


def test_random_says_what_remains_possible(rng):
    evidence = " ".join(identify(rng.randbytes(32)).evidence)
    assert "xz" in evidence
    assert "SHA-256" in evidence


@pytest.mark.parametrize("size", [0, 1, 15])
def test_too_short(rng, size):
    assert identify(b"\x9c" * bool(size) + rng.randbytes(max(size - 1, 0))).family == "too-short"


FLAWED = {
    "bit 3 of each byte": lambda rng, _: bytes(byte | 8 for byte in rng.randbytes(600)),
    "frequencies are uneven": lambda rng, _: bytes(byte % 200 for byte in rng.randbytes(4000)),
    "occurs again": lambda rng, _: (part := rng.randbytes(700)) + rng.randbytes(301) + part[:50],
    "printable characters": lambda rng, text: rng.randbytes(3000) + text[:60] + rng.randbytes(99),
    "100 apart": lambda rng, text: with_key(text[:4000], rng.randbytes(100)),
    "neighbouring": lambda rng, _: bytes(
        total % 256 for total in itertools.accumulate(rng.choices(range(90), k=3000))
    ),
}


@pytest.mark.parametrize("structure", FLAWED)
def test_unknown_names_the_structure_seen(rng, prose, structure):
    result = identify(FLAWED[structure](rng, prose))
    assert result.family == "unknown"
    assert structure in " ".join(result.evidence)


def test_a_flaw_far_into_a_large_input_is_seen(rng):
    assert identify(rng.randbytes(3 << 20) + bytes(200) + rng.randbytes(9000)).family == "unknown"


@given(trials=st.integers(1, 3000), share=st.floats(0, 1), chance=st.sampled_from([0.5, 1 / 256]))
def test_binomial_evidence_never_overstates(trials, share, chance):
    hits = round(trials * share)
    exact_bits = -stats.binom.logsf(hits - 1, trials, chance) / math.log(2)
    assert excess_bits(hits, trials, chance) <= exact_bits + 1e-6


def test_histogram_evidence_never_overstates():
    histograms = [h for h in itertools.product(range(13), repeat=4) if sum(h) == 12]
    chances = stats.multinomial.pmf(histograms, 12, [0.25] * 4)
    evidence = np.array([histogram_bits(np.array(histogram)) for histogram in histograms])
    assert evidence.max() > 15
    for bits in range(1, 20):
        assert chances[evidence >= bits].sum() <= 2.0**-bits


@given(st.binary(min_size=2, max_size=60))
def test_coincidences_against_brute_force(data):
    matches, _ = coincidences(as_array(data), 70)
    expected = [sum(a == b for a, b in zip(data, data[lag:], strict=False)) for lag in range(1, 71)]
    assert matches.tolist() == expected


def test_spectrum_against_a_hadamard_matrix(rng):
    data = rng.randbytes(80)
    number = int.from_bytes(data, "little")
    windows = [number >> at & (1 << WINDOW_BITS) - 1 for at in range(8 * (len(data) - 3))]
    signs = linalg.hadamard(128)
    masks = np.arange(1, 1 << WINDOW_BITS, 2)
    sums = sum(signs[masks >> 7, w >> 7] * signs[masks & 127, w & 127] for w in windows)
    assert np.allclose(parity_spectrum(as_array(data)), sums / math.sqrt(len(windows)), atol=1e-4)


@given(st.one_of(st.binary(max_size=600), st.text(max_size=200), st.text("01 ,x%=Aa", max_size=60)))
def test_any_input_gets_an_answer_with_evidence(data):
    result = identify(data)
    assert result.evidence
    assert 0 <= result.confidence <= 1
    assert not result.candidates or result.candidates[0]["label"] == result.label
