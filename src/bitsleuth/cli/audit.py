"""`bitsleuth audit`. Each command imports its own work, so that the help stays quick."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click

from bitsleuth.audit.result import GAMES, Audit
from bitsleuth.cli import EXIT_BAD_INPUT, EXIT_DONE, EXIT_FOUND, nist
from bitsleuth.cli.options import (
    ByteSize,
    PlotPath,
    check_outputs,
    given,
    html_option,
    jobs_option,
    json_option,
    scheduler_option,
)
from bitsleuth.core.limits import MAX_RECORD_BYTES
from bitsleuth.readers.bitstreams import FORMATS
from bitsleuth.readers.files import find_sources
from bitsleuth.render.audit import charts, layout
from bitsleuth.render.console import Reporter, output_to_errors, progress_bar
from bitsleuth.render.html import Page

Command = TypeVar("Command", bound=Callable[..., Any])

_EXIT_CODES = {"leak": EXIT_FOUND, "no-leak-found": EXIT_DONE, "insufficient-data": EXIT_BAD_INPUT}


class _Hex(click.ParamType):  # type: ignore[type-arg]  # Generic only in later click.
    name = "hex"

    def convert(
        self, value: str, param: click.Parameter | None, ctx: click.Context | None
    ) -> bytes:
        try:
            return bytes.fromhex(value.lower().removeprefix("0x"))
        except ValueError:
            self.fail(f"{value!r} is not whole bytes in hex", param, ctx)


def _shared_options(function: Command) -> Command:
    for option in (
        jobs_option,
        json_option,
        html_option,
        click.option("--plot", type=PlotPath(), help="Draw the bias map and the evidence curve."),
        click.option("--seed", type=int, help="For the games and the learners.  [default: 0]"),
        click.option("--alpha", type=float, help="Chance of a false alarm.  [default: 0.01]"),
    ):
        function = option(function)
    return function


def _file_options(function: Command) -> Command:
    for option in (
        click.option("--format", type=click.Choice(FORMATS), help="How the bits are written."),
        click.option(
            "--record-bytes", type=ByteSize(1, MAX_RECORD_BYTES), help="Each record's length."
        ),
    ):
        function = option(function)
    return function


def _report(
    run: Callable[..., Audit],
    inputs: Sequence[str],
    plot: Path | None,
    html: Path | None,
    as_json: bool,
    **options: Any,
) -> int:
    if plot or html:
        check_outputs([source.file for source in find_sources(inputs)], plot=plot, page=html)
    with progress_bar("Auditing", None) as bar:
        # What an oracle prints must not end up among the results.
        with output_to_errors():
            result = run(*inputs, on_progress=lambda done: bar.reach(done, None), **given(options))
        Reporter(Audit, layout, bar, as_json=as_json).report(result)
    if html:
        Page("audit").add(result, [*layout(result), *charts(result)]).save(html)
    if plot and result.curve:
        from bitsleuth.render.plots import save_charts

        save_charts(list(charts(result)), plot)
    return _EXIT_CODES[result.verdict]


@click.group("audit")
def command() -> None:
    """Find and locate leaks in a cipher or generator. Exit 1 means that one was found."""


command.add_command(nist.command)


@command.command()
@click.argument("file")
@_file_options
@click.option(
    "--max-bytes",
    type=ByteSize(1, 1 << 50),
    help="Most to read.  [default: all of a file, 32M of a pipe]",
)
@_shared_options
def stream(file: str, **options: Any) -> int:
    """Test FILE (raw, hex or ASCII bits; - for standard input) against true randomness."""
    from bitsleuth.audit.streams import audit_stream

    return _report(audit_stream, [file], **options)


@command.command()
@click.argument("first")
@click.argument("second")
@_file_options
@_shared_options
def compare(first: str, second: str, **options: Any) -> int:
    """Test whether two sets of ciphertexts can be told apart.

    Each is a .npy array, a folder of files, lines of hex or bits, or raw records.
    """
    from bitsleuth.audit.sets import audit_compare

    return _report(audit_compare, [first, second], **options)


@command.command()
@click.argument("function", metavar="[MODULE:FUNCTION]", required=False)
@click.option("--command", metavar="LINE", help="A program that encrypts its standard input.")
@click.option(
    "--target", metavar="NAME", help="A built-in cipher or generator; see `audit targets`."
)
@click.option(
    "--game",
    type=click.Choice(GAMES),
    help="What is to be told apart.  [default: plaintexts, or the target's own]",
)
@click.option("--plaintexts", nargs=2, type=_Hex(), help="The two.  [default: zeros, random bytes]")
@click.option("--difference", type=_Hex(), help="The XOR of two plaintexts.  [default: one bit]")
@click.option("--key-bit", type=int, help="The key bit to predict.  [default: 0]")
@click.option("--plaintext-bytes", type=int, help="[default: 77, or 16 for a difference]")
@click.option("--key-bytes", type=int, help="For an oracle that takes a key.  [default: 16]")
@click.option("--rounds", type=int, help="For a built-in cipher.  [default: all]")
@click.option("-n", "--dimension", type=int, help="GSW's n.  [default: 6]")
@click.option("--max-samples", type=int, help="Most ciphertexts.  [default: 20000 of a function]")
@click.option("--max-seconds", type=float, help="Most time to spend.  [default: 60]")
@click.option("--timeout", type=float, help="Seconds that one answer may take.  [default: 10]")
@scheduler_option
@_shared_options
def oracle(**options: Any) -> int:
    """Play a game against a Python function, a command or a built-in target.

    The function takes a plaintext, a key and a plaintext, or nothing if it is a generator, and
    returns bytes or a NumPy array. It is imported and run.
    """
    from bitsleuth.audit.oracle import audit_oracle

    return _report(audit_oracle, [], **options)


@command.command()
@json_option
def targets(as_json: bool) -> int:
    """List the names that --target takes."""
    from bitsleuth.audit.result import Targets
    from bitsleuth.audit.targets import TARGETS
    from bitsleuth.render.audit import targets_layout

    with progress_bar("Listing", None) as bar:
        Reporter(Targets, targets_layout, bar, as_json=as_json).report(
            Targets(input="audit", targets=TARGETS)
        )
    return EXIT_DONE
