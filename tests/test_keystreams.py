import ctypes
import ctypes.util
import itertools
import platform

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.samples import KEYSTREAMS, lcg, soundly_encrypted, xor
from bitsleuth.features.recurrences import berlekamp_massey, extend, lags_of
from bitsleuth.identify import identify, identify_many
from bitsleuth.identify.congruential import GENERATORS

DETECTED_ONLY = ("musl rand()", "glibc rand()")


@pytest.mark.parametrize("name", KEYSTREAMS)
def test_each_generator(rng, prose, name):
    text = prose[7000:10_001]
    result = identify(xor(text, KEYSTREAMS[name](rng)))
    assert result.family == "weak-stream"
    assert (result.label == "xorshift", result.label == "lfsr") == (
        "xorshift" in name,
        "LFSR" in name,
    )
    assert (result.content == text) == (name not in DETECTED_ONLY)


@pytest.mark.parametrize("name", ["MSVC rand()", "32-bit Galois LFSR", "xorshift32, low byte"])
def test_letters_outside_ascii_are_tolerated(rng, prose, name):
    text = "“Déjà vu” — ".encode() + prose[:600] + "naïve".encode() + prose[600:1200]
    assert identify(xor(text, KEYSTREAMS[name](rng))).content == text


def test_the_seed_of_a_published_sequence(memo):
    def msvc_rand(state):
        while True:
            state = (state * 214013 + 2531011) % 2**32
            yield state >> 16 & 0x7FFF

    assert list(itertools.islice(msvc_rand(1), 4)) == [41, 18467, 6334, 26500]
    result = identify(xor(memo[:80], (value & 255 for value in msvc_rand(1))))
    assert (result.details["generator"], result.details["seed"]) == ("msvc", 1)


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc")
@pytest.mark.parametrize(
    ("seed", "draw", "generator"), [("srand", "rand", "glibc"), ("srand48", "lrand48", "rand48")]
)
def test_the_real_c_library(prose, seed, draw, generator):
    library = ctypes.CDLL(ctypes.util.find_library("c"))
    getattr(library, seed)(2027)
    keystream = [getattr(library, draw)() & 255 for _ in range(2000)]
    assert identify(xor(prose[:2000], keystream)).details["generator"] == generator


def test_a_long_input_is_decrypted_to_its_end(rng, prose):
    text = (prose * 9)[:1_100_000]
    assert identify(xor(text, lcg(214013, 2531011, 2**32, 16)(rng))).content == text


@pytest.mark.parametrize("generator", GENERATORS, ids=lambda generator: generator.name)
def test_each_relation_holds(generator):
    terms = (np.sign(lag).item() * generator.multiplier ** abs(lag) for lag in generator.relation)
    assert (1 + sum(terms)) % generator.modulus == 0


@given(middle=st.integers(0, 2**30), state=st.integers(1, 2**32 - 1), start=st.integers(0, 400))
def test_a_recurrence_is_found_and_runs_both_ways(middle, state, start):
    lags = lags_of(1 << 32 | middle << 1 | 1)
    bits = [state >> place & 1 for place in range(32)]
    while len(bits) < 900:
        bits.append(sum(bits[-lag] for lag in lags) % 2)
    taps, _ = berlekamp_massey(bits, 64, 64)
    seed = np.array(bits[start : start + taps.bit_length() - 1], np.uint8)
    assert extend(seed, taps, start, 900).tolist() == bits


def test_a_reused_keystream_is_picked_out_of_a_batch(rng, prose):
    keystream = rng.randbytes(300)
    texts = [prose[5000 * n :][: 200 + 9 * n] for n in range(1, 11)]
    bystanders = [soundly_encrypted(rng, text) for text in texts]
    results = identify_many([*(xor(text, keystream) for text in texts), *bystanders])
    assert [result.label for result in results] == ["keystream-reuse"] * 10 + ["random"] * 10
    guess = results[0].details["plaintext"].encode()
    assert sum(a == b for a, b in zip(guess, texts[0], strict=True)) > 0.9 * len(guess)


def test_two_messages_are_enough_to_notice(rng, memo):
    keystream = rng.randbytes(40)
    first, second = identify_many([xor(memo[:40], keystream), xor(memo[99:130], keystream)])
    assert first.details == {"group_size": 2, "shares_keystream_with": ["<1>"]}
    assert second.family == "weak-stream"


def test_copies_and_common_headers_are_not_reuse(rng):
    blob = rng.randbytes(200)
    inputs = [blob, blob, blob[:90], blob[:150] + rng.randbytes(50)]
    assert {result.family for result in identify_many(inputs)} == {"random"}
