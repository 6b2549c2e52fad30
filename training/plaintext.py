"""Count byte pairs in each kind of plaintext."""

import base64
import random
from pathlib import Path

import numpy as np

from bitsleuth.core.arrays import Array, as_array, sliding_words
from bitsleuth.models import plaintext
from bitsleuth.models.file import ModelFile
from training.sources import Sources

_PIECE_BYTES = 20_000
_SPACES = [b" ", b" ", b"   "]
_NUMBER_SEPARATORS = b", , , . . . : - / ; | \t \n \n \n \r\n ,-".split(b" ") + _SPACES
_PRINTABLE = [*b"\t\n\r", *range(32, 127)]


def _pair_shares(data: bytes) -> Array:
    counts = np.bincount(sliding_words(as_array(data), 2), minlength=1 << 16)
    shares: Array = counts.reshape(256, 256).T / counts.sum()
    return shares


def _numbers(rng: random.Random, words: list[bytes]) -> bytes:
    """Return rows of numbers, dates, addresses and hashes, with a word now and then."""
    fields = []
    for _ in range(300_000):
        number = b"%0*d" % (rng.choice((1, 1, 2)), rng.randrange(10 ** rng.randint(1, 5)))
        others = (rng.choice(words), rng.choice(words).upper(), rng.randbytes(8).hex().encode())
        fields.append(rng.choice(others) if rng.random() < 0.08 else number)
        fields.append(rng.choice(_NUMBER_SEPARATORS))
    return b"".join(fields)


def _mixtures(sources: Sources, rng: random.Random) -> dict[str, Array]:
    """Return each model's joint distribution of neighbouring bytes."""

    def sample(kind: str, pieces: int) -> bytes:
        return b"".join(sources.take(rng, kind, _PIECE_BYTES) for _ in range(pieces))

    prose = sample("english", 300) + sample("other-prose", 80)
    code = sample("code", 150) + sample("records", 150) + sample("english", 30)
    noise = rng.randbytes(1_000_000)
    wide = (prose + code).decode(errors="ignore").encode("utf-16-le")
    lower_hex = noise.hex().encode()
    zero_heavy = np.full(256, 0.4 / 255)
    zero_heavy[0] = 0.6
    words = prose[:200_000].split()
    padded = b"".join(
        code[at : at + rng.randint(4, 90)] + bytes(rng.randint(1, 60))
        for at in rng.choices(range(len(code)), k=40_000)
    )
    numbers = _pair_shares(_numbers(rng, words))
    # A listing may set any characters side by side, in their usual proportions.
    usual = (_pair_shares(code) + numbers).sum(axis=0) ** 0.7
    usual /= usual.sum()
    return {
        "numbers": numbers,
        "listing": 0.3 * _pair_shares(code) + 0.1 * numbers + 0.6 * np.outer(usual, usual),
        "strings": 0.8 * _pair_shares(padded) + 0.2 * _pair_shares(prose),
        "prose": 0.98 * _pair_shares(prose) + 0.02 * _pair_shares(code),
        "capitals": 0.8 * _pair_shares(prose.upper()) + 0.2 * _pair_shares(code.upper()),
        "code": _pair_shares(code),
        "base64": _pair_shares(base64.encodebytes(noise)),
        "hex": _pair_shares(lower_hex + lower_hex.upper()),
        "utf-16": _pair_shares(wide),
        "executable": _pair_shares(sample("executable", 400)),
        "zero-heavy": np.outer(zero_heavy, zero_heavy),
    }


def _to_steps(probabilities: Array) -> Array:
    steps: Array = np.ceil(-np.log2(probabilities) * plaintext.STEPS_PER_BIT)
    return np.minimum(steps, 255).astype(np.uint8)


def train(sources: Sources, path: Path, seed: int) -> None:
    """Smooth the counts so that no byte is impossible, and save them as code lengths."""
    mixtures = _mixtures(sources, random.Random(seed))
    text_floor = np.full(256, 1e-6)
    text_floor[128:] = 1e-5
    text_floor[_PRINTABLE] = 1e-4
    first, pairs = [], []
    for name in plaintext.NAMES:
        joint = mixtures[name]
        floor = np.full(256, 4e-4) if name in plaintext.BINARIES else text_floor
        alone = joint.sum(axis=0) + floor / (100 if name in plaintext.ALPHABETS else 1)
        alone /= alone.sum()
        # A rarely seen byte says little about the next one.
        after = (joint + 2e-6 * alone) / (joint.sum(axis=1, keepdims=True) + 2e-6)
        backoff = 0.2 if name in plaintext.BINARIES else 0.03
        first.append(_to_steps(alone))
        pairs.append(_to_steps((1 - backoff) * after + backoff * alone))
    arrays = {"first": np.array(first), "pairs": np.array(pairs)}
    metadata = {"names": plaintext.NAMES, "seed": seed}
    ModelFile(plaintext.KIND, plaintext.KIND_VERSION, arrays, metadata).save(path)
