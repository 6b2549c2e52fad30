"""Fernet tokens, once their base64 is peeled."""

from datetime import UTC, datetime

from bitsleuth.formats.recognition import Format, Recognition, container

_VERSION = 0x80
_OVERHEAD_BYTES = 1 + 8 + 16 + 32
_BLOCK_BYTES = 16
# A 64-bit time before the year 2106 starts with four zero bytes.
_START = bytes([_VERSION, 0, 0, 0, 0])


def _read(data: bytes) -> Recognition | None:
    n_blocks, spare = divmod(len(data) - _OVERHEAD_BYTES, _BLOCK_BYTES)
    # The IV is random, which sets a token apart from a table that happens to start the same way.
    if not data.startswith(_START) or n_blocks < 1 or spare or len(set(data[9:25])) < 9:
        return None
    return container(
        "fernet",
        "version 0x80, a timestamp, an IV, whole 16-byte blocks and an HMAC-SHA256",
        cipher="aes-128-cbc",
        created=datetime.fromtimestamp(int.from_bytes(data[1:9]), UTC).isoformat(),
    )


TOKEN = Format(("fernet",), _read)
