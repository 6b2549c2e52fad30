"""News of a long wait, which the library has no means to print itself."""

from collections.abc import Callable

_listeners: list[Callable[[str], object]] = []
_said: set[str] = set()


def listen(listener: Callable[[str], object]) -> None:
    """Have `listener` called with each notice."""
    _listeners.append(listener)


def announce(notice: str) -> None:
    """Give `notice` to the listeners, unless they have had it."""
    if notice not in _said:
        _said.add(notice)
        for listener in _listeners:
            listener(notice)
