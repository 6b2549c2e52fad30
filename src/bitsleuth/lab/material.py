"""A measured dataset and its split, with the confounds that these bring to light."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bitsleuth.core import units
from bitsleuth.lab.dataset import Dataset
from bitsleuth.lab.lengths import accuracy_from_length
from bitsleuth.lab.measuring import Measured
from bitsleuth.lab.result import Confound
from bitsleuth.lab.significance import BlindTest
from bitsleuth.lab.splitting import Split, first_with_same, joined, split_by_group


@dataclass(frozen=True)
class Material:
    """What the pipelines of one comparison are trained and tested on."""

    dataset: Dataset
    measured: Measured
    split: Split
    test: BlindTest

    @classmethod
    def of(cls, dataset: Dataset, measured: Measured, test_share: float, seed: int) -> "Material":
        """Split so that neither a key nor a copy is on both sides."""
        groups = joined(*map(first_with_same, (dataset.keys, *measured.digests)))
        split = split_by_group(
            dataset.classes, groups, dataset.class_names, test_share, seed, dataset.name
        )
        return cls(dataset, measured, split, BlindTest(split))

    @property
    def sha256(self) -> str:
        """A digest of the samples and their classes."""
        classes = self.split.classes.astype("<i8").tobytes()
        return hashlib.sha256(b"".join(self.measured.digests[0]) + classes).hexdigest()

    def confounds(self, alpha: float, seed: int) -> Iterator[Confound]:
        """Yield what would have given a high score, or may still, apart from the classes."""
        dataset = self.dataset
        yield from dataset.confounds
        keys = first_with_same(dataset.keys)
        copies = [keys != keys[first_with_same(each)] for each in self.measured.digests]
        if n_copies := int(np.count_nonzero(np.any(copies, axis=0))):
            yield Confound(
                "duplicates",
                f"{units.count(n_copies, 'duplicate')} could have crossed the split; "
                "each was kept on the side of its first copy",
            )
        sizes = np.array([source.size_bytes for source in dataset.messages])
        columns = [sizes] if dataset.messages else dataset.lengths
        shares = (
            accuracy_from_length(each, self.split, self.test, alpha, seed) or 0 for each in columns
        )
        if share := max(shares, default=0):
            yield Confound("length", f"length alone predicts the class, at {share:.1%}")
