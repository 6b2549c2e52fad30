"""Scanning captures: every occurrence once, whatever the network did to it."""

import gzip
import io
import os
import random
import threading
import zlib
from collections import defaultdict
from types import SimpleNamespace

import pytest

from benchmarks.traffic import (
    ACK,
    FIN,
    RST,
    START_SECONDS,
    Sender,
    ethernet,
    fragments,
    interleaved,
    ip,
    pcap,
    response,
    udp,
)
from bitsleuth.readers.captures import (
    Packets,
    Part,
    Reassembler,
    bodies,
    holding,
    inflating,
    read_packets,
    versions,
)
from bitsleuth.readers.captures.store import Capacity
from bitsleuth.scan import Scanner, placing
from bitsleuth.scan.captures import reassembler_for, scan_capture, scan_streams

NEEDLE, OTHER = b"a needle to find", b"some other bytes"
SMALL = Capacity(1 << 14, 256, 16)
V6 = ("2001:db8::1", "2001:db8::2")
A = Sender()


@pytest.fixture(scope="module")
def scanner():
    return Scanner.from_patterns([NEEDLE, OTHER], jobs=1)


@pytest.fixture(params=["at once", "packet by packet", "live"])
def pace(request):
    return {"at once": {}, "packet by packet": {"step": 1}, "live": {"step": 1, "is_quiet": True}}[
        request.param
    ]


def pushes(capture, step=1 << 20, is_quiet=False):
    for packets in read_packets(io.BytesIO(capture), "test"):
        for at in range(0, len(packets.rows), step):
            yield Packets(packets.data, packets.rows[at : at + step], is_quiet=is_quiet)
        yield Packets(packets.data, packets.rows[:0], packets.faults, packets.notes)


