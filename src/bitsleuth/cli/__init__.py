"""The `bitsleuth` command."""

import importlib
import io
import signal
import sys
from typing import NoReturn

import click

from bitsleuth import __version__
from bitsleuth.core import notices
from bitsleuth.core.errors import BitsleuthError, describe_os_error
from bitsleuth.render.console import discard, print_aside, print_error

EXIT_DONE = 0
EXIT_FOUND = 1
EXIT_BAD_INPUT = 2
# What a shell reports for a program that Ctrl-C ended.
_EXIT_INTERRUPTED = 130
_RETRY_SECONDS = 0.2

# Each is a module here with a `command`, imported only when it runs.
COMMANDS = ("audit", "flows", "identify", "lab", "liquid", "reproduce", "scan", "triage", "ui")
_GATES = ("audit", "flows", "scan", "triage")


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"{__name__}.{cmd_name}").command
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except BrokenPipeError:  # From --help or --version.
            discard(sys.stdout)
            ctx.exit(EXIT_DONE)

    def invoke(self, ctx: click.Context) -> object:
        # click would exit with 1, which here means that something was found. A gate that was
        # cut short has not examined its input, so must not pass it either.
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            discard(sys.stdout)
            return EXIT_BAD_INPUT if ctx.invoked_subcommand in _GATES else EXIT_DONE


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="bitsleuth")
def _group() -> None:
    """Say what made opaque bytes, with evidence and a measured error rate."""


class _LostInterrupt:
    """Python drops a Ctrl-C that lands in a callback from C, as it can while Numba compiles."""

    def __init__(self) -> None:
        self.has_happened = False
        self._usual_hook, sys.unraisablehook = sys.unraisablehook, self._hook

    def _hook(self, lost: "sys.UnraisableHookArgs") -> None:
        if lost.exc_type is not KeyboardInterrupt:
            self._usual_hook(lost)
            return
        import _thread
        import threading

        self.has_happened = True
        # Raised again from here, it would be dropped again.
        timer = threading.Timer(_RETRY_SECONDS, _thread.interrupt_main)
        timer.daemon = True
        timer.start()


def main() -> NoReturn:
    """Run the command line, turning every expected failure into one line and exit 2."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    notices.listen(print_error)
    interrupt = _LostInterrupt()
    try:
        sys.exit(_group.main(prog_name="bitsleuth", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        print_aside(error.format_message())
    except click.ClickException as error:
        print_error(f"{error.format_message().rstrip('.')}; see --help")
    except BitsleuthError as error:
        print_error(str(error))
    except (click.Abort, KeyboardInterrupt):
        sys.exit(_EXIT_INTERRUPTED)
    except MemoryError:
        print_error("out of memory; give a smaller input, or allow more")
    except OSError as error:
        print_error(f"{error.filename or 'cannot go on'}: {describe_os_error(error)}")
        discard(sys.stdout)
    except Exception:  # Python would exit with 1, as if something had been found.
        if interrupt.has_happened:
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            sys.exit(_EXIT_INTERRUPTED)
        import traceback

        print_aside(traceback.format_exc(), end_line=False)
    sys.exit(EXIT_BAD_INPUT)
