"""Matching wildcards, gaps, offsets and targets, however the input is cut."""

import itertools
import re

import numpy as np
import pytest

from benchmarks import planting
from bitsleuth.core.errors import LimitError
from bitsleuth.readers.batches import RUN, Batch
from bitsleuth.scan import Matches, Scanner, chaining, placing
from bitsleuth.scan.signatures import SignatureSet, parse_line


def compiled(*lines, near=0):
    return Scanner(SignatureSet([parse_line(line) for line in lines], []), near, jobs=1)


def runs_of(scanner, stream, data, cuts=(), lost=range(0)):
    """Yield each run's stream, offset, bytes, overlap and whether it is the last."""
    borders = sorted([0, *cuts, len(data), *([lost.start, lost.stop] if lost else [])])
    for number, (start, end) in enumerate(itertools.pairwise(borders), 2):
        if start not in lost:
            offset = max(start - scanner.overlap_bytes, lost.stop if start >= lost.stop else 0)
            yield stream, offset, data[offset:end], start - offset, number == len(borders)


def batch_of(runs):
    rows, place = [], 0
    for stream, offset, data, n_repeated, is_last in runs:
        rows.append((stream, offset, place, place + n_repeated, place + len(data), is_last))
        place += len(data)
    return Batch(np.frombuffer(b"".join(run[2] for run in runs), np.uint8), np.array(rows, RUN))


def in_batches(scanner, runs, n_runs=1):
    """Return each match's stream, index, start, end and distance."""
    runs = list(runs)
    batches = (batch_of(runs[first : first + n_runs]) for first in range(0, len(runs), n_runs))
    return sorted(Matches.joined(part for _, part in scanner.scan_batches(batches)).rows.tolist())


def found(scanner, data, cuts=()):
    if not cuts:
        return sorted(scanner.scan(data))
    stream, borders = scanner.stream(), sorted([0, *cuts, len(data)])
    parts = [stream.feed(data[start:end]) for start, end in itertools.pairwise(borders)]
    return sorted(Matches.joined([*parts, stream.close()]))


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
        scanner = compiled(line)
        expected = starts_by_end(expression, data, allowed)
        whole = found(scanner, data)
        assert sorted(end for _, _, end, _ in whole) == list(expected), (line, data)
        is_uneven = any(piece in body for piece in ("(61|62??", "(|", "61(L)62"))
        for _, start, end, _ in whole:
            assert start in (expected[end] if is_uneven else expected[end][:1]), (line, data)
        for cuts in (some_cuts(data, rng), range(len(data) + 1)):
            assert found(scanner, data, cuts) == whole, (line, data, cuts)
        n_matches += len(whole)
    assert n_matches > 100


def test_streams_that_share_batches_keep_apart(rng):
    lines = [f"S:0:*:6162??{random_body(rng)[0]}" for _ in range(20)]
    scanner = compiled(*lines, "E:0:EOF-20,9:6162*6261", "P:1:*:6162{-70}6161", "G:5:2,40:6162")
    streams = [rng.choice([b"", b"MZ", b"GIF"]) + random_text(rng, 30) for _ in range(60)]
    queues = [
        list(runs_of(scanner, n, data, some_cuts(data, rng))) for n, data in enumerate(streams)
    ]
    turns = [number for number, queue in enumerate(queues) for _ in queue]
    rng.shuffle(turns)
    runs = [queues[number].pop(0) for number in turns]
    expected = [(n, *row) for n, data in enumerate(streams) for row in found(scanner, data)]
    assert in_batches(scanner, runs, 17) == in_batches(scanner, runs, 2) == expected
    assert {20, 21, 22} <= {row[1] for row in expected}


def test_streams_that_ended_count_toward_no_limit(monkeypatch):
    monkeypatch.setattr(chaining, "MAX_LINKS", 5)
    scanner = compiled("S:0:*:6162*6364")
    runs = [run for n in range(100) for run in runs_of(scanner, n, b"ab..cd", [3])]
    assert in_batches(scanner, runs) == [(n, 0, 0, 6, 0) for n in range(100)]


@pytest.mark.parametrize("gaps", [(0, 3000), (500, 520), (700, 700), (2000, 10**9)])
def test_long_gaps_between_common_parts_agree_with_brute_force(gaps, rng):
    low, high = gaps
    data = bytes(rng.choices(b"abcd", k=8000))
    starts = {
        word: [hit.start() for hit in re.finditer(word, data)] for word in (b"ab", b"cd", b"da")
    }
    reached = {start + 2: start for start in starts[b"ab"]}
    for word in (b"cd", b"da"):
        origins = {
            start + 2: [first for end, first in reached.items() if low <= start - end <= high]
            for start in starts[word]
        }
        reached = {end: min(firsts) for end, firsts in origins.items() if firsts}
    scanner = compiled(f"S:0:*:6162{{{low}-{high}}}6364{{{low}-{high}}}6461")
    expected = sorted((0, start, end, 0) for end, start in reached.items())
    assert expected
    assert found(scanner, data) == found(scanner, data, rng.sample(range(8000), 200)) == expected


