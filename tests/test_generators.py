import ctypes
import platform
from pathlib import Path

import numpy as np
import pytest
from Crypto.Cipher import ARC4
from cryptography.hazmat.decrepit.ciphers import algorithms as decrepit
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import max_len_seq

from bitsleuth.ciphers.generators import GENERATORS
from bitsleuth.core.errors import UsageError

# More than is made at once, so that the state must carry over.
N_WORDS = 20_000


def start(name, seed):
    generator = GENERATORS[name]
    return generator.from_seed(seed.to_bytes(generator.seed_bytes, "little"))


def words(name, seed, word_bytes, count=N_WORDS):
    return np.frombuffer(start(name, seed)(count * word_bytes), f"<u{word_bytes}").tolist()


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc")
@pytest.mark.parametrize("seed", [1, 42, 2**31 - 1, 2**31, 2**31 + 1, 2**32 - 1])
@pytest.mark.parametrize(("name", "state_bytes"), [("lcg", 8), ("glibc-random", 128)])
def test_glibc_agrees(name, state_bytes, seed):
    libc = ctypes.CDLL(None)
    state, data = ctypes.create_string_buffer(state_bytes), ctypes.create_string_buffer(256)
    assert libc.initstate_r(ctypes.c_uint(seed), state, ctypes.c_size_t(state_bytes), data) == 0
    wanted, value = [], ctypes.c_int32()
    for _ in range(N_WORDS):
        libc.random_r(data, ctypes.byref(value))
        wanted.append(value.value >> 15)
    assert words(name, seed, 2) == wanted


def test_java_agrees(tool, tmp_path):
    source = tmp_path / "Bytes.java"
    source.write_text(
        "class Bytes { public static void main(String[] a) throws Exception {"
        "byte[] b = new byte[50001]; new java.util.Random(42).nextBytes(b); System.out.write(b);"
        "System.out.flush(); } }"
    )
    tool("javac -version", b"")
    assert start("java-random", 42 ^ 0x5DEECE66D)(50001) == tool(f"java {source}", b"")


def test_first_outputs_match_the_published_ones():
    randu = [65539, 393225, 1769499, 7077969, 26542323, 95552217, 334432395, 1146624417]
    assert words("randu", 1, 2, 8) == [value >> 15 for value in randu]
    msvc = [41, 18467, 6334, 26500, 19169, 15724, 11478, 29358]
    assert words("msvc-rand", 1, 1, 8) == [value & 0xFF for value in msvc]
    # From the seeds in Marsaglia's "Xorshift RNGs".
    assert words("xorshift32", 2463534242, 4, 3) == [723471715, 2497366906, 2064144800]
    assert words("xorshift64", 88172645463325252, 8, 2) == [
        8748534153485358512,
        3040900993826735515,
    ]
    seed = 123456789 | 362436069 << 32 | 521288629 << 64 | 88675123 << 96
    assert words("xorshift128", seed, 4, 5) == [
        3701687786,
        458299110,
        2500872618,
        3633119408,
        516391518,
    ]


def test_ten_thousandth_outputs_match_the_cpp_standard():
    assert words("minstd", 1, 2)[9999] == 1043618065 >> 15
    assert words("mt19937", 5489, 4)[9999] == 4123659995


def test_xorshift128plus_follows_the_states_of_v8():
    def murmur(word):
        for multiplier in (0xFF51AFD7ED558CCD, 0xC4CEB9FE1A85EC53, 1):
            word = (word ^ word >> 33) * multiplier % 2**64
        return word

    # Math.random() under Node 20's --random-seed=42, in the order made. Each is the top of one
    # word of the state, and an output is the sum of two.
    states = np.array(
        [0.08156904043271651, 0.147200914094598, 0.5226472860357483, 0.3891536450053332]
    )
    seed = murmur(42) | murmur(~42 % 2**64) << 64
    ours = [word / 2**64 for word in words("xorshift128plus", seed, 8, 3)]
    assert ours == pytest.approx((states[:-1] + states[1:]) % 1, abs=1e-15)


