"""The registry of containers and file types."""

import struct
from collections.abc import Iterable

from bitsleuth.formats import documents, filetypes
from bitsleuth.formats.containers import (
    age,
    ansible,
    fernet,
    jose,
    luks,
    openpgp,
    openssl,
    pem,
    tls,
    zips,
)
from bitsleuth.formats.recognition import Content, Format, Recognition

BINARY_FORMATS: tuple[Format[bytes], ...] = (
    openssl.SALTED,
    openpgp.PACKETS,
    age.BINARY,
    zips.ZIP,
    luks.LUKS,
    fernet.TOKEN,
    pem.PKCS8,
    tls.RECORDS,
    filetypes.FILES,
)
TEXT_FORMATS: tuple[Format[str], ...] = (
    openpgp.ARMOUR,
    age.ARMOUR,
    pem.PEM,
    jose.JOSE,
    ansible.VAULT,
    documents.DOCUMENTS,
)


def _first_match(formats: Iterable[Format[Content]], content: Content) -> Recognition | None:
    for entry in formats:
        try:
            if found := entry.read(content):
                return found
        except (IndexError, KeyError, ValueError, struct.error):
            continue
    return None


def recognise(data: bytes, text: str | None) -> Recognition | None:
    """Name the format of `data`, whose decoded form is `text` if it is text."""
    found = _first_match(BINARY_FORMATS, data)
    return found or (_first_match(TEXT_FORMATS, text.strip()) if text else None)
