"""Files, pipes, saved sets and the gate, through the library."""

import bz2
import gzip
import io
import lzma
import os
import threading

import numpy as np
import pytest
import zstandard

from benchmarks.traffic import Sender, pcap
from bitsleuth.core.errors import BitsleuthError, ModelError, UsageError
from bitsleuth.models.file import ModelFile
from bitsleuth.readers import files
from bitsleuth.readers.files import Source, find_sources
from bitsleuth.scan import Scanner, chaining, placing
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


def test_progress_counts_every_byte_of_files_and_captures():
    contents, sizes = [b"hay", pcap(Sender().whole(bytes(9000))), bytes(9000)], []
    sources = [Source("c", content=each) for each in contents]
    assert not scanned(Scanner.from_patterns([b"needle"]), sources, on_progress=sizes.append)
    assert sum(sizes) == sum(map(len, contents))


@pytest.mark.parametrize("line", ["Slow:0:*:0000{-50000}ffff", "Slow:0:EOF-50000:0000"])
def test_a_limit_met_in_one_file_spoils_nothing_else(tmp_path, monkeypatch, line):
    monkeypatch.setattr(chaining, "MAX_LINKS", 700)
    monkeypatch.setattr(placing, "MAX_HELD_EVENTS", 700)
    (tmp_path / "set.ndb").write_text(f"{line}\nGap:0:*:6162*6364\n")
    scanner = Scanner.from_file(tmp_path / "set.ndb", jobs=2)
    zeros = b"ab" + bytes(3998) + b"cd" + (b"." * 600_000 + bytes(4000)) * 5 + b"cd"
    contents = {"first": b"abcd", "zeros": zeros, "last": b"ab.cd"}
    found = scanned(scanner, [Source(name, content=data) for name, data in contents.items()])
    name, error = found.pop(3)
    assert name == "zeros"
    assert error.startswith("was not scanned in full: signature 'Slow'")
    ends = [("first", 4), ("zeros", 4002), ("zeros", len(zeros)), ("last", 5)]
    assert found == [(name, 1, 0, end, 0) for name, end in ends]


def test_a_named_pipe_without_a_writer_is_not_called_clean(tmp_path, monkeypatch):
    scanner, pipe = Scanner.from_patterns([b"needle"]), tmp_path / "pipe"
    os.mkfifo(pipe)
    threading.Thread(target=pipe.write_bytes, args=[b""], daemon=True).start()
    assert scanned(scanner, find_sources([str(pipe)])) == []
    monkeypatch.setattr(files, "_PIPE_WAIT_SECONDS", 0)
    assert "nothing writes to" in scanned(scanner, find_sources([str(pipe)]))[0][1]


def test_a_pause_in_a_non_blocking_pipe_is_not_its_end():
    scanner, (reader, writer) = Scanner.from_patterns([b"needle"]), os.pipe()
    os.set_blocking(reader, False)
    threading.Timer(0.2, lambda: (os.write(writer, b"a needle"), os.close(writer))).start()
    with open(reader, "rb") as stream:
        matches, size = gate(scanner, stream, bytearray().extend)
    assert (len(matches), size) == (1, 2)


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


def test_the_gate_does_not_wait_for_the_rest_of_a_flood():
    scanner = Scanner.from_patterns([bytes(size) for size in range(4, 500)] + [b"y" + bytes(300)])
    source, passed = io.BufferedReader(io.BytesIO(b"hay" + bytes(1 << 21))), bytearray()
    matches, _ = gate(scanner, source, passed.extend)
    assert (passed, list(matches)) == (b"ha", [(496, 2, 303, 0)])


def test_the_gate_refuses_a_signature_without_bounds(tmp_path):
    (tmp_path / "set.ndb").write_text("Fine:0:*:616263\nEndless:0:*:616263*646566\n")
    with pytest.raises(UsageError, match="signature Endless: has no bounded length"):
        gate(Scanner.from_file(tmp_path / "set.ndb"), io.BufferedReader(io.BytesIO()), print)
