"""HTTP bodies, unchunked and inflated, as streams of their own."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import DTypeLike

from bitsleuth.core.arrays import Array
from bitsleuth.core.limits import KIB, MIB
from bitsleuth.kernels import http
from bitsleuth.kernels.http import PIECE
from bitsleuth.readers.captures.inflating import Inflater
from bitsleuth.readers.captures.streams import (
    EXTENT,
    MARK,
    ORIGIN,
    Builder,
    Ledger,
    Part,
    StreamBatch,
)

MAX_OPEN_BODY_BYTES = 48 * MIB

_BODY_BYTES = 512
_INFLATER_BYTES = 48 * KIB


@dataclass(slots=True)
class _Body:
    number: int
    origin: bytes
    inflater: Inflater | None
    time_ns: int = 0
    size_bytes: int = 0
    tail: bytes = b""
    held_bytes: int = 0


class Bodies:
    """Decodes the bodies in the batches of TCP that it is shown."""

    def __init__(self, ledger: Ledger, takes_plain: bool) -> None:
        self._ledger, self._takes_plain = ledger, takes_plain
        self._builder = Builder()
        # By the number of the TCP stream, the least recently active first.
        self._open: dict[int, _Body] = {}
        self._abandoned: dict[int, bool] = {}
        self._held_bytes = 0
        self._arrays: dict[object, Array] = {}

    def with_bodies(
        self, batch: StreamBatch, run_slots: Array, streams: Array
    ) -> Iterator[StreamBatch]:
        """Yield the bodies in `batch`, and then `batch` with their extents."""
        most_pieces = 3 * len(batch.runs) + len(batch.data) // 12
        data, pieces = self._scratch(len(batch.data), np.uint8), self._scratch(most_pieces, PIECE)
        marks = self._scratch(most_pieces + len(batch.marks), MARK)
        n_pieces, n_marks = http.take_bodies(
            *(batch.data, batch.runs, run_slots, batch.marks, streams, self._takes_plain),
            *(data, pieces, marks),
        )
        if n_pieces:
            pieces, marks = pieces[:n_pieces], marks[:n_marks]
            origins = batch.origins.take(pieces["run"])
            extents = np.empty(n_pieces, EXTENT)
            extents["stream"] = origins["parent"] = batch.runs["stream"][pieces["run"]]
            extents["start"] = origins["base"] = pieces["raw_start"]
            extents["end"], extents["is_last"] = pieces["raw_end"], pieces["ending"] != 0
            origins["part"], origins["is_plain"] = Part.HTTP_BODY, pieces["coding"] == http.PLAIN
            has_bytes = pieces["n_marks"] > 0
            origins["time_ns"][has_bytes] = marks["time_ns"][pieces["first_mark"][has_bytes]]
            self._ledger.events["bad_chunks"] += int((pieces["ending"] == http.MALFORMED).sum())
            yield from self._decode(data.data, pieces, marks, origins)
            batch = replace(batch, bodies=extents)
        yield batch

    def _scratch(self, size: int, dtype: DTypeLike) -> Array:
        """Return an array that is used again and again, since most of it is never touched."""
        if len(self._arrays.get(dtype, ())) < size:
            self._arrays[dtype] = np.empty(2 * size, dtype)
        return self._arrays.get(dtype, np.empty(0, dtype))

    def _decode(
        self, data: memoryview, pieces: Array, marks: Array, origins: Array
    ) -> Iterator[StreamBatch]:
        builder, overlap_bytes = self._builder, self._ledger.overlap_bytes
        ends, times_ns = marks["end"].tolist(), marks["time_ns"].tolist()
        packed, size = origins.tobytes(), ORIGIN.itemsize
        first_number = self._ledger.number(len(pieces))
        columns = ("coding", "skipped_bytes", "start", "first_mark", "n_marks", "ending")
        rows = zip(origins["parent"].tolist(), *(pieces[n].tolist() for n in columns), strict=True)
        for place, (parent, coding, skipped_bytes, start, first, count, ending) in enumerate(rows):
            if parent in self._abandoned:
                self._pass_over(parent, bool(count), bool(ending))
                continue
            if body := self._open.pop(parent, None):
                self._held_bytes -= body.held_bytes
            elif count or skipped_bytes:
                inflater = Inflater(self._ledger.events) if coding == http.DEFLATE else None
                body = _Body(
                    first_number + place, packed[place * size : (place + 1) * size], inflater
                )
                if coding == http.UNSUPPORTED:
                    self._ledger.events["unknown_codings"] += 1
            else:
                continue
            if skipped_bytes and body.inflater:
                body.inflater.stop("broken_bodies")
            elif skipped_bytes:
                self._ledger.events["broken_bodies"] += ending == http.INTERRUPTED
                body.size_bytes, body.tail = body.size_bytes + skipped_bytes, b""
            builder.begin(body.number, body.origin, body.size_bytes, body.tail)
            if not count:
                builder.add(b"", body.time_ns)
            for mark in range(first, first + count):
                piece, start, body.time_ns = data[start : ends[mark]], ends[mark], times_ns[mark]
                for plain in body.inflater.feed(piece) if body.inflater else (piece,):
                    builder.add(plain, body.time_ns)
                    body.size_bytes += len(plain)
                    if body.inflater and builder.is_full:
                        tail = builder.end(False, overlap_bytes)
                        yield builder.take()
                        builder.begin(body.number, body.origin, body.size_bytes, tail)
                        builder.add(b"", body.time_ns)
            body.tail = builder.end(bool(ending), overlap_bytes)
            if not ending:
                self._hold(parent, body)
            if builder.is_full:
                yield builder.take()
        if builder:
            yield builder.take()

    def _hold(self, parent: int, body: _Body) -> None:
        """Keep a body for its next piece, ending the stalest ones if there is no room."""
        body.held_bytes = _BODY_BYTES + len(body.tail)
        if body.inflater:
            body.held_bytes += _INFLATER_BYTES + body.inflater.waiting_bytes
        self._open[parent] = body
        self._held_bytes += body.held_bytes
        while self._held_bytes > MAX_OPEN_BODY_BYTES:
            stalest = next(iter(self._open))
            body, self._abandoned[stalest] = self._open.pop(stalest), False
            self._held_bytes -= body.held_bytes
            self._builder.begin(body.number, body.origin, body.size_bytes, body.tail)
            self._builder.add(b"", body.time_ns)
            self._builder.end(True)

    def _pass_over(self, parent: int, has_bytes: bool, is_last: bool) -> None:
        self._abandoned[parent] |= has_bytes
        if is_last:
            self._ledger.events["crowded_bodies"] += self._abandoned.pop(parent)
