"""Ordinary file types. A magic number only nominates one; a check of the header must follow."""

import re
import zlib
from collections.abc import Callable
from typing import NamedTuple

from bitsleuth.formats import der
from bitsleuth.formats.recognition import Format, Recognition


def _le(data: bytes, start: int, size: int = 4) -> int:
    return int.from_bytes(_field(data, start, size), "little")


def _be(data: bytes, start: int, size: int = 4) -> int:
    return int.from_bytes(_field(data, start, size))


def _field(data: bytes, start: int, size: int) -> bytes:
    if start + size > len(data):
        raise IndexError(start)
    return data[start : start + size]


def _follows(pattern: bytes) -> Callable[[bytes], object]:
    return lambda data: re.match(pattern, data, re.DOTALL)


def _jpeg(data: bytes) -> bool:
    following = 4 + _be(data, 4, 2)
    if data[6:11] in (b"JFIF\0", b"Exif\0"):
        return True
    third = following + 2 + _be(data, following + 2, 2)
    return all(data[at] == 0xFF and data[at + 1] >= 0xC0 for at in (2, following, third))


def _gif(data: bytes) -> bool:
    palette_bytes = 3 << (data[10] & 7) + 1 if data[10] & 0x80 else 0
    block = data[13 + palette_bytes : 15 + palette_bytes]
    return block[0] == ord(",") or block in (b"!\xf9", b"!\xfe", b"!\xff", b"!\x01")


def _tiff(data: bytes) -> bool:
    read = _le if data[0] == ord("I") else _be
    directory = read(data, 4)
    return 0 < read(data, directory, 2) < 512 and 1 <= read(data, directory + 4, 2) <= 13


def _tar(data: bytes) -> bool:
    return int(data[148:156].strip(b"\0 "), 8) == sum(data[:148]) + 8 * 32 + sum(data[156:512])


def _certificate(data: bytes) -> bool:
    fields = der.sequence(data)
    is_signed = [field.tag for field in fields] == [der.SEQUENCE, der.SEQUENCE, der.BIT_STRING]
    return is_signed and bool(der.dotted(der.elements(fields[1].body)[0]))


def _der(data: bytes) -> bool:
    fields = der.sequence(data)
    tags = (der.INTEGER, der.BIT_STRING, der.OCTET_STRING, der.OBJECT_IDENTIFIER, der.SEQUENCE)
    return len(fields) > 1 and all(field.tag in tags or field.tag >> 2 == 0x28 for field in fields)


def _mp3(data: bytes) -> bool:
    """Follow three MPEG-1 layer III frames."""
    kilobits = (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320)
    position = 0
    for _ in range(3):
        header = _be(data, position)
        if header >> 17 != 0x7FFD or not header >> 12 & 15:
            return False
        sample_rate = (44100, 48000, 32000)[header >> 10 & 3]
        position += 144000 * kilobits[header >> 12 & 15] // sample_rate + (header >> 9 & 1)
    return True


class FileType(NamedTuple):
    """A type, the magic numbers that nominate it, and the check that confirms it."""

    label: str
    description: str
    magics: tuple[bytes, ...]
    check: Callable[[bytes], object]
    magic_offset: int = 0


