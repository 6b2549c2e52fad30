"""An invented office capture, and signatures for it: python -m examples.make_capture examples"""

import base64
import gzip
import itertools
import random
import struct
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks import traffic
from benchmarks.traffic import ACK, FIN, SYN, Sender

SIGNATURES = {"Example.Beacon": b"BEACON/2.1 check-in", "Example.Marker": b"INTERNAL USE ONLY"}

_SECONDS = 300
_NAMES = ("example.com", "www.example.org", "mail.example.net", "static.example.com")


def keyed(data: bytes, key: bytes) -> bytes:
    """Return `data` under a repeating XOR key."""
    return bytes(byte ^ each for byte, each in zip(data, itertools.cycle(key), strict=False))


def exchange(client: Sender, request: bytes, answer: bytes) -> list[bytes]:
    """Return the packets of a whole TCP connection."""
    server = client.reply()
    return [
        *(client.syn(), server.syn(SYN | ACK)),
        *(*client.segments(request), *server.segments(answer)),
        *(client.send(len(request), flags=FIN | ACK), server.send(len(answer), flags=FIN | ACK)),
    ]


def tls(rng: random.Random, *sizes: int) -> bytes:
    """Return TLS records with random content: one of the handshake, and then data."""
    return b"".join(
        struct.pack(">BHH", 23 if place else 22, 0x303, size) + rng.randbytes(size)
        for place, size in enumerate(sizes)
    )


def request(line: str, body: bytes = b"") -> bytes:
    """Return an HTTP request."""
    fields = ["Host: example.com", "User-Agent: Mozilla/5.0", f"Content-Length: {len(body)}"]
    return "\r\n".join([f"{line} HTTP/1.1", *fields, "", ""]).encode() + body


def lookup(rng: random.Random, client: str, port: int) -> list[bytes]:
    """Return a DNS query and its answer."""
    labels = [bytes([len(each)]) + each.encode() for each in rng.choice(_NAMES).split(".")]
    question, number = b"".join(labels) + b"\0\0\1\0\1", rng.getrandbits(16)
    record = b"\xc0\x0c\0\1\0\1\0\0\1\x2c\0\4" + bytes([203, 0, 113, rng.randint(1, 9)])
    query = struct.pack(">6H", number, 0x100, 1, 0, 0, 0) + question
    answer = struct.pack(">6H", number, 0x8180, 1, 1, 0, 0) + question + record
    return [
        traffic.ip(traffic.udp(query, port, 53), 17, client, "10.0.0.2"),
        traffic.ip(traffic.udp(answer, 53, port), 17, "10.0.0.2", client),
    ]


def ordinary(rng: random.Random, n_conversations: int, page: bytes) -> Iterator[list[bytes]]:
    """Yield the packets of conversations in DNS, TLS and HTTP."""
    for port in range(20_000, 20_000 + n_conversations):
        client, server = f"10.0.1.{rng.randint(10, 30)}", f"203.0.113.{rng.randint(1, 9)}"
        service = rng.choices((53, 443, 80), (4, 4, 2))[0]
        sender = Sender(client, server, port, service, rng.getrandbits(32))
        if service == 53:
            yield lookup(rng, client, port)
        elif service == 443:
            sent, received = (rng.randint(60, most) for most in (200, 900))
            yield exchange(sender, tls(rng, 200, sent), tls(rng, 90, received))
        else:
            body = page[: rng.randint(200, len(page))]
            answer = traffic.response(gzip.compress(body, mtime=0), "Content-Encoding: gzip")
            yield exchange(sender, request("GET /news"), answer)


def _planted(memo: bytes) -> Iterator[list[bytes]]:
    report = SIGNATURES["Example.Beacon"] + (
        b" from the workstation in the accounts office. Nothing has changed since the last report, "
        b"and the next one will follow in five minutes unless the server asks for it sooner.\n"
    )
    yield exchange(
        Sender("10.0.1.17", "198.51.100.7", 40001, 443), keyed(report, b"\x9c\x41\xe7"), b""
    )
    upload = request("POST /upload", base64.b64encode(keyed(memo, b"s3cr3t!")))
    yield exchange(Sender("10.0.1.23", "198.51.100.9", 40002, 80), upload, traffic.response(b"ok"))
    marked = gzip.compress(memo + SIGNATURES["Example.Marker"], mtime=0)
    answer = traffic.response(marked, "Content-Encoding: gzip", chunk_bytes=100)
    yield exchange(Sender("10.0.1.12", "203.0.113.4", 40003, 80), request("GET /plans"), answer)


def capture(memo: bytes) -> bytes:
    """Return five minutes of traffic, with three conversations worth finding."""
    rng, timed = random.Random(1), []
    for packets in (*ordinary(rng, 60, memo), *_planted(memo)):
        seconds = rng.uniform(0, _SECONDS)
        for packet in packets:
            seconds += rng.uniform(0.001, 0.03)
            timed.append((seconds, traffic.ethernet(packet)))
    records = (
        struct.pack("<4I", traffic.START_SECONDS + int(at), int(at % 1 * 1e6), *[len(frame)] * 2)
        + frame
        for at, frame in sorted(timed)
    )
    return traffic.pcap([], link=1) + b"".join(records)


def main(folder: Path) -> None:
    """Write office.pcap and signatures.ndb."""
    (folder / "office.pcap").write_bytes(capture(Path(__file__).with_name("memo.txt").read_bytes()))
    lines = (f"{name}:0:*:{pattern.hex()}\n" for name, pattern in SIGNATURES.items())
    (folder / "signatures.ndb").write_text("".join(lines))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
