"""The exact engine beside Hyperscan, and the `scan` command beside yara-x and clamscan."""

import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.haystacks import (
    Hyperscan,
    best_seconds,
    random_strings,
    real_bytes,
    real_strings,
    with_copies,
)
from benchmarks.peers import BITSLEUTH, find_tool
from benchmarks.speed import peak_megabytes, seconds
from benchmarks.tables import print_table
from bitsleuth.core.limits import KIB, MIB
from bitsleuth.scan import Scanner
from bitsleuth.scan.signatures import read_signatures

_DATA_BYTES = 128 * MIB
_HOSTILE_BYTES = 32 * MIB
_SETS = [(1000, 163, 188), (1000, 16, 200), (10_000, 16, 200), (10_000, 16, 32)]
_SETS += [(100_000, 16, 200), (1000, 4, 30)]


def _rfxn(data: Path) -> list[bytes]:
    found = read_signatures(data / "scan/rfxn.ndb.gz").signatures
    return [each.literal for each in found if each.literal]


def _race(rng: random.Random, strings: list[bytes], data: bytes) -> list[str]:
    data = with_copies(rng, data, strings, 1000)
    start = time.perf_counter()
    ours = Scanner.from_patterns(strings, jobs=1)
    middle = time.perf_counter()
    theirs = Hyperscan(strings)
    compiling = f"{middle - start:.2f} s, {time.perf_counter() - middle:.2f} s"
    found = [(match.end, match.index) for match in ours.scan(data)]
    assert found == sorted(theirs.scan(data))
    own, peer = best_seconds(partial(ours.scan, data), partial(theirs.scan, data))
    rates = [f"{len(data) / each / 1e9:.2f}" for each in (own, peer)]
    return [f"{len(found):,}", *rates, f"{peer / own:.1f}", compiling]


def against_hyperscan(rng: random.Random, data: Path, trials: int) -> None:
    """Plain strings on one thread, with equal matches."""
    inputs = {"random": rng.randbytes(_DATA_BYTES), "real": real_bytes(rng, _DATA_BYTES)}
    Scanner.from_patterns([b"load the kernels"]).scan(b"")

    def rows() -> Iterator[list[str]]:
        for count, low, high in _SETS:
            for kind, make in (("random", random_strings), ("real", real_strings)):
                strings = make(rng, count, low, high)
                yield [f"{count:,} of {low}–{high} B", kind, *_race(rng, strings, inputs[kind])]
        for kind, text in inputs.items():
            yield ["rfxn.ndb, plain strings", kind, *_race(rng, _rfxn(data), text)]

    print_table(
        ["Signatures", "Bytes", "Matches", "GB/s", "Hyperscan", "Ratio", "Compiling each"], rows()
    )

    long = [string for string in _rfxn(data) if len(string) >= 64]

    def near_rows() -> Iterator[list[object]]:
        for near in (1, 2, 4, 8):
            scan = Scanner.from_patterns(long, near, jobs=1).scan
            times = best_seconds(*(partial(scan, text) for text in inputs.values()))
            yield [near, *(f"{_DATA_BYTES / each / 1e9:.1f}" for each in times)]

    print_table([f"`--near`, {len(long):,} rfxn strings", "Random, GB/s", "Real"], near_rows())


