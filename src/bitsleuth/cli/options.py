"""Option types that commands share."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from bitsleuth.core import tasks, units
from bitsleuth.core.errors import OutputError
from bitsleuth.core.output import PLOT_SUFFIXES, check_output


def _use_cores(context: click.Context, option: click.Parameter, jobs: int | None) -> None:
    context.with_resource(tasks.on_processes())
    if jobs:
        # Threads take a while to import, and a quick command needs none.
        from bitsleuth.core.parallel import use_cores

        use_cores(jobs)


def _use_cluster(context: click.Context, option: click.Parameter, address: str | None) -> None:
    if address is not None:
        import logging

        # Dask logs a traceback for each fault that reaches the user as one line.
        logging.disable()
        context.with_resource(tasks.on_cluster(address))


json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")
html_option = click.option(
    "--html", metavar="OUT", type=Path, help="Also write the report as one self-contained page."
)
reveal_option = click.option(
    "--reveal", is_flag=True, help="Show recovered keys and plaintext in the page."
)
jobs_option = click.option(
    "--jobs",
    metavar="N",
    type=click.IntRange(1, 1024),
    expose_value=False,
    callback=_use_cores,
    help="How many cores to use.  [default: all]",
)
scheduler_option = click.option(
    "--scheduler",
    metavar="ADDRESS",
    expose_value=False,
    callback=_use_cluster,
    help="Run on a Dask cluster: tcp://127.0.0.1:PORT, or tls://HOST:PORT.",
)


def given(options: dict[str, Any]) -> dict[str, Any]:
    """Return the options that the user gave, so that the rest take the library's defaults."""
    return {name: value for name, value in options.items() if value is not None}


def check_outputs(inputs: Sequence[str | int], **outputs: Path | None) -> None:
    """Raise OutputError if an output cannot be made, is an input, or has another's name."""
    roles: dict[str, str] = {}
    for role, path in outputs.items():
        if path is None:
            continue
        if str(path) == "-" or os.path.isdir(path):
            raise OutputError(str(path), f"is not the name of a file, which the {role} needs")
        check_output(path, inputs)
        if (other := roles.setdefault(os.path.realpath(path), role)) != role:
            raise OutputError(str(path), f"is named for both the {other} and the {role}")


class PlotPath(click.ParamType):  # type: ignore[type-arg]  # Generic only in later click.
    """The name of a PNG or SVG file."""

    name = "file"

    def convert(
        self, value: str | Path, param: click.Parameter | None, ctx: click.Context | None
    ) -> Path:
        if Path(value).suffix.lower() not in PLOT_SUFFIXES:
            self.fail("needs a name that ends in .png or .svg", param, ctx)
        return Path(value)


class ByteSize(click.ParamType):  # type: ignore[type-arg]  # Generic only in later click.
    """A number of bytes, such as 4096, 64K or 2GiB. Units are powers of 1,024."""

    name = "size"

    def __init__(self, least: int, most: int) -> None:
        self._least, self._most = least, most

    def convert(
        self, value: str | int, param: click.Parameter | None, ctx: click.Context | None
    ) -> int:
        match = re.fullmatch(r"([0-9]{1,15}) *(?:([kmgt])i?)?b?", str(value).lower())
        if not match:
            self.fail(f"{value!r} is not a size such as 4096, 64K or 2G", param, ctx)
        size = int(match[1]) << 10 * " kmgt".index(match[2] or " ")
        if not self._least <= size <= self._most:
            self.fail(
                f"must be from {units.size(self._least)} to {units.size(self._most)}", param, ctx
            )
        return size
