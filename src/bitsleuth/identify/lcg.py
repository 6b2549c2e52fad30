"""Keystreams from the linear congruential generators of common libraries.

ASCII leaves the top bit of every keystream byte bare. Those bits are looked up in a sparse index
of the generator's cycle, which gives its state and so the plaintext. Where the cycle is too long
to index on every input, a short linear relation among its outputs names the generator first.
"""

import math
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from bitsleuth.core import units
from bitsleuth.core.arrays import Array, Bytes
from bitsleuth.core.limits import KIB
from bitsleuth.features.counts import MAX_FLAT_CHI_SQUARE, byte_counts, chi_square
from bitsleuth.identify.budget import Budget
from bitsleuth.identify.congruential import GENERATORS, WINDOW_BITS, Tap
from bitsleuth.identify.keystream import SAMPLE_BYTES, report_keystream, top_bit_evidence
from bitsleuth.identify.result import Identification, verdict

_MIN_STRIDE, _MAX_STRIDE = 32, 512
_MAX_INDEX_STATES = 1 << 23
_RELATION_SAMPLE_BYTES = 64 * KIB
_UNIT_CIRCLE = np.exp(2j * np.pi * np.arange(256) / 256)
# XOR with this turns lower-case letters into small numbers, leaving nearly the keystream.
_LETTER_BITS = np.uint8(0x60)


# glibc's rand() is no LCG but r[t + 31] = r[t] + r[t + 28], which the same test finds.
_RELATIONS = {generator.name: generator.relation for generator in GENERATORS} | {"glibc": (28, -31)}


_TAPS = [Tap(generator, shift) for generator in GENERATORS for shift in generator.shifts]
_SHORT_CYCLE_TAPS = tuple(tap for tap in _TAPS if tap.modulus <= 1 << 25)


@lru_cache(maxsize=8)
def _index(taps: tuple[Tap, ...], stride: int) -> Array:
    return np.sort(np.concatenate([tap.landmarks(min(stride, tap.modulus // 8)) for tap in taps]))


def _windows(top_bits: Array) -> Array:
    windows: Array = top_bits.astype(np.uint64)
    for width in (1, 2, 4, 8, 16):
        windows = windows[:-width] << width | windows[width:]
    return windows


def _sightings(sample: Bytes, taps: tuple[Tap, ...], stride: int) -> Iterator[tuple[Tap, int]]:
    """Yield each tap and first state that the index suggests."""
    index = _index(taps, stride)
    windows = _windows(sample >> 7)
    order = np.argsort(windows)
    places = np.searchsorted(index, windows[order] << 32)
    is_hit = index.take(places, mode="clip") >> 32 == windows[order]
    seen = set()
    for position, place in zip(order[is_hit][:16].tolist(), places[is_hit].tolist(), strict=False):
        # The index omits the tap, and a short window can belong to several states.
        for entry in index[place : place + 8].tolist():
            window, state = divmod(entry, 1 << 32)
            if window != windows[position]:
                break
            for tap in taps:
                if state < tap.modulus and _starts_with(tap, state, window):
                    sighting = tap, tap.state_after(state, -position)
                    if sighting not in seen:
                        seen.add(sighting)
                        yield sighting


def _starts_with(tap: Tap, state: int, window: int) -> bool:
    for place in reversed(range(WINDOW_BITS)):
        if (state >> tap.shift + 7 ^ window >> place) & 1:
            return False
        state = (state * tap.generator.multiplier + tap.generator.increment) % tap.modulus
    return True


def _recover(
    data: Bytes, taps: tuple[Tap, ...], stride: int, required_bits: float
) -> Identification | None:
    sample = data[:SAMPLE_BYTES]
    for tap, first in _sightings(sample, taps, stride):
        keystream = tap.keystream(first, len(sample))
        bits = top_bit_evidence(sample, keystream >> 7) - math.log2(tap.modulus * len(_TAPS))
        if bits < required_bits:
            continue
        details = {
            "generator": tap.generator.name,
            "multiplier": tap.generator.multiplier,
            "increment": tap.generator.increment,
            "output_shift": tap.shift,
            "seed": tap.state_after(first, -1),
            "seed_bits": (tap.modulus - 1).bit_length(),
        }
        source = f"bits {tap.shift} to {tap.shift + 7} of the {tap.generator.name} generator"
        return report_keystream(
            "lcg", source, bits, details, data ^ tap.keystream(first, len(data))
        )
    return None


def _relation_bits(guess: Bytes, relation: tuple[int, ...]) -> float:
    """Return the evidence that the relation's sums cluster, by Rayleigh's test."""
    n_sums = len(guess) - abs(relation[-1])
    if n_sums <= 0:
        return 0.0
    sums = guess[:n_sums].copy()
    for lag in relation:
        (np.add if lag > 0 else np.subtract)(sums, guess[abs(lag) :][:n_sums], out=sums)
    return float(abs(byte_counts(sums) @ _UNIT_CIRCLE) ** 2 / n_sums / math.log(2))


def _stride(n_bytes: int, n_tries: int) -> int:
    """Return the widest spacing at which `n_tries` landmarks must fall within the input."""
    return 1 << max((n_bytes - WINDOW_BITS + 1) // n_tries, 1).bit_length() - 1


def _by_relation(data: Bytes, required_bits: float) -> Identification | None:
    guess = data[:_RELATION_SAMPLE_BYTES] ^ _LETTER_BITS
    # These generators flatten the histogram, and skewed data satisfies any relation.
    if chi_square(byte_counts(guess)) > MAX_FLAT_CHI_SQUARE:
        return None
    bits, name = max((_relation_bits(guess, lags), name) for name, lags in _RELATIONS.items())
    bits -= math.log2(len(_RELATIONS))
    if bits < required_bits:
        return None
    # So do ramps and counters, so a wrong relation must fail.
    *lags, last = _RELATIONS[name]
    if _relation_bits(guess, (*lags, last + (2 if last > 0 else -2))) > 4 + bits / 4:
        return None
    stride = _stride(min(len(data), SAMPLE_BYTES), 1)
    for tap in _TAPS:
        is_untried = tap.generator.name == name and tap not in _SHORT_CYCLE_TAPS
        is_affordable = tap.modulus // stride <= _MAX_INDEX_STATES
        if (
            is_untried
            and is_affordable
            and (found := _recover(data, (tap,), stride, required_bits))
        ):
            return found
    evidence = [
        f"the bytes obey a linear relation of the {name} generator; "
        f"random bytes do so {units.odds(bits)}",
        "its state was not recovered, so there is no plaintext",
    ]
    return verdict(
        "weak-stream", "glibc-rand" if name == "glibc" else "lcg", evidence, {"generator": name}
    )


def detect_lcg(data: Bytes, budget: Budget) -> Identification | None:
    """Find text under the output of a known generator."""
    # Each of the two searches takes half of the share.
    required_bits = budget.required_bits("lcg") + 1
    if _stride(len(data), 1) < _MIN_STRIDE:
        return None
    # Several landmarks are needed because a letter outside ASCII spoils its window.
    stride = min(max(_stride(len(data), 3), _MIN_STRIDE), _MAX_STRIDE)
    return _recover(data, _SHORT_CYCLE_TAPS, stride, required_bits) or _by_relation(
        data, required_bits
    )
