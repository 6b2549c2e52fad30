"""What the page sent with a job."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from bitsleuth.core.errors import UsageError


class Form:
    """Typed fields, and uploads under paths that the server chose. A blank field is None.

    Attributes
    ----------
    names
        What the user calls each upload, by its path.
    """

    def __init__(self, fields: Mapping[str, str], files: Sequence[Mapping[str, str]]) -> None:
        self._fields, self._files = fields, files
        self.names = {each["path"]: each["name"] for each in files}

    def paths(self, slot: str, missing: str | None = None) -> list[str]:
        """Return the uploads in one slot. Given `missing`, a remedy, there must be some."""
        paths = [each["path"] for each in self._files if each["slot"] == slot]
        if missing and not paths:
            raise UsageError(slot, f"nothing was given; {missing}")
        return paths

    def text(self, name: str) -> str | None:
        """Return a field without the spaces around it."""
        return self._fields.get(name, "").strip() or None

    def choice(self, name: str, choices: Collection[str]) -> str | None:
        """Return a field that must be one of `choices`."""
        if (text := self.text(name)) is not None and text not in choices:
            raise UsageError(name, f"must be one of {', '.join(choices)}")
        return text

    def number(self, name: str, least: float, most: float) -> float | None:
        """Return a field that must be a number in a range."""
        if (text := self.text(name)) is None:
            return None
        try:
            number = float(text)
        except ValueError:
            number = math.nan
        if not least <= number <= most:
            raise UsageError(name, f"must be a number from {least:,} to {most:,}")
        return number

    def whole(self, name: str, least: int = 0, most: int = 2**32 - 1) -> int | None:
        """Return a field that must be a whole number in a range."""
        number = self.number(name, least, most)
        if number is not None and number % 1:
            raise UsageError(name, "must be a whole number")
        return None if number is None else int(number)


def given(**options: object) -> dict[str, Any]:
    """Return the options that were filled in, so that the rest take the library's defaults."""
    return {name: value for name, value in options.items() if value is not None}
