"""TCP streams, with the HTTP bodies and the other versions that they hold."""

from collections.abc import Iterator

import numpy as np

from bitsleuth.core.arrays import Array, Bytes
from bitsleuth.kernels import reassembly
from bitsleuth.readers.batches import RUN
from bitsleuth.readers.captures.bodies import Bodies
from bitsleuth.readers.captures.records import BUFFER_BYTES
from bitsleuth.readers.captures.store import Capacity, Store
from bitsleuth.readers.captures.streams import (
    MARK,
    Ledger,
    Part,
    StreamBatch,
    origins_of,
)
from bitsleuth.readers.captures.versions import Versions

# How long, by the capture's clock, a live stream waits at a gap.
GAP_WAIT_SECONDS = 30

# One buffer of packets then makes one batch.
_BATCH_BYTES = BUFFER_BYTES * 9 // 8
_MOST_RUNS = 1 << 14
_MOST_MARKS = 1 << 16
_EVENTS = ("resumed", "late", "uncompared", "gaps", "reopened", "pickups")


class TcpStreams:
    """Puts the TCP packets that it is given in order."""

    def __init__(self, ledger: Ledger, capacity: Capacity, plain_bodies: bool) -> None:
        self._ledger = ledger
        self._store = Store(capacity)
        self._bodies = Bodies(ledger, plain_bodies)
        self._versions = Versions(ledger, self._store)

    def push(self, data: Bytes, rows: Array) -> Iterator[StreamBatch]:
        """Take packets, and yield what is due."""
        while len(rows):
            n_filed, slots, patches = self._store.file(data, rows)
            self._versions.add(data, patches)
            yield from self._read(slots)
            rows = rows[n_filed:]
            if len(rows):
                yield from self._read(self._store.age())
                is_kept = self._store.choose_kept(self._ledger.overlap_bytes)
                yield from self._read(self._unfinished(~is_kept))
                self._versions.move(self._store.compact(is_kept))

    def drain(self, time_ns: int) -> Iterator[StreamBatch]:
        """Yield all that is in order at `time_ns`, however little."""
        self._store.give_up_before(time_ns - GAP_WAIT_SECONDS * 10**9)
        streams = self._store.streams
        slots = self._unfinished((streams["unread_bytes"] > 0) | streams["must_close"])
        yield from self._read(slots, is_urgent=True)
        streams["must_close"] = False

    def close(self) -> Iterator[StreamBatch]:
        """Yield the rest, across any gaps."""
        streams = self._store.streams
        streams["must_close"] = True
        yield from self._read(self._unfinished(streams["must_close"]))
        self._ledger.events.update({name: int(self._store.tally[name]) for name in _EVENTS})

    def _unfinished(self, is_chosen: Array) -> Array:
        streams = self._store.streams
        return np.flatnonzero(is_chosen & (~streams["is_closed"] | (streams["unread_bytes"] > 0)))

    def _read(self, slots: Array, is_urgent: bool = False) -> Iterator[StreamBatch]:
        overlap_bytes, store = self._ledger.overlap_bytes, self._store
        while len(slots):
            data = np.empty(_BATCH_BYTES + 4 * overlap_bytes, np.uint8)
            runs, run_slots = np.empty(_MOST_RUNS, RUN), np.empty(_MOST_RUNS, np.int64)
            marks = np.empty(_MOST_MARKS + 2 * overlap_bytes, MARK)
            n_done, n_runs, n_marks = reassembly.read_streams(
                *(slots, is_urgent, overlap_bytes, *store.tables, store.tallies),
                *(self._ledger.numbers, data, runs, run_slots, marks),
            )
            slots = slots[n_done:]
            if n_runs:
                runs, run_slots = runs[:n_runs], run_slots[:n_runs]
                streams = store.streams.take(run_slots)
                origins = origins_of(streams, Part.TCP)
                origins["role"] = streams["role"]
                batch = StreamBatch(data[: runs["end"][-1]], runs, origins, marks[:n_marks])
                yield from self._bodies.with_bodies(batch, run_slots, store.streams)
        yield from self._versions.settle()
