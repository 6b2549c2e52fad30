"""A signature, whichever format it was written in."""

from typing import NamedTuple

from bitsleuth.scan.elements import Element, Gap, extent, fixed_bytes, sight
from bitsleuth.scan.targets import ANY, TARGETS


class Offset(NamedTuple):
    """A match starts from `distance` to `distance + shift` bytes after `base`.

    Attributes
    ----------
    base
        "start", "end", "entry", "section" (its first byte) or "inside" (any byte of the section).
    section
        Its number from 0, or -1 for the last.
    """

    base: str
    distance: int
    shift: int = 0
    section: int = 0


class Signature(NamedTuple):
    """What to look for.

    Attributes
    ----------
    line
        The text from which `parse_line` gives this signature back, but for a sheet's name.
    literal
        The bytes, if it is plain bytes at any offset of any file. Otherwise None, and `body`,
        `target` and `offset` describe it.
    caseless
        Whether the ASCII letters of `literal` match in either case.
    """

    name: str
    line: str
    literal: bytes | None
    caseless: bool = False
    body: tuple[Element, ...] = ()
    target: int = ANY
    offset: Offset | None = None

    @classmethod
    def of(
        cls,
        name: str,
        line: str,
        body: list[Element],
        target: int = ANY,
        offset: Offset | None = None,
    ) -> "Signature":
        """Return the signature with this body, as a literal if it is one."""
        if target == ANY and offset is None and all(pieces := list(map(fixed_bytes, body))):
            return cls(name, line, b"".join(pieces))
        return cls(name, line, None, False, tuple(body), target, offset)

    @property
    def max_bytes(self) -> int | None:
        """The length of its longest match, or None if there is no bound."""
        if self.literal is not None:
            return len(self.literal)
        if any(isinstance(element, Gap) and element.high is None for element in self.body):
            return None
        return extent(self.body)[1]

    @property
    def wait_bytes(self) -> int | None:
        """How many bytes after a match may pass before it is known, or None if there is no bound.

        The headers that place an entry point or a section may lie anywhere in a file.
        """
        if self.literal is not None:
            return 0
        waits = [sight(self.body, is_ahead=True)]
        if self.target != ANY:
            waits.append(TARGETS[self.target].head_bytes)
        if self.offset and self.offset.base == "end":
            waits.append(-self.offset.distance)
        elif self.offset and self.offset.base != "start":
            return None
        return max(waits)


class LeftOut(NamedTuple):
    """A signature that is not searched for, and why."""

    name: str
    reason: str
