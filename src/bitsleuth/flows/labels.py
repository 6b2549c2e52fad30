"""What the values in a label column mean."""

from bitsleuth.readers.logs import MISSING

UNKNOWN = "unknown"
# The key of the benign class. No label is empty, since readers give MISSING for that.
NORMAL = ""

_BENIGN = ("normal", "benign", "0")


def _plain(value: str) -> str:
    text = value.strip().casefold()
    return text.removesuffix(".0") if text[:-2].lstrip("-").isdecimal() else text


def class_key(value: str, normal: str | None) -> str:
    """Return NORMAL, MISSING for an unlabelled row, or an attack's name in lower case."""
    text = _plain(value)
    if text in (_BENIGN if normal is None else [_plain(normal)]):
        return NORMAL
    return MISSING if text in ("", UNKNOWN) else text