def scan(scanner, packets, capacity=None, **pace):
    capture = packets if isinstance(packets, bytes) else pcap(packets)
    reassembler = Reassembler(scanner.overlap_bytes, capacity)
    found = list(scan_streams(scanner, reassembler.batches(pushes(capture, **pace))))
    return SimpleNamespace(
        hits=sorted(
            (part, match.index, match.start)
            for each in found
            for part, match in zip(each.parts, each.matches, strict=True)
        ),
        ports=[c.source_port for each in found for c in each.connections],
        packets=[t // 10**6 - START_SECONDS * 1000 for each in found for t in each.times_ns],
        conflicts=[conflict[1:4] for each in found for conflict in each.conflicts],
        faults=" ".join(reassembler.faults),
        notes=" ".join(reassembler.notes),
    )


def streams(capture, overlap_bytes, capacity=None, **pace):
    """Return each stream's part, port and bytes, checking all that a batch promises."""
    reassembler = Reassembler(overlap_bytes, capacity)
    data, names, ended = defaultdict(bytes), {}, set()
    for batch in reassembler.batches(pushes(capture, **pace)):
        assert not batch.conflicts
        assert (batch.runs["start"][1:] >= batch.runs["end"][:-1]).all()
        for run, origin in zip(batch.runs.tolist(), batch.origins, strict=True):
            stream, offset, start, fresh, end, is_last = run
            if origin["part"] not in (Part.TCP, Part.HTTP_BODY):
                continue
            assert stream not in ended
            assert offset == max(len(data[stream]) - overlap_bytes, 0)
            assert batch.data[start:fresh].tobytes() == data[stream][offset:]
            data[stream] += batch.data[fresh:end].tobytes()
            names[stream] = Part(origin["part"]), int(origin["source_port"])
            ended |= {stream} if is_last else set()
    assert ended == set(data)
    assert not reassembler.faults
    return sorted((*names[stream], data[stream]) for stream in data)


def mangled(rng, sender, data, reach):
    """Return packets of random sizes, some resent with other borders, reordered within `reach`."""
    spans, at = [], 0
    while at < len(data):
        spans.append((at, at := at + rng.choice([1, 7, rng.randint(1, 150)])))
        if rng.random() < 0.2:
            spans.append((max(at - rng.randint(2, 200), 0), at + rng.randint(0, 30)))
    packets = [sender.send(start, data[start:end]) for start, end in spans]
    packets.append(sender.send(len(data), flags=FIN | ACK))
    turns = sorted(range(len(packets)), key=lambda turn: turn + rng.uniform(0, reach))
    return [sender.syn(), *(packets[turn] for turn in turns)]


def filler(rng, size):
    # A lone zero that is resent is taken for a keep-alive.
    return rng.randbytes(size).replace(b"\0", b"\1")


@pytest.mark.parametrize("seed", range(30))
def test_streams_survive_reordering_resending_wrapping_and_fragments(seed):
    rng = random.Random(seed)
    sent = [(Part.TCP, port, filler(rng, rng.randint(1, 6000))) for port in range(1, 5)]
    is_small = seed % 2
    lists = []
    for _, port, data in sent:
        ends = V6 if port % 2 else (A.source, A.destination)
        sender = Sender(*ends, port, initial=rng.choice([2**32 - 500, 2**31 - 9, 5]))
        lists.append(mangled(rng, sender, data, 4 if is_small else rng.choice([3, 1000])))
    packets = []
    for number, packet in enumerate(interleaved(rng, lists)):
        pieces = fragments(packet, 8 * rng.randint(1, 9), number) if number % 5 == 0 else [packet]
        pieces += pieces[:1] if len(pieces) > 2 and number % 2 else []
        packets += map(ethernet, rng.sample(pieces, len(pieces)))
    capacity = Capacity(1 << 14, 256, 16) if is_small else None
    step, overlap_bytes = rng.choice([3, 50, 10**6]), rng.choice([0, 5, 300])
    found = streams(pcap(packets, 1), overlap_bytes, capacity, step=step, is_quiet=seed % 3 == 0)
    assert found == sent


@pytest.mark.parametrize("seed", range(20))
def test_bodies_are_decoded_however_they_are_cut(seed, prose):
    rng = random.Random(seed)
    packers = {
        "Content-Encoding: gzip": lambda data: gzip.compress(data[:9]) + gzip.compress(data[9:]),
        "content-encoding:DEFLATE": zlib.compress,
        "Content-Encoding:  deflate ": lambda data: zlib.compress(data, wbits=-15),
        "Content-Encoding: identity": bytes,
    }
    stream, sent = b"", []
    for _ in range(6):
        body = prose[(at := rng.randrange(50_000)) : at + rng.randint(10, 3000)]
        name, chunk_bytes = rng.choice(list(packers)), rng.choice([0, 0, 1, 26, 4096])
        stream += response(packers[name](body), "Server: x", name, chunk_bytes=chunk_bytes)
        stream += rng.choice(
            [b"", b"HTTP/1.1 304 Not Modified\r\nContent-Encoding: gzip\r\n\r\n"]
            + [
                response(b"x" * 99, chunk_bytes=size).split(b"\r\n\r")[0] + b"\r\n\r\n"
                for size in (0, 9)
            ]
        )
        sent += [(Part.HTTP_BODY, 40000, body)] if chunk_bytes or "identity" not in name else []
    pace = {"step": rng.choice([1, 9, 10**6]), "is_quiet": seed % 2 == 0}
    found = streams(pcap(mangled(rng, A, stream, 4)), 20, **pace)
    assert found == [(Part.TCP, 40000, stream), *sorted(sent)]


def test_a_match_names_its_connection_part_and_time(scanner):
    reply = Sender(*V6).reply()
    packets = [
        reply.syn(),
        reply.send(8, NEEDLE[6:]),
        reply.send(0, b".." + NEEDLE[:6]),
        ip(udp(b"..." + OTHER), 17),
        ip(b"\x08" + bytes(7) + OTHER, 1),
        ip(OTHER, 253),
    ]
    found = [
        (str(connection), part, match.start, match.end, time_ns - START_SECONDS * 10**9)
        for each in scan_capture(scanner, io.BytesIO(pcap(packets)), "test")
        for connection, part, match, time_ns in zip(
            each.connections, each.parts, each.matches, each.times_ns, strict=True
        )
    ]
    assert found == [
        ("tcp [2001:db8::2]:80 > [2001:db8::1]:40000", "tcp", 2, 18, 1_000_000),
        ("udp 192.0.2.1:5000 > 192.0.2.2:6000", "udp", 3, 19, 3_000_000),
        ("icmp 192.0.2.1 > 192.0.2.2", "icmp", 0, 16, 4_000_000),
        ("ip-253 192.0.2.1 > 192.0.2.2", "ip", 0, 16, 5_000_000),
    ]


def test_nothing_matches_across_a_gap_a_datagram_or_a_reused_port(scanner, pace):
    head, tail = NEEDLE[:8], NEEDLE[8:]
    packets = [A.syn(), A.send(0, head), A.send(20, tail + OTHER), ip(udp(head), 17)]
    packets += [ip(udp(tail), 17), *Sender(source_port=1).whole(head)]
    packets += Sender(source_port=1, initial=1008).whole(tail + OTHER)
    found = scan(scanner, packets, **pace)
    assert found.hits == [("tcp", 1, 8), ("tcp", 1, 28)]
    assert "1 gap" in found.notes
    assert not found.faults


@pytest.mark.parametrize("initial", [1000, 1005, 10, 2**31])
def test_a_reused_port_is_a_new_stream(scanner, pace, initial):
    found = scan(scanner, A.whole(NEEDLE, 5) + Sender(initial=initial).whole(OTHER, 5), **pace)
    assert (found.hits, found.conflicts) == ([("tcp", 0, 0), ("tcp", 1, 0)], [])


@pytest.mark.parametrize(
    "stray",
    [
        A.send(8, flags=RST),
        A.send(8, flags=FIN),
        A.send(7, b"\0"),
        A.syn(),
        Sender(initial=999).syn(),
        A.send(2**30, b"far"),
    ],
)
def test_a_stray_packet_does_not_split_a_match(scanner, pace, stray):
    found = scan(scanner, [A.syn(), A.send(0, NEEDLE[:8]), stray, A.send(8, NEEDLE[8:])], **pace)
    assert (found.hits, found.conflicts) == ([("tcp", 0, 0)], [])
    assert bool(found.faults) == (bool(pace) and stray == A.send(8, flags=FIN))


def test_versions_are_told_apart_in_streams_that_wait_at_a_gap(scanner, pace):
    senders = [Sender(source_port=port) for port in (1, 2)]
    lists = [[each.syn(), each.send(5, OTHER), each.send(5, NEEDLE)] for each in senders]
    found = scan(scanner, [*lists[0], *lists[1], senders[0].send(0, b".....")], **pace)
    assert found.hits == [("tcp", 1, 5)] * 2 + [("tcp-overlap", 0, 5)] * 2


@pytest.mark.parametrize("last", [[], [A.syn()]])
def test_a_stream_with_no_syn_first_may_come_backwards(scanner, pace, last):
    found = scan(scanner, A.segments(b"..." + NEEDLE + OTHER, 5)[::-1] + last, **pace)
    assert [index for _, index, _ in found.hits] == [0, 1]
    assert pace.get("is_quiet") or found.hits == [("tcp", 0, 3), ("tcp", 1, 19)]
    assert not found.faults


def test_both_versions_of_an_overlap_are_scanned(scanner, pace):
    first, second = OTHER + NEEDLE + b"." * 16, OTHER + b"-" * 16 + NEEDLE
    packets = [A.syn(), *A.segments(first, 7), *A.segments(second, 3) * 2]
    found = scan(scanner, packets, **pace)
    assert found.hits == [("tcp", 0, 16), ("tcp", 1, 0), ("tcp-overlap", 0, 32)]
    assert {at for _, start, end in found.conflicts for at in range(start, end)} == {*range(16, 48)}
    assert not found.faults


def test_a_middle_version_is_joined_to_bytes_sent_later(scanner, pace):
    copies = [A.send(4, data) for data in (b"xxxx", NEEDLE[4:8], b"yyyy")]
    packets = [A.syn(), A.send(0, NEEDLE[:4]), *copies, A.send(8, NEEDLE[8:]), A.send(16, OTHER)]
    found = scan(scanner, packets, **pace)
    assert found.hits == [("tcp", 1, 16), ("tcp-overlap", 0, 0)]
    assert found.conflicts == [("tcp", 4, 8)] * 2


@pytest.mark.parametrize("level", [None, 0, 9])
@pytest.mark.parametrize("chunk_bytes", [0, 11, 40])
def test_an_occurrence_in_a_body_counts_once(scanner, pace, level, chunk_bytes):
    body, fields = (NEEDLE + b"..") * 5, [f"X-Note: {NEEDLE.decode()}"]
    if level is not None:
        body, fields = gzip.compress(body, level), [*fields, "Content-Encoding: gzip"]
    found = scan(scanner, A.whole(response(body, *fields, chunk_bytes=chunk_bytes) * 2, 23), **pace)
    assert len(found.hits) == 12
    if chunk_bytes or level is not None:
        assert found.hits[:10] == sorted([("http-body", 0, 18 * n) for n in range(5)] * 2)
    assert not found.faults


def test_uploads_trailers_and_bodies_that_end_with_the_connection(scanner, pace):
    packed = io.BytesIO()
    with gzip.GzipFile("name.txt", "wb", fileobj=packed) as file:
        file.write(b"." * 99 + OTHER)
    wrong_checksum = packed.getvalue()[:-8] + bytes(8)
    upload = b"POST /a HTTP/1.1\nTransfer-Encoding: chunked\n\n3;x=y\n%s\nD\n%s\n0\nA: b\n\n"
    packets = A.whole(upload % (NEEDLE[:3], NEEDLE[3:]) * 2, 9)
    packets += A.reply().whole(
        b"HTTP/1.0 200\r\nContent-Encoding: gzip\r\n\r\n" + wrong_checksum, 3
    )
    found = scan(scanner, packets, **pace)
    assert found.hits == [("http-body", 0, 0)] * 2 + [("http-body", 1, 99)]


def test_decoding_goes_on_after_a_gap(scanner, pace, rng):
    first = response(gzip.compress(rng.randbytes(300)), "Content-Encoding: gzip").ljust(400, b"\n")
    packets = A.whole(first + response(b"." * 195 + NEEDLE, chunk_bytes=200), 50)
    found = scan(scanner, packets[:3] + packets[4:11] + packets[12:], **pace)
    assert found.hits == [("http-body", 0, 195)]
    assert found.faults == "has 1 HTTP message that cannot be decoded past a gap"


def test_chunks_lost_to_a_gap_are_a_fault_and_the_next_response_is_read(scanner, pace):
    first = response(b"." * 300 + NEEDLE, chunk_bytes=8)
    packets = A.whole(first + response(gzip.compress(OTHER * 2), "Content-Encoding: gzip"), 100)
    found = scan(scanner, packets[:3] + packets[4:], **pace)
    assert found.hits == [("http-body", 1, 0), ("http-body", 1, 16)]
    assert "past a gap" in found.faults


@pytest.mark.parametrize(
    ("before", "field"),
    [
        (b"", "Content-Encoding:\r\n\tgzip"),
        (response(b"..") + b"Ho HO ho", "Content-Encoding: gzip"),
    ],
    ids=["folded", "after a wrong length"],
)
def test_untidy_responses_are_decoded(scanner, pace, before, field):
    message = response(gzip.compress(NEEDLE * 2), "A: b\r\n Content-Length: 1", field)
    found = scan(scanner, A.whole(before + message), **pace)
    assert found.hits == [("http-body", 0, 0), ("http-body", 0, 16)]


def test_too_many_partial_matches_do_not_end_the_scan(tmp_path, monkeypatch):
    monkeypatch.setattr(placing, "MAX_HELD_EVENTS", 100)
    (tmp_path / "set.ndb").write_text(f"Slow:0:EOF-5000:0000\nNeedle:0:*:{NEEDLE.hex()}")
    capture = io.BytesIO(pcap([A.syn(), A.send(0, bytes(900) + NEEDLE), ip(udp(NEEDLE), 17)]))
    found = list(scan_capture(Scanner.from_file(tmp_path / "set.ndb"), capture, "test"))
    assert sorted(part for each in found for part in each.parts) == ["tcp", "udp"]
    assert "'Slow'" in found[-1].faults[0]


@pytest.mark.parametrize("ends", [V6, (A.source, A.destination)])
def test_fragments_that_conflict_or_are_missing(scanner, pace, ends):
    good, bad = (fragments(ip(udp(data), 17, *ends), 8) for data in (NEEDLE, b"." * 16))
    for copies in ([good[1], bad[1]], [bad[1], good[1]]):
        found = scan(scanner, [good[0], *copies, good[2]], **pace)
        assert (found.hits, found.conflicts) == ([("udp", 0, 0)], [("fragment", 8, 16)])
    pieces = fragments(ip(udp(NEEDLE + b"." * 24 + OTHER), 17, *ends), 24)
    found = scan(scanner, pieces[::2], **pace)
    assert (found.hits, found.faults) == ([("fragment", 1, 48), ("udp", 0, 0)], "")
    assert scan(scanner, pieces + pieces[2:], **pace).hits == [("udp", 0, 0), ("udp", 1, 40)]


def test_fragments_inside_a_fragmented_tunnel(scanner, pace):
    inner = fragments(ip(udp(b"." * 40 + NEEDLE), 17, *V6), 56)
    packets = [piece for n, each in enumerate(inner) for piece in fragments(ip(each, 41), 32, n)]
    assert scan(scanner, packets, **pace).hits == [("udp", 0, 40)]


def test_many_connections_in_a_small_table(scanner):
    packets = [A.syn(), A.send(0, NEEDLE[:8])]
    packets += [p for port in range(1, 200) for p in Sender(source_port=port).whole(OTHER, 5)]
    found = scan(scanner, [*packets, A.send(8, NEEDLE[8:])], SMALL)
    assert (sorted(found.ports), found.faults) == ([*range(1, 200), 40000], "")


def test_a_forgotten_connection_is_a_fault_only_if_it_goes_on(scanner):
    senders = [Sender(source_port=port) for port in range(1, 50)]
    packets = [p for sender in senders for p in sender.whole(OTHER + NEEDLE[:8])[:-1]]
    assert (found := scan(scanner, packets, SMALL)).hits == [("tcp", 1, 0)] * 49
    assert not found.faults
    found = scan(scanner, [*packets, senders[0].send(24, NEEDLE[8:])], SMALL)
    assert "1 TCP stream went on after being forgotten" in found.faults


def test_a_segment_that_comes_after_its_gap_was_skipped_is_scanned(scanner):
    syn, first, late, *rest = A.whole(b"." * 150 + NEEDLE + b"." * 50_000, 100)
    found = scan(scanner, [syn, first, *rest, late], SMALL)
    assert (found.hits, found.packets) == ([("tcp-late", 0, 150)], [len(rest) + 2])
    assert "1 TCP segment so late" in found.faults


@pytest.mark.parametrize(
    ("stream", "fault"),
    [
        (response(b"\x8b\x00\x80", "Content-Encoding: br"), "not unpacked"),
        (response(gzip.compress(b"")[:10] + b"\xff" * 9, "Content-Encoding: gzip"), "damaged"),
        (response(b"abc", chunk_bytes=2).replace(b"\n1\r", b"\nz\r"), "broken chunk"),
        (response(gzip.compress(bytes(3 << 20)), "Content-Encoding: gzip"), "expanding"),
    ],
    ids=range(4),
)
def test_a_body_that_is_not_decoded_is_a_fault(scanner, monkeypatch, stream, fault):
    monkeypatch.setattr(inflating, "FREE_INFLATED_BYTES", 1 << 20)
    found = scan(scanner, A.whole(stream + NEEDLE))
    assert fault in found.faults
    assert found.hits == [("tcp", 0, len(stream))]


def test_a_large_body_comes_in_several_batches(scanner):
    body = (bytes(2**18 - 8) + NEEDLE[:8]) + (NEEDLE[8:] + bytes(2**18 - 16) + NEEDLE[:8]) * 40
    found = scan(scanner, A.whole(response(gzip.compress(body), "Content-Encoding: gzip")))
    assert found.hits == [("http-body", 0, 2**18 * n - 8) for n in range(1, 41)]


def test_each_limit_on_memory_is_a_fault(scanner, monkeypatch, rng):
    monkeypatch.setattr(bodies, "MAX_OPEN_BODY_BYTES", 2000)
    monkeypatch.setattr(holding, "MAX_HELD_BYTES", 2000)
    monkeypatch.setattr(versions, "MAX_PATCH_BYTES", 2000)
    message = response(b"." * 200, chunk_bytes=9)
    lists = [Sender(source_port=port).whole(message, 60) for port in range(1, 20)]
    assert "bodies open at once" in scan(scanner, interleaved(rng, lists), step=1).faults
    pieces = [fragments(ip(udp(NEEDLE * 2), 17), 24, n)[0] for n in range(9)]
    assert "fragments waiting" in (found := scan(scanner, pieces)).faults
    assert found.hits == [("udp", 0, 0)] * 9
    found = scan(scanner, [A.send(0, bytes([n]) * 4) for n in range(20)])
    assert "too many rewritten" in found.faults
    assert "too many times" in found.faults


def test_cut_packets_are_scanned_and_are_a_fault(scanner):
    found = scan(scanner, pcap(A.whole((NEEDLE + b"." * 84) * 3, 100), snap_bytes=60))
    assert found.hits == [("tcp", 0, start) for start in (0, 100, 200)]
    assert "3 packets cut short" in found.faults


def test_signatures_with_gaps_and_offsets_follow_a_stream(tmp_path, pace):
    (tmp_path / "set.ndb").write_text("gap:0:*:61616161*62626262\nend:0:EOF-4:63636363\n")
    scanner = Scanner.from_file(tmp_path / "set.ndb", jobs=1)
    found = scan(scanner, A.whole(b"aaaa cccc" + b"." * 99 + b"bbbb cccc", 10), **pace)
    assert (found.hits, found.packets) == ([("tcp", 0, 0), ("tcp", 1, 113)], [12, 12])


def test_a_match_is_reported_while_the_pipe_stays_open():
    reader, writer = os.pipe()
    os.write(writer, pcap([A.send(0, NEEDLE)]))
    rescue = threading.Timer(60, os.close, [writer])
    rescue.start()
    with open(reader, "rb") as stream:
        stream.peek()
        assert len(next(scan_capture(Scanner.from_patterns([NEEDLE]), stream, "-")).matches) == 1
    assert rescue.is_alive()
    rescue.cancel()
    os.close(writer)


def test_damaged_packets_never_raise(scanner, rng):
    message = response(gzip.compress(NEEDLE * 9), "Content-Encoding: gzip", chunk_bytes=9)
    packets = mangled(rng, A, message * 2, 3) + fragments(ip(udp(NEEDLE * 4), 17, *V6), 16)
    packets += fragments(Sender(source_port=1).send(0, message), 32)
    n_found = 0
    for _ in range(150):
        damaged = [bytearray(packet) for packet in packets]
        for packet in rng.choices(damaged, k=12):
            packet[rng.randrange(min(len(packet), rng.choice([10, 50, 999])))] = rng.randrange(256)
        n_found += len(scan(scanner, damaged, SMALL, step=rng.choice([4, 99])).hits)
    assert n_found


def test_a_plain_download_is_a_file_to_signatures_with_a_target_or_offset(tmp_path, pace):
    lines = ["elf:6:*:61616161", "placed:0:4:62626262", "anywhere:0:*:63636363"]
    (tmp_path / "set.ndb").write_text("\n".join(lines))
    scanner = Scanner.from_file(tmp_path / "set.ndb", jobs=1)
    body = b"\x7fELFbbbb" + b"." * 200 + b"aaaacccc"
    capture = pcap(A.whole((message := response(body)) + b"HTTP/1.0 200 OK\r\n\r\n" + body, 30))
    found = scan_streams(scanner, reassembler_for(scanner).batches(pushes(capture, **pace)))
    hits = [(p, m.index, m.start) for f in found for p, m in zip(f.parts, f.matches, strict=True)]
    assert sorted(hits) == sorted(
        [("http-body", 0, 208), ("http-body", 1, 4)] * 2
        + [("tcp", 2, len(message) + after) for after in (-4, 19 + 212)]
    )
