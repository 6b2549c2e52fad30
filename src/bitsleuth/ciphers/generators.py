"""Generators of bytes for the audit to examine: weak ones in real use, and two sound controls."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from Crypto.Cipher import AES, ARC4, ChaCha20

from bitsleuth.core.arrays import Array, as_array
from bitsleuth.core.errors import UsageError
from bitsleuth.core.limits import KIB
from bitsleuth.kernels import generators as kernels

Stream = Callable[[int], bytes]
_Kernel = Callable[[Array, Array], None]

# A multiple of every word and record.
_PIECE_BYTES = 16 * KIB
_RC4_KEY_BYTES = _RC4_RECORD_BYTES = 16
_MERSENNE = (1 << 31) - 1
_GLIBC_WORDS, _GLIBC_SHORT_LAG, _GLIBC_DISCARDED = 31, 3, 310


@dataclass(frozen=True)
class Generator:
    """A generator, and the way its outputs become bytes. Words are little-endian.

    Attributes
    ----------
    rule
        From a seed of `seed_bytes` to a function that returns the next whole words.
    record_bytes
        How often it starts afresh, or None if it never does.

    Examples
    --------
    >>> read = GENERATORS["xorshift32"].start(np.random.default_rng(0))
    >>> len(read(3)), len(read(100_000))
    (3, 100000)
    """

    summary: str
    seed_bytes: int
    rule: Callable[[bytes], Stream]
    record_bytes: int | None = None

    def start(self, rng: np.random.Generator) -> Stream:
        """Draw a seed, and return a function that gives the next n bytes at each call."""
        return self.from_seed(rng.bytes(self.seed_bytes))

    def from_seed(self, seed: bytes) -> Stream:
        """Like `start`, from a key or from the little-endian words of a seed.

        >>> read = GENERATORS["mt19937"].from_seed((5489).to_bytes(4, "little"))
        >>> int.from_bytes(read(4), "little")
        3499211612
        """
        if len(seed) != self.seed_bytes:
            raise UsageError("seed", f"has {len(seed)} bytes, not {self.seed_bytes}")
        whole_words = self.rule(seed)
        pending = bytearray()

        def read(n_bytes: int) -> bytes:
            if n_bytes < 0:
                raise UsageError(str(n_bytes), "a number of bytes cannot be negative")
            while len(pending) < n_bytes:
                pending.extend(whole_words(_PIECE_BYTES))
            data = bytes(memoryview(pending)[:n_bytes])
            del pending[:n_bytes]
            return data

        return read


def _words(kernel: _Kernel, first: Sequence[int], word_bytes: int, shift: int = 0) -> Stream:
    """Run `kernel` from the state `first`, and keep `word_bytes` of each output above `shift`."""
    state = np.array(first, np.uint64)

    def read(n_bytes: int) -> bytes:
        out = np.empty(n_bytes // word_bytes, np.uint64)
        kernel(state, out)
        return (out >> shift).astype(f"<u{word_bytes}").tobytes()

    return read


def _congruential(
    multiplier: int, increment: int, modulus: int, word_bytes: int, shift: int, seed: bytes
) -> Stream:
    first = int.from_bytes(seed, "little") % modulus
    if not increment:
        # Zero is a fixed point, and under a power of two an even seed has a short period.
        first = (first or 1) if modulus % 2 else first | 1
    return _words(kernels.congruential, (first, multiplier, increment, modulus), word_bytes, shift)


def _linear(kernel: _Kernel, word_bytes: int, out_bytes: int, seed: bytes) -> Stream:
    """Start from the words of `seed`, unless they are all zero, which is a fixed point."""
    first = np.frombuffer(seed, f"<u{word_bytes}").tolist()
    return _words(kernel, first if any(first) else [1, *first[1:]], out_bytes)


def _glibc_random(seed: bytes) -> Stream:
    """Seed as srandom does, which reads its argument as signed."""
    words = [int.from_bytes(seed, "little", signed=True) or 1]
    while len(words) < _GLIBC_WORDS:
        words.append(16807 * words[-1] % _MERSENNE)
    first = [word % (1 << 32) for word in words[_GLIBC_SHORT_LAG:] + words[:_GLIBC_SHORT_LAG]]
    read = _words(kernels.glibc_additive, first, word_bytes=2, shift=16)
    read(2 * _GLIBC_DISCARDED)
    return read


def _mt19937(seed: bytes) -> Stream:
    """NumPy's legacy class is the one that seeds as the reference code does."""
    return np.random.RandomState(int.from_bytes(seed, "little")).bytes


