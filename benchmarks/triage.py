"""Time, memory and error rates of triage."""

import json
import random
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from pydoc_data.topics import topics

from benchmarks import traffic
from benchmarks.captures import TRAFFIC, Replay
from benchmarks.speed import peak_megabytes
from benchmarks.tables import print_table
from benchmarks.traffic import Sender
from bitsleuth.readers.files import Source
from bitsleuth.triage import triage
from examples.make_capture import SIGNATURES, exchange, keyed, ordinary, request, tls

_CAPTURE_BYTES = 10**9
_PROSE = " ".join(" ".join(topics.values()).split()).encode("ascii", "ignore")


def _text(rng: random.Random, size: int) -> bytes:
    start = rng.randrange(len(_PROSE) - size)
    return _PROSE[start : start + size]


def _office(rng: random.Random) -> list[bytes]:
    """Many short conversations, and a few long ones that carry most of the bytes."""
    conversations = list(ordinary(rng, 6000, _text(rng, 20_000)))
    for port in range(1, 100):
        sender = Sender(source_port=port, destination_port=443)
        conversations.append(exchange(sender, tls(rng, 500), tls(rng, 90, *[16_384] * 20)))
    return traffic.interleaved(rng, conversations)


def write_capture(rng: random.Random, name: str, path: Path, size_bytes: int) -> int:
    """Write some traffic and then one keyed stream with a signature. Return the packets."""
    packets = _office(rng) if name == "office" else TRAFFIC[name](rng, rng.randbytes)
    round_bytes = sum(len(traffic.ethernet(packet)) + 16 for packet in packets)
    replay = Replay(packets, len(packets) * -(-size_bytes // round_bytes))
    hidden = keyed(_text(rng, 50_000) + SIGNATURES["Example.Beacon"], rng.randbytes(7))
    frames = map(traffic.ethernet, Sender("10.9.9.9", "198.51.100.7", 999, 443).whole(hidden))
    piece = bytearray(1 << 22)
    with path.open("wb") as out:
        while size := replay.readinto(piece):
            out.write(piece[:size])
        out.write(traffic.pcap(frames, 1)[24:])
    return replay.n_packets


def _speed_row(rng: random.Random, name: str, folder: Path) -> list[object]:
    capture, signatures = folder / "capture.pcap", folder / "signatures.ndb"
    patterns = [*SIGNATURES.values(), *(rng.randbytes(rng.randint(16, 200)) for _ in range(1000))]
    signatures.write_text("".join(f"S{n}:0:*:{each.hex()}\n" for n, each in enumerate(patterns)))
    n_packets = write_capture(rng, name, capture, _CAPTURE_BYTES)
    command = [sys.executable, "-m", "bitsleuth", "triage", "-s", str(signatures), "--json"]
    subprocess.run([*command, "examples/office.pcap"], capture_output=True, check=False)
    command += [str(capture), "--html", str(folder / "report.html")]
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    megabytes = peak_megabytes(["sh", "-c", '"$@" > "$0"; test $? = 1', folder / "out", *command])
    seconds, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    first, *_, summary = map(json.loads, (folder / "out").read_text().splitlines())
    assert first["kind"] == "hidden-signature", first
    counts = n_packets, summary["totals"]["connections"], summary["totals"]["streams"]
    cpu_seconds = sum(after[:2]) - sum(before[:2])
    return [
        name,
        *(f"{n:,}" for n in counts),
        f"{seconds:.1f}",
        f"{cpu_seconds:.1f}",
        f"{megabytes:.0f}",
    ]


def _speed_table(rng: random.Random, *names: str) -> None:
    header = ["Traffic", "Packets", "Connections", "Streams", "Seconds", "CPU seconds", "Peak MB"]
    with tempfile.TemporaryDirectory() as folder:
        print_table(header, (_speed_row(rng, name, Path(folder)) for name in names))


def triage_speed(rng: random.Random, data: Path, trials: int) -> None:
    """The whole command on 1 GB captures, with 1,000 signatures, novelty and a page."""
    _speed_table(rng, "office", "short HTTP, gzip", "UDP, 100 B")


def triage_crowds(rng: random.Random, data: Path, trials: int) -> None:
    """The same, on captures that fill every table of open streams."""
    _speed_table(rng, "50,000 streams at once", "streams that never close")


def _planted(rng: random.Random, size: int, port: int) -> list[bytes]:
    """Return keyed text as a TCP stream, an HTTP body or a datagram."""
    secret = keyed(_text(rng, size), rng.randbytes(rng.randint(1, min(size // 16, 32))))
    sender = Sender("10.9.9.9", "198.51.100.7", port, 443)
    if port % 3 == 2:
        return [traffic.ip(traffic.udp(secret, port, 53), 17, "10.9.9.9")]
    return sender.whole(request("POST /", secret) if port % 3 else secret)


def _accuracy_rows(rng: random.Random, trials: int) -> Iterator[list[object]]:
    noise = [
        traffic.ip(traffic.udp(rng.randbytes(rng.randint(16, 600))), 17) for _ in range(50_000)
    ]
    noise += (packet for each in ordinary(rng, 5000, _text(rng, 5000)) for packet in each)
    for size in (64, 256, 1024, 8192):
        n_planted = max(trials // 5, 1)
        planted = [packet for port in range(n_planted) for packet in _planted(rng, size, port + 1)]
        report = triage(Source("capture", content=traffic.pcap(noise + planted)))
        places = [each.connection or "" for each in report.findings if each.severity != "low"]
        n_found = sum("10.9.9.9" in each for each in places)
        streams = f"{report.totals['streams']:,}"
        yield [f"{size:,}", streams, f"{n_found} of {n_planted}", len(places) - n_found]


def triage_accuracy(rng: random.Random, data: Path, trials: int) -> None:
    """Text under random keys of 1 to 32 bytes, among random datagrams and ordinary traffic."""
    print_table(["Keyed bytes", "Streams", "Found", "False findings"], _accuracy_rows(rng, trials))
