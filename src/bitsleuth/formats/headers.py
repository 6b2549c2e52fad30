"""A quick name for the format that some bytes start as."""

from bitsleuth.core.limits import KIB
from bitsleuth.formats.compression import unpack
from bitsleuth.formats.signatures import recognise


def header_of(data: bytes) -> str:
    """Return the label of a binary format or a compressor, or ''.

    >>> import gzip
    >>> header_of(gzip.compress(bytes(100))), header_of(b"a few words")
    ('gzip', '')
    """
    if found := recognise(data, None):
        return found.label
    unpacked = unpack(data, 64 * KIB)
    return unpacked.name if unpacked else ""
