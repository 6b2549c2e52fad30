"""Compound signatures against regular expressions and brute force, however the bytes are cut."""

import itertools
import re
import struct
from pathlib import Path

import numpy as np
import pytest

from benchmarks import planting
from bitsleuth.core.errors import LimitError
from bitsleuth.formats.executables import LayoutReader
from bitsleuth.readers.batches import RUN, Batch
from bitsleuth.scan import placing
from bitsleuth.scan.compound import Compound
from bitsleuth.scan.signatures import parse_line


def compiled(*lines, near=0):
    return Compound([parse_line(line) for line in lines], np.arange(len(lines)), near)


def pieces(compound, stream, data, cuts=(), lost=range(0)):
    """Yield each run's stream, offset, bytes, overlap and whether it is the last."""
    borders = sorted([0, *cuts, len(data), *([lost.start, lost.stop] if lost else [])])
    for number, (start, end) in enumerate(itertools.pairwise(borders), 2):
        if start not in lost:
            offset = max(start - compound.overlap_bytes, lost.stop if start >= lost.stop else 0)
            yield stream, offset, data[offset:end], start - offset, number == len(borders)


def settle(compound, tracker, runs):
    """Return (stream, index, start, end, distance) for one batch, finding anchors slowly."""
    rows, hits, place = [], [], 0
    for stream, offset, data, n_repeated, is_last in runs:
        rows.append((stream, offset, place, place + n_repeated, place + len(data), is_last))
        for number, anchor in enumerate(compound.anchors):
            if tolerance := compound.anchor_tolerances[number]:
                starts = range(len(data) - len(anchor) + 1)
                starts = [at for at in starts if changes(anchor, data[at:]) <= tolerance]
            else:
                starts = [hit.start() for hit in re.finditer(b"(?=%b)" % re.escape(anchor), data)]
            hits += [(place + start, number) for start in starts]
        place += len(data)
    batch = Batch(np.frombuffer(b"".join(run[2] for run in runs), np.uint8), np.array(rows, RUN))
    starts, numbers = np.array(sorted(hits), np.int64).reshape(-1, 2).T
    return tracker.settle(batch, compound.sweep(batch, numbers, starts)).rows.tolist()


def changes(one, other):
    return sum(a != b for a, b in zip(one, other, strict=False))


def found(compound, data, cuts=(), lost=range(0)):
    tracker = compound.tracker()
    runs = pieces(compound, 0, data, cuts, lost)
    return sorted(row[1:] for run in runs for row in settle(compound, tracker, [run]))


def some_cuts(data, rng):
    return rng.choices(range(len(data) + 1), k=rng.choice([1, 3, 12]))


# fmt: off
ATOMS = [
    ("61", "a"), ("62", "b"), ("??", "."), ("{2}", ".."), ("6?", "[`-o]"), ("?a", r"\n"),
    ("(61|0a)", r"[a\n]"), ("!(61|20)", "[^a ]"), ("(6162|6261)", "(?:ab|ba)"),
    ("!(6162|6161)", "(?!ab|aa).."), ("(61|62??61)", "(?:a|b.a)"),
    ("(|62(61|2020))", "(?:|ba|b  )"),
    ("61(W)62", r"a[^ab]b"), ("61(L)62", r"a\r?\nb"), ("61!(L)62", r"a(?!\r?\n).b"),
]
GAPS = [
    ("*", ".*"), ("{-3}", ".{,3}"), ("{2-5}", ".{2,5}"), ("{4-}", ".{4,}"), ("{3-3}", "..."),
    ("{9-300}", ".{9,300}"),
]
LEFT = [("", "")] * 4 + [("(W)", "(?<![ab])"), ("(L)", r"(?<![^\n])"), ("(B)", "(?<![^ ])")]
RIGHT = [("", "")] * 4 + [
    ("(W)", "(?![ab])"), ("!(W)", "(?=[ab])"), ("(L)", r"(?=\r?\n|\Z)"), ("!(B)", "(?=[ab])"),
]
# fmt: on
WORDS = ["aa", "ab", "ba", "aab", "abba b"]


