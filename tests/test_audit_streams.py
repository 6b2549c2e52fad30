import json
import lzma
import subprocess
import sys
from pathlib import Path

import jsonschema
import numpy as np
import pytest
from PIL import Image
from scipy.stats import binom

from benchmarks import samples
from bitsleuth.audit import audit_oracle, audit_stream
from bitsleuth.audit.betting import count_bits, score_bits, strongest
from bitsleuth.audit.learners.classifiers import AgainstRandom
from bitsleuth.core.errors import InputError

SCHEMA = json.loads((Path(__file__).parent.parent / "docs/schemas/audit.json").read_text())


@pytest.fixture
def noise():
    return np.random.default_rng(0)


def finding(result, learner):
    assert result.verdict == "leak"
    return {each.learner: each for each in result.findings}[learner].details


@pytest.mark.parametrize(
    ("target", "most_bytes", "learner"),
    [
        *(
            (name, 512, "lattice")
            for name in ("randu", "lcg", "minstd", "msvc-rand", "java-random", "glibc-random")
        ),
        *(
            (name, 2048, "recurrence")
            for name in ("xorshift32", "xorshift64", "xorshift128", "lfsr64")
        ),
        ("xorshift128plus", 4096, "recurrence"),
        ("mt19937", 200 * 1024, "recurrence"),
        ("rc4-rekeyed", 512 * 1024, "bias"),
    ],
)
def test_weak_generators_fall_within_their_budgets(target, most_bytes, learner):
    result = audit_oracle(target=target)
    assert finding(result, learner)
    assert result.bytes_used <= most_bytes


@pytest.mark.parametrize("name", samples.KEYSTREAMS)
def test_generators_written_apart_from_the_audit_fall_too(name, rng):
    assert audit_stream(samples.xor(bytes(2048), samples.KEYSTREAMS[name](rng))).verdict == "leak"


@pytest.mark.parametrize(
    ("state_bits", "word_bytes"), [(32, 1), (48, 3), (64, 1), (64, 4), (64, 8), (128, 8)]
)
@pytest.mark.parametrize("order", ["little", "big"])
def test_an_lcg_is_found_whatever_its_constants_and_words(state_bits, word_bytes, order, rng):
    multiplier, increment, state = (rng.getrandbits(state_bits) | 5 for _ in range(3))
    data = b""
    while len(data) < 512:
        state = (state * multiplier + increment) % 2**state_bits
        data += (state >> state_bits - 8 * word_bytes).to_bytes(word_bytes, order)
    assert finding(audit_stream(data[:512]), "lattice")


def test_findings_give_the_true_rule():
    assert finding(audit_oracle(target="lfsr64"), "recurrence")["lags"] == [60, 61, 63, 64]
    xorshift = finding(audit_oracle(target="xorshift128"), "recurrence")
    assert (xorshift["order"], xorshift["word_bits"]) == (128, 32)
    relation = finding(audit_oracle(target="glibc-random"), "lattice")["relation"]
    assert {lag: each for lag, each in enumerate(relation) if each} == {0: 1, 3: -1, 31: -1}
    rc4 = finding(audit_oracle(target="rc4-rekeyed"), "bias")
    assert (rc4["byte"], rc4["value"]) == (1, 0)


def test_a_biased_bit_is_located_and_sized(noise):
    records = noise.integers(256, size=(20_000, 23), dtype=np.uint8)
    records[noise.random(len(records)) < 0.2, 17] |= 1 << 5
    details = finding(audit_stream(records.tobytes(), record_bytes=23), "bias")
    assert details["positions"] == [[17, 5]]
    assert details["advantage"] == pytest.approx(0.1, abs=0.04)


def test_two_related_bits_are_located(noise):
    words = noise.integers(256, size=(2000, 32), dtype=np.uint8)
    words[:, 20] = words[:, 20] & 0xFE | words[:, 3] >> 7
    assert finding(audit_stream(words.tobytes()), "pairs")["positions"] == [[3, 7], [20, 0]]


def test_a_long_cycle_is_found(noise):
    first, second = finding(audit_stream(noise.bytes(100_003) * 2), "repeats")["offsets"]
    assert second - first == 100_003


def test_a_nonlinear_rule_off_the_byte_borders_is_learned(noise):
    bits, table = noise.integers(2, size=400_000).tolist(), noise.integers(2, size=2048).tolist()
    history = 0
    for at, follows in enumerate(noise.random(len(bits)) < 0.06):
        bits[at] = table[history] if follows else bits[at]
        history = (history << 1 | bits[at]) % 2048
    assert finding(audit_stream(np.packbits(bits).tobytes()), "next-bit")["advantage"] > 0


