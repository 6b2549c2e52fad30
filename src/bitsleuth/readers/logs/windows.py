"""How busy a connection's hosts and service were around its start.

Logs are not in order of start: Zeek writes a connection when it ends, and Suricata when it is
swept out. So a row counts those *written* before it that started near it, whether just before or
just after. Each near pair is then counted once in any order, and no row waits for a later one.
"""

import secrets

import numpy as np

from bitsleuth.core import units
from bitsleuth.core.arrays import Array
from bitsleuth.kernels.windows import TALLY, count_neighbours, hash_texts, keep_fresh
from bitsleuth.readers.logs import arrow

# A tally is kept for at least this many rows after the last that it counted, and at most twice.
REMEMBERED_ROWS = 1 << 16

# A row is near those in its own slot of the clock and the two beside it.
_SHORT_SLOT_SECONDS, _LONG_SLOT_SECONDS = 1, 30
_N_TABLES = 7
# A year of half minutes.
_MAX_FORGOTTEN_SLOTS = 1 << 20
# No one who picks addresses should be able to make them collide.
_SALTS = np.array([secrets.randbits(64) | 1 for _ in range(3)], np.uint64)


def hashed_texts(array: arrow.ArrowArray) -> Array:
    """Return a uint64 for each item, equal where they are."""
    hashes = np.empty(len(array), np.uint64)
    hash_texts(*arrow.bytes_of(arrow.as_binary(array)), _SALTS[0], hashes)
    return hashes


def hashed_numbers(high: Array, low: Array) -> Array:
    """Return a uint64 for each number of two halves, equal where they are."""
    halves = np.stack([high, low], axis=1).view(np.uint8).ravel()
    hashes = np.empty(len(high), np.uint64)
    hash_texts(halves, np.arange(len(high) + 1, dtype=np.int32) * np.int32(16), _SALTS[0], hashes)
    return hashes


class Windows:
    """The counts of one log. They do not depend on how its rows are split among calls."""

    def __init__(self) -> None:
        self._tables = [np.zeros(4 * REMEMBERED_ROWS, TALLY) for _ in range(_N_TABLES)]
        self._n_rows = self._n_late = 0
        # The long slots of the rows since the last forgetting, and of the stretch before those.
        self._newer = self._older = np.empty(0, np.int64)
        self._forgotten = np.empty(0, np.int64)

    @property
    def notes(self) -> list[str]:
        """Say how many rows started near a time of which some tallies had been forgotten."""
        late = f"{units.count(self._n_late, 'row')} came over {REMEMBERED_ROWS:,} rows after others"
        return [f"{late} that started near them, so may have low window counts"] * bool(
            self._n_late
        )

    def counts(
        self,
        start_seconds: Array,
        sources: Array,
        destinations: Array,
        services: Array,
        is_unanswered: Array,
        is_rejected: Array,
    ) -> dict[str, Array]:
        """Return the window columns of the next rows. Hosts are hashes; services, whole numbers."""
        services = services.astype(np.uint64) * _SALTS[1]
        short = np.floor(start_seconds / _SHORT_SLOT_SECONDS).astype(np.int64)
        long = np.floor(start_seconds / _LONG_SLOT_SECONDS).astype(np.int64)
        groups = [
            (destinations, short),
            (destinations + services, short),
            (services, short),
            (destinations, long),
            (sources, long),
            (sources + destinations * _SALTS[2], long),
            (sources + services, long),
        ]
        counts = np.empty((_N_TABLES, len(short), 3))
        start = 0
        while start < len(short):
            part = slice(start, start + REMEMBERED_ROWS - self._n_rows % REMEMBERED_ROWS)
            outcomes = is_unanswered[part], is_rejected[part]
            for table, (keys, slots), own in zip(self._tables, groups, counts, strict=True):
                count_neighbours(table, keys[part], slots[part], *outcomes, own[part])
            self._n_rows += len(short[part])
            self._n_late += int(np.isin(long[part], self._forgotten).sum())
            self._newer = np.union1d(self._newer, long[part])
            if self._n_rows % REMEMBERED_ROWS == 0:
                self._forget()
            start = part.stop
        host, host_service, service, long_host, source, source_host, source_service = (
            own.T for own in counts
        )
        return {
            "dst_count_2s": host[0].copy(),
            "dst_unanswered_rate_2s": host[1] / host[0],
            "dst_rejected_rate_2s": host[2] / host[0],
            "dst_same_service_rate_2s": host_service[0] / host[0],
            "service_count_2s": service[0].copy(),
            "service_unanswered_rate_2s": service[1] / service[0],
            "dst_count_60s": long_host[0].copy(),
            "src_count_60s": source[0].copy(),
            "src_unanswered_rate_60s": source[1] / source[0],
            "src_rejected_rate_60s": source[2] / source[0],
            "src_same_dst_rate_60s": source_host[0] / source[0],
            "src_same_service_rate_60s": source_service[0] / source[0],
        }

    def _forget(self) -> None:
        near = self._older[:, None] + [-1, 0, 1]
        self._forgotten = np.union1d(self._forgotten, near)[-_MAX_FORGOTTEN_SLOTS:]
        self._older, self._newer = self._newer, self._newer[:0]
        spare = np.empty_like(self._tables[0])
        for at, table in enumerate(self._tables):
            spare.view(np.uint8).fill(0)
            keep_fresh(table, spare)
            self._tables[at], spare = spare, table
