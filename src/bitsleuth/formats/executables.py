"""The entry point and sections of PE, ELF and Mach-O files, read from a stream without seeking.

The rules are ClamAV's, since signatures are written against its idea of where these lie.
"""

import struct
from collections.abc import Generator
from typing import NamedTuple

_MAX_ELF_SEGMENTS = 128
_MAX_ELF_SECTIONS = 2048
_MAX_MACH_O_COMMANDS = 1024
_MAX_MACH_O_SECTIONS = 255
# Headers may overlap each other within this many bytes of the start.
_KEPT_BYTES = 1024
_SECTOR_BYTES = 512

_MACH_O_MAGICS = (0xFEEDFACE, 0xFEEDFACF)
_LC_SEGMENT, _LC_THREAD, _LC_UNIXTHREAD, _LC_SEGMENT_64 = 0x1, 0x4, 0x5, 0x19
# ClamAV reads the instruction pointer of PowerPC alone, and counts from 0 for other processors.
_THREAD_STATES = {18: "I", 0x1000012: "Q"}


class Section(NamedTuple):
    """A section's place in the file."""

    start: int
    size_bytes: int


class Layout(NamedTuple):
    """The place in the file of the first instruction, and the sections in the headers' order."""

    entry: int
    sections: list[Section]


# A parser yields the start and size of each thing it needs, in file order, and is sent the bytes.
_Parser = Generator[tuple[int, int], bytes, Layout | None]


class LayoutReader:
    """Reads an executable's headers as its bytes go by.

    Attributes
    ----------
    is_done
        Whether it needs no more bytes.
    layout
        The result, or None while it is not done and if the headers are damaged or were lost.
    """

    def __init__(self) -> None:
        self.is_done = False
        self.layout: Layout | None = None
        self._parser = _executable()
        self._start, self._size_bytes = next(self._parser)
        self._gathered = bytearray()
        self._kept = bytearray()

    def feed(self, offset: int, data: bytes | memoryview) -> None:
        """Take in `data`, which lies at `offset` in the file. Bytes may be given twice."""
        if offset <= len(self._kept):
            self._kept += data[len(self._kept) - offset : _KEPT_BYTES - offset]
        while not self.is_done:
            end = self._start + self._size_bytes
            self._gathered += self._kept[self._start + len(self._gathered) : end]
            place = self._start + len(self._gathered)
            if place < min(offset, end):
                self.is_done = True
                return
            if place < end:
                self._gathered += data[place - offset : end - offset]
            if len(self._gathered) < self._size_bytes:
                return
            self._answer(end)

    def _answer(self, end: int) -> None:
        try:
            self._start, self._size_bytes = self._parser.send(bytes(self._gathered))
        except StopIteration as stop:
            self.is_done, self.layout = True, stop.value
        else:
            # Going back would work or not depending on how the stream happened to be cut.
            self.is_done = self._start < end and end > _KEPT_BYTES
        self._gathered.clear()


def _fields(start: int, layout: str) -> Generator[tuple[int, int], bytes, tuple[int, ...]]:
    return struct.unpack(layout, (yield start, struct.calcsize(layout)))


def _table(
    start: int, n_rows: int, layout: str
) -> Generator[tuple[int, int], bytes, list[tuple[int, ...]]]:
    if not n_rows:
        return []
    return list(struct.iter_unpack(layout, (yield start, n_rows * struct.calcsize(layout))))


def _rounded_down(number: int, unit: int) -> int:
    return number - number % unit if unit else number


def _rounded_up(number: int, unit: int) -> int:
    return -_rounded_down(-number, unit)


def _executable() -> _Parser:
    magic = yield 0, 4
    if magic.startswith(b"MZ"):
        return (yield from _pe())
    if magic == b"\x7fELF":
        return (yield from _elf())
    for order in "<>":
        if (number := struct.unpack(order + "I", magic)[0]) in _MACH_O_MAGICS:
            return (yield from _mach_o(order, is_wide=number == _MACH_O_MAGICS[1]))
    return None


