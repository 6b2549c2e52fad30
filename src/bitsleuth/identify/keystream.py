"""What the keystream detectors share: ASCII plaintext leaves each top bit bare."""

from typing import Any

import numpy as np

from bitsleuth.core import units
from bitsleuth.core.arrays import Array, Bytes
from bitsleuth.core.limits import KIB
from bitsleuth.features.evidence import excess_bits
from bitsleuth.formats.text import as_text
from bitsleuth.identify.result import Identification, verdict

SAMPLE_BYTES = 4 * KIB
# Accents and curly quotes set the top bit of the rest.
MIN_ASCII_SHARE = 0.8


def top_bit_evidence(ciphertext: Bytes, top_bits: Array) -> float:
    """Return the evidence, in bits, that `top_bits` are those of the keystream."""
    agreements = np.count_nonzero(ciphertext >> 7 == top_bits)
    if agreements < MIN_ASCII_SHARE * len(ciphertext):
        return 0.0
    return float(excess_bits(agreements, len(ciphertext), 0.5))


def is_plaintext(candidate: Bytes) -> bool:
    """Say whether a decryption is text, or the zeros that a bare keystream leaves."""
    return bool(2 * np.count_nonzero(candidate) < len(candidate) or as_text(candidate.tobytes()))


def report_keystream(
    label: str, source: str, bits: float, details: dict[str, Any], plaintext: Bytes | None
) -> Identification:
    """Build the answer for a keystream whose top bits follow `source`."""
    evidence = [f"the top bits follow {source}; random bytes do so {units.odds(bits)}"]
    if plaintext is None or not is_plaintext(plaintext[:SAMPLE_BYTES]):
        evidence.append("the other seven bits of the keystream were not recovered")
        return verdict("weak-stream", label, evidence, details)
    outcome = "text" if as_text(plaintext[:SAMPLE_BYTES].tobytes()) else "mostly zeros"
    evidence.append(f"XOR with that keystream gives {outcome}")
    return verdict("weak-stream", label, evidence, details, plaintext.tobytes())
