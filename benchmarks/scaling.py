"""What a second worker gains, on this machine and through Dask. Run it on an idle machine."""

import os
import random
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from pydoc_data.topics import topics

from benchmarks import samples
from benchmarks.clusters import loopback_cluster
from benchmarks.tables import print_table
from bitsleuth.core.limits import KIB, MIB
from bitsleuth.lab import generate

_PROSE = " ".join(" ".join(topics.values()).split()).encode("ascii", "ignore")
_COMMAND = (sys.executable, "-m", "bitsleuth")
_ROOT = Path(__file__).parent.parent
_SCHEME = """
import hashlib, os

def encrypt(key, plaintext):
    nonce = os.urandom(16)
    pad = hashlib.pbkdf2_hmac("sha512", key, nonce, 4000, len(plaintext))
    return nonce + bytes(a ^ b for a, b in zip(pad, plaintext))
"""


def _small_files(rng: random.Random, folder: Path) -> None:
    (folder / "small").mkdir()
    for number in range(3000):
        start = rng.randrange(len(_PROSE) - 2 * KIB)
        text = _PROSE[start : start + 2 * KIB]
        keyed = samples.with_key(text, rng.randbytes(rng.randint(1, 32)))
        data = rng.choice([rng.randbytes(2 * KIB), keyed, text, keyed.hex().encode()])
        (folder / f"small/{number:04}").write_bytes(data)


def _large_files(rng: random.Random, folder: Path) -> None:
    (folder / "large").mkdir()
    (folder / "large/0").write_bytes(rng.randbytes(64 * MIB))
    for number in range(1, 96):
        os.link(folder / "large/0", folder / f"large/{number}")
    lines = (f"S{n}:0:*:{rng.randbytes(rng.randint(16, 64)).hex()}\n" for n in range(10_000))
    (folder / "set.ndb").write_text("".join(lines))


def _dataset(rng: random.Random, folder: Path) -> None:
    generate(["aes-ecb", "aes-cbc", "rc4"], folder / "data", count=2000, seed=rng.getrandbits(32))


def _scheme(rng: random.Random, folder: Path) -> None:
    (folder / "scheme.py").write_text(_SCHEME)


def _log(rng: random.Random, folder: Path) -> None:
    # gzip files may be joined end to end, and Zeek's headers may come again.
    day = (_ROOT / "examples/logs/wednesday.log.gz").read_bytes()
    (folder / "conn.log.gz").write_bytes(day * 1000)
    (folder / "logs").mkdir()
    for number in range(20):
        (folder / f"logs/{number}.log.gz").write_bytes(day * 50)
    shutil.copy(_ROOT / "tests/samples/flows-v1.npz", folder / "model.npz")


Prepare = Callable[[random.Random, Path], object]
JOBS: dict[str, tuple[Prepare, str]] = {
    "identify, 3,000 files of 2 KiB": (_small_files, "identify small --json"),
    "triage, the same": (_small_files, "triage small --json"),
    "scan, 96 files of 64 MiB": (_large_files, "scan -s set.ndb large"),
    "lab generate, 6,000 samples": (
        lambda rng, folder: None,
        "lab generate aes-cbc playfair --count 3000 --seed 1 -o out",
    ),
    "lab compare, 6,000 samples": (_dataset, "lab compare data --json"),
    "audit oracle, GSW with n = 32": (
        _scheme,
        "audit oracle --target gsw -n 32 --max-samples 1000",
    ),
    "audit oracle, a slow function": (_scheme, "audit oracle scheme:encrypt --max-samples 2000"),
    "flows score, 1,066,000 rows": (_log, "flows score model.npz conn.log.gz --json"),
    "flows score, the same in 20 logs": (_log, "flows score model.npz logs --json"),
}


def _run(arguments: Sequence[str], folder: Path) -> tuple[float, float]:
    """Return the seconds that the command takes, and the cores that it keeps busy."""
    shutil.rmtree(folder / "out", ignore_errors=True)
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    done = subprocess.run(
        [*_COMMAND, *arguments], cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )
    seconds, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.returncode > 1 or b"done here" in done.stderr:
        raise RuntimeError(done.stderr.decode())
    return seconds, (sum(after[:2]) - sum(before[:2])) / seconds


def _prepared(rng: random.Random, folder: Path, names: Sequence[str]) -> dict[str, list[str]]:
    for prepare in dict.fromkeys(JOBS[name][0] for name in names):
        prepare(rng, folder)
    return {name: JOBS[name][1].split() for name in names}


def _local_rows(rng: random.Random, names: Sequence[str]) -> Iterator[list[str]]:
    with tempfile.TemporaryDirectory() as place:
        for name, arguments in _prepared(rng, folder := Path(place), names).items():
            # The first run compiles kernels and fills the page cache.
            _, (one, cores), (two, _) = (_run([*arguments, "--jobs", n], folder) for n in "212")
            yield [name, f"{one:.1f} s", f"{cores:.2f}", f"{two:.1f} s", f"{one / two:.2f}"]


def _scale_jobs(rng: random.Random, *commands: str) -> None:
    names = [name for name in JOBS if name.startswith(commands)]
    header = ["Job", "--jobs 1", "Cores that used", "--jobs 2", "Gain"]
    print_table(header, _local_rows(rng, names))


def scale_jobs_files(rng: random.Random, data: Path, trials: int) -> None:
    """The whole command, start-up included, with --jobs 1 and --jobs 2."""
    _scale_jobs(rng, "identify", "triage", "scan")


def scale_jobs_others(rng: random.Random, data: Path, trials: int) -> None:
    """The same for the other commands. Only a cluster spreads the user's own oracle."""
    _scale_jobs(rng, "lab", "audit oracle, GSW", "flows")


def _cluster_rows(rng: random.Random, names: Sequence[str]) -> Iterator[list[str]]:
    with (
        tempfile.TemporaryDirectory() as place,
        loopback_cluster(Path(place) / "one", 1) as small,
        loopback_cluster(Path(place) / "two", 2) as large,
    ):
        for name, arguments in _prepared(rng, folder := Path(place), names).items():
            one, two = (
                min(_run([*arguments, "--scheduler", each.address], folder)[0] for _ in range(2))
                for each in (small, large)
            )
            yield [name, f"{one:.1f} s", f"{two:.1f} s", f"{one / two:.2f}"]


def _scale_dask(rng: random.Random, *commands: str) -> None:
    names = [name for name in JOBS if name.startswith(commands)]
    print_table(["Job", "One worker", "Two workers", "Gain"], _cluster_rows(rng, names))


def scale_dask_files(rng: random.Random, data: Path, trials: int) -> None:
    """The whole command, on loopback clusters of one and two workers. The better of two runs."""
    _scale_dask(rng, "identify", "scan")


def scale_dask_triage(rng: random.Random, data: Path, trials: int) -> None:
    """The same for `triage`."""
    _scale_dask(rng, "triage")


def scale_dask_lab(rng: random.Random, data: Path, trials: int) -> None:
    """The same for `lab`."""
    _scale_dask(rng, "lab")


def scale_dask_audit(rng: random.Random, data: Path, trials: int) -> None:
    """The same for audit sampling."""
    _scale_dask(rng, "audit")


def scale_dask_flows(rng: random.Random, data: Path, trials: int) -> None:
    """The same for flow scoring."""
    _scale_dask(rng, "flows")
