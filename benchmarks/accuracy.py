"""Error rates on books, files and keys that training never saw."""

import base64
import random
import string
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from urllib.parse import quote_from_bytes

import base58

from benchmarks import samples
from benchmarks.tables import print_table, share
from bitsleuth.core import units
from bitsleuth.identify import identify, identify_many
from bitsleuth.models.fragments import COMPRESSORS
from training.sources import KINDS, Sources
from training.streams import compress, compressed_body, log_uniform, structured_noise

Rows = Iterator[Sequence[object]]

_RANDOM_INPUTS = {
    (16, 63): 50,
    (64, 255): 50,
    (256, 4095): 100,
    (4096, 65535): 50,
    (65536, 2**20): 5,
}
_FRAGMENT_SIZES = (512, 2048, 8192)
_ENCODERS: dict[str, Callable[[bytes], bytes]] = {
    "hex": lambda data: data.hex().encode(),
    "base32": base64.b32encode,
    "base58": base58.b58encode,
    "base64": lambda data: base64.b64encode(data).rstrip(b"="),
    "base85": base64.b85encode,
    "percent": lambda data: quote_from_bytes(data).encode(),
    "decimal": lambda data: " ".join(map(str, data)).encode(),
}


def false_alarms(rng: random.Random, sources: Sources, n: int) -> None:
    """Half the inputs are random bytes, and half are soundly encrypted documents."""

    def rows() -> Rows:
        for (least, most), weight in _RANDOM_INPUTS.items():
            names: Counter[str] = Counter()
            for trial in range(weight * n):
                size = round(log_uniform(rng, least, most))
                text = sources.take(rng, rng.choice(KINDS), size)
                result = identify(
                    samples.soundly_encrypted(rng, text) if trial % 2 else rng.randbytes(size)
                )
                names["layer" if result.layers else result.family] += 1
            wrong = names.total() - names.pop("random")
            called = ", ".join(f"{name} {count}" for name, count in names.most_common())
            yield f"{least:,} to {most:,}", f"{weight * n:,}", f"{wrong / weight / n:.3%}", called

    print_table(("Bytes", "Inputs", "Not called random", "Called"), rows())


def fragments(rng: random.Random, sources: Sources, n: int) -> None:
    """Each fragment comes from a stream of its own."""

    def cells(compressor: str, body: Callable[[], bytes]) -> Iterator[str]:
        streams = [body() for _ in range(n)]
        streams = [stream for stream in streams if len(stream) >= max(_FRAGMENT_SIZES)]
        for size in _FRAGMENT_SIZES:
            results = [
                identify(stream[rng.randint(0, len(stream) - size) :][:size]) for stream in streams
            ]
            found = share(result.family == "compressed" for result in results)
            yield f"{found} ({share(result.label == compressor for result in results)})"

    def rows() -> Rows:
        for name in COMPRESSORS:
            yield name, "mixed", *cells(name, partial(compressed_body, rng, sources, name))
            yield name, "English", *cells(name, partial(english_body, name))
        noise = (
            share(
                identify(structured_noise(rng, sources, size)).family == "compressed"
                for _ in range(n)
            )
            for size in _FRAGMENT_SIZES
        )
        yield "none", "flawed noise", *noise

    def english_body(name: str) -> bytes:
        return compress(rng, name, sources.take(rng, "english", 200_000))[200:]

    print_table(("Compressor", "Content", *map(units.size, _FRAGMENT_SIZES)), rows())


