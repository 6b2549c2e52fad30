"""The model that tells mid-stream compressed data from random bytes."""

import math
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from bitsleuth.core.arrays import Array
from bitsleuth.core.errors import ModelError
from bitsleuth.models.file import SHIPPED_FOLDER, ModelFile
from bitsleuth.models.network import Network

KIND = "fragments"
KIND_VERSION = 1
SHIPPED_PATH = SHIPPED_FOLDER / "fragments.npz"

COMPRESSORS = ("gzip", "zstd", "bzip2")
CLASSES = ("random", "other", *COMPRESSORS)
MIN_WINDOW_BYTES = 256
MAX_WINDOW_BYTES = 16384
# The share of random windows whose score lies in the fitted tail.
TAIL_SHARE = 0.005

_N_PARITIES = 8192
_N_UNTRAINED_FEATURES = 26


def compression_score(logits: Array) -> Array:
    """Return the log odds of any compressor against random bytes."""
    score: Array = np.logaddexp.reduce(logits[..., -len(COMPRESSORS) :], axis=-1) - logits[..., 0]
    return score


@dataclass(frozen=True)
class FragmentModel:
    """A projection, a network, and the measured tail of its score on random bytes.

    Attributes
    ----------
    basis_steps
        Shape (components, parities), in 8-bit steps; rows are scaled to unit length on use.
    network
        From `fragment_features` to one logit for each of CLASSES.
    tail
        Shape (3, lengths): log2 of the window length, the score that TAIL_SHARE of random
        windows exceed, and the mean excess of those that do.
    version
        The start of the file's digest.
    """

    basis_steps: Array
    network: Network
    tail: Array
    version: str = ""

    @cached_property
    def basis(self) -> Array:
        """The projection that `fragment_features` takes."""
        return unit_rows(self.basis_steps)

    def evidence_bits(self, score: float, window_bytes: int) -> float:
        """Return -log2 of the chance that a random window scores as high."""
        lengths, starts, mean_excesses = self.tail
        start = np.interp(math.log2(window_bytes), lengths, starts)
        mean_excess = np.interp(math.log2(window_bytes), lengths, mean_excesses)
        if score < start:
            return 0.0
        return float((score - start) / mean_excess / math.log(2) - math.log2(TAIL_SHARE))

    def to_arrays(self) -> dict[str, Array]:
        """Return the arrays that `load` reads."""
        return {"basis": self.basis_steps, "tail": self.tail, **self.network.to_arrays()}

    @classmethod
    def load(cls, path: Path | str) -> "FragmentModel":
        """Read a model file, raising ModelError if it is not a sound fragment model."""
        return cls.from_file(ModelFile.load(Path(path), KIND, KIND_VERSION))

    @classmethod
    def from_file(cls, file: ModelFile) -> "FragmentModel":
        """Check and take the arrays of an open file."""
        basis = file.array("basis", None, _N_PARITIES)
        network = Network.from_file(file, len(basis) + _N_UNTRAINED_FEATURES, len(CLASSES))
        tail = file.array("tail", 3, None)
        if (np.diff(tail[0]) <= 0).any() or (tail[2] <= 0).any() or not basis.any(axis=1).all():
            raise ModelError(file.source, "its basis or calibration is malformed; rebuild it")
        return cls(basis, network, tail, file.digest[:12])


def unit_rows(matrix: Array) -> Array:
    """Scale each row to length 1."""
    rows = matrix.astype(np.float32)
    rows /= np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None]
    return rows


@cache
def shipped_model() -> FragmentModel:
    """Return the model inside the package."""
    return FragmentModel.load(SHIPPED_PATH)