@pytest.mark.parametrize(
    ("name", "word_bytes"), [("xorshift32", 4), ("xorshift64", 8), ("xorshift128", 4)]
)
def test_a_xorshift_restarted_from_its_outputs_carries_on(name, word_bytes):
    generator = GENERATORS[name]
    stream = generator.start(np.random.default_rng(0))(40_000)
    offset = 1001 * word_bytes
    rest = stream[offset + generator.seed_bytes :]
    assert generator.from_seed(stream[offset:][: generator.seed_bytes])(len(rest)) == rest


def test_the_shift_register_matches_scipy():
    bits = np.unpackbits(np.uint8(words("lfsr64", 0x0123456789ABCDEF, 1)), bitorder="little")
    assert np.array_equal(bits, max_len_seq(64, bits[:64], len(bits), taps=[4, 3, 1])[0])


@pytest.mark.parametrize(
    ("name", "peer"),
    [
        ("aes-ctr", lambda key: Cipher(algorithms.AES(key), modes.CTR(bytes(16)))),
        ("chacha20", lambda key: Cipher(algorithms.ChaCha20(key, bytes(16)), None)),
        ("rc4", lambda key: Cipher(decrepit.ARC4(key), None)),
    ],
)
def test_keystreams_match_openssl(name, peer, rng):
    key = rng.randbytes(GENERATORS[name].seed_bytes)
    assert GENERATORS[name].from_seed(key)(50_001) == peer(key).encryptor().update(bytes(50_001))


def test_rekeyed_rc4_matches_the_library_key_by_key():
    next_key, read = start("aes-ctr", 7), start("rc4-rekeyed", 7)
    for _ in range(2000):
        assert read(16) == ARC4.new(next_key(16)).encrypt(bytes(16))


def test_rekeyed_rc4_has_mantin_and_shamirs_bias():
    records = np.frombuffer(start("rc4-rekeyed", 7)(16 * 100_000), np.uint8).reshape(-1, 16)
    assert GENERATORS["rc4-rekeyed"].record_bytes == 16
    assert np.mean(records[:, 1] == 0) == pytest.approx(2 / 256, rel=0.15)


@pytest.mark.parametrize("name", GENERATORS)
@settings(max_examples=10)
@given(st.lists(st.integers(0, 40_000), max_size=6), st.integers(0, 2**32))
def test_the_stream_does_not_depend_on_how_it_is_read(name, sizes, seed):
    whole, in_parts = (GENERATORS[name].start(np.random.default_rng(seed)) for _ in range(2))
    parts = [in_parts(size) for size in sizes]
    assert list(map(len, parts)) == sizes
    assert b"".join(parts) == whole(sum(sizes))


@pytest.mark.parametrize("name", GENERATORS)
def test_no_seed_is_stuck_and_no_bit_is_padding(name):
    seed_bits = 8 * GENERATORS[name].seed_bytes
    for seed in (0, 2**31 - 1, 2**31, 2**seed_bits - 1):
        bits = np.unpackbits(np.frombuffer(start(name, seed)(1 << 19)[-80_000:], np.uint8))
        assert np.abs(bits.reshape(-1, 64).mean(axis=0) - 0.5).max() < 0.1


@pytest.mark.parametrize("name", GENERATORS)
def test_each_start_is_fresh(name):
    rng = np.random.default_rng(0)
    assert len({GENERATORS[name].start(rng)(16) for _ in range(20)}) == 20


def test_bad_arguments_are_named():
    with pytest.raises(UsageError, match="seed: has 3 bytes, not 16"):
        GENERATORS["rc4"].from_seed(b"key")
    with pytest.raises(UsageError, match="cannot be negative"):
        start("lcg", 1)(-1)


def test_every_generator_is_documented():
    page = (Path(__file__).parent.parent / "docs/targets.md").read_text()
    rows = (f"`{name}` | {generator.summary} |" for name, generator in GENERATORS.items())
    assert [row for row in rows if row not in page] == []
