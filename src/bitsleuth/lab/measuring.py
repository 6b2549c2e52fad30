"""From a dataset to numbers. Nothing here learns from one sample about another's features."""

import hashlib
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from bitsleuth.core import units
from bitsleuth.core.arrays import Array
from bitsleuth.core.errors import LimitError
from bitsleuth.core.limits import KIB, MAX_CELLS
from bitsleuth.core.parallel import single_threaded_algebra
from bitsleuth.core.tasks import Job
from bitsleuth.features.messages import MIN_KANT_BYTES, Measure, measure_all
from bitsleuth.formats.headers import header_of
from bitsleuth.lab.dataset import Dataset
from bitsleuth.lab.lengths import even_lengths
from bitsleuth.readers.files import Source
from bitsleuth.readers.sharing import for_another_machine, size_of

Progress = Callable[[int, int], object]

_BATCH_MESSAGES = 64
_GLANCED_MESSAGES = 50
_SAMPLES_PER_POSSIBLE_ROW = 5
_MOSTLY_LETTERS = re.compile(rb"[A-Za-z0-9#\s]")


@dataclass(frozen=True)
class Measured:
    """A dataset's samples as numbers.

    Attributes
    ----------
    values
        Shape (samples, columns), by the name of the features. A table's name is ''.
    digests
        For each way in which two samples can be copies, a value that copies share.
    lengths, kept_share
        How many bytes of each message were measured, and the most that this is of a message.
    headers
        The file format that each message starts as, or ''.
    """

    values: dict[str, Array]
    digests: list[Sequence[bytes]]
    notes: list[str]
    lengths: Array | None = None
    kept_share: float = 1.0
    headers: Sequence[str] = ()

    def rows(self, features: Sequence[str], chosen: Array) -> Array:
        """Return the chosen samples, with the features side by side."""
        return np.hstack([self.values[name][chosen] for name in features or [""]], dtype=float)


def has_letter_texts(dataset: Dataset) -> bool:
    """Say whether most of a spread of the messages are nearly all letters or digits."""
    some = dataset.messages[:: len(dataset.messages) // _GLANCED_MESSAGES + 1]
    heads = (source.read(KIB) for source in some)
    return (
        sum(len(_MOSTLY_LETTERS.findall(each)) >= 0.85 * len(each) for each in heads)
        > len(some) / 2
    )


def _digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()


def _measure_batch(
    measures: Sequence[Measure], max_bytes: int, batch: list[tuple[Source, int]]
) -> tuple[Array, list[tuple[bytes, bytes, str]]]:
    cuts, marks = [], []
    for source, length in batch:
        message = source.read(max_bytes)
        cut, digest = message[:length], _digest(message)
        cuts.append(cut)
        marks.append((digest, digest if cut == message else _digest(cut), header_of(message)))
    with single_threaded_algebra():
        return measure_all(measures, cuts), marks


def measure_messages(
    dataset: Dataset, measures: Mapping[str, Measure], max_bytes: int, on_progress: Progress
) -> Measured:
    """Measure each message alone, holding only a few at a time."""
    widths, n_samples = [measure.width for measure in measures.values()], len(dataset.messages)
    if n_samples * sum(widths) > MAX_CELLS:
        raise LimitError(
            dataset.name,
            f"would give more than the limit of {MAX_CELLS:,} values; choose fewer --features",
        )
    whole = np.array([source.size_bytes for source in dataset.messages])
    capped = np.minimum(whole, max_bytes)
    lengths, kept_share = even_lengths(capped, dataset.classes)

    job = Job(
        partial(_measure_batch, list(measures.values()), max_bytes),
        "either",
        size_bytes=lambda batch: sum(size_of(source) for source, _ in batch),
        packed=lambda batch: [(for_another_machine(source), length) for source, length in batch],
    )
    pairs = list(zip(dataset.messages, lengths.tolist(), strict=True))
    batches = (pairs[at : at + _BATCH_MESSAGES] for at in range(0, n_samples, _BATCH_MESSAGES))
    values = np.empty((n_samples, sum(widths)), np.float32)
    marks: list[tuple[bytes, bytes, str]] = []
    for rows, more in job.run(batches):
        values[len(marks) : len(marks) + len(rows)] = rows
        marks += more
        on_progress(len(marks), n_samples)

    notes = []
    if n_long := int(np.count_nonzero(whole > max_bytes)):
        limit = units.size(max_bytes)
        notes.append(f"only the first {limit} of {units.count(n_long, 'message')} was read")
    if kept_share < 1:
        notes.append(
            "messages were cut short to even out the classes' lengths; "
            f"{lengths.sum() / capped.sum():.1%} of the bytes were measured"
        )
    if "kant" in measures and np.median(lengths) < MIN_KANT_BYTES:
        notes.append(f"kant's correlations show nothing under {MIN_KANT_BYTES:,} bytes")
    of_wholes, of_cuts, headers = zip(*marks, strict=True)
    by_name = dict(zip(measures, np.hsplit(values, np.cumsum(widths)[:-1]), strict=True))
    return Measured(by_name, [of_wholes, of_cuts], notes, lengths, kept_share, headers)


def _digests_of_rows(rows: Array) -> list[bytes]:
    # Adding 0 makes -0.0 equal to 0.0.
    return [_digest((row + 0.0).tobytes()) for row in rows]


def measure_table(rows: Array) -> Measured:
    """Take a table as it is. Equal rows are copies, unless its columns allow few different rows."""
    digests = _digests_of_rows(rows)
    most = len(rows) // _SAMPLES_PER_POSSIBLE_ROW
    if len(set(digests)) <= most:
        shuffled = np.random.default_rng(0).permuted(rows, axis=0)
        if len(set(_digests_of_rows(shuffled))) <= most:
            note = "the features take so few values that equal rows are not taken for duplicates"
            numbered = [each + at.to_bytes(4) for at, each in enumerate(digests)]
            return Measured({"": rows}, [numbered], [note])
    return Measured({"": rows}, [digests], [])
