"""Tests that uniform random bytes pass."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from bitsleuth.core import units
from bitsleuth.core.arrays import Array, Bytes, sliding_words
from bitsleuth.core.limits import KIB, MIB
from bitsleuth.features.counts import (
    BIT_OF_VALUE,
    byte_counts,
    chi_square,
    coincidences,
    row_counts,
)
from bitsleuth.features.evidence import deviation_bits, excess_bits, histogram_bits, poisson_bits

CHUNK_BYTES = MIB
_MAX_LAG = 256
_LAG_SAMPLE_BYTES = 16 * KIB
_PATCH_BYTES = 1 * KIB
_PRINTABLE_SHARE = 95 / 256


class Flaw(NamedTuple):
    """A departure from uniformity, with its evidence after allowing for where else we looked."""

    bits: float
    description: str


def _skew_bits(counts: Array) -> float:
    # An ordinary chi-square leaves nothing to find, and most inputs stop here.
    is_ordinary = chi_square(counts) < len(counts) + 2 * math.sqrt(2 * len(counts))
    return 0.0 if is_ordinary else histogram_bits(counts)


def _frequencies(counts: Array) -> Flaw:
    used = np.count_nonzero(counts)
    return Flaw(_skew_bits(counts), f"byte frequencies are uneven ({used} of 256 values occur)")


def _one_value(counts: Array) -> Flaw:
    total = counts.sum()
    bits = deviation_bits(counts, total, 1 / 256)
    value = int(bits.argmax())
    share = f"{counts[value] / total:.2%} of the bytes, against 0.39%"
    return Flaw(bits[value] - math.log2(2 * 256), f"0x{value:02x} makes up {share}")


def _bit_bias(counts: Array) -> Flaw:
    total = counts.sum()
    ones = counts @ BIT_OF_VALUE
    ones, trials = np.append(ones, ones.sum()), np.array([total] * 8 + [8 * total])
    bits = deviation_bits(ones, trials, 0.5)
    worst = int(bits.argmax())
    where = f"bit {worst} of each byte is" if worst < 8 else "bits are"
    share = ones[worst] / trials[worst]
    return Flaw(bits[worst] - math.log2(2 * 9), f"{where} set {share:.1%} of the time")


def _neighbours(chunk: Bytes) -> Flaw:
    histograms = [byte_counts(chunk[1:] - chunk[:-1]), byte_counts(chunk[1:] ^ chunk[:-1])]
    if len(chunk) >= 16 * KIB:
        histograms.append(np.bincount(sliding_words(chunk, 2)[::2], minlength=1 << 16))
    bits = max(map(_skew_bits, histograms)) - math.log2(len(histograms))
    return Flaw(bits, "neighbouring bytes are not independent and uniform")


def _periods(chunk: Bytes) -> Flaw:
    matches, comparisons = coincidences(chunk[:_LAG_SAMPLE_BYTES], min(_MAX_LAG, len(chunk) - 1))
    bits = excess_bits(matches, comparisons, 1 / 256)
    best = int(bits.argmax())
    share = f"{matches[best] / comparisons[best]:.1%} of the time, against 0.4%"
    return Flaw(bits[best] - math.log2(len(bits)), f"bytes {best + 1} apart are equal {share}")


def _repeats(chunk: Bytes) -> Flaw:
    # Sorted little-endian words that share their last k bytes are neighbours.
    words = np.sort(sliding_words(chunk, 8))
    differences = words[1:] ^ words[:-1]
    differences = differences[differences < 1 << 32]
    n_pairs = max(len(words) ** 2 / 2, 1)
    # Counting matches of exactly four bytes counts one for each repeated string.
    n_strings = int(np.count_nonzero(differences >= 1 << 24))
    n_long = int(np.count_nonzero(differences == 0))
    short_bits = poisson_bits(n_strings, n_pairs / 2**32)
    long_bits = 64 - math.log2(n_pairs) + math.log2(n_long) if n_long else 0
    length, count = (8, n_long) if long_bits > short_bits else (4, n_strings)
    description = f"a string of {length} bytes occurs again at {units.count(count, 'place')}"
    return Flaw(max(short_bits, long_bits) - 1, description)


def _printable_run(chunk: Bytes) -> Flaw:
    breaks = np.flatnonzero(chunk - np.uint8(32) >= 95)
    longest = int(np.diff(breaks, prepend=-1, append=len(chunk)).max()) - 1
    bits = -longest * math.log2(_PRINTABLE_SHARE) - math.log2(len(chunk))
    return Flaw(bits, f"{longest:,} printable characters stand in a row")


def _patches(chunk: Bytes) -> Flaw:
    n_patches = len(chunk) // _PATCH_BYTES
    if n_patches < 2:
        return Flaw(0, "")
    counts = row_counts(chunk[: n_patches * _PATCH_BYTES].reshape(n_patches, -1))
    worst = counts[np.einsum("ij,ij->i", counts, counts).argmax()]
    return Flaw(_skew_bits(worst) - math.log2(n_patches), "one KiB has uneven byte frequencies")


_HISTOGRAM_TESTS: tuple[Callable[[Array], Flaw], ...] = (_frequencies, _one_value, _bit_bias)
_SEQUENCE_TESTS: tuple[Callable[[Bytes], Flaw], ...] = (
    _repeats,
    _periods,
    _neighbours,
    _printable_run,
    _patches,
)
N_TESTS = len(_HISTOGRAM_TESTS) + len(_SEQUENCE_TESTS)


def find_flaws(data: Bytes, required_bits: float) -> Iterator[Flaw]:
    """Yield the failed tests. Random bytes fail any with chance under 2**-required_bits.

    `data` needs at least 8 bytes. No further chunk is read once a flaw is known.
    """
    required_bits += math.log2(N_TESTS)
    counts = byte_counts(data)
    is_flawed = False
    chunks = np.array_split(data, -(-len(data) // CHUNK_BYTES))
    for number, chunk in enumerate(chunks):
        whole = (test(counts) for test in _HISTOGRAM_TESTS if number == 0)
        parts = (test(chunk) for test in _SEQUENCE_TESTS)
        for flaws, places in ((whole, 1), (parts, len(chunks))):
            for flaw in flaws:
                if flaw.bits >= required_bits + math.log2(places):
                    is_flawed = True
                    yield flaw
        if is_flawed:
            return
