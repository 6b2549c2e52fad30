"""Ciphers cut to any number of rounds, with one key for each block.

Libraries offer neither. Every rule here works on the same word of many blocks at once.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from bitsleuth.core.arrays import Array, Bytes, as_array
from bitsleuth.core.errors import InputError, UsageError
from bitsleuth.core.limits import KIB

# The output made at once, so that the working arrays stay in the processor's cache.
_BATCH_BYTES = 256 * KIB

_AES_SHIFT_ROWS = 5 * np.arange(16) % 16
_AES_POLYNOMIAL = 0x11B
_CHACHA_CONSTANTS = np.frombuffer(b"expand 32-byte k", "<u4")
_SIMON_Z0 = "11111010001001010110000111001101111101000100101011000011100110"
_SIMON_Z2 = "10101111011100000011010010011000101000010001111110010110110011"


@dataclass(frozen=True)
class ReducedCipher:
    """A cipher that can stop after any round.

    Attributes
    ----------
    rule
        From words of keys and of blocks, each in shape (words, n), and the rounds, to words of
        output.
    word
        The NumPy type of a word, with its byte order.
    difference
        An XOR difference between two blocks that spreads slowly.

    Examples
    --------
    >>> speck = REDUCED_CIPHERS["speck"]
    >>> keys = np.frombuffer(bytes.fromhex("1918111009080100"), np.uint8)[None]
    >>> blocks = np.frombuffer(bytes.fromhex("6574694c"), np.uint8)[None]
    >>> speck.encrypt(keys, blocks, speck.full_rounds).tobytes().hex()
    'a86842f2'
    """

    summary: str
    rule: Callable[[Array, Array, int], Array]
    word: str
    key_bytes: int
    block_bytes: int
    output_bytes: int
    full_rounds: int
    difference: bytes

    def encrypt(self, keys: Bytes, blocks: Bytes, rounds: int) -> Bytes:
        """Encrypt each row of `blocks` under the same row of `keys`.

        Parameters
        ----------
        keys, blocks
            Arrays of uint8, in shapes (n, key_bytes) and (n, block_bytes).
        rounds
            From 1 to `full_rounds`.

        Returns
        -------
        ndarray
            Of uint8, in shape (n, output_bytes).
        """
        if not isinstance(rounds, int | np.integer) or not 1 <= rounds <= self.full_rounds:
            raise UsageError(f"{rounds} rounds", f"this cipher has from 1 to {self.full_rounds}")
        _check_rows("blocks", blocks, (len(blocks), self.block_bytes))
        _check_rows("keys", keys, (len(blocks), self.key_bytes))
        out = np.empty((len(blocks), self.output_bytes), np.uint8)
        batch_rows = _BATCH_BYTES // self.output_bytes
        for start in range(0, len(out), batch_rows):
            rows = slice(start, start + batch_rows)
            words = self.rule(self._words(keys[rows]), self._words(blocks[rows]), int(rounds))
            out[rows].view(self.word)[:] = words.T
        return out

    def _words(self, rows: Bytes) -> Array:
        """Return a copy in the machine's byte order, in shape (words, n)."""
        words = np.ascontiguousarray(rows).view(self.word).T
        return words.astype(words.dtype.newbyteorder("="), order="C")


def _check_rows(name: str, rows: Bytes, shape: tuple[int, int]) -> None:
    if not isinstance(rows, np.ndarray) or rows.dtype != np.uint8 or rows.shape != shape:
        raise InputError(name, f"must be an array of uint8 in shape {shape}")


def _rotate(words: Array, left_bits: int) -> Array:
    """Rotate to the left, or to the right by a negative number."""
    word_bits = 8 * words.itemsize
    rotated = words << left_bits % word_bits
    rotated |= words >> -left_bits % word_bits
    return rotated


def _xtime(values: Array) -> Array:
    """Multiply by x in AES's field."""
    doubled: Array = (values + values) ^ (values >> 7) * (_AES_POLYNOMIAL & 0xFF)
    return doubled


@cache
def _aes_box() -> bytes:
    """Invert in the field and apply the affine map (FIPS 197, section 5.1.1)."""
    powers = np.ones(255, np.uint8)
    for exponent in range(1, 255):  # x + 1 generates the field.
        powers[exponent:] ^= _xtime(powers[exponent:])
    inverses = np.zeros(256, np.uint8)
    inverses[powers] = powers[-np.arange(255)]
    box = np.bitwise_xor.reduce([_rotate(inverses, bits) for bits in range(5)]) ^ 0x63
    return bytes(box)


def _sub_bytes(values: Array) -> Array:
    # NumPy would first widen every index to 64 bits.
    return as_array(values.tobytes().translate(_aes_box())).reshape(values.shape)


