"""The built-in ciphers and generators, by the names that `--target` takes."""

import math
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from typing import cast

import numpy as np

from bitsleuth.audit.games import Scheme
from bitsleuth.audit.pairs import Layout
from bitsleuth.audit.sampling import InShares
from bitsleuth.ciphers.generators import GENERATORS
from bitsleuth.ciphers.gsw import FLAWS, GSW
from bitsleuth.ciphers.reduced import REDUCED_CIPHERS
from bitsleuth.core import units
from bitsleuth.core.arrays import Bytes
from bitsleuth.core.errors import LimitError, UsageError, suggestion
from bitsleuth.core.limits import MAX_RECORD_BYTES

TARGETS = {
    "gsw": "GSW13, built correctly",
    **{f"gsw-{flaw}": f"GSW13: {summary}" for flaw, summary in FLAWS.items()},
    **{name: each.summary for name, each in (GENERATORS | REDUCED_CIPHERS).items()},
}

_DEFAULT_DIMENSION = 6
# A ciphertext has (n + 1)**4 bits.
_MAX_DIMENSION = math.isqrt(math.isqrt(8 * MAX_RECORD_BYTES)) - 1
_GSW_CIPHERTEXTS, _GSW_BITS = 4096, 1 << 28
_CIPHER_CIPHERTEXTS = 3 << 20
# The least that is worth a thread: blocks of a cipher, and entries of GSW's R.
_SHARE_BLOCKS, _SHARE_ENTRIES = 1 << 15, 1 << 20


@dataclass(frozen=True)
class Subject:
    """What is audited, and how by default.

    Attributes
    ----------
    games
        The games that it can play, the default first.
    read, record_bytes
        For a generator, which has no `scheme`: its next bytes, and the length of its records.
    is_block_cipher
        Whether the game against random bytes should encrypt a counter, and not zeros.
    """

    name: str
    games: tuple[str, ...]
    budget: int
    scheme: Scheme | None = None
    plaintexts: tuple[bytes, bytes] | None = None
    difference: bytes | None = None
    read: Callable[[int], bytes] | None = None
    record_bytes: int | None = None
    is_block_cipher: bool = False


def _gsw(name: str, dimension: int, rng: np.random.Generator) -> Subject:
    if dimension > _MAX_DIMENSION:
        limit = units.size(MAX_RECORD_BYTES)
        cause = f"must be at most {_MAX_DIMENSION}, or a ciphertext is over the limit of {limit}"
        raise LimitError("--dimension", cause)
    gsw = GSW(dimension, flaw=name.removeprefix("gsw").removeprefix("-") or None, rng=rng)
    layout, title = Layout((gsw.side, gsw.side), 1), f"{name}, n = {dimension}"

    # R takes a random word for each entry if it is sparse, and otherwise for each 64.
    n_entries = gsw.side * (1 if gsw.flaw == "one-sample" else 2 * gsw.side)
    n_words = n_entries if gsw.flaw == "sparse-r" else -(-n_entries // 64)

    def encrypt(n_before: int, _: Bytes, plaintexts: Bytes) -> Bytes:
        own, own_rng = deepcopy((gsw, rng))
        cast(np.random.PCG64, own_rng.bit_generator).advance(n_before * n_words)
        return np.vstack([layout.pack(own.encrypt(int(row[0]) & 1)[None]) for row in plaintexts])

    budget = min(_GSW_CIPHERTEXTS, max(_GSW_BITS // layout.n_bits, 128))
    scheme = Scheme(title, InShares(encrypt, _SHARE_ENTRIES // n_entries + 1), 0, 1, lambda: layout)
    return Subject(title, ("plaintexts",), budget, scheme, plaintexts=(b"\0", b"\1"))


def _reduced(name: str, rounds: int | None) -> Subject:
    cipher = REDUCED_CIPHERS[name]
    n_rounds = cipher.full_rounds if rounds is None else rounds
    if not 1 <= n_rounds <= cipher.full_rounds:
        raise UsageError("--rounds", f"must be from 1 to {cipher.full_rounds} for {name}")
    title = f"{name}, {n_rounds} of {cipher.full_rounds} rounds"

    def encrypt(_: int, keys: Bytes, blocks: Bytes) -> Bytes:
        return cipher.encrypt(keys, blocks, n_rounds)

    scheme = Scheme(title, InShares(encrypt, _SHARE_BLOCKS), cipher.key_bytes, cipher.block_bytes)
    games = ("difference", "random", "key-bit")
    return Subject(
        title,
        games,
        _CIPHER_CIPHERTEXTS,
        scheme,
        difference=cipher.difference,
        is_block_cipher=True,
    )


def built_in(
    name: str, rounds: int | None, dimension: int | None, rng: np.random.Generator
) -> Subject:
    """Return the target of that name under a fresh key."""
    name = name.lower()
    if name not in TARGETS:
        hint = suggestion(name, TARGETS, "`audit targets` lists them")
        raise UsageError(name, f"is not a built-in target; {hint}")
    if rounds is not None and name not in REDUCED_CIPHERS:
        raise UsageError("--rounds", f"is only for {', '.join(REDUCED_CIPHERS)}")
    if name.startswith("gsw"):
        return _gsw(name, _DEFAULT_DIMENSION if dimension is None else dimension, rng)
    if dimension is not None:
        raise UsageError("--dimension", "is only for the GSW targets")
    if name in REDUCED_CIPHERS:
        return _reduced(name, rounds)
    generator = GENERATORS[name]
    return Subject(
        name, ("random",), 0, read=generator.start(rng), record_bytes=generator.record_bytes
    )
