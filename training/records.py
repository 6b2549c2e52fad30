"""Generated logs, tables, markup and settings, each document with a layout of its own."""

import json
import random
import time
import uuid
from collections.abc import Callable, Sequence

Value = str | int | float
_TIME_FORMATS = ("%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M:%S", "%b %d %H:%M:%S", "[%d/%b/%Y:%H:%M:%S]")
_FOLDERS = ("etc", "usr/lib", "usr/bin", "usr/share/doc", "var/log", "tmp", "home", "dev", "api/v1")
_SUFFIXES = ("", ".conf", ".so.1", ".gz", ".html", ".js", ".json", ".php", ".py", ".xml")
_CONSTANTS = ("GET", "POST", "INFO", "ERROR", "WARN", "HTTP/1.1", "true", "false", "null", "OK")


def _field_makers(rng: random.Random, words: Sequence[str]) -> list[Callable[[int], Value]]:
    start = rng.randrange(10**9, 2 * 10**9)
    time_format = rng.choice(_TIME_FORMATS)
    largest = 10 ** rng.randint(1, 7)
    few = rng.choices(words, k=3) + rng.sample(_CONSTANTS, 3)

    def some(most: int) -> list[str]:
        at = rng.randrange(len(words) - most)
        return list(words[at : at + rng.randint(1, most)])

    return [
        lambda row: row,
        lambda row: time.strftime(time_format, time.gmtime(start + 7 * row + rng.randrange(7))),
        lambda _: rng.randrange(largest),
        lambda _: round(rng.uniform(0, largest), 2),
        lambda _: rng.choice(few),
        lambda _: rng.choice(words).title(),
        lambda _: " ".join(some(9)),
        lambda _: ".".join(str(rng.randrange(256)) for _ in range(4)),
        lambda _: (
            f"https://{rng.choice(words)}.example/{'/'.join(some(3))}?id={rng.randrange(999)}"
        ),
        lambda _: f"{rng.choice(words)}@{rng.choice(few).lower()}.example",
        lambda _: (
            "C:\\" + "\\".join(map(str.title, some(4))) + rng.choice((".exe", ".dll", ".txt"))
        ),
        lambda _: (
            f"/{rng.choice(_FOLDERS)}/{rng.choice('/-_.').join(some(4))}{rng.choice(_SUFFIXES)}"
        ),
        lambda _: (
            f"/{rng.choice(_FOLDERS)}/{'/'.join(some(3))}-{rng.randrange(20)}.{rng.randrange(9)}"
        ),
        lambda _: "".join(map(str.title, some(3))),
        lambda _: str(uuid.UUID(int=rng.getrandbits(128), version=4)),
    ]


def make_records(rng: random.Random, words: Sequence[str], size_bytes: int) -> bytes:
    """Return at least `size_bytes` of rows that share one random schema and syntax."""
    makers = rng.choices(_field_makers(rng, words), k=rng.randint(3, 8))
    names = ["_".join(rng.choices(words, k=rng.randint(1, 2))) for _ in makers]
    separator = rng.choice(",,;\t  |")
    syntaxes: list[Callable[[dict[str, Value]], str]] = [
        json.dumps,
        lambda row: json.dumps(row, separators=(",", ":")),
        lambda row: json.dumps(row, indent=2) + ",",
        lambda row: separator.join(map(str, row.values())),
        lambda row: separator.join(map(str, row.values())),
        lambda row: " ".join(f"{name}={value}" for name, value in row.items()),
        lambda row: "\n".join(f"{name.title()}: {value}" for name, value in row.items()),
        lambda row: "\n".join(f"  <{name}>{value}</{name}>" for name, value in row.items()),
        lambda row: "".join(f'<td class="{name}">{value}</td>' for name, value in row.items()),
    ]
    write = rng.choice(syntaxes)
    newline = rng.choice(("\n", "\n", "\r\n"))
    document = bytearray()
    number = 0
    while len(document) < size_bytes:
        number += 1
        row = {name: make(number) for name, make in zip(names, makers, strict=True)}
        document += (write(row) + "\n").replace("\n", newline).encode()
    return bytes(document)
