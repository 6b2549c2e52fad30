"""PEM, and the three ways its private keys are encrypted: RFC 1421, PKCS #8 and OpenSSH."""

from dataclasses import replace
from typing import Any

from bitsleuth.formats import der
from bitsleuth.formats.containers.armour import Armour, read_armour
from bitsleuth.formats.recognition import Format, Recognition, container

_LABEL = "encrypted-pem"
_OPENSSH_MAGIC = b"openssh-key-v1\0"
_PBES2, _PBKDF2, _SCRYPT = (
    "1.2.840.113549.1.5.13",
    "1.2.840.113549.1.5.12",
    "1.3.6.1.4.1.11591.4.11",
)
_CIPHERS = {
    "1.2.840.113549.3.2": "rc2-cbc",
    "1.2.840.113549.3.7": "3des-cbc",
    "1.3.14.3.2.7": "des-cbc",
    **{
        f"2.16.840.1.101.3.4.1.{base + arc}": f"aes-{bits}-{mode}"
        for base, bits in ((0, 128), (20, 192), (40, 256))
        for arc, mode in ((1, "ecb"), (2, "cbc"), (3, "ofb"), (4, "cfb"), (6, "gcm"))
    },
    **{f"1.2.392.200011.61.1.1.1.{arc}": f"camellia-{64 * arc}-cbc" for arc in (2, 3, 4)},
}
_HMACS = {
    f"1.2.840.113549.2.{arc}": digest
    for arc, digest in enumerate(("sha1", "sha224", "sha256", "sha384", "sha512"), start=7)
}
_OLD_SCHEMES = {
    "1.2.840.113549.1.5.3": ("des-cbc", "pbkdf1-md5"),
    "1.2.840.113549.1.5.10": ("des-cbc", "pbkdf1-sha1"),
    **{
        f"1.2.840.113549.1.12.1.{arc}": (cipher, "pkcs12-sha1")
        for arc, cipher in enumerate(
            ("rc4-128", "rc4-40", "3des-cbc", "2-key-3des-cbc", "rc2-128-cbc", "rc2-40-cbc"),
            start=1,
        )
    },
}


def _algorithm(identifier: der.Element) -> tuple[str, bytes]:
    """Return an AlgorithmIdentifier's name and the content of its parameters."""
    name, *parameters = der.elements(identifier.body)
    return der.dotted(name), parameters[0].body if parameters else b""


def _pbes2_fields(parameters: bytes) -> dict[str, Any]:
    (kdf, kdf_parameters), (cipher, _) = map(_algorithm, der.elements(parameters))
    fields: dict[str, Any] = {"cipher": _CIPHERS.get(cipher, cipher), "kdf": kdf}
    if kdf == _SCRYPT:
        fields["kdf"] = "scrypt"
    elif kdf == _PBKDF2:
        _, rounds, *options = der.elements(kdf_parameters)
        hmacs = [_algorithm(option)[0] for option in options if option.tag == der.SEQUENCE]
        digest = _HMACS.get(hmacs[0], hmacs[0]) if hmacs else "sha1"
        fields |= {"kdf": f"pbkdf2-{digest}", "kdf_iterations": int.from_bytes(rounds.body[:8])}
    return fields


def _read_pkcs8(data: bytes) -> Recognition | None:
    identifier, ciphertext = der.sequence(data)
    scheme, parameters = _algorithm(identifier)
    if ciphertext.tag != der.OCTET_STRING:
        return None
    if scheme == _PBES2:
        fields = _pbes2_fields(parameters)
    else:
        fields = dict(zip(("cipher", "kdf"), _OLD_SCHEMES[scheme], strict=True))
    return container("encrypted-pkcs8", "a PKCS #8 EncryptedPrivateKeyInfo structure", **fields)


def _openssh_key(body: bytes) -> Recognition | None:
    strings, position = [], len(_OPENSSH_MAGIC)
    for _ in range(3):
        end = position + 4 + int.from_bytes(body[position : position + 4])
        strings.append(body[position + 4 : end])
        position = end
    cipher, kdf, options = strings
    if cipher == b"none" or position > len(body):
        return None
    return container(
        _LABEL,
        "an OpenSSH private key under a passphrase",
        cipher=cipher.decode(),
        kdf=kdf.decode(),
        kdf_iterations=int.from_bytes(options[-4:]),
    )


def _encrypted_block(block: Armour) -> Recognition | None:
    if block.headers.get("Proc-Type") == "4,ENCRYPTED":
        cipher, iv = block.headers["DEK-Info"].split(",")
        return container(
            _LABEL,
            f"a PEM {block.title} with Proc-Type and DEK-Info headers",
            cipher=cipher.lower(),
            kdf="evp-bytestokey-md5",
            salt_hex=bytes.fromhex(iv)[:8].hex(),
        )
    if block.title == "ENCRYPTED PRIVATE KEY" and block.body[0] == der.SEQUENCE:
        try:
            found = _read_pkcs8(block.body)
        except (ValueError, KeyError):
            found = container(_LABEL, "a PKCS #8 key that is damaged, or of an unlisted scheme")
        return found and replace(found, label=_LABEL)
    return _openssh_key(block.body) if block.body.startswith(_OPENSSH_MAGIC) else None


def _read_pem(text: str) -> Recognition | None:
    titles: dict[str, None] = {}
    position = 0
    while (block := read_armour(text, start=position)) and len(block.body) >= 8:
        if found := _encrypted_block(block):
            return found
        # An unreadable OpenPGP or age block is still not PEM.
        if block.title.startswith(("PGP ", "AGE ")):
            return None
        titles[block.title] = None
        position = block.end
    summary = f"PEM blocks: {', '.join(titles)}"
    return Recognition("file", "pem", summary) if titles else None


PKCS8 = Format(("encrypted-pkcs8",), _read_pkcs8)
PEM = Format((_LABEL, "pem"), _read_pem)
