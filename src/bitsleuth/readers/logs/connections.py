"""The connection schema, which Zeek, Suricata, Argus and captures share."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bitsleuth.core.arrays import Array
from bitsleuth.readers.logs.log import Batch, Categories, Column, Kind, Texts
from bitsleuth.readers.logs.services import services_of
from bitsleuth.readers.logs.windows import Windows

PROTOCOLS = ("tcp", "udp", "icmp", "other")
TCP, UDP, ICMP, OTHER = range(len(PROTOCOLS))
STATES = ("unanswered", "answered", "partial", "rejected", "reset", "closed", "open")
FIN, SYN, RST = 1, 2, 4

_IDENTIFIERS = ("start", "src_addr", "src_port", "dst_addr", "dst_port")
_UNITS = {
    "duration": "s",
    "src_packets": "packets",
    "dst_packets": "packets",
    "src_ip_bytes": "bytes",
    "dst_ip_bytes": "bytes",
    "dst_count_2s": "connections",
    "dst_unanswered_rate_2s": "",
    "dst_rejected_rate_2s": "",
    "dst_same_service_rate_2s": "",
    "service_count_2s": "connections",
    "service_unanswered_rate_2s": "",
    "dst_count_60s": "connections",
    "src_count_60s": "connections",
    "src_unanswered_rate_60s": "",
    "src_rejected_rate_60s": "",
    "src_same_dst_rate_60s": "",
    "src_same_service_rate_60s": "",
}
_PROTOCOL_NAMES = {
    **dict.fromkeys(["tcp", "6"], TCP),
    **dict.fromkeys(["udp", "17", "rtp", "rtcp", "udt"], UDP),  # Argus tells these from UDP.
    **dict.fromkeys(["icmp", "1", "ipv6-icmp", "icmp6", "icmpv6", "58"], ICMP),
}


@dataclass(frozen=True)
class Connections:
    """What each source must say of its rows. The source is the end that began the connection.

    Attributes
    ----------
    protocols
        Places in `PROTOCOLS`.
    sources, destinations
        A hash of each address.
    ports
        The destination port or, for ICMP, the type; -1 where there is none.
    flags, packets, ip_bytes
        The source's, then the destination's. Flags are all of TCP's that an end sent.
    """

    start_seconds: Array
    duration_seconds: Array
    protocols: Array
    sources: Array
    destinations: Array
    ports: Array
    flags: tuple[Array, Array]
    packets: tuple[Array, Array]
    ip_bytes: tuple[Array, Array]
    identifiers: Mapping[str, Texts]


def connection_columns(spellings: Mapping[str, str]) -> list[Column]:
    """Return the schema's columns. `spellings` has those that a log holds as they are."""
    kinds = dict.fromkeys(_IDENTIFIERS, Kind.IDENTIFIER)
    kinds |= dict.fromkeys(["id"] if "id" in spellings else [], Kind.IDENTIFIER)
    kinds |= dict.fromkeys(["protocol", "service", "state"], Kind.CATEGORY)
    kinds |= dict.fromkeys(_UNITS, Kind.NUMBER)
    return [
        Column(name, spellings.get(name, name), kind, _UNITS.get(name, ""))
        for name, kind in kinds.items()
    ]


def protocol_of(name: str) -> int:
    """Return the place in `PROTOCOLS` of a protocol's name or number."""
    return _PROTOCOL_NAMES.get(name.lower(), OTHER)


def _states(own: Connections) -> Categories:
    source, destination = own.flags
    is_tcp, is_silent = own.protocols == TCP, own.packets[1] == 0
    # The first that holds decides.
    tests = {
        "partial": np.where(is_tcp, source & SYN == 0, (own.packets[0] == 0) & ~is_silent),
        "unanswered": is_silent,
        "answered": ~is_tcp,
        "rejected": destination & (SYN | RST) == RST,
        "reset": (destination & SYN > 0) & ((source | destination) & RST > 0),
        "closed": (destination & SYN > 0) & ((source | destination) & FIN > 0),
        "open": destination & SYN > 0,
    }
    codes = np.select(list(tests.values()), [*map(STATES.index, tests)], STATES.index("partial"))
    return Categories(codes.astype(np.int32), STATES)


def connection_batch(rows: Array, own: Connections, windows: Windows) -> Batch:
    """Return the next rows of a log in the schema."""
    states = _states(own)
    has_ports = own.protocols <= UDP
    counts = windows.counts(
        own.start_seconds,
        own.sources,
        own.destinations,
        (np.where(has_ports, own.ports, -1) + 2) * len(PROTOCOLS) + own.protocols,
        states.codes == STATES.index("unanswered"),
        states.codes == STATES.index("rejected"),
    )
    # Every source has microseconds, and rounding hides how each came by its figure.
    measures = [own.duration_seconds.round(6), *own.packets, *own.ip_bytes]
    categories = {
        "protocol": Categories(own.protocols, PROTOCOLS),
        "service": services_of(own.ports, own.protocols == ICMP, has_ports),
        "state": states,
    }
    numbers = dict(zip(_UNITS, measures, strict=False)) | counts
    return Batch(rows, numbers, categories, own.identifiers)
