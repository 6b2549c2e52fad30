"""Repeating XOR and add keys, over text and binaries."""

import math
import zlib
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bitsleuth.core import units
from bitsleuth.core.arrays import Array, Bytes
from bitsleuth.core.limits import KIB
from bitsleuth.features.counts import byte_counts, coincidences
from bitsleuth.features.evidence import excess_bits
from bitsleuth.formats.text import is_flawless
from bitsleuth.identify.attempts import (
    MAX_KEY_BYTES,
    MIN_BYTES_PER_KEY_BYTE,
    MIN_GAIN_BITS_PER_BYTE,
    Attempt,
    decrypt,
    holds_strings,
    is_sound,
    try_key,
)
from bitsleuth.identify.budget import MIN_BYTES, Budget
from bitsleuth.identify.keysearch import HYPOTHESES, UNDO, Columns, best_key, column_costs
from bitsleuth.identify.result import Identification, verdict
from bitsleuth.models.plaintext import BINARIES, LANGUAGES, TEXTS, plaintext_models

_SAMPLE_BYTES = 1024 * KIB
_PROBE_BYTES = 4 * KIB
_MAX_PROBES = 8
_SCREENED_BYTES = 256
_MAX_LAG = 4 * MAX_KEY_BYTES
_IS_MULTIPLE = np.arange(1, _MAX_LAG + 1) % np.arange(1, MAX_KEY_BYTES + 1)[:, None] == 0

# Below this length coincidences are too few to rule a key out.
_SHORT_BYTES = 256
# From this length on, byte frequencies alone rank the hypotheses well.
_LONG_BYTES = 4 * KIB
# Bytes of compressed data coincide a little more than random ones, and of plaintext far more.
_MAX_KEYLESS_RATE = 1.6 / 256
# Tables inside a binary flatter a multiple of the key's length by up to this much a byte.
_TABLE_BITS_PER_BYTE = 0.1
# Mending a wrong key byte saves more than this for each byte that it changes.
_POLISH_BITS_PER_BYTE = 3
_REPETITIVE_RATIO = 0.25
# Bytes of text coincide at least this often, and of repetitive data more than this.
_TEXT_RATE, _REPETITIVE_RATE = 0.03, 0.2
_WRITING = (*LANGUAGES, "numbers", "listing", "strings")
_MAX_HEARD_BITS = 5.6
_MIN_PADDING_BYTES = 64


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
    best, best_rate, best_contrast = 1 + int(ranked[0]), rates[ranked[0]], contrast[ranked[0]]
    if not is_short and best_contrast < 8:
        return [1]
    periods = {1 + int(i) for i in ranked if is_short or contrast[i] > 0.6 * best_contrast}
    # Where the plaintext itself repeats, the key's length is a divisor that stands out less.
    floor = _TEXT_RATE if rates.max() > _REPETITIVE_RATE else 0.6 * best_rate
    divisors = {n for period in periods for n in range(1, period) if period % n == 0}
    # A key can nearly repeat, as "password1password2" does.
    beyond_best = excess_bits(matches, comparisons, min(best_rate, 0.99))
    periods |= {n for n in (2 * best, 3 * best) if n <= len(rates) and beyond_best[n - 1] > 0.5}
    # Under a one-byte key, bytes coincide at every lag.
    if is_short or rates[0] > min(_TEXT_RATE, 0.6 * best_rate):
        periods.add(1)
    return sorted({*periods, *(n for n in divisors if rates[n - 1] > floor)})


class _Lead(NamedTuple):
    """A key length and hypothesis, priced by byte frequencies alone."""

    bits: float
    hypothesis: int
    period: int
    columns: Columns
    costs: Array

    @property
    def model(self) -> str:
        return HYPOTHESES[self.hypothesis][0]


