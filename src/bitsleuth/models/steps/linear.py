"""Steps that scale, pick, mix and join columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from bitsleuth.core.arrays import Array
from bitsleuth.models.network import Network
from bitsleuth.models.steps.step import Chain, Step, run

_ROUNDING = 1e-12

# Each acts on the size of a value and keeps its sign, so that all are defined everywhere.
VALUE_TRANSFORMS: dict[str, Callable[[Array], Array]] = {
    "reciprocal": lambda sizes: 1 / np.where(sizes > _ROUNDING, sizes, np.inf),
    "sqrt": np.sqrt,
    "log": np.log1p,
}


@dataclass(frozen=True, eq=False)
class Scale(Step):
    """Subtract a centre from each column, and divide by its spread."""

    centres: Array
    spreads: Array

    def __call__(self, rows: Array) -> Array:
        scaled: Array = (rows - self.centres) / self.spreads
        return scaled


@dataclass(frozen=True, eq=False)
class Columns(Step):
    """Keep some columns."""

    kept: Array

    def __call__(self, rows: Array) -> Array:
        return rows[:, self.kept]


@dataclass(frozen=True, eq=False)
class Values(Step):
    """Apply one of VALUE_TRANSFORMS."""

    kind: str

    def __call__(self, rows: Array) -> Array:
        sizes = VALUE_TRANSFORMS[self.kind](np.abs(rows))
        return np.where(rows < 0, -sizes, sizes)


@dataclass(frozen=True, eq=False)
class Dense(Step):
    """A `Network`, which with one layer is a linear map."""

    weights: Sequence[Array]
    biases: Sequence[Array]

    def __call__(self, rows: Array) -> Array:
        return Network(self.weights, self.biases).logits(rows)


@dataclass(frozen=True, eq=False)
class Join(Step):
    """Put the outputs of several chains side by side."""

    chains: Sequence[Chain]

    def __call__(self, rows: Array) -> Array:
        return np.hstack([run(chain, rows) for chain in self.chains])


@dataclass(frozen=True, eq=False)
class Vote(Step):
    """Count the classifiers that put each class first."""

    chains: Sequence[Chain]

    def __call__(self, rows: Array) -> Array:
        scores = np.array([run(chain, rows) for chain in self.chains])
        votes: Array = (scores.argmax(axis=2)[..., None] == np.arange(scores.shape[2])).sum(axis=0)
        return votes
