"""The connections of a packet capture, in the connection schema."""

import secrets
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from bitsleuth.core.arrays import Array
from bitsleuth.core.errors import InputError
from bitsleuth.kernels.connections import CONNECTION, FRAGMENT, STATE, track
from bitsleuth.readers.captures.packets import Packets, address_text
from bitsleuth.readers.logs import arrow
from bitsleuth.readers.logs.connections import (
    ICMP,
    Connections,
    connection_batch,
    connection_columns,
    protocol_of,
)
from bitsleuth.readers.logs.log import Batch, Texts
from bitsleuth.readers.logs.times import time_texts
from bitsleuth.readers.logs.windows import Windows, hashed_numbers

MAX_OPEN_CONNECTIONS = 1 << 20

_REMEMBERED_FRAGMENTS = 1 << 16
_BATCH_ROWS = 1 << 15
_PROTOCOLS = np.array([protocol_of(str(number)) for number in range(256)], np.int32)


@dataclass(frozen=True)
class Flows:
    """Connections that have ended, as a batch, and as a `CONNECTION` for each of its rows.

    A `CONNECTION` has the addresses, ports, `version` and `protocol` of a packet that its first
    end would send, and `start_ns` and `end_ns`, which together lead from a packet to its row.
    """

    batch: Batch
    connections: Array


class FlowBuilder:
    """Builds flows from one capture's packets. How those are split among calls changes nothing.

    Attributes
    ----------
    columns
        Those of the connection schema.
    notes
        Complete once `finish` has been read to its end.
    """

    def __init__(self) -> None:
        self.columns = connection_columns({})
        self.notes: list[str] = []
        self._state = np.zeros(1, STATE)
        self._state["salt"], self._state["mask"] = secrets.randbits(64), 1
        # Memory is only taken as these fill.
        self._tracked = np.empty(MAX_OPEN_CONNECTIONS, CONNECTION)
        self._index = np.zeros(2 * MAX_OPEN_CONNECTIONS, np.int32)
        self._fragments = np.zeros(_REMEMBERED_FRAGMENTS, FRAGMENT)
        self._windows, self.n_rows = Windows(), 0

    def add(self, packets: Packets) -> list[Flows]:
        """Take the next packets, and return the connections that are now known to have ended."""
        state = self._state[0]
        ended = np.empty(state["n_open"] + len(packets.rows), CONNECTION)
        state["n_ended"] = 0
        rows = np.ascontiguousarray(packets.rows)
        track(rows, self._state, self._tracked, self._index, self._fragments, ended)
        return list(self._flows(ended[: state["n_ended"]]))

    def finish(self) -> Iterator[Flows]:
        """Yield the connections that were still open at the end of the capture."""
        state = self._state[0]
        if n_evicted := int(state["n_evicted"]):
            self.notes.append(
                f"over {MAX_OPEN_CONNECTIONS:,} connections were open at once, so "
                f"{n_evicted:,} were ended early, and any later packets of theirs began new rows"
            )
        yield from self._flows(self._tracked[: state["n_open"]])
        self.notes += self._windows.notes

    def _flows(self, ended: Array) -> Iterator[Flows]:
        for start in range(0, len(ended), _BATCH_ROWS):
            own = ended[start : start + _BATCH_ROWS].copy()
            rows = self.n_rows + 1 + np.arange(len(own))
            self.n_rows += len(own)
            yield Flows(connection_batch(rows, _connections(own), self._windows), own)


def _connections(own: Array) -> Connections:
    def addresses(end: str) -> Texts:
        fields = ["version", f"{end}_high", f"{end}_low"]

        def spell(places: Array) -> arrow.ArrowArray:
            _, firsts, codes = np.unique(hosts[end][places], return_index=True, return_inverse=True)
            rows = own[fields][places[firsts]].tolist()
            return arrow.take(
                arrow.from_texts([address_text(*row).encode() for row in rows]), codes
            )

        return Texts(spell)

    def ports(end: str) -> Texts:
        return Texts(lambda places: arrow.from_numpy(own[f"{end}_port"][places]))

    def sides(field: str, dtype: type) -> tuple[Array, Array]:
        return own[field][:, 0].astype(dtype), own[field][:, 1].astype(dtype)

    start_seconds = own["start_ns"] // 1000 / 1e6
    protocols = _PROTOCOLS[own["protocol"]]
    # The version keeps an IPv4 address apart from the IPv6 one with the same low bits.
    hosts = {
        end: hashed_numbers(own[f"{end}_high"], own[f"{end}_low"])
        + own["version"].astype(np.uint64)
        for end in ("source", "destination")
    }
    return Connections(
        start_seconds,
        (own["end_ns"] - own["start_ns"]) / 1e9,
        protocols,
        hosts["source"],
        hosts["destination"],
        np.where(protocols == ICMP, own["source_port"], own["destination_port"]).astype(np.int64),
        sides("flags", np.int32),
        sides("packets", np.float64),
        sides("ip_bytes", np.float64),
        {
            "start": time_texts(start_seconds),
            "src_addr": addresses("source"),
            "src_port": ports("source"),
            "dst_addr": addresses("destination"),
            "dst_port": ports("destination"),
        },
    )


def capture_batches(
    builder: FlowBuilder, capture: Iterable[Packets], name: str
) -> Generator[Batch, None, None]:
    """Yield every connection, then raise InputError if some of the capture could not be read."""
    faults: list[str] = []
    try:
        for packets in capture:
            faults += packets.faults
            builder.notes += [f"it {note}" for note in packets.notes]
            yield from (flows.batch for flows in builder.add(packets))
    except InputError as error:
        faults.append(error.cause)
    yield from (flows.batch for flows in builder.finish())
    if faults:
        raise InputError(name, "; ".join(faults))
    if not builder.n_rows:
        raise InputError(name, "is a capture with no IP packets")
