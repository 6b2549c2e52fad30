"""Writing packets and captures, for tests and benchmarks. Checksums are left at zero."""

import ipaddress
import random
import struct
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache

FIN, SYN, RST, ACK = 1, 2, 4, 16
START_SECONDS = 1_700_000_000


@cache
def _packed(address: str) -> bytes:
    return ipaddress.ip_address(address).packed


def ip(
    payload: bytes,
    protocol: int,
    source: str = "192.0.2.1",
    destination: str = "192.0.2.2",
    fragment: tuple[int, int, bool] | None = None,
) -> bytes:
    """Return an IPv4 or IPv6 packet. `fragment` is its ID, its offset and whether more follow."""
    addresses = _packed(source) + _packed(destination)
    identity, offset, has_more = fragment or (0, 0, False)
    if len(addresses) == 8:
        fields = (0x45, 20 + len(payload), identity, has_more << 13 | offset // 8, 64, protocol)
        return struct.pack(">BxHHHBB2x", *fields) + addresses + payload
    if fragment:
        payload = struct.pack(">BxHI", protocol, offset | has_more, identity) + payload
        protocol = 44
    return struct.pack(">IHBB", 6 << 28, len(payload), protocol, 64) + addresses + payload


def udp(payload: bytes, source_port: int = 5000, destination_port: int = 6000) -> bytes:
    """Return a UDP header and `payload`."""
    return struct.pack(">HHH2x", source_port, destination_port, 8 + len(payload)) + payload


def fragments(packet: bytes, size: int, identity: int = 7) -> list[bytes]:
    """Cut a packet from `ip` into fragments of `size` bytes, a multiple of 8."""
    is_4 = packet[0] >> 4 == 4
    protocol, payload = (packet[9], packet[20:]) if is_4 else (packet[6], packet[40:])
    ends = (packet[12:16], packet[16:20]) if is_4 else (packet[8:24], packet[24:40])
    source, destination = (str(ipaddress.ip_address(end)) for end in ends)
    places = [(identity, at, at + size < len(payload)) for at in range(0, len(payload), size)]
    return [ip(payload[at[1] : at[1] + size], protocol, source, destination, at) for at in places]


@dataclass(frozen=True)
class Sender:
    """One direction of a TCP connection."""

    source: str = "192.0.2.1"
    destination: str = "192.0.2.2"
    source_port: int = 40000
    destination_port: int = 80
    initial: int = 1000

    def send(self, offset: int, payload: bytes = b"", flags: int = ACK) -> bytes:
        """Return the packet with `payload` at `offset` in the stream."""
        sequence = (self.initial + 1 + offset) % 2**32
        fields = (self.source_port, self.destination_port, sequence, 0x50, flags, 65535)
        header = struct.pack(">HHI4xBBH4x", *fields)
        return ip(header + payload, 6, self.source, self.destination)

    def syn(self, flags: int = SYN) -> bytes:
        """Return the opening packet."""
        return self.send(-1, flags=flags)

    def segments(self, data: bytes, size: int = 1460) -> list[bytes]:
        """Return `data` in segments."""
        return [self.send(at, data[at : at + size]) for at in range(0, len(data), size)]

    def whole(self, data: bytes, size: int = 1460) -> list[bytes]:
        """Return the SYN, the segments and the FIN."""
        return [self.syn(), *self.segments(data, size), self.send(len(data), flags=FIN | ACK)]

    def reply(self, initial: int = 900_000) -> "Sender":
        """Return the other direction."""
        ports = self.destination_port, self.source_port
        return Sender(self.destination, self.source, *ports, initial)


def interleaved(rng: random.Random, lists: Iterable[Sequence[bytes]]) -> list[bytes]:
    """Mix lists of packets at random, keeping the order within each."""
    turns = [each for packets in lists for each in [iter(packets)] * len(packets)]
    rng.shuffle(turns)
    return [next(each) for each in turns]


def response(body: bytes, *fields: str, chunk_bytes: int = 0) -> bytes:
    """Return an HTTP response, chunked if `chunk_bytes` is given."""
    fields += ("Transfer-Encoding: chunked" if chunk_bytes else f"Content-Length: {len(body)}",)
    if chunk_bytes:
        chunks = [body[at : at + chunk_bytes] for at in range(0, len(body), chunk_bytes)]
        body = b"".join(b"%x\r\n%s\r\n" % (len(chunk), chunk) for chunk in [*chunks, b""])
    return "\r\n".join(["HTTP/1.1 200 OK", *fields, "", ""]).encode() + body


def ethernet(packet: bytes, ether_type: int | None = None) -> bytes:
    """Return a frame, padded to the least size."""
    ether_type = ether_type or (0x0800 if packet[0] >> 4 == 4 else 0x86DD)
    return (b"\x02" * 12 + ether_type.to_bytes(2) + packet).ljust(60, b"\0")


def pcap(
    frames: Iterable[bytes],
    link: int = 101,
    order: str = "<",
    is_nano: bool = False,
    snap_bytes: int = 1 << 18,
) -> bytes:
    """Return a capture, by default of bare IP, whose frames are a millisecond apart."""
    magic, tick = (0xA1B23C4D, 10**6) if is_nano else (0xA1B2C3D4, 1000)
    parts = [struct.pack(order + "IHH8xII", magic, 2, 4, snap_bytes, link)]
    record = struct.Struct(order + "IIII")
    for number, frame in enumerate(frames):
        kept, time = frame[:snap_bytes], (START_SECONDS + number // 1000, number % 1000 * tick)
        parts += record.pack(*time, len(kept), len(frame)), kept
    return b"".join(parts)


def block(order: str, kind: int, layout: str, *fields: int, tail: bytes = b"") -> bytes:
    """Return a pcapng block of packed `fields` and then `tail`."""
    body = struct.pack(order + layout, *fields) + tail + bytes(-len(tail) % 4)
    length = struct.pack(order + "I", len(body) + 12)
    return struct.pack(order + "I", kind) + length + body + length


def section(order: str) -> bytes:
    """Return a pcapng section header."""
    return block(order, 0x0A0D0D0A, "IHHq", 0x1A2B3C4D, 1, 0, -1)


def interface(order: str, link: int, resolution: int = 6, offset_seconds: int = 0) -> bytes:
    """Return a pcapng interface description."""
    options = (9, 1, resolution, 14, 8, offset_seconds, 0)
    return block(order, 1, "H2xI" + "HHB3x" + "HHq" + "I", link, 0, *options)


def enhanced(order: str, number: int, ticks: int, frame: bytes) -> bytes:
    """Return a pcapng packet block for interface `number`."""
    sizes = len(frame), len(frame)
    return block(order, 6, "IIIII", number, *divmod(ticks, 2**32), *sizes, tail=frame)
