"""Kant's prediction of a key bit and of the next bit (section 4.5.2 and the remarks after it)."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.tree import DecisionTreeClassifier

from bitsleuth.ciphers.generators import GENERATORS
from bitsleuth.ciphers.modern import MODERN_CIPHERS
from bitsleuth.ciphers.reduced import REDUCED_CIPHERS
from bitsleuth.core.arrays import Array, as_array
from bitsleuth.estimators import RPropClassifier
from bitsleuth.lab.stages import NONE
from bitsleuth.reproduce.figures import Sheet, Tally
from bitsleuth.reproduce.protocols import Method, Samples, accuracies
from bitsleuth.reproduce.result import Claim
from bitsleuth.reproduce.run import Run

_REUSED_KEYS = 100
_WINDOW_BITS = 64


def _key_bit_samples(name: str, rounds: int | None, n_keys: int, count: int, seed: int) -> Samples:
    """Encrypt a block of zeros. The class is the low bit of the key's last byte."""
    cipher, rng = REDUCED_CIPHERS[name], np.random.default_rng(seed)
    keys = rng.integers(256, size=(n_keys, cipher.key_bytes), dtype=np.uint8)
    keys[:, -1] = keys[:, -1] & 0xFE | np.arange(n_keys) % 2
    keys = keys[np.arange(count) % n_keys]
    zeros = np.zeros((count, cipher.block_bytes), np.uint8)
    bits = np.unpackbits(cipher.encrypt(keys, zeros, rounds or cipher.full_rounds), axis=1)
    return Samples(bits.astype(float), keys[:, -1] & 1, np.arange(count) >= 0.6 * count)


def key_bit(run: Run) -> Iterator[Sheet]:
    """SVMs on the bits of a ciphertext."""
    count, tallies = run.size(1000, 6000), []
    methods = [Method(NONE, "svm-linear"), Method(NONE, "svm-gaussian")]
    for condition, name, rounds, n_keys, is_early in (
        ("AES, fresh keys", "aes", None, count, False),
        ("Speck, fresh keys", "speck", None, count, False),
        ("AES, selection before the split", "aes", None, count, True),
        (f"AES, {_REUSED_KEYS} keys on both sides", "aes", None, _REUSED_KEYS, False),
        ("Speck cut to 1 round", "speck", 1, count, False),
        ("Speck cut to 2 rounds", "speck", 2, count, False),
    ):
        samples = _key_bit_samples(name, rounds, n_keys, count, run.seed_of("key-bit", name))
        tested = accuracies(run, samples, methods, selects_early=is_early)[:, 1]
        n_trials = min(int(samples.is_test.sum()), n_keys)
        tallies += [
            Tally(condition, str(method), share, n_trials)
            for method, share in zip(methods, tested, strict=True)
        ]
    yield Sheet(
        "One bit of the key, from the ciphertext",
        f"{count:,} encryptions of a block of zeros; 60% train",
        tallies,
        ["The paper gives no figure (section 4.5.2). The cut ciphers show that a leak is found."],
        chance=0.5,
    )


def _keystream(name: str, n_bytes: int, seed: int) -> bytes:
    rng = np.random.default_rng(seed)
    if name in GENERATORS:
        return GENERATORS[name].start(rng)(n_bytes)
    cipher = MODERN_CIPHERS[name]
    return cipher.encrypt(bytes(n_bytes), rng.bytes(cipher.key_bytes), rng.bytes(cipher.iv_bytes))


def _windows(stream: bytes) -> tuple[Array, Array]:
    bits = np.unpackbits(as_array(stream), bitorder="little")
    windows = sliding_window_view(bits, _WINDOW_BITS + 1)
    return windows[:, :-1], windows[:, -1]


def next_bit(run: Run) -> Iterator[Sheet]:
    """Learn from one stream what follows 64 bits, and predict another."""
    n_bytes, claim = run.size(1500, 5000), Claim("very outstanding", "closing remark iii")
    makers: dict[str, Callable[..., RPropClassifier]] = {
        "decision tree": DecisionTreeClassifier,
        "rprop": partial(RPropClassifier, n_epochs=400),
    }
    cases = [
        *((name, False) for name in ("aes-ctr", "chacha20", "a5-1")),
        ("aes-ctr", True),
        *((name, False) for name in ("lfsr64", "xorshift32")),
    ]

    def tally(task: tuple[tuple[str, bool], str]) -> Tally:
        (name, is_shared), method = task
        seeds = [run.seed_of("next-bit", name, side) for side in (False, not is_shared)]
        train, test = (_windows(_keystream(name, n_bytes, seed)) for seed in seeds)
        share = makers[method](random_state=seeds[0]).fit(*train).score(*test)
        condition = f"{name}, {'one key and IV' if is_shared else 'fresh key'}"
        return Tally(condition, method, share, len(test[1]), claim)

    yield Sheet(
        f"The next bit, from the last {_WINDOW_BITS}",
        f"{8 * n_bytes:,} bits of one keystream to train, and as many of another to test",
        run.spread(tally, list(product(cases, makers))),
        ["lfsr64 and xorshift32 are linear. `bitsleuth audit` breaks both by algebra."],
        chance=0.5,
    )
