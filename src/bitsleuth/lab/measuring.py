"""From a dataset to numbers and a split, with the confounds that this brings to light."""

import hashlib
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from bitsleuth.core import units
from bitsleuth.core.arrays import Array
from bitsleuth.core.errors import LimitError
from bitsleuth.core.limits import KIB, MAX_CELLS
from bitsleuth.core.parallel import in_threads
from bitsleuth.features.messages import Measure, measure_all
from bitsleuth.lab.dataset import Dataset
from bitsleuth.lab.lengths import accuracy_from_length, matched_lengths
from bitsleuth.lab.result import Confound
from bitsleuth.lab.splitting import Split, first_with_same, joined, split_by_group

Progress = Callable[[int, int], object]

_BATCH_MESSAGES = 64
_GLANCED_MESSAGES = 50
_MOSTLY_LETTERS = re.compile(rb"[A-Za-z0-9#\s]")


@dataclass
class Material:
    """A dataset as learners take it.

    Attributes
    ----------
    values
        Shape (samples, columns), by the name of the features. A table's name is ''.
    lengths
        How many bytes of each message were measured.
    is_confounded
        Whether length predicts the class and could not be taken out.
    """

    names: list[str]
    split: Split
    values: dict[str, Array]
    lengths: Array
    sha256: str
    notes: list[str]
    confounds: list[Confound] = field(default_factory=list)
    is_confounded: bool = False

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


def _measure(
    dataset: Dataset, measures: Mapping[str, Measure], lengths: Array, on_progress: Progress
) -> tuple[dict[str, Array], list[bytes]]:
    """Return the features and each message's digest, holding only a few messages at a time."""
    widths = [measure.width for measure in measures.values()]
    if len(lengths) * sum(widths) > MAX_CELLS:
        raise LimitError(
            dataset.name,
            f"would give more than the limit of {MAX_CELLS:,} values; choose fewer --features",
        )

    def measure_batch(start: int) -> tuple[Array, list[bytes]]:
        places = range(start, min(start + _BATCH_MESSAGES, len(lengths)))
        messages = [dataset.messages[at].read(int(lengths[at])) for at in places]
        return measure_all(list(measures.values()), messages), list(map(_digest, messages))

    values = np.empty((len(lengths), sum(widths)), np.float32)
    digests: list[bytes] = []
    for rows, more in in_threads(measure_batch, range(0, len(lengths), _BATCH_MESSAGES)):
        values[len(digests) : len(digests) + len(rows)] = rows
        digests += more
        on_progress(len(digests), len(lengths))
    return dict(zip(measures, np.hsplit(values, np.cumsum(widths)[:-1]), strict=True)), digests


def _cut(lengths: Array, classes: Array, max_bytes: int, notes: list[str]) -> Array:
    if n_long := int(np.count_nonzero(lengths > max_bytes)):
        limit = units.size(max_bytes)
        notes.append(f"only the first {limit} of {units.count(n_long, 'message')} was measured")
    capped = np.minimum(lengths, max_bytes)
    matched = matched_lengths(capped, classes)
    if n_cut := int(np.count_nonzero(matched < capped)):
        notes.append(
            f"{units.count(n_cut, 'message')} lost an end, so that every class has the same "
            f"lengths; {matched.sum() / capped.sum():.1%} of the bytes remain"
        )
    return matched


def prepare(
    dataset: Dataset,
    measures: Mapping[str, Measure],
    *,
    max_bytes: int,
    test_share: float,
    alpha: float,
    seed: int,
    on_progress: Progress,
) -> Material:
    """Measure and split. Nothing here learns from one sample about another's features."""
    names = sorted(set(dataset.labels))
    numbers = {name: number for number, name in enumerate(names)}
    classes, notes = np.array([numbers[label] for label in dataset.labels]), list(dataset.notes)
    if dataset.values is None:
        lengths = np.array([source.size_bytes for source in dataset.messages])
        measured = _cut(lengths, classes, max_bytes, notes)
        values, digests = _measure(dataset, measures, measured, on_progress)
    else:
        lengths = measured = np.zeros(len(classes)) if dataset.lengths is None else dataset.lengths
        # Adding 0 makes -0.0 equal to 0.0.
        values, digests = (
            {"": dataset.values},
            [_digest((row + 0.0).tobytes()) for row in dataset.values],
        )

    by_key = first_with_same(dataset.keys)
    groups = joined(by_key, first_with_same(digests))
    split = split_by_group(classes, groups, names, test_share, seed, dataset.name)
    sha256 = hashlib.sha256(b"".join(digests) + classes.astype("<i8").tobytes()).hexdigest()
    material = Material(names, split, values, measured, sha256, notes, list(dataset.confounds))

    if n_copies := int(np.count_nonzero(by_key != by_key[first_with_same(digests)])):
        description = (
            f"{units.count(n_copies, 'sample')} would have had a duplicate across the split; "
            "each was kept on the side of its first copy"
        )
        material.confounds.append(Confound("duplicates", description))
    if (accuracy := accuracy_from_length(lengths, split, alpha, seed)) is not None:
        material.is_confounded = dataset.values is not None
        remedy = (
            "its column was left out, but other features may follow it; measure equal lengths"
            if material.is_confounded
            else "messages were cut to the same lengths in every class before they were measured"
        )
        description = f"length alone predicts the class, at {accuracy:.1%}; {remedy}"
        material.confounds.append(Confound("length", description))
    return material
