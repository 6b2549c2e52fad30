"""Time and memory of the real command, beside the peers. Run it on an idle machine."""

import compileall
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import bitsleuth
from benchmarks import samples
from benchmarks.peers import BITSLEUTH, find_tool
from benchmarks.tables import print_table
from bitsleuth.core.limits import MIB
from bitsleuth.identify import identify
from training.sources import Sources
from training.streams import compress

_BATCH_INPUTS = 1000
# A child inherits its parent's peak memory, so a small process starts the command and reports.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
code = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, code)
"""


class Cost(NamedTuple):
    """One run of a command. Its memory is that of its largest process."""

    seconds: float
    megabytes: float
    exit_code: int


def cost(command: Sequence[str | Path], **options: Any) -> Cost:
    """Run a command, with the `options` of `subprocess.run`."""
    output = subprocess.check_output([sys.executable, "-c", _MEASURE, *command], **options)
    elapsed, kibibytes, code = output.split()
    return Cost(float(elapsed), int(kibibytes) * 1024 / 1e6, int(code))


def seconds(command: Sequence[str | Path], folder: Path, repeats: int) -> float:
    """Return the median time that a command takes."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        subprocess.run(command, capture_output=True, cwd=folder, check=False)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def peak_megabytes(command: Sequence[str | Path]) -> float:
    """Return the most memory that a command holds."""
    return cost(command).megabytes


def _blobs(rng: random.Random, sources: Sources, size: int) -> dict[str, bytes]:
    """Return one input of each kind."""
    text = sources.take(rng, "english", size)
    return {
        "random": rng.randbytes(size),
        "gzip fragment": compress(rng, "gzip", sources.take(rng, "english", 4 * size + 40_000))[
            200:
        ][:size],
        "repeating XOR": samples.with_key(text, rng.randbytes(rng.randint(1, 64))),
        "ECB": samples.ecb(rng, sources.take(rng, "records", size + 16), 8)[:size],
        "text": text,
        "hex": text.hex().encode()[:size],
    }


def small_inputs(rng: random.Random, sources: Sources, folder: Path) -> None:
    """One 2 KiB input from a cold start, and a folder of them in one run."""
    batches = [_blobs(rng, sources, 2048) for _ in range(_BATCH_INPUTS)]
    for batch in batches:
        weak = rng.choice(list(samples.KEYSTREAMS.values()))
        batch["weak keystream"] = samples.xor(batch["text"], weak(rng))
    tools = {"bitsleuth": BITSLEUTH}
    tools |= {name: [path] for name in ("file", "magika") if (path := find_tool(name))}

    def rows() -> Iterator[Sequence[str]]:
        for kind in batches[0]:
            paths = [folder / f"{number}.bin" for number in range(_BATCH_INPUTS)]
            for path, batch in zip(paths, batches, strict=True):
                path.write_bytes(batch[kind])
            cells = [
                f"{seconds([*command, paths[0]], folder, 9):.3f} s, "
                f"{len(paths) / seconds([*command, *paths], folder, 1):,.0f}/s"
                for command in tools.values()
            ]
            start = time.perf_counter()
            for batch in batches:
                identify(batch[kind])
            yield kind, *cells, f"{len(batches) / (time.perf_counter() - start):,.0f}/s"

    print_table(("2 KiB of", *tools, "Library"), rows())
    numpy_seconds = seconds([sys.executable, "-c", "import numpy"], folder, 9)
    print(f"\nimport numpy: {numpy_seconds:.3f} s")


def against_xortool(rng: random.Random, sources: Sources, folder: Path) -> None:
    """Find a 13-byte key and write the plaintext."""
    xortool = find_tool("xortool")
    path = folder / "xor.bin"

    def rows() -> Iterator[Sequence[str]]:
        for size in (2048, MIB, 10 * MIB):
            path.write_bytes(
                samples.with_key(sources.take(rng, "english", size), rng.randbytes(13))
            )
            ours = seconds([*BITSLEUTH, path, "--extract", "plain.txt"], folder, 3)
            theirs = f"{seconds([xortool, '-c', '20', path], folder, 1):.2f} s" if xortool else "-"
            yield f"{size:,}", f"{ours:.2f} s", theirs

    print_table(("Bytes", "bitsleuth", "xortool"), rows())


def large_inputs(rng: random.Random, sources: Sources, folder: Path) -> None:
    """The map and the plain command, on random bytes and on parts of 64 KiB to 4 MiB."""
    parts = [*_blobs(rng, sources, 4 * MIB).values(), bytes(4 * MIB)]
    parts.append(sources.take(rng, "executable", 4 * MIB))
    path = folder / "large.bin"

    def rows() -> Iterator[Sequence[str]]:
        for kind in ("random", "mixed"):
            for size in (100_000_000, 1_000_000_000):
                with path.open("wb") as stream:
                    while stream.tell() < size:
                        length = min(rng.randint(MIB // 16, 4 * MIB), size - stream.tell())
                        stream.write(
                            os.urandom(length) if kind == "random" else rng.choice(parts)[:length]
                        )
                for options in [["--map"]] + [[]] * (size < 256 * MIB):
                    command = [*BITSLEUTH, *options, str(path)]
                    rate = size / 1e6 / seconds(command, folder, 3)
                    memory = peak_megabytes(command)
                    yield (
                        " ".join(["identify", *options]),
                        f"{size // 10**6:,} MB, {kind}",
                        f"{rate:.0f} MB/s",
                        f"{memory:.0f} MB",
                    )

    print_table(("Command", "Input", "Speed", "Peak memory"), rows())


def speed(rng: random.Random, sources: Sources, _: int) -> None:
    """Run every timing, with bytecode compiled as an installed package has it."""
    compileall.compile_dir(Path(bitsleuth.__file__).parent, quiet=1)
    for measure in (small_inputs, against_xortool, large_inputs):
        with tempfile.TemporaryDirectory() as folder:
            measure(rng, sources, Path(folder))
