"""Files, pipes, saved sets and the gate, through the library."""

import bz2
import gzip
import io
import lzma

import numpy as np
import pytest
import zstandard

from benchmarks.traffic import Sender, pcap
from bitsleuth.core.errors import BitsleuthError, ModelError, UsageError
from bitsleuth.models.file import ModelFile
from bitsleuth.readers.files import Source, find_sources
from bitsleuth.scan import Scanner
from bitsleuth.scan.files import scan_sources
from bitsleuth.scan.gate import gate
from tests.conftest import ROOT

LONG = bytes(range(7, 250, 3))
SET = f"""plain = "needle"
loud = "Thread" nocase
gap = 61 62 63 {{1-4}} 78 79 7a
long = {LONG.hex()}
"""
TEXT = b"a needle, THREAD, abc--xyz " + LONG


@pytest.fixture
def signatures(tmp_path):
    (tmp_path / "set.txt").write_text(SET)
    return tmp_path / "set.txt"


def named(scanner, data):
    return [(scanner.names[match.index], match.start) for match in scanner.scan(data)]


def scanned(scanner, sources, **options):
    return [
        (found.input, *each)
        for found in scan_sources(scanner, sources, **options)
        for each in [*found.matches, *([[found.error]] if found.error else [])]
    ]


def test_every_kind_of_signature_is_found_together(signatures):
    expected = [("plain", 2), ("loud", 10), ("gap", 18), ("long", 27)]
    assert named(Scanner.from_file(signatures), TEXT) == expected
    assert named(Scanner.from_file(signatures, engine="liquid"), TEXT) == expected


def test_only_ascii_letters_lose_their_case(tmp_path):
    (tmp_path / "set").write_text("x = 40 5b 41 c1 nocase\n")
    data = b"@[a\xc1 `[a\xc1 @{a\xc1 @[A\xe1 @[A\xc1"
    assert named(Scanner.from_file(tmp_path / "set"), data) == [("x", 0), ("x", 20)]


@pytest.mark.parametrize("jobs", [1, 3])
def test_files_of_every_size_give_what_their_bytes_give(tmp_path, rng, signatures, jobs):
    scanner, contents = Scanner.from_file(signatures, jobs=jobs), {}
    (folder := tmp_path / "files").mkdir()
    small, batch = 1 << 19, scanner.batch_bytes
    for number, size in enumerate([0, 3, 200, small - 1, small, small + batch, 0, 5 << 20, 90]):
        data = bytearray(rng.randbytes(size))
        for border in (0, 4096, small, small + batch, size):
            start = max(border - rng.randrange(len(TEXT)), 0)
            data[start : start + len(TEXT)] = TEXT
        # Halves of a signature meet where two files do.
        contents[str(folder / str(number))] = data = (b"dle" + data)[: max(size - 3, 0)] + b"nee"
        (folder / str(number)).write_bytes(data)
    expected = [(name, *match) for name, data in contents.items() for match in scanner.scan(data)]
    assert len(expected) > 30
    assert scanned(scanner, find_sources([str(folder)])) == expected


def test_bad_inputs_and_captures_keep_their_places():
    capture = pcap(Sender().whole(b"a needle", size=3))
    sources = [
        Source("first", content=b"needle"),
        Source("missing", fault="is gone"),
        Source("capture", content=capture),
        Source("cut", content=capture[:-5]),
        Source("last", content=b" needle"),
    ]
    scanner = Scanner.from_patterns([b"needle"])
    found = scanned(scanner, sources)
    assert [each[0] for each in found] == ["first", "missing", "capture", "cut", "cut", "last"]
    assert found[2] == ("capture", 0, 2, 8, 0)
    assert "truncated" in found[4][1]
    assert [each[0] for each in scanned(scanner, sources, raw=True)] == ["first", "missing", "last"]


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress, zstandard.compress])
def test_compressed_captures_are_opened(pack, rng):
    packed = pack(pcap(Sender().whole(b"a needle" + rng.randbytes(400_000), size=1000)))
    scanner = Scanner.from_patterns([b"needle"])
    assert scanned(scanner, [Source("c", content=packed)]) == [("c", 0, 2, 8, 0)]
    assert "cut short" in scanned(scanner, [Source("c", content=packed[:-9])])[-1][1]


