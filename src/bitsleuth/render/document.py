"""The blocks that a result is laid out in, before any medium is chosen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from bitsleuth.core.arrays import Array

# The value that stands where a secret was.
MASK = "masked; --reveal shows it"


class Swatch(NamedTuple):
    """How one category looks. The symbol stands in where there is no colour."""

    rgb: tuple[int, int, int]
    symbol: str


class Verbatim(str):
    """A value that is data rather than prose, such as a key or a line of plaintext."""

    __slots__ = ()


@dataclass(frozen=True)
class Heading:
    """What was examined, and the answer."""

    subject: str
    answer: str
    swatch: Swatch
    aside: str = ""


@dataclass(frozen=True)
class Fields:
    """Named values. A name may have several, one to a line."""

    rows: Sequence[tuple[str, Sequence[str]]]


@dataclass(frozen=True)
class Table:
    """Rows under a header; the first `n_numeric` columns align right."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    n_numeric: int


@dataclass(frozen=True)
class Strip:
    """Consecutive spans from offset 0, as (end, category)."""

    title: str
    spans: Sequence[tuple[int, str]]
    swatches: Mapping[str, Swatch]


@dataclass(frozen=True)
class Intervals:
    """Named shares as (name, value, low, high), and the share that chance gives."""

    title: str
    rows: Sequence[tuple[str, float, float, float]]
    chance: float


@dataclass(frozen=True)
class Confusion:
    """How often each true class, in rows, got each name."""

    title: str
    truths: Sequence[str]
    names: Sequence[str]
    counts: Sequence[Sequence[int]]


@dataclass(frozen=True)
class HitMap:
    """The samples of each class on a grid of units, in shape (rows, columns, classes)."""

    title: str
    classes: Sequence[str]
    hits: Array


@dataclass(frozen=True)
class SignedMap:
    """A matrix of values in standard deviations, on either side of 0."""

    title: str
    sigmas: Array


@dataclass(frozen=True)
class Curves:
    """Named levels of evidence against the bytes used, and the level that is proof."""

    title: str
    bytes_used: Sequence[int]
    levels: Mapping[str, Sequence[float]]
    threshold: float


@dataclass(frozen=True)
class Picture:
    """A finished drawing. The title stands in for it where it cannot be seen."""

    title: str
    svg: bytes


Block = Heading | Fields | Table | Strip
# These are only ever drawn.
Chart = Intervals | Confusion | HitMap | SignedMap | Curves
