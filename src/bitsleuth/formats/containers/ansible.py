"""Ansible Vault, as a file or as an inline YAML value."""

import re

from bitsleuth.formats.recognition import Format, Recognition, container

_ENVELOPE = re.compile(
    r"(?:---\s+)?(?:(?:[\w.-]+: +)?!vault +\|-?\s+)?"
    r"\$ANSIBLE_VAULT;1\.[12];AES256(?:;(\S+))?\s+([0-9a-fA-F\s]+)"
)
# The hex spells three more hex lines: the salt, the HMAC-SHA256 and the ciphertext.
_PAYLOAD = re.compile(rb"([0-9a-f]{2,512})\n[0-9a-f]{64}\n[0-9a-f]*")


def _read(text: str) -> Recognition | None:
    envelope = _ENVELOPE.match(text)
    if not envelope:
        return None
    digits = "".join(envelope[2].split())
    payload = _PAYLOAD.match(bytes.fromhex(digits[: len(digits) // 2 * 2]))
    if not payload:
        return None
    return container(
        "ansible-vault",
        "the vault header, then a salt, an HMAC and ciphertext in two rounds of hex",
        cipher="aes-256-ctr",
        kdf="pbkdf2-sha256",
        kdf_iterations=10_000,
        salt_hex=payload[1].decode(),
        vault_id=envelope[1],
    )


VAULT = Format(("ansible-vault",), _read)
