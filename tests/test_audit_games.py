import itertools
import json
import shutil
import statistics
import sys
import threading
import zlib
from pathlib import Path

import jsonschema
import numpy as np
import pytest
from Crypto.Cipher import AES, ARC4
from PIL import Image

from bitsleuth.audit import assert_no_leak, audit_compare, audit_oracle
from bitsleuth.audit.learners import classifiers
from bitsleuth.audit.pairs import Layout, Pairs
from bitsleuth.ciphers.gsw import GSW
from bitsleuth.core.errors import BitsleuthError

SCHEMA = json.loads((Path(__file__).parent.parent / "docs/schemas/audit.json").read_text())
KEY = bytes(range(16))


@pytest.fixture
def noise():
    return np.random.default_rng(0)


@pytest.fixture
def gcm():
    """A sound scheme with a header and a counter, neither of which looks random."""
    numbers = itertools.count()

    def encrypt(plaintext):
        nonce = next(numbers).to_bytes(12)
        return (
            b"v1"
            + nonce
            + b"".join(AES.new(KEY, AES.MODE_GCM, nonce).encrypt_and_digest(plaintext))
        )

    return encrypt


def details(result):
    assert result.verdict == "leak"
    return {each.learner: each.details for each in result.findings}


@pytest.mark.parametrize("n", [6, 30])
def test_gsws_missing_reduction_is_located_within_64_ciphertexts(n):
    runs = [audit_oracle(target="gsw-no-mod-q", dimension=n, seed=seed) for seed in range(3)]
    assert statistics.median(run.samples_used for run in runs) <= 64
    for run in runs:
        assert all(
            [at, at] in details(run)["bias"]["positions"] for at in range(n, (n + 1) ** 2, n + 1)
        )


@pytest.mark.parametrize(
    ("target", "verdict"),
    [
        ("gsw", "no-leak-found"),
        ("gsw-zero-error", "no-leak-found"),
        ("gsw-no-flatten", "leak"),
        ("gsw-one-sample", "leak"),
        ("gsw-sparse-r", "leak"),
    ],
)
def test_gsws_other_forms(target, verdict):
    assert audit_oracle(target=target, max_samples=600).verdict == verdict


@pytest.mark.parametrize(
    ("target", "rounds"), [("speck", 7), ("aes", 3), ("chacha", 3), ("simon", 9)]
)
def test_reduced_ciphers_fall_and_full_ones_do_not(target, rounds):
    reduced = audit_oracle(target=target, rounds=rounds)
    assert (reduced.verdict, reduced.game) == ("leak", "difference")
    assert audit_oracle(target=target, max_samples=reduced.samples_used).verdict == "no-leak-found"


@pytest.mark.parametrize("target", ["aes", "chacha"])
def test_three_rounds_in_counter_mode_are_not_random(target):
    assert audit_oracle(target=target, rounds=3, game="random").verdict == "leak"


@pytest.mark.parametrize("game", ["plaintexts", "difference"])
def test_a_header_and_a_counter_are_no_leak(game, gcm):
    assert assert_no_leak(gcm, game=game, max_samples=1500).samples_used == 1500


def test_a_short_difference_is_filled_out_to_a_block():
    result = audit_oracle(AES.new(KEY, AES.MODE_ECB).encrypt, difference=b"\1", max_samples=3000)
    assert (result.verdict, result.notes) == ("no-leak-found", ["plaintexts had 16 bytes"])


def test_bytes_in_a_wide_array_are_random(noise):
    assert (
        audit_oracle(lambda: noise.integers(256, size=32), max_samples=99).verdict
        == "no-leak-found"
    )


def test_a_leak_at_the_end_is_found_whatever_the_lengths(noise):
    sets = [
        [noise.bytes(noise.integers(16, 999)) + bytes([bit]) for _ in range(99)] for bit in (0, 1)
    ]
    assert details(audit_compare(*sets))["bias"]["positions"] == [[-1, 0]]


def test_the_length_of_raw_records_is_found(noise, tmp_path):
    sets = noise.integers(256, size=(2, 2000, 45), dtype=np.uint8)
    sets[:, :, 30] = sets[:, :, 30] & 0xFE | [[0], [1]]
    for name, rows in zip("ab", sets, strict=True):
        rows.tofile(tmp_path / name)
    assert details(audit_compare(tmp_path / "a", tmp_path / "b"))["bias"]["positions"] == [[30, 0]]


def test_but_they_are_not_random(gcm):
    assert audit_oracle(gcm, game="random").verdict == "leak"


