"""The `bitsleuth` command."""

import importlib
import io
import sys
from typing import NoReturn

import click

from bitsleuth import __version__
from bitsleuth.core.errors import BitsleuthError
from bitsleuth.render.console import print_error

EXIT_DONE = 0
EXIT_FOUND = 1
EXIT_BAD_INPUT = 2
# What a shell reports for a program that Ctrl-C ended.
_EXIT_INTERRUPTED = 130

# Each is a module here with a `command`, imported only when it runs.
COMMANDS = ("audit", "flows", "identify", "lab", "liquid", "scan")


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"{__name__}.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> object:
        # click would exit with 1, which here means that something was found.
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            return EXIT_DONE


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="bitsleuth")
def _group() -> None:
    """Say what made opaque bytes, with evidence and a measured error rate."""


def main() -> NoReturn:
    """Run the command line, turning every expected failure into one line and exit 2."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        sys.exit(_group.main(prog_name="bitsleuth", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
    except click.ClickException as error:
        print_error(f"{error.format_message().rstrip('.')}; see --help")
    except BitsleuthError as error:
        print_error(str(error))
    except click.Abort:
        sys.exit(_EXIT_INTERRUPTED)
    sys.exit(EXIT_BAD_INPUT)
