"""`bitsleuth scan`. It imports the engines only once it runs, so that the help stays quick."""

import json
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from bitsleuth.cli import EXIT_BAD_INPUT, EXIT_DONE, EXIT_FOUND
from bitsleuth.cli.options import jobs_option, json_option, scheduler_option
from bitsleuth.core import units
from bitsleuth.core.errors import InputError, OutputError
from bitsleuth.core.limits import MAX_NEAR_BYTES
from bitsleuth.core.output import check_output
from bitsleuth.core.results import Result
from bitsleuth.readers.files import STANDARD_INPUT, Source, find_sources
from bitsleuth.render.console import print_aside, print_error, print_output, progress_bar
from bitsleuth.render.scan import Lines, reservations, set_summary
from bitsleuth.render.terminal import printable

if TYPE_CHECKING:
    from bitsleuth.scan import Scanner

signatures_option = partial(
    click.option,
    "-s",
    "--signatures",
    metavar="FILE",
    multiple=True,
    help="A ClamAV .ndb file, a list of strings, a folder of either, or a saved set. Repeatable.",
)


@click.command("scan")
@click.argument("paths", nargs=-1)
@signatures_option(required=True)
@click.option(
    "--near",
    metavar="K",
    type=click.IntRange(0, MAX_NEAR_BYTES),
    help="Also find copies with up to K changed bytes.  [default: 0]",
)
@click.option(
    "--engine",
    type=click.Choice(["exact", "liquid"], case_sensitive=False),
    help="The exact engine never misses.  [default: exact]",
)
@click.option("--no-confirm", is_flag=True, help="Report the liquids' alarms unchecked.")
@click.option("--gate", is_flag=True, help="Pass standard input on, and stop before any match.")
@click.option("--raw", is_flag=True, help="Scan captures as plain files, without reassembly.")
@click.option("--save", metavar="FILE", type=Path, help="Write the compiled set, for -s to open.")
@click.option("--list-skipped", is_flag=True, help="Name the signatures left out, and say why.")
@jobs_option
@scheduler_option
@json_option
def command(
    paths: tuple[str, ...],
    signatures: tuple[str, ...],
    near: int | None,
    engine: str | None,
    no_confirm: bool,
    gate: bool,
    raw: bool,
    save: Path | None,
    list_skipped: bool,
    as_json: bool,
) -> int:
    """Find signatures in PATHS: files, folders, captures, or - for standard input.

    Exit 1 means that one was found, and exit 2 that some input was not scanned in full.
    """
    if gate and paths not in ((), (STANDARD_INPUT,)):
        raise click.UsageError("--gate reads standard input, so takes no paths")
    if not (paths or gate or save or list_skipped):
        raise click.UsageError("give paths to scan, or - for standard input")
    if STANDARD_INPUT in signatures and (gate or STANDARD_INPUT in paths):
        raise click.UsageError("standard input cannot be both the signatures and what is scanned")
    sources = find_sources(paths)
    if save:
        check_output(save, [each.file for each in (*sources, *find_sources(signatures))])
    from bitsleuth.scan import Scanner

    scanner = Scanner.from_file(signatures, near, engine, not no_confirm)
    if summary := set_summary(scanner):
        print_error(summary)
    if no_confirm and scanner.engine != "liquid":
        raise click.UsageError("--no-confirm needs --engine liquid")
    if list_skipped:
        _list_skipped(scanner, as_json, is_output=not (paths or gate))
    if not scanner.signatures and (paths or gate or save):
        raise InputError(units.listed(signatures), "has no signature that can be searched for")
    if save:
        scanner.save(save)
    return _gate(scanner, as_json) if gate else _scan(scanner, sources, raw, as_json)


def _list_skipped(scanner: "Scanner", as_json: bool, is_output: bool) -> None:
    for name, action, reason in reservations(scanner):
        record = {"signature": name, "action": action, "reason": reason}
        line = json.dumps(record) if as_json else printable(f"{name}: {action}: {reason}")
        if is_output:
            print_output(line)
        else:
            print_aside(line)


def _scan(scanner: "Scanner", sources: list[Source], raw: bool, as_json: bool) -> int:
    from bitsleuth.scan.spreading import scan_anywhere

    lines, code = Lines(scanner.names, as_json), EXIT_DONE
    is_terminal = sys.stdout is not None and sys.stdout.isatty()
    with progress_bar("Scanning", sum(each.size_bytes or 0 for each in sources) or None) as bar:
        try:
            for found in scan_anywhere(scanner, sources, raw, bar.advance):
                notes = found.capture.notes if found.capture else ()
                if is_terminal or notes or found.error:
                    bar.clear()
                for block in lines.of(found):
                    code = max(code, EXIT_FOUND)
                    print_output(block, end_line=False)
                for note in notes:
                    print_error(f"{found.input}: {note}")
                if found.error:
                    code = EXIT_BAD_INPUT
                    print_error(f"{found.input}: {found.error}")
                    if as_json:
                        print_output(
                            json.dumps(Result(input=found.input, error=found.error).to_dict())
                        )
        except BrokenPipeError:
            # Only a match or an error is ever printed, so the code already says which.
            pass
    return code


def _gate(scanner: "Scanner", as_json: bool) -> int:
    from bitsleuth.scan.files import Findings
    from bitsleuth.scan.gate import gate

    def write(data: bytearray) -> None:
        try:
            print_output(data, end_line=False)
        except BrokenPipeError as error:
            raise OutputError("standard output", "was closed before the input ended") from error

    if sys.stdout is None:
        raise OutputError("standard output", "is closed, so nothing can pass the gate")
    with Source(STANDARD_INPUT).open() as stream:
        matches, n_released = gate(scanner, stream, write)
    for block in Lines(scanner.names, as_json).of(Findings(STANDARD_INPUT, matches)):
        print_aside(block, end_line=False)
    if matches:
        print_error(f"the gate closed after {units.count(n_released, 'byte')}")
    return EXIT_FOUND if matches else EXIT_DONE
