"""A stream of bits saved as raw bytes, hex digits or the characters 0 and 1."""

import codecs
import re
import string
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain, pairwise
from typing import Self

from bitsleuth.core.errors import InputError, UsageError, describe_os_error
from bitsleuth.core.limits import KIB
from bitsleuth.formats.headers import header_of
from bitsleuth.formats.text import as_text, text_encoding
from bitsleuth.readers.files import Source
from bitsleuth.readers.titles import without_titles

NPY_MAGIC = b"\x93NUMPY"
FORMATS = ("auto", "raw", "hex", "bits")

_HEAD_BYTES = 4 * KIB
_CHUNK_BYTES = 256 * KIB
# Files that were joined keep their byte order marks.
_GAPS = string.whitespace + ',:;[]{}"\xa0\ufeff'
# A dash parts hex bytes in .NET, but among ones and zeros it is a sign.
_SEPARATORS = {"hex": _GAPS + "-", "bits": _GAPS}
_DIGITS = {"hex": string.hexdigits, "bits": "01"}
_PREFIXES = {"hex": ("0x", "0X"), "bits": ("0b", "0B")}
_DIGIT_BITS = {"hex": 4, "bits": 1}
_NOUNS = {"hex": "a hex digit", "bits": "0 or 1"}
# Random hex goes this long without a letter once in 80,000 files.
_MIN_DECIMAL_DIGITS = 24
_MIN_UNPADDED_BINARY_WORDS = 16
_OFFSET_COLUMN = re.compile(r"\s*0{6,}:? +\w.*\n0000(?!0+\b)[0-9a-f]{2,}:? +\w", re.IGNORECASE)
_ROW_START = re.compile(r"\s*(?:0x)?([0-9a-f]{1,16})([\s,:;-]+)([0-9a-f]+)(.?)", re.IGNORECASE)
_MIN_NUMBERED_ROWS = 4
_PACKERS = ("gzip", "xz", "bzip2", "zstd", "zip")
_AS_RAW = "or pass --format raw to audit the characters themselves"


def _without_prefixes(text: str, format: str) -> str:
    """Blank the prefixes, so that columns stay where they are."""
    for prefix in _PREFIXES[format]:
        text = text.replace(prefix, "  ")
    return text


def _words(text: str, format: str) -> list[str]:
    return re.findall(f"[^{re.escape(_SEPARATORS[format])}]+", _without_prefixes(text, format))


def _share_among(characters: str, text: str) -> float:
    return sum(map(text.count, characters)) / len(text) if text else 1


def _has_offsets(text: str) -> bool:
    """Say whether each line starts with its number or offset, set apart by width or a mark."""
    if _OFFSET_COLUMN.match(text):
        return True
    rows = [found for line in text.splitlines()[:-1] if (found := _ROW_START.match(line))]
    if len(rows) < _MIN_NUMBERED_ROWS:
        return False
    is_set_apart = len(rows[0][1]) != len(rows[0][3]) or rows[0][2].strip() == ":" != rows[0][4]
    for base in (16, 10) if all(row[1].isdecimal() for row in rows) else (16,):
        steps = {int(b[1], base) - int(a[1], base) for a, b in pairwise(rows)}
        if is_set_apart and len(steps) == 1 and steps != {0}:
            return True
    return False


def _guess_format(head: bytes, name: str) -> str:
    if head.startswith(NPY_MAGIC):
        cause = "is a NumPy file, whose header is not random; save the bytes with array.tofile()"
        raise InputError(name, cause)
    if (packer := "zip" if head.startswith(b"PK\3\4") else header_of(head)) in _PACKERS:
        raise InputError(name, f"is a {packer} file, and packing hides any bias; unpack it first")
    # A generator that is stuck on one byte is raw, even where that byte is a letter.
    text = as_text(head) if len(set(head)) > 1 else None
    if text is None:
        return "raw"
    # A few stray characters do not change the format: decoding will say where they are.
    as_bits, as_hex = ("".join(_words(text, format)) for format in ("bits", "hex"))
    binary_share = _share_among("01", as_bits)
    if binary_share == 1 or (binary_share > 0.95 and _share_among("1", as_bits) > 0.2):
        return "bits"
    has_letters = re.search("[a-f]|0x", re.sub(r"[eE][+-]\d", "", text), re.IGNORECASE)
    if not has_letters and sum(map(as_hex.count, string.digits)) >= _MIN_DECIMAL_DIGITS:
        raise InputError(
            name,
            f"holds decimal numbers; save them as bytes, pass --format hex if they are hex, "
            f"{_AS_RAW}",
        )
    if _share_among(string.hexdigits, as_hex) > 0.95:
        return "hex"
    if _has_offsets(text):
        return "hex"  # Its layout gets a refusal of its own.
    is_base64 = re.fullmatch(r"\s*(?:[\w+/-]{16,}=*\s+)*+[\w+/-]*=*\s*", text, re.ASCII)
    kind = "looks like base64" if is_base64 else "is text"
    raise InputError(name, f"{kind}, not hex or bits; decode it to bytes first, {_AS_RAW}")


