"""One try at a repeating key, and whether to believe it."""

import math
import string
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bitsleuth.core.arrays import Bytes
from bitsleuth.features.counts import byte_counts, entropy_bits, row_counts
from bitsleuth.features.evidence import excess_bits
from bitsleuth.formats.signatures import recognise
from bitsleuth.formats.text import as_text, is_flawless
from bitsleuth.identify.keysearch import HYPOTHESES, UNDO, Columns
from bitsleuth.models.plaintext import (
    BINARIES,
    READABLE_BITS,
    bits_per_byte,
    plaintext_models,
)

MAX_KEY_BYTES = 64
MIN_BYTES_PER_KEY_BYTE = 4

_SEARCH_BITS = math.log2(len(HYPOTHESES) * MAX_KEY_BYTES)
_MAX_BITS_PER_BYTE = 6.5
# The two loosest models fit too much to be believed without lines.
_READABLE_BITS = {"base64": 6.5, "hex": 4.5, "numbers": 0, "listing": 0}
_MIN_DISTINCT = {"base64": 40, "hex": 14}
# Erased flash and blank fields are padding, not zeros under a key.
_PADDING = (b"\xff", b" ")
_PRINTABLE = string.printable.encode()
# A key must explain the bytes this much better than no key does.
_MIN_GAIN_BITS = 32
MIN_GAIN_BITS_PER_BYTE = 0.75


@dataclass(frozen=True)
class Attempt:
    """A key, and the sample it decrypts."""

    model: str
    operation: str
    key: Bytes
    plaintext: Bytes
    cost_bits: float

    @cached_property
    def has_header(self) -> bool:
        return recognise(self.plaintext.tobytes(), None) is not None

    @property
    def evidence_bits(self) -> float:
        return 8 * len(self.plaintext) - self.total_bits - _SEARCH_BITS

    @property
    def total_bits(self) -> float:
        # XOR is much the commoner, so add must fit better to win.
        return self.cost_bits + 8 * len(self.key) + 2 * (self.operation == "add")


def decrypt(data: Bytes, key: Bytes, operation: str) -> Bytes:
    """Undo a repeating key."""
    keystream = np.tile(key, -(-len(data) // len(key)))[: len(data)]
    UNDO[operation](data, keystream, out=keystream)
    return keystream


def try_key(sample: Bytes, model: str, operation: str, key: Bytes) -> Attempt:
    """Decrypt with the shortest form of `key`, and price the result."""
    raw = key.tobytes()
    key = key[: (raw + raw).index(raw, 1)]
    plaintext = decrypt(sample, key, operation)
    return Attempt(model, operation, key, plaintext, plaintext_models()[model].cost_bits(plaintext))


def _reads_as_text(attempt: Attempt) -> bool:
    counts = byte_counts(attempt.plaintext)
    text = as_text(attempt.plaintext.tobytes())
    if not text or np.count_nonzero(counts) < _MIN_DISTINCT.get(attempt.model, 8):
        return False
    # Half of UTF-16 is zeros, which would pass any characters between them.
    if attempt.model == "utf-16":
        return bits_per_byte(text.encode()) <= READABLE_BITS
    # A key can turn a table's constant columns into any letters it likes.
    columns = Columns.of_period(attempt.plaintext, len(attempt.key))
    is_constant = row_counts(columns.cells.T)[:, ord("!") :].max(axis=1) > 0.8 * len(columns.cells)
    if len(columns.cells) >= 6 and is_constant.mean() >= 0.2:
        return False
    # It can also move any narrow range of bytes onto letters or digits, but not make lines.
    has_lines = is_flawless(text) and 2 <= counts[ord("\n")] < len(text) / 2
    limit = min(_READABLE_BITS.get(attempt.model, READABLE_BITS), entropy_bits(counts) + 1.5)
    return has_lines or attempt.cost_bits / len(attempt.plaintext) < limit


def holds_strings(attempt: Attempt) -> bool:
    """Say whether what lies between the zeros is text, and enough to bear the key out."""
    strings = attempt.plaintext[attempt.plaintext != 0].tobytes()
    is_enough = len(strings) >= 32 + MIN_BYTES_PER_KEY_BYTE * len(attempt.key)
    return is_enough and bool(as_text(strings)) and bits_per_byte(strings) <= READABLE_BITS


def _reveals_zeros(attempt: Attempt, sample: Bytes) -> bool:
    """Tell a key over a binary from an ordinary table whose columns are constant."""
    key = attempt.key
    if 8 * np.count_nonzero(key == 0) > len(key) or key.tobytes() in _PADDING:
        return False
    is_zero = attempt.plaintext == 0
    if len(key) == 1 and is_zero.all():
        return False
    # Real zeros come in runs, unlike the lead bytes of UTF-8.
    in_runs = np.mean(is_zero[:-2] & is_zero[1:-1] & is_zero[2:])
    if in_runs < 0.7 * is_zero.mean() ** 3:
        return False
    # Text that is mostly "0" or "-" is still text, and so is a table of strings.
    if not is_zero.all() and as_text(sample[~is_zero].tobytes()):
        return False
    if is_flawless(sample[sample != 0].tobytes().decode(errors="replace")):
        return False
    columns = Columns.of_period(attempt.plaintext, len(key))
    zeros = row_counts(columns.cells.T)[:, 0]
    # Zeros fall on every key byte alike, but a table has both constant and varying columns.
    if zeros.min() < 0.4 * zeros.max() and zeros.max() > 0.75 * len(columns.cells):
        return False
    is_settled = excess_bits(zeros, len(columns.cells), 1 / 256) > 10
    return bool(is_settled.mean() >= 0.85 and len(columns.cells) >= 2 * MIN_BYTES_PER_KEY_BYTE)


def _keyless_bits(sample: Bytes) -> float:
    """Return the cost of the bytes as they stand: as a plaintext, or as printable noise."""
    is_printable = not sample.tobytes().translate(None, _PRINTABLE)
    noise_bits = len(sample) * (math.log2(len(_PRINTABLE)) if is_printable else 8)
    return min(noise_bits, *(model.cost_bits(sample) for model in plaintext_models().values()))


def is_sound(attempt: Attempt, sample: Bytes, required_bits: float) -> bool:
    """Say whether the key beats chance, beats having no key, and gives a real plaintext."""
    if not attempt.key.any() or attempt.evidence_bits < required_bits:
        return False
    if attempt.model in BINARIES and attempt.has_header:
        return True
    if attempt.cost_bits / len(sample) > _MAX_BITS_PER_BYTE:
        return False
    # A key leaves few zeros behind.
    if np.mean(sample == 0) > max(np.mean(attempt.plaintext == 0) / 4, 0.2):
        return False
    gain_bits = _keyless_bits(sample) - attempt.total_bits
    if gain_bits < _MIN_GAIN_BITS + MIN_GAIN_BITS_PER_BYTE * len(sample):
        return False
    if attempt.model in BINARIES:
        return holds_strings(attempt) or _reveals_zeros(attempt, sample)
    return _reads_as_text(attempt)
