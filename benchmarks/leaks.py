"""How seldom `bitsleuth audit` cries wolf, how soon it finds a real leak, and how long it takes."""

import compileall
import itertools
import random
import statistics
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from Crypto.Cipher import AES
from joblib import Parallel, delayed

import bitsleuth
from benchmarks import samples
from benchmarks.peers import BITSLEUTH
from benchmarks.speed import peak_megabytes, seconds
from benchmarks.tables import print_table
from bitsleuth.audit import Audit, audit_compare, audit_oracle, audit_stream
from bitsleuth.ciphers.gsw import GSW

_RUNS = 21


def _sound_stream(rng: random.Random, n_bytes: int, record_bytes: int | None = None) -> Audit:
    return audit_stream(samples.soundly_encrypted(rng, bytes(n_bytes)), record_bytes=record_bytes)


def _gcm(rng: random.Random) -> Callable[[bytes], bytes]:
    key, numbers = rng.randbytes(16), itertools.count()

    def encrypt(plaintext: bytes) -> bytes:
        nonce = next(numbers).to_bytes(12)
        return nonce + b"".join(AES.new(key, AES.MODE_GCM, nonce).encrypt_and_digest(plaintext))

    return encrypt


def _uneven_sets(rng: random.Random) -> Audit:
    sets = [sorted(b"v1" + rng.randbytes(rng.randint(16, 80)) for _ in range(1500)) for _ in "ab"]
    return audit_compare(sets[0], sets[1])


def _target(rng: random.Random, name: str, **options: Any) -> Audit:
    return audit_oracle(target=name, seed=rng.getrandbits(32), **options)


# Each kind of sound source, and its share of the audits.
_SOUND: dict[str, tuple[float, Callable[[random.Random], Audit]]] = {
    "Streams of 128 B to 8 KiB": (
        0.25,
        lambda rng: _sound_stream(rng, int(2 ** rng.uniform(7, 13))),
    ),
    "Streams of 256 KiB, in 16-byte records": (0.025, lambda rng: _sound_stream(rng, 1 << 18, 16)),
    "1,500 sorted ciphertexts a set, of many lengths": (0.125, _uneven_sets),
    "AES-GCM with a counter, 1,000 ciphertexts": (
        0.2,
        lambda rng: audit_oracle(_gcm(rng), max_samples=1000, seed=rng.getrandbits(32)),
    ),
    "GSW, n = 6, 400 ciphertexts": (0.2, lambda rng: _target(rng, "gsw", max_samples=400)),
    "Speck32/64, difference, 30,000 ciphertexts": (
        0.15,
        lambda rng: _target(rng, "speck", max_samples=30_000),
    ),
    "AES, key bit, 1,000 ciphertexts": (
        0.05,
        lambda rng: _target(rng, "aes", key_bit=0, max_samples=1000),
    ),
}


def _alarms(kind: str, seed: int) -> list[str]:
    result = _SOUND[kind][1](random.Random(seed))
    assert result.verdict != "insufficient-data"
    return [each.learner for each in result.findings]


def audit_false_alarms(rng: random.Random, _: Path, trials: int) -> None:
    """Twice `trials` audits of sound sources, each free to stop at any look."""

    def rows() -> Iterator[Sequence[object]]:
        for kind, (share, _) in _SOUND.items():
            seeds = [rng.getrandbits(64) for _ in range(round(2 * trials * share))]
            runs = Parallel(-1)(delayed(_alarms)(kind, seed) for seed in seeds)
            blamed = Counter(itertools.chain(*runs))
            yield kind, len(runs), sum(map(bool, runs)), ", ".join(sorted(blamed))

    print_table(("Sound source", "Audits", "Leaks claimed", "By"), rows())


def audit_power(rng: random.Random, _: Path, __: int) -> None:
    """The data that each built-in flaw takes to prove, under fresh keys and default settings."""
    generators = "randu lcg minstd msvc-rand java-random glibc-random lfsr64 xorshift32 xorshift64"
    cases: list[tuple[str, dict[str, int]]] = [
        *((name, {}) for name in generators.split()),
        *((name, {}) for name in ("xorshift128", "xorshift128plus", "mt19937", "rc4-rekeyed")),
        *(("gsw-no-mod-q", {"dimension": n}) for n in (6, 30)),
        *((f"gsw-{flaw}", {}) for flaw in ("no-flatten", "one-sample", "sparse-r")),
        *(
            (name, {"rounds": n})
            for name, n in (("speck", 7), ("speck", 8), ("aes", 3), ("chacha", 3))
        ),
        *((name, {"rounds": n}) for name, n in (("simon", 11), ("speck128", 9), ("simon128", 18))),
    ]

    def rows() -> Iterator[Sequence[object]]:
        for name, options in cases:
            runs = [_target(rng, name, **options) for _ in range(5 if name == "mt19937" else _RUNS)]
            found = [run for run in runs if run.findings]
            unit = "bytes" if runs[0].game == "random" else "ciphertexts"
            used = [run.bytes_used if unit == "bytes" else run.samples_used for run in found]
            learners = Counter(run.findings[0].learner for run in found)
            yield (
                " ".join(
                    [f"`{name}`", *(f"{option} {value}" for option, value in options.items())]
                ),
                f"{len(found)} of {len(runs)}",
                f"{statistics.median(used):,.0f} {unit}" if used else "",
                f"{max(used):,}" if used else "",
                ", ".join(name for name, _ in learners.most_common()),
            )

    print_table(("Target", "Found", "Median", "Most", "Learner"), rows())


def audit_speed(rng: random.Random, _: Path, __: int) -> None:
    """The real command, once its kernels are compiled. Run it on an idle machine."""
    compileall.compile_dir(Path(bitsleuth.__file__).parent, quiet=1)
    commands = (
        "stream {}/4K.bin",
        "stream {}/1M.bin",
        "stream {}/256M.bin",
        "compare {}/zeros.npy {}/ones.npy",
        "oracle --target gsw-no-mod-q -n 30",
        "oracle --target gsw-no-mod-q -n 64",
        "oracle --target gsw -n 30",
        "oracle --target speck --rounds 7",
        "oracle --target aes",
    )
    with tempfile.TemporaryDirectory() as name:
        folder, gsw = Path(name), GSW(rng=np.random.default_rng(rng.getrandbits(32)))
        for title, n_bytes in (("4K", 1 << 12), ("1M", 1 << 20), ("256M", 1 << 28)):
            (folder / f"{title}.bin").write_bytes(samples.soundly_encrypted(rng, bytes(n_bytes)))
        for bit, title in enumerate(("zeros", "ones")):
            np.save(folder / title, [gsw.encrypt(bit) for _ in range(1000)])

        def rows() -> Iterator[Sequence[str]]:
            for words in commands:
                command = [BITSLEUTH[0], "audit", *words.replace("{}", name).split()]
                memory = peak_megabytes(command)
                yield (
                    f"`{words.replace('{}/', '')}`",
                    f"{seconds(command, folder, 1):.1f} s",
                    f"{memory:.0f} MB",
                )

        print_table(("Command", "Time", "Peak memory"), rows())
