"""Pieces of many byte streams in one buffer, so that one call can search them all."""

from dataclasses import dataclass

import numpy as np

from bitsleuth.core.arrays import Array, Bytes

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