def repeating_keys(rng: random.Random, sources: Sources, n: int) -> None:
    """Keys are random bytes or printable, applied by XOR or add."""
    shapes = ((100, 1, 8), (500, 1, 32), (1000, 33, 64), (4000, 1, 64))

    def is_solved(kind: str, size: int, shortest: int, longest: int) -> bool:
        text = (
            samples.zero_heavy(rng, size) if kind == "zero-heavy" else sources.take(rng, kind, size)
        )
        if kind == "executable":
            text = rng.choice(sources.documents[kind])[: 16 * size]
        alphabet = rng.choice((bytes(range(1, 256)), string.ascii_letters.encode()))
        key = bytes(rng.choices(alphabet, k=rng.randint(shortest, longest)))
        # Over zeros and noise, nothing tells add from XOR.
        operation = "xor" if kind == "zero-heavy" else rng.choice(("xor", "add"))
        return identify(samples.with_key(text, key, operation)).content == text

    header = [f"{size:,} B, keys {shortest}–{longest}" for size, shortest, longest in shapes]
    rows = (
        (kind, *(share(is_solved(kind, *shape) for _ in range(n)) for shape in shapes))
        for kind in (*KINDS, "zero-heavy")
    )
    print_table(("Plaintext", *header), rows)


def keystreams(rng: random.Random, sources: Sources, n: int) -> None:
    """English, a third of it with curly quotes and dashes outside ASCII."""
    sizes = (128, 512, 2048, 8192)

    def cell(stream: samples.Keystream, size: int) -> str:
        texts = [sources.take(rng, "english", size) for _ in range(max(n // 10, 1))]
        results = [identify(samples.xor(text, stream(rng))) for text in texts]
        solved = share(result.content == text for result, text in zip(results, texts, strict=True))
        return f"{share(result.family == 'weak-stream' for result in results)} ({solved})"

    def reuse_cell(n_messages: int, size: int) -> str:
        found, right = [], []
        for _ in range(max(n // 10, 1)):
            keystream = rng.randbytes(size)
            texts = [sources.take(rng, "english", size) for _ in range(n_messages)]
            results = identify_many(samples.xor(text, keystream) for text in texts)
            found += [result.label == "keystream-reuse" for result in results]
            guess = results[0].details.get("plaintext", "").encode()
            right.append(sum(a == b for a, b in zip(guess, texts[0], strict=False)) / size)
        return f"{share(found)} ({sum(right) / len(right):.1%})"

    rows = (
        (name, *(cell(stream, size) for size in sizes))
        for name, stream in samples.KEYSTREAMS.items()
    )
    print_table(("Keystream", *map(units.size, sizes)), rows)
    lengths = (32, 128, 1024)
    reused = ((count, *(reuse_cell(count, size) for size in lengths)) for count in (2, 8, 20))
    print_table(("Messages", *map(units.size, lengths)), reused)


def ecb(rng: random.Random, sources: Sources, n: int) -> None:
    """Only ciphertexts that repeat a block count, since nothing marks the others."""

    def is_found(kind: str, block_bytes: int) -> bool:
        while True:
            text = sources.take(rng, kind, round(log_uniform(rng, 256, 32768)))
            blocks = [text[at:][:block_bytes] for at in range(16, len(text) - 16, block_bytes)]
            if len(set(blocks)) < len(blocks):
                result = identify(samples.ecb(rng, text, block_bytes)[rng.randrange(16) :])
                return result.details.get("block_bytes") == block_bytes

    rows = (
        (kind, *(share(is_found(kind, size) for _ in range(n)) for size in (8, 16)))
        for kind in KINDS
    )
    print_table(("Plaintext", "3DES", "AES"), rows)


def layers(rng: random.Random, sources: Sources, n: int) -> None:
    """Exact decoding of 16 to 400 bytes, and unencoded data that must be left alone."""

    def take(kind: str) -> bytes:
        size = round(log_uniform(rng, 16, 400))
        return rng.randbytes(size) if kind == "random" else sources.take(rng, kind, size)

    def is_decoded(name: str, data: bytes) -> bool:
        return identify(_ENCODERS[name](data)).content == data

    def is_left_alone(data: bytes) -> bool:
        result = identify(data)
        return not result.layers and result.family in ("plain", "file", "unknown", "too-short")

    kinds = ("english", "code", "random")
    rows: list[Sequence[str]] = [
        (name, *(share(is_decoded(name, take(kind)) for _ in range(n)) for kind in kinds))
        for name in _ENCODERS
    ]
    print_table(("Encoding", *kinds), rows)
    untouched = [share(is_left_alone(take(kind)) for _ in range(5 * n)) for kind in KINDS]
    print_table(KINDS, [untouched])