def random_body(rng):
    """Return a body, and the regular expression that means the same."""
    items = []
    for number in range(rng.randint(1, 3)):
        word = rng.choice(WORDS)
        middle = [(word.encode().hex(), word), *rng.choices(ATOMS, k=rng.randint(0, 2))]
        rng.shuffle(middle)
        items += [*rng.choices(GAPS, k=number > 0), rng.choice(LEFT), *middle, rng.choice(RIGHT)]
    return tuple("".join(column) for column in zip(*items, strict=True))


def random_text(rng, n_words=22):
    return "".join(rng.choices([*WORDS, "a", "b", " ", "\n", "\r\n"], k=n_words)).encode()


def starts_by_end(expression, data, allowed):
    starts = {}
    for end in range(len(data) + 1):
        pattern = re.compile(f"{expression}(?=.{{{len(data) - end}}}\\Z)".encode(), re.DOTALL)
        if fitting := [start for start in allowed if start <= end and pattern.match(data, start)]:
            starts[end] = fitting
    return starts


def test_positions_agree_with_regular_expressions_under_any_cuts(rng):
    n_matches = 0
    for _ in range(300):
        body, expression = random_body(rng)
        sample = planting.matching_bytes(parse_line(f"S:0:*:{body}"), rng)[:60]
        sample = bytes(rng.choice(b"ab \n") if byte > 127 else byte for byte in sample)
        data = random_text(rng, 6) + sample + random_text(rng, 14)
        offset, allowed = rng.choice(
            [
                ("*", range(len(data))),
                ("3,20", range(3, 24)),
                ("EOF-30,15", range(len(data) - 30, len(data) - 14) if len(data) >= 30 else []),
            ]
        )
        line = f"S:0:{offset}:{body}"
        if parse_line(line).literal:
            continue
        compound = compiled(line)
        expected = starts_by_end(expression, data, allowed)
        whole = found(compound, data)
        assert sorted(end for _, _, end, _ in whole) == list(expected), (line, data)
        is_uneven = any(piece in body for piece in ("(61|62??", "(|", "61(L)62"))
        for _, start, end, _ in whole:
            assert start in (expected[end] if is_uneven else expected[end][:1]), (line, data)
        for cuts in (some_cuts(data, rng), range(len(data) + 1)):
            assert found(compound, data, cuts) == whole, (line, data, cuts)
        n_matches += len(whole)
    assert n_matches > 100


def test_streams_that_share_batches_keep_apart_and_leave_no_state(rng):
    lines = [f"S:0:*:6162??{random_body(rng)[0]}" for _ in range(20)]
    compound = compiled(*lines, "E:0:EOF-20,9:6162*6261", "P:1:*:6162{-70}6161", "G:5:2,40:6162")
    streams = [rng.choice([b"", b"MZ", b"GIF"]) + random_text(rng, 30) for _ in range(30)]
    queues = [
        list(pieces(compound, n, data, some_cuts(data, rng))) for n, data in enumerate(streams)
    ]
    turns = [number for number, queue in enumerate(queues) for _ in queue]
    rng.shuffle(turns)
    runs, tracker = [queues[number].pop(0) for number in turns], compound.tracker()
    rows = [
        row
        for first in range(0, len(runs), 17)
        for row in settle(compound, tracker, runs[first : first + 17])
    ]
    assert sorted(rows) == [
        (number, *row) for number, data in enumerate(streams) for row in found(compound, data)
    ]
    assert {20, 21, 22} <= {row[1] for row in rows}
    assert not (tracker._placements or tracker._waiting)


