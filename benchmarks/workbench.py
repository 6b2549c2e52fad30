"""How soon identify answers in the page, timed by the browser. The tests share its launchers."""

import base64
import gzip
import json
import os
import random
import shutil
import signal
import statistics
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path
from pydoc_data.topics import topics
from typing import TYPE_CHECKING

from benchmarks.tables import print_table
from bitsleuth.core.limits import KIB, MIB

if TYPE_CHECKING:
    from playwright.sync_api import Browser, Page

_REPEATS = 9
_QUIET = ("--disable-background-networking", "--disable-component-update", "--disable-quic")
# From the click until the frame that shows the verdict, and until the map is in as well.
_TIMED_CLICK = """() => new Promise((resolve) => {
  const output = document.querySelector('[data-page=identify] .output'), times = [];
  const start = performance.now();
  document.querySelector('[data-page=identify] .run').click();
  const look = () => {
    if (!times.length && output.querySelector('.answer')) times.push(performance.now() - start);
    if (output.dataset.state === 'running') requestAnimationFrame(look);
    else resolve([...times, performance.now() - start]);
  };
  look();
})"""


@contextmanager
def launched(
    *options: str, temporary: Path | None = None
) -> Iterator[tuple[str, "subprocess.Popen[bytes]"]]:
    """Yield the link and the process of a new `bitsleuth ui`."""
    command = [sys.executable, "-m", "bitsleuth", "ui", "--json", *options]
    environment = {**os.environ, **({"TMPDIR": str(temporary)} if temporary else {})}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as server:
        try:
            assert server.stdout
            yield json.loads(server.stdout.readline())["url"], server
        finally:
            server.send_signal(signal.SIGTERM)


@contextmanager
def chromium() -> Iterator["Browser"]:
    """Yield the Chromium that is on PATH."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=shutil.which("chromium"), args=_QUIET)


def _inputs(rng: random.Random) -> dict[str, bytes]:
    prose = " ".join(" ".join(topics.values()).split()).encode("ascii", "ignore")
    text = prose[(start := rng.randrange(len(prose) - 4 * KIB)) : start + 4 * KIB]
    letters = [byte for byte in text.upper() if 65 <= byte <= 90][:400]
    shifts = cycle([rng.randrange(26) for _ in range(7)])
    alphabet = rng.sample(range(65, 91), 26)
    obscured = bytes(byte ^ key for byte, key in zip(text, cycle(rng.randbytes(11))))
    return {
        "4 KiB of text": text,
        "base64 of gzip of XOR, 4 KiB": base64.b64encode(gzip.compress(obscured)),
        "Vigenère, 400 letters": bytes(65 + (each - 65 + next(shifts)) % 26 for each in letters),
        "Substitution, 400 letters": bytes(alphabet[each - 65] for each in letters),
        "4 KiB of random bytes": rng.randbytes(4 * KIB),
        "1 MiB of random bytes": rng.randbytes(MIB),
    }


def _times(page: "Page", data: bytes) -> list[float]:
    picker = page.locator("[data-page=identify] input[type=file]")
    picker.set_input_files({"name": "input", "mimeType": "", "buffer": data})
    page.wait_for_selector("[data-page=identify] .output[data-state=done]", timeout=120_000)
    times: list[float] = page.evaluate(_TIMED_CLICK)
    return times


def workbench(rng: random.Random, data: Path, trials: int) -> None:
    """Print the median and the worst over new inputs of each kind, once the page is warm."""
    if not shutil.which("chromium"):
        print("\nChromium is not installed.")
        return
    rounds = [_inputs(rng) for _ in range(_REPEATS)]
    with launched() as (url, _), chromium() as browser:
        page = browser.new_page()
        page.goto(url)
        for each in _inputs(rng).values():
            _times(page, each)

        def row(kind: str) -> list[str]:
            verdicts, wholes = zip(*(_times(page, each[kind]) for each in rounds), strict=True)
            figures = statistics.median(verdicts), max(verdicts), statistics.median(wholes)
            return [kind, *(f"{each:.0f}" for each in figures)]

        header = ("Input", "Verdict, median ms", "Worst ms", "With the map, median ms")
        print_table(header, map(row, rounds[0]))