@pytest.mark.parametrize("engine", ["exact", "liquid"])
def test_a_saved_set_finds_the_same(signatures, tmp_path, engine):
    scanner = Scanner.from_file(signatures, near=1, engine=engine)
    scanner.save(tmp_path / "saved")
    opened, data = Scanner.from_file(tmp_path / "saved"), TEXT.replace(b"needle", b"neadle")
    assert (opened.near, opened.engine, opened.names) == (1, engine, scanner.names)
    assert len(opened.scan(data)) == 4
    assert opened.scan(data) == scanner.scan(data)
    assert len(Scanner.from_file(tmp_path / "saved", near=0, engine="exact").scan(data)) == 3
    with pytest.raises(BitsleuthError, match="give it alone"):
        Scanner.from_file([tmp_path / "saved", signatures])


def test_a_set_from_the_first_release_opens():
    scanner = Scanner.from_file(ROOT / "tests/samples/signatures-v1.npz")
    assert (scanner.near, scanner.engine, scanner.declined) == (1, "liquid", [0, 1, 2])
    assert named(scanner, TEXT[:-1] + b"!") == [
        ("plain", 2),
        ("loud", 10),
        ("gap", 18),
        ("long", 27),
    ]


def test_a_rewritten_set_is_refused_or_still_right(tmp_path, signatures):
    Scanner.from_file(signatures).save(tmp_path / "saved")
    model = ModelFile.load(tmp_path / "saved", "signatures", 1)
    changes = [({name: array + 77}, {}) for name, array in model.arrays.items() if "." in name]
    changes += [({name: array[:-1]}, {}) for name, array in model.arrays.items() if name != "text"]
    changes += [({"places": model.arrays["places"][::-1]}, {}), ({"text": np.zeros(3)}, {})]
    changes += [({}, {name: 5.5}) for name in model.metadata]
    for arrays, notes in changes:
        ModelFile("signatures", 1, model.arrays | arrays, model.metadata | notes).save(
            tmp_path / "x"
        )
        try:
            scanner = Scanner.from_file(tmp_path / "x")
        except ModelError:
            continue
        assert len(scanner.scan(TEXT)) == 4, (arrays, notes)


class Trickle(io.RawIOBase):
    """A pipe that always has to be waited for."""

    def __init__(self, data, rng):
        self.data, self.rng = data, rng

    def readable(self):
        return True

    def readinto(self, buffer):
        size = min(self.rng.randint(1, 9), len(self.data))
        buffer[:size], self.data = self.data[:size], self.data[size:]
        return size


@pytest.mark.parametrize("near", [0, 1])
def test_the_gate_releases_no_byte_of_any_match(tmp_path, rng, near):
    lines = [
        "a:0:*:616261616262",
        "b:0:*:62626161{1-3}61616161",
        "c:0:EOF-9:616162",
        "d:0:*:" + "6162" * 9,
    ]
    n_stopped = 0
    for _ in range(60):
        (tmp_path / "set.ndb").write_text("\n".join(rng.sample(lines, rng.randint(1, 3))))
        scanner = Scanner.from_file(tmp_path / "set.ndb", near)
        data = bytes(rng.choices(b"aabbc", k=rng.randrange(120)))
        first = min((match.start for match in scanner.scan(data)), default=None)
        for source in (io.BytesIO(data), Trickle(data, rng)):
            passed = bytearray()
            matches, size = gate(scanner, io.BufferedReader(source), passed.extend)
            assert bool(matches) == (first is not None)
            assert passed == data[:size]
            is_whole = first is None or isinstance(source, io.BytesIO)
            assert passed == data[:first] if is_whole else size <= first
        n_stopped += first is not None
    assert 5 < n_stopped < 55


def test_the_gate_refuses_a_signature_without_bounds(tmp_path):
    (tmp_path / "set.ndb").write_text("Fine:0:*:616263\nEndless:0:*:616263*646566\n")
    with pytest.raises(UsageError, match="signature Endless: has no bounded length"):
        gate(Scanner.from_file(tmp_path / "set.ndb"), io.BufferedReader(io.BytesIO()), print)
