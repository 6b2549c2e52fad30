"""The errors bitsleuth raises on purpose."""

from collections.abc import Iterable


class BitsleuthError(Exception):
    """Base of every expected failure.

    Parameters
    ----------
    source
        The input, output or model at fault, as the user named it.
    cause
        What is wrong and, where there is one, the remedy.
    """

    def __init__(self, source: str, cause: str) -> None:
        super().__init__(source, cause)
        self.source = source
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.source}: {self.cause}"


class InputError(BitsleuthError):
    """An input cannot be read."""


class LimitError(InputError):
    """An input is past one of the documented limits."""


class UsageError(BitsleuthError):
    """A name or setting that the user gave does not exist, or does not fit the data."""


class ModelError(BitsleuthError):
    """A model file is damaged, of the wrong kind, or from a later release."""


class OutputError(BitsleuthError):
    """An output cannot be written, or would destroy an input."""


def suggestion(name: str, known: Iterable[str], otherwise: str) -> str:
    """Return the remedy for an unknown name: the nearest known one, if any is near."""
    # identify loads this module, and never needs difflib.
    from difflib import get_close_matches

    close = get_close_matches(name, known, 1)
    return f"did you mean {close[0]}?" if close else otherwise


def describe_os_error(error: OSError) -> str:
    """Return the system's reason without its number and path."""
    reason = error.strerror or str(error)
    return reason[:1].lower() + reason[1:]
