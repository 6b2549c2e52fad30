"""Text that is no encoding: readable, printable ciphertext, or neither."""

import string

from bitsleuth.core import units
from bitsleuth.identify.budget import Budget
from bitsleuth.identify.opaque import MIN_BYTES, too_short
from bitsleuth.identify.result import Identification, verdict
from bitsleuth.identify.xor import detect_key_over_text
from bitsleuth.models.plaintext import READABLE_BITS, SAMPLE_BYTES, bits_per_byte

_LETTERS = string.ascii_letters.encode()
# Languages the models never saw still cost less than this.
_SCRAMBLED_BITS = 6.0
_MIN_SCRAMBLED_LETTERS = 30
_MIN_SPACE_SHARE = 0.08


def examine_text(data: bytes, text: str, budget: Budget) -> Identification:
    """Judge `data`, whose decoded form is `text`."""
    sample = text[:SAMPLE_BYTES].strip().encode()
    rate = bits_per_byte(sample)
    length = units.count(len(text), "character")
    if sample and rate <= READABLE_BITS - 0.8 and any(map(str.isalnum, text[:SAMPLE_BYTES])):
        return verdict("plain", "text", [f"{length}, reading as prose, code or records"])
    n_letters = len(sample) - len(sample.translate(None, _LETTERS))
    n_symbols = len(b"".join(sample.split()))
    # A key over bytes moves the spaces and makes more than letters.
    may_hide_key = sample.count(b" ") < _MIN_SPACE_SHARE * len(sample) and n_letters < n_symbols
    if may_hide_key and len(data) >= MIN_BYTES and (found := detect_key_over_text(data, budget)):
        return found
    if (
        len(data) < MIN_BYTES
        and sample.isascii()
        and not (n_letters and rate < _SCRAMBLED_BITS + 1)
    ):
        return too_short(len(data))
    is_lettered = n_letters >= max(_MIN_SCRAMBLED_LETTERS, 0.9 * n_symbols) and sample.isascii()
    if is_lettered and rate > _SCRAMBLED_BITS:
        reason = f"{length}, nearly all letters, that read as no language: perhaps a letter cipher"
        return verdict("unknown", "scrambled-letters", [reason])
    return verdict("plain", "text", [f"{length} of printable text in no encoding that was tried"])
