"""The linear congruential generators of common libraries, and their arithmetic."""

from dataclasses import dataclass

import numpy as np

from bitsleuth.core.arrays import Array, Bytes
from bitsleuth.core.limits import KIB, MIB

WINDOW_BITS = 32
_MERSENNE = (1 << 31) - 1


@dataclass(frozen=True)
class Generator:
    """state = (multiplier * state + increment) % modulus.

    Attributes
    ----------
    relation
        Signed lags l for which x[t] + sum(sign(l) * x[t + |l|]) is constant modulo `modulus`,
        found by training/relations.py.
    shifts
        Where an output byte may start in the state; `modulus` is cut to the highest in use.
    """

    name: str
    multiplier: int
    increment: int
    modulus: int
    relation: tuple[int, ...]
    shifts: tuple[int, ...] = (0, 8, 16, 23, 24)


GENERATORS = (
    Generator("ansi-c", 1103515245, 12345, 1 << 32, (4, 7, 10, -67, 123)),
    Generator("msvc", 214013, 2531011, 1 << 32, (32, 39, 53, 70, -73)),
    Generator("borland", 22695477, 1, 1 << 32, (10, 33, -51, 55, 96)),
    Generator("numerical-recipes", 1664525, 1013904223, 1 << 32, (4, -23, -45, -79, 131)),
    Generator("delphi", 134775813, 1, 1 << 32, (-41, -51, 73, 75, -88)),
    Generator("vax", 69069, 1, 1 << 32, (1, 28, 37, 52, -89)),
    Generator("minstd-16807", 16807, 0, _MERSENNE, (-4, -13, -52, -89, -91), (0, 23)),
    Generator("minstd-48271", 48271, 0, _MERSENNE, (-5, -42, 43, 49, 61), (0, 23)),
    Generator("rand48", 25214903917, 11, 1 << 48, (1, 101, -428, -706, -964), (16, 17)),
    Generator("musl-newlib", 6364136223846793005, 1, 1 << 41, (90, -135, -152, 227, -238), ()),
)


@dataclass(frozen=True)
class Tap:
    """One byte of a generator's state. Higher bits never reach it, so they are dropped."""

    generator: Generator
    shift: int

    @property
    def modulus(self) -> int:
        return _MERSENNE if self.generator.modulus == _MERSENNE else 256 << self.shift

    def jump(self, steps: int) -> tuple[int, int]:
        """Return the multiplier and increment of `steps` steps; negative steps go back."""
        a, c, m = self.generator.multiplier, self.generator.increment, self.modulus
        steps %= m - 1 if m == _MERSENNE else m
        return pow(a, steps, m), (pow(a, steps, (a - 1) * m) - 1) // (a - 1) * c % m

    def advance(self, states: Array, multiplier: int, increment: int) -> Array:
        if self.modulus == _MERSENNE:
            return (states * np.uint64(multiplier) % np.uint64(_MERSENNE)).astype(np.uint32)
        return (states * np.uint32(multiplier) + np.uint32(increment)) & np.uint32(self.modulus - 1)

    def states(self, first: int, length: int, stride: int = 1) -> Array:
        states = np.array([first], np.uint32)
        multiplier, increment = self.jump(stride)
        while len(states) < length:
            states = np.concatenate([states, self.advance(states, multiplier, increment)])
            increment = (multiplier + 1) * increment % self.modulus
            multiplier = multiplier**2 % self.modulus
        return states[:length]

    def state_after(self, state: int, steps: int) -> int:
        multiplier, increment = self.jump(steps)
        return (multiplier * state + increment) % self.modulus

    def keystream(self, first: int, length: int) -> Bytes:
        pieces = (
            self.states(self.state_after(first, start), min(MIB, length - start)) >> self.shift
            for start in range(0, length, MIB)
        )
        return np.concatenate([piece.astype(np.uint8) for piece in pieces])

    def landmarks(self, stride: int) -> Array:
        """Return every `stride`-th state of the cycle as (its next top bits << 32 | state)."""
        states = self.states(1, -(-self.modulus // stride), stride)
        windows = np.zeros(len(states), np.uint32)
        step = self.jump(1)
        for start in range(0, len(states), 32 * KIB):
            moving, window = states[start : start + 32 * KIB], windows[start : start + 32 * KIB]
            for _ in range(WINDOW_BITS):
                window += window
                window |= moving >> (self.shift + 7) & 1
                moving = self.advance(moving, *step)
        landmarks: Array = windows.astype(np.uint64) << 32 | states
        return landmarks
