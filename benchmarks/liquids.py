"""The liquids' errors and speed, with no alarm confirmed against the bytes."""

import random
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.haystacks import Hyperscan, best_seconds, random_strings, real_bytes, real_strings
from benchmarks.tables import print_table
from bitsleuth.core.arrays import as_array
from bitsleuth.core.limits import MIB
from bitsleuth.reproduce.liquids import LONGEST_BYTES, SHORTEST_BYTES, plain_strings
from bitsleuth.scan import Scanner
from bitsleuth.scan.liquid import LiquidEngine, Liquids
from bitsleuth.scan.liquid.readouts import with_changes
from bitsleuth.scan.liquid.streams import RANDOM_BYTES

_HAYSTACK_BYTES = 64 * MIB
_GIGABYTE = 1 << 30
_COPIES_OF_EACH = 10

Rows = Iterator[Sequence[object]]


def _clamav_strings(rng: random.Random, data: Path) -> list[bytes]:
    """Return the starts of the long strings in rfxn.ndb."""
    strings = plain_strings(data / "scan/rfxn.ndb.gz")
    long = sorted({string[:LONGEST_BYTES] for string in strings if len(string) >= SHORTEST_BYTES})
    return rng.sample(long, min(len(long), 1000))


def _accepted(rng: random.Random, engine: LiquidEngine, alter: Callable[[bytes], bytes]) -> str:
    """Plant altered copies between random bytes, and return the share that raise their alarm."""
    stream, planted = bytearray(), set()
    for number in engine.accepted.tolist() * _COPIES_OF_EACH:
        stream += rng.randbytes(RANDOM_BYTES) + alter(engine.patterns[number])
        planted.add((number, len(stream)))
    numbers, ends = engine.find(bytes(stream))
    n_found = len(planted.intersection(zip(numbers.tolist(), ends.tolist(), strict=True)))
    return f"{n_found / len(planted):.2%}" if planted else "-"


def _changing(rng: random.Random, n_changes: int) -> Callable[[bytes], bytes]:
    generator = np.random.default_rng(rng.getrandbits(64))
    return lambda string: with_changes(as_array(string)[None], n_changes, generator).tobytes()


def _noise_alarms(rng: random.Random, engines: Sequence[LiquidEngine]) -> list[int]:
    """Count each engine's alarms in one GiB of random bytes."""
    generator = np.random.default_rng(rng.getrandbits(64))
    pieces = (generator.bytes(_HAYSTACK_BYTES) for _ in range(_GIGABYTE // _HAYSTACK_BYTES))
    return list(np.sum([[len(e.find(piece)[0]) for e in engines] for piece in pieces], axis=0))


def _errors(rng: random.Random, sets: dict[str, list[bytes]], real: bytes) -> Rows:
    cases = [(name, near) for name in sets for near in (0, 8)]
    engines = [Liquids.create().train(sets[name], near) for name, near in cases]
    for (name, near), engine, n_false in zip(
        cases, engines, _noise_alarms(rng, engines), strict=True
    ):
        shares = [_accepted(rng, engine, _changing(rng, n)) for n in (0, 1, 8, 16, 24)]
        decoys = _accepted(rng, engine, lambda each: rng.randbytes(len(each) - 64) + each[-64:])
        alarms = Scanner.from_patterns(sets[name], near, "liquid", confirm=False).scan(real)
        n_far = sum(alarm.distance > near for alarm in alarms)
        declined = f"{len(engine.declined)} of {len(sets[name]):,}"
        yield name, near, declined, *shares, decoys, n_false, n_far


def _lengths(rng: random.Random) -> Rows:
    cases = ((13, 0), (14, 1), (25, 2), (50, 4), (100, 8), (500, 8), (4096, 32))
    engines = [Liquids.create().train(random_strings(rng, 1000, n, n), near) for n, near in cases]
    noise = rng.randbytes(_HAYSTACK_BYTES)
    for (length, near), engine in zip(cases, engines, strict=True):
        start = time.process_time()
        n_false = len(engine.find(noise)[0])
        speed = f"{len(noise) / (time.process_time() - start) / 1e9:.2f}"
        found = _accepted(rng, engine, _changing(rng, near))
        yield length, near, len(engine.declined), found, n_false, speed


def _speeds(sets: dict[str, list[bytes]], haystacks: Sequence[bytes]) -> Rows:
    for name, strings in sets.items():
        scans: dict[str, Callable[[bytes], object]] = {}
        setup = {}
        for title, near, engine in (
            ("liquids", 0, "liquid"),
            ("exact", 0, "exact"),
            ("liquids, near 8", 8, "liquid"),
            ("exact, near 8", 8, "exact"),
        ):
            build = partial(Scanner.from_patterns, strings, near, engine, confirm=False, jobs=1)
            scans[title], setup[title] = build().scan, best_seconds(build, repeats=1)[0]
        start = time.process_time()
        scans["Hyperscan"], setup["Hyperscan"] = (
            Hyperscan(strings).scan,
            time.process_time() - start,
        )
        times = [
            best_seconds(*(partial(scan, data) for scan in scans.values()), repeats=3)
            for data in haystacks
        ]
        for title, own in zip(scans, zip(*times, strict=True), strict=True):
            speeds = (f"{_HAYSTACK_BYTES / seconds / 1e9:.2f}" for seconds in own)
            yield name, title, f"{setup[title]:.2f}", *speeds


def liquids(rng: random.Random, data: Path, trials: int) -> None:
    """Print the tables for the liquid engine."""
    sets = {
        "random": random_strings(rng, 1000, SHORTEST_BYTES, LONGEST_BYTES),
        "executables": real_strings(rng, 1000, SHORTEST_BYTES, LONGEST_BYTES),
        "rfxn.ndb": _clamav_strings(rng, data),
    }
    real = real_bytes(rng, _HAYSTACK_BYTES)
    print_table(
        (
            *("Signatures", "Near", "Declined", "Copies accepted", "1 byte changed", "8", "16"),
            *("24", "Only the last 64 kept", "False alarms: 1 GiB of noise", "64 MiB of files"),
        ),
        _errors(rng, sets, real),
    )
    print_table(
        ("Bytes", "Near", "Declined", "Variants accepted", "Alarms in 64 MiB of noise", "GB/s"),
        _lengths(rng),
    )
    print_table(
        ("Signatures", "Engine", "Seconds to build", "GB/s: noise", "Files", "Zeros"),
        _speeds(sets, (rng.randbytes(_HAYSTACK_BYTES), real, bytes(bytearray(_HAYSTACK_BYTES)))),
    )