def _hostile_cases(rng: random.Random) -> Iterator[tuple[str, list[bytes], bytes]]:
    def repeated(unit: bytes, size: int = _HOSTILE_BYTES) -> bytes:
        return (unit * (size // len(unit) + 1))[:size]

    def one_among(base: bytes, count: int) -> list[bytes]:
        places = (rng.randrange(len(base)) for _ in range(count))
        return [base[:i] + bytes([rng.randint(128, 255)]) + base[i + 1 :] for i in places]

    yield (
        "zeros; each string is zeros but for one byte",
        one_among(bytes(170), 1000),
        repeated(b"\0"),
    )
    strings = random_strings(rng, 1000, 16, 200)
    misses = b"".join(each[:-1] + bytes([each[-1] ^ 1]) for each in strings)
    yield "near misses: each string with its last byte changed", strings, repeated(misses)
    yield "one string's prefix, repeated", strings, repeated(strings[0][:-1])
    for unit in (b"A", b"abcd", rng.randbytes(160)):
        crowded = [repeated(unit, 160) + tail for tail in random_strings(rng, 1000, 8, 28)]
        yield f"a shared 160-byte prefix of period {len(unit)}, repeated", crowded, repeated(unit)
    yield "period 2; each string differs in one byte", one_among(b"ab" * 90, 1000), repeated(b"ab")
    two_letters = bytes(b"ab"[byte & 1] for byte in range(256))
    binary = [each.translate(two_letters) for each in random_strings(rng, 10_000, 40, 60)]
    text = rng.randbytes(_HOSTILE_BYTES).translate(two_letters)
    yield "10,000 strings and random bytes of two letters", binary, text


def worst_cases(rng: random.Random, data: Path, trials: int) -> None:
    """Inputs made to defeat the filters."""

    def rows() -> Iterator[list[str]]:
        for name, strings, text in _hostile_cases(rng):
            scans = (Scanner.from_patterns(strings, jobs=1).scan, Hyperscan(strings).scan)
            times = best_seconds(partial(scans[0], text), repeats=2)
            times += best_seconds(partial(scans[1], text[:MIB]), repeats=2)
            yield [name, f"{len(text) / times[0] / 1e6:,.0f}", f"{MIB / times[1] / 1e6:,.1f}"]

    print_table(["Case", "MB/s", "Hyperscan"], rows())


# The yara-x package has no command, so this stands for one.
YARA = """
import os, sys, yara_x
scanner = yara_x.Scanner(yara_x.compile(open(sys.argv[1]).read()))
top = sys.argv[2]
for path in [entry.path for entry in os.scandir(top)] if os.path.isdir(top) else [top]:
    for rule in scanner.scan_file(path).matching_rules:
        print(path, rule.identifier)
"""


def write_sets(strings: list[bytes], folder: Path) -> None:
    """Write the same strings as set.ndb and set.yar."""
    numbered = list(enumerate(string.hex() for string in strings))
    (folder / "set.ndb").write_text("".join(f"s{i}:0:*:{code}\n" for i, code in numbered))
    rules = (f"rule s{i} {{strings: $a = {{{code}}} condition: $a}}\n" for i, code in numbered)
    (folder / "set.yar").write_text("".join(rules))


def command_speed(rng: random.Random, data: Path, trials: int) -> None:
    """Whole commands, compiling included, on rfxn's plain strings."""
    strings = _rfxn(data)
    text = with_copies(rng, real_bytes(rng, _DATA_BYTES), strings, 100)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_sets(strings, folder)
        (folder / "one").write_bytes(text[: 4 * KIB])
        # The first bytes keep clamscan from unpacking what looks like an archive.
        (folder / "large").write_bytes(rng.randbytes(KIB) + text * 8)
        (folder / "small").mkdir()
        for number in range(10_000):
            start = number * 13_000
            (folder / f"small/{number}").write_bytes(text[start : start + rng.randint(500, 20_000)])
        tools: dict[str, list[str]] = {
            "bitsleuth": [BITSLEUTH[0], "scan", "-s", "set.ndb"],
            "`--jobs 1`": [BITSLEUTH[0], "scan", "--jobs", "1", "-s", "set.ndb"],
            "yara-x": [sys.executable, "-c", YARA, "set.yar"],
        }
        if clamscan := find_tool("clamscan"):
            limits = ["--max-filesize=2000M", "--max-scansize=2000M", "--scan-archive=no"]
            tools["clamscan"] = [clamscan, "-d", "set.ndb", "-r", "-i", "--allmatch", *limits]
        inputs = {"one 4 KiB file": "one", "one 1 GiB file": "large", "10,000 files": "small"}
        rows = (
            [title]
            + [
                f"{seconds([*command, path], folder, 1 if tool == 'clamscan' else 3):.2f}"
                for tool, command in tools.items()
            ]
            for title, path in inputs.items()
        )
        print_table(["Seconds", *tools], rows)

        pipe = f'for i in $(seq 10); do cat "{folder}/large"; done | "$@" -s "{folder}/set.ndb" -'
        command = ["sh", "-c", pipe, "sh", BITSLEUTH[0], "scan"]
        assert subprocess.run(command, capture_output=True, check=False).returncode == 1
        begun = time.perf_counter()
        peak = peak_megabytes(command)
        print(f"\n10 GiB from a pipe: {time.perf_counter() - begun:.1f} s and {peak:.0f} MB")