def _check_layout(text: str, format: str, name: str) -> None:
    """Refuse digits that would decode without complaint, but not to the data."""
    if _has_offsets(text):
        raise InputError(
            name, f"is a dump with a column of offsets; save it with `xxd -p`, {_AS_RAW}"
        )
    words = _words(text, format)[:-1]  # The last may have been cut short.
    widths = set(map(len, words))
    if len(widths) < 2 or any(word[0] == "0" and len(word) > 1 for word in words):
        return
    is_hex_ragged = format == "hex" and any(width % 2 for width in widths)
    if is_hex_ragged or (format == "bits" and len(words) >= _MIN_UNPADDED_BINARY_WORDS):
        raise InputError(
            name,
            f"holds numbers that have lost their leading zeros; pad them to one width, {_AS_RAW}",
        )


class BitStream:
    """The bytes that a source spells, read once from start to end, inside a `with` block.

    Parameters
    ----------
    source
        A file or a pipe, which may be endless.
    format
        One of `FORMATS`. "auto" decides from the first 4 KiB, and refuses text that is neither
        hex nor bits. Bits are most significant first.

    Attributes
    ----------
    format
        Inside the block: "raw", "hex" or "bits".
    notes
        Inside the block: the titles above the digits, which are passed over.
    spare_bits
        Once a read has come back short: the last 0 to 7 bits, which made no whole byte.

    Examples
    --------
    >>> with BitStream(Source("example", content=b"01000001 01000010 101\\r\\n")) as stream:
    ...     stream.format, stream.read(100), stream.spare_bits
    ('bits', b'AB', '101')
    """

    def __init__(self, source: Source, format: str = "auto") -> None:
        if format not in FORMATS:
            raise UsageError(format, f"is not a format; choose from {', '.join(FORMATS)}")
        self.format = format
        self.notes: list[str] = []
        self.spare_bits = ""
        self._source = source
        self._decoded = bytearray()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._stream = stack.enter_context(self._source.open())
            head = self._stream.read(_HEAD_BYTES)
            if self.format != "raw" and as_text(head):
                head, titles = without_titles(head, lambda line: "".join(_words(line, "hex")))
                self.notes = [f"the line {title[:40]!r} was taken for a title" for title in titles]
            if self.format == "auto":
                self.format = _guess_format(head, self._source.name)
            # A terminal would wait for more after its end of file.
            self._pieces: Iterator[bytes] = chain([head], self._rest() if head else ())
            if self.format != "raw":
                encoding = text_encoding(head)
                _check_layout(head.decode(encoding, "ignore"), self.format, self._source.name)
                self._pieces = self._pack(codecs.iterdecode(self._pieces, encoding, "replace"))
            self._close = stack.pop_all().close
        return self

    def __exit__(self, *_: object) -> None:
        # The block's own errors are not passed on, or they would be blamed on the source.
        self._close()

    def read(self, n_bytes: int) -> bytes:
        """Return the next `n_bytes` of decoded data, or fewer at the end."""
        while len(self._decoded) < n_bytes and (piece := next(self._pieces, None)) is not None:
            self._decoded += piece
        data = bytes(memoryview(self._decoded)[:n_bytes])
        del self._decoded[:n_bytes]
        return data

    def _rest(self) -> Iterator[bytes]:
        try:
            while chunk := self._stream.read1(_CHUNK_BYTES):
                yield chunk
        except OSError as error:
            cause = f"cannot be read: {describe_os_error(error)}"
            raise InputError(self._source.name, cause) from error

    def _digits(self, texts: Iterator[str]) -> Iterator[str]:
        separators = _SEPARATORS[self.format]
        stray = re.compile(f"[^{_DIGITS[self.format]}{re.escape(separators)}]")
        deletions = str.maketrans("", "", separators)
        line, column, held = 1, 0, ""
        for piece in texts:
            text = _without_prefixes(held + piece, self.format)
            # A last zero may turn out to begin a prefix.
            held = "0" if text.endswith("0") else ""
            found = stray.search(text)
            text = text[: found.start() if found else len(text) - len(held)]
            n_breaks = text.count("\n")
            line += n_breaks
            column = len(text) - text.rfind("\n") - 1 + (0 if n_breaks else column)
            if found:
                what = "a byte that is not text" if found[0] == "\ufffd" else repr(found[0])
                raise InputError(
                    self._source.name,
                    f"line {line:,}, column {column + 1:,} has {what}, which is not "
                    f"{_NOUNS[self.format]}; remove it, {_AS_RAW}",
                )
            yield text.translate(deletions)
        yield held

    def _pack(self, texts: Iterator[str]) -> Iterator[bytes]:
        digit_bits = _DIGIT_BITS[self.format]
        spare = ""
        for piece in self._digits(texts):
            digits = spare + piece
            n_bytes = len(digits) * digit_bits // 8
            end = n_bytes * 8 // digit_bits
            spare = digits[end:]
            yield int(digits[:end] or "0", 1 << digit_bits).to_bytes(n_bytes)
        if spare:
            self.spare_bits = f"{int(spare, 1 << digit_bits):0{len(spare) * digit_bits}b}"
