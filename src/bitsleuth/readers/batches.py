"""Pieces of many byte streams in one buffer, so that one call can search them all."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from bitsleuth.core.arrays import Array, Bytes, as_array

RUN = np.dtype(
    [(name, np.int64) for name in ("stream", "offset", "start", "fresh", "end", "is_last")]
)


@dataclass(frozen=True)
class Batch:
    """Runs of consecutive bytes, each from one stream.

    Attributes
    ----------
    data
        The buffer. It is never written again, so other threads may read it.
    runs
        Rows of `RUN`, in the order of their places in `data`, which do not overlap. A run is
        `data[start:end]`, and begins at `offset` in the stream numbered `stream`. Its bytes before
        `fresh` repeat the end of that stream's previous run: as many as the reader was asked to
        overlap, or all since the stream began or last lost bytes. A stream's runs come in order,
        its number is never used again, and its last run, which may be empty, has `is_last` set.
    """

    data: Bytes
    runs: Array

    @classmethod
    def of_streams(cls, data: Bytes, streams: Sequence[int], sizes: Sequence[int]) -> "Batch":
        """Return the batch in which whole streams lie end to end."""
        runs = np.zeros(len(streams), RUN)
        runs["stream"], runs["end"], runs["is_last"] = streams, np.cumsum(sizes), True
        runs["start"][1:] = runs["fresh"][1:] = runs["end"][:-1]
        return cls(data, runs)

    def split(self, size_bytes: int, overlap_bytes: int) -> Iterator["Batch"]:
        """Yield batches that view the same runs, each with at most `size_bytes` fresh bytes."""
        size = len(self.data)
        for low in range(0, size or 1, size_bytes):
            high = low + size_bytes
            runs = self.runs[self.runs["fresh"] < high] if high < size else self.runs
            runs = runs[(runs["fresh"] >= low) | (runs["end"] > low)]
            if not len(runs):
                continue
            fresh = np.maximum(runs["fresh"], low)
            start = np.maximum(runs["start"], fresh - overlap_bytes)
            first = start[0]
            runs["offset"] += start - runs["start"]
            runs["is_last"] &= runs["end"] <= high
            runs["start"], runs["fresh"] = start - first, fresh - first
            runs["end"] = np.minimum(runs["end"], high) - first
            yield Batch(self.data[first : first + runs["end"][-1]], runs)


# It tells whoever reads ahead that the input is quiet, and that nothing should be held back.
LULL = Batch(as_array(b""), np.empty(0, RUN))


class Overlapper:
    """Makes a batch of each piece of one stream."""

    def __init__(self, overlap_bytes: int, stream: int = 0) -> None:
        self.size_bytes = 0
        self._overlap_bytes, self._stream = overlap_bytes, stream
        self._tail = self._buffer = as_array(b"")

    def room(self, size_bytes: int) -> Bytes:
        """Return an array to write the next piece in, before calling `filled`."""
        self._buffer = np.empty(len(self._tail) + size_bytes, np.uint8)
        self._buffer[: len(self._tail)] = self._tail
        return self._buffer[len(self._tail) :]

    def filled(self, size_bytes: int, is_last: bool) -> Batch:
        """Return the batch of the first `size_bytes` in the room."""
        fresh = len(self._tail)
        data = self._buffer[: fresh + size_bytes]
        run = (self._stream, self.size_bytes - fresh, 0, fresh, len(data), is_last)
        self._tail = data[max(len(data) - self._overlap_bytes, 0) :]
        self.size_bytes += size_bytes
        return Batch(data, np.array([run], RUN))

    def copied(self, piece: Bytes, is_last: bool = False) -> Batch:
        """Return the batch of `piece`, which may change afterwards."""
        self.room(len(piece))[:] = piece
        return self.filled(len(piece), is_last)
