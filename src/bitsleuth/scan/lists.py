"""Lists of named strings: `name = 4d 5a ?? 00` or `name = "text" nocase`."""

import re

from bitsleuth.scan.bodies import parse_body
from bitsleuth.scan.signature import Signature

# As Wireshark and OpenSSL print bytes.
COLON_HEX = re.compile(r"(?<=[\s=,;])[0-9A-Fa-f]{2}(?::[0-9A-Fa-f]{2}){2,}+(?![^\s])")

_EXAMPLE = 'write name = 4d 5a 90 or name = "text"'
_CASELESS = {"nocase", "caseless", "i"}
_NAMED = re.compile(r"""((?:[^:=,;\t"'{#]|(?<=\w)['#])+)[:=,;\t]\s*(.*)""")
_QUOTED = re.compile(r"""(?:"((?:[^"\\]|\\.)*+)"|'([^']*)')([^#"']*)(?:(?<=\s)#.*)?""")
_ESCAPE = re.compile(rb"\\(x[0-9A-Fa-f]{2}|.)")
_ESCAPES = dict(zip(b"\\\"'nrt0", b"\\\"'\n\r\t\0", strict=True))
_HEX_PREFIX = re.compile(r"\b0x|\\x", re.IGNORECASE)
_ONLY_HEX = re.compile(r"[0-9A-Fa-f?]+")
_ONLY_BYTES = re.compile(r"(0x)?([0-9A-Fa-f?]{2})+")
_COMMENT = re.compile(r"\s#")


def parse_entry(line: str) -> Signature:
    """Return the signature on a line, or raise ValueError to say what is wrong with it."""
    has_colon_hex = line.count(":") > 1 and not {'"', "'"} & set(line)
    name, value = _split(COLON_HEX.sub(_without_colons, line) if has_colon_hex else line)
    if value[0] in "\"'":
        literal, options = _text(value)
    else:
        words = _COMMENT.split(value, maxsplit=1)[0].replace(",", " ").split()
        options = {words.pop().lower()} if words and words[-1].lower() in _CASELESS else set()
        signature = _hex(name, line, " ".join(words))
        if signature.literal is None:
            if options:
                raise ValueError("a string with wildcards cannot be caseless")
            return signature
        literal = signature.literal
    return Signature(name, line, literal, bool(options & _CASELESS))


def _without_colons(digits: re.Match[str]) -> str:
    return digits[0].replace(":", "")


def _split(line: str) -> list[str]:
    named = _NAMED.fullmatch(line)
    fields = [named[1].strip(), named[2].lstrip(":=\t ")] if named else line.split(maxsplit=1)
    # With only spaces between them, a name that looks like hex could be the first bytes.
    is_unnamed = not named and (line[:1] in "\"'{" or _ONLY_BYTES.fullmatch(fields[0]))
    if is_unnamed or len(fields) < 2 or not all(fields):
        raise ValueError(f"expected a name, without quotes, and then a string; {_EXAMPLE}")
    return fields


def _text(value: str) -> tuple[bytes, set[str]]:
    quoted = _QUOTED.fullmatch(value)
    if not quoted:
        raise ValueError('the quotes do not pair up; write \\" for one inside the text')
    text = quoted[1] or quoted[2]
    if not text:
        raise ValueError("the text is empty")
    if "\ufffd" in text:
        raise ValueError("the text is not UTF-8; save the file as UTF-8, or write bytes as \\xNN")
    options = set(re.findall(r"[^\s,;:]+", quoted[3].lower()))
    if unknown := options - _CASELESS:
        raise ValueError(f"{min(unknown)[:24]!r} is not an option; the only one is nocase")
    return _ESCAPE.sub(_unescaped, text.encode()) if quoted[1] else text.encode(), options


def _unescaped(escape: re.Match[bytes]) -> bytes:
    if len(escape[1]) == 3:
        return bytes.fromhex(escape[1][1:].decode())
    if escape[1][0] not in _ESCAPES:
        raise ValueError("unknown escape; write \\\\ for a backslash, or use single quotes")
    return bytes([_ESCAPES[escape[1][0]]])


def _hex(name: str, line: str, value: str) -> Signature:
    try:
        if literal := bytes.fromhex(value):
            return Signature(name, line, literal)
    except ValueError:
        pass
    # Braces around the whole string are YARA's habit, not a gap.
    if value.startswith("{") and value.endswith("}") and "{" not in value[1:]:
        value = value[1:-1]
    words = _HEX_PREFIX.sub(" ", value).split()
    if any(len(word) % 2 and _ONLY_HEX.fullmatch(word) for word in words):
        raise ValueError("half a byte: hex digits come in pairs, and text goes in quotes")
    try:
        return Signature.of(name, line, parse_body("".join(words), min_fixed_bytes=1))
    except ValueError as error:
        raise ValueError(f"{error}; {_EXAMPLE}") from error
