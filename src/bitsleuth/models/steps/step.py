"""What every fitted stage has in common."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from bitsleuth.core.arrays import Array

# A kernel machine holds one number for each row and support vector.
_BATCH_ROWS = 512


class Step(ABC):
    """A fitted stage as a frozen dataclass of arrays, plain values and other steps.

    Its class name and field names are part of the model file's format.
    """

    @abstractmethod
    def __call__(self, rows: Array) -> Array:
        """Map (samples, inputs) to (samples, outputs). A classifier gives a score to each class."""


Chain = Sequence[Step]


def run(chain: Chain, rows: Array) -> Array:
    """Pass `rows` through each step in turn, in batches."""
    batches = []
    for start in range(0, len(rows), _BATCH_ROWS):
        batch = rows[start : start + _BATCH_ROWS].astype(np.float64, copy=False)
        for step in chain:
            batch = step(batch)
        batches.append(batch)
    return np.concatenate(batches)
