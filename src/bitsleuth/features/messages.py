"""Fixed-length measurements of a message, for learners.

Stored models depend on every value here, so a measure is never changed: add another.
"""

import math
import string
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bitsleuth.core.alphabet import ALPHABET, N_LETTERS
from bitsleuth.core.arrays import Array, Bytes, as_array
from bitsleuth.core.limits import KIB, MIN_MESSAGE_BYTES
from bitsleuth.features.counts import (
    BIT_OF_VALUE,
    byte_counts,
    chi_square_sigmas,
    coincidences,
    count_duplicates,
    count_repeated_words,
    entropy_bits,
    row_counts,
)
from bitsleuth.features.fragments import squashed
from bitsleuth.features.spectrum import bit_word_counts, energy_by_span, parity_spectrum

PATTERN_BYTES = 32
PATTERNS_PER_SUM = 20
N_CORRELATIONS = PATTERN_BYTES - 2
MIN_WORD_BITS = 2
# Three sums are the fewest whose correlation is not always 0, 1 or -1.
MIN_KANT_BYTES = 3 * PATTERN_BYTES * PATTERNS_PER_SUM

_BYTE_MEAN = 127.5
_BYTE_VARIANCE = (256**2 - 1) / 12
_N_SHORT_PARITIES = 8
_MAX_LAG = 64
_LAG_SAMPLE_BYTES = 16 * KIB
_NAMED_LAGS = np.array([1, 2, 3, 4, 8, 16, 32, 64])
_MIN_SYMBOLS = 10
_MAX_PERIOD = 30
_BYTE_KINDS = np.array(
    [
        [chr(value) in kind for value in range(256)]
        for kind in ("\0", "\xff", " ", string.digits, string.ascii_letters, string.printable)
    ],
    float,
)


def _bits(message: Bytes) -> Array:
    """The bias of each bit lane, the shortest parities, and all parities by their span."""
    lanes = (2 * byte_counts(message) @ BIT_OF_VALUE - len(message)) / math.sqrt(len(message))
    spectrum = parity_spectrum(message)
    return squashed(np.concatenate([lanes, spectrum[:_N_SHORT_PARITIES], energy_by_span(spectrum)]))


def _bytes(message: Bytes) -> Array:
    """How uneven the bytes and their differences are, and the shares of each kind and nibble."""
    counts = byte_counts(message)
    shares = counts / len(message)
    steps = (byte_counts(message[1:] - message[:-1]), byte_counts(message[1:] ^ message[:-1]))
    unevenness = squashed(np.array([chi_square_sigmas(each) for each in (counts, *steps)]))
    nibbles = shares.reshape(16, 16)
    extremes = [shares.max(), shares.min(), np.count_nonzero(counts) / 256]
    parts = (extremes, _BYTE_KINDS @ shares, nibbles.sum(axis=1), nibbles.sum(axis=0))
    return np.concatenate([[entropy_bits(counts)], unevenness, np.sqrt(np.concatenate(parts))])


