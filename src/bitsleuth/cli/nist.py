"""`bitsleuth audit nist`."""

from pathlib import Path
from typing import Any

import click

from bitsleuth.cli import EXIT_BAD_INPUT, EXIT_DONE, EXIT_FOUND
from bitsleuth.cli.options import (
    ByteSize,
    check_outputs,
    html_option,
    jobs_option,
    json_option,
    scheduler_option,
)
from bitsleuth.core.errors import InputError
from bitsleuth.core.results import Result
from bitsleuth.readers.bitstreams import FORMATS
from bitsleuth.readers.files import find_sources
from bitsleuth.render.console import Reporter, progress_bar
from bitsleuth.render.html import Page


@click.command("nist")
@click.argument("file")
@click.option(
    "--format",
    type=click.Choice(FORMATS),
    default="auto",
    show_default=True,
    help="How the bits are saved.",
)
@click.option(
    "--sequence-bits",
    type=int,
    metavar="N",
    help="Length of each sequence.  [default: 1000000, or all of an input under twice that]",
)
@click.option("--alpha", default=0.01, show_default=True, help="Chance of a false alarm.")
@click.option(
    "--max-bytes",
    type=ByteSize(1, 1 << 50),
    help="Most to test.  [default: all of a file, 16M of a pipe or device]",
)
@jobs_option
@scheduler_option
@json_option
@html_option
def command(file: str, as_json: bool, html: Path | None, **options: Any) -> int:
    """Run the 15 tests of NIST SP 800-22 on FILE, or on standard input for -.

    Exits with 1 for a leak, 0 if none was found, and 2 if there is too little data.
    """
    from bitsleuth.audit.nist import NistResult, audit_nist
    from bitsleuth.render.nist import nist_layout

    if html:
        check_outputs([source.file for source in find_sources([file])], page=html)
    with progress_bar("Testing", None) as bar:
        result: Result
        try:
            result = audit_nist(file, on_progress=bar.advance, **options)
        except InputError as error:
            result = Result.from_error(error)
        Reporter(NistResult, nist_layout, bar, as_json=as_json).report(result)
    if html:
        blocks = nist_layout(result) if isinstance(result, NistResult) else ()
        Page("audit nist").add(result, blocks).save(html)
    if result.error:
        return EXIT_BAD_INPUT
    return EXIT_FOUND if isinstance(result, NistResult) and result.findings else EXIT_DONE
