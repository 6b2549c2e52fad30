"""What reading a log gives, whatever its layout."""

from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Self

import numpy as np

from bitsleuth.core.arrays import Array
from bitsleuth.readers.logs.arrow import ArrowArray, to_texts

# The value of a category or label whose cell is empty, or says that it is.
MISSING = "-"
CONNECTION_SCHEMA = "connection"


class Kind(StrEnum):
    """What a column is for."""

    NUMBER = "number"
    CATEGORY = "category"
    IDENTIFIER = "identifier"
    LABEL = "label"


@dataclass(frozen=True)
class Column:
    """One column of a log.

    Attributes
    ----------
    name
        The same in every log of the schema, whatever the case, spacing or order in the file.
    spelling
        What the file calls it. A column that was worked out from others has `name` here too.
    unit
        Such as "s" or "bytes", or empty.
    gives_away_label
        Whether the layout is known to leak the label here. Such a column is an identifier.
    """

    name: str
    spelling: str
    kind: Kind
    unit: str = ""
    gives_away_label: bool = False


@dataclass(frozen=True)
class Categories:
    """A value for each row, as places in `values`.

    The values are distinct, differ from batch to batch, and may include some that no row has.
    """

    codes: Array
    values: Sequence[str]

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Array | slice) -> "Categories":
        return Categories(self.codes[rows], self.values)

    def text(self) -> Array:
        """Return each row's value, in an array of objects."""
        return np.array(self.values, object)[self.codes]

    def renamed(self, rename: Callable[[str], str]) -> "Categories":
        """Return the rows under new values, merging those that come to be equal."""
        places: dict[str, int] = {}
        moves = [places.setdefault(rename(value), len(places)) for value in self.values]
        return Categories(np.array(moves, np.int32)[self.codes], list(places))


@dataclass(frozen=True)
class Texts:
    """From places in a batch to the text there. It is put off because few rows are ever shown.

    `raw` gives an Arrow array instead, whose items are neither trimmed nor decoded.
    """

    raw: Callable[[Array], ArrowArray]

    def __call__(self, places: Array) -> list[str]:
        return to_texts(self.raw(places)) if len(places) else []


@dataclass(frozen=True)
class BadRow:
    """A row that cannot be read. It keeps its number, and `line` is where it starts in the file."""

    row: int
    line: int
    cause: str


@dataclass(frozen=True)
class Batch:
    """Consecutive rows, with columns under their `Column.name`. It may hold only bad rows.

    Attributes
    ----------
    rows
        The number of each readable row, from 1. Headers, comments and empty lines have none.
    numbers
        float64: finite, perhaps negative, or NaN where missing or infinite.
    identifiers
        ``identifiers[name](places)`` is the text at those places in the batch.
    labels
        The classes, or None without a label column. An unlabelled row has `MISSING`.
    attacks
        The finer names behind the classes, such as "smurf", or the classes again.
    """

    rows: Array
    numbers: Mapping[str, Array]
    categories: Mapping[str, Categories]
    identifiers: Mapping[str, Texts]
    labels: Categories | None = None
    attacks: Categories | None = None
    bad_rows: Sequence[BadRow] = ()

    def __len__(self) -> int:
        return len(self.rows)


@dataclass
class Log:
    """An open log. Reading it to the end closes it, as does leaving a ``with`` block.

    Attributes
    ----------
    layout
        "kdd", "unsw-nb15", "cicflowmeter", "zeek", "suricata", "argus", "pcap" or "table".
    schema
        What a model must match: the layout, or "connection" for Zeek, Suricata, Argus and pcap.
    notes
        What was assumed or passed over. It is complete once the batches have been read.
    """

    name: str
    layout: str
    schema: str
    columns: Sequence[Column]
    notes: list[str]
    _batches: Generator[Batch, None, None] = field(repr=False)
    _release: Callable[[], object] = field(repr=False, default=lambda: None)

    @property
    def label(self) -> Column | None:
        """The column that the labels come from."""
        return next((column for column in self.columns if column.kind is Kind.LABEL), None)

    def batches(self) -> Iterator[Batch]:
        """Yield every row once, in order. InputError follows the last if the file is cut short."""
        with self:
            yield from self._batches

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._batches.close()
        self._release()
