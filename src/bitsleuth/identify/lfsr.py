"""Keystreams that are linear over GF(2): shift registers and xorshift.

Berlekamp-Massey finds the recurrence in the bare top bits. The other bits depend on how the
generator is built, so known designs are fitted to the top bits until one gives text.
"""

import math
from functools import lru_cache
from itertools import islice

import numpy as np

from bitsleuth.core.arrays import Array, Bytes, as_array
from bitsleuth.features.counts import byte_counts, entropy_bits
from bitsleuth.features.recurrences import berlekamp_massey, combination_for, extend, lags_of
from bitsleuth.identify.budget import Budget
from bitsleuth.identify.keystream import (
    SAMPLE_BYTES,
    is_plaintext,
    report_keystream,
    top_bit_evidence,
)
from bitsleuth.identify.registers import Design, designs
from bitsleuth.identify.result import Identification
from bitsleuth.models.plaintext import READABLE_BITS, TEXTS, bits_per_byte

MAX_ORDER = 128
_MIN_ORDER = 7
_CONFIRMATIONS = 20
# For each number of bytes a step gives, how many starting points to try: a letter outside ASCII
# spoils the search that meets it.
_STARTS = {1: 8, 4: 3, 8: 3}
_START_SPACING = 150
_SEARCH_BITS = 6
_MAX_DESIGNS = 128


def _as_number(bits: Array) -> int:
    return int.from_bytes(np.packbits(bits).tobytes())


@lru_cache(maxsize=256)
def _unit_outputs(design: Design, order: int) -> tuple[Array, list[int]]:
    """Return each one-bit state's output, shape (order, order, word bytes), and its top bits."""
    raw = b"".join(design.run(1 << bit, order) for bit in range(order))
    outputs = as_array(raw).reshape(order, order, -1)
    return outputs, [_as_number(words[:, 0] >> 7) for words in outputs]


@lru_cache(maxsize=16)
def _designs(taps: int, word_bytes: int) -> list[Design]:
    return list(islice(designs(taps, word_bytes), _MAX_DESIGNS))


def _keystream(first_words: Array, taps: int, n_bytes: int) -> Bytes:
    return extend(first_words, taps, 0, -(-n_bytes // first_words.shape[1])).ravel()[:n_bytes]


def _recover(data: Bytes, taps: int, word_bytes: int, lane: Bytes) -> tuple[Design, Bytes] | None:
    """Return the design that gives the most readable plaintext, and that plaintext."""
    order = taps.bit_length() - 1
    sample = data[: SAMPLE_BYTES // 4]
    best, best_rate = None, np.inf
    for design in _designs(taps, word_bytes):
        outputs, top_bits = _unit_outputs(design, order)
        state = combination_for(top_bits, _as_number(lane[:order]))
        if state is None:
            continue
        first_words = np.bitwise_xor.reduce(
            outputs[[state >> bit & 1 == 1 for bit in range(order)]]
        )
        plaintext = sample ^ _keystream(first_words, taps, len(sample))
        rate = bits_per_byte(plaintext.tobytes(), (*TEXTS, "zero-heavy"))
        if is_plaintext(plaintext) and rate < best_rate:
            best, best_rate = (design, first_words), rate
            if rate < READABLE_BITS:
                break
    return best and (best[0], data ^ _keystream(best[1], taps, len(data)))


def _has_short_period(lane: Bytes, order: int) -> bool:
    """Any short pattern has a recurrence, of an order near its length."""
    raw = lane.tobytes()
    return 0 < raw.find(raw[:order], 1) <= 2 * order + 16


def _examine(
    data: Bytes, word_bytes: int, start: int, required_bits: float
) -> Identification | None:
    leading = data[:SAMPLE_BYTES:word_bytes]
    top_bits = leading >> 7
    window = top_bits[start : start + 2 * (MAX_ORDER + _CONFIRMATIONS)]
    taps, end = berlekamp_massey(window.tobytes(), MAX_ORDER, _CONFIRMATIONS) or (1, 0)
    order = taps.bit_length() - 1
    if order < _MIN_ORDER or not window[end - order : end].any():
        return None
    lane = extend(
        window[end - order : end], taps, start + end - order, len(leading) + 3 * order + 16
    )
    bits = top_bit_evidence(leading, lane[: len(leading)]) - 2 * order - _SEARCH_BITS
    is_balanced = 0.35 < lane.mean() < 0.65
    if bits < required_bits or not is_balanced or _has_short_period(lane, order):
        return None
    details = {"state_bits": order, "taps": lags_of(taps)[::-1], "bytes_per_step": word_bytes}
    if recovered := _recover(data, taps, word_bytes, lane):
        design, plaintext = recovered
        return report_keystream(
            design.label, design.description, bits, details | design.details, plaintext
        )
    source = f"a linear recurrence of order {order}, as those of an LFSR or xorshift do"
    return report_keystream("lfsr", source, bits, details, None)


def detect_lfsr(data: Bytes, budget: Budget) -> Identification | None:
    """Find text under a generator with up to MAX_ORDER bits of linear state."""
    # A generator's output spreads over the byte values; an ordinary table does not.
    sample = data[:SAMPLE_BYTES]
    if entropy_bits(byte_counts(sample)) < min(math.log2(len(sample)), 8) - 1.5:
        return None
    unsolved = None
    for word_bytes, n_starts in _STARTS.items():
        for start in range(0, len(data) // word_bytes, _START_SPACING)[:n_starts]:
            if found := _examine(data, word_bytes, start, budget.required_bits("lfsr")):
                if found.is_recovered:
                    return found
                unsolved = unsolved or found
                break
    return unsolved
