"""OpenPGP (RFC 9580), and GnuPG's OCB packet."""

from typing import Any

from bitsleuth.core import units
from bitsleuth.formats.containers.armour import read_armour
from bitsleuth.formats.recognition import Format, Recognition, container

_PUBLIC_SESSION_KEY, _SIGNATURE, _PASSWORD_SESSION_KEY = 1, 2, 3
_SECRET_KEY, _PUBLIC_KEY, _MARKER, _USER_ID = 5, 6, 10, 13
_UNPROTECTED_DATA, _PROTECTED_DATA, _OCB_DATA = 9, 18, 20

_CIPHERS = {
    1: "idea",
    2: "3des",
    3: "cast5",
    4: "blowfish",
    7: "aes-128",
    8: "aes-192",
    9: "aes-256",
    10: "twofish",
    11: "camellia-128",
    12: "camellia-192",
    13: "camellia-256",
}
_HASHES = {
    1: "md5",
    2: "sha1",
    3: "ripemd160",
    8: "sha256",
    9: "sha384",
    10: "sha512",
    11: "sha224",
    12: "sha3-256",
    14: "sha3-512",
}
_MODES = {1: "eax", 2: "ocb", 3: "gcm"}
_KEY_ALGORITHMS = {1: "rsa", 2: "rsa", 16: "elgamal", 18: "ecdh", 25: "x25519", 26: "x448"}
_S2K_TYPES = {0: "s2k-simple", 1: "s2k-salted", 3: "s2k-iterated"}
_ITERATED, _ARGON2 = 3, 4
# Every field that is read lies this near the start of its packet.
_FIELD_BYTES = 128
_MAX_RECIPIENTS = 10_000


def _packet(data: bytes, start: int) -> tuple[int, bytes, int]:
    """Return a packet's tag, the start of its body, and where its first part ends."""
    first = data[start]
    if first < 0x80:
        raise ValueError("not a packet")
    if first & 0x40:
        tag, octet = first & 0x3F, data[start + 1]
        if octet < 192:
            header, length = 2, octet
        elif octet < 224:
            header, length = 3, (octet - 192 << 8) + data[start + 2] + 192
        elif octet < 255:
            header, length = 2, 1 << (octet & 0x1F)
        else:
            header, length = 6, int.from_bytes(data[start + 2 : start + 6])
    else:
        tag, header = first >> 2 & 0x0F, (2, 3, 5, 1)[first & 3]
        length = int.from_bytes(data[start + 1 : start + header]) if header > 1 else len(data)
    body = start + header
    return tag, data[body : body + min(length, _FIELD_BYTES)], body + length


def _password_fields(body: bytes) -> dict[str, Any]:
    cipher_at, s2k_at = {4: (1, 2), 5: (1, 3), 6: (2, 5)}[body[0]]
    s2k = body[s2k_at:]
    fields: dict[str, Any] = {"cipher": _CIPHERS[body[cipher_at]], "kdf": "argon2"}
    if s2k[0] != _ARGON2:
        fields["kdf"] = f"{_S2K_TYPES[s2k[0]]}-{_HASHES[s2k[1]]}"
    if s2k[0] == _ITERATED:
        fields["kdf_hashed_bytes"] = (16 + (s2k[10] & 15)) << ((s2k[10] >> 4) + 6)
    return fields


def _recipient(body: bytes) -> str:
    algorithm_at = {3: 9, 6: 2 + body[1]}[body[0]]
    key_id = body[1 if body[0] == 3 else 3 : algorithm_at]
    return f"{_KEY_ALGORITHMS[body[algorithm_at]]} key {key_id.hex().upper()}"


def _message(data: bytes) -> Recognition | None:
    details: dict[str, Any] = {}
    recipients: list[str] = []
    position = 0
    for _ in range(_MAX_RECIPIENTS):
        tag, body, position = _packet(data, position)
        if tag == _PASSWORD_SESSION_KEY:
            details |= _password_fields(body)
            recipients.append("passphrase")
        elif tag == _PUBLIC_SESSION_KEY:
            recipients.append(_recipient(body))
        elif tag != _MARKER or body != b"PGP":
            break
    if not recipients or tag not in (_UNPROTECTED_DATA, _PROTECTED_DATA, _OCB_DATA):
        return None
    if tag == _UNPROTECTED_DATA:
        details["mode"] = "cfb"
    elif (tag, body[0]) == (_PROTECTED_DATA, 1):
        details["mode"] = "cfb-mdc"
    elif (tag, body[0]) in ((_PROTECTED_DATA, 2), (_OCB_DATA, 1)):
        details |= {"cipher": _CIPHERS[body[1]], "mode": _MODES[body[2]]}
    else:
        return None
    summary = f"{units.count(len(recipients), 'session key packet')}, then encrypted data"
    if position > len(data):
        summary += " that is cut short"
    if "cipher" not in details:
        summary += "; only a recipient can see which cipher it uses"
    return container("openpgp", summary, **details, recipients=recipients)


def _read_packets(data: bytes) -> Recognition | None:
    tag, body, end = _packet(data, 0)
    if tag not in (_PUBLIC_KEY, _SECRET_KEY):
        return _message(data)
    if body[0] in (4, 6) and 1 <= body[5] <= 28 and _packet(data, end)[0] in (_USER_ID, _SIGNATURE):
        kind = "public" if tag == _PUBLIC_KEY else "secret"
        return Recognition("file", "openpgp-key", f"an OpenPGP {kind} key and its certification")
    return None


def _read_armour(text: str) -> Recognition | None:
    armour = read_armour(text, "PGP ")
    if armour is None:
        return None
    if armour.title == "PGP SIGNED MESSAGE":
        return Recognition("plain", "openpgp-signed", "readable text with an OpenPGP signature")
    # A signed message opens with a one-pass signature (4) or compressed data (8).
    if _packet(armour.body, 0)[0] in (_SIGNATURE, 4, 8):
        return Recognition("file", "openpgp-signed", "OpenPGP armour around unencrypted packets")
    return _read_packets(armour.body)


PACKETS = Format(("openpgp", "openpgp-key"), _read_packets)
ARMOUR = Format(("openpgp", "openpgp-key", "openpgp-signed"), _read_armour)
