"""Ways of spelling bytes as text. Each decoder checks syntax only; `spelling` judges sense."""

import base64
import binascii
import re
import string
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from bitsleuth.core import units
from bitsleuth.core.errors import LimitError
from bitsleuth.core.limits import KIB, MAX_ENCODED_CHARACTERS
from bitsleuth.formats.dumps import read_dump
from bitsleuth.formats.lists import read_list, rejoined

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
_STRAY_PERCENT = re.compile(rb"%(?![0-9a-fA-F]{2})")
# The cost of one wrong byte, so that a doubtful join must make the result likelier.
_DOUBTFUL_JOIN_BITS = 9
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
    literal = text.rstrip(b";,") or text
    for start, end in (b"[]", b"{}", b"()", b"''", b'""'):
        if literal[0] == start and literal[-1] == end:
            return literal[1:-1].strip()
    return literal[2:-1] if literal[:2] in (b"b'", b'b"') and literal[-1] == literal[1] else text


def _refuse_overlong(name: str, text: bytes) -> None:
    if name in MAX_ENCODED_CHARACTERS and len(text) > MAX_ENCODED_CHARACTERS[name]:
        limit = units.size(MAX_ENCODED_CHARACTERS[name])
        raise LimitError(name, f"{name} text is longer than the limit of {limit}")


def _across_wraps(decode: Decoder) -> Decoder:
    """Let a decoder of lists read numbers that a line wrap has cut in two."""

    def decode_list(text: bytes) -> Iterator[Decoding]:
        is_list = _spelled_with(text, _HEX + _SEPARATORS + b"[]{}()'\"xX\\")
        joined = rejoined(text) if is_list else None
        whole = list(decode(_unquoted(joined))) if joined else []
        # Three lines of one width were wrapped; two may just have broken at a space.
        if whole and text.count(b"\n") > 1:
            yield from whole
        else:
            yield from decode(_unquoted(text))
            for each in whole:
                yield replace(each, surprise_bits=each.surprise_bits + _DOUBTFUL_JOIN_BITS)

    return decode_list


@_across_wraps
def _hex(text: bytes) -> Iterator[Decoding]:
    if not _spelled_with(text, _HEX + _SEPARATORS + b'xX\\"'):
        return
    text = text.lower()
    is_prefixed = b"x" in text
    if is_prefixed:
        # A prefix starts each number, so a line wrap or a C string's quotes mean nothing.
        text = text.translate(None, WHITESPACE + b'"').replace(b"0x", b",").replace(b"\\x", b",")
    digits = text.translate(None, _SEPARATORS)
    if not _spelled_with(digits, _HEX):
        return
    unwrapped = _unwrapped(text)
    is_punctuated = len(unwrapped) > len(digits)
    groups = (unwrapped if is_punctuated else text).translate(_SEPARATORS_TO_SPACES)
    lengths = list(map(len, groups[: 4 * KIB].split()))
    if max(lengths, default=0) <= 3 and len(lengths) + is_prefixed > 1:
        # Short groups are one number each, with or without a leading zero.
        if data := read_list(groups, 16):
            is_padded = 2 * len(data) == len(digits)
            yield Decoding("hex", data, 0 if is_prefixed else 3 if is_padded else 12)
    elif not is_punctuated or not any(length % 2 for length in lengths[:-1]):
        if is_prefixed and len(lengths) == 1 and len(digits) % 2:
            digits = b"0" + digits
        is_cut = len(digits) % 2
        data = binascii.unhexlify(digits[: len(digits) - is_cut])
        yield Decoding("hex", data, 0 if is_prefixed else 3 + 12 * is_cut, _TRUNCATED * is_cut)


def _hex_dump(text: bytes) -> Iterator[Decoding]:
    if data := read_dump(text):
        yield Decoding("hex", data, 0)


