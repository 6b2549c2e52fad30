"""LUKS volumes, versions 1 and 2 (the cryptsetup on-disk format specifications)."""

import re
import struct

from bitsleuth.core import units
from bitsleuth.formats.documents import json_object
from bitsleuth.formats.recognition import Format, Recognition, container

_MAGIC = b"LUKS\xba\xbe"
_V1_FIELDS = struct.Struct(">32s32s32s4xI")
_V1_SLOTS_START, _V1_SLOT_BYTES, _V1_SLOT_ENABLED = 208, 48, b"\x00\xac\x71\xf3"
_V2_JSON_START = 4096
_V2_HEADER_SIZES = [16384 << power for power in range(9)]


def _name(field: bytes) -> str:
    name = field.rstrip(b"\0").decode()
    if not re.fullmatch(r"[\w:(),-]+", name):
        raise ValueError("not an algorithm name")
    return name


def _version_1(data: bytes) -> Recognition:
    cipher, mode, digest, key_bytes = _V1_FIELDS.unpack_from(data, 8)
    starts = range(_V1_SLOTS_START, _V1_SLOTS_START + 8 * _V1_SLOT_BYTES, _V1_SLOT_BYTES)
    n_slots = sum(data.startswith(_V1_SLOT_ENABLED, start) for start in starts)
    return container(
        "luks",
        f"a LUKS1 header with {units.count(n_slots, 'key slot')} in use",
        cipher=f"{_name(cipher)}-{_name(mode)}",
        kdf=f"pbkdf2-{_name(digest)}",
        key_bits=8 * key_bytes,
    )


def _version_2(data: bytes) -> Recognition | None:
    header_bytes = int.from_bytes(data[8:16])
    if header_bytes not in _V2_HEADER_SIZES:
        return None
    metadata = json_object(data[_V2_JSON_START:header_bytes].rstrip(b"\0"))
    try:
        slots = list(metadata["keyslots"].values())
        ciphers = {part.get("encryption") for part in metadata["segments"].values()}
        kdfs = [slot["kdf"] for slot in slots if "kdf" in slot]
        names = {"-".join(filter(None, (kdf["type"], kdf.get("hash")))) for kdf in kdfs}
        return container(
            "luks",
            f"a LUKS2 header with {units.count(len(slots), 'key slot')} in use",
            cipher=", ".join(sorted(filter(None, ciphers))) or None,
            kdf=", ".join(sorted(names)) or None,
            key_bits=8 * int(slots[0]["key_size"]) if slots else None,
        )
    except (AttributeError, KeyError, TypeError, OverflowError):
        return container("luks", "a LUKS2 header whose metadata is cut short or damaged")


def _read(data: bytes) -> Recognition | None:
    if not data.startswith(_MAGIC):
        return None
    return {1: _version_1, 2: _version_2}[int.from_bytes(data[6:8])](data)


LUKS = Format(("luks",), _read)
