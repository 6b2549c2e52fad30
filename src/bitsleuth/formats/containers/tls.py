"""A stream of TLS records (RFC 5246, RFC 8446)."""

import struct
from typing import Any

from bitsleuth.core import units
from bitsleuth.formats.recognition import Format, Recognition, container

_HEADER = struct.Struct(">BHH")
_HANDSHAKE = 22
_CONTENT_TYPES = range(20, 25)
_CLIENT_HELLO, _SERVER_HELLO = 1, 2
_SERVER_NAME, _SUPPORTED_VERSIONS = 0, 43
_MAX_RECORD_BYTES = (1 << 14) + 2048
_VERSIONS = {0x300: "ssl-3.0", 0x301: "1.0", 0x302: "1.1", 0x303: "1.2", 0x304: "1.3"}
_CIPHER_SUITES = {
    0x0004: "TLS_RSA_WITH_RC4_128_MD5",
    0x0005: "TLS_RSA_WITH_RC4_128_SHA",
    0x000A: "TLS_RSA_WITH_3DES_EDE_CBC_SHA",
    0x002F: "TLS_RSA_WITH_AES_128_CBC_SHA",
    0x0033: "TLS_DHE_RSA_WITH_AES_128_CBC_SHA",
    0x0035: "TLS_RSA_WITH_AES_256_CBC_SHA",
    0x0039: "TLS_DHE_RSA_WITH_AES_256_CBC_SHA",
    0x003C: "TLS_RSA_WITH_AES_128_CBC_SHA256",
    0x003D: "TLS_RSA_WITH_AES_256_CBC_SHA256",
    0x009C: "TLS_RSA_WITH_AES_128_GCM_SHA256",
    0x009D: "TLS_RSA_WITH_AES_256_GCM_SHA384",
    0x009E: "TLS_DHE_RSA_WITH_AES_128_GCM_SHA256",
    0x009F: "TLS_DHE_RSA_WITH_AES_256_GCM_SHA384",
    0x1301: "TLS_AES_128_GCM_SHA256",
    0x1302: "TLS_AES_256_GCM_SHA384",
    0x1303: "TLS_CHACHA20_POLY1305_SHA256",
    0x1304: "TLS_AES_128_CCM_SHA256",
    0xC009: "TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA",
    0xC00A: "TLS_ECDHE_ECDSA_WITH_AES_256_CBC_SHA",
    0xC013: "TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA",
    0xC014: "TLS_ECDHE_RSA_WITH_AES_256_CBC_SHA",
    0xC027: "TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA256",
    0xC028: "TLS_ECDHE_RSA_WITH_AES_256_CBC_SHA384",
    0xC02B: "TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256",
    0xC02C: "TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384",
    0xC02F: "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256",
    0xC030: "TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384",
    0xCCA8: "TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256",
    0xCCA9: "TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256",
}


def _extensions(hello: bytes, position: int) -> dict[int, bytes]:
    found = {}
    position += 2
    while position + 4 <= len(hello):
        kind, size = struct.unpack_from(">HH", hello, position)
        found[kind] = hello[position + 4 : position + 4 + size]
        position += 4 + size
    return found


def _hello_fields(record: bytes) -> dict[str, Any] | None:
    """Return what an opening handshake message states, or None if the record holds none."""
    hello = record[: 4 + int.from_bytes(record[1:4])]
    version = int.from_bytes(hello[4:6])
    if (
        len(hello) < 42
        or hello[0] not in (_CLIENT_HELLO, _SERVER_HELLO)
        or version not in _VERSIONS
    ):
        return None
    position = 39 + hello[38]
    if hello[0] == _CLIENT_HELLO:
        position += 2 + int.from_bytes(hello[position : position + 2])
        position += 1 + int.from_bytes(hello[position : position + 1])
        name = _extensions(hello, position).get(_SERVER_NAME, b"")[5:]
        return {"server_name": name.decode(errors="replace") or None}
    suite = int.from_bytes(hello[position : position + 2])
    chosen = _extensions(hello, position + 3).get(_SUPPORTED_VERSIONS)
    return {
        "cipher": _CIPHER_SUITES.get(suite, f"suite 0x{suite:04X}"),
        "version": _VERSIONS.get(int.from_bytes(chosen) if chosen else version),
    }


def _read(data: bytes) -> Recognition | None:
    position = n_records = 0
    while position + _HEADER.size <= len(data):
        kind, version, size = _HEADER.unpack_from(data, position)
        if (
            kind not in _CONTENT_TYPES
            or version not in _VERSIONS
            or not 0 < size <= _MAX_RECORD_BYTES
        ):
            break
        position += _HEADER.size + size
        n_records += 1
    if not n_records:
        return None
    first = data[_HEADER.size : _HEADER.size + int.from_bytes(data[3:5])]
    hello = _hello_fields(first) if data[0] == _HANDSHAKE else None
    # One header is only three telling bytes, so its length or content must bear it out.
    if n_records == 1 and position != len(data) and hello is None:
        return None
    summary = f"{units.count(n_records, 'record')} with consistent types, versions and lengths"
    if position > len(data):
        summary += ", the last cut short"
    elif position < len(data):
        summary += f", then {units.count(len(data) - position, 'other byte')}"
    return container("tls", summary, **(hello or {}))


RECORDS = Format(("tls",), _read)
