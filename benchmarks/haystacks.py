"""Signatures and bytes to time `scan` on, and the timing of scanners side by side."""

import random
import time
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

from bitsleuth.core.limits import MIB
from training.sources import Split, split_of

_FOLDERS = ("/usr/bin", "/usr/lib", "/usr/share")
_MOST_FROM_A_FILE = MIB


@cache
def _files(split: Split) -> list[Path]:
    found = (path for folder in _FOLDERS for path in Path(folder).rglob("*"))
    return sorted(
        path
        for path in found
        if split_of(path.name) == split and not path.is_symlink() and path.is_file()
    )


def _pieces(rng: random.Random, split: Split, size_bytes: int, magic: bytes) -> bytes:
    pieces = bytearray()
    for path in rng.sample(_files(split), len(_files(split))):
        with path.open("rb") as stream:
            if stream.read(len(magic)) == magic:
                stream.seek(rng.randint(0, max(path.stat().st_size - _MOST_FROM_A_FILE, 0)))
                pieces += stream.read(_MOST_FROM_A_FILE)
        if len(pieces) >= size_bytes:
            return bytes(pieces[:size_bytes])
    raise SystemExit(f"{', '.join(_FOLDERS)} hold too few files")


def real_bytes(rng: random.Random, size_bytes: int, split: Split = "test") -> bytes:
    """Return this machine's files end to end: half executables, half of any kind."""
    half = size_bytes // 2
    return _pieces(rng, split, half, b"\x7fELF") + _pieces(rng, split, size_bytes - half, b"")


def random_strings(rng: random.Random, count: int, low: int, high: int) -> list[bytes]:
    """Return strings of `low` to `high` random bytes."""
    return [rng.randbytes(rng.randint(low, high)) for _ in range(count)]


def real_strings(rng: random.Random, count: int, low: int, high: int) -> list[bytes]:
    """Cut distinct strings, which are not mere padding, from executables of the training side."""
    source, strings = _pieces(rng, "train", 32 * MIB, b"\x7fELF"), set[bytes]()
    while len(strings) < count:
        start, size = rng.randrange(len(source) - high), rng.randint(low, high)
        if len(set(string := source[start : start + size])) >= min(size, 8):
            strings.add(string)
    return sorted(strings)


def with_copies(rng: random.Random, data: bytes, strings: Sequence[bytes], count: int) -> bytes:
    """Return `data` with `count` of `strings` written over it."""
    changed = bytearray(data)
    for string in rng.choices(strings, k=count):
        start = rng.randrange(len(data) - len(string))
        changed[start : start + len(string)] = string
    return bytes(changed)


def best_seconds(*runs: Callable[[], object], repeats: int = 5) -> list[float]:
    """Return each one's least processor time. They take turns, so all meet the same noise."""
    times = [float("inf")] * len(runs)
    for _ in range(repeats):
        for number, run in enumerate(runs):
            start = time.process_time()
            run()
            times[number] = min(times[number], time.process_time() - start)
    return times


class Hyperscan:
    """The peer, on plain strings. Its literal mode stops at a NUL, so they go in as escapes."""

    def __init__(self, strings: Sequence[bytes]) -> None:
        import hyperscan

        self._database = hyperscan.Database()
        escaped = [("\\x" + string.hex(" ").replace(" ", "\\x")).encode() for string in strings]
        self._database.compile(escaped, ids=list(range(len(strings))), flags=0)

    def scan(self, data: bytes) -> list[tuple[int, int]]:
        """Return the end and number of each match."""
        found: list[tuple[int, int]] = []
        self._database.scan(data, lambda index, start, end, *_: found.append((end, index)))
        return found
