"""The BEGIN/END armour that PEM, OpenPGP and age share."""

import base64
import re
from typing import NamedTuple

from bitsleuth.core.limits import KIB

# OpenSSL's description of a certificate, or a mail header, may come before the first block.
_MAX_PREAMBLE_CHARACTERS = 16 * KIB
_BEGIN = re.compile(r"^[ \t]*-----BEGIN ([A-Z0-9 ]{1,60})-----", re.MULTILINE)
_HEADER = re.compile(r"\s*([A-Za-z-]{1,40}): ([^\r\n]*)")
_BASE64 = re.compile(r"[A-Za-z0-9+/\s]*")


class Armour(NamedTuple):
    """A block's title, its header lines, its decoded content and where its base64 ends."""

    title: str
    headers: dict[str, str]
    body: bytes
    end: int


def decode_base64(text: str) -> bytes:
    """Decode base64 in either alphabet, unpadded or cut short."""
    digits = "".join(text.split()).rstrip("=")
    return base64.urlsafe_b64decode(digits[: len(digits) - (len(digits) % 4 == 1)] + "==")


def read_armour(text: str, title_start: str = "", start: int = 0) -> Armour | None:
    """Read the first block after `start`, if its title begins with `title_start`."""
    begin = _BEGIN.search(text, start, len(text) if start else _MAX_PREAMBLE_CHARACTERS)
    if not begin or not begin[1].startswith(title_start):
        return None
    headers, position = {}, begin.end()
    while header := _HEADER.match(text, position):
        headers[header[1]] = header[2].strip()
        position = header.end()
    body = _BASE64.match(text, position)
    assert body, "the pattern matches the empty string"
    return Armour(begin[1], headers, decode_base64(body[0]), body.end())
