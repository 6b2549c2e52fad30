"""Labelled samples, whatever they were read from."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bitsleuth.core import units
from bitsleuth.core.arrays import Array
from bitsleuth.core.errors import InputError, LimitError
from bitsleuth.core.limits import MAX_CLASSES, MAX_SAMPLES, MIN_MESSAGE_BYTES
from bitsleuth.lab.result import Confound
from bitsleuth.readers.files import Source

# The list of samples in a folder from `lab generate`.
INDEX_NAME = "samples.jsonl"
INDEX_VERSION = 1

MIN_CLASS_SAMPLES = 10


@dataclass(frozen=True, eq=False)
class Dataset:
    """Either messages or a table of features, with a label for each sample.

    Attributes
    ----------
    keys
        What each sample was encrypted under. None is a key that no other sample has.
    are_keys_known
        Whether `keys` was recorded or named. If not, samples may share keys that it misses.
    lengths
        For a table, its columns that hold the length of each sample's message.
    algorithms
        For generated samples, what made each. A class may hold several.
    notes, confounds
        What reading left out or found.
    files
        The paths or descriptors that were read, which no output may replace.
    """

    name: str
    labels: Sequence[str]
    keys: Sequence[Hashable]
    messages: Sequence[Source] = ()
    are_keys_known: bool = False
    values: Array | None = None
    columns: Sequence[str] = ()
    lengths: Sequence[Array] = ()
    algorithms: Sequence[str] = ()
    notes: Sequence[str] = field(default_factory=list)
    confounds: Sequence[Confound] = field(default_factory=list)
    files: Sequence[str | int] = ()

    @classmethod
    def from_messages(
        cls,
        messages: Iterable[bytes | str],
        labels: Iterable[object],
        keys: Iterable[Hashable] | None = None,
    ) -> "Dataset":
        """Take messages from memory, with text as UTF-8."""
        contents = (each.encode() if isinstance(each, str) else bytes(each) for each in messages)
        sources = [Source(f"<{at}>", len(each), content=each) for at, each in enumerate(contents)]
        return cls("<messages>", **_labelled(labels, keys), messages=sources)

    @classmethod
    def from_features(
        cls, values: ArrayLike, labels: Iterable[object], keys: Iterable[Hashable] | None = None
    ) -> "Dataset":
        """Take features of shape (samples, features) from memory."""
        rows = np.asarray(values, float)
        if rows.ndim != 2 or not rows.size:
            raise InputError("<features>", "needs the shape (samples, features)")
        for row, column in np.argwhere(~np.isfinite(rows))[:1]:
            raise InputError("<features>", f"row {row}, column {column} is missing or infinite")
        names = [str(name) for name in getattr(values, "columns", range(1, rows.shape[1] + 1))]
        return cls("<features>", **_labelled(labels, keys), values=rows, columns=names)

    @cached_property
    def class_names(self) -> list[str]:
        """The distinct labels, in order."""
        return sorted(set(self.labels))

    @cached_property
    def classes(self) -> Array:
        """Each sample's place in `class_names`."""
        numbers = {name: number for number, name in enumerate(self.class_names)}
        return np.array([numbers[label] for label in self.labels])

    def __post_init__(self) -> None:
        n_samples = len(self.messages) if self.values is None else len(self.values)
        if {len(self.labels), len(self.keys)} != {n_samples}:
            raise InputError(self.name, "its samples, labels and keys differ in number")
        sizes = Counter(self.labels)
        if n_samples > MAX_SAMPLES:
            raise LimitError(self.name, f"has more than the limit of {MAX_SAMPLES:,} samples")
        if len(sizes) > MAX_CLASSES:
            raise LimitError(
                self.name, f"has {len(sizes):,} classes, over the limit of {MAX_CLASSES:,}"
            )
        if len(sizes) < 2:
            found = f"only one class, {self.labels[0]!r}" if sizes else "no samples"
            raise InputError(self.name, f"has {found}; at least two classes are needed")
        if tiny := [f"{name!r} has {n}" for name, n in sizes.items() if n < MIN_CLASS_SAMPLES]:
            raise InputError(
                self.name,
                f"a class needs {MIN_CLASS_SAMPLES} samples to be tested, and "
                f"{units.listed(tiny)}; add samples or leave the class out",
            )
        if short := [each for each in self.messages if (each.size_bytes or 0) < MIN_MESSAGE_BYTES]:
            others = f", like {len(short) - 1:,} more" * (len(short) > 1)
            cause = (
                f"is under {MIN_MESSAGE_BYTES} bytes{others}; remove what is too short to measure"
            )
            raise InputError(short[0].name, short[0].fault or cause)


def _labelled(labels: Iterable[object], keys: Iterable[Hashable] | None) -> dict[str, Any]:
    names = list(labels)
    given = [None] * len(names) if keys is None else list(keys)
    for what, values in (("label", names), ("key", [] if keys is None else given)):
        for at, value in enumerate(values):
            if value is None or (isinstance(value, float | np.floating) and np.isnan(value)):
                raise InputError(f"<{at}>", f"its {what} is missing")
    return {"labels": list(map(str, names)), "keys": given, "are_keys_known": keys is not None}
