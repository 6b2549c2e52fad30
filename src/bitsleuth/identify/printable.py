"""Telling readable text from the output of a small key, which is often printable too."""

from bitsleuth.core.arrays import as_array
from bitsleuth.formats.text import count_letters, is_flawless
from bitsleuth.identify.budget import Budget
from bitsleuth.identify.result import Identification
from bitsleuth.identify.xor import detect_repeating_key
from bitsleuth.models.plaintext import SAMPLE_BYTES, bits_per_byte

_PLAINLY_READABLE_BITS = 4.6
_MIN_SPACE_SHARE = 0.08
_MOST_RECURRING = 0.4


def sample_of(text: str) -> bytes:
    """Return the start of a text, as the byte models take it."""
    return text[:SAMPLE_BYTES].strip().encode()


def is_readable(sample: bytes) -> bool:
    """Say whether a sample is plainly prose, code or records."""
    return count_letters(sample) > 0 and bits_per_byte(sample) <= _PLAINLY_READABLE_BITS


def _repeats_with(data: bytes, period: int) -> bool:
    """Say whether most bytes recur a key's length later, so that the key could spell anything."""
    array = as_array(data[:SAMPLE_BYTES])
    return period > 1 and bool((array[period:] == array[:-period]).mean() > _MOST_RECURRING)


def key_under_text(data: bytes, text: str, budget: Budget) -> Identification | None:
    """Return the repeating key whose output `data` is, though it decodes as `text`."""
    sample = sample_of(text)
    # Zeros under a printable key are nearly text. Over text, a key moves the spaces.
    may_hide_binary = not is_flawless(text[: 16 * SAMPLE_BYTES])
    has_words = sample.count(b" ") >= _MIN_SPACE_SHARE * len(sample)
    if not may_hide_binary and (has_words or not sample.isascii() or is_readable(sample)):
        return None
    keyed = detect_repeating_key(as_array(data), budget, text_only=not may_hide_binary)
    if keyed and not may_hide_binary and _repeats_with(data, keyed.details["period"]):
        return None
    # A shift of the alphabet is a letter cipher, even where adding a constant nearly fits.
    is_lettered = count_letters(sample) == len(b"".join(sample.split()))
    return keyed if keyed and (not is_lettered or b"\n" in keyed.content.strip()) else None