def _pe() -> _Parser:
    (start,) = yield from _fields(60, "<I")
    magic, n_sections, optional_bytes = yield from _fields(start, "<I2xH12xH2x")
    if magic != int.from_bytes(b"PE", "little") or not n_sections or optional_bytes < 96:
        return None
    entry, page_bytes, file_unit, header_bytes = yield from _fields(start + 24, "<16xI12xII20xI")
    rows = yield from _table(start + 24 + optional_bytes, n_sections, "<12xIII16x")
    # Windows reads in sectors, whatever alignment the header claims.
    if file_unit and any(
        size and place % file_unit and not place % _SECTOR_BYTES for _, size, place in rows
    ):
        file_unit = _SECTOR_BYTES
    sections = [
        Section(_rounded_down(place, file_unit), _rounded_up(size, file_unit))
        for _, size, place in rows
    ]
    if entry < _rounded_up(header_bytes, page_bytes):
        return Layout(entry, sections)
    for (address, _, _), section in zip(reversed(rows), reversed(sections), strict=True):
        if 0 <= (inside := entry - _rounded_down(address, page_bytes)) < section.size_bytes:
            return Layout(section.start + inside, sections)
    return None


def _elf() -> _Parser:
    width, byte_order = yield from _fields(4, "BB")
    if width not in (1, 2):
        return None
    order = "<" if byte_order == 1 else ">"
    header, segment, section = (
        (order + layout for layout in ("III6xHHHH", "4xII8xI8x", "16xII16x"))
        if width == 1
        else (order + layout for layout in ("QQQ6xHHHH", "8xQQ16xQ8x", "24xQQ24x"))
    )
    fields = yield from _fields(24, header)
    entry, segments_at, sections_at, segment_bytes, n_segments, section_bytes, n_sections = fields
    if n_segments > _MAX_ELF_SEGMENTS or n_sections > _MAX_ELF_SECTIONS:
        return None
    n_segments = n_segments if entry else 0
    if (n_segments and segment_bytes != struct.calcsize(segment)) or (
        n_sections and section_bytes != struct.calcsize(section)
    ):
        return None
    tables = {}
    wanted = [(segments_at, n_segments, segment), (sections_at, n_sections, section)]
    for start, n_rows, layout in sorted(wanted):
        tables[layout] = yield from _table(start, n_rows, layout)
    sections = [Section(*row) for row in tables[section]]
    for place, address, size_bytes in tables[segment]:
        if address <= entry < address + size_bytes:
            return Layout(place + entry - address, sections)
    return None if n_segments else Layout(0, sections)


def _mach_o(order: str, is_wide: bool) -> _Parser:
    processor, n_commands = yield from _fields(4, order + "I8xI")
    if not 0 < n_commands <= _MAX_MACH_O_COMMANDS:
        return None
    place, segment, section = (
        (32, "56xI4x", "32xQQII24x") if is_wide else (28, "40xI4x", "32xIIII20x")
    )
    rows: list[tuple[int, ...]] = []
    entry = 0
    for _ in range(n_commands):
        command, size_bytes = yield from _fields(place, order + "II")
        if command == (_LC_SEGMENT_64 if is_wide else _LC_SEGMENT):
            (n_rows,) = yield from _fields(place + 8, order + segment)
            if n_rows > _MAX_MACH_O_SECTIONS:
                return None
            rows += yield from _table(place + 8 + struct.calcsize(segment), n_rows, order + section)
        elif command in (_LC_THREAD, _LC_UNIXTHREAD) and processor in _THREAD_STATES:
            (entry,) = yield from _fields(place + 16, order + _THREAD_STATES[processor])
        place += max(size_bytes, 8)
    sections = [
        Section(start, _rounded_up(size_bytes, 1 << min(alignment, 31)))
        for _, size_bytes, start, alignment in rows
    ]
    if not entry:
        return Layout(0, sections)
    for address, size_bytes, start, _ in rows:
        if address <= entry < address + size_bytes:
            return Layout(start + entry - address, sections)
    return None