# fmt: off
FILE_TYPES = (
    FileType("elf", "ELF executable or library", (b"\x7fELF",),
             _follows(rb".{4}[\x01\x02](\x01\x01.{13}\x01\0\0\0|\x02\x01.{13}\0\0\0\x01)")),
    FileType("pe", "Windows executable or library", (b"MZ",),
             lambda data: _field(data, _le(data, 60), 4) == b"PE\0\0"),
    FileType("mach-o", "Mach-O executable or library", (b"\xcf\xfa\xed\xfe", b"\xce\xfa\xed\xfe"),
             lambda data: 0 < _le(data, 12) < 16 and _le(data, 16) < 4096),
    FileType("mach-o", "universal Mach-O file", (b"\xca\xfe\xba\xbe",),
             lambda data: 0 < _be(data, 4) < 20),
    FileType("java-class", "Java class", (b"\xca\xfe\xba\xbe",),
             lambda data: 45 <= _be(data, 6, 2) < 200 and 0 < data[10] <= 20),
    FileType("dex", "Android bytecode", (b"dex\n",), _follows(rb"dex\n0\d\d\0")),
    FileType("wasm", "WebAssembly module", (b"\0asm",), lambda data: _le(data, 4) == 1),
    FileType("pyc", "Python bytecode", (b"\r\n",),
             _follows(rb"..\r\n[\0\x01\x03]\0\0\0.{8}[c\xe3]\0\0\0\0"), 2),
    FileType("png", "PNG image", (b"\x89PNG\r\n\x1a\n",),
             lambda data: zlib.crc32(data[12:29]) == _be(data, 29)),
    FileType("jpeg", "JPEG image", (b"\xff\xd8\xff",), _jpeg),
    FileType("gif", "GIF image", (b"GIF87a", b"GIF89a"), _gif),
    FileType("bmp", "BMP image", (b"BM",),
             lambda data: _le(data, 14) in (12, 40, 52, 56, 108, 124)),
    FileType("tiff", "TIFF image", (b"II*\0", b"MM\0*"), _tiff),
    FileType("ico", "Windows icon", (b"\0\0\1\0",),
             lambda data: _le(data, 4, 2) and _le(data, 18) == 6 + 16 * _le(data, 4, 2)),
    FileType("webp", "WebP image", (b"RIFF",), _follows(rb".{8}WEBPVP8")),
    FileType("wav", "WAVE audio", (b"RIFF",), _follows(rb".{8}WAVE[ -~]{4}")),
    FileType("avi", "AVI video", (b"RIFF",), _follows(rb".{8}AVI LIST")),
    FileType("mp4", "ISO media file (MP4, MOV, HEIF)", (b"ftyp",),
             _follows(rb"\0\0\0.ftyp[ -~]{4}"), 4),
    FileType("matroska", "Matroska or WebM video", (b"\x1aE\xdf\xa3",),
             _follows(rb".{4,60}B\x82.(matroska|webm)")),
    FileType("mp3", "MP3 audio with an ID3 tag", (b"ID3",),
             _follows(rb"ID3[\x02-\x04]\0[\0\x40\x80][\0-\x7f]{4}[A-Z\0]{3}")),
    FileType("mp3", "MP3 audio", (b"\xff\xfb", b"\xff\xfa"), _mp3),
    FileType("ogg", "Ogg stream", (b"OggS",), _follows(rb"OggS\0\x02\0{8}")),
    FileType("flac", "FLAC audio", (b"fLaC",), _follows(rb"fLaC[\0\x80]\0\0\x22")),
    FileType("pdf", "PDF document", (b"%PDF-",), _follows(rb"%PDF-[12]\.\d\s")),
    FileType("ole", "OLE compound file (old Office, MSI)", (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1",),
             lambda data: _le(data, 28, 2) == 0xFFFE),
    FileType("font", "TrueType or OpenType font", (b"\0\1\0\0", b"OTTO"),
             _follows(rb".{4}\0[\x01-\x40].{6}[A-Za-z][ -~]{3}.{12}[A-Za-z][ -~]{3}")),
    FileType("woff", "web font", (b"wOFF", b"wOF2"), _follows(rb".{4}(\0\x01\0\0|OTTO|true|ttcf)")),
    FileType("sqlite", "SQLite database", (b"SQLite format 3\0",),
             lambda data: data[21:24] == b"\x40\x20\x20"),
    FileType("parquet", "Parquet table", (b"PAR1",), lambda data: data[8:].endswith(b"PAR1")),
    FileType("npy", "NumPy array", (b"\x93NUMPY",), lambda data: b"'descr'" in data[:64]),
    FileType("pcap", "packet capture",
             (b"\xd4\xc3\xb2\xa1", b"\xa1\xb2\xc3\xd4", b"\x4d\x3c\xb2\xa1", b"\xa1\xb2\x3c\x4d"),
             _follows(rb".{4}(\x02\0\x04\0|\0\x02\0\x04)")),
    FileType("pcapng", "packet capture", (b"\n\r\r\n",),
             _follows(rb".{8}(\x4d\x3c\x2b\x1a|\x1a\x2b\x3c\x4d)")),
    FileType("tar", "tar archive", (b"ustar",), _tar, 257),
    FileType("cpio", "cpio archive", (b"07070",),
             _follows(rb"07070[12][0-9A-Fa-f]{104}[^\0]{1,4096}\0")),
    FileType("ar", "ar archive (static library, Debian package)", (b"!<arch>\n",),
             lambda data: data[66:68] == b"`\n"),
    FileType("7z", "7-Zip archive", (b"7z\xbc\xaf\x27\x1c",),
             lambda data: zlib.crc32(data[12:32]) == _le(data, 8)),
    FileType("rar", "RAR archive", (b"Rar!\x1a\x07",),
             _follows(rb".{6}(\0..\x73|\x01\0.{5}[\x01\x04])")),
    FileType("cab", "Windows cabinet", (b"MSCF",), _follows(rb"MSCF\0{4}.{16}\x03\x01")),
    FileType("rpm", "RPM package", (b"\xed\xab\xee\xdb",),
             _follows(rb".{4}[\x03\x04]\0\0[\0\x01]")),
    FileType("lz4", "LZ4 frame", (b"\x04\x22\x4d\x18",),
             lambda data: data[4] & 0xC2 == 0x40 and data[5] & 0xCF == 0x40),
    FileType("lzma", "LZMA stream in the format before xz", (b"\x5d\0\0",),
             _follows(rb".{5}(\xff{8}|.{5}\0\0\0)\0[^\0]")),
    FileType("squashfs", "SquashFS file system", (b"hsqs",),
             lambda data: _le(data, 22, 2) <= 20 and _le(data, 12) == 1 << _le(data, 22, 2)),
    FileType("ext", "ext2, ext3 or ext4 file system", (b"\x53\xef",),
             lambda data: _le(data, 1024) and _le(data, 1048) <= 6 and _le(data, 1100) <= 1
             and 0 < _le(data, 1082, 2) < 8, 1080),
    FileType("iso9660", "optical disc image", (b"CD001",), lambda data: data[32774] == 1, 32769),
    FileType("gpt", "disk image with a GUID partition table", (b"EFI PART",),
             lambda data: _le(data, 520) == 1 << 16, 512),
    FileType("qcow", "QEMU disk image", (b"QFI\xfb",), lambda data: 1 <= _be(data, 4) <= 3),
    FileType("uimage", "U-Boot firmware image", (b"\x27\x05\x19\x56",),
             lambda data: zlib.crc32(data[:4] + bytes(4) + data[8:64]) == _be(data, 4)),
    FileType("device-tree", "flattened device tree", (b"\xd0\x0d\xfe\xed",),
             lambda data: _be(data, 20) in (16, 17)),
    FileType("x509", "certificate, request or revocation list in DER", (b"\x30",), _certificate),
    FileType("der", "ASN.1 structure in DER, such as a key", (b"\x30",), _der),
)
# fmt: on


def _read(data: bytes) -> Recognition | None:
    for label, description, magics, check, offset in FILE_TYPES:
        try:
            if data.startswith(magics, offset) and check(data):
                return Recognition("file", label, f"valid header: {description}")
        except (IndexError, ValueError):
            continue
    return None


FILES = Format(tuple(dict.fromkeys(entry.label for entry in FILE_TYPES)), _read)
