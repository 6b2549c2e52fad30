"""`bitsleuth liquid`. Each command imports its own work, so that the help stays quick."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from bitsleuth.cli import EXIT_DONE
from bitsleuth.cli.options import jobs_option, json_option
from bitsleuth.core import units
from bitsleuth.core.errors import UsageError
from bitsleuth.core.limits import MAX_NEAR_BYTES
from bitsleuth.core.output import check_output
from bitsleuth.readers.files import find_sources
from bitsleuth.render.console import Reporter, progress_bar
from bitsleuth.render.liquid import creation_layout, training_layout, trial_layout
from bitsleuth.scan.liquid.results import CreationResult, TrainingResult, TrialResult

if TYPE_CHECKING:
    from bitsleuth.scan import Scanner
    from bitsleuth.scan.liquid import LiquidEngine

_FILE = click.Path(path_type=Path)
_signatures_argument = click.argument("signatures", nargs=-1, required=True)
_output_option = click.option("-o", "--output", type=_FILE, required=True, help="Where to save.")
_seed_option = click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
_liquids_option = click.option(
    "--liquids", type=_FILE, help="What `liquid create` saved.  [default: 15 liquids of seed 0]"
)
_near_option = click.option(
    "--near",
    type=click.IntRange(0, MAX_NEAR_BYTES),
    metavar="K",
    help="Changed bytes to tolerate.  [default: 0, or as a saved set was trained]",
)


@click.group("liquid")
def command() -> None:
    """Create, train and test the spiking liquids of `scan --engine liquid`."""


@command.command()
@_output_option
@click.option("--count", default=15, show_default=True, help="How many liquids vote.")
@_seed_option
@json_option
def create(output: Path, count: int, seed: int, as_json: bool) -> int:
    """Draw the fixed weights of new liquids."""
    from bitsleuth.scan.liquid.steps import save_new_liquids

    check_output(output, [])
    result = save_new_liquids(output, count, seed)
    with progress_bar("Creating", None) as bar:
        Reporter(CreationResult, creation_layout, bar, as_json=as_json).report(result)
    return EXIT_DONE


def _trained(
    signatures: tuple[str, ...], near: int | None, liquids: Path | None
) -> tuple["Scanner", "LiquidEngine"]:
    from bitsleuth.scan import Scanner
    from bitsleuth.scan.liquid import Liquids

    chosen = Liquids.load(liquids) if liquids else None
    scanner = Scanner.from_file(signatures, near, "liquid", liquids=chosen)
    assert scanner.liquid_engine
    return scanner, scanner.liquid_engine


@command.command()
@_signatures_argument
@_output_option
@_near_option
@_liquids_option
@jobs_option
@json_option
def train(
    signatures: tuple[str, ...], output: Path, near: int | None, liquids: Path | None, as_json: bool
) -> int:
    """Train readouts for SIGNATURES, and save a set for `scan -s` and `liquid test`."""
    from bitsleuth.scan.liquid.steps import save_trained_set

    inputs = [source.file for source in find_sources(signatures)]
    check_output(output, [*inputs, *([str(liquids)] if liquids else [])])
    scanner, _ = _trained(signatures, near, liquids)
    result = save_trained_set(scanner, units.listed(signatures), output)
    with progress_bar("Training", None) as bar:
        Reporter(TrainingResult, training_layout, bar, as_json=as_json).report(result)
    return EXIT_DONE


@command.command()
@_signatures_argument
@click.option(
    "--stream",
    metavar="NUMBERS",
    help="Signatures from 1, and 0 for 400 random bits, such as '0*10 7 0 1-5'.  "
    "[default: up to 120 signatures among 0.4 Mb of random bits]",
)
@click.option(
    "--changed",
    type=click.IntRange(0),
    metavar="K",
    help="Bytes to change in each copy.  [default: as --near]",
)
@_near_option
@_liquids_option
@_seed_option
@jobs_option
@json_option
def test(
    signatures: tuple[str, ...],
    stream: str | None,
    changed: int | None,
    near: int | None,
    liquids: Path | None,
    seed: int,
    as_json: bool,
) -> int:
    """Count the misses and false alarms of each liquid, and of their vote.

    SIGNATURES is a set from `liquid train`, or signatures to train on now.
    """
    from bitsleuth.scan.liquid import Trial, parse_items
    from bitsleuth.scan.liquid.steps import pattern_items

    items = None if stream is None else parse_items(stream)
    scanner, engine = _trained(signatures, near, liquids)
    name = units.listed(signatures)
    if not len(engine.accepted):
        raise UsageError(name, "has no signature that liquids can represent; give longer strings")
    with progress_bar("Testing", len(engine.liquids)) as bar:
        trial = Trial(engine, items and pattern_items(scanner, items), changed, seed, bar.advance)
        Reporter(TrialResult, trial_layout, bar, as_json=as_json).report(trial.result(name))
    return EXIT_DONE
