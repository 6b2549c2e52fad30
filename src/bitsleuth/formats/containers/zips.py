"""Zip archives (PKWARE APPNOTE 6.3), encrypted or not, and the formats built on them."""

import io
import struct
import zipfile
from typing import NamedTuple

from bitsleuth.core import units
from bitsleuth.formats.recognition import Format, Recognition, container

_LOCAL_HEADER = struct.Struct("<4sHHH16xHH")
_SPLIT_MARK = b"PK\7\x08"
_ENCRYPTED_FLAG, _STRONG_ENCRYPTION_FLAG = 0x01, 0x40
_AES_METHOD, _AES_EXTRA_ID = 99, 0x9901
_METHODS = (0, 1, 6, 8, 9, 12, 14, 93, 95, 98, _AES_METHOD)
_TELLING_MEMBERS = {
    "word/document.xml": "docx",
    "xl/workbook.xml": "xlsx",
    "ppt/presentation.xml": "pptx",
    "AndroidManifest.xml": "apk",
    "META-INF/MANIFEST.MF": "jar",
    "META-INF/container.xml": "epub",
    "META-INF/manifest.xml": "opendocument",
}
_KEY_DERIVATIONS = {"zipcrypto": "crc32-key-schedule", "aes": "pbkdf2-sha1"}


class _Member(NamedTuple):
    name: str
    flags: int
    method: int
    extra: bytes

    def cipher(self) -> str:
        if self.method != _AES_METHOD:
            return "pkware-strong" if self.flags & _STRONG_ENCRYPTION_FLAG else "zipcrypto"
        position = 0
        while True:
            extra_id, size = struct.unpack_from("<HH", self.extra, position)
            if extra_id == _AES_EXTRA_ID:
                return {1: "aes-128", 2: "aes-192", 3: "aes-256"}[self.extra[position + 8]]
            position += 4 + size


def _listed_members(data: bytes) -> list[_Member] | None:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            entries = archive.infolist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError, OverflowError):
        return None
    return [_Member(e.filename, e.flag_bits, e.compress_type, e.extra) for e in entries]


def _leading_members(data: bytes) -> list[_Member]:
    """Walk the local headers of an archive that has lost its directory."""
    members, position = [], len(_SPLIT_MARK) * data.startswith(_SPLIT_MARK)
    while 0 <= position <= len(data) - _LOCAL_HEADER.size:
        _, version, flags, method, name_bytes, extra_bytes = _LOCAL_HEADER.unpack_from(
            data, position
        )
        if version & 0xFF > 63 or method not in _METHODS or not 0 < name_bytes < 1024:
            break
        name_end = position + _LOCAL_HEADER.size + name_bytes
        name = data[name_end - name_bytes : name_end].decode(errors="replace")
        members.append(_Member(name, flags, method, data[name_end : name_end + extra_bytes]))
        position = data.find(b"PK\3\4", name_end + extra_bytes) if name.endswith("/") else -1
    return members


def _read(data: bytes) -> Recognition | None:
    if not data.startswith((b"PK\3\4", b"PK\5\6", _SPLIT_MARK + b"PK\3\4")):
        return None
    members = _listed_members(data)
    if members is not None:
        summary = f"a zip directory of {units.count(len(members), 'member')}"
    elif members := _leading_members(data):
        summary = "no zip directory was read, so this describes only the archive's first file"
    else:
        return None
    ciphers = [member.cipher() for member in members if member.flags & _ENCRYPTED_FLAG]
    if not ciphers:
        names = {member.name for member in members}
        label = next((kind for name, kind in _TELLING_MEMBERS.items() if name in names), "zip")
        return Recognition("file", label, f"{summary}; nothing encrypted")
    derivations = {_KEY_DERIVATIONS.get(cipher.partition("-")[0]) for cipher in ciphers}
    return container(
        "encrypted-zip",
        f"{summary}; {len(ciphers)} encrypted",
        cipher=", ".join(sorted(set(ciphers))),
        kdf=", ".join(sorted(filter(None, derivations))) or None,
    )


ZIP = Format(("encrypted-zip", "zip", *_TELLING_MEMBERS.values()), _read)