@_across_wraps
def _binary(text: bytes) -> Iterator[Decoding]:
    if not _spelled_with(text, b"01b" + _SEPARATORS) or b"1" not in text:
        return
    if b"b" in text:
        text = _unwrapped(text).replace(b"0b", b" ")
    groups = text.translate(_SEPARATORS_TO_SPACES)
    bits = _unwrapped(groups)
    if not _spelled_with(bits, b"01"):
        return
    # Groups of at most eight are one number each, unless they are all nibbles.
    if 4 < max(map(len, groups[: 4 * KIB].split()), default=0) <= 8:
        data = read_list(groups, 2)
    else:
        data = None if len(bits) % 8 else int(bits, 2).to_bytes(len(bits) // 8)
    if data:
        yield Decoding("binary", data, 0 if len(bits) == 8 * len(data) > 8 else 2)


@_across_wraps
def _decimal(text: bytes) -> Iterator[Decoding]:
    if _spelled_with(text, _DIGITS + _SEPARATORS.replace(b":", b"")):
        groups = text.translate(bytes.maketrans(WHITESPACE + b",;", b" " * 8))
        if data := read_list(groups, 10):
            yield Decoding("decimal", data, 4)


def _unescaped(text: bytes) -> bytes:
    """Quoted-printable is the same code with "=", and its decoder is many times faster."""
    return binascii.a2b_qp(text.replace(b"=", b"=3D").replace(b"%", b"="))


def _percent(text: bytes) -> Iterator[Decoding]:
    if b"%" not in text or re.search(rb"\S +\S", text):
        return
    text = _unwrapped(text)
    if _STRAY_PERCENT.search(text):
        return
    data = _unescaped(text)
    # Forms write a space as "+", but base64 has a "+" of its own.
    if b"+" in text and b"%20" not in text and not _spelled_with(data, _BASE64 + b"="):
        data = _unescaped(text.replace(b"+", b" "))
    yield Decoding("percent", data, 0)


def _radix(
    name: str, text: bytes, alphabet: bytes, decode: Callable[[bytes], bytes], surprise_bits: float
) -> Iterator[Decoding]:
    """Read base32 or base64 (RFC 4648), with or without padding."""
    body = text.rstrip(b"=")
    if not _spelled_with(body, alphabet):
        return
    _refuse_overlong(name, body)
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
    if b"\\" in text:
        # JSON escapes slashes and line ends.
        text = text.replace(b"\\/", b"/").replace(b"\\r", b"").replace(b"\\n", b"")
    is_url = b"-" in text or b"_" in text
    name, alphabet = ("base64url", _BASE64_URL) if is_url else ("base64", _BASE64)
    if b"=" not in text.rstrip(b"="):
        yield from _radix(name, text, alphabet, base64.urlsafe_b64decode, 5 if is_url else 3)
    elif _spelled_with(text, alphabet + b"="):
        data = bytearray()
        for value in re.finditer(rb"[^=]+=*", text):
            if len(value[0]) % 4 or b"===" in value[0]:
                return
            data += base64.urlsafe_b64decode(value[0])
        yield Decoding(name, bytes(data), 3, "several values, joined; --lines takes each alone")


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
    _refuse_overlong("base58", text)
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
    if is_in_words or (len(text) >= 40 and _spelled_with(text, _BASE64 + b"-_=:,")):
        return
    # Quotes and brackets are digits in some dialects, so the text is tried with and without.
    for digits in dict.fromkeys((text, _unquoted(text))):
        for dialect, alphabet in (("Ascii85", _ASCII85), ("RFC 1924", _RFC1924), ("Z85", _Z85)):
            # In Ascii85 alone, "z" stands for four zero bytes.
            if _spelled_with(digits, alphabet + b"z"):
                surprise_bits = 12 + 8 * (len(text) - len(digits))
                yield from _base85_dialect(digits, dialect, alphabet, surprise_bits)


def _base85_dialect(
    text: bytes, dialect: str, alphabet: bytes, surprise_bits: float
) -> Iterator[Decoding]:
    _refuse_overlong("base85", text)
    with suppress(ValueError):
        data = base64.a85decode(text.translate(bytes.maketrans(alphabet, _ASCII85)))
        yield Decoding("base85", data, surprise_bits, f"{dialect} alphabet")


DECODERS: dict[str, tuple[Decoder, ...]] = {
    "binary": (_binary,),
    "hex": (_hex_dump, _hex),
    "decimal": (_decimal,),
    "percent": (_percent,),
    "base32": (_base32,),
    "base64": (_base64,),
    "base58": (_base58,),
    "base85": (_base85,),
}


def decodings(text: bytes, names: Iterable[str] = DECODERS) -> list[Decoding]:
    """Return every valid reading of ASCII `text`, which has no whitespace around it."""
    decoders = [decode for name in names for decode in DECODERS[name]] if text else []
    return [found for decode in decoders for found in decode(text) if found.data]
