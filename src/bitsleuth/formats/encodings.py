"""Ways of spelling bytes as text. Each decoder checks syntax only; `layers` judges sense."""

import base64
import binascii
import re
import string
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import unquote_to_bytes

from bitsleuth.core import units
from bitsleuth.core.errors import LimitError
from bitsleuth.core.limits import KIB, MAX_BASE58_CHARACTERS

WHITESPACE = string.whitespace.encode()

_DIGITS = string.digits.encode()
_UPPER = string.ascii_uppercase.encode()
_LOWER = string.ascii_lowercase.encode()
_HEX = string.hexdigits.encode()
_SEPARATORS = WHITESPACE + b",;:-"
_SEPARATORS_TO_SPACES = bytes.maketrans(_SEPARATORS, b" " * len(_SEPARATORS))
_BASE32 = _UPPER + b"234567"
_BASE58 = (_DIGITS + _UPPER + _LOWER).translate(None, b"0OIl")
_BASE64 = _UPPER + _LOWER + _DIGITS + b"+/"
_BASE64_URL = _BASE64[:-2] + b"-_"
_ASCII85 = bytes(range(ord("!"), ord("u") + 1))
_RFC1924 = _DIGITS + _UPPER + _LOWER + b"!#$%&()*+-;<=>?@^_`{|}~"
_Z85 = _DIGITS + _LOWER + _UPPER + b".-:+=^!/*?&<>()[]{}@%$#"

_DATA_URI = re.compile(rb"data:[\w/+.;=-]{0,200};base64,")
# xxd ends its digits with two spaces, and hexdump with a bar.
_DUMP_LINE = re.compile(rb"([0-9a-fA-F]{8})(?:: (.{1,200}?)(?:  .*)?|  ([^|]*)(?:\|.*)?|)")
_PERCENT_ESCAPE = re.compile(rb"%[0-9a-fA-F]{2}")
_TRUNCATED = "the last character is part of no whole byte, so the text was cut short"


@dataclass(frozen=True)
class Decoding:
    """One valid reading of a text.

    Attributes
    ----------
    surprise_bits
        How unusual this encoding is, written this way; 0 when its syntax gives it away.
    """

    name: str
    data: bytes
    surprise_bits: float
    note: str = ""


Decoder = Callable[[bytes], Iterator[Decoding]]


def _spelled_with(text: bytes, alphabet: bytes) -> bool:
    if not text or text[:KIB].translate(None, alphabet):
        return False
    return not text.translate(None, alphabet)


def _unwrapped(text: bytes) -> bytes:
    return text.translate(None, WHITESPACE)


def _unquoted(text: bytes) -> bytes:
    """Drop the quotes or brackets that come along when a literal is copied from source code."""
    for start, end in (b"[]", b"{}", b"()", b"''", b'""'):
        if text[0] == start and text[-1] == end:
            return text[1:-1].strip()
    return text[2:-1] if text[:2] in (b"b'", b'b"') and text[-1] == text[1] else text


def _hex(text: bytes) -> Iterator[Decoding]:
    text = _unquoted(text)
    if not _spelled_with(text, _HEX + _SEPARATORS + b"xX\\"):
        return
    text = text.lower()
    is_prefixed = b"x" in text
    if is_prefixed:
        # A prefix starts each number, so a line wrap inside one means nothing.
        text = _unwrapped(text).replace(b"0x", b",").replace(b"\\x", b",")
    digits = text.translate(None, _SEPARATORS)
    if not _spelled_with(digits, _HEX):
        return
    if len(_unwrapped(text)) > len(digits):
        tokens = _unwrapped(text).translate(_SEPARATORS_TO_SPACES).split()
        if not is_prefixed and any(len(token) % 2 for token in tokens[:-1] if len(token) > 1):
            return
        digits = b"".join([b"0" + token if len(token) % 2 else token for token in tokens])
    elif max(map(len, groups := text[:KIB].split())) <= 3 and len(set(map(len, groups[:-1]))) > 1:
        # Short groups are one number each, and three digits are too many for a byte.
        if any(len(group) > 2 for group in text.split()):
            return
        yield Decoding("hex", bytes(int(group, 16) for group in text.split()), 8)
        return
    is_cut = len(digits) % 2
    data = binascii.unhexlify(digits[: len(digits) - is_cut])
    yield Decoding("hex", data, 0 if is_prefixed else 3 + 12 * is_cut, _TRUNCATED * is_cut)


