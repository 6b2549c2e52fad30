"""Ciphertexts with known answers, made without any of bitsleuth's own code.

The tests use these too.
"""

import itertools
import random
from collections.abc import Callable, Iterable, Iterator

import numpy as np
from cryptography.hazmat.decrepit.ciphers.algorithms import TripleDES
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

Keystream = Callable[[random.Random], Iterable[int]]


def xor(data: bytes, keystream: Iterable[int]) -> bytes:
    """Apply a keystream at least as long as `data`."""
    return bytes(a ^ b for a, b in zip(data, keystream, strict=False))


def with_key(data: bytes, key: bytes, operation: str = "xor") -> bytes:
    """Apply a repeating key."""
    plain = np.frombuffer(data, np.uint8)
    repeated = np.tile(np.frombuffer(key, np.uint8), len(data) // len(key) + 1)[: len(data)]
    return bytes((plain ^ repeated if operation == "xor" else plain + repeated).tobytes())


def ecb(rng: random.Random, data: bytes, block_bytes: int) -> bytes:
    """Encrypt the whole blocks of `data` with AES or 3DES under a fresh key."""
    key = rng.randbytes(24)
    cipher = Cipher(algorithms.AES(key) if block_bytes == 16 else TripleDES(key), modes.ECB())
    return cipher.encryptor().update(data)


def soundly_encrypted(rng: random.Random, data: bytes) -> bytes:
    """Encrypt with AES-CTR, AES-CBC or ChaCha20 under a fresh key, keeping the length."""
    key, nonce = rng.randbytes(32), rng.randbytes(16)
    scheme = rng.choice(("ctr", "cbc", "chacha20"))
    if scheme == "chacha20":
        return (
            Cipher(algorithms.ChaCha20(key, bytes(4) + nonce[:12]), None).encryptor().update(data)
        )
    mode = modes.CTR(nonce) if scheme == "ctr" else modes.CBC(nonce)
    return Cipher(algorithms.AES(key), mode).encryptor().update(data + bytes(16))[: len(data)]


def zero_heavy(rng: random.Random, size_bytes: int) -> bytes:
    """Return random bytes among zeros, scattered or in runs."""
    share, longest = rng.uniform(0.5, 0.9), rng.choice((1, 12, 60))
    data = bytearray()
    while len(data) < size_bytes:
        length = rng.randint(1, longest)
        data += bytes(length) if rng.random() < share else rng.randbytes(length)
    return bytes(data[:size_bytes])


def lcg(multiplier: int, increment: int, modulus: int, shift: int) -> Keystream:
    """Return one byte from each state of a linear congruential generator."""

    def stream(rng: random.Random) -> Iterator[int]:
        state = rng.randrange(1, modulus)
        while True:
            state = (state * multiplier + increment) % modulus
            yield state >> shift & 255

    return stream


def glibc_rand(rng: random.Random) -> Iterator[int]:
    """Yield the low byte of the additive generator behind glibc's rand()."""
    table = [rng.getrandbits(32) for _ in range(31)]
    while True:
        table = [*table[1:], (table[0] + table[28]) % 2**32]
        yield table[-1] >> 1 & 255


def fibonacci(*taps: int, is_low_bit_first: bool = False) -> Keystream:
    """Return a left-shifting register that gives one bit a clock."""

    def stream(rng: random.Random) -> Iterator[int]:
        state = rng.randrange(1, 1 << taps[0])
        while True:
            byte = 0
            for place in range(8):
                bit = sum(state >> tap - 1 for tap in taps) & 1
                state = (state << 1 | bit) % (1 << taps[0])
                byte |= bit << (place if is_low_bit_first else 7 - place)
            yield byte

    return stream


def galois(mask: int, n_clocks: int) -> Keystream:
    """Return a right-shifting register that gives its low byte every `n_clocks`."""

    def stream(rng: random.Random) -> Iterator[int]:
        state = rng.randrange(1, 1 << mask.bit_length())
        while True:
            for _ in range(n_clocks):
                state = state >> 1 ^ -(state & 1) & mask
            yield state & 255

    return stream


def xorshift(bits: int, a: int, b: int, c: int, word_bytes: int) -> Keystream:
    """Return Marsaglia's one-word generator, giving its low `word_bytes` each step."""

    def stream(rng: random.Random) -> Iterator[int]:
        x = rng.randrange(1, 1 << bits)
        while True:
            x ^= (x << a) % (1 << bits)
            x ^= x >> b
            x ^= (x << c) % (1 << bits)
            yield from x.to_bytes(8, "little")[:word_bytes]

    return stream


def xorshift128(rng: random.Random) -> Iterator[int]:
    """Yield the low byte of Marsaglia's xor128."""
    x, y, z, w = (rng.getrandbits(32) for _ in range(4))
    for _ in itertools.count():
        t = (x ^ x << 11) % 2**32
        x, y, z, w = y, z, w, w ^ w >> 19 ^ t ^ t >> 8
        yield w & 255


KEYSTREAMS: dict[str, Keystream] = {
    "ANSI C rand()": lcg(1103515245, 12345, 2**31, 16),
    "ANSI C, low byte": lcg(1103515245, 12345, 2**31, 0),
    "MSVC rand()": lcg(214013, 2531011, 2**32, 16),
    "Borland rand()": lcg(22695477, 1, 2**32, 16),
    "Numerical Recipes, top byte": lcg(1664525, 1013904223, 2**32, 24),
    "BSD rand() (minstd)": lcg(16807, 0, 2**31 - 1, 0),
    "lrand48()": lcg(25214903917, 11, 2**48, 17),
    "musl rand()": lcg(6364136223846793005, 1, 2**64, 33),
    "glibc rand()": glibc_rand,
    "16-bit Fibonacci LFSR": fibonacci(16, 14, 13, 11),
    "32-bit Fibonacci LFSR": fibonacci(32, 22, 2, 1, is_low_bit_first=True),
    "64-bit Fibonacci LFSR": fibonacci(64, 63, 61, 60),
    "16-bit Galois LFSR": galois(0xB400, 1),
    "32-bit Galois LFSR": galois(0x80200003, 8),
    "xorshift32, low byte": xorshift(32, 13, 17, 5, 1),
    "xorshift32, whole words": xorshift(32, 5, 27, 8, 4),
    "xorshift64, low byte": xorshift(64, 13, 7, 17, 1),
    "xorshift64, whole words": xorshift(64, 13, 7, 17, 8),
    "xorshift128, low byte": xorshift128,
}
