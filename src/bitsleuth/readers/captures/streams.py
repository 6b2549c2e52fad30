"""Batches of reassembled bytes that say where and when each run came from."""

from collections import Counter
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from bitsleuth.core.arrays import Array, as_array
from bitsleuth.core.limits import MIB
from bitsleuth.kernels.packets import ENDS
from bitsleuth.readers.batches import RUN, Batch
from bitsleuth.readers.captures.packets import address_text

_BATCH_BYTES = 2 * MIB

ORIGIN = np.dtype(
    [
        *ENDS,
        ("part", "u1"),
        ("role", "i1"),
        ("is_plain", "?"),
        *[(name, "i8") for name in ("time_ns", "parent", "base")],
    ],
    align=True,
)
MARK = np.dtype([("end", "i8"), ("time_ns", "i8")])
EXTENT = np.dtype([(name, "i8") for name in ("stream", "start", "end", "is_last")])

_END_NAMES = [name for name, _ in ENDS]
_PROTOCOLS = {1: "icmp", 6: "tcp", 17: "udp", 47: "gre", 50: "esp", 58: "icmpv6", 132: "sctp"}


class Part(IntEnum):
    """What a stream is of its connection. docs/captures.md describes each."""

    TCP = 0
    UDP = 1
    ICMP = 2
    IP = 3
    FRAGMENT = 4
    HTTP_BODY = 5
    TCP_OVERLAP = 6
    TCP_LATE = 7
    # The bytes of TCP that the two above differ from. Whatever is found in them is found in TCP.
    TCP_CONTEXT = 8

    @property
    def label(self) -> str:
        """Its name in reports."""
        return self.name.lower().replace("_", "-")


class Connection(NamedTuple):
    """One direction of a conversation. Only TCP and UDP have ports."""

    protocol: str
    source: str
    source_port: int | None
    destination: str
    destination_port: int | None

    @classmethod
    def of(cls, row: tuple[int, ...]) -> "Connection":
        """Return that of the values of an `ORIGIN`, or of any row that begins with the ends."""
        *addresses, source_port, destination_port, version, number = row[: len(ENDS)]
        has_ports = number in (6, 17) and bool(source_port or destination_port)
        return cls(
            _PROTOCOLS.get(number) or f"ip-{number}",
            address_text(version, *addresses[:2]),
            source_port if has_ports else None,
            address_text(version, *addresses[2:]),
            destination_port if has_ports else None,
        )

    def __str__(self) -> str:
        ends = (
            host if port is None else f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
            for host, port in (self[1:3], self[3:])
        )
        return f"{self.protocol} {' > '.join(ends)}"


class Conflict(NamedTuple):
    """Bytes that were sent twice with different content.

    `start` and `end` are offsets in the stream if `part` is "tcp", and in the IP payload if it is
    "fragment". `time_ns` is that of the later packet.
    """

    connection: Connection
    part: str
    start: int
    end: int
    time_ns: int


@dataclass(frozen=True)
class StreamBatch(Batch):
    """A `Batch` from a capture.

    Attributes
    ----------
    origins
        A row of `ORIGIN` for each run: its ends as in `Packets.rows`, its `Part`, its `role` (1 if
        the sender opened the connection, -1 if it answered, 0 if unknown) and the time its stream
        began. A stream made from a TCP stream names it as `parent`; `base` is where in it a body
        begins, or what to add to another's offsets to get the parent's. A body `is_plain` if
        it was sent neither chunked nor compressed.
    marks
        Rows of `MARK`: the bytes of `data` up to each `end` came at that time.
    bodies
        Rows of `EXTENT`, in the order of the runs: the bytes of TCP streams that earlier batches
        gave decoded, as HTTP bodies.
    conflicts
        Those seen since the batch before.
    """

    origins: Array = field(default_factory=lambda: np.empty(0, ORIGIN))
    marks: Array = field(default_factory=lambda: np.empty(0, MARK))
    bodies: Array = field(default_factory=lambda: np.empty(0, EXTENT))
    conflicts: tuple[Conflict, ...] = ()


def origins_of(rows: Array, part: Part | Array) -> Array:
    """Return rows of `ORIGIN` with the ends and times of `rows`."""
    origins = np.zeros(len(rows), ORIGIN)
    for name in (*_END_NAMES, "time_ns"):
        origins[name] = rows[name]
    origins["part"], origins["parent"] = part, -1
    return origins


class Ledger:
    """What the stages of one reassembly share.

    Attributes
    ----------
    numbers
        Holds the next stream's number, where a kernel can take it.
    events
        How often each thing that `reports.py` describes has happened.
    """

    def __init__(self, overlap_bytes: int) -> None:
        self.overlap_bytes = overlap_bytes
        self.numbers = np.zeros(1, np.int64)
        self.events: Counter[str] = Counter()

    def number(self, count: int = 1) -> int:
        """Return the first of `count` new stream numbers."""
        first = self.numbers.item()
        self.numbers[0] = first + int(count)
        return int(first)


class Builder:
    """Gathers runs, one at a time, into a batch."""

    def __init__(self) -> None:
        self._clear()

    def _clear(self) -> None:
        self._data = bytearray()
        self._runs: list[int] = []
        self._origins: list[bytes] = []
        self._marks: list[int] = []

    def __bool__(self) -> bool:
        return bool(self._runs)

    @property
    def is_full(self) -> bool:
        """Whether it is time to `take` the batch."""
        return len(self._data) + 64 * len(self._marks) >= _BATCH_BYTES

    def begin(self, stream: int, origin: bytes, offset: int, repeated: bytes = b"") -> None:
        """Start a run, whose fresh bytes will begin at `offset`."""
        start = len(self._data)
        self._data += repeated
        self._runs += (stream, offset - len(repeated), start, len(self._data))
        self._origins.append(origin)

    def add(self, data: bytes | memoryview, time_ns: int) -> None:
        """Lengthen the run."""
        self._data += data
        self._marks += (len(self._data), time_ns)

    def end(self, is_last: bool, tail_bytes: int = 0) -> bytes:
        """Finish the run, and return its last bytes."""
        start = max(self._runs[-2], len(self._data) - tail_bytes)
        self._runs += (len(self._data), is_last)
        return b"" if is_last else bytes(self._data[start:])

    def take(self, conflicts: tuple[Conflict, ...] = ()) -> StreamBatch:
        """Return the batch, and begin another."""
        batch = StreamBatch(
            np.frombuffer(self._data, np.uint8),
            np.array(self._runs, np.int64).view(RUN),
            as_array(b"".join(self._origins)).view(ORIGIN),
            np.array(self._marks, np.int64).view(MARK),
            conflicts=conflicts,
        )
        self._clear()
        return batch
