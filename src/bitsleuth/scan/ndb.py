"""ClamAV's extended signatures: `Name:Target:Offset:Body[:MinLevel[:MaxLevel]]`."""

import re
from functools import lru_cache

from bitsleuth.scan.bodies import parse_body
from bitsleuth.scan.elements import Choice, exactly
from bitsleuth.scan.signature import LeftOut, Offset, Signature
from bitsleuth.scan.targets import ANY, TARGETS

# That of ClamAV 1.4.6, which the tests compare with.
FUNCTIONALITY_LEVEL = 216

_NORMALISED = {3: "needs normalised HTML", 7: "needs normalised text"}
_NUMBER = re.compile(r"[0-9]{1,10}")
_OFFSET = re.compile(
    r"(?:(?P<start>#)|EOF(?P<end>-#)|EP(?P<entry>[+-]#)|S(?P<number>#|L)\+(?P<section>#)"
    r"|SE(?P<inside>#))(?:,(?P<shift>#))?".replace("#", _NUMBER.pattern)
)


def parse_ndb(line: str) -> Signature | LeftOut:
    """Return the signature on a line, or raise ValueError to say what is wrong with it."""
    fields = line.split(":")
    if not 4 <= len(fields) <= 6:
        raise ValueError("expected Name:Target:Offset:Hex, and at most two levels after it")
    name, body = fields[0].strip(), fields[3]
    if not name:
        raise ValueError("the signature has no name")
    scope = _scope(fields[1], fields[2], *fields[4:])
    if isinstance(scope, str):
        return LeftOut(name, scope)
    target, offset = scope
    try:
        literal = bytes.fromhex(body)
    except ValueError:
        literal = b""
    if len(literal) < 2:
        elements = parse_body("".join(body.split()), offset is not None)
    elif target == ANY and offset is None:
        return Signature(name, line, literal)
    else:
        elements = [Choice(exactly(literal))]
    if target in _NORMALISED:
        return LeftOut(name, _NORMALISED[target])
    return Signature.of(name, line, elements, target, offset)


@lru_cache(maxsize=1024)
def _scope(target_text: str, offset_text: str, *levels: str) -> tuple[int, Offset | None] | str:
    """Return the target and offset, or why signatures that have them are left out."""
    target_text, offset_text = target_text.strip(), offset_text.strip().upper()
    target = ANY if target_text == "*" else _number(target_text, "target")
    # A signature for another release may use syntax that this one lacks.
    if reason := _other_release([level.strip() for level in levels]):
        return reason
    if offset_text == "VI":
        return "needs the version information of a PE file"
    offset = _offset(offset_text, target)
    if target != ANY and target not in TARGETS and target not in _NORMALISED:
        return f"has target {target}, which is not a known file type"
    return target, offset


def _number(text: str, role: str) -> int:
    if not _NUMBER.fullmatch(text):
        raise ValueError(f"the {role} {text[:24]!r} is not a number of up to ten digits")
    return int(text)


def _other_release(levels: list[str]) -> str | None:
    lowest, highest = (
        _number(level, "functionality level") if level else FUNCTIONALITY_LEVEL
        for level in [*levels, "", ""][:2]
    )
    if lowest > FUNCTIONALITY_LEVEL:
        return "is for a later functionality level of ClamAV"
    if highest < FUNCTIONALITY_LEVEL:
        return "is for an earlier functionality level of ClamAV"
    return None


def _offset(text: str, target: int) -> Offset | None:
    if text == "*":
        return None
    parts = _OFFSET.fullmatch(text)
    if not parts:
        raise ValueError(
            f"the offset {text[:24]!r} is not one of *, n, EOF-n, EP+n, EP-n, Sx+n, SEx and SL+n"
        )
    base = next(base for base in ("start", "end", "entry", "section", "inside") if parts[base])
    if base not in ("start", "end") and not (target in TARGETS and TARGETS[target].is_executable):
        raise ValueError(f"the offset {text} needs target 1, 6 or 9 (PE, ELF or Mach-O)")
    shift = int(parts["shift"] or 0)
    if base == "inside":
        return Offset(base, 0, shift, int(parts[base]))
    section = -1 if parts["number"] == "L" else int(parts["number"] or 0)
    return Offset(base, int(parts[base]), shift, section)
