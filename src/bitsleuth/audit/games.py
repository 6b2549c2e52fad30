"""The games that an encryption scheme is made to play."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from bitsleuth.audit.duels import Duel, Side
from bitsleuth.audit.pairs import Layout
from bitsleuth.core.arrays import Bytes, as_array
from bitsleuth.core.errors import InputError, UsageError

# Fewer plaintexts than this come round again, which alone tells the two sides apart.
MIN_BLOCK_BYTES = 4

_MOST_EMPTY_ANSWERS = 100


@dataclass(frozen=True)
class Scheme:
    """Something that encrypts.

    Attributes
    ----------
    encrypt
        From a key and a plaintext in each row to the ciphertexts, which it makes in that order.
    key_bytes
        0 if the scheme keeps its own key.
    """

    name: str
    encrypt: Callable[[Bytes, Bytes], Side]
    key_bytes: int
    plaintext_bytes: int
    layout: Callable[[], Layout | None] = field(default=lambda: None)


@dataclass(frozen=True)
class Challenger:
    """Chooses the keys, the plaintexts and the order in which they are encrypted."""

    scheme: Scheme
    rng: np.random.Generator

    def _random(self, n_rows: int, n_bytes: int) -> Bytes:
        return self.rng.integers(256, size=(n_rows, n_bytes), dtype=np.uint8)

    def _ask(self, keys: Bytes, plaintexts: Bytes) -> list[Side]:
        """Encrypt shape (turns, pairs, bytes), with each pair's last two turns in random order.

        A counter or a clock in the ciphertext then favours neither side.
        """
        n_turns, n_pairs = plaintexts.shape[:2]
        turns = np.tile(np.arange(n_turns), (n_pairs, 1))
        turns[:, -2:] = self.rng.permuted(turns[:, -2:], axis=1)
        pairs = np.arange(n_pairs)[:, None]
        keys = np.broadcast_to(keys, (n_turns, n_pairs, self.scheme.key_bytes))
        asked = (each[turns, pairs].reshape(n_turns * n_pairs, -1) for each in (keys, plaintexts))
        answers = self.scheme.encrypt(*asked)
        # A swap is its own inverse.
        places = (turns + n_turns * pairs).T
        if isinstance(answers, np.ndarray):
            return list(answers[places])
        return [[answers[at] for at in side] for side in places]

    def _duel(
        self,
        game: str,
        sides: tuple[str, str],
        draw: Callable[[int], tuple[Side, Side]],
        budget: int,
    ) -> Duel:
        n_turns = 3 if game == "difference" else 2
        return Duel(
            self.scheme.name, game, sides, draw, self.scheme.layout, budget // n_turns, n_turns
        )

    def plaintexts(self, chosen: tuple[bytes, bytes] | None, budget: int) -> Duel:
        """Two plaintexts of one length under one key: by default zeros, and fresh random bytes."""
        if chosen and len(chosen[0]) != len(chosen[1]):
            raise UsageError("--plaintexts", "must be of one length, which no scheme has to hide")
        if chosen and chosen[0] == chosen[1]:
            raise UsageError("--plaintexts", "must differ")
        key = self._random(1, self.scheme.key_bytes)

        def draw(count: int) -> tuple[Side, Side]:
            if chosen:
                both = np.array([np.tile(as_array(each), (count, 1)) for each in chosen])
            else:
                fresh = self._random(count, self.scheme.plaintext_bytes)
                both = np.array([np.zeros_like(fresh), fresh])
            left, right = self._ask(key, both)
            return left, right

        first, second = (
            (each.hex()[:16] for each in chosen) if chosen else ("zeros", "random bytes")
        )
        if first == second:
            first, second = "the first", "the second"
        return self._duel(
            "plaintexts", (f"encryptions of {first}", f"encryptions of {second}"), draw, budget
        )

    def difference(self, difference: bytes, budget: int) -> Duel:
        """The XOR of two ciphertexts, when their plaintexts differ as chosen and at random."""
        if not any(difference):
            raise UsageError("--difference", "needs a bit that is set")
        size = self.scheme.plaintext_bytes
        if size < max(len(difference), MIN_BLOCK_BYTES):
            cause = f"must fit in a plaintext, which has {size} bytes and needs {MIN_BLOCK_BYTES}"
            raise UsageError("--difference", cause)
        difference = difference.ljust(size, b"\0")

        def draw(count: int) -> tuple[Side, Side]:
            start, other = (self._random(count, len(difference)) for _ in range(2))
            keys = self._random(count, self.scheme.key_bytes)
            base, near, far = self._ask(
                keys, np.array([start, start ^ as_array(difference), other])
            )
            return _xor(base, near), _xor(base, far)

        sides = ("the XOR for the chosen difference", "the XOR for a random one")
        return self._duel("difference", sides, draw, budget)

    def key_bit(self, bit: int, budget: int) -> Duel:
        """Zeros under fresh keys whose chosen bit is clear, and set."""
        n_bytes = self.scheme.key_bytes
        if not 0 <= bit < 8 * n_bytes:
            cause = (
                f"must be from 0 to {8 * n_bytes - 1}"
                if n_bytes
                else "needs an oracle that takes a key"
            )
            raise UsageError("--key-bit", cause)

        def draw(count: int) -> tuple[Side, Side]:
            keys, mask = (
                self._random(2 * count, n_bytes).reshape(2, count, -1),
                np.uint8(1 << bit % 8),
            )
            keys[0, :, bit // 8] &= ~mask
            keys[1, :, bit // 8] |= mask
            left, right = self._ask(
                keys, np.zeros((2, count, self.scheme.plaintext_bytes), np.uint8)
            )
            return left, right

        sides = (f"encryptions with key bit {bit} clear", "those with it set")
        return self._duel("key-bit", sides, draw, budget)


def _xor(first: Side, second: Side) -> Side:
    if isinstance(first, np.ndarray):
        return np.asarray(first ^ np.asarray(second))
    return [
        (as_array(a)[: len(b)] ^ as_array(bytes(b))[: len(a)]).tobytes()
        for a, b in zip(first, second, strict=True)
    ]


class Outputs:
    """Encryptions of zeros, or of a counter, under one key, as one stream.

    Attributes
    ----------
    record_bytes
        Their length, if the first few agree on one.
    """

    def __init__(
        self, scheme: Scheme, rng: np.random.Generator, budget: int, *, counts: bool
    ) -> None:
        self._scheme, self._budget, self._counts = scheme, budget, counts
        self._key = rng.integers(256, size=scheme.key_bytes, dtype=np.uint8)
        self._waiting, self.n_asked, self._n_bytes = bytearray(), 0, 0
        lengths = set(self._ask(4))
        layout = scheme.layout()
        if layout and layout.n_bits % 8:
            raise InputError(
                scheme.name, "returns bits that make no whole bytes; return bytes instead"
            )
        self.record_bytes = lengths.pop() or None if len(lengths) == 1 else None

    def _ask(self, count: int) -> list[int]:
        count = min(count, self._budget - self.n_asked)
        plaintexts = np.zeros((count, self._scheme.plaintext_bytes), np.uint8)
        if self._counts:
            numbers = np.arange(self.n_asked, self.n_asked + count, dtype="<u4")
            plaintexts[:, :4] = numbers.view(np.uint8).reshape(-1, 4)
        answers = self._scheme.encrypt(np.tile(self._key, (count, 1)), plaintexts)
        new = answers.tobytes() if isinstance(answers, np.ndarray) else b"".join(answers)
        self._waiting += new
        self.n_asked, self._n_bytes = self.n_asked + count, self._n_bytes + len(new)
        if not self._n_bytes and self.n_asked >= _MOST_EMPTY_ANSWERS:
            raise InputError(self._scheme.name, "returns nothing but empty ciphertexts")
        return list(map(len, answers[:4]))

    def read(self, n_bytes: int) -> bytes:
        """Return the next bytes, or fewer once the budget of ciphertexts is spent."""
        while len(self._waiting) < n_bytes and self.n_asked < self._budget:
            usual = self._n_bytes // self.n_asked + 1
            self._ask(min((n_bytes - len(self._waiting)) // usual + 1, self.n_asked))
        data = bytes(self._waiting[:n_bytes])
        del self._waiting[:n_bytes]
        return data