def test_a_later_candidate_matches_across_two_bounded_gaps():
    compound = compiled(f"S:0:*:{b'one'.hex()}{{-20}}{b'two'.hex()}{{-2}}{b'six'.hex()}")
    assert found(compound, b"one two ..... two six") == [(0, 0, 21, 0)]


def test_brackets_take_their_byte_unless_something_is_measured_from_there():
    assert found(compiled("S:0:*:61[1-2]626364[0-1]65"), b"a..bcdee") == [
        (0, 0, 7, 0),
        (0, 0, 8, 0),
    ]
    assert found(compiled("S:0:3:61[1-2]626364"), b"a..bcd", range(7)) == [(0, 3, 6, 0)]
    compound = compiled("S:0:*:6162[3-4]65{-1}6364")
    assert found(compound, b"abcd..e", range(8)) == [(0, 0, 4, 0)]
    assert not found(compound, b"abcd...e", range(9))


def test_repetitive_input_gives_one_match_for_each_end_and_little_state():
    compound = compiled("A:0:*:0000*0000*0000", "B:0:*:0000{-300}0000{-300}0000")
    tracker, n_matches = compound.tracker(), 0
    for run in pieces(compound, 0, bytes(20_000), range(2000, 20_000, 2000)):
        n_matches += len(settle(compound, tracker, [run]))
        assert tracker._chains.n_links < 9000
    assert n_matches == 2 * (20_000 - 5)


def test_a_large_gap_needs_no_large_overlap():
    compound = compiled("S:0:*:61626364{100000-200000}65666768")
    assert compound.overlap_bytes == 3
    data = b"abcd" + bytes(150_000) + b"efgh"
    assert found(compound, data, [2, 70_000, len(data) - 1]) == [(0, 0, len(data), 0)]


def test_lost_bytes_keep_offsets_and_fill_gaps_but_match_nothing_fixed():
    compound = compiled("Gap:0:*:6162*6364", "At:0:8:6364", "Over:0:*:78??7979", "Edge:0:*:(L)7979")
    assert found(compound, b"ab.x\nyy.cd", lost=range(4, 5)) == [
        (0, 0, 10, 0),
        (1, 8, 10, 0),
    ]
    assert not found(compiled("S:1:*:6162"), b"MZ..ab", lost=range(1))


@pytest.mark.parametrize(
    ("line", "data", "n_needed"),
    [
        ("S:0:*:6162*6364", b"ab.cd....", 5),
        ("S:0:*:6162(W)", b"ab.....", 3),
        ("S:1:*:6162", b"MZab.....", 4),
        ("S:10:*:6162", b"ab%PDF-1.4......", 9),
        ("S:0:EOF-5:6162", b"ab...", 5),
    ],
)
def test_matches_come_as_soon_as_they_are_known(line, data, n_needed):
    compound = compiled(line)
    tracker = compound.tracker()
    runs = pieces(compound, 0, data, range(1, len(data)))
    [(n_seen, row)] = [
        (n, row) for n, run in enumerate(runs, 1) for row in settle(compound, tracker, [run])
    ]
    assert n_seen == n_needed <= row[3] + parse_line(line).wait_bytes


@pytest.mark.parametrize("target", [1, 6, 9])
@pytest.mark.parametrize("offset", ["EP+3", "EP-40,5", "S1+9", "SL+0", "SE0", "EOF-90", "2000"])
def test_offsets_in_executables_under_any_cuts(target, offset, rng):
    line = f"S:{target}:{offset}:61626364{{2-30}}6566"
    compound = compiled(line)
    data, start, end = planting.planted(parse_line(line), rng)
    every_header_byte = [*range(0, 500, 7), *range(len(data) - 200, len(data), 7)]
    for cuts in ([], some_cuts(data, rng), every_header_byte):
        assert found(compound, data, cuts) == [(0, start, end, 0)]


