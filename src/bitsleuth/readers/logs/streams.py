"""Text as chunks of whole lines."""

import codecs
from collections.abc import Iterator

import numpy as np

from bitsleuth.core import units
from bitsleuth.core.arrays import Array, as_array
from bitsleuth.core.errors import LimitError
from bitsleuth.core.limits import MIB
from bitsleuth.formats.text import text_encoding
from bitsleuth.readers.content import CHUNK_BYTES, Content

MAX_LINE_BYTES = 16 * MIB


def line_ends(chunk: bytes) -> Array:
    """Return the place of each line feed."""
    return np.flatnonzero(as_array(chunk) == ord("\n"))


def _with_line_feeds(data: bytes) -> bytes:
    # Deleting one byte is several times as quick as replacing two.
    fewer = data.replace(b"\r", b"")
    n_pairs = np.count_nonzero(as_array(data)[line_ends(data).clip(1) - 1] == ord("\r"))
    is_all_pairs = len(data) - len(fewer) == n_pairs
    return fewer if is_all_pairs else data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def line_chunks(content: Content) -> Iterator[bytes]:
    """Yield whole lines, each ended by a line feed. UTF-16 becomes UTF-8; other bytes stay."""
    encoding = text_encoding(content.magic)
    decoder = codecs.getincrementaldecoder(encoding)("replace") if "16" in encoding else None
    rest, is_first, after_return = b"", True, False
    while data := content.read(CHUNK_BYTES):
        data = decoder.decode(data).encode() if decoder else data
        data = data.removeprefix(codecs.BOM_UTF8) if is_first else data
        data = data.removeprefix(b"\n") if after_return else data
        is_first, after_return = False, data.endswith(b"\r")
        if b"\r" in data:
            data = _with_line_feeds(data)
        if end := data.rfind(b"\n") + 1:
            yield b"".join((rest, memoryview(data)[:end]))
            rest = b""
        rest += data[end:]
        if len(rest) > MAX_LINE_BYTES:
            limit = units.size(MAX_LINE_BYTES)
            raise LimitError(content.name, f"has a line of over {limit}, so reading stopped there")
    if rest:
        yield rest + b"\n"
