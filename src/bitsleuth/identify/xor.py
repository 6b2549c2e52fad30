"""Repeating XOR and add keys, over text and binaries."""

import math
import string
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bitsleuth.core import units
from bitsleuth.core.arrays import Array, Bytes
from bitsleuth.core.limits import KIB
from bitsleuth.features.counts import byte_counts, coincidences, entropy_bits, row_counts
from bitsleuth.features.evidence import excess_bits
from bitsleuth.formats.signatures import recognise
from bitsleuth.formats.text import as_text
from bitsleuth.identify.budget import Budget
from bitsleuth.identify.keysearch import HYPOTHESES, UNDO, Columns, best_key, column_costs
from bitsleuth.identify.result import Identification, verdict
from bitsleuth.models.plaintext import (
    BINARIES,
    READABLE_BITS,
    TEXTS,
    bits_per_byte,
    plaintext_models,
)

MAX_KEY_BYTES = 64
MIN_BYTES_PER_KEY_BYTE = 4

_SAMPLE_BYTES = 1024 * KIB
_PROBE_BYTES = 4 * KIB
_MAX_PROBES = 8
_MAX_LAG = 4 * MAX_KEY_BYTES
_IS_MULTIPLE = np.arange(1, _MAX_LAG + 1) % np.arange(1, MAX_KEY_BYTES + 1)[:, None] == 0
_SEARCH_BITS = math.log2(len(HYPOTHESES) * MAX_KEY_BYTES)
# Below this length coincidences are too few to rule a key out.
_SHORT_BYTES = 256
# From this length on, byte frequencies alone rank the hypotheses well.
_LONG_BYTES = 4 * KIB
# Bytes of compressed data coincide a little more than random ones, and of plaintext far more.
_MAX_KEYLESS_RATE = 1.6 / 256
_MAX_BITS_PER_BYTE = {"base64": 6.5, "hex": 4.5, "utf-16": 4.2, **dict.fromkeys(BINARIES, 6.6)}
_MIN_DISTINCT = {"base64": 40, "hex": 14}
# Tables inside a binary flatter a multiple of the key's length by up to this much a byte.
_TABLE_BITS_PER_BYTE = 0.1
# Erased flash and blank fields are padding, not zeros under a key.
_PADDING = (b"\xff", b" ")
_PRINTABLE = string.printable.encode()
_MIN_PADDING_BYTES = 64
# A key must explain the bytes this much better than no key does.
_MIN_GAIN_BITS = 32
_MIN_GAIN_BITS_PER_BYTE = 0.75


@dataclass(frozen=True)
class _Attempt:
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
    def total_bits(self) -> float:
        # XOR is much the commoner, so add must fit better to win.
        return self.cost_bits + 8 * len(self.key) + 2 * (self.operation == "add")


