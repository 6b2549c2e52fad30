"""Byte-pair models of what people encrypt, to tell a right key or decoding from a wrong one."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

import numpy as np

from bitsleuth.core.arrays import Array, Bytes, as_array
from bitsleuth.core.limits import KIB
from bitsleuth.models.file import SHIPPED_FOLDER, ModelFile

KIND = "plaintext"
KIND_VERSION = 1
SHIPPED_PATH = SHIPPED_FOLDER / "plaintext.npz"

LANGUAGES = ("prose", "capitals", "code")
ALPHABETS = ("base64", "hex")
TEXTS = (*LANGUAGES, *ALPHABETS, "utf-16", "numbers", "listing")
BINARIES = ("executable", "zero-heavy", "strings")
NAMES = (*TEXTS, *BINARIES)

# Costs are stored as bytes, rounded up so that each row's probabilities sum to at most 1.
STEPS_PER_BIT = 8
SAMPLE_BYTES = 4 * KIB
# Prose and code cost 3 to 5 bits a byte, and shuffled or enciphered letters more than 6.
READABLE_BITS = 5.4


@dataclass(frozen=True)
class PlaintextModel:
    """Code lengths in bits: `first[b]` for a byte alone, and `pairs[a, b]` for b after a."""

    name: str
    first: Array
    pairs: Array

    def cost_bits(self, data: Bytes) -> float:
        """Return the length of `data` under this model. Random bytes need 8 bits each."""
        if not len(data):
            return 0.0
        cells = data[:-1].astype(np.intp) << 8 | data[1:]
        return float(self.first[data[0]] + self.pairs.take(cells).sum())


@cache
def plaintext_models() -> dict[str, PlaintextModel]:
    """Return the shipped models by name, in the order of NAMES."""
    file = ModelFile.load(SHIPPED_PATH, KIND, KIND_VERSION)
    first = file.array("first", len(NAMES), 256) / np.float32(STEPS_PER_BIT)
    pairs = file.array("pairs", len(NAMES), 256, 256) / np.float32(STEPS_PER_BIT)
    return {name: PlaintextModel(name, first[row], pairs[row]) for row, name in enumerate(NAMES)}


def bits_per_byte(data: bytes, names: Iterable[str] = LANGUAGES) -> float:
    """Return the cost of the start of `data` under the best of the named models."""
    sample = as_array(data[:SAMPLE_BYTES])
    return min(plaintext_models()[name].cost_bits(sample) for name in names) / max(len(sample), 1)