def _hex_dump(text: bytes) -> Iterator[Decoding]:
    """Read `xxd` and `hexdump -C`, whose offsets must account for every byte."""
    if not re.match(rb"[0-9a-fA-F]{8}[: ] [0-9a-fA-F]{2}", text):
        return
    data = bytearray()
    for line in filter(None, map(bytes.strip, text.splitlines())):
        match = _DUMP_LINE.fullmatch(line)
        if not match or int(match[1], 16) != int(text[:8], 16) + len(data):
            return
        try:
            data += bytes.fromhex((match[2] or match[3] or b"").decode())
        except ValueError:
            return
    yield Decoding("hex", bytes(data), 0)


def _binary(text: bytes) -> Iterator[Decoding]:
    text = _unquoted(text)
    if not _spelled_with(text, b"01b" + _SEPARATORS):
        return
    if b"b" in text:
        text = _unwrapped(text)
    tokens = text.replace(b"0b", b" ").translate(_SEPARATORS_TO_SPACES).split()
    bits = b"".join(tokens)
    # Groups of at most eight are one number each, unless they are all nibbles.
    if 4 < max(map(len, tokens), default=0) <= 8:
        bits = b"".join([token.zfill(8) for token in tokens])
    if _spelled_with(bits, b"01") and len(bits) % 8 == 0:
        is_whole_bytes = all(len(token) % 8 == 0 for token in tokens)
        data = int(bits, 2).to_bytes(len(bits) // 8)
        yield Decoding("binary", data, 0 if is_whole_bytes and len(data) > 1 else 2)


def _decimal(text: bytes) -> Iterator[Decoding]:
    text = _unquoted(text)
    if not _spelled_with(text, _DIGITS + WHITESPACE + b",;-"):
        return
    tokens = text.replace(b",", b" ").replace(b";", b" ").split()
    try:
        values = list(map(int, tokens))
        # Java prints bytes as -128 to 127.
        is_signed = min(values) >= -128 and max(values) < 128
        data = bytes([value & 255 for value in values] if is_signed else values)
    except ValueError:
        return
    yield Decoding("decimal", data, 4)


def _percent(text: bytes) -> Iterator[Decoding]:
    if b"%" not in text or re.search(rb"\S +\S", text):
        return
    text = _unwrapped(text)
    if _PERCENT_ESCAPE.subn(b"", text)[1] != text.count(b"%"):
        return
    data = unquote_to_bytes(text)
    # Forms write a space as "+", but base64 has a "+" of its own.
    if b"+" in text and b"%20" not in text and not _spelled_with(data, _BASE64 + b"="):
        data = unquote_to_bytes(text.replace(b"+", b" "))
    yield Decoding("percent", data, 0)


def _radix(
    name: str, text: bytes, alphabet: bytes, decode: Callable[[bytes], bytes], surprise_bits: float
) -> Iterator[Decoding]:
    """Read base32 or base64 (RFC 4648), with or without padding."""
    body = text.rstrip(b"=")
    if not _spelled_with(body, alphabet):
        return
    bits = len(alphabet).bit_length() - 1
    is_cut = len(body) * bits % 8 >= bits
    body = body[: len(body) - is_cut] or alphabet[:1] * 2
    padding = b"=" * (-len(body) % (8 if bits == 5 else 4))
    has_zero_spare_bits = alphabet.index(body[-1]) % (1 << len(body) * bits % 8) == 0
    if is_cut or not has_zero_spare_bits:
        surprise_bits += 10
    elif padding and text == body + padding:
        surprise_bits = 0
    yield Decoding(name, decode(body + padding), surprise_bits, _TRUNCATED * is_cut)


def _base32(text: bytes) -> Iterator[Decoding]:
    text = _unwrapped(_unquoted(text))
    yield from _radix(
        "base32", text.upper() if text.islower() else text, _BASE32, base64.b32decode, 6
    )


def _base64(text: bytes) -> Iterator[Decoding]:
    text = _unwrapped(_unquoted(text))
    if uri := _DATA_URI.match(text):
        text = text[uri.end() :]
    if b"-" in text or b"_" in text:
        yield from _radix("base64url", text, _BASE64_URL, base64.urlsafe_b64decode, 5)
    else:
        yield from _radix("base64", text, _BASE64, base64.b64decode, 3)


def _base58_number(digits: bytes) -> int:
    """Convert by halves, since digit by digit takes quadratic time."""
    if len(digits) > 64:
        half = len(digits) // 2
        scale: int = 58 ** (len(digits) - half)
        return _base58_number(digits[:half]) * scale + _base58_number(digits[half:])
    number = 0
    for digit in digits:
        number = number * 58 + digit
    return number


def _base58(text: bytes) -> Iterator[Decoding]:
    text = _unwrapped(_unquoted(text))
    significant = text.lstrip(b"1")
    # Whatever it holds, a long number uses nearly every digit.
    if not _spelled_with(text, _BASE58) or (len(significant) > KIB and len(set(text[-KIB:])) < 50):
        return
    if len(text) > MAX_BASE58_CHARACTERS:
        raise LimitError(
            "base58", f"base58 text is longer than {units.size(MAX_BASE58_CHARACTERS)}"
        )
    number = _base58_number(significant.translate(bytes.maketrans(_BASE58, bytes(range(58)))))
    zeros = bytes(len(text) - len(significant))
    yield Decoding("base58", zeros + number.to_bytes((number.bit_length() + 7) // 8), 7)


def _base85(text: bytes) -> Iterator[Decoding]:
    # Almost any text is spelled with these alphabets, so only long lines may be wrapped.
    is_in_words = any(len(piece) < 16 for piece in text[:KIB].split()[:-1])
    text = _unwrapped(text)
    framed = text.removeprefix(b"<~").removesuffix(b"~>")
    if text.endswith(b"~>") and _spelled_with(framed, _ASCII85 + b"z"):
        yield from _base85_dialect(framed, "Ascii85", _ASCII85, 0)
    # Base85 is slow to decode, and long text in a smaller alphabet is not base85.
    if is_in_words or (len(text) > KIB and _spelled_with(text, _BASE64 + b"-_=:,")):
        return
    for dialect, alphabet in (("Ascii85", _ASCII85), ("RFC 1924", _RFC1924), ("Z85", _Z85)):
        # In Ascii85 alone, "z" stands for four zero bytes.
        if _spelled_with(text, alphabet + b"z"):
            yield from _base85_dialect(text, dialect, alphabet, 12)


def _base85_dialect(
    text: bytes, dialect: str, alphabet: bytes, surprise_bits: float
) -> Iterator[Decoding]:
    with suppress(ValueError):
        data = base64.a85decode(text.translate(bytes.maketrans(alphabet, _ASCII85)))
        yield Decoding("base85", data, surprise_bits, f"{dialect} alphabet")


DECODERS: tuple[Decoder, ...] = (
    _binary,
    _hex,
    _hex_dump,
    _decimal,
    _percent,
    _base32,
    _base64,
    _base58,
    _base85,
)


def decodings(text: bytes) -> list[Decoding]:
    """Return every valid reading of ASCII `text`, which has no whitespace around it."""
    return [found for decode in DECODERS for found in decode(text) if found.data] if text else []
