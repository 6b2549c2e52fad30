"""What a format module declares, and what it returns."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, TypeVar

Content = TypeVar("Content", bytes, str)


@dataclass(frozen=True)
class Recognition:
    """A format whose structure was validated.

    Attributes
    ----------
    summary
        One sentence on what was checked.
    details
        What the header states, such as `cipher` and `kdf`.
    ciphertext_start
        Where bare ciphertext begins, if the header leaves its mode unstated.
    """

    family: Literal["container", "file", "plain"]
    label: str
    summary: str
    details: Mapping[str, Any] = field(default_factory=dict)
    ciphertext_start: int | None = None


@dataclass(frozen=True)
class Format(Generic[Content]):
    """A registry entry.

    `read` returns None for other content. It may also raise IndexError, KeyError, ValueError
    or struct.error on running into a short or malformed header, which means the same.
    """

    labels: tuple[str, ...]
    read: Callable[[Content], Recognition | None]


def container(label: str, summary: str, **details: Any) -> Recognition:
    """Return an encrypted container's recognition, without the details that are None."""
    stated = {name: value for name, value in details.items() if value is not None}
    return Recognition("container", label, summary, stated)
