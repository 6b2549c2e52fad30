"""Text that is no encoding: readable, printable ciphertext, or neither."""

from bitsleuth.core import units
from bitsleuth.core.arrays import as_array
from bitsleuth.formats.text import LETTERS, is_flawless
from bitsleuth.identify.budget import MIN_BYTES, Budget
from bitsleuth.identify.opaque import too_short
from bitsleuth.identify.result import Identification, verdict
from bitsleuth.identify.xor import detect_repeating_key
from bitsleuth.models.plaintext import SAMPLE_BYTES, bits_per_byte

_PUNCTUATION = b" \r\n.,;:!?'\"-"
_PLAINLY_READABLE_BITS = 4.6
# Languages the models never saw still cost less than this.
_SCRAMBLED_BITS = 6.0
_MIN_SCRAMBLED_LETTERS = 30
_MIN_SPACE_SHARE = 0.08


def examine_text(data: bytes, text: str, budget: Budget) -> Identification:
    """Judge `data`, whose decoded form is `text`."""
    sample = text[:SAMPLE_BYTES].strip().encode()
    rate = bits_per_byte(sample)
    n_letters = len(sample) - len(sample.translate(None, LETTERS))
    n_symbols = len(b"".join(sample.split()))
    is_readable = n_letters > 0 and rate <= _PLAINLY_READABLE_BITS
    # Zeros under a printable key are nearly text. Over text, a key moves the spaces.
    may_hide_binary = not is_flawless(text[: 16 * SAMPLE_BYTES])
    has_words = sample.count(b" ") >= _MIN_SPACE_SHARE * len(sample)
    may_hide_text = sample.isascii() and not has_words
    if may_hide_binary or (may_hide_text and not is_readable):
        keyed = detect_repeating_key(as_array(data), budget, text_only=not may_hide_binary)
        # A shift of the alphabet is a letter cipher, even where adding a constant nearly fits.
        if keyed and (n_letters < n_symbols or b"\n" in keyed.content.strip()):
            return keyed
    length = units.count(len(text), "character")
    if is_readable:
        return verdict("plain", "text", [f"{length}, reading as prose, code or records"])
    is_word = n_letters > 0 and rate < _SCRAMBLED_BITS + 1
    if len(data) < MIN_BYTES and sample.isascii() and not (is_word or sample.isdigit()):
        return too_short(len(data))
    is_lettered = n_letters >= max(_MIN_SCRAMBLED_LETTERS, 0.9 * n_symbols)
    if (
        is_lettered
        and not sample.translate(None, LETTERS + _PUNCTUATION)
        and rate > _SCRAMBLED_BITS
    ):
        reason = f"{length}, nearly all letters, that read as no language: perhaps a letter cipher"
        return verdict("unknown", "scrambled-letters", [reason])
    return verdict("plain", "text", [f"{length} of printable text in no encoding that was tried"])
