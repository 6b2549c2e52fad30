"""Ways to build a shift register or xorshift generator that has a given recurrence."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from bitsleuth.features.recurrences import lags_of

_REVERSED_BITS = bytes(int(f"{value:08b}"[::-1], 2) for value in range(256))
_MASK_32 = (1 << 32) - 1


@dataclass(frozen=True, eq=False)
class Design:
    """A generator whose `step` and `output` are linear over GF(2)."""

    label: str
    description: str
    step: Callable[[int], int]
    output: Callable[[int], bytes]
    details: dict[str, Any] = field(default_factory=dict)

    def run(self, state: int, n_steps: int) -> bytes:
        """Return the output of `state` and of those that follow it."""
        pieces = []
        for _ in range(n_steps):
            pieces.append(self.output(state))
            state = self.step(state)
        return b"".join(pieces)


def _fibonacci(mask: int, order: int, n_clocks: int, state: int) -> int:
    for _ in range(n_clocks):
        state = state >> 1 | ((state & mask).bit_count() & 1) << order - 1
    return state


def _galois(mask: int, n_clocks: int, state: int) -> int:
    for _ in range(n_clocks):
        state = state >> 1 ^ mask if state & 1 else state >> 1
    return state


def _byte_at(shift: int, is_reversed: bool, state: int) -> bytes:
    value = state >> shift & 255
    return bytes([_REVERSED_BITS[value] if is_reversed else value])


def _serial(clock: Callable[[int], int], is_reversed: bool, state: int) -> bytes:
    value = 0
    for place in range(8):
        value |= (state & 1) << place
        state = clock(state)
    return _byte_at(0, is_reversed, value)


def _word(word_bytes: int, is_big_endian: bool, state: int) -> bytes:
    word = state & (1 << 8 * word_bytes) - 1
    return word.to_bytes(word_bytes, "big" if is_big_endian else "little")


def _shift_registers(taps: int, word_bytes: int) -> Iterator[Design]:
    """Yield right-shifting registers. A left-shifting one is the same with its bits reversed."""
    order = taps.bit_length() - 1
    fibonacci = partial(_fibonacci, sum(1 << order - lag for lag in lags_of(taps)), order)
    galois = partial(_galois, taps >> 1)
    clocks = {"Fibonacci": fibonacci, "Galois": galois}

    def design(form: str, n_clocks: int, output: Callable[[int], bytes]) -> Design:
        return Design(
            "lfsr", f"a {order}-bit shift register", partial(clocks[form], n_clocks), output
        )

    if word_bytes > 1:
        for form, is_big_endian in itertools.product(clocks, (False, True)):
            yield design(form, 1, partial(_word, word_bytes, is_big_endian))
        return
    for is_reversed in (True, False):
        # Clocking 8 times keeps the recurrence, because 8 is a power of two.
        yield design("Fibonacci", 8, partial(_serial, partial(fibonacci, 1), is_reversed))
        yield design("Fibonacci", 1, partial(_byte_at, 0, is_reversed))
    for n_clocks, shift, is_reversed in itertools.product(
        (1, 8), (0, max(order - 8, 0)), (False, True)
    ):
        yield design("Galois", n_clocks, partial(_byte_at, shift, is_reversed))


def _xorshift(shifts: tuple[int, ...], mask: int, state: int) -> int:
    for shift in shifts:
        state ^= state << shift & mask if shift > 0 else state >> -shift
    return state


def _xorshift128(state: int) -> int:
    """Marsaglia's xor128, with the newest of its four words in the low bits."""
    oldest = _xorshift((11, -8), _MASK_32, state >> 96)
    newest = _xorshift((-19,), _MASK_32, state & _MASK_32) ^ oldest
    return (state & (1 << 96) - 1) << 32 | newest


def _xorshift_triples(taps: int) -> list[list[int]]:
    """Try every (left, right, left) triple at once, keeping those that obey the recurrence."""
    order = taps.bit_length() - 1
    triples = np.indices((order - 1,) * 3).reshape(3, -1).astype(f"u{order // 8}") + 1
    a, b, c = triples = triples[:, triples[0] <= triples[2]].copy()
    states = np.full_like(a, 0x9D)
    residue = np.zeros_like(a)
    for lag in reversed(range(order + 1)):
        if taps >> lag & 1:
            residue ^= states
        states ^= states << a
        states ^= states >> b
        states ^= states << c
    found: list[list[int]] = triples.T[residue == 0][:8].tolist()
    return found


def _xorshifts(taps: int, word_bytes: int) -> Iterator[Design]:
    order = taps.bit_length() - 1
    steps: dict[tuple[int, ...], Callable[[int], int]] = {}
    if order == 128:
        steps[11, -8, -19] = _xorshift128
    elif order in (16, 32, 64):
        # Reordering or mirroring the three shifts keeps the recurrence.
        for (a, b, c), sign in itertools.product(_xorshift_triples(taps), (1, -1)):
            for shifts in itertools.permutations((sign * a, -sign * b, sign * c)):
                steps[shifts] = partial(_xorshift, shifts, (1 << order) - 1)
    outputs = [partial(_word, word_bytes, is_big_endian) for is_big_endian in (False, True)]
    if word_bytes == 1:
        outputs = [partial(_byte_at, shift, False) for shift in range(0, min(order, 64), 8)]
    for output, (shifts, step) in itertools.product(outputs, steps.items()):
        spelled = " ".join(f"<<{shift}" if shift > 0 else f">>{-shift}" for shift in shifts)
        yield Design("xorshift", f"xorshift{order} ({spelled})", step, output, {"shifts": spelled})


def designs(taps: int, word_bytes: int) -> Iterator[Design]:
    """Yield generators that give `word_bytes` a step and may obey `taps`, likeliest first."""
    # Hardware favours few taps; the recurrence of an xorshift has many.
    families = [_shift_registers, _xorshifts]
    for family in families if taps.bit_count() <= 7 else reversed(families):
        yield from family(taps, word_bytes)