def _aes(key: Array, state: Array, rounds: int) -> Array:
    state ^= key
    key_columns = key.reshape(4, 4, -1)
    round_constant = np.ones(1, np.uint8)
    for done in range(1, rounds + 1):
        key_columns[0] ^= _sub_bytes(key_columns[3, [1, 2, 3, 0]])
        key_columns[0, 0] ^= round_constant
        for column in range(1, 4):
            key_columns[column] ^= key_columns[column - 1]
        round_constant = _xtime(round_constant)
        state = _sub_bytes(state[_AES_SHIFT_ROWS])
        if done < rounds:
            # 2a + 3b + c + d = a + 2(a + b) + (a + b) + (c + d).
            columns = state.reshape(4, 4, -1)
            pairs = columns ^ columns[:, [1, 2, 3, 0]]
            state = (columns ^ _xtime(pairs) ^ (pairs[:, :1] ^ pairs[:, 2:3])).reshape(16, -1)
        state = state ^ key
    return state


def _speck(alpha: int, beta: int, key: Array, block: Array, rounds: int) -> Array:
    def step(x: Array, y: Array, round_key: Array | int) -> tuple[Array, Array]:
        x = (_rotate(x, -alpha) + y) ^ round_key
        return x, _rotate(y, beta) ^ x

    x, y = block
    round_key, *waiting = key[::-1]
    for number in range(rounds):
        x, y = step(x, y, round_key)
        last, round_key = step(waiting.pop(0), round_key, number)
        waiting.append(last)
    return np.stack([x, y])


def _simon(constants: str, key: Array, block: Array, rounds: int) -> Array:
    x, y = block
    round_keys = list(key[::-1])
    for number in range(rounds):
        x, y = y ^ (_rotate(x, 1) & _rotate(x, 8)) ^ _rotate(x, 2) ^ round_keys[0], x
        mixed = _rotate(round_keys[-1], -3)
        if len(key) == 4:
            mixed ^= round_keys[1]
        constant = 3 ^ int(constants[number % len(constants)])
        round_keys.append(~round_keys.pop(0) ^ mixed ^ _rotate(mixed, -1) ^ constant)
    return np.stack([x, y])


def _chacha(key: Array, block: Array, rounds: int) -> Array:
    constants = np.broadcast_to(_CHACHA_CONSTANTS[:, None], block.shape)
    first = np.concatenate([constants, key, block])
    state = list(first.copy())
    for number in range(rounds):
        # Rounds work on columns and on diagonals by turns.
        slant = number % 2
        for column in range(4):
            a, b, c, d = (4 * row + (column + slant * row) % 4 for row in range(4))
            for x, y, z, bits in ((a, b, d, 16), (c, d, b, 12), (a, b, d, 8), (c, d, b, 7)):
                state[x] += state[y]
                state[z] ^= state[x]
                state[z] = _rotate(state[z], bits)
    first += state
    return first


REDUCED_CIPHERS = {
    "aes": ReducedCipher(
        "AES-128. The last round has no MixColumns.",
        _aes,
        word="u1",
        key_bytes=16,
        block_bytes=16,
        output_bytes=16,
        full_rounds=10,
        difference=bytes.fromhex("01000000 00000000 00000000 00000000"),
    ),
    "speck": ReducedCipher(
        "Speck32/64.",
        partial(_speck, 7, 2),
        word=">u2",
        key_bytes=8,
        block_bytes=4,
        output_bytes=4,
        full_rounds=22,
        difference=bytes.fromhex("0040 0000"),
    ),
    "speck128": ReducedCipher(
        "Speck128/128.",
        partial(_speck, 8, 3),
        word=">u8",
        key_bytes=16,
        block_bytes=16,
        output_bytes=16,
        full_rounds=32,
        difference=bytes.fromhex("0000000000000080 8000000000000000"),
    ),
    "simon": ReducedCipher(
        "Simon32/64.",
        partial(_simon, _SIMON_Z0),
        word=">u2",
        key_bytes=8,
        block_bytes=4,
        output_bytes=4,
        full_rounds=32,
        difference=bytes.fromhex("0000 0040"),
    ),
    "simon128": ReducedCipher(
        "Simon128/128.",
        partial(_simon, _SIMON_Z2),
        word=">u8",
        key_bytes=16,
        block_bytes=16,
        output_bytes=16,
        full_rounds=68,
        difference=bytes.fromhex("0000000000000000 0000000000000040"),
    ),
    "chacha": ReducedCipher(
        "ChaCha's block function, from the counter and nonce to 64 bytes of keystream.",
        _chacha,
        word="<u4",
        key_bytes=32,
        block_bytes=16,
        output_bytes=64,
        full_rounds=20,
        difference=bytes.fromhex("00000000 00200000 00000000 00000000"),
    ),
}