def test_the_network_tells_records_from_random_ones(noise):
    records = noise.integers(256, size=(6000, 2), dtype=np.uint8)
    records[:, 1] = records[:, 1] & 0xFE | (records[:, 0] ^ records[:, 0] >> 3) & 1
    learner = AgainstRandom(2, noise, 0)
    for batch in np.array_split(records.ravel(), 7):
        learner.learn(batch)
    assert learner.evidence(is_last=True).bits > 50


@pytest.mark.parametrize("n_bytes", [128, 1000, 70_000])
def test_sound_encryption_passes(n_bytes, rng):
    result = audit_stream(samples.soundly_encrypted(rng, bytes(n_bytes)))
    assert (result.verdict, result.bytes_used) == ("no-leak-found", n_bytes)


def test_data_from_a_small_seed_is_not_the_learners_own(noise):
    assert audit_stream(noise.bytes(100_000), seed=0).verdict == "no-leak-found"


@pytest.mark.parametrize("data", [b"", bytes(127)])
def test_too_little_data_is_neither_a_leak_nor_a_pass(data):
    result = audit_stream(data)
    assert (result.verdict, result.findings, result.smallest_advantage) == (
        "insufficient-data",
        [],
        None,
    )


def test_a_fair_game_is_seldom_won_however_often_it_is_watched(noise):
    hits, trials = noise.integers(2, size=(2000, 300)).cumsum(axis=1), np.arange(1, 301)
    assert np.mean(count_bits(hits, trials, 0.5).max(axis=1) >= np.log2(20)) <= 0.05
    winnings = noise.choice([-1, 1], (300, 60)) * noise.exponential(size=(300, 60))
    sums = np.stack([winnings.cumsum(axis=1), (winnings**2).cumsum(axis=1)], axis=2)
    assert np.mean([max(score_bits(*each) for each in run) >= np.log2(20) for run in sums]) <= 0.05


@pytest.mark.parametrize("chance", [0.5, 1 / 256])
def test_the_gamblers_expected_wealth_is_1(chance):
    hits = np.arange(31)
    assert binom.pmf(hits, 30, chance) @ 2 ** count_bits(hits, 30, chance) == pytest.approx(1)


def test_many_places_never_give_more_than_their_mean_wealth(noise):
    hits = noise.binomial(100, 0.5, 5000)
    assert 2 ** strongest(hits, 100, 0.5).bits <= np.mean(2 ** count_bits(hits, 100, 0.5))


def test_the_command_reads_hex_from_a_pipe_and_draws(bitsleuth, tmp_path, rng):
    data = samples.xor(bytes(600), samples.KEYSTREAMS["MSVC rand()"](rng))
    done = bitsleuth("audit", "stream", "-", "--json", "--plot", "p.png", stdin=data.hex().encode())
    assert (done.returncode, done.errors, done.records[0]["verdict"]) == (1, [], "leak")
    jsonschema.validate(done.records[0], SCHEMA)
    assert Image.open(tmp_path / "p.png").height > 500


def test_exit_codes(bitsleuth, tmp_path, noise):
    passed, short = (
        bitsleuth("audit", "stream", "-", "--json", stdin=noise.bytes(n)) for n in (999, 99)
    )
    assert (passed.returncode, short.returncode, len(short.errors)) == (0, 2, 1)
    assert short.records[0]["verdict"] == "insufficient-data"
    jsonschema.validate(short.records[0], SCHEMA)
    (tmp_path / "data.png").write_bytes(noise.bytes(999))
    assert (
        "also an input" in bitsleuth("audit", "stream", "data.png", "--plot", "data.png").errors[0]
    )


def test_an_endless_pipe_ends_at_the_budget():
    with subprocess.Popen(["cat", "/dev/urandom"], stdout=subprocess.PIPE) as source:
        command = [
            sys.executable,
            "-m",
            "bitsleuth",
            "audit",
            "stream",
            "-",
            "--json",
            "--max-bytes",
            "9K",
            "--alpha",
            "1e-9",
        ]
        result = json.loads(subprocess.check_output(command, stdin=source.stdout, timeout=120))
    assert (result["verdict"], result["bytes_used"]) == ("no-leak-found", 9216)
    assert "budget" in result["notes"][0]


@pytest.mark.parametrize("start", ["{0:04x} - ", "0x{0:04x}: ", "{1},", None])
def test_what_would_give_a_false_verdict_is_refused(start, noise, tmp_path):
    data = noise.bytes(4096)
    lines = (
        f"{(start or '').format(16 * n, n)}{data[16 * n :][:16].hex(' ')}\n" for n in range(256)
    )
    (tmp_path / "dump").write_bytes("".join(lines).encode() if start else lzma.compress(data))
    with pytest.raises(InputError, match="offsets" if start else "unpack it"):
        audit_stream(tmp_path / "dump")
