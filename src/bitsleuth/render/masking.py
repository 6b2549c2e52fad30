"""Hiding recovered keys and plaintext, for reports that get passed around."""

import re
from dataclasses import replace

from bitsleuth.identify.result import Identification
from bitsleuth.render.document import MASK

_SECRET_DETAILS = ("key", "key_hex", "plaintext", "plaintext_hex")
# A broken cipher's key goes by many names, so for these families only the listed details show.
_BROKEN_FAMILIES = ("xor", "weak-stream", "classical", "rotor")
_OPEN_DETAILS = (
    *("period", "language", "tableau", "built_in_label"),
    *("generator", "seed_bits", "state_bits", "bytes_per_step"),
    *("group_size", "shares_keystream_with"),
    *("plaintext_type", "plaintext_bytes", "plaintext_truncated"),
)
# What follows each of these openings is part of a key or of a plaintext.
_TELLING = re.compile(
    r"^(as \S+, the key is |letters that occur once may be off: |the top bits follow xorshift\d+ "
    r"|the digits (?=\d+ come first))"
    r".*?(?=; random bytes do so| come first, as a primer|\Z)",
    re.DOTALL,
)
_TITLE = re.compile(r'^".*"(?= was taken for a title)', re.DOTALL)
# The commonest byte under a layer is content, and may be a key that was not recognised.
_FILL = re.compile(r"^(every byte is |not random: )0x..")


def _is_secret(result: Identification, detail: str) -> bool:
    if result.family in _BROKEN_FAMILIES:
        return detail not in _OPEN_DETAILS
    return detail in _SECRET_DETAILS


def masked(result: Identification) -> Identification:
    """Return `result` without what was recovered, in its details and its evidence alike."""
    evidence = [_TELLING.sub(r"\1[masked]", sentence) for sentence in result.evidence]
    evidence = [_TITLE.sub("[masked]", sentence) for sentence in evidence]
    if result.layers:
        evidence = [_FILL.sub(r"\1[masked]", sentence) for sentence in evidence]
    details = {
        name: MASK if _is_secret(result, name) else value for name, value in result.details.items()
    }
    return replace(result, details=details, evidence=evidence, content=b"")
