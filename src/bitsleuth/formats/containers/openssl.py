"""The output of `openssl enc` with a password."""

from dataclasses import replace

from bitsleuth.core import units
from bitsleuth.formats.recognition import Format, Recognition, container
from bitsleuth.formats.text import as_text

_MAGIC = b"Salted__"
_HEADER_BYTES = 16


def _read(data: bytes) -> Recognition | None:
    if not data.startswith(_MAGIC) or len(data) < _HEADER_BYTES:
        return None
    n_bytes = len(data) - _HEADER_BYTES
    if n_bytes and as_text(data[:256]):
        return None
    block_bytes = next((size for size in (16, 8) if n_bytes and n_bytes % size == 0), None)
    shape = f"whole {block_bytes}-byte blocks" if block_bytes else "a stream mode, or cut short"
    summary = (
        f"'Salted__', an 8-byte salt and {units.count(n_bytes, 'byte')} of ciphertext ({shape}); "
        "this format records neither the cipher nor the key derivation"
    )
    found = container("openssl", summary, salt_hex=data[8:_HEADER_BYTES].hex())
    return replace(found, ciphertext_start=_HEADER_BYTES)


SALTED = Format(("openssl",), _read)
