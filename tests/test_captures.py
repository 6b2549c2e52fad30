"""Reading pcap and pcapng, beside tshark and dpkt."""

import gzip
import io
import struct
import subprocess
import sys
from collections import defaultdict

import numpy as np
import pytest

from benchmarks.traffic import (
    START_SECONDS,
    Sender,
    block,
    enhanced,
    ethernet,
    interface,
    ip,
    pcap,
    section,
    udp,
)
from bitsleuth.core.errors import InputError
from bitsleuth.readers.captures import (
    Connection,
    Part,
    Reassembler,
    is_capture,
    read_packets,
    records,
)
from bitsleuth.readers.content import Content

V6 = ("2001:db8::1", "2001:db8::2")
FOUR, SIX = ip(udp(b"four"), 17), ip(udp(b"six"), 17, *V6)
OUTER = ("198.51.100.1", "198.51.100.2")
TAG = b"\0\5"

FRAMES = {
    "padded Ethernet": (1, ethernet(FOUR)),
    "802.1ad": (1, ethernet(TAG + b"\x81\0" + TAG + b"\x08\0" + FOUR, 0x88A8)),
    "SNAP": (1, ethernet(b"\xaa\xaa\3\0\0\0\x08\0" + FOUR, 40)),
    "MPLS": (1, ethernet(b"\0\1\0\x40\0\2\1\x40" + FOUR, 0x8847)),
    "PPPoE": (1, ethernet(b"\x11\0\0\1\0\x22\0\x21" + FOUR, 0x8864)),
    "PPP": (9, b"\xff\3\0\x21" + FOUR),
    "null": (0, b"\2\0\0\0" + FOUR),
    "loop": (108, b"\0\0\0\2" + FOUR),
    "cooked": (113, b"\0\0\0\1" + bytes(10) + b"\x08\0" + FOUR),
    "cooked 2": (276, b"\x08\0" + bytes(6) + b"\0\1" + bytes(10) + FOUR),
    "IPv4": (228, FOUR),
    "IP in IP": (101, ip(FOUR, 4, *V6)),
    "GRE": (101, ip(b"\x20\0\x08\0\0\0\0\7" + FOUR, 47, *OUTER)),
    "ERSPAN": (101, ip(b"\x10\0\x88\xbe\0\0\0\1\x10" + bytes(7) + ethernet(FOUR), 47, *OUTER)),
    "VXLAN": (101, ip(udp(b"\x08" + bytes(7) + ethernet(FOUR), 9, 4789), 17, *OUTER)),
    "Geneve": (101, ip(udp(b"\0\0\x65\x58" + bytes(4) + ethernet(FOUR), 9, 6081), 17, *OUTER)),
    "offloaded": (101, FOUR[:2] + b"\0\0" + FOUR[4:]),
    "options": (101, b"\x46\0\0\x24" + FOUR[4:20] + b"\1\1\1\1" + FOUR[20:]),
    "authenticated": (101, ip(b"\x11\2" + bytes(14) + udp(b"four"), 51)),
}
MIXED = b"".join(
    [
        section("<"),
        interface("<", 101),
        interface("<", 1, resolution=9, offset_seconds=START_SECONDS),
        enhanced("<", 1, 5, ethernet(FOUR)),
        block("<", 0xBAD, "I", 32473, tail=b"a custom block"),
        enhanced("<", 0, START_SECONDS * 10**6 + 7, SIX),
        section(">"),
        interface(">", 228, resolution=0x80 | 10),
        enhanced(">", 0, START_SECONDS * 1024 + 256, FOUR),
        block(">", 2, "HHIIII", 0, 0, 0, 512, len(FOUR), len(FOUR), tail=FOUR),
        block(">", 3, "I", len(FOUR), tail=FOUR),
    ]
)


def read(capture):
    """Return each packet's time, connection and payload, and the faults."""
    parts = list(read_packets(io.BytesIO(capture), "test"))
    packets = [
        (
            int(row["time_ns"]),
            Connection.of(row.item()),
            part.data[row["payload_start"] : row["payload_end"]].tobytes(),
        )
        for part in parts
        for row in part.rows
    ]
    return packets, [fault for part in parts for fault in part.faults]


