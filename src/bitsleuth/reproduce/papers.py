"""Every experiment by name, and running them."""

import importlib
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from bitsleuth.core import units
from bitsleuth.core.errors import BitsleuthError, UsageError, suggestion
from bitsleuth.core.results import Result
from bitsleuth.reproduce.result import Reproduction

if TYPE_CHECKING:
    from bitsleuth.reproduce.run import Run

# Each experiment is a module here, a function in it that yields sheets, and its arguments. They
# are named and not imported, so that the help and a mistyped name need not wait for the learners.
PAPERS: dict[str, dict[str, tuple[str, str, *tuple[object, ...]]]] = {
    "kant": {
        "block-stream": ("ciphers", "block_against_stream"),
        "a5-aes": ("ciphers", "a5_against_aes"),
        "block-ciphers": ("ciphers", "among_block_ciphers"),
        "key-bit": ("bits", "key_bit"),
        "next-bit": ("bits", "next_bit"),
        "ionosphere": ("patterns", "ionosphere"),
        "letters": ("patterns", "letter_pairs"),
    },
    "topology": {
        **{f"gsw-{n}": ("gsw", "encrypted_bits", n) for n in (6, 28, 32, 64, 128)},
        "search": ("gsw", "search_on_the_test_split"),
    },
    "liquids": {
        "random": ("liquids", "random_strings"),
        "clamav": ("liquids", "clamav_strings"),
    },
    "granular": {
        **{
            name: ("granular", "uci", name)
            for name in ("ecoli", "glass", "ionosphere", "letters", "iris", "wine", "wdbc")
        },
        "kdd": ("granular", "kdd"),
    },
}
ONLY_IN_FULL = ("gsw-64", "gsw-128")


def _known(name: str, known: Iterable[str], what: str) -> str:
    if (key := name.strip().lower().replace("_", "-")) not in known:
        hint = suggestion(key, known, f"choose from {units.listed(list(known), 12)}")
        raise UsageError(name or "''", f"is not {what}; {hint}")
    return key


def reproduce(
    name: str,
    *,
    only: str | Iterable[str] = (),
    full: bool = False,
    seed: int = 0,
    data: str | os.PathLike[str] | None = None,
    download: bool = False,
    on_progress: Callable[[int, int], object] = lambda done, total: None,
) -> Iterator[Result]:
    """Run one paper's experiments, and yield each table as it is finished.

    An experiment whose data is missing or unusable yields a bare `Result` with an `error`, and
    the rest go on. The others yield one `Reproduction` or more.

    Parameters
    ----------
    name, only
        A paper in `PAPERS` and, as a list or with commas between them, some of its experiments.
    full
        Whether to run at the paper's size, as far as time and memory allow.
    data, download
        The folder of public data, and whether to fetch into it what it lacks.

    Examples
    --------
    >>> (table,) = reproduce("kant", only="key-bit")
    >>> table.figures[0].condition, table.figures[0].versus_chance
    ('AES, fresh keys', 'overlaps')
    """
    paper = _known(name, PAPERS, "one of the papers")
    typed = ",".join([only] if isinstance(only, str) else only).split(",")
    chosen = [_known(each, PAPERS[paper], f"an experiment of {paper}") for each in typed if each]
    if seed < 0:
        raise UsageError("--seed", "must not be negative")

    from bitsleuth.reproduce.datasets import DataFolder
    from bitsleuth.reproduce.run import Run

    folder = DataFolder(None if data is None else Path(data), download)
    usual = [each for each in PAPERS[paper] if full or each not in ONLY_IN_FULL]
    return _tables(paper, dict.fromkeys(chosen or usual), Run(full, seed, folder, on_progress))


def _tables(paper: str, experiments: Iterable[str], run: "Run") -> Iterator[Result]:
    for experiment in experiments:
        module, function, *arguments = PAPERS[paper][experiment]
        perform = getattr(importlib.import_module(f"{__package__}.{module}"), function)
        try:
            for sheet in perform(run, *arguments):
                yield Reproduction(
                    input=f"{paper} {experiment}",
                    paper=paper,
                    experiment=experiment,
                    title=sheet.title,
                    procedure=sheet.procedure,
                    size="full" if run.is_full else "quick",
                    seed=run.seed,
                    unit=sheet.unit,
                    chance=sheet.chance,
                    figures=sheet.figures(),
                    notes=list(sheet.notes),
                )
        except BitsleuthError as error:
            yield Result(input=f"{paper} {experiment}", error=f"not run: {error}")
        except MemoryError:
            yield Result(input=f"{paper} {experiment}", error="ran out of memory; lower --jobs")
