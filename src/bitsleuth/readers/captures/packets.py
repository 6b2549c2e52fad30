"""The IP packets of a capture, as columns."""

import socket
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

import numpy as np

from bitsleuth.core import units
from bitsleuth.core.arrays import Array, Bytes
from bitsleuth.kernels import packets as headers
from bitsleuth.kernels.packets import PACKET
from bitsleuth.readers.captures.records import Records


@dataclass(frozen=True)
class Packets:
    """Consecutive IP packets. Of a tunnel, only the innermost packet is given.

    Attributes
    ----------
    data
        The buffer that holds them. It is never written again.
    rows
        One row of `PACKET` each, which may be none:

        - `time_ns`, since 1970; `version`, 4 or 6; `protocol`, after any extension headers.
        - `source_high`, `source_low`, `destination_high`, `destination_low`: see `address_text`.
        - `source_port`, `destination_port`; for ICMP, its type and code; otherwise 0.
        - `tcp_flags`, `sequence`, `acknowledgement`.
        - `ip_bytes`: the length on the wire, from the IP header on.
        - `payload_start`, `payload_end`: what follows the TCP, UDP or ICMP header, in `data`.
          The snapshot length took `cut_bytes` more. `ip_payload_start` is that header's place.
        - `fragment_id`, `fragment_offset` in bytes, `more_fragments`. Only a first fragment has
          ports.
    faults, notes
        What could not be read, and what was passed over as no concern of IP's, each as a phrase
        to follow the input's name. They come once, with the last packets.
    is_quiet
        Whether the input is a pipe that has nothing more for now.
    """

    data: Bytes
    rows: Array
    faults: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    is_quiet: bool = False


def read_packets(stream: IO[bytes], name: str) -> Iterator[Packets]:
    """Read pcap or pcapng, in constant memory, as far as it is sound.

    Raises
    ------
    InputError
        If `stream` does not begin as a capture does.
    """
    records = Records(stream, name)
    totals = np.zeros(4, np.int64)
    unknown_links: Counter[int] = Counter()
    for data, frames, is_quiet in records:
        rows, outcomes = dissect(data, frames)
        if len(rows) < len(frames):
            totals += np.bincount(outcomes, minlength=len(totals))
            unknown_links.update(frames["link"][outcomes == headers.UNKNOWN_LINK].tolist())
        if len(rows) or is_quiet:
            yield Packets(data, rows, is_quiet=is_quiet)
    faults = [records.fault] if records.fault else []
    if unknown_links:
        faults.append(
            f"has {units.count(unknown_links.total(), 'packet')} of a link type that cannot be "
            f"read ({units.listed(sorted(unknown_links))}); capture on Ethernet or `any`"
        )
    if n := int(totals[headers.MALFORMED]):
        faults.append(f"has {units.count(n, 'packet')} with broken or cut headers, left unread")
    n = int(totals[headers.NOT_IP])
    notes = [f"has {units.count(n, 'frame')} without IP, such as ARP, left unread"] if n else []
    if faults or notes:
        yield Packets(np.empty(0, np.uint8), np.empty(0, PACKET), tuple(faults), tuple(notes))


def dissect(data: Bytes, frames: Array) -> tuple[Array, Bytes]:
    """Return the rows of the frames that hold IP, and what became of every frame."""
    rows, outcomes = np.empty(len(frames) + 1, PACKET), np.empty(len(frames), np.uint8)
    return rows[: headers.dissect(data, frames, rows, outcomes)], outcomes


def address_text(version: int, high: int, low: int) -> str:
    """Return an address as it is written.

    >>> address_text(4, 0, 0xC0000201), address_text(6, 0x20010DB8 << 32, 1)
    ('192.0.2.1', '2001:db8::1')
    """
    if version == 4:
        return socket.inet_ntoa(int(low).to_bytes(4))
    return socket.inet_ntop(socket.AF_INET6, (int(high) << 64 | int(low)).to_bytes(16))
