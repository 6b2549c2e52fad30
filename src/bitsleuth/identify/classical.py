"""Naming and solving pen-and-paper and rotor ciphers."""

from dataclasses import replace

from bitsleuth.core.alphabet import N_LETTERS
from bitsleuth.core.arrays import Bytes
from bitsleuth.core.limits import (
    MAX_DECRYPTED_CHARACTERS,
    MAX_MEASURED_SYMBOLS,
    MAX_TRANSPOSED_LETTERS,
)
from bitsleuth.formats.cryptogram import Cryptogram
from bitsleuth.identify.explanations import ranked_verdict, solved_verdict
from bitsleuth.identify.result import Identification
from bitsleuth.models.classical import MIN_SYMBOLS, shipped_model
from bitsleuth.models.languages import has_language_letters
from bitsleuth.solvers.quick import solve_quickly
from bitsleuth.solvers.solution import READ_LETTERS, Solution

_MIN_SHIFTED_LETTERS = 8
_MIN_RAIL_LETTERS = 14
_JUDGED_CHARACTERS = 2 * MAX_TRANSPOSED_LETTERS


def _solve_short(cryptogram: Cryptogram) -> Solution | None:
    """Only the smallest keys can be confirmed on a few words."""
    if len(cryptogram.letters) < _MIN_RAIL_LETTERS or not has_language_letters(cryptogram.letters):
        return None
    from bitsleuth.solvers.transposition import Strip, solve_rail_fence

    found = (solve_rail_fence(Strip(cryptogram, has_spaces)) for has_spaces in (False, True))
    return next((outcome.solution for outcome in found if outcome.solution), None)


def _is_filler(symbols: Bytes) -> bool:
    """Say whether a text runs along the alphabet, or says one thing over and over."""
    head = symbols[:MAX_MEASURED_SYMBOLS]
    steps = ((head[1:] + N_LETTERS - head[:-1]) % N_LETTERS).tobytes()
    return steps.find(steps[: len(steps) // 2 + 1], 1) > 0


def _investigate(cryptogram: Cryptogram) -> Solution | Identification | None:
    # These load Numba, which only a text that gets this far should wait for.
    from bitsleuth.solvers.attacks import Case, inquire
    from bitsleuth.solvers.gaps import solve_counting_gaps
    from bitsleuth.solvers.glance import Glance

    model, glance = shipped_model(), Glance.at(cryptogram)
    if found := solve_counting_gaps(glance):
        return found
    case = Case(glance, model.hunch(glance.features()))
    inquiry = inquire(case)
    if inquiry.solution or _is_filler(cryptogram.symbols):
        return inquiry.solution
    ranked = ranked_verdict(case, inquiry, model.chances(inquiry.features(case)))
    return replace(ranked, model_version=model.version)


def _examine(cryptogram: Cryptogram, is_thorough: bool) -> Solution | Identification | None:
    if len(cryptogram.symbols) < _MIN_SHIFTED_LETTERS:
        return None
    if found := solve_quickly(cryptogram):
        return found
    if not is_thorough:
        return None
    is_long = (
        len(cryptogram.symbols if cryptogram.is_numeric else cryptogram.letters) >= MIN_SYMBOLS
    )
    return _investigate(cryptogram) if is_long else _solve_short(cryptogram)


def _rate_bits(found: Solution | Identification | None) -> float:
    if not isinstance(found, Solution):
        return float("inf")
    letters = Cryptogram(found.plaintext[: 8 * READ_LETTERS].decode(errors="ignore")).letters
    return found.reading.language.reading_bits(letters) / len(letters)


def _answer(text: str, is_thorough: bool) -> Identification | None:
    cryptogram = Cryptogram(text)
    found = _examine(cryptogram, is_thorough)
    if cryptogram.has_accents:
        other = _examine(Cryptogram(text, skips_accented=True), is_thorough)
        if isinstance(other, Solution) and _rate_bits(other) < _rate_bits(found):
            found = replace(other, notes=[*other.notes, "accented letters were not encrypted"])
    if not isinstance(found, Solution):
        return found
    # Text that is far from prose can be solved by the key that changes nothing.
    is_unchanged = found.plaintext.strip().lower() == text.strip().encode().lower()
    answer = solved_verdict(cryptogram, found)
    return None if is_unchanged and answer.family == "classical" else answer


def examine_cryptogram(text: str, *, is_thorough: bool) -> Identification | None:
    """Return the solution or the ranked types, or None if the text is too short for either.

    Unless `is_thorough`, only the shifted alphabets are tried, which suit text of any kind.
    """
    found = _answer(text[:_JUDGED_CHARACTERS], is_thorough)
    if not found or len(text) <= _JUDGED_CHARACTERS:
        return found
    # Only a key makes the rest worth reading.
    whole = _answer(text[:MAX_DECRYPTED_CHARACTERS], is_thorough) if found.is_recovered else None
    if not whole or not whole.is_recovered:
        cut = f"the first {_JUDGED_CHARACTERS:,} of {len(text):,} characters were examined"
        error = f"the key fits only the start, so {cut}" if found.is_recovered else None
        return replace(found, evidence=[cut, *found.evidence], error=error)
    if len(text) > MAX_DECRYPTED_CHARACTERS:
        cut = f"only the first {MAX_DECRYPTED_CHARACTERS:,} characters were decrypted"
        return replace(whole, error=f"{cut}; split the text, or apply the key with another tool")
    return whole