def fields(tool, capture, *names, options=""):
    command = f"tshark -n -r - -T fields -E occurrence=l {options} -e {' -e '.join(names)}"
    return [line.split("\t") for line in tool(command, capture).decode().splitlines()]


@pytest.fixture(scope="module")
def public(public_data):
    paths = sorted((public_data / "scan/captures").glob("*.pcap*"))
    assert paths
    return paths


def test_only_captures_are_captures(memo, rng):
    assert all(map(is_capture, [pcap([]), pcap([], order=">", is_nano=True), MIXED]))
    heads = [b"", memo, pcap([])[:20], pcap([])[:4] + memo, b"\n\r\r\n" + memo]
    assert not any(map(is_capture, heads + [rng.randbytes(24) for _ in range(1000)]))
    with pytest.raises(InputError, match="test: is not a pcap"):
        read(memo)


def test_recognising_a_capture_needs_no_numba():
    code = "import sys, bitsleuth.readers.captures as c; c.is_capture; exit('numba' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("is_nano", [False, True])
def test_byte_orders_and_resolutions(order, is_nano):
    packets, faults = read(pcap([FOUR, SIX], order=order, is_nano=is_nano))
    assert packets[1] == (START_SECONDS * 10**9 + 10**6, ("udp", V6[0], 5000, V6[1], 6000), b"six")
    assert (len(packets), faults) == (2, [])


@pytest.mark.parametrize("name", FRAMES)
def test_links_and_tunnels(name):
    link, frame = FRAMES[name]
    ((_, connection, payload),), faults = read(pcap([frame], link))
    assert (str(connection), payload, faults) == (
        "udp 192.0.2.1:5000 > 192.0.2.2:6000",
        b"four",
        [],
    )


def test_tshark_reads_those_frames_alike(tool):
    blocks = [
        interface("<", link) + enhanced("<", number, 0, frame)
        for number, (link, frame) in enumerate(FRAMES.values())
    ]
    read_by_tshark = fields(tool, section("<") + b"".join(blocks), "ip.src", "udp.payload")
    assert read_by_tshark == [["192.0.2.1", b"four".hex()]] * len(FRAMES)


def test_ipv6_extension_headers():
    chain = b"\x2b\0" + bytes(6) + b"\x2c\1" + bytes(14) + b"\x3c" + bytes(7) + b"\x11" + bytes(7)
    assert read(pcap([ip(chain + udp(b"six"), 0, *V6)])) == read(pcap([SIX]))


def test_pcapng_sections_interfaces_and_blocks(tool):
    packets, faults = read(MIXED)
    assert [payload for *_, payload in packets] == [b"four", b"six", b"four", b"four", b"four"]
    times_ns = [START_SECONDS * 10**9 + ns for ns in (5, 7000, 250_000_000)] + [500_000_000] * 2
    assert ([time_ns for time_ns, *_ in packets], faults) == (times_ns, [])
    stamps = fields(tool, MIXED, "frame.time_epoch")
    assert [int(each.replace(".", "")) for (each,) in stamps if each] == times_ns[:4]


@pytest.mark.parametrize("capture", [MIXED, pcap([FOUR, SIX, FOUR])], ids=["pcapng", "pcap"])
def test_any_buffer_size_and_truncation_at_every_byte(capture, monkeypatch):
    whole, _ = read(capture)
    clean = []
    for size in range(24, len(capture)):
        packets, faults = read(capture[:size])
        assert packets == whole[: len(packets)]
        assert all("truncated" in fault for fault in faults)
        clean += [] if faults else [size]
    assert len(clean) == (10 if capture is MIXED else 3)
    for size in (1, 7, 50):
        monkeypatch.setattr(records, "BUFFER_BYTES", size)
        monkeypatch.setattr(records, "FRAMES_AT_ONCE", 1)
        assert read(capture) == (whole, [])


