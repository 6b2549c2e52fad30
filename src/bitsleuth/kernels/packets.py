"""Reading the link, IP and transport headers of captured frames."""

from typing import Any

import numpy as np

from bitsleuth.core.arrays import Array, Bytes
from bitsleuth.kernels.compiler import leaf_kernel

# An address is a 128-bit number in two halves; one of IPv4 is all in the low half.
ENDS = [
    ("source_high", "u8"),
    ("source_low", "u8"),
    ("destination_high", "u8"),
    ("destination_low", "u8"),
    ("source_port", "u2"),
    ("destination_port", "u2"),
    ("version", "u1"),
    ("protocol", "u1"),
]
PACKET = np.dtype(
    [
        *ENDS,
        ("tcp_flags", "u1"),
        ("more_fragments", "u1"),
        ("time_ns", "i8"),
        ("sequence", "u4"),
        ("acknowledgement", "u4"),
        *[(name, "i4") for name in ("frame", "ip_bytes", "ip_payload_start")],
        *[(name, "i4") for name in ("payload_start", "payload_end", "cut_bytes")],
        ("fragment_id", "u4"),
        ("fragment_offset", "i4"),
    ],
    align=True,
)

ICMP, TCP, UDP, ICMP6 = 1, 6, 17, 58
FIN, SYN, RST, ACK = 1, 2, 4, 16
RAW_LINK = 101
# What became of a frame.
READ, NOT_IP, MALFORMED, UNKNOWN_LINK = range(4)

_IPV4, _IPV6, _ETHERNET, _PPP, _MPLS = 0x0800, 0x86DD, 0x6558, 0x880B, 0x8847
_NONE, _UNKNOWN = -1, -2
_MAX_TUNNELS = 8


@leaf_kernel
def _short(data: Bytes, at: int) -> Any:
    return np.int64(data[at]) << 8 | np.int64(data[at + 1])


@leaf_kernel
def _long(data: Bytes, at: int) -> Any:
    return _short(data, at) << 16 | _short(data, at + 2)


@leaf_kernel
def _open_link(data: Bytes, at: int, end: int, link: int) -> tuple[int, int]:
    """Return the EtherType of what a frame holds, and its place."""
    if link == 1:
        return _ETHERNET, at
    if link == 113:  # Linux cooked
        return (_short(data, at + 14) if at + 16 <= end else _NONE), at + 16
    if link == 276:  # Linux cooked, version 2
        return (_short(data, at) if at + 20 <= end else _NONE), at + 20
    if link in (0, 108):  # BSD loopback, in either byte order
        family = data[at] | data[at + 3] if at + 4 <= end else 0
        return (_IPV4 if family in (2, 24, 28, 30) else _NONE), at + 4
    if link in (12, 14, RAW_LINK, 228, 229):
        return _IPV4, at
    if link in (9, 50):
        return _PPP, at + (2 if at < end and data[at] == 0xFF else 0)
    return _UNKNOWN, at


@leaf_kernel
def _find_ip(data: Bytes, at: int, end: int, kind: int) -> int:
    """Return the place of the IP header under any tags and labels, or -1."""
    while kind != _IPV4 and kind != _IPV6:
        if kind == _ETHERNET and at + 14 <= end:
            kind, at = _short(data, at + 12), at + 14
        elif at + 8 > end:
            return -1
        elif kind in (0x8100, 0x88A8, 0x9100):
            kind, at = _short(data, at + 2), at + 4
        elif 0 <= kind <= 1500 and _long(data, at) == 0xAAAA0300:  # SNAP
            kind, at = _short(data, at + 6), at + 8
        elif kind == 0x8864:  # PPPoE
            kind, at = _PPP, at + 6
        elif kind == _PPP:
            at += 1 if data[at] & 1 else 2
            kind = _IPV4 if data[at - 1] == 0x21 or data[at - 1] == 0x57 else _NONE
        elif kind | 0xF == _MPLS | 0xF:
            if data[at + 2] & 1:
                kind = _IPV4 if data[at + 4] >> 4 == 4 or data[at + 4] >> 4 == 6 else _NONE
            at += 4
        else:
            return -1
    return at


