"""Block and stream ciphers behind one call, for making samples and never for keeping secrets."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from Crypto.Cipher import AES, ARC4, CAST, DES, DES3, Blowfish, ChaCha20, Salsa20
from cryptography.hazmat.decrepit.ciphers.algorithms import Camellia
from cryptography.hazmat.decrepit.ciphers.modes import CFB, OFB
from cryptography.hazmat.primitives.ciphers import Cipher
from cryptography.hazmat.primitives.ciphers.algorithms import SM4
from cryptography.hazmat.primitives.ciphers.modes import CBC, CTR, ECB

from bitsleuth.core.arrays import as_array
from bitsleuth.kernels.streams import a5_1_keystream, trivium_keystream

MODES = ("ecb", "cbc", "cfb", "ofb", "ctr")

_A5_LOADED_BITS = 64 + 22


@dataclass(frozen=True)
class ModernCipher:
    """A stream cipher, or a block cipher in one mode.

    Attributes
    ----------
    rule
        From the plaintext, the key and the IV to the ciphertext.
    mode
        One of MODES, or None for a stream cipher.
    multiple_bytes
        What the plaintext's length must be a multiple of. Nothing is padded.
    """

    cipher: str
    rule: Callable[[bytes, bytes, bytes], bytes]
    key_bytes: int
    iv_bytes: int
    mode: str | None = None
    multiple_bytes: int = 1

    @property
    def label(self) -> str:
        """The name with the mode, such as 'aes-ctr'."""
        return f"{self.cipher}-{self.mode}" if self.mode else self.cipher

    def encrypt(self, plaintext: bytes, key: bytes, iv: bytes = b"") -> bytes:
        """Return a ciphertext of the same length, without the IV.

        >>> MODERN_CIPHERS["rc4"].encrypt(bytes(4), bytes(range(1, 17))).hex()
        '9ac7cc9a'
        """
        if (len(key), len(iv)) != (self.key_bytes, self.iv_bytes):
            raise ValueError(
                f"{self.label} takes a key of {self.key_bytes} bytes and an IV of {self.iv_bytes}"
            )
        if len(plaintext) % self.multiple_bytes:
            raise ValueError(f"{self.label} takes whole blocks of {self.multiple_bytes} bytes")
        return self.rule(plaintext, key, iv)


def _by_pycryptodome(module: Any, mode: str, plaintext: bytes, key: bytes, iv: bytes) -> bytes:
    options: dict[str, dict[str, object]] = {
        "ecb": {},
        # Its default feeds back one byte, where OpenSSL feeds back a block.
        "cfb": {"iv": iv, "segment_size": 8 * len(iv)},
        "ctr": {"nonce": b"", "initial_value": iv},
    }
    cipher = module.new(
        key, getattr(module, f"MODE_{mode.upper()}"), **options.get(mode, {"iv": iv})
    )
    return bytes(cipher.encrypt(plaintext))


def _by_cryptography(algorithm: Any, mode: str, plaintext: bytes, key: bytes, iv: bytes) -> bytes:
    chained: dict[str, Any] = {"cbc": CBC, "cfb": CFB, "ofb": OFB, "ctr": CTR}
    encryptor = Cipher(algorithm(key), ECB() if mode == "ecb" else chained[mode](iv)).encryptor()
    return encryptor.update(plaintext) + encryptor.finalize()


def _a5_1(plaintext: bytes, key: bytes, count: bytes) -> bytes:
    """Run on past the 228 bits of one GSM frame. The count is little-endian."""
    keystream = np.empty(len(plaintext), np.uint8)
    loaded = np.unpackbits(as_array(key + count), count=_A5_LOADED_BITS, bitorder="little")
    a5_1_keystream(loaded, keystream)
    return (keystream ^ as_array(plaintext)).tobytes()


def _trivium(plaintext: bytes, key: bytes, iv: bytes) -> bytes:
    """Take the key and IV in the byte order of the eSTREAM vectors."""
    last_three_cells = (0b111 << 128 - 111).to_bytes(16, "little")
    state = np.frombuffer(bytes(6) + key + bytes(6) + iv + last_three_cells, "<u8")
    words = np.empty(-(-len(plaintext) // 8), "<u8")
    trivium_keystream(state, words)
    return bytes((words.view(np.uint8)[: len(plaintext)] ^ as_array(plaintext)).tobytes())


# The name, the library's call, its cipher, and the bytes in a key and in a block.
_BLOCK_CIPHERS: tuple[tuple[str, Callable[..., bytes], Any, int, int], ...] = (
    ("aes", _by_pycryptodome, AES, 16, 16),
    ("des", _by_pycryptodome, DES, 8, 8),
    ("3des", _by_pycryptodome, DES3, 24, 8),
    ("blowfish", _by_pycryptodome, Blowfish, 16, 8),
    ("cast", _by_pycryptodome, CAST, 16, 8),
    ("camellia", _by_cryptography, Camellia, 16, 16),
    ("sm4", _by_cryptography, SM4, 16, 16),
)
_IN_NO_LIBRARY = ("camellia", "ctr")
_CIPHERS = (
    *(
        ModernCipher(
            name,
            partial(library, cipher, mode),
            key_bytes,
            iv_bytes=0 if mode == "ecb" else block_bytes,
            mode=mode,
            multiple_bytes=block_bytes if mode in ("ecb", "cbc") else 1,
        )
        for name, library, cipher, key_bytes, block_bytes in _BLOCK_CIPHERS
        for mode in MODES
        if (name, mode) != _IN_NO_LIBRARY
    ),
    ModernCipher("rc4", lambda data, key, _: ARC4.new(key).encrypt(data), 16, 0),
    ModernCipher(
        "chacha20", lambda data, key, iv: ChaCha20.new(key=key, nonce=iv).encrypt(data), 32, 12
    ),
    ModernCipher("salsa20", lambda data, key, iv: Salsa20.new(key, iv).encrypt(data), 32, 8),
    ModernCipher("a5-1", _a5_1, 8, 3),
    ModernCipher("trivium", _trivium, 10, 10),
)
MODERN_CIPHERS = {cipher.label: cipher for cipher in _CIPHERS}
