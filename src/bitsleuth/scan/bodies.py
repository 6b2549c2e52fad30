"""ClamAV's grammar for the body of a signature: hex with wildcards, gaps and alternatives.

Every fault is a ValueError that says what is wrong; the caller adds the file and line.
"""

import itertools
import re
import string
from collections.abc import Iterable, Iterator

from bitsleuth.scan.elements import Choice, Element, Gap, Look, Masked, exactly, extent, fixed_bytes

MAX_GAP_BYTES = (1 << 32) - 1
MAX_BRACKET_BYTES = 32
MAX_ALTERNATIVES = 4096
MAX_ALTERNATIVE_BYTES = 1 << 20
MAX_NESTING = 15

# ClamAV reads a shorter {n} as that many wildcards.
_MIN_DIVIDING_BYTES = 128
_TOKEN = re.compile(
    r"(?P<fixed>(?:[0-9a-f]{2})++)|(?P<any>(?:\?\?)++)|(?P<nibble>(?:[0-9a-f]\?|\?[0-9a-f])++)"
    r"|(?P<marker>!?\([blw]\))|(?P<gap>\*|\{[^{}]*\}|\[[^][]*\])|(?P<group>!?\(|\||\))"
)
_RANGE = re.compile(r"([0-9]{1,18})?(-)?([0-9]{1,18})?")


def _any_of(characters: str) -> tuple[Masked, ...]:
    return exactly(*(character.encode() for character in characters))


_ALPHANUMERIC = _any_of(string.ascii_letters + string.digits)
_LINE_ENDS = exactly(b"\n", b"\r\n")
# ClamAV's word boundaries are these few bytes, and differ by side.
_BEFORE_WORD = " -./<@_"
_AFTER_WORD = "\n\r \"'-/=>_"


def parse_body(text: str, is_placed: bool = False, min_fixed_bytes: int = 2) -> list[Element]:
    """Return the elements of a body, which `is_placed` if its signature has an offset."""
    pieces: list[list[Element | str]] = [[]]
    gaps = []
    for item in _items(_tokens(text)):
        if isinstance(item, Gap) and item.divides:
            gaps.append(item)
            pieces.append([])
        else:
            pieces[-1].append(item)
    body: list[Element] = []
    for number, piece in enumerate(pieces):
        elements = _resolved(piece, is_placed or number > 0, number < len(gaps))
        if not any(len(fixed_bytes(element)) >= min_fixed_bytes for element in elements):
            needed = "a fixed byte" if min_fixed_bytes == 1 else "two fixed bytes in a row"
            raise ValueError(f"the body needs {needed}" + " on each side of a gap" * bool(gaps))
        body += [*elements, *gaps[number : number + 1]]
    return body


def _tokens(text: str) -> Iterator[tuple[str, str]]:
    place, lowered = 0, text.lower()
    while place < len(lowered):
        token = _TOKEN.match(lowered, place)
        if not token:
            pair = text[place : place + 2]
            if pair[:1] in string.hexdigits + "?" and pair[1:] in "*{[(!|)":
                raise ValueError(f"half a byte at character {place + 1:,} of the body")
            raise ValueError(f"{text[place : place + 12]!r} is not hex or a wildcard")
        yield token.lastgroup or "", token[0]
        place = token.end()


def _items(tokens: Iterator[tuple[str, str]]) -> Iterator[Element | str]:
    """Yield elements, and as text the markers and brackets, whose meaning depends on place."""
    for kind, token in tokens:
        if kind == "marker" or token[0] == "[":
            yield token
        elif token in ("(", "!("):
            options = _alternatives(tokens, 1)
            is_even = len({len(option.masks) for option in options}) == 1 and options[0].masks
            if token == "!(" and (not is_even or any(o.masks.strip(b"\xff") for o in options)):
                raise ValueError("negated alternatives must be fixed bytes of one length")
            yield Choice(options, token == "!(")
        elif kind == "group":
            raise ValueError(f"{token!r} has no '(' before it")
        else:
            yield _simple(kind, token)