def test_classic_mistakes_are_named(gcm, noise):
    def ecb_under_fresh_keys(plaintext):
        """It takes only whole blocks."""
        return AES.new(noise.bytes(16), AES.MODE_ECB).encrypt(plaintext)

    def fixed_iv(plaintext):
        return AES.new(KEY, AES.MODE_CBC, bytes(16)).encrypt(plaintext)

    def checksum_of_the_plaintext(plaintext):
        return gcm(plaintext) + bytes([sum(plaintext) % 256])

    def last_part_in_clear(plaintext):
        return gcm(plaintext[: len(plaintext) // 16 * 16]) + plaintext[len(plaintext) // 16 * 16 :]

    def key_comes_second(plaintext, key):
        return ARC4.new(key + noise.bytes(16)).encrypt(bytes(8)) + plaintext

    assert "bias" in details(audit_oracle(last_part_in_clear))
    assert "repeats" in details(audit_oracle(key_comes_second))
    assert "within" in details(audit_oracle(ecb_under_fresh_keys))["repeats"]["measure"]
    assert "earlier" in details(audit_oracle(fixed_iv))["repeats"]["measure"]
    assert list(details(audit_oracle(lambda plaintext: gcm(zlib.compress(plaintext))))) == [
        "lengths"
    ]
    assert details(audit_oracle(checksum_of_the_plaintext))["bias"]["byte"] == 30 + 77


def test_a_key_bit_is_predicted_only_if_it_leaks():
    def leaky(key, plaintext):
        return ARC4.new(key, drop=768).encrypt(plaintext) + bytes([key[1] & 2 ^ key[5] & 0xFD])

    assert details(audit_oracle(leaky, key_bit=9))["bias"]["positions"] == [[77, 1]]
    passed = audit_oracle(leaky, key_bit=0, max_samples=600)
    assert passed.verdict == "no-leak-found"
    assert {each.learner: each.bytes_examined for each in passed.learners}["svm"] > 0


def evidence_of(learner, rows):
    for batch in np.array_split(rows, 40, axis=1):
        learner.learn(Pairs.of(*batch, rows.shape[2]))
    return learner.evidence(is_last=True).bits


@pytest.mark.parametrize(
    "make", [lambda layout: classifiers.network(layout, 0), classifiers.support_vectors]
)
def test_classifiers_learn_a_parity_of_three_bits_and_nothing_from_noise(make, noise):
    rows = noise.integers(256, size=(2, 3000, 1), dtype=np.uint8)
    assert evidence_of(make(Layout((1,))), rows) < 5
    rows[0] = rows[0] & 0xFE | (rows[0] >> 2 ^ rows[0] >> 5) & 1
    assert evidence_of(make(Layout((1,))), rows) > 50


def test_topology_alone_finds_a_flaw_in_gsw(noise):
    layout, found = Layout((49, 49), 1), []
    for flaw in (None, "one-sample"):
        gsw = GSW(flaw=flaw, rng=noise)
        rows = np.array(
            [layout.pack(np.array([gsw.encrypt(bit) for _ in range(300)])) for bit in (0, 1)]
        )
        found.append(evidence_of(*classifiers.topology(layout, 0), rows) > 10)
    assert found == [False, True]


def test_the_smallest_advantage_of_a_pass_would_indeed_be_seen(noise):
    def sets(advantage):
        chances = np.full((2, 1, 64), 0.5)
        chances[:, 0, 9] += advantage / 2, -advantage / 2
        return noise.random((2, 300, 64)) < chances

    advantage = audit_compare(*sets(0)).smallest_advantage
    seen, half_seen = (
        np.mean([audit_compare(*sets(each)).verdict == "leak" for _ in range(40)])
        for each in (advantage, advantage / 2)
    )
    assert seen >= 0.8
    assert half_seen < 0.5


def test_sound_sets_seldom_alarm_even_when_sorted(noise):
    def one_set():
        return sorted(noise.bytes(8) for _ in range(400))

    assert (
        sum(audit_compare(one_set(), one_set(), alpha=0.1).verdict == "leak" for _ in range(60))
        <= 6
    )


@pytest.mark.parametrize("form", ["npy", "wide npy", "raw", "hex", "folder", "hex folder"])
def test_a_set_reads_the_same_in_every_form(form, noise, tmp_path):
    sets = noise.integers(256, size=(2, 60, 20), dtype=np.uint8)
    sets[0, :, 11] |= 4
    sets[1, :, 11] &= 0xFB
    paths = [tmp_path / f"{name}.{form[-3:]}" for name in "ab"]
    for path, rows in zip(paths, sets, strict=True):
        if form.endswith("npy"):
            np.save(path, rows.astype(float) if form == "wide npy" else rows)
        elif form.endswith("folder"):
            path.mkdir()
            for number, row in enumerate(rows):
                (path / f"{number}.bin").write_bytes(
                    row.tobytes() if form == "folder" else row.tobytes().hex().encode()
                )
        else:
            lines = "".join(row.tobytes().hex().upper() + "\r\n" for row in rows).encode(
                "utf-8-sig"
            )
            path.write_bytes(lines if form == "hex" else rows.tobytes())
    result = audit_compare(*paths, record_bytes=20 if form == "raw" else None)
    assert details(result)["bias"] == {"positions": [[11, 2]], "advantage": 1}


@pytest.mark.parametrize(
    ("first", "second", "cause"),
    [
        (np.zeros((20, 3, 3), int), np.zeros((20, 4, 4), int), "differ in shape"),
        (np.full((20, 3), 0.5), np.zeros((20, 3)), "not whole numbers"),
        (np.array([{}] * 20), np.zeros(20), "Python objects"),
    ],
)
def test_unlike_sets_are_refused(first, second, cause, tmp_path):
    np.save(tmp_path / "a.npy", first)
    np.save(tmp_path / "b.npy", second)
    with pytest.raises(BitsleuthError, match=cause):
        audit_compare(tmp_path / "a.npy", tmp_path / "b.npy")


@pytest.mark.parametrize("n_pairs", [0, 15])
def test_too_few_pairs_are_neither_a_leak_nor_a_pass(n_pairs):
    assert (
        audit_compare([bytes(16)] * n_pairs, [b"\xff" * 16] * n_pairs).verdict
        == "insufficient-data"
    )


def test_assert_no_leak_raises_on_too_little_data(gcm):
    with pytest.raises(AssertionError, match="insufficient-data"):
        assert_no_leak(gcm, max_samples=34)


def test_a_generator_is_a_function_of_nothing(rng):
    result = audit_oracle(lambda: rng.getrandbits(32).to_bytes(4, "little"))
    assert details(result)["recurrence"]["order"] == 19937


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda plaintext: 1 // 0, "raised ZeroDivisionError"),
        (lambda plaintext: sys.exit(0), "raised SystemExit"),
        (lambda plaintext: plaintext.hex(), "returned str"),
        (lambda plaintext: None, "returned NoneType"),
        (lambda plaintext: b"", "all empty"),
        (lambda: b"", "nothing but empty"),
        (lambda plaintext: np.ones(3) / 2, "not whole numbers"),
        (lambda plaintext: threading.Event().wait(30), "no answer in 0.5 s"),
        (lambda plaintext: b"error", "the same ciphertext"),
        (lambda a, b, c: b"", "must take nothing"),
    ],
)
def test_a_faulty_oracle_gets_a_clear_error(function, cause):
    with pytest.raises(BitsleuthError, match=cause):
        audit_oracle(function, timeout=0.5)


