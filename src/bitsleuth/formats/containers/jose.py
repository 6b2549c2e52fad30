"""JSON Web Encryption (RFC 7516), told from tokens that are only signed (RFC 7515)."""

import re
from typing import Any

from bitsleuth.formats.containers.armour import decode_base64
from bitsleuth.formats.documents import json_object
from bitsleuth.formats.recognition import Format, Recognition, container

# A JSON object's base64 starts with "e".
_COMPACT = re.compile(r"e[\w\s=-]+(?:\.[\w\s=-]*){2,4}", re.ASCII)


def _encrypted(header: dict[str, Any], form: str) -> Recognition | None:
    cipher, algorithm, rounds = (header.get(name) for name in ("enc", "alg", "p2c"))
    if not isinstance(cipher, str) or not isinstance(algorithm, str):
        return None
    derivation = re.match(r"PBES2-HS(\d+)", algorithm)
    return container(
        "jwe",
        f"{form}, with a header that names the algorithms",
        cipher=cipher.lower(),
        key_management=algorithm.lower(),
        kdf=f"pbkdf2-sha{derivation[1]}" if derivation else None,
        kdf_iterations=rounds if isinstance(rounds, int) else None,
    )


def _json_serialisation(text: str) -> Recognition | None:
    message = json_object(text)
    if not isinstance(message.get("ciphertext"), str):
        return None
    header = json_object(decode_base64(str(message.get("protected", ""))))
    recipients = message.get("recipients")
    first = recipients[0] if isinstance(recipients, list) else message
    for part in (message.get("unprotected"), isinstance(first, dict) and first.get("header")):
        header |= part if isinstance(part, dict) else {}
    return _encrypted(header, "JWE's JSON form")


def _read(text: str) -> Recognition | None:
    if text.startswith("{") and '"ciphertext"' in text:
        return _json_serialisation(text)
    token = text.strip("\"'").removeprefix("Bearer ")
    if "." not in token or not _COMPACT.fullmatch(token):
        return None
    parts = token.split(".")
    header = json_object(decode_base64(parts[0]))
    if len(parts) == 5:
        return _encrypted(header, "five base64url parts")
    if len(parts) == 3 and isinstance(header.get("alg"), str):
        claims = decode_base64(parts[1]).decode(errors="replace")
        summary = "a JSON Web Token that is not encrypted; its signature was not checked"
        return Recognition("plain", "jwt", summary, {"signature": header["alg"], "claims": claims})
    return None


JOSE = Format(("jwe", "jwt"), _read)