def test_too_many_events_waiting_for_headers_are_refused(monkeypatch, rng):
    monkeypatch.setattr(placing, "MAX_HELD_EVENTS", 100)
    head, tail = planting.elf(range(4096, 8192, 4096), 4096)
    with pytest.raises(LimitError, match="'Zeros': its bytes occur over 100 times"):
        found(compiled("Zeros:6:S0+0:0000"), head.ljust(8192, b"\0") + tail, [5000])


@pytest.mark.parametrize("near", [1, 2, 4])
def test_changed_bytes_are_counted_over_the_whole_signature(near, rng):
    text = b"the quick brown fox jumps"
    body = f"{text[:9].hex()}??6?(72|52){text[12:16].hex()}{{3}}20!(00|01){text[21:].hex()}"
    allowed = [{byte} for byte in text]
    allowed[9:12] = range(256), range(0x60, 0x70), b"rR"
    allowed[16:21] = *[range(256)] * 3, b" ", range(2, 256)
    compound = compiled(f"S:0:*:{body}", f"At:0:25:{text.hex()}", near=near)
    data = bytearray(text * 30)
    for _ in range(70):
        data[rng.randrange(len(data))] = rng.choice(b"\0Rz")
    data[25:50] = b"T" + text[1:]
    expected = [(1, 25, 50, 1)]
    for start in range(len(data) - len(text) + 1):
        distance = sum(data[start + place] not in fit for place, fit in enumerate(allowed))
        expected += [(0, start, start + len(text), distance)] * (distance <= near)
    assert {row[3] for row in expected} == set(range(near + 1))
    assert found(compound, bytes(data), some_cuts(data, rng)) == sorted(expected)


def test_bodies_of_varying_length_or_few_fixed_bytes_stay_exact():
    compound = compiled("A:0:*:616263*646566", "B:0:*:6162??", "C:0:*:616263??646566", near=2)
    assert compound.exact_only.tolist() == [0, 1]
    assert [row[0] for row in found(compound, b"aXc.dXf")] == [2]


def read_layout(data, piece_bytes):
    reader = LayoutReader()
    for offset in range(0, len(data), piece_bytes):
        reader.feed(offset, data[offset : offset + piece_bytes])
    return reader.layout


def test_elf_layout_agrees_with_pyelftools():
    elffile = pytest.importorskip("elftools.elf.elffile")
    data = Path("/bin/sh").read_bytes()
    if not data.startswith(b"\x7fELF"):
        pytest.skip("programs here are not ELF files")
    with open("/bin/sh", "rb") as stream:
        peer = elffile.ELFFile(stream)
        sections = [(section["sh_offset"], section["sh_size"]) for section in peer.iter_sections()]
        entry = next(peer.address_offsets(peer["e_entry"]))
    assert read_layout(data, 999) == (entry, sections)


@pytest.mark.parametrize("is_wide", [False, True])
def test_pe_layout_agrees_with_pefile(is_wide):
    pefile = pytest.importorskip("pefile")
    data = planting.pe(range(4096, 16384, 4096), 9000, is_wide)[0].ljust(16384, b"\0")
    peer = pefile.PE(data=data, fast_load=True)
    sections = [(section.PointerToRawData, section.SizeOfRawData) for section in peer.sections]
    entry = peer.get_offset_from_rva(peer.OPTIONAL_HEADER.AddressOfEntryPoint)
    assert read_layout(data, 1) == (entry, sections) == (9000, sections)


@pytest.mark.parametrize("build", planting.EXECUTABLES.values())
def test_damaged_headers_give_the_same_answer_however_they_are_cut(build, rng):
    head, tail = build(range(1536, 2560, 512), 2000)
    for _ in range(150):
        data = bytearray(head.ljust(2560, b"\0") + tail)
        value = rng.choice([0, 1, 1100, 2550, 2**32 - 1, rng.getrandbits(32)])
        struct.pack_into("<I", data, rng.randrange(0, len(head), 2), value)
        assert read_layout(bytes(data), 4096) == read_layout(bytes(data), 37)
