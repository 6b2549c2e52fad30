"""What gets encrypted. Every class draws from the same source, so only the ciphers differ."""

import random
from collections.abc import Callable
from functools import cached_property

import numpy as np

from bitsleuth.ciphers.cipher import words_of
from bitsleuth.core import units
from bitsleuth.core.arrays import Array
from bitsleuth.core.errors import InputError, LimitError, UsageError
from bitsleuth.core.limits import MAX_INPUT_BYTES
from bitsleuth.formats.text import as_text
from bitsleuth.models.languages import languages
from bitsleuth.readers.files import find_sources

_FIELD_BYTES = 16
_N_FIELDS = 4
_N_STATUSES = 3


class Plaintexts:
    """Draws plaintexts of one kind.

    Parameters
    ----------
    kind
        'records', 'text', 'zeros' or 'random', or a file or folder to take pieces of. None is
        records for ciphers of bytes, and text for ciphers of letters.
    """

    def __init__(self, kind: str | None) -> None:
        self._kind = kind
        built_in: dict[str | None, Callable[[random.Random, int], bytes]] = {
            None: self._records,
            "records": self._records,
            "text": self._text,
            "zeros": _zeros,
            "random": random.Random.randbytes,
        }
        self._pool = b"" if kind is None or kind in built_in else _read_pool(kind)
        self._draw = built_in.get(kind, self._piece)

    @cached_property
    def _vocabulary(self) -> tuple[Array, Array]:
        words = languages()[0].words
        shares = np.exp2(-np.array(list(words.values())))
        return np.array(list(words), object), np.cumsum(shares) / shares.sum()

    @property
    def keywords(self) -> list[str]:
        """English words, for the keys of classical ciphers."""
        return list(self._vocabulary[0])

    def _words(self, rng: random.Random, n_words: int) -> list[str]:
        """Return English words, each as often as it is in books, in no order."""
        words, cumulative = self._vocabulary
        draws = np.frombuffer(rng.randbytes(4 * n_words), "<u4") / 2**32
        return list(words[np.minimum(np.searchsorted(cumulative, draws), len(words) - 1)])

    def _prose(self, rng: random.Random, size: int) -> str:
        text = ""
        while len(text) < size:
            text += " ".join(self._words(rng, size // 5 + 1)) + " "
        return text

    def _text(self, rng: random.Random, size: int) -> bytes:
        return self._prose(rng, size).lower().encode()

    def _records(self, rng: random.Random, size: int) -> bytes:
        """Rows of four fixed-width fields in some order: numbers, a name, a status, a constant."""
        n_rows = size // (_N_FIELDS * _FIELD_BYTES) + 1
        constant, *words = self._words(rng, 1 + _N_STATUSES + n_rows)
        first = rng.randrange(10**7)
        fields = [
            [f"{first + row:08}{rng.getrandbits(23):8}" for row in range(n_rows)],
            words[_N_STATUSES:],
            rng.choices(words[:_N_STATUSES], k=n_rows),
            [constant] * n_rows,
        ]
        table = np.array(rng.sample(fields, _N_FIELDS), f"S{_FIELD_BYTES}").T
        return table.tobytes().replace(b"\0", b" ")

    def _piece(self, rng: random.Random, size: int) -> bytes:
        if len(self._pool) < size:
            raise InputError(
                str(self._kind), f"has {len(self._pool):,} bytes, and a message needs {size:,}"
            )
        start = rng.randint(0, len(self._pool) - size)
        return self._pool[start : start + size]

    def binary(self, rng: random.Random, size: int) -> bytes:
        """Return `size` bytes."""
        return self._draw(rng, size)[:size]

    @cached_property
    def _book(self) -> tuple[str, Array]:
        text = " ".join(words_of(as_text(self._pool) or ""))
        return text, np.flatnonzero(np.frombuffer(text.encode(), np.uint8) != ord(" "))

    def letters(self, rng: random.Random, n_letters: int) -> str:
        """Return words in capitals that have `n_letters` in all."""
        if self._kind in (None, "text"):
            text = self._prose(rng, 2 * n_letters)
            places = np.flatnonzero(np.frombuffer(text.encode(), np.uint8) != ord(" "))
            return text[: places[n_letters - 1] + 1]
        if not self._pool:
            raise UsageError(str(self._kind), "has no letters for a classical or rotor cipher")
        text, places = self._book
        if len(places) < n_letters:
            raise InputError(
                str(self._kind), f"has {len(places):,} letters, and a message needs {n_letters:,}"
            )
        start = rng.randint(0, len(places) - n_letters)
        return text[places[start] : places[start + n_letters - 1] + 1]


def _zeros(_: random.Random, size: int) -> bytes:
    return bytes(size)


def _read_pool(path: str) -> bytes:
    pool = bytearray()
    for source in find_sources([path]):
        pool += source.read(MAX_INPUT_BYTES + 1 - len(pool))
        if len(pool) > MAX_INPUT_BYTES:
            raise LimitError(path, f"is over the limit of {units.size(MAX_INPUT_BYTES)}")
    if not pool:
        raise InputError(path, "is empty")
    return bytes(pool)
