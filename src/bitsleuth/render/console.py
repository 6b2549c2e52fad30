"""Where a command's results, errors and progress go."""

import json
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import TYPE_CHECKING, Generic, TextIO, TypeVar

import click

from bitsleuth.core.errors import OutputError, describe_os_error
from bitsleuth.core.results import Result
from bitsleuth.render.document import Block
from bitsleuth.render.terminal import printable, to_lines

if TYPE_CHECKING:
    from rich.progress import Progress

Answer = TypeVar("Answer", bound=Result)

_PROGRESS_DELAY_SECONDS = 0.5


def print_error(message: str) -> None:
    """Write one line to standard error."""
    print_aside(f"bitsleuth: {printable(message)}")


def print_aside(text: str | bytes, end_line: bool = True) -> None:
    """Write to standard error. If that fails, the exit code is all that is left, so go on."""
    try:
        click.echo(text, nl=end_line, err=True)
    except OSError:
        discard(sys.stderr)


def discard(stream: TextIO) -> None:
    """Drop what a failed stream holds, since Python would fail again on flushing it at exit."""
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())


def print_output(text: str | bytes | bytearray, end_line: bool = True) -> None:
    """Write to standard output at once, raising OutputError if that fails but for a closed pipe."""
    try:
        click.echo(text, nl=end_line, color=False if os.environ.get("NO_COLOR") else None)
    except OSError as error:
        discard(sys.stdout)
        if isinstance(error, BrokenPipeError):
            raise
        raise OutputError("standard output", describe_os_error(error)) from error


@contextmanager
def output_to_errors() -> Iterator[None]:
    """Send standard output to standard error for a while, that of C code and children too."""
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(saved, 1)
        os.close(saved)


class ProgressBar:
    """A bar on standard error that appears only on a terminal, and only once work is slow."""

    def __init__(self, description: str, total: int | None) -> None:
        self._description, self._total, self._done = description, total, 0
        self._is_wanted = sys.stderr is not None and sys.stderr.isatty()
        self._quiet_until = time.monotonic() + _PROGRESS_DELAY_SECONDS
        self._bar: Progress | None = None

    def advance(self, amount: int) -> None:
        """Count finished work."""
        self._done += amount
        if self._bar:
            self._bar.update(self._bar.task_ids[0], completed=self._done, total=self._total)
        elif self._is_wanted and time.monotonic() > self._quiet_until:
            from rich.console import Console
            from rich.progress import Progress

            console = Console(stderr=True)
            self._bar = Progress(
                console=console, transient=True, redirect_stdout=False, redirect_stderr=False
            )
            self._bar.add_task(self._description, total=self._total, completed=self._done)
            self._bar.start()

    def reach(self, done: int, total: int | None) -> None:
        """Show work whose size is known only once it runs, or that comes in several stages."""
        self._total = total
        self.advance(done - self._done)

    def clear(self) -> None:
        """Take the bar off the screen until the work has been silent for a while again."""
        if self._bar:
            self._bar.stop()
        self._bar = None
        self._quiet_until = time.monotonic() + _PROGRESS_DELAY_SECONDS


@contextmanager
def progress_bar(description: str, total: int | None) -> Iterator[ProgressBar]:
    """Yield a bar that is cleared however the block ends."""
    bar = ProgressBar(description, total)
    try:
        yield bar
    finally:
        bar.clear()


class Reporter(Generic[Answer]):
    """Prints results as text or JSON lines, and notes whether any carried an error.

    Parameters
    ----------
    answer_type, layout
        The command's own result class, and how to lay one out. Any other result is a bare error.

    Attributes
    ----------
    is_unread
        Whether the output's pipe has closed. That costs neither files nor the exit code, but a
        command with nothing else to write may stop.
    """

    def __init__(
        self,
        answer_type: type[Answer],
        layout: Callable[[Answer], Iterable[Block]],
        bar: ProgressBar,
        *,
        as_json: bool,
    ) -> None:
        self._answer_type, self._layout, self._bar, self._as_json = (
            answer_type,
            layout,
            bar,
            as_json,
        )
        self._is_terminal = sys.stdout is not None and sys.stdout.isatty()
        self.has_errors = self.is_unread = False

    def report(self, result: Result) -> None:
        """Print one result, and its error on standard error."""
        if self._is_terminal or result.error:
            self._bar.clear()
        try:
            if self._as_json:
                print_output(json.dumps(result.to_dict()))
            elif isinstance(result, self._answer_type):
                print_output("\n".join(to_lines(self._layout(result))))
        except BrokenPipeError:
            self.is_unread = True
        if result.error:
            self.has_errors = True
            print_error(f"{result.location}: {result.error}")
