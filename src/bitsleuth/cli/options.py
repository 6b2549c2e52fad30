"""Option types that commands share."""

import re

import click

from bitsleuth.core import units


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
