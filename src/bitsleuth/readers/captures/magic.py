"""Recognising pcap and pcapng by their first bytes."""

import struct
from typing import NamedTuple

HEAD_BYTES = 24

# For each magic number: nanoseconds in a tick, and bytes in a record's header.
_PCAP_KINDS = {0xA1B2C3D4: (1000, 16), 0xA1B23C4D: (1, 16), 0xA1B2CD34: (1000, 24)}
_SECTION = 0x0A0D0D0A
MAGICS = [struct.pack(order + "I", magic) for order in "<>" for magic in (*_PCAP_KINDS, _SECTION)]


class PcapHeader(NamedTuple):
    """What a pcap file's header says of its records."""

    is_big_endian: bool
    link: int
    tick_ns: int
    record_header_bytes: int


def pcap_header(head: bytes) -> PcapHeader | None:
    """Return the header that `head` begins with, if it has one."""
    for order in "<>" if len(head) >= HEAD_BYTES else "":
        magic, major, minor, link = struct.unpack_from(order + "IHH12xI", head)
        if magic in _PCAP_KINDS and major == 2 and minor <= 4 and not link & 0x03FF0000:
            return PcapHeader(order == ">", link & 0xFFFF, *_PCAP_KINDS[magic])
    return None


def section_order(head: bytes) -> str | None:
    """Return the byte order, '<' or '>', of the pcapng section that `head` begins, if it does."""
    for order in "<>" if len(head) >= HEAD_BYTES else "":
        kind, length, magic, major = struct.unpack_from(order + "IIIH", head)
        if (kind, magic, major) == (_SECTION, 0x1A2B3C4D, 1) and length >= 28 and not length % 4:
            return order
    return None


def is_capture(head: bytes) -> bool:
    """Return whether a file that begins with `head`, 24 bytes or more, is pcap or pcapng.

    >>> is_capture(bytes.fromhex("d4c3b2a1 02000400 00000000 00000000 ffff0000 01000000"))
    True
    """
    return bool(pcap_header(head) or section_order(head))