def test_what_cannot_be_read_is_a_fault_and_arp_is_not():
    assert "link type that cannot be read (127)" in read(pcap([FOUR], 127))[1][0]
    assert "1 packet with broken" in read(pcap([b"\x41" + FOUR[1:]]))[1][0]
    assert "1 packet with broken or cut" in read(pcap([Sender().syn()], snap_bytes=30))[1][0]
    assert read(pcap([ethernet(bytes(28), 0x0806)], 1)) == ([], [])
    packets, faults = read(pcap([FOUR]) + struct.pack("<IIII", 0, 0, 2**31, 2**31))
    assert (len(packets), faults) == (1, ["is damaged at byte 72, and was read only that far"])


def test_what_precedes_a_failure_to_read_is_kept(rng):
    packed = gzip.compress(pcap(ip(udp(rng.randbytes(999)), 17) for _ in range(100)))
    stream = Content(io.BytesIO(packed[: len(packed) // 2]), "test").unpacked()
    *parts, last = read_packets(stream, "test")
    assert 45 < sum(len(part.rows) for part in parts) < 51
    assert last.faults == ("was read only in part: its compressed stream is damaged or cut short",)


def test_damaged_captures_stay_in_bounds(rng):
    captures = [MIXED] * 9 + [pcap([frame], link) for link, frame in FRAMES.values()]
    for _ in range(3000):
        damaged = bytearray(rng.choice(captures))
        for _ in range(rng.randint(1, 4)):
            damaged[rng.randrange(24, len(damaged))] = rng.choice([0, 255, rng.randrange(256)])
        for part in read_packets(io.BytesIO(damaged), "test"):
            names = ("ip_payload_start", "payload_start", "payload_end")
            for places in part.rows[list(names)].tolist():
                assert (np.diff([0, *places, len(part.data)]) >= 0).all()


def test_public_captures_agree_with_dpkt(public):
    dpkt = pytest.importorskip("dpkt")
    links = {0: dpkt.loopback.Loopback, 1: dpkt.ethernet.Ethernet, 113: dpkt.sll.SLL}
    links[276] = dpkt.sll2.SLL2
    for path in public:
        name, capture = path.name, path.read_bytes()
        reader = dpkt.pcap.UniversalReader(io.BytesIO(capture))
        layers = [links[reader.datalink()](frame).data for _, frame in reader]
        layers = [each for each in layers if isinstance(each, dpkt.ip.IP | dpkt.ip6.IP6)]
        packets, faults = read(capture)
        assert (len(packets), faults) == (len(layers), []), name
        for (_, connection, payload), layer in zip(packets, layers, strict=True):
            if isinstance(inner := layer.data, dpkt.tcp.TCP | dpkt.udp.UDP):
                assert connection[2::2] == (inner.sport, inner.dport), name
                assert payload == bytes(inner.data), name


def test_public_captures_are_reassembled_as_tshark_does(public, tool):
    merged = tool(f"mergecap -a -w - {' '.join(map(str, public))}", b"")
    reassembler, ours, datagrams = Reassembler(), defaultdict(bytes), []
    for batch in reassembler.batches(read_packets(io.BytesIO(merged), "merged")):
        for run, origin in zip(batch.runs, batch.origins, strict=True):
            data = batch.data[run["fresh"] : run["end"]].tobytes()
            if origin["part"] == Part.TCP:
                ours[run["stream"]] += data
            elif origin["part"] == Part.UDP:
                datagrams.append(data.hex())
    assert not reassembler.faults

    follows = " ".join(f"-z follow,tcp,raw,{number}" for number in range(len(ours) + 20))
    command = f"tshark -n -r - -T fields -e udp.payload {follows}"
    payloads, *followed = tool(command, merged).decode().split("Follow: tcp,raw")
    assert datagrams == [line for line in payloads.split() if "=" not in line]
    theirs = []
    for text in followed:
        lines = [line for line in text.splitlines() if ":" not in line and "=" not in line]
        theirs.append("".join(line for line in lines if line.startswith("\t")))
        theirs.append("".join(line for line in lines if not line.startswith("\t")))
    assert sorted(ours.values()) == sorted(filter(None, map(bytes.fromhex, theirs)))
