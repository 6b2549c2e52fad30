"""Kinds of text that their syntax gives away."""

import json
import re
from typing import Any

from bitsleuth.core.limits import MIB
from bitsleuth.formats.recognition import Format, Recognition

# Parsing takes many times a document's size in memory. Longer JSON is named as text.
_MAX_JSON_CHARACTERS = 32 * MIB
_OPENINGS = {
    "html": (r"(?i)<!doctype html|<html[ >]", "opens as an HTML document"),
    "svg": (r"(?s)(<\?xml.{0,400}?)?<svg[ >\n]", "opens with an <svg> element"),
    "xml": (r"<\?xml version=", "opens with an XML declaration"),
    "script": (r"#! ?/[\w/.-]+( .*)?\r?\n", "opens with an interpreter line"),
    "rtf": (r"\{\\rtf1\\", "opens with an RTF header"),
    "uuid": (r"(?i)\{?[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\}?\Z", "has the form of a UUID"),
}
_PATTERN_START = frozenset("<#{0123456789abcdefABCDEF")


def json_object(text: str | bytes) -> dict[str, Any]:
    """Parse a JSON object; anything else gives an empty one."""
    try:
        value = json.loads(text) if len(text) <= _MAX_JSON_CHARACTERS else None
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def _read(text: str) -> Recognition | None:
    if text[0] in _PATTERN_START:
        for label, (pattern, summary) in _OPENINGS.items():
            if re.match(pattern, text):
                return Recognition("plain", label, summary)
    # An array of bare numbers is left for the decimal decoder.
    if re.match(r'\{|\[\s*["{\[]', text) and json_object(f'{{"document": {text}}}'):
        return Recognition("plain", "json", "parses as JSON")
    return None


DOCUMENTS = Format((*_OPENINGS, "json"), _read)
