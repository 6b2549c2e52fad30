"""What each target starts from: the examples, the test samples, and inputs built here."""

import base64
import bz2
import gzip
import io
import json
import lzma
import random
import urllib.parse
import zlib
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import zstandard

from benchmarks import planting, traffic
from examples.make_connections import conn_log
from fuzz.tampering import EDIT

ROOT = Path(__file__).parent.parent
SAMPLES = ROOT / "tests/samples"
TEXT = b"a needle, a THREAD, abc..xyz and The quick brown fox jumps over the lazy dog " * 2
SIGNATURES = b"""name = "needle"
loud = 'thread' nocase
gap = 61 62 63 {1-4} 78 79 7a
choice = 0x6e, 0x65 (65|66 6?) !(00|01) * 64 6f 67
zeros = 00:00:00:00:00:00:00:00:00:00:00:00:00:00:00:00:00:00:00:00:00:00:00:00
"""
NDB = b"""Plain:0:*:6e6565646c65
Near:0:2,16:6e65??646c{-9}(54|74)4852:51:255
Last:0:EOF-20:(B)6c61[1-4]20
Entry:6:EP+0,64:3131{200-}(L)3131(W)
Section:1:SE0:4d5a*5045
Mach:9:SL+0:0000??00
"""


def _files(*folders: Path) -> Iterator[bytes]:
    for folder in folders:
        yield from (path.read_bytes() for path in sorted(folder.iterdir()) if path.suffix != ".npz")


def layers() -> Iterator[bytes]:
    """Each encoding and compressor."""
    yield from _files(ROOT / "examples/files")
    yield (ROOT / "examples/cryptogram.txt").read_bytes()
    packers = (gzip.compress, bz2.compress, lzma.compress, zlib.compress, zstandard.compress)
    encoders = (base64.b64encode, base64.b32encode, base64.b85encode, base64.a85encode)
    yield from (wrap(TEXT) for wrap in (*packers, *encoders))
    yield from (zlib.compress(TEXT)[2:-4], lzma.compress(TEXT, lzma.FORMAT_ALONE))
    for spelling in ("{:02x}", "0x{:02X}, ", "{} ", "{:08b} ", "\\x{:02x}", "&#{};", "\\u{:04x}"):
        yield "".join(map(spelling.format, TEXT[:40])).encode()
    yield from (urllib.parse.quote(TEXT).encode(), TEXT.hex().encode("utf-16"))
    yield b"00000000  61 62 61 62  |abab|\n*\n00000040  63 64 0a  |cd.|\n00000043\n"
    yield b"data:text/plain;base64," + base64.b64encode(TEXT)
    yield b"... --- ... / - .... . / -.- . -.--"


def containers() -> Iterator[bytes]:
    """What real tools wrote, and the headers of executables."""
    yield from _files(SAMPLES, ROOT / "examples/files")
    for build, is_wide in product((planting.pe, planting.elf, planting.mach_o), (False, True)):
        head, tail = build(range(1024, 2048, 512), 1100, is_wide)
        yield head.ljust(2048, b"1") + tail


def signatures() -> Iterator[bytes]:
    """A byte that sets `near`, then each line alone, and whole files."""
    lines = (SIGNATURES + NDB).splitlines()
    sheet = b'Title,\r\n"Name","Hex"\r\n"a","4d 5a"\r\n"b","""text"" nocase"\r\n'
    for text in (*lines, SIGNATURES, NDB, gzip.compress(NDB), sheet):
        yield from (b"\0" + text, b"\1" + text)


