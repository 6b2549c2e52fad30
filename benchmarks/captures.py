"""Speed and memory of scanning captures."""

import gzip
import io
import os
import random
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import traffic
from benchmarks.speed import peak_megabytes
from benchmarks.tables import print_table
from benchmarks.traffic import ACK, FIN, SYN, Sender, interleaved
from bitsleuth.scan import Scanner
from bitsleuth.scan.captures import scan_capture

_PACKETS = 1_000_000
_REQUEST = (
    b"GET /index.html HTTP/1.1\r\nHost: example.com\r\nUser-Agent: Mozilla/5.0 (X11; Linux x86_64)"
    b"\r\nAccept: text/html,application/xhtml+xml\r\nAccept-Encoding: gzip, deflate\r\n\r\n"
)
# In an Ethernet frame, the first two bytes of each IPv4 address.
_ADDRESS_PLACES = (26, 30)

Payload = Callable[[int], bytes]
Traffic = Callable[[random.Random, Payload], list[bytes]]


def _flows(n_flows: int, n_segments: int, size: int, reach: int = 0, ends: bool = True) -> Traffic:
    def make(rng: random.Random, payload: Payload) -> list[bytes]:
        senders = [Sender(source_port=n + 1, initial=rng.getrandbits(32)) for n in range(n_flows)]
        lists = [each.whole(payload(n_segments * size), size) for each in senders]
        packets = interleaved(rng, lists if ends else [each[:-1] for each in lists])
        if reach:
            packets += rng.sample(packets[len(packets) // 9 :], len(packets) // 20)
            turns = sorted(range(len(packets)), key=lambda turn: turn + rng.uniform(0, reach))
            packets = [packets[turn] for turn in turns]
        return packets

    return make


def _web(encode: Callable[[bytes], bytes]) -> Traffic:
    def make(rng: random.Random, payload: Payload) -> list[bytes]:
        packets: list[bytes] = []
        for port in range(1, 3000):
            client, answer = Sender(source_port=port), encode(payload(1000))
            server = client.reply()
            packets += client.syn(), server.syn(SYN | ACK), client.send(0), client.send(0, _REQUEST)
            packets += server.send(0), server.send(0, answer)
            packets.append(client.send(len(_REQUEST), flags=FIN | ACK))
            packets += server.send(len(answer), flags=FIN | ACK), client.send(len(_REQUEST) + 1)
        return packets

    return make


def _datagrams(size: int) -> Traffic:
    def make(rng: random.Random, payload: Payload) -> list[bytes]:
        whole = [traffic.ip(traffic.udp(payload(size)), 17) for _ in range(8000)]
        return [cut for n, each in enumerate(whole) for cut in traffic.fragments(each, 1480, n)]

    return make


TRAFFIC = {
    "100 downloads, full segments": _flows(100, 200, 1460),
    "100 downloads, reordered and resent": _flows(100, 200, 1460, 300),
    "1,000 streams, 100 B segments": _flows(1000, 50, 100),
    "50,000 streams at once": _flows(50_000, 4, 300),
    "streams that never close": _flows(10_000, 2, 300, ends=False),
    "short HTTP connections": _web(traffic.response),
    "short HTTP, chunked": _web(lambda body: traffic.response(body, chunk_bytes=300)),
    "short HTTP, gzip": _web(
        lambda body: traffic.response(gzip.compress(body + bytes(2000)), "Content-Encoding: gzip")
    ),
    "UDP, 100 B": _datagrams(100),
    "UDP in two fragments": _datagrams(2000),
}


class Replay(io.RawIOBase):
    """A capture that repeats some packets, each time between other hosts, and is never stored."""

    def __init__(self, packets: list[bytes], n_packets: int) -> None:
        frames = list(map(traffic.ethernet, packets))
        capture = traffic.pcap(frames, 1)
        self.n_rounds = -(-n_packets // len(frames))
        self.n_packets = self.n_rounds * len(frames)
        self.size_bytes = self.n_rounds * (len(capture) - 24)
        self._records = np.frombuffer(bytearray(capture[24:]), np.uint8)
        starts = np.cumsum([0] + [16 + len(frame) for frame in frames[:-1]]) + 16
        self._places = np.add.outer(starts, _ADDRESS_PLACES).ravel()
        self._rest, self._round = memoryview(capture[:24]), 0

    def seekable(self) -> bool:
        """Pass for a file, which never pauses."""
        return True

    def readinto(self, buffer: Any) -> int:
        """Fill `buffer` from the current round."""
        if not len(self._rest) and self._round < self.n_rounds:
            self._round += 1
            self._records[self._places], self._records[self._places + 1] = divmod(self._round, 256)
            self._rest = self._records.data
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size


def _setting(rng: random.Random, name: str) -> tuple[list[bytes], list[bytes]]:
    """Return 1,000 signatures, and packets in which about one is planted in each 100 kB."""
    patterns = [rng.randbytes(rng.randint(16, 200)) for _ in range(1000)]

    def payload(size: int) -> bytes:
        data = bytearray(rng.randbytes(size))
        for _ in range(int(size / 100_000 + rng.random())):
            pattern = rng.choice(patterns)
            at = rng.randint(0, max(size - len(pattern), 0))
            data[at : at + len(pattern)] = pattern
        return bytes(data[:size])

    return patterns, TRAFFIC[name](rng, payload)


def _scan(scanner: Scanner, replay: Any) -> int:
    n_matches = 0
    for found in scan_capture(scanner, replay, "replay"):
        n_matches += len(found.connections)
        assert not found.faults, found.faults
    return n_matches


def _peer_rate(patterns: list[bytes], packets: list[bytes]) -> float:
    """Return the packets a second of dpkt and Hyperscan, packet by packet with no reassembly."""
    import dpkt  # type: ignore[import-untyped, unused-ignore]
    import hyperscan

    database = hyperscan.Database()
    database.compile([b"".join(rb"\x%02x" % byte for byte in each) for each in patterns])
    capture = io.BytesIO(traffic.pcap(map(traffic.ethernet, packets[:20_000]), 1))
    start, n_packets = time.process_time(), 0
    for _, frame in dpkt.pcap.Reader(capture):
        transport = dpkt.ethernet.Ethernet(frame).data.data
        database.scan(getattr(transport, "data", transport), lambda *_: None)
        n_packets += 1
    return n_packets / (time.process_time() - start)


def _speeds(rng: random.Random) -> Iterator[list[object]]:
    for name in TRAFFIC:
        patterns, packets = _setting(rng, name)
        scanner = Scanner.from_patterns(patterns, jobs=1)
        _scan(scanner, Replay(packets, _PACKETS // 10))
        replay = Replay(packets, _PACKETS)
        start = time.process_time()
        n_matches = _scan(scanner, replay)
        seconds = time.process_time() - start
        yield [
            name,
            f"{n_matches:,}",
            f"{replay.n_packets / seconds / 1e6:.2f}",
            f"{replay.size_bytes / seconds / 1e6:,.0f}",
            f"{_peer_rate(patterns, packets) / 1e6:.2f}",
        ]


def capture_speed(rng: random.Random, data: Path, trials: int) -> None:
    """A million packets of each kind through the whole scan, on one thread, by CPU time."""
    header = ["Traffic", "Matches", "Million packets/s", "MB/s", "dpkt with Hyperscan"]
    print_table(header, _speeds(rng))


def _peak(name: str, n_packets: int, folder: Path) -> float:
    patterns, _ = _setting(random.Random(0), name)
    lines = (f"s{number}:0:*:{each.hex()}\n" for number, each in enumerate(patterns))
    (folder / "set.ndb").write_text("".join(lines))
    writer = shlex.join([sys.executable, "-m", "benchmarks.captures", name, str(n_packets)])
    scan = shlex.join([sys.executable, "-m", "bitsleuth", "scan", "-s", f"{folder}/set.ndb", "-"])
    # The writer is started apart, so that its memory is not counted.
    os.mkfifo(pipe := folder / f"{name}.pipe")
    with subprocess.Popen(f"{writer} > {shlex.quote(str(pipe))}", shell=True) as writing:
        peak = peak_megabytes(["sh", "-c", f"{scan} < {shlex.quote(str(pipe))}"])
    assert writing.returncode == 0, "the scan stopped early"
    return peak


def capture_memory(rng: random.Random, data: Path, trials: int) -> None:
    """The command's peak memory, on all cores, with piped captures that fill every table."""
    runs = {
        "100 downloads, full segments": 7_000_000,
        "streams that never close": 6_000_000,
        "short HTTP, gzip": 6_000_000,
        "UDP in two fragments": 2_000_000,
    }
    with tempfile.TemporaryDirectory() as folder:
        rows = ([name, f"{n:,}", f"{_peak(name, n, Path(folder)):.0f}"] for name, n in runs.items())
        print_table(["Traffic", "Packets", "Peak MB"], rows)


if __name__ == "__main__":
    _, one_round = _setting(random.Random(0), sys.argv[1])
    shutil.copyfileobj(Replay(one_round, int(sys.argv[2])), sys.stdout.buffer)
