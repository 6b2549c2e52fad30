"""Entry points and sections, read from a stream."""

import struct
from pathlib import Path

import pytest

from benchmarks import planting
from bitsleuth.formats.executables import LayoutReader


def read_layout(data, piece_bytes):
    reader = LayoutReader()
    for offset in range(0, len(data), piece_bytes):
        reader.feed(offset, data[offset : offset + piece_bytes])
    return reader.layout


def test_elf_layout_agrees_with_pyelftools():
    elffile = pytest.importorskip("elftools.elf.elffile")
    data = Path("/bin/sh").read_bytes()
    if not data.startswith(b"\x7fELF"):
        pytest.skip("programs here are not ELF files")
    with open("/bin/sh", "rb") as stream:
        peer = elffile.ELFFile(stream)
        sections = [(section["sh_offset"], section["sh_size"]) for section in peer.iter_sections()]
        entry = next(peer.address_offsets(peer["e_entry"]))
    assert read_layout(data, 999) == (entry, sections)


@pytest.mark.parametrize("is_wide", [False, True])
def test_pe_layout_agrees_with_pefile(is_wide):
    pefile = pytest.importorskip("pefile")
    data = planting.pe(range(4096, 16384, 4096), 9000, is_wide)[0].ljust(16384, b"\0")
    peer = pefile.PE(data=data, fast_load=True)
    sections = [(section.PointerToRawData, section.SizeOfRawData) for section in peer.sections]
    entry = peer.get_offset_from_rva(peer.OPTIONAL_HEADER.AddressOfEntryPoint)
    assert read_layout(data, 1) == (entry, sections) == (9000, sections)


@pytest.mark.parametrize("build", planting.EXECUTABLES.values())
def test_damaged_headers_give_the_same_answer_however_they_are_cut(build, rng):
    head, tail = build(range(1536, 2560, 512), 2000)
    for _ in range(150):
        data = bytearray(head.ljust(2560, b"\0") + tail)
        value = rng.choice([0, 1, 1100, 2550, 2**32 - 1, rng.getrandbits(32)])
        struct.pack_into("<I", data, rng.randrange(0, len(head), 2), value)
        assert read_layout(bytes(data), 4096) == read_layout(bytes(data), 37)