def _simple(kind: str, token: str) -> Choice | Gap:
    if kind == "fixed":
        return Choice(exactly(bytes.fromhex(token)))
    if kind == "nibble":
        masks = "".join("0" if digit == "?" else "f" for digit in token)
        return Choice((Masked(bytes.fromhex(token.replace("?", "0")), bytes.fromhex(masks)),))
    if kind == "any":
        return Gap(len(token) // 2, len(token) // 2)
    if token == "*":
        return Gap(0, None, True)
    low, high = _range(token)
    return Gap(low, high, "-" in token or low >= _MIN_DIVIDING_BYTES)


def _range(token: str) -> tuple[int, int | None]:
    parts = _RANGE.fullmatch(token[1:-1])
    if not parts or not (parts[1] or parts[3]):
        raise ValueError(f"{token[:24]!r} is not a gap such as {{4}}, {{-4}}, {{4-}} or {{2-4}}")
    low = int(parts[1] or 0)
    high = int(parts[3]) if parts[3] else None if parts[2] else low
    if max(low, high or 0) > MAX_GAP_BYTES:
        raise ValueError(f"the gap {token} is over the limit of {MAX_GAP_BYTES:,} bytes")
    if high is not None and high < low:
        raise ValueError(f"the gap {token} ends before it begins")
    return low, high


def _alternatives(tokens: Iterator[tuple[str, str]], depth: int) -> tuple[Masked, ...]:
    """Read up to the closing bracket, and multiply out any nested alternatives."""
    if depth > MAX_NESTING:
        raise ValueError(f"alternatives are nested over {MAX_NESTING} deep")
    finished: list[Masked] = []
    growing = exactly(b"")
    room = MAX_ALTERNATIVE_BYTES
    for kind, token in tokens:
        if token in ("|", ")"):
            finished += growing
            room -= _size(growing)
            growing = exactly(b"")
            if token == "|":
                continue
            if room == MAX_ALTERNATIVE_BYTES:
                raise ValueError("the brackets of an alternative are empty")
            return tuple(dict.fromkeys(finished))
        tails = _alternatives(tokens, depth + 1) if token == "(" else _inner(kind, token)
        if len(finished) + len(growing) * len(tails) > MAX_ALTERNATIVES:
            raise ValueError(f"brackets hold over {MAX_ALTERNATIVES:,} alternatives")
        if _size(growing) * len(tails) + _size(tails) * len(growing) > room:
            raise ValueError(f"alternatives spell out over {MAX_ALTERNATIVE_BYTES:,} bytes")
        growing = tuple(
            Masked(head.values + tail.values, head.masks + tail.masks)
            for head, tail in itertools.product(growing, tails)
        )
    raise ValueError("a '(' is never closed")


def _size(options: Iterable[Masked]) -> int:
    return sum(len(option.values) for option in options)


def _inner(kind: str, token: str) -> tuple[Masked, ...]:
    if kind not in ("marker", "group") and token[0] != "[":
        element = _simple(kind, token)
        if isinstance(element, Choice):
            return element.options
        if not element.divides:
            return (Masked(bytes(element.low), bytes(element.low)),)
    raise ValueError(f"{token.upper()!r} cannot be inside an alternative")


def _resolved(piece: list[Element | str], has_before: bool, has_after: bool) -> list[Element]:
    """Give the markers and brackets between two dividing gaps their meaning."""
    before: list[Element] = []
    after: list[Element] = []
    if len(piece) > 2 and _is_bracket(piece[1]) and _is_byte(piece[0]):
        before, piece = _anchored(piece[0], piece[1], False, has_before), piece[2:]
    if len(piece) > 2 and _is_bracket(piece[-2]) and _is_byte(piece[-1]):
        after, piece = _anchored(piece[-1], piece[-2], True, has_after)[::-1], piece[:-2]
    middle: list[Element] = []
    for place, item in enumerate(piece):
        if _is_bracket(item):
            raise ValueError(f"{item} must have a single byte on its outer side")
        is_last = place == len(piece) - 1
        middle += _marker(item, place == 0, is_last) if isinstance(item, str) else [item]
    return before + middle + after


def _is_bracket(item: Element | str) -> bool:
    return isinstance(item, str) and item[0] == "["


def _is_byte(item: Element | str) -> bool:
    is_plain = isinstance(item, Choice) and len(item.options) == 1 and not item.negated
    return item == Gap(1, 1) or (is_plain and extent([item]) == (1, 1))  # type: ignore[list-item]


def _anchored(
    byte: Element | str, bracket: Element | str, is_ahead: bool, is_measured: bool
) -> list[Element]:
    low, high = _range(str(bracket))
    if high is None or high > MAX_BRACKET_BYTES:
        raise ValueError(f"{bracket} reaches past {MAX_BRACKET_BYTES} bytes; write it in braces")
    options = byte.options if isinstance(byte, Choice) else (Masked(b"\0", b"\0"),)
    # ClamAV measures offsets and gaps as if this byte were not there.
    if is_measured:
        return [Look(options, is_ahead, low=low, high=high)]
    return [Choice(options), Gap(low, high, bool(fixed_bytes(Choice(options))))]


def _marker(token: str, is_first: bool, is_last: bool) -> list[Element]:
    """At either end a marker tests its neighbour; elsewhere it takes a byte."""
    negated, kind = token[0] == "!", token[-2]
    is_edge = is_last or (is_first and not negated)
    if kind == "w":
        if is_edge:
            return [Look(_ALPHANUMERIC, is_last, not negated)]
        return [Choice(_ALPHANUMERIC, not negated)]
    if kind == "b":
        if is_edge:
            return [Look(_any_of(_AFTER_WORD if is_last else _BEFORE_WORD), is_last, negated, True)]
        return [Choice(_any_of(_BEFORE_WORD + _AFTER_WORD), negated)]
    if is_edge:
        return [Look(_LINE_ENDS, is_last, negated, True)]
    return [Look(_LINE_ENDS, True, True), Gap(1, 1)] if negated else [Choice(_LINE_ENDS)]
