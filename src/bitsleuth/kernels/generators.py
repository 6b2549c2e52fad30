"""Weak generators. Each fills `out` with its next outputs and leaves `state` ready for more.

States and outputs are uint64 whatever the word size. Numba turns a mix of signed and unsigned
words into floats, so the constants are cast.
"""

import numpy as np
from numpy import uint64

from bitsleuth.core.arrays import Array, Bytes
from bitsleuth.kernels.compiler import kernel

_LOW_32 = uint64(0xFFFFFFFF)
_GLIBC_SHORT_LAG = 3


@kernel
def congruential(state: Array, out: Array) -> None:
    """`state` is x, the multiplier, the increment and the modulus.

    A product may pass 64 bits only if the modulus is a power of two.
    """
    x, multiplier, increment, modulus = state[0], state[1], state[2], state[3]
    for place in range(len(out)):
        x = out[place] = (multiplier * x + increment) % modulus
    state[0] = x


@kernel
def glibc_additive(state: Array, out: Array) -> None:
    """x[t] = x[t - 31] + x[t - 3] modulo 2**32. `state` is the last 31, oldest first."""
    long_lag = len(state)
    words = np.empty(long_lag + len(out), np.uint64)
    for place in range(long_lag):
        words[place] = state[place]
    for place in range(len(out)):
        word = words[place] + words[place + long_lag - _GLIBC_SHORT_LAG] & _LOW_32
        out[place] = words[place + long_lag] = word
    for place in range(long_lag):
        state[place] = words[len(out) + place]


@kernel
def xorshift32(state: Array, out: Array) -> None:
    x = state[0]
    for place in range(len(out)):
        x ^= x << uint64(13) & _LOW_32
        x ^= x >> uint64(17)
        x ^= x << uint64(5) & _LOW_32
        out[place] = x
    state[0] = x


@kernel
def xorshift64(state: Array, out: Array) -> None:
    x = state[0]
    for place in range(len(out)):
        x ^= x << uint64(13)
        x ^= x >> uint64(7)
        x ^= x << uint64(17)
        out[place] = x
    state[0] = x


@kernel
def xorshift128(state: Array, out: Array) -> None:
    x, y, z, w = state[0], state[1], state[2], state[3]
    for place in range(len(out)):
        x ^= x << uint64(11) & _LOW_32
        x, y, z, w = y, z, w, w ^ w >> uint64(19) ^ x ^ x >> uint64(8)
        out[place] = w
    state[0], state[1], state[2], state[3] = x, y, z, w


@kernel
def xorshift128plus(state: Array, out: Array) -> None:
    x, y = state[0], state[1]
    for place in range(len(out)):
        x ^= x << uint64(23)
        x, y = y, x ^ x >> uint64(17) ^ y ^ y >> uint64(26)
        out[place] = x + y
    state[0], state[1] = x, y


@kernel
def lfsr64(state: Array, out: Array) -> None:
    """s[t + 64] = s[t + 4] ^ s[t + 3] ^ s[t + 1] ^ s[t], 32 bits at a time, earliest lowest."""
    x = state[0]
    for place in range(len(out)):
        out[place] = x & _LOW_32
        feedback = x ^ x >> uint64(1) ^ x >> uint64(3) ^ x >> uint64(4)
        x = x >> uint64(32) | feedback << uint64(32)
    state[0] = x


@kernel
def rc4_first_bytes(keys: Bytes, out: Bytes) -> None:
    """Fill each row of `out` with the start of the keystream of that row's 16-byte key."""
    box = np.empty(256, np.uint32)
    for row in range(len(keys)):
        for i in range(256):
            box[i] = i
        j = 0
        for i in range(256):
            j = (j + box[i] + keys[row, i & 15]) & 255
            box[i], box[j] = box[j], box[i]
        j = 0
        for place in range(out.shape[1]):
            i = (place + 1) & 255
            j = (j + box[i]) & 255
            box[i], box[j] = box[j], box[i]
            out[row, place] = box[(box[i] + box[j]) & 255]