@leaf_kernel
def _read_ip(data: Bytes, at: int, end: int, cut_bytes: int, row: Any) -> bool:
    """Describe the IP packet at `data[at:end]` in `row`, or return False."""
    if at + 20 > end:
        return False
    version, fragment = data[at] >> 4, 0
    row["fragment_id"] = 0
    if version == 4:
        size, protocol, inner = _short(data, at + 2), data[at + 9], at + (data[at] & 15) * 4
        fragment = (_short(data, at + 6) & 0x1FFF) << 3 | data[at + 6] >> 5 & 1
        row["fragment_id"] = _short(data, at + 4)
        row["source_high"], row["source_low"] = 0, _long(data, at + 12)
        row["destination_high"], row["destination_low"] = 0, _long(data, at + 16)
    elif version == 6 and at + 40 <= end:
        size, protocol, inner = _short(data, at + 4), data[at + 6], at + 40
        size += 40 if size or protocol == 59 else 0
        row["source_high"] = _long(data, at + 8) << 32 | _long(data, at + 12)
        row["source_low"] = _long(data, at + 16) << 32 | _long(data, at + 20)
        row["destination_high"] = _long(data, at + 24) << 32 | _long(data, at + 28)
        row["destination_low"] = _long(data, at + 32) << 32 | _long(data, at + 36)
    else:
        return False
    # The length is 0 where the network card was left to cut the packet up, and in jumbograms.
    size = size or end + cut_bytes - at
    row["cut_bytes"] = min(max(at + size - end, 0), cut_bytes)
    end = min(end, at + size)
    while not fragment and (protocol == 51 or (version == 6 and protocol in (0, 43, 44, 60))):
        if inner + 8 > end:
            return False
        length = (data[inner + 1] + 2) * 4 if protocol == 51 else (data[inner + 1] + 1) * 8
        if protocol == 44:
            length, fragment = 8, _short(data, inner + 2) & 0xFFF9
            row["fragment_id"] = _long(data, inner + 4)
        protocol, inner = data[inner], inner + length
    if not at + 20 <= inner <= end:
        return False
    row["version"], row["protocol"], row["ip_bytes"] = version, protocol, size
    row["fragment_offset"], row["more_fragments"] = fragment & ~1, fragment & 1
    row["source_port"] = row["destination_port"] = row["tcp_flags"] = 0
    row["sequence"] = row["acknowledgement"] = 0
    row["ip_payload_start"] = start = inner
    if fragment <= 1:
        if (protocol == TCP or protocol == UDP) and inner + 4 <= end:  # noqa: SIM109
            row["source_port"] = _short(data, inner)
            row["destination_port"] = _short(data, inner + 2)
            start = inner + 8
        if protocol == TCP and inner + 14 <= end and data[inner + 12] >= 0x50:
            row["sequence"], row["tcp_flags"] = _long(data, inner + 4), data[inner + 13]
            row["acknowledgement"] = _long(data, inner + 8)
            start = inner + (data[inner + 12] >> 4) * 4
        elif protocol == TCP and not fragment:
            return False
        elif protocol in (ICMP, ICMP6) and inner + 4 <= end:
            row["source_port"], row["destination_port"] = data[inner], data[inner + 1]
            start = inner + 8
    if start > end:
        if protocol == TCP and start > end + row["cut_bytes"] and not fragment:
            return False
        row["cut_bytes"] = max(row["cut_bytes"] - (start - end), 0)
    row["payload_start"], row["payload_end"] = min(start, end), end
    return True


@leaf_kernel
def _open_tunnel(data: Bytes, row: Any) -> tuple[int, int]:
    """Return the EtherType and place of what the packet carries, if it is a tunnel's."""
    at: Any = np.int64(row["payload_start"])
    kind, protocol = _NONE, row["protocol"]
    if row["more_fragments"] or row["fragment_offset"] or at + 28 > row["payload_end"]:
        pass
    elif protocol in (4, 41):
        kind = _IPV4
    elif protocol == 47 and not data[at + 1] & 7:  # GRE
        flags, kind = data[at], _short(data, at + 2)
        at += 4 * (1 + (flags >> 7) + (flags >> 5 & 1) + (flags >> 4 & 1))
        if kind == 0x88BE:  # ERSPAN, whose second type has a header
            kind, at = _ETHERNET, at + (8 if flags & 0x10 else 0)
    elif protocol == UDP and row["destination_port"] == 4789 and data[at] & 8:  # VXLAN
        kind, at = _ETHERNET, at + 8
    elif protocol == UDP and row["destination_port"] == 6081 and data[at] < 64:  # Geneve
        kind, at = _short(data, at + 2), at + 8 + 4 * np.int64(data[at])
    return kind, at


@leaf_kernel
def dissect(data: Bytes, frames: Array, rows: Array, outcomes: Bytes) -> int:
    """Write a row for each frame that holds IP, and return their number.

    `rows` needs one to spare. A tunnel's row describes the innermost packet.
    """
    n = 0
    for number in range(len(frames)):
        frame = frames[number]
        end: Any = frame["end"]
        cut_bytes: Any = frame["cut_bytes"]
        kind, at = _open_link(data, frame["start"], end, frame["link"])
        at = _find_ip(data, at, end, kind)
        if at < 0:
            # So short a snapshot may have cut off the link header itself.
            is_stub = cut_bytes and end - frame["start"] < 34
            outcomes[number] = UNKNOWN_LINK if kind == _UNKNOWN else NOT_IP + bool(is_stub)
            continue
        if not _read_ip(data, at, end, cut_bytes, rows[n]):
            outcomes[number] = MALFORMED
            continue
        for _ in range(_MAX_TUNNELS):
            kind, at = _open_tunnel(data, rows[n])
            end, cut_bytes = np.int64(rows[n]["payload_end"]), np.int64(rows[n]["cut_bytes"])
            at = -1 if kind == _NONE else _find_ip(data, at, end, kind)
            if at < 0 or not _read_ip(data, at, end, cut_bytes, rows[n + 1]):
                break
            rows[n] = rows[n + 1]
        outcomes[number] = READ
        rows[n]["time_ns"], rows[n]["frame"] = frame["time_ns"], number
        n += 1
    return n