def test_a_later_candidate_matches_across_two_bounded_gaps():
    scanner = compiled(f"S:0:*:{b'one'.hex()}{{-20}}{b'two'.hex()}{{-2}}{b'six'.hex()}")
    assert found(scanner, b"one two ..... two six") == [(0, 0, 21, 0)]


def test_brackets_take_their_byte_unless_something_is_measured_from_there():
    assert found(compiled("S:0:*:61[1-2]626364[0-1]65"), b"a..bcdee") == [
        (0, 0, 7, 0),
        (0, 0, 8, 0),
    ]
    assert found(compiled("S:0:3:61[1-2]626364"), b"a..bcd", range(7)) == [(0, 3, 6, 0)]
    scanner = compiled("S:0:*:6162[3-4]65{-1}6364")
    assert found(scanner, b"abcd..e", range(8)) == [(0, 0, 4, 0)]
    assert not found(scanner, b"abcd...e", range(9))


def test_zeros_give_one_match_for_each_end_and_little_state(monkeypatch):
    monkeypatch.setattr(chaining, "MAX_LINKS", 700)
    scanner = compiled("A:0:*:0000*0000*0000", "B:0:*:0000{-300}0000{-300}0000")
    assert len(found(scanner, bytes(20_000), range(500, 20_000, 500))) == 2 * (20_000 - 5)


def test_too_many_partial_matches_are_refused_by_name(monkeypatch):
    monkeypatch.setattr(chaining, "MAX_LINKS", 700)
    scanner = compiled("Short:0:*:0000{-9}ffff", "Long:0:*:0000{-5000}ffff")
    with pytest.raises(LimitError, match="'Long': over 700 partial matches"):
        found(scanner, bytes(20_000), range(500, 20_000, 500))


def test_an_offset_from_the_end_forgets_what_is_too_far_from_it(monkeypatch):
    monkeypatch.setattr(placing, "MAX_HELD_EVENTS", 1200)
    scanner = compiled("S:0:EOF-300:0000")
    assert found(scanner, bytes(20_000), range(500, 20_000, 500)) == [(0, 19_700, 19_702, 0)]


def test_a_large_gap_needs_no_large_overlap():
    scanner = compiled("S:0:*:61626364{100000-200000}65666768")
    assert scanner.overlap_bytes == 3
    data = b"abcd" + bytes(150_000) + b"efgh"
    assert found(scanner, data, [2, 70_000, len(data) - 1]) == [(0, 0, len(data), 0)]


def test_lost_bytes_keep_offsets_and_fill_gaps_but_match_nothing_fixed():
    scanner = compiled("Gap:0:*:6162*6364", "At:0:8:6364", "Over:0:*:78??7979", "Edge:0:*:(L)7979")
    runs = runs_of(scanner, 0, b"ab.x\nyy.cd", lost=range(4, 5))
    assert in_batches(scanner, runs) == [(0, 0, 0, 10, 0), (0, 1, 8, 10, 0)]
    scanner = compiled("S:1:*:6162")
    assert not in_batches(scanner, runs_of(scanner, 0, b"MZ..ab", lost=range(1)))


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
    stream = compiled(line).stream()
    parts = [stream.feed(data[place : place + 1]) for place in range(len(data))]
    parts[-1] = Matches.joined([parts[-1], stream.close()])
    [(n_seen, match)] = [(n, match) for n, part in enumerate(parts, 1) for match in part]
    assert n_seen == n_needed <= match.end + parse_line(line).wait_bytes


@pytest.mark.parametrize("target", [1, 6, 9])
@pytest.mark.parametrize("offset", ["EP+3", "EP-40,5", "S1+9", "SL+0", "SE0", "EOF-90", "2000"])
def test_offsets_in_executables_under_any_cuts(target, offset, rng):
    line = f"S:{target}:{offset}:61626364{{2-30}}6566"
    scanner = compiled(line)
    data, start, end = planting.planted(parse_line(line), rng)
    every_header_byte = [*range(0, 500, 7), *range(len(data) - 200, len(data), 7)]
    for cuts in ([], some_cuts(data, rng), every_header_byte):
        assert found(scanner, data, cuts) == [(0, start, end, 0)]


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
    scanner = compiled(f"S:0:*:{body}", f"At:0:25:{text.hex()}", near=near)
    data = bytearray(text * 30)
    for _ in range(70):
        data[rng.randrange(len(data))] = rng.choice(b"\0Rz")
    data[25:50] = b"T" + text[1:]
    expected = [(1, 25, 50, 1)]
    for start in range(len(data) - len(text) + 1):
        distance = sum(data[start + place] not in fit for place, fit in enumerate(allowed))
        expected += [(0, start, start + len(text), distance)] * (distance <= near)
    assert {row[3] for row in expected} == set(range(near + 1))
    assert found(scanner, bytes(data), some_cuts(data, rng)) == sorted(expected)


def test_bodies_of_varying_length_or_few_fixed_bytes_stay_exact():
    scanner = compiled("A:0:*:616263*646566", "B:0:*:6162??", "C:0:*:616263??646566", near=2)
    assert scanner.exact_only == [0, 1]
    assert [row[0] for row in found(scanner, b"aXc.dXf")] == [2]
