"""`bitsleuth triage`. It imports its work only once it runs, so that the help stays quick."""

import json
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bitsleuth.cli import EXIT_BAD_INPUT, EXIT_DONE, EXIT_FOUND
from bitsleuth.cli.options import (
    ByteSize,
    check_outputs,
    given,
    html_option,
    jobs_option,
    json_option,
    reveal_option,
    scheduler_option,
)
from bitsleuth.cli.scan import signatures_option
from bitsleuth.core.limits import KIB, MAX_NEAR_BYTES
from bitsleuth.readers.files import STANDARD_INPUT, find_sources
from bitsleuth.render.console import print_error, print_output, progress_bar
from bitsleuth.render.terminal import to_lines

if TYPE_CHECKING:
    from bitsleuth.triage import Triage


@click.command("triage")
@click.argument("paths", nargs=-1, required=True)
@signatures_option()
@click.option(
    "--near",
    metavar="K",
    type=click.IntRange(0, MAX_NEAR_BYTES),
    help="Also find signatures with up to K changed bytes.  [default: 0]",
)
@click.option(
    "--flows-model", metavar="MODEL", help="Score connections with `flows train`'s model."
)
@click.option(
    "--false-alarms",
    metavar="RATE",
    type=click.FloatRange(1e-9, 0.02),
    help="Chance that any random stream or file is called obscured.  [default: 0.001]",
)
@click.option(
    "--max-suspects",
    metavar="N",
    type=click.IntRange(1),
    help="Most keyed or encoded streams to identify in a capture.  [default: 2000]",
)
@click.option(
    "--max-bytes",
    type=ByteSize(KIB, 1 << 40),
    help="Most to decrypt or unpack of one stream or file.  [default: 64M]",
)
@html_option
@reveal_option
@jobs_option
@scheduler_option
@json_option
def command(
    paths: tuple[str, ...],
    signatures: tuple[str, ...],
    near: int | None,
    flows_model: str | None,
    html: Path | None,
    reveal: bool,
    as_json: bool,
    **options: Any,
) -> int:
    """Scan, identify and score PATHS: captures, files, folders, or - for standard input.

    Ranks what it finds. Exit 1 means a finding above "low", and exit 2 that some input was not
    examined in full.
    """
    if reveal and not html:
        raise click.UsageError("--reveal needs --html")
    if near is not None and not signatures:
        raise click.UsageError("--near needs --signatures")
    if STANDARD_INPUT in signatures and STANDARD_INPUT in paths:
        raise click.UsageError("standard input cannot be both the signatures and what is examined")
    if html:
        inputs = find_sources([*paths, *signatures, *filter(None, [flows_model])])
        check_outputs([source.file for source in inputs], page=html)
    if flows_model is not None:
        from bitsleuth.flows import FlowModel

        options["flows_model"] = FlowModel.load(flows_model)
    if signatures:
        from bitsleuth.scan import Scanner

        options["scanner"] = Scanner.from_file(signatures, near)

    from bitsleuth.triage import triage

    with progress_bar("Examining", None) as bar:
        report = triage(paths, on_progress=lambda _, *work: bar.reach(*work), **given(options))
    # A reader that stops early must cost neither the page nor the exit code.
    with suppress(BrokenPipeError):
        _print(report, as_json)
    for fault in report.faults:
        print_error(f"{fault.input}: {fault.error}")
    if html:
        from bitsleuth.render.html import Page
        from bitsleuth.render.triage import page_layout

        Page("triage").add(report, page_layout(report, reveal=reveal)).save(html)
    if report.faults:
        return EXIT_BAD_INPUT
    return EXIT_FOUND if report.verdict == "found" else EXIT_DONE


def _print(report: "Triage", as_json: bool) -> None:
    from bitsleuth.render.triage import layout

    lines = map(json.dumps, report.records()) if as_json else to_lines(layout(report))
    print_output("\n".join(lines))
