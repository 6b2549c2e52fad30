"""age (C2SP age, version 1)."""

import re

from bitsleuth.core import units
from bitsleuth.formats.containers.armour import read_armour
from bitsleuth.formats.recognition import Format, Recognition, container

_VERSION_LINE = b"age-encryption.org/v1\n"
_STANZA = re.compile(rb"-> ([!-~]++)([ -~]*+)\n(?:[A-Za-z0-9+/]{64}\n)*[A-Za-z0-9+/]{0,63}\n")
_MAC_LINE = re.compile(rb"--- [A-Za-z0-9+/]{43}\n")


def _read_binary(data: bytes) -> Recognition | None:
    if not data.startswith(_VERSION_LINE):
        return None
    position = len(_VERSION_LINE)
    recipients, work_factor = [], None
    while stanza := _STANZA.match(data, position):
        recipients.append(stanza[1].decode())
        if stanza[1] == b"scrypt":
            work_factor = int(stanza[2].split()[1])
        position = stanza.end()
    if not recipients:
        return None
    ending = "the header's MAC" if _MAC_LINE.match(data, position) else "a cut or damaged header"
    return container(
        "age",
        f"the version line, {units.count(len(recipients), 'recipient stanza')} and {ending}",
        cipher="chacha20-poly1305",
        kdf="hkdf-sha256" if work_factor is None else "scrypt",
        kdf_log2_cost=work_factor,
        recipients=recipients,
    )


def _read_armour(text: str) -> Recognition | None:
    armour = read_armour(text, "AGE ENCRYPTED FILE")
    return _read_binary(armour.body) if armour else None


BINARY = Format(("age",), _read_binary)
ARMOUR = Format(("age",), _read_armour)
