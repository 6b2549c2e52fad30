"""One stream of bytes against true randomness."""

import io
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from bitsleuth.audit.learners.classifiers import AgainstRandom
from bitsleuth.audit.learners.lattices import Lattices
from bitsleuth.audit.learners.next_bit import NextBit
from bitsleuth.audit.learners.positions import StreamBias, StreamPairs
from bitsleuth.audit.learners.recurrences import Recurrences
from bitsleuth.audit.learners.repeats import StreamRepeats
from bitsleuth.audit.result import Audit
from bitsleuth.audit.session import Session, Terms
from bitsleuth.core import units
from bitsleuth.core.arrays import as_array
from bitsleuth.core.errors import LimitError, UsageError
from bitsleuth.core.limits import MAX_RECORD_BYTES, MIB
from bitsleuth.readers.bitstreams import BitStream
from bitsleuth.readers.files import Source

DEFAULT_ENDLESS_BYTES = 32 * MIB
MIN_STREAM_BYTES = 128

_LEAST_BATCH_BYTES, _MOST_BATCH_BYTES = 64, 2 * MIB


def check_record_bytes(record_bytes: int | None) -> None:
    """Raise LimitError for a record length that cannot be taken."""
    if record_bytes is not None and not 1 <= record_bytes <= MAX_RECORD_BYTES:
        raise LimitError("--record-bytes", f"must be from 1 to {MAX_RECORD_BYTES:,}")


def play_stream(
    name: str,
    read: Callable[[int], bytes],
    terms: Terms,
    *,
    record_bytes: int | None,
    max_bytes: float,
    deadline: float = float("inf"),
    notes: Sequence[str] = (),
) -> Audit:
    """Audit what `read` gives, which is short only at the end. Nothing is read twice."""
    check_record_bytes(record_bytes)
    if max_bytes < 1:
        raise UsageError("--max-bytes", "must be 1 or more")
    session = Session(
        terms,
        StreamBias(record_bytes),
        [
            StreamPairs(record_bytes),
            StreamRepeats(),
            Recurrences(record_bytes, terms.required_bits),
            Lattices(terms.required_bits),
            NextBit(),
            AgainstRandom(record_bytes, terms.rng("partners"), terms.seed),
        ],
    )
    n_read, is_last, notes = 0, False, list(notes)
    while not (is_last or session.findings):
        # Looks come an eighth apart, so a run ends soon after there is proof.
        size = (
            min(max(n_read // 8, _LEAST_BATCH_BYTES), _MOST_BATCH_BYTES)
            if n_read
            else MIN_STREAM_BYTES
        )
        size = int(min(size, max_bytes - n_read))
        data = read(size)
        n_read += len(data)
        is_late = time.monotonic() > deadline
        is_last = len(data) < size or n_read >= max_bytes or is_late
        if n_read >= MIN_STREAM_BYTES:
            n_samples = n_read // (record_bytes or 1) - session.samples_used
            session.feed(as_array(data), n_samples, len(data), is_last=is_last)
        if is_late and not session.findings:
            notes.append("stopped at --max-seconds")
    if n_read >= max_bytes and not session.findings:
        notes.append(f"stopped at the budget of {units.size(n_read)}")
    return session.result(name, "random", units.count(n_read, "byte"), notes)


def audit_stream(
    data: bytes | bytearray | Path | str,
    *,
    record_bytes: int | None = None,
    format: str = "auto",
    max_bytes: int | None = None,
    **terms: Any,
) -> Audit:
    """Test whether some bytes can be told from true randomness.

    Parameters
    ----------
    data
        The bytes themselves, or the path of a file or pipe ('-' for standard input).
    record_bytes
        The length of each output or message, if the stream is made of them.
    format
        For a path: 'raw', 'hex' or 'bits', or 'auto' to find which.
    max_bytes
        The most to read. By default that is all of a file, and 32 MiB of a pipe or device.
    alpha, seed
        How often a sound source may be said to leak, and the seed of the learners.

    Examples
    --------
    >>> import random
    >>> audit_stream(random.Random(1).randbytes(4096)).verdict
    'no-leak-found'
    >>> audit_stream(random.Random(1).randbytes(200_000)).findings[0].details["order"]
    19937
    """
    settings, whole = Terms(**terms), float("inf") if max_bytes is None else max_bytes
    if not isinstance(data, Path | str):
        read = io.BytesIO(data if isinstance(data, bytes) else memoryview(data).tobytes()).read
        return play_stream("<bytes>", read, settings, record_bytes=record_bytes, max_bytes=whole)
    source = Source(str(data))
    budget = DEFAULT_ENDLESS_BYTES if max_bytes is None and source.may_be_endless else whole
    with BitStream(source, format) as stream:
        notes = [f"read as {stream.format}"] * (stream.format != "raw") + stream.notes
        result = play_stream(
            source.name,
            stream.read,
            settings,
            record_bytes=record_bytes,
            max_bytes=budget,
            notes=notes,
        )
        if stream.spare_bits and not result.findings:
            result.notes.append(
                f"the last {units.count(len(stream.spare_bits), 'bit')} made no byte"
            )
    return result
