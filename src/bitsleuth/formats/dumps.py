"""Hex dumps with an offset column: xxd, hexdump, od and Wireshark."""

import io
import re

from bitsleuth.core import units
from bitsleuth.core.errors import LimitError
from bitsleuth.core.limits import MAX_INPUT_BYTES

_LINE = re.compile(rb"([0-9a-fA-F]{4,16})(:?)(?:[ \t]+(.{1,400}))?")
_GAP = re.compile(rb"  +|\Z")
_AS_SHOWN = bytes(value if 32 <= value < 127 else ord(".") for value in range(256))


def _swapped(groups: list[bytes]) -> bytes:
    return b"".join(group[::-1] for group in groups)


def _row(rest: bytes, has_colon: bool) -> tuple[bytes, bool]:
    """Return a line's bytes, and whether a column of characters bears them out."""
    if rest.endswith(b"|") and b"  |" in rest:
        return bytes.fromhex(rest[: rest.index(b"|")].decode()), True
    for gap in _GAP.finditer(rest):
        groups = [bytes.fromhex(group.decode()) for group in rest[: gap.start()].split()]
        shown = rest[gap.end() :].replace(b" ", b"")
        # xxd -e prints little-endian words, which only its characters give away.
        for row in (b"".join(groups), _swapped(groups)):
            if shown and row.translate(_AS_SHOWN).replace(b" ", b"") == shown:
                return row, True
    # hexdump and od -x print little-endian words, and xxd has a colon.
    return b"".join(groups) if has_colon else _swapped(groups), False


def _read(text: bytes, radix: int) -> bytes | None:
    data = bytearray()
    row, first, is_repeating, is_confirmed = b"", None, False, False
    for line in filter(None, map(bytes.strip, io.BytesIO(text))):
        if line == b"*" and row:
            is_repeating = True
            continue
        match = _LINE.fullmatch(line)
        if not match:
            return None
        is_confirmed |= first is not None
        first = int(match[1], radix) if first is None else first
        offset = int(match[1], radix) - first
        if is_repeating:
            if offset > MAX_INPUT_BYTES:
                raise LimitError("hex", f"the dump stands for over {units.size(MAX_INPUT_BYTES)}")
            data += row * ((offset - len(data)) // len(row))
        # The closing offset drops the byte that filled out the last word.
        if not match[3] and offset == len(data) - 1:
            del data[-1]
        if offset != len(data):
            return None
        row, is_shown = _row(match[3], bool(match[2])) if match[3] else (b"", False)
        data += row
        is_repeating, is_confirmed = False, is_confirmed or is_shown
    return bytes(data) if is_confirmed else None


def read_dump(text: bytes) -> bytes | None:
    """Return the bytes of a dump whose offsets account for all of them, or None."""
    opening = _LINE.fullmatch(text[:512].partition(b"\n")[0].strip())
    if not opening or not opening[3]:
        return None
    # od counts in octal.
    for radix in (16, 8):
        try:
            if data := _read(text, radix):
                return data
        except ValueError:
            continue
    return None