def _blocks(message: Bytes) -> Array:
    """Repeats on and off the borders of blocks, and equal bytes a fixed distance apart."""
    whole = np.ascontiguousarray(message[: len(message) // 16 * 16])
    halves = whole.view("<u8").reshape(-1, 2)
    n_halves = count_duplicates(halves.ravel())
    # One word stands for the 16 bytes. The multiplier is odd, so it loses nothing.
    n_wholes = count_duplicates(halves[:, 0] * np.uint64(0x9E3779B97F4A7C15) ^ halves[:, 1])
    repeats = np.array(
        [
            count_duplicates(whole.view("<u4")),
            n_halves,
            n_wholes,
            # A cipher with blocks of 16 bytes never repeats half a block alone.
            max(n_halves - 2 * n_wholes, 0),
            count_repeated_words(message, 4),
            count_repeated_words(message, 8),
        ]
    )
    matches, comparisons = coincidences(message[:_LAG_SAMPLE_BYTES], _MAX_LAG)
    sigmas = squashed((matches - comparisons / 256) / np.sqrt(np.maximum(comparisons, 1) / 256))
    peak = [sigmas.max(), sigmas.mean(), math.log2(1 + sigmas.argmax())]
    return np.concatenate([np.log1p(repeats), repeats[1:4] > 0, sigmas[_NAMED_LAGS - 1], peak])


def _histogram(message: Bytes) -> Array:
    """The root of each byte value's share, whose variance is the same for all values."""
    roots: Array = np.sqrt(byte_counts(message) / len(message))
    return roots


def _raw(message: Bytes, n_bytes: int) -> Array:
    """The first bytes, and zeros past the end."""
    return as_array(message[:n_bytes].tobytes().ljust(n_bytes, b"\0"))


def _words(message: Bytes, max_bits: int) -> Array:
    """The share of every binary word from MIN_WORD_BITS up, against its share in random bits."""
    counts = bit_word_counts(message, max_bits)
    ratios = [counts * (len(counts) / counts.sum())]
    for _ in range(max_bits - MIN_WORD_BITS):
        ratios.append(ratios[-1].reshape(2, -1).mean(axis=0))
    return np.concatenate(ratios[::-1])


def word_names(max_bits: int) -> list[str]:
    """Return the words that the 'words' measure counts, each with its first bit on the left."""
    lengths = range(MIN_WORD_BITS, max_bits + 1)
    return [f"{word:0{bits}b}"[::-1] for bits in lengths for word in range(1 << bits)]


def _kant(message: Bytes) -> Array:
    """Kant's 30 cross-correlations (section 4.3), then the mean of the summed patterns."""
    group_bytes = PATTERN_BYTES * PATTERNS_PER_SUM
    centred = np.zeros(-(-len(message) // group_bytes) * group_bytes)
    centred[: len(message)] = message - _BYTE_MEAN
    # In deviations of a difference. In the paper's units the exponential overflows.
    unit = math.sqrt(2 * PATTERNS_PER_SUM * _BYTE_VARIANCE)
    sums = centred.reshape(-1, PATTERNS_PER_SUM, PATTERN_BYTES).sum(axis=1) / unit
    series = np.exp(-np.diff(sums, axis=1))
    series -= series.mean(axis=0)
    norms = np.sqrt(np.einsum("ij,ij->j", series, series)) + 1e-9
    products = np.einsum("ij,ij->j", series[:, :-1], series[:, 1:])
    return np.concatenate([products / (norms[:-1] * norms[1:]), sums.mean(axis=0)])


def _of_lags(symbols: Bytes) -> Array:
    """What tells flat ciphers from machines: uneven differences, and repeats of whole groups.

    A key that comes round again, even shifted or as plaintext, drops out of the differences or
    the sums of letters one period apart.
    """
    later = sliding_window_view(np.resize(symbols, len(symbols) + _MAX_PERIOD)[1:], len(symbols))
    expected, parts = len(symbols) / N_LETTERS, []
    for mixed in (later + (2 * N_LETTERS - symbols), later + symbols):
        chi_squares = np.square(row_counts(mixed % N_LETTERS, N_LETTERS) - expected).sum(axis=1)
        sigmas = (chi_squares / expected - (N_LETTERS - 1)) / math.sqrt(2 * (N_LETTERS - 1))
        parts += [sigmas, np.sort(sigmas)[-2:]]
    groups = (
        symbols[: len(symbols) // n * n].reshape(-1, n) @ 32 ** np.arange(n) for n in range(2, 7)
    )
    return np.concatenate(
        [squashed(np.concatenate(parts)), np.log1p(list(map(count_duplicates, groups)))]
    )


def _letters(message: Bytes) -> Array:
    """What the ranking of classical ciphers goes by; zeros where there is no such text."""
    # These load Numba, which a model of binary data should not wait for.
    from bitsleuth.features.letters import letter_statistics
    from bitsleuth.formats.cryptogram import Cryptogram

    text = Cryptogram(message[:_LAG_SAMPLE_BYTES].tobytes().decode(errors="replace"))
    if len(text.symbols if text.is_numeric else text.letters) < _MIN_SYMBOLS:
        return _no_letters()
    return np.concatenate([letter_statistics(text).features, _of_lags(text.symbols)])


@cache
def _no_letters() -> Array:
    return np.zeros_like(_letters(as_array(ALPHABET.encode())))


_MEASURES: dict[str, Callable[..., Array]] = {
    "bits": _bits,
    "bytes": _bytes,
    "blocks": _blocks,
    "histogram": _histogram,
    "letters": _letters,
    "kant": _kant,
    "raw": _raw,
    "words": _words,
}
_SIZES = {"raw": range(1, 16 * KIB + 1), "words": range(MIN_WORD_BITS, 13)}


class Measure(NamedTuple):
    """One kind of measurement. 'raw' has a `size` in bytes, and 'words' one in bits."""

    name: str
    size: int | None = None

    def __call__(self, message: bytes) -> Array:
        """Measure one message, which is filled with zeros up to MIN_MESSAGE_BYTES."""
        data = as_array(message.ljust(MIN_MESSAGE_BYTES, b"\0"))
        if (sizes := _SIZES.get(self.name)) is None:
            return _MEASURES[self.name](data)
        if self.size not in sizes:
            raise ValueError(f"the size of {self.name!r} must be from {sizes[0]} to {sizes[-1]:,}")
        return _MEASURES[self.name](data, self.size)

    @property
    def width(self) -> int:
        """How many values it gives."""
        return len(self(b""))


def measure_all(measures: Sequence[Measure], messages: Iterable[bytes]) -> Array:
    """Return one row a message, with the measures side by side."""
    parts = ([measure(message) for measure in measures] for message in messages)
    return np.array([np.concatenate(each, dtype=np.float32) for each in parts])
