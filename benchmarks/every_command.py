"""Every command on new inputs of three sizes: its first run, later runs, memory and a peer."""

import compileall
import os
import random
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import bitsleuth
from benchmarks.haystacks import random_strings, real_bytes, with_copies
from benchmarks.peers import BITSLEUTH, find_tool
from benchmarks.scanning import YARA, write_sets
from benchmarks.speed import Cost, cost
from benchmarks.tables import print_table
from benchmarks.triage import write_capture
from bitsleuth.core import units
from bitsleuth.core.limits import KIB, MIB
from bitsleuth.lab import generate
from examples.make_connections import ATTACKS, conn_log

# LightGBM has no command for logs, so this stands for one.
_LIGHTGBM = """
import sys, lightgbm, pandas
table = pandas.read_csv("log", sep="\\t", skiprows=4, header=None, na_values="-", low_memory=False)
rows, labels = table.iloc[:, 5:-1].copy(), table.iloc[:, -1]
for name in rows.select_dtypes(exclude="number"):
    rows[name] = rows[name].astype("category")
if sys.argv[1] == "train":
    model = lightgbm.LGBMClassifier(reg_lambda=1, class_weight="balanced", verbose=-1)
    model.fit(rows, labels).booster_.save_model("trees.txt")
else:
    shares = lightgbm.Booster(model_file="trees.txt").predict(rows)
    verdicts = pandas.DataFrame({"label": shares.argmax(axis=1), "score": shares.max(axis=1)})
    verdicts.to_json(sys.stdout, orient="records", lines=True)
"""


class Family(NamedTuple):
    """Commands that share inputs, each with its peer's command line or None."""

    sizes: tuple[int, int]
    spell: Callable[[int], str]
    prepare: Callable[[random.Random, Path, int], object]
    commands: dict[str, list[str] | None]


def _files(rng: random.Random, folder: Path, count: int) -> None:
    (folder / "files").mkdir()
    data = real_bytes(rng, 2 * KIB * count + MIB) if count > 1 else rng.randbytes(MIB)
    for number in range(count):
        piece = data[2 * KIB * number :][: 2 * KIB] if number % 2 else rng.randbytes(2 * KIB)
        (folder / f"files/{number}").write_bytes(piece)


def _noise(rng: random.Random, folder: Path, size: int) -> None:
    for name in "ab":
        (folder / name).write_bytes(rng.randbytes(size))