def _keystream(encrypt: Callable[[bytes], bytes]) -> Stream:
    return lambda n_bytes: encrypt(bytes(n_bytes))


def _aes_ctr(key: bytes) -> Stream:
    return _keystream(AES.new(key, AES.MODE_CTR, nonce=b"").encrypt)


def _rekeyed_rc4(seed: bytes) -> Stream:
    """The library would spend far longer making an object for each key than encrypting."""
    next_keys = _aes_ctr(seed)

    def read(n_bytes: int) -> bytes:
        out = np.empty((n_bytes // _RC4_RECORD_BYTES, _RC4_RECORD_BYTES), np.uint8)
        keys = as_array(next_keys(len(out) * _RC4_KEY_BYTES)).reshape(-1, _RC4_KEY_BYTES)
        kernels.rc4_first_bytes(keys, out)
        return out.tobytes()

    return read


GENERATORS = {
    "randu": Generator(
        "IBM's RANDU, 65539 x mod 2^31: the top 16 bits.",
        4,
        partial(_congruential, 65539, 0, 1 << 31, 2, 15),
    ),
    "lcg": Generator(
        "glibc's simple generator, 1103515245 x + 12345 mod 2^31: the top 16 bits.",
        4,
        partial(_congruential, 1103515245, 12345, 1 << 31, 2, 15),
    ),
    "minstd": Generator(
        "Park and Miller's 16807 x mod 2^31 - 1: the top 16 bits.",
        4,
        partial(_congruential, 16807, 0, _MERSENNE, 2, 15),
    ),
    "msvc-rand": Generator(
        "Microsoft's rand(), 214013 x + 2531011 mod 2^32: its low byte, bits 16 to 23 of x.",
        4,
        partial(_congruential, 214013, 2531011, 1 << 32, 1, 16),
    ),
    "java-random": Generator(
        "java.util.Random, 25214903917 x + 11 mod 2^48: the top 32 bits, as nextBytes gives them.",
        6,
        partial(_congruential, 25214903917, 11, 1 << 48, 4, 16),
    ),
    "glibc-random": Generator(
        "glibc's random(), x[t - 3] + x[t - 31] mod 2^32: the top 16 bits.", 4, _glibc_random
    ),
    "xorshift32": Generator(
        "Marsaglia's xorshift with shifts 13, 17 and 5: 32-bit words.",
        4,
        partial(_linear, kernels.xorshift32, 4, 4),
    ),
    "xorshift64": Generator(
        "Marsaglia's xorshift with shifts 13, 7 and 17: 64-bit words.",
        8,
        partial(_linear, kernels.xorshift64, 8, 8),
    ),
    "xorshift128": Generator(
        "Marsaglia's xor128, with shifts 11, 8 and 19: 32-bit words.",
        16,
        partial(_linear, kernels.xorshift128, 4, 4),
    ),
    "xorshift128plus": Generator(
        "Vigna's xorshift128+ with shifts 23, 17 and 26: 64-bit words.",
        16,
        partial(_linear, kernels.xorshift128plus, 8, 8),
    ),
    "lfsr64": Generator(
        "The shift register of x^64 + x^4 + x^3 + x + 1: every bit, the lowest of a byte first.",
        8,
        partial(_linear, kernels.lfsr64, 8, 4),
    ),
    "mt19937": Generator("The Mersenne Twister: 32-bit words.", 4, _mt19937),
    "rc4": Generator(
        "RC4 under one 16-byte key, with nothing dropped.",
        _RC4_KEY_BYTES,
        lambda key: _keystream(ARC4.new(key).encrypt),
    ),
    "rc4-rekeyed": Generator(
        "The first 16 bytes of RC4 under one fresh 16-byte key after another.",
        16,
        _rekeyed_rc4,
        _RC4_RECORD_BYTES,
    ),
    "aes-ctr": Generator("A sound control: AES-128 of a counter from zero.", 16, _aes_ctr),
    "chacha20": Generator(
        "A sound control: ChaCha20 with a 64-bit counter from zero.",
        32,
        lambda key: _keystream(ChaCha20.new(key=key, nonce=bytes(8)).encrypt),
    ),
}
