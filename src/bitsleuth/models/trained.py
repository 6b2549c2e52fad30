"""A model of the user's own classes, with what its blind test measured."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bitsleuth.core.arrays import Array
from bitsleuth.core.errors import ModelError
from bitsleuth.core.limits import MAX_MESSAGE_BYTES
from bitsleuth.models.file import ModelFile
from bitsleuth.models.steps import Chain, decode, encode, run

KIND = "lab"
KIND_VERSION = 1

# Kept as an array, so that the file's digest covers it.
_DESCRIPTION = "description"


class Guess(NamedTuple):
    """The class that a model puts first, and each class's probability given that it does."""

    label: str
    probabilities: dict[str, float]
    is_familiar: bool


def margins_of(scores: Array) -> Array:
    """Return how far each row's best score leads its second."""
    second, best = np.partition(scores, -2, axis=1)[:, -2:].T
    margins: Array = best - second
    return margins


def strangeness(rows: Array, lows: Array, highs: Array, widths: Array) -> Array:
    """Return how far each row lies outside a box, summed over the features, in their widths."""
    distances: Array = (np.abs(rows - np.clip(rows, lows, highs)) / widths).sum(axis=1)
    return distances


@dataclass(frozen=True, eq=False)
class TrainedModel:
    """What `lab train` saves.

    Attributes
    ----------
    measures, length_range
        For a model of messages: the name and size of each measure, and the fewest and most bytes
        that were measured in training.
    kept_share, headers
        How much of a message is measured at most, and the file formats that each class had.
    columns
        For a model of tables: the names of its features.
    chain
        From those features to one score for each of `classes`.
    tier_borders, confusion
        The blind test, in shape (tiers, true class, named class), with each key counting once.
        An answer's tier is set by how far its class's score leads the next.
    boxes
        Shape (3, classes, features): the lowest and highest values in training, and the widths
        that `strangeness` counts in. A row stranger than `max_strangeness` is unfamiliar.
    is_proven, record
        Whether the blind test beat chance, and a sentence on how it went.
    version
        The start of the file's digest.
    """

    classes: Sequence[str]
    measures: Sequence[tuple[str, int | None]]
    length_range: Sequence[int]
    kept_share: float
    headers: Sequence[Sequence[str]]
    columns: Sequence[str]
    chain: Chain
    tier_borders: Array
    confusion: Array
    boxes: Array
    max_strangeness: float
    is_proven: bool
    record: str
    source: str = "<model>"
    version: str = ""

    @cached_property
    def _posteriors(self) -> Array:
        """Shape (tiers, named, true), with all classes equally likely beforehand."""
        n_classes = len(self.classes)
        tier_shares = self.confusion.sum(axis=(1, 2), keepdims=True) / self.confusion.sum() + 1e-9
        # One more key a class, half of it named rightly, keeps a small test from claiming 100%.
        counts = self.confusion + tier_shares * (np.eye(n_classes) + 1 / n_classes) / 2
        likelihoods = counts / counts.sum(axis=(0, 2), keepdims=True)
        posteriors: Array = (likelihoods / likelihoods.sum(axis=1, keepdims=True)).swapaxes(1, 2)
        return posteriors

    def guess(self, rows: Array) -> Iterator[Guess]:
        """Classify rows of shape (samples, features)."""
        with np.errstate(all="ignore"):
            scores = run(self.chain, rows)
            tiers, answers = (
                np.digitize(margins_of(scores), self.tier_borders),
                scores.argmax(axis=1),
            )
        are_familiar = strangeness(rows, *self.boxes[:, answers]) <= self.max_strangeness
        for tier, best, is_familiar in zip(tiers, answers, are_familiar.tolist(), strict=True):
            shares = self._posteriors[tier, best].tolist()
            yield Guess(
                self.classes[best], dict(zip(self.classes, shares, strict=True)), is_familiar
            )

    def save(self, path: Path | str) -> None:
        """Write the model atomically."""
        arrays: dict[str, Array] = {}
        stored = (part.name for part in fields(self) if part.name not in ("source", "version"))
        description = {name: encode(getattr(self, name), arrays) for name in stored}
        arrays[_DESCRIPTION] = np.frombuffer(json.dumps(description).encode(), np.uint8)
        ModelFile(KIND, KIND_VERSION, arrays).save(Path(path))

    @classmethod
    def load(cls, path: Path | str) -> "TrainedModel":
        """Read a model file, raising ModelError if it is not a sound one from `lab train`."""
        return cls.from_file(ModelFile.load(Path(path), KIND, KIND_VERSION))

    @classmethod
    def from_file(cls, file: ModelFile) -> "TrainedModel":
        """Check and take the arrays of an open file."""
        try:
            description = json.loads(file.array(_DESCRIPTION, None).tobytes())
            parts = {name: decode(value, file) for name, value in description.items()}
            model = cls(**parts, source=file.source, version=file.digest[:12])
            with np.errstate(all="raise", under="ignore"):
                if model._is_sound():
                    return model
        except ModelError:
            raise
        except Exception:  # Steps whose shapes do not chain fail in many ways.
            pass
        raise ModelError(file.source, "its steps are malformed; train it again")

    def _is_sound(self) -> bool:
        n_classes, (n_sides, n_boxes, n_features) = len(self.classes), self.boxes.shape
        scores = run(self.chain, self.boxes[0, :1])
        if self.measures:
            shortest, longest = self.length_range
            fits = isinstance(longest, int) and 0 < shortest <= longest <= MAX_MESSAGE_BYTES
        else:
            fits = len(self.columns) == n_features
        return bool(
            fits
            and all(isinstance(text, str) for text in (*self.classes, *self.columns, self.record))
            and (n_sides, n_boxes, scores.shape) == (3, n_classes, (1, n_classes))
            and self.confusion.shape == (len(self.tier_borders) + 1, n_classes, n_classes)
            and self.confusion.sum() > 0
            and (np.diff(self.tier_borders) >= 0).all()
            and 0 < self.kept_share <= 1
            and [isinstance(each, list) for each in self.headers] == [True] * n_classes
            and self.confusion.min() >= 0
            and self.boxes[2].min() > 0
            and self.max_strangeness > 0
        )