def _haystack(rng: random.Random, folder: Path, size: int) -> None:
    write_sets(strings := random_strings(rng, 1000, 100, 200), folder)
    data = real_bytes(rng, min(size, 64 * MIB))
    (folder / "data").write_bytes(with_copies(rng, data, strings, 10) * (size // len(data)))


def _signatures(rng: random.Random, folder: Path, count: int) -> None:
    write_sets(random_strings(rng, count, 163, 188), folder)


def _capture(rng: random.Random, folder: Path, size: int) -> None:
    write_sets(random_strings(rng, 1000, 16, 200), folder)
    if size < MIB:
        shutil.copy(Path(__file__).parent.parent / "examples/office.pcap", folder / "capture")
    else:
        write_capture(rng, "office", folder / "capture", size)


def _samples(rng: random.Random, folder: Path, count: int) -> None:
    generate(["aes-ecb", "aes-cbc"], folder / "samples", count=count, seed=rng.getrandbits(32))


def _table(rng: random.Random, folder: Path, n_rows: int) -> None:
    rows = (
        ",".join([*(f"{rng.gauss(row % 2, 2):.4f}" for _ in range(20)), "ab"[row % 2]])
        for row in range(n_rows)
    )
    header = ",".join([*(f"x{column}" for column in range(20)), "label"])
    (folder / "table.csv").write_text("\n".join([header, *rows]))


def _log(rng: random.Random, folder: Path, n_rows: int) -> None:
    attacks = [*ATTACKS] * (n_rows // 5000 + 1)
    (folder / "log").write_text(conn_log(rng.getrandbits(32), n_rows, attacks, labelled=True))


def _nothing(rng: random.Random, folder: Path, size: int) -> None:
    """Some commands make their own input."""


def _counted(noun: str) -> Callable[[int], str]:
    return lambda number: units.count(number, noun)


def _families() -> list[Family]:
    def alone(*commands: str) -> dict[str, list[str] | None]:
        return dict.fromkeys(commands)

    magika, python = find_tool("magika"), [sys.executable, "-c"]
    yara = [*python, YARA, "set.yar", "data"]
    return [
        Family(
            *((1, 500), _counted("file"), _files),
            {"identify files": [magika, "-r", "files"] if magika else None} | alone("triage files"),
        ),
        Family(
            *((16 * KIB, 8 * MIB), units.size, _noise),
            alone("identify --map a", "audit stream a", "audit nist a")
            | alone("audit compare a b --record-bytes 64"),
        ),
        Family(
            *((200, 5000), _counted("sample"), _nothing),
            alone("audit oracle --target aes --max-samples {size}")
            | alone("lab generate aes-ecb aes-cbc --count {size} -o {new}"),
        ),
        Family(
            *((50, 500), _counted("sample"), _samples),
            alone("lab compare samples", "lab train samples -o model"),
        ),
        Family(
            *((200, 3000), _counted("row"), _table),
            alone("lab train table.csv --label label -o model", "lab predict model table.csv"),
        ),
        Family(
            *((4 * KIB, 64 * MIB), units.size, _haystack),
            {"scan -s set.ndb data": yara}
            | alone("scan -s set.ndb data --near 4", "scan -s set.ndb data --engine liquid"),
        ),
        Family(
            *((10, 1000), _counted("signature"), _signatures),
            alone("scan -s set.ndb --save set", "liquid create -o liquids")
            | alone("liquid train set.ndb -o set", "liquid test set --stream 0,1,2"),
        ),
        Family(
            *((0, 50 * MIB), lambda size: units.size(size) if size else "the example", _capture),
            alone("scan -s set.ndb capture", "triage -s set.ndb capture"),
        ),
        Family(
            *((1000, 100_000), _counted("row"), _log),
            {
                "flows train log -o model": [*python, _LIGHTGBM, "train"],
                "flows score model log --json": [*python, _LIGHTGBM, "score"],
            }
            | alone("flows evaluate model log", "flows calibrate model log -o again")
            | alone("flows rules model"),
        ),
    ]


def _run(command: list[str], folder: Path, cache: Path) -> Cost:
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    spent = cost(command, cwd=folder, env=environment, stderr=subprocess.DEVNULL)
    if spent.exit_code > 1:
        print(f"{' '.join(command)[:80]} exited with {spent.exit_code}", file=sys.stderr)
    return spent


def _rows(rng: random.Random, family: Family, top: Path) -> Iterator[list[str]]:
    sizes = (*family.sizes, 10 * family.sizes[1])
    for size in sizes:
        (top / str(size)).mkdir()
        family.prepare(rng, top / str(size), size)
    for number, (words, peer) in enumerate(family.commands.items()):
        runs = [
            _run(
                [BITSLEUTH[0], *words.format(size=size, new=f"new{turn}").split()],
                top / str(size),
                top / f"cache{number}",
            )
            # The first run compiles; a larger input may need further kernels.
            for turn, size in enumerate([sizes[0], sizes[0], sizes[1], sizes[1], sizes[2]])
        ]
        first, small, _, usual, large = runs
        peers = [_run(peer, top / str(size), top) for size in sizes] if peer else []
        ours = zip(peers, (small, usual, large), strict=False)
        yield [
            f"`{words.format(size='N', new='folder')}`",
            f"{family.spell(sizes[0])}; {family.spell(sizes[1])}",
            *(f"{each.seconds:.2f}" for each in (first, small, usual, large)),
            f"{usual.megabytes:.0f}; {large.megabytes:.0f}",
            "; ".join(f"{theirs.seconds / own.seconds:.1f}" for theirs, own in ours),
        ]


def every_command(rng: random.Random, data: Path, trials: int) -> None:
    """Run it on an idle machine."""
    compileall.compile_dir(Path(bitsleuth.__file__).parent, quiet=1)

    def rows() -> Iterator[list[str]]:
        for family in _families():
            with tempfile.TemporaryDirectory() as top:
                yield from _rows(rng, family, Path(top))

    times = ("First run, s", "Small", "Usual", "Ten times")
    print_table(("Command", "Small; usual", *times, "MB", "Peer's time over ours"), rows())
