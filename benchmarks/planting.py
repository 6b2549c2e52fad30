"""Harmless bytes that match a signature, inside the smallest file of the type it asks for."""

import random
import struct
from collections.abc import Sequence
from typing import NamedTuple

from bitsleuth.scan.elements import Choice, Element, Gap, Look, Masked
from bitsleuth.scan.signature import Offset, Signature

PAGE_BYTES = 0x1000
HEADS = {
    0: b"",
    2: bytes.fromhex("d0cf11e0a1b11ae1") + bytes(16) + bytes.fromhex("3e000300feff09000600"),
    4: b"From: a@example.org\nSubject: test\n\n",
    5: b"GIF89a",
    10: b"%PDF-1.4\n",
    11: b"FWS\x0a",
    12: bytes.fromhex("cafebabe00000034"),
}

_LOAD_ADDRESS = 0x400000
_HIGH_BYTES = bytes(range(128, 256)) * 2


class Planted(NamedTuple):
    """A file with a match at `data[start:end]`."""

    data: bytes
    start: int
    end: int


def filler(size_bytes: int, rng: random.Random) -> bytearray:
    """Return bytes that are no letter, digit, boundary or line end."""
    return bytearray(rng.randbytes(size_bytes).translate(_HIGH_BYTES))


def pe(starts: range, entry: int, is_wide: bool = False) -> tuple[bytes, bytes]:
    """Return what goes before and after sections at `starts`; `entry` is a place in the file."""
    optional = struct.pack(
        "<H14xI12xII16xII28x" + ("16x" if is_wide else "") + "I128x",
        *(0x20B if is_wide else 0x10B, entry + PAGE_BYTES, PAGE_BYTES, 0x200),
        *(starts.stop + PAGE_BYTES, PAGE_BYTES, 16),
    )
    machine = 0x8664 if is_wide else 0x14C
    head = struct.pack("<2s58xI4sHH12xHH", b"MZ", 64, b"PE", machine, len(starts), len(optional), 2)
    rows = (
        struct.pack("<8s4I16x", b".text", starts.step, start + PAGE_BYTES, starts.step, start)
        for start in starts
    )
    return head + optional + b"".join(rows), b""


def elf(starts: range, entry: int, is_wide: bool = True, order: str = "<") -> tuple[bytes, bytes]:
    """As `pe`. The table of sections comes last, where linkers put it."""
    word, sizes = ("Q", (64, 56, 64)) if is_wide else ("I", (52, 32, 40))
    head = struct.pack(
        f"{order}4s3B9xHHI3{word}4x6H",
        *(b"\x7fELF", 1 + is_wide, 1 + (order == ">"), 1, 2, 3, 1),
        *(_LOAD_ADDRESS + entry, sizes[0], starts.stop, *sizes[:2], 1, sizes[2], len(starts), 0),
    )
    segment = struct.pack(
        order + ("I4x5Q8x" if is_wide else "6I8x"),
        *(1, 0, _LOAD_ADDRESS, _LOAD_ADDRESS, starts.stop, starts.stop),
    )
    rows = (
        struct.pack(f"{order}4xI4{word}8x2{word}", 1, 6, _LOAD_ADDRESS + at, at, starts.step, 1, 0)
        for at in starts
    )
    return head + segment, b"".join(rows)


def mach_o(starts: range, entry: int, is_wide: bool = False) -> tuple[bytes, bytes]:
    """As `pe`: for PowerPC, with the entry in a thread's state, or for x86-64, with LC_MAIN."""
    row = "<32xQQI28x" if is_wide else ">32xIII24x"
    rows = b"".join(struct.pack(row, _LOAD_ADDRESS + at, starts.step, at) for at in starts)
    if is_wide:
        commands = struct.pack("<II56xI4x", 0x19, 72 + len(rows), len(starts)) + rows
        commands += struct.pack("<IIQ8x", 0x80000028, 24, entry)
        head = struct.pack("<6I8x", 0xFEEDFACF, 0x1000007, 3, 2, 2, len(commands))
    else:
        commands = struct.pack(">II40xI4x", 1, 56 + len(rows), len(starts)) + rows
        commands += struct.pack(">5I156x", 5, 176, 1, 40, _LOAD_ADDRESS + entry)
        head = struct.pack(">6I4x", 0xFEEDFACE, 18, 0, 2, 2, len(commands))
    return head + commands, b""


EXECUTABLES = {1: pe, 6: elf, 9: mach_o}


def _instance(option: Masked, rng: random.Random) -> bytes:
    loose = filler(len(option.values), rng)
    return bytes(value | byte & ~mask for value, mask, byte in zip(*option, loose, strict=True))


def _spelled(
    body: Sequence[Element], rng: random.Random
) -> tuple[bytearray, list[tuple[int, bytes]]]:
    """Return a match, and the bytes that its looks need, each with its place."""
    match, neighbours = bytearray(), []
    for element in body:
        if isinstance(element, Gap):
            high = element.low + 100 if element.high is None else element.high
            match += filler(rng.choice([element.low, high, rng.randint(element.low, high)]), rng)
            continue
        chosen = _instance(rng.choice(element.options), rng)
        if isinstance(element, Choice):
            while element.negated and any(chosen == option.values for option in element.options):
                chosen = rng.randbytes(len(chosen))
            match += chosen
        elif isinstance(element, Look) and not element.negated:
            away = rng.randint(element.low, element.high)
            neighbours.append(
                (len(match) + (away if element.is_ahead else -away - len(chosen)), chosen)
            )
    return match, neighbours


def matching_bytes(signature: Signature, rng: random.Random) -> bytes:
    """Return bytes that match the body, whatever the offset and target."""
    return signature.literal or bytes(_spelled(signature.body, rng)[0])


def planted(signature: Signature, rng: random.Random, moved_bytes: int | None = None) -> Planted:
    """Return a file of the signature's target with a match where its offset says.

    `moved_bytes` puts the match that far after the first place allowed. Headers that the match
    falls on are overwritten.
    """
    match, neighbours = (
        (bytearray(signature.literal), []) if signature.literal else _spelled(signature.body, rng)
    )
    base, distance, shift, section = signature.offset or Offset("start", PAGE_BYTES, 300)
    moved_bytes = rng.randint(0, shift) if moved_bytes is None else moved_bytes
    reach = abs(distance) + shift + len(match)
    section_bytes = (reach // PAGE_BYTES + 2) * PAGE_BYTES
    starts = range(PAGE_BYTES, PAGE_BYTES + max(section + 1, 2) * section_bytes, section_bytes)
    entry = starts[1] + 17
    if signature.target in EXECUTABLES:
        head, tail = EXECUTABLES[signature.target](starts, entry)
    else:
        head, tail = HEADS[signature.target], b""
    data = bytearray(head) + filler(starts.stop - len(head), rng) + tail
    if base == "end":
        data += filler(reach + 64, rng)
    places = {"start": 0, "end": len(data), "entry": entry}
    start = places.get(base, starts[section]) + distance + moved_bytes
    for place, piece in [(0, match), *neighbours]:
        data[start + place : start + place + len(piece)] = piece
    return Planted(bytes(data), start, start + len(match))
