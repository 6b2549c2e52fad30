"""Whole public signature sets beside clamscan and Hyperscan, and wildcards on repetitive bytes."""

import gzip
import random
import resource
import subprocess
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks import planting
from benchmarks.haystacks import Hyperscan, best_seconds, real_bytes, with_copies
from benchmarks.peers import find_tool
from benchmarks.tables import print_table
from bitsleuth.core.limits import KIB, MIB
from bitsleuth.scan import Scanner
from bitsleuth.scan.elements import Choice, exactly
from bitsleuth.scan.signatures import Signature, SignatureSet, parse_line, read_signatures

_DATA_BYTES = 64 * MIB
# clamscan is to search the bytes as they are, as bitsleuth does, and to unpack nothing.
_CLAMSCAN_OPTIONS = (
    "--allmatch --no-summary --disable-cache --normalize=no --scan-archive=no --scan-pdf=no "
    "--scan-ole2=no --scan-mail=no --max-filesize=2000M --max-scansize=2000M"
)
_REPETITIVE = [
    ("*", "0000*0000*01ff", b"\0"),
    ("*", "0000{-300}0000{-300}01ff", b"\0"),
    ("*", "0000{-1000000}01ff", b"\0"),
    ("EOF-1000000", "0000*01ff", b"\0"),
    ("*", "61626364*65666768*ffff", b"abcdefgh"),
    ("*", "6162636465666768??6a6b6c{-20}6162{-20}ffff", b"abcdefghijkl"),
]


def _streamed(scanner: Scanner, path: Path, piece_bytes: int = 2 * MIB) -> set[str]:
    stream, found = scanner.stream(), set[int]()
    with path.open("rb") as file:
        while piece := file.read(piece_bytes):
            found.update(match.index for match in stream.feed(piece))
    found.update(match.index for match in stream.close())
    return {scanner.names[index] for index in found}


def _clamscan(program: str, database: Path, path: Path) -> tuple[float, set[str]]:
    """Return its processor time, and the names that it finds."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    command = [program, *_CLAMSCAN_OPTIONS.split(), "-d", str(database), str(path)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode in (0, 1), done.stderr
    lines = (line.removeprefix(f"{path}: ") for line in done.stdout.splitlines())
    names = {line.removesuffix(".UNOFFICIAL FOUND") for line in lines if line.endswith("FOUND")}
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, names


def _with_matches(rng: random.Random, text: bytes, signatures: list[Signature]) -> bytes:
    return with_copies(rng, text, [planting.matching_bytes(each, rng) for each in signatures], 100)


def _against_clamscan(
    rng: random.Random, data: Path, inputs: dict[str, bytes], program: str, folder: Path
) -> Iterator[list[object]]:
    database, path, tiny = folder / "set.ndb", folder / "input", folder / "tiny"
    tiny.write_bytes(planting.filler(KIB, rng))
    for name in ("daily.ndb", "rfxn.ndb"):
        database.write_bytes(gzip.decompress((data / f"scan/{name}.gz").read_bytes()))
        scanner = Scanner.from_file(database, jobs=1)
        loading = min(_clamscan(program, database, tiny)[0] for _ in range(3))
        for kind, text in inputs.items():
            text = _with_matches(rng, text, scanner.signatures)
            # The first bytes decide which targets apply, and clamscan searches for no others.
            for file_type, head in (("none", b"\xee\0"), ("PE", b"MZ")):
                path.write_bytes(head + planting.filler(2 * KIB, rng) + text)
                peer, names = min(_clamscan(program, database, path) for _ in range(2))
                # In a large file clamscan leaves out a few planted strings that it finds alone.
                found = _streamed(scanner, path)
                assert found >= names
                [own] = best_seconds(partial(_streamed, scanner, path))
                rates = [f"{len(text) / each / 1e6:,.0f}" for each in (own, peer - loading)]
                counts = f"{len(found)}, {len(names)}"
                yield [name, kind, file_type, counts, *rates, f"{(peer - loading) / own:.1f}"]


def _spellings(signature: Signature) -> list[bytes]:
    """Return every string that matches a signature of fixed bytes and alternatives."""
    strings = [signature.literal or b""]
    for element in signature.body:
        assert isinstance(element, Choice)
        tails = [option.values for option in element.options]
        assert element == Choice(exactly(*tails))
        strings = [head + tail for head in strings for tail in tails]
    return strings


def _against_hyperscan(
    rng: random.Random, data: Path, inputs: dict[str, bytes]
) -> Iterator[list[object]]:
    scanner = Scanner.from_file(data / "scan/rfxn.ndb.gz", jobs=1)
    spellings = [
        (index, string)
        for index, signature in enumerate(scanner.signatures)
        for string in _spellings(signature)
    ]
    hyperscan = Hyperscan([string for _, string in spellings])
    for kind, text in inputs.items():
        text = _with_matches(rng, text, scanner.signatures)
        text = _with_matches(rng, text, [each for each in scanner.signatures if each.body])
        found = [(match.end, match.index) for match in scanner.scan(text)]
        assert found == sorted((end, spellings[n][0]) for end, n in hyperscan.scan(text))
        own, peer = best_seconds(partial(scanner.scan, text), partial(hyperscan.scan, text))
        rates = [f"{len(text) / each / 1e9:.2f}" for each in (own, peer)]
        yield [kind, len(found), *rates, f"{peer / own:.1f}"]


def _on_repeats(path: Path) -> Iterator[list[str]]:
    for offset, body, unit in _REPETITIVE:
        scanner = Scanner(SignatureSet([parse_line(f"S:0:{offset}:{body}")], []), jobs=1)
        rates = []
        for size_bytes in (MIB, 4 * MIB):
            path.write_bytes(unit * (size_bytes // len(unit)))
            [own] = best_seconds(partial(_streamed, scanner, path, 16 * KIB), repeats=2)
            rates.append(f"{size_bytes / own / 1e6:.1f}")
        yield [f"`{offset}:{body}`", f"`{unit.hex()}`", *rates]


def _compiling(rng: random.Random, path: Path) -> Iterator[list[str]]:
    for shape in ("0:*:{}{}", "1:*:{}{}", "1:*:{}??{{-20}}{}"):
        halves = ([rng.randbytes(rng.randint(8, 100)).hex() for _ in "ab"] for _ in range(100_000))
        path.write_text("".join(f"S{n}:{shape.format(*two)}\n" for n, two in enumerate(halves)))
        runs = (partial(read_signatures, path), partial(Scanner.from_file, path))
        times = best_seconds(*runs, repeats=1)
        yield [f"`{shape.format('HEX', 'HEX')}`", *(f"{each:.2f}" for each in times)]


def wildcards(rng: random.Random, data: Path, trials: int) -> None:
    """Processor time on one thread, with loading left out for every scanner."""
    inputs = {"random": rng.randbytes(_DATA_BYTES), "real": real_bytes(rng, _DATA_BYTES)}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if program := find_tool("clamscan"):
            print_table(
                ["Set", "Bytes", "File type", "Names each finds", "MB/s", "clamscan", "Ratio"],
                _against_clamscan(rng, data, inputs, program, folder),
            )
        print_table(
            ["All of rfxn.ndb on", "Matches", "GB/s", "Hyperscan", "Ratio"],
            _against_hyperscan(rng, data, inputs),
        )
        print_table(
            ["Offset and body", "Repeated bytes", "MB/s on 1 MiB", "On 4 MiB"],
            _on_repeats(folder / "input"),
        )
        print_table(
            ["100,000 lines", "Seconds to read", "To read and compile"],
            _compiling(rng, folder / "set.ndb"),
        )
