"""The keystreams of two ciphers that no well-kept library has."""

import numpy as np

from bitsleuth.core.arrays import Array, Bytes
from bitsleuth.kernels.compiler import kernel

_A5_MIXING_CLOCKS = 100
_TRIVIUM_MIXING_WORDS = 4 * 288 // 64


@kernel
def _a5_feedback(one: int, two: int, three: int) -> tuple[int, int, int]:
    """Return each register after one clock. Bits past a register's length are never read."""
    return (
        one << 1 | (one >> 18 ^ one >> 17 ^ one >> 16 ^ one >> 13) & 1,
        two << 1 | (two >> 21 ^ two >> 20) & 1,
        three << 1 | (three >> 22 ^ three >> 21 ^ three >> 20 ^ three >> 7) & 1,
    )


@kernel
def _a5_clock(one: int, two: int, three: int) -> tuple[int, int, int]:
    """Clock the registers that side with the majority, with no branch to mispredict."""
    first, second, third = one >> 8, two >> 10, three >> 10
    moved = _a5_feedback(one, two, three)
    return (
        moved[0] ^ (moved[0] ^ one) & -((first ^ second) & (first ^ third) & 1),
        moved[1] ^ (moved[1] ^ two) & -((second ^ first) & (second ^ third) & 1),
        moved[2] ^ (moved[2] ^ three) & -((third ^ first) & (third ^ second) & 1),
    )


@kernel
def a5_1_keystream(loaded_bits: Bytes, out: Bytes) -> None:
    """Fill `out`, high bits first, after loading 64 bits of key and 22 of frame count."""
    one = two = three = 0
    for bit in loaded_bits:
        one, two, three = _a5_feedback(one, two, three)
        one, two, three = one ^ bit, two ^ bit, three ^ bit
    for _ in range(_A5_MIXING_CLOCKS):
        one, two, three = _a5_clock(one, two, three)
    for place in range(len(out)):
        byte = 0
        for _ in range(8):
            one, two, three = _a5_clock(one, two, three)
            byte = byte << 1 | (one >> 18 ^ two >> 21 ^ three >> 22) & 1
        out[place] = byte


@kernel
def _tap(register: tuple[np.uint64, np.uint64], cell: int) -> np.uint64:
    """Return what a cell, counted from 1, holds during the next 64 steps."""
    return register[0] >> np.uint64(128 - cell) | register[1] << np.uint64(cell - 64)


@kernel
def trivium_keystream(state: Array, out: Array) -> None:
    """Fill the 64-bit words of `out`, low bits first.

    `state` has the last 128 bits fed to each of the three registers, oldest lowest. No tap is
    nearer than 66 cells, so 64 steps can be taken at once.
    """
    a, b, c = (state[0], state[1]), (state[2], state[3]), (state[4], state[5])
    for place in range(-_TRIVIUM_MIXING_WORDS, len(out)):
        from_a = _tap(a, 66) ^ _tap(a, 93)
        from_b = _tap(b, 69) ^ _tap(b, 84)
        from_c = _tap(c, 66) ^ _tap(c, 111)
        if place >= 0:
            out[place] = from_a ^ from_b ^ from_c
        a, b, c = (
            (a[1], from_c ^ _tap(c, 109) & _tap(c, 110) ^ _tap(a, 69)),
            (b[1], from_a ^ _tap(a, 91) & _tap(a, 92) ^ _tap(b, 78)),
            (c[1], from_b ^ _tap(b, 82) & _tap(b, 83) ^ _tap(c, 87)),
        )