def _leads(sample: Bytes, period: int, hypotheses: list[int]) -> Iterator[_Lead]:
    columns = Columns.of_period(sample, period)
    # A few columns of a long key are enough to rule most hypotheses out.
    n_screened = max(8, _SCREENED_BYTES * period // len(sample))
    if period > 2 * n_screened:
        chosen = np.linspace(0, period - 1, n_screened).astype(int)
        screened = column_costs(Columns(*(part[:, chosen] for part in columns)), hypotheses)
        hypotheses = sorted(screened, key=lambda each: screened[each].min(axis=1).sum())[:8]
    for hypothesis, costs in column_costs(columns, hypotheses).items():
        yield _Lead(float(costs.min(axis=1).sum()) + 8 * period, hypothesis, period, columns, costs)


def _attempts(sample: Bytes, periods: list[int], models: tuple[str, ...]) -> list[Attempt]:
    """Refine the hypotheses that byte frequencies favour."""
    hypotheses = [index for index, (model, _) in enumerate(HYPOTHESES) if model in models]
    leads = [lead for period in periods for lead in _leads(sample, period, hypotheses)]
    leads.sort(key=lambda lead: lead[:3])
    is_long = len(sample) >= _LONG_BYTES
    counts = byte_counts(sample)
    unkeyed_bits = min(counts @ plaintext_models()[model].first for model in models)
    if is_long and unkeyed_bits - leads[0].bits < MIN_GAIN_BITS_PER_BYTE / 4 * len(sample):
        return []
    # Frequencies can flatter a hypothesis by luck in short columns, and by a little in long ones.
    # They cannot tell UTF-16 from padded strings at all, so UTF-16 sets no standard.
    cutoff = next(lead.bits for lead in leads if lead.model != "utf-16") + 40 + 0.25 * len(sample)
    chosen = [lead for lead in leads[: 4 if is_long else 6] if lead.bits <= cutoff]
    # A plaintext that itself repeats flatters long keys, so shorter ones get a hearing as text.
    longest = max(lead.period for lead in chosen)
    writings = {lead.period: lead for lead in reversed(leads) if lead.model in _WRITING}
    chosen += [
        lead
        for lead in writings.values()
        if lead.period < longest
        and lead.bits < _MAX_HEARD_BITS * len(sample)
        and not any(lead is other for other in chosen)
    ]
    return [
        try_key(sample, *HYPOTHESES[index], best_key(columns, costs, index, is_cyclic=True))
        for _, index, _, columns, costs in chosen
    ]


def _explains_as_well(shorter: Attempt, best: Attempt) -> bool:
    """Say whether the text that a shorter key gives leaves the best key nothing real to add."""
    text = shorter.plaintext[:_PROBE_BYTES].tobytes().replace(b"\0", b"")
    if len(shorter.key) >= len(best.key) or not is_flawless(text.decode(errors="replace")):
        return False
    # Zeros then mean only that the text repeats.
    if best.model in BINARIES:
        return not best.has_header
    # A long key can respell a text that repeats, but gains on any other only by being right.
    if len(zlib.compress(text)) > _REPETITIVE_RATIO * len(text):
        return False
    n_changed = np.count_nonzero(shorter.plaintext != best.plaintext)
    return bool(shorter.total_bits - best.total_bits < _POLISH_BITS_PER_BYTE * n_changed)


def _key_in_padding(sample: Bytes, period: int) -> Bytes | None:
    """Return the key that would make the longest periodic stretch a run of zeros."""
    breaks = np.flatnonzero(sample[period:] != sample[:-period])
    starts = np.append(0, breaks + 1)
    lengths = np.append(breaks, len(sample) - period) - starts
    if lengths.max() < max(period, _MIN_PADDING_BYTES):
        return None
    middle = int(starts[lengths.argmax()] + lengths.max() // 2)
    return np.roll(sample[middle : middle + period], middle)


def _choose_over_binary(attempts: list[Attempt], sample: Bytes) -> Attempt:
    # A long table can favour a wrong key by any margin, but only the right one gives a header.
    attempts = [attempt for attempt in attempts if attempt.has_header] or attempts
    best = min(attempts, key=lambda attempt: attempt.total_bits)
    limit = best.total_bits + _TABLE_BITS_PER_BYTE * len(sample)
    best = min(
        (attempt for attempt in attempts if attempt.total_bits <= limit),
        key=lambda attempt: (len(attempt.key), attempt.total_bits),
    )
    # A table's constant column can outvote the zeros, but padding shows the key as it is.
    key = _key_in_padding(sample, len(best.key))
    if key is None or np.array_equal(key, best.key):
        return best
    padded = try_key(sample, best.model, best.operation, key)
    if padded.has_header != best.has_header:
        return padded if padded.has_header else best
    return padded if np.mean(key == best.key) >= 0.5 else best


def _operation_odds(best: Attempt, sample: Bytes) -> tuple[Attempt, float]:
    """Zeros reveal the same key under XOR and add; return the likelier and its probability."""
    (other,) = set(UNDO) - {best.operation}
    rival = try_key(sample, best.model, other, best.key)
    if best.has_header != rival.has_header:
        return (best if best.has_header else rival), 1.0
    first = plaintext_models()["strings" if best.model == "strings" else "executable"].first
    gaps: Array = first[rival.plaintext] - first[best.plaintext]
    sigmas = float(gaps.sum()) / math.sqrt(float(gaps @ gaps) + 1e-9)
    if abs(sigmas) > 3:
        return (best if sigmas > 0 else rival), 1.0
    return (best if best.operation == "xor" else rival), 0.5 if gaps.any() else 1.0


def _report(best: Attempt, data: Bytes, share: float) -> Identification:
    n_bytes, key = len(best.plaintext), best.key.tobytes()
    plaintext = decrypt(data, best.key, best.operation).tobytes()
    bits = best.evidence_bits
    scope = "the input" if n_bytes == len(data) else f"the first {units.size(n_bytes)}"
    evidence = [
        f"a key of {units.count(len(key), 'byte')} makes {scope} fit the {best.model} model at "
        f"{best.cost_bits / n_bytes:.1f} bits a byte; random bytes fit so well {units.odds(bits)}"
    ]
    labels = {f"repeating-{best.operation}": share}
    if not best.plaintext.any():
        labels = {"repeating-xor": 0.5, "repeated-pattern": 0.5}
        evidence.append("it is one pattern over and over, which need not be a key at all")
    elif share < 1:
        labels["repeating-add"] = 1 - share
        evidence.append("only the zeros are telling, and they fit XOR and add alike")
    if best.model in BINARIES and not (best.has_header or holds_strings(best)):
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
    if len(data) < MIN_BYTES:
        return None
    sample = data[:_SAMPLE_BYTES]
    periods = _likely_periods(sample)
    models = TEXTS if text_only else TEXTS + BINARIES
    attempts = _attempts(sample, periods, models) if periods else []
    if not attempts:
        return None
    required_bits = budget.required_bits("xor")
    attempts.sort(key=lambda attempt: attempt.total_bits)
    texts = [each for each in attempts if each.model not in BINARIES or holds_strings(each)]
    best, share = attempts[0], 1.0
    if best.model in BINARIES:
        binaries = [each for each in attempts if each.model in BINARIES]
        best, share = _operation_odds(_choose_over_binary(binaries, sample), sample)
    is_believed = is_sound(best, sample, required_bits)
    for rival in texts:
        is_heard = _explains_as_well(rival, best) if is_believed else len(rival.key) < len(best.key)
        is_same_text = is_believed and best.model not in BINARIES
        if is_heard and (is_same_text or is_sound(rival, sample, required_bits)):
            best, share, is_believed = rival, 1.0, True
    return _report(best, data, share) if is_believed else None