def test_real_openssl_as_a_command():
    if not shutil.which("openssl"):
        pytest.skip("openssl is not installed")
    assert "repeats" in details(audit_oracle(command="openssl enc -aes-128-ecb -K {key}"))
    for command, cause in (
        ("sleep 30", "no answer"),
        ("cat /dev/zero", "more than the limit"),
        ("false", "exited with 1"),
        ("./absent", "cannot be run"),
    ):
        with pytest.raises(BitsleuthError, match=cause):
            audit_oracle(command=command, timeout=0.5)


def test_the_command_imports_a_function_and_keeps_its_prints_apart(bitsleuth, tmp_path):
    (tmp_path / "scheme.py").write_text(
        "import os\nprint('loading')\n"
        "def encrypt(data):\n    os.write(1, b'called')\n    return data\n"
    )
    for reference in ("scheme:encrypt", "scheme.py:encrypt"):
        done = bitsleuth("audit", "oracle", reference, "--json")
        assert (done.returncode, done.records[0]["verdict"]) == (1, "leak")
        jsonschema.validate(done.records[0], SCHEMA)


def test_the_command_draws_a_matrix(bitsleuth, tmp_path):
    done = bitsleuth("audit", "oracle", "--target", "gsw-no-mod-q", "--plot", "map.png")
    assert (done.returncode, done.errors) == (1, [])
    assert b"bit (6, 6)" in done.stdout
    assert Image.open(tmp_path / "map.png").height > 500


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "needs one of"),
        (["absent:f"], "cannot be imported"),
        (["zlib:absent"], "has no 'absent'"),
        (["--target", "spek"], "did you mean speck?"),
        (["--target", "gsw", "-n", 76], "at most 75"),
        (["--target", "aes", "--rounds", 11], "from 1 to 10"),
        (["--target", "lcg", "--game", "key-bit"], "cannot play"),
        (["zlib:compress", "--plaintexts", "00", "0000"], "one length"),
    ],
)
def test_bad_usage_gets_one_line(arguments, cause, bitsleuth):
    done = bitsleuth("audit", "oracle", *arguments)
    assert (done.returncode, len(done.errors)) == (2, 1)
    assert cause in done.errors[0]