def captures() -> Iterator[bytes]:
    """Each file format, link and way to split or encode a stream."""
    rng, client = random.Random(0), traffic.Sender()
    datagram = traffic.ip(traffic.udp(TEXT), 17)
    six = traffic.Sender("2001:db8::1", "2001:db8::2")
    body = traffic.response(gzip.compress(TEXT), "Content-Encoding: gzip", chunk_bytes=40)
    sized = traffic.response(zlib.compress(TEXT), "Content-Encoding: deflate")
    vxlan = traffic.udp(b"\x08" + bytes(7) + traffic.ethernet(datagram), destination_port=4789)
    tunnels = [(datagram, 4), (b"\0\0\x08\0" + datagram, 47), (vxlan, 17), (b"\x08" + TEXT, 1)]
    for packets in (
        rng.sample(client.whole(TEXT, 40), 6),
        [*client.whole(TEXT[:30], 9), client.send(4, b"other"), client.send(900, TEXT[:9])],
        [*client.whole(b"GET / HTTP/1.1\r\n\r\n"), *client.reply().whole(body + sized, 150)],
        [*traffic.fragments(datagram, 64)[::-1], *traffic.fragments(six.send(0, TEXT), 96)],
        [traffic.ip(*each) for each in tunnels],
    ):
        yield traffic.pcap(packets)
    frames = [
        traffic.ethernet(datagram),
        traffic.ethernet(b"\0\1\x86\xdd" + six.syn(), 0x8100),
        traffic.ethernet(b"\0\0\1\0" + datagram, 0x8847),
    ]
    yield traffic.pcap(frames, 1, ">", is_nano=True, snap_bytes=70)
    yield gzip.compress(traffic.pcap([bytes(14) + b"\x08\0" + datagram], 113))
    for order in "<>":
        blocks = [traffic.enhanced(order, 0, 2**50, frame) for frame in frames]
        simple = traffic.block(order, 3, "I", len(frames[0]), tail=frames[0])
        yield b"".join([traffic.section(order), traffic.interface(order, 1), *blocks, simple])


def tables() -> Iterator[bytes]:
    """Tables of features, and streams of bits."""
    rows = "".join(f"{n % 5}.5,{n * n % 7},{'ab'[n % 2]}\n" for n in range(24))
    sheet = ("Title,,\n\nx,y,label\n" + rows).replace(",", ";").replace(".", ",")
    yield from (f"x,y,label\n{rows}".encode(), sheet.encode("utf-16"), rows.encode())
    yield from (TEXT[:40].hex(" ").encode(), b"0x1f, 0x8b\r\n" * 5, b"0110 1001\n" * 8)


def logs() -> Iterator[bytes]:
    """A few rows in each layout."""
    import pyarrow as pa
    from pyarrow import parquet

    zeek = conn_log(0, 4, labelled=True)
    names = next(line for line in zeek.splitlines() if line.startswith("#fields")).split()[1:]
    cells = [line.split("\t") for line in zeek.splitlines() if not line.startswith("#")]
    records = [dict(zip(names, row, strict=True)) for row in cells]
    moment, stream = "2024-01-02T03:04:05.000006+0100", io.BytesIO()
    flow = {f"{size}_to{side}": 70 for size in ("pkts", "bytes") for side in ("server", "client")}
    event = {"timestamp": moment, "event_type": "flow", "src_ip": "10.0.0.1", "src_port": 5}
    event |= {"dest_ip": "::1", "dest_port": 80, "proto": "TCP", "tcp": {"tcp_flags_ts": "1b"}}
    event |= {"flow": flow | {"start": moment, "end": moment}}
    parquet.write_table(pa.table({"x": [1.5, None], "label": ["a", "b"]}), stream)
    texts = (
        zeek,
        "\n".join(map(json.dumps, records)),
        f"{json.dumps(event)}\n" * 2,
        "StartTime,Dur,Proto,SrcAddr,Sport,DstAddr,Dport,State,TotPkts,TotBytes,SrcBytes\n"
        + "2024/01/02 03:04:05.6,0.5,tcp,10.0.0.1,5,10.0.0.2,0x50,FSPA_FSPA,4,900,90\n" * 2,
        f"0,tcp,http,SF{',1' * 37},normal.\n" * 2,
    )
    yield from (*map(str.encode, texts), gzip.compress(zeek.encode()), stream.getvalue(), *tables())


def edits() -> Iterator[bytes]:
    """Bytes that choose a model or a seed, and one change to it."""
    rng = random.Random(0)
    return (rng.randbytes(1 + EDIT.size) for _ in range(200))