def _decrypt(data: Bytes, key: Bytes, operation: str) -> Bytes:
    keystream = np.tile(key, -(-len(data) // len(key)))[: len(data)]
    UNDO[operation](data, keystream, out=keystream)
    return keystream


def _attempt(sample: Bytes, model: str, operation: str, key: Bytes) -> _Attempt:
    raw = key.tobytes()
    key = key[: (raw + raw).index(raw, 1)]
    plaintext = _decrypt(sample, key, operation)
    return _Attempt(
        model, operation, key, plaintext, plaintext_models()[model].cost_bits(plaintext)
    )


def _likely_periods(sample: Bytes) -> list[int]:
    """Return the key lengths at whose multiples bytes coincide most."""
    n_probes = min(-(-len(sample) // _PROBE_BYTES), _MAX_PROBES)
    probes = [part[:_PROBE_BYTES] for part in np.array_split(sample, n_probes)]
    by_lag = np.sum([coincidences(probe, _MAX_LAG) for probe in probes], axis=0)
    matches, comparisons = by_lag @ _IS_MULTIPLE[: len(sample) // MIN_BYTES_PER_KEY_BYTE].T
    is_short = len(sample) < _SHORT_BYTES
    if not is_short and excess_bits(matches, comparisons, _MAX_KEYLESS_RATE).max() < 12:
        return []
    rates = matches / comparisons
    contrast = excess_bits(matches, comparisons, min(max(rates[0], 1 / 256), 0.99))
    ranked = np.argsort(-contrast, kind="stable")[: 5 if is_short else 3]
    if not is_short and contrast[ranked[0]] < 8:
        return [1]
    periods = {1 + int(i) for i in ranked if is_short or contrast[i] > 0.6 * contrast[ranked[0]]}
    best = 1 + int(ranked[0])
    divisors = (n for n in range(1, best) if best % n == 0 and rates[n - 1] > 0.6 * rates[best - 1])
    return sorted({1, *periods, *divisors})


def _attempts(sample: Bytes, periods: list[int], models: tuple[str, ...]) -> list[_Attempt]:
    """Refine the hypotheses that byte frequencies favour."""
    ranked = []
    unkeyed_bits = math.inf
    for period in periods:
        columns = Columns.of_period(sample, period)
        costs = column_costs(columns)
        unkeyed_bits = float(costs[:, :, 0].sum(axis=1).min())
        for hypothesis, total in enumerate(costs.min(axis=2).sum(axis=1).tolist()):
            if HYPOTHESES[hypothesis][0] in models:
                ranked.append((total + 8 * period, hypothesis, columns, costs[hypothesis]))
    ranked.sort(key=lambda entry: entry[:2])
    is_long = len(sample) >= _LONG_BYTES
    if is_long and unkeyed_bits - ranked[0][0] < _MIN_GAIN_BITS_PER_BYTE / 4 * len(sample):
        return []
    # Frequencies can flatter a hypothesis by luck in short columns, and by a little in long ones.
    cutoff = ranked[0][0] + 40 + 0.25 * len(sample)
    return [
        _attempt(sample, *HYPOTHESES[index], best_key(columns, costs, index, is_cyclic=True))
        for total, index, columns, costs in ranked[: 4 if is_long else 6]
        if total <= cutoff
    ]


def _reads_as_text(attempt: _Attempt) -> bool:
    counts = byte_counts(attempt.plaintext)
    # A key can move any narrow range of bytes onto letters; text also uses them as text does.
    fits = attempt.cost_bits / len(attempt.plaintext) < entropy_bits(counts) + 1.5
    is_varied = np.count_nonzero(counts) >= _MIN_DISTINCT.get(attempt.model, 8)
    text = as_text(attempt.plaintext.tobytes())
    if not (fits and is_varied and text):
        return False
    # Half of UTF-16 is zeros, which would pass any characters between them.
    return attempt.model != "utf-16" or bits_per_byte(text.encode()) <= READABLE_BITS


def _reveals_zeros(attempt: _Attempt, sample: Bytes) -> bool:
    """Tell a key over a binary from an ordinary table whose columns are constant."""
    key = attempt.key
    if 8 * np.count_nonzero(key == 0) > len(key) or key.tobytes() in _PADDING:
        return False
    is_zero = attempt.plaintext == 0
    # Real zeros come in runs, unlike the lead bytes of UTF-8, and a key leaves few behind.
    in_runs = np.mean(is_zero[:-2] & is_zero[1:-1] & is_zero[2:])
    if in_runs < 0.7 * is_zero.mean() ** 3 or np.mean(sample == 0) > is_zero.mean() / 4:
        return False
    # Text that is mostly "0" or "-" is still text.
    if not is_zero.all() and as_text(sample[~is_zero].tobytes()):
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


def _is_sound(attempt: _Attempt, sample: Bytes, required_bits: float) -> bool:
    if not attempt.key.any() or 8 * len(sample) - attempt.total_bits - _SEARCH_BITS < required_bits:
        return False
    if attempt.model in BINARIES and attempt.has_header:
        return True
    if attempt.cost_bits / len(sample) > _MAX_BITS_PER_BYTE.get(attempt.model, READABLE_BITS):
        return False
    gain_bits = _keyless_bits(sample) - attempt.total_bits
    if gain_bits < _MIN_GAIN_BITS + _MIN_GAIN_BITS_PER_BYTE * len(sample):
        return False
    return _reveals_zeros(attempt, sample) if attempt.model in BINARIES else _reads_as_text(attempt)


def _key_in_padding(sample: Bytes, period: int) -> Bytes | None:
    """Return the key that would make the longest periodic stretch a run of zeros."""
    breaks = np.flatnonzero(sample[period:] != sample[:-period])
    starts = np.append(0, breaks + 1)
    lengths = np.append(breaks, len(sample) - period) - starts
    if lengths.max() < max(period, _MIN_PADDING_BYTES):
        return None
    middle = int(starts[lengths.argmax()] + lengths.max() // 2)
    return np.roll(sample[middle : middle + period], middle)


def _choose(attempts: list[_Attempt], sample: Bytes) -> _Attempt:
    best = min(attempts, key=lambda attempt: attempt.total_bits)
    if best.model not in BINARIES:
        return best
    limit = best.total_bits + _TABLE_BITS_PER_BYTE * len(sample)
    best = min(
        (attempt for attempt in attempts if attempt.total_bits <= limit),
        key=lambda attempt: (len(attempt.key), attempt.total_bits),
    )
    # A table's constant column can outvote the zeros, but padding shows the key as it is.
    key = _key_in_padding(sample, len(best.key))
    if key is None or np.array_equal(key, best.key):
        return best
    padded = _attempt(sample, best.model, best.operation, key)
    if padded.has_header != best.has_header:
        return padded if padded.has_header else best
    return padded if np.mean(key == best.key) >= 0.5 else best


def _operation_odds(best: _Attempt, sample: Bytes) -> tuple[_Attempt, float]:
    """Zeros reveal the same key under XOR and add; return the likelier and its probability."""
    (other,) = set(UNDO) - {best.operation}
    rival = _attempt(sample, best.model, other, best.key)
    if best.has_header != rival.has_header:
        return (best if best.has_header else rival), 1.0
    first = plaintext_models()["executable"].first
    gaps: Array = first[rival.plaintext] - first[best.plaintext]
    sigmas = float(gaps.sum()) / math.sqrt(float(gaps @ gaps) + 1e-9)
    if abs(sigmas) > 3:
        return (best if sigmas > 0 else rival), 1.0
    return (best if best.operation == "xor" else rival), 0.5 if gaps.any() else 1.0


def _report(best: _Attempt, data: Bytes, share: float) -> Identification:
    n_bytes, key = len(best.plaintext), best.key.tobytes()
    plaintext = _decrypt(data, best.key, best.operation).tobytes()
    bits = 8 * n_bytes - best.total_bits - _SEARCH_BITS
    scope = "the input" if n_bytes == len(data) else f"the first {units.size(n_bytes)}"
    evidence = [
        f"a key of {units.count(len(key), 'byte')} makes {scope} fit the {best.model} model at "
        f"{best.cost_bits / n_bytes:.1f} bits a byte; random bytes fit so well {units.odds(bits)}"
    ]
    labels = {f"repeating-{best.operation}": share}
    if share < 1:
        labels["repeating-add"] = 1 - share
        evidence.append("only the zeros are telling, and they fit XOR and add alike")
    if best.model in BINARIES and not best.has_header:
        evidence.append("the key assumes that the plaintext's commonest byte is zero")
    if n_bytes < 16 * len(key) and len(key) > 1:
        evidence.append(
            f"each key byte rests on about {n_bytes // len(key)} bytes, so some may be off"
        )
    details = {"key_hex": key.hex(), "period": len(key)}
    if key.isascii() and key.decode().isprintable():
        details["key"] = key.decode()
    return verdict("xor", labels, evidence, details, plaintext)


def detect_repeating_key(
    data: Bytes, budget: Budget, *, text_only: bool = False
) -> Identification | None:
    """Recover the shortest key under which `data` reads as text or as a binary."""
    sample = data[:_SAMPLE_BYTES]
    periods = _likely_periods(sample)
    attempts = (
        _attempts(sample, periods, TEXTS if text_only else TEXTS + BINARIES) if periods else []
    )
    if not attempts:
        return None
    best = _choose(attempts, sample)
    best, share = _operation_odds(best, sample) if best.model in BINARIES else (best, 1.0)
    is_sound = _is_sound(best, sample, budget.required_bits("xor"))
    return _report(best, data, share) if is_sound else None
