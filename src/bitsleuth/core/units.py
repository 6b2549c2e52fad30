"""Numbers as evidence sentences spell them."""

import math
from collections.abc import Sequence


def count(number: int, noun: str) -> str:
    """Return '1 byte' or '2,048 bytes'."""
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def listed(names: Sequence[object], most: int = 6) -> str:
    """Return 'a, b, c', or the first few and how many more there are."""
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(str, names[:most])) + rest


def size(size_bytes: int) -> str:
    """Return a size in the largest binary unit that it reaches."""
    for shift, unit in ((40, "TiB"), (30, "GiB"), (20, "MiB"), (10, "KiB")):
        if size_bytes >> shift:
            return f"{size_bytes / (1 << shift):.1f}".removesuffix(".0") + f" {unit}"
    return f"{size_bytes} B"


def odds(evidence_bits: float) -> str:
    """Return the chance 2**-evidence_bits as 'less than once in ...', rounded to the safe side."""
    digits = int(evidence_bits * math.log10(2))
    if digits < 7:
        return f"less than once in {10 ** max(digits, 0):,}"
    return f"less than once in 10^{min(digits, 99)}"
