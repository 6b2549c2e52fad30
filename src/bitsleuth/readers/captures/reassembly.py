"""From packets to byte streams."""

from collections.abc import Iterable, Iterator

import numpy as np

from bitsleuth.core.arrays import Array, Bytes
from bitsleuth.kernels.copying import gather
from bitsleuth.kernels.packets import ICMP, ICMP6, PACKET, TCP, UDP
from bitsleuth.readers.batches import RUN, Batch
from bitsleuth.readers.captures import reports
from bitsleuth.readers.captures.fragments import Defragmenter
from bitsleuth.readers.captures.holding import TIMEOUT_NS
from bitsleuth.readers.captures.packets import Packets
from bitsleuth.readers.captures.store import Capacity
from bitsleuth.readers.captures.streams import MARK, Ledger, Part, StreamBatch, origins_of
from bitsleuth.readers.captures.tcp import TcpStreams

_PART_OF_PROTOCOL = np.full(256, Part.IP, np.uint8)
_PART_OF_PROTOCOL[[TCP, UDP, ICMP, ICMP6]] = Part.TCP, Part.UDP, Part.ICMP, Part.ICMP
_NO_BYTES = np.empty(0, np.uint8)


class Reassembler:
    """Turns one capture's packets into streams, in bounded memory.

    Each direction of a TCP connection is a stream, as is each encoded HTTP body and the payload of
    each other datagram.

    Parameters
    ----------
    overlap_bytes
        How many of its stream's earlier bytes each run repeats.
    capacity
        The size of the TCP tables.
    plain_bodies
        Whether the HTTP bodies that need no decoding are streams too.
    """

    def __init__(
        self,
        overlap_bytes: int = 0,
        capacity: Capacity | None = None,
        *,
        plain_bodies: bool = False,
    ) -> None:
        self._ledger = Ledger(overlap_bytes)
        self._fragments = Defragmenter(self._ledger.events)
        self._tcp = TcpStreams(self._ledger, capacity or Capacity(), plain_bodies)
        self._faults: list[str] = []
        self._notes: list[str] = []
        self._time_ns = 0

    @property
    def faults(self) -> list[str]:
        """What was not examined, the packets' own faults included. Ask after `close`."""
        return self._faults + reports.faults(self._ledger.events)

    @property
    def notes(self) -> list[str]:
        """What else there is to know. Ask after `close`."""
        return self._notes + reports.notes(self._ledger.events)

    def batches(self, capture: Iterable[Packets]) -> Iterator[StreamBatch]:
        """`push` all the packets, and `close`."""
        for packets in capture:
            yield from self.push(packets)
        yield from self.close()

    def push(self, packets: Packets) -> Iterator[StreamBatch]:
        """Take the next packets, and yield the runs that are due. Take them all.

        If the input is quiet, nothing that is in order is held back, and the last batch is empty.
        """
        self._faults += packets.faults
        self._notes += packets.notes
        self._ledger.events["cut"] += int(np.count_nonzero(packets.rows["cut_bytes"]))
        if len(packets.rows):
            self._time_ns = int(packets.rows["time_ns"][-1])
        yield from self._route(packets, self._time_ns - TIMEOUT_NS if packets.is_quiet else None)
        if packets.is_quiet:
            yield from self._tcp.drain(self._time_ns)
            yield StreamBatch(_NO_BYTES, np.empty(0, RUN))

    def close(self) -> Iterator[StreamBatch]:
        """Yield what is left, ending every stream."""
        yield from self._route(Packets(_NO_BYTES, np.empty(0, PACKET)), 1 << 63)
        yield from self._tcp.close()

    def _route(self, packets: Packets, expired_ns: int | None) -> Iterator[StreamBatch]:
        whole = self._fragments.push(packets, expired_ns)
        if conflicts := tuple(self._fragments.holder.conflicts):
            self._fragments.holder.conflicts.clear()
            yield StreamBatch(_NO_BYTES, np.empty(0, RUN), conflicts=conflicts)
        yield from self._tcp.push(whole.data, whole.rows)
        yield from self._datagrams(whole.data, whole.rows)

    def _datagrams(self, data: Bytes, rows: Array) -> Iterator[StreamBatch]:
        is_fragment = (rows["more_fragments"] > 0) | (rows["fragment_offset"] > 0)
        has_payload = rows["payload_end"] > rows["payload_start"]
        places = np.flatnonzero(has_payload & (is_fragment | (rows["protocol"] != TCP)))
        if not len(places):
            return
        rows = rows.take(places)
        starts = rows["payload_start"].astype(np.int64)
        sizes = rows["payload_end"] - starts
        payloads = np.empty(sizes.sum(), np.uint8)
        gather(data, starts, sizes, payloads)
        numbers = self._ledger.number(len(rows)) + np.arange(len(rows))
        runs = Batch.of_streams(payloads, numbers, sizes).runs  # type: ignore[arg-type]
        runs["offset"] = rows["fragment_offset"]
        marks = np.empty(len(rows), MARK)
        marks["end"], marks["time_ns"] = runs["end"], rows["time_ns"]
        parts = np.where(is_fragment[places], Part.FRAGMENT, _PART_OF_PROTOCOL[rows["protocol"]])
        yield StreamBatch(payloads, runs, origins_of(rows, parts), marks)
