"""What every file format gives to the layouts: named columns, in blocks of rows."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from bitsleuth.core.arrays import Array
from bitsleuth.readers.logs.arrow import ArrowArray
from bitsleuth.readers.logs.fields import respaced
from bitsleuth.readers.logs.log import Kind
from bitsleuth.readers.numbers import NumberStyle
from bitsleuth.readers.tables import column_key

SAMPLE_ROWS = 500
MAX_COLUMNS = 10_000

# A line number, and why the row there cannot be read.
Fault = tuple[int, str]


@dataclass(frozen=True)
class Block:
    """Rows that split into cells, with the line of each, and the lines that did not."""

    lines: Array
    columns: Mapping[str, ArrowArray]
    faults: Sequence[Fault] = ()


@dataclass(frozen=True)
class Records:
    """A file's columns, under keys that ignore case and spacing.

    Attributes
    ----------
    names
        The file's own name for each key. Without a header, both are the column's number from 1.
    samples
        The first values of each column, other than the missing.
    blocks
        Reads the given columns. A kind is only a hint at the type of array to give.
    declared
        The kinds that the file itself states.
    is_sparse
        Whether a row leaves out what it has no value for, so that `names` may lack some columns.
    """

    names: Mapping[str, str]
    samples: Mapping[str, Sequence[str]]
    blocks: Callable[[Mapping[str, Kind]], Iterator[Block]]
    has_header: bool = True
    style: NumberStyle = field(default_factory=lambda: NumberStyle("."))
    declared: Mapping[str, Kind] = field(default_factory=dict)
    is_sparse: bool = False


def keys_of(names: Sequence[str]) -> list[str]:
    """Return a distinct key for each name. A second 'x' gets the key of pandas's 'x.1'."""
    keys: dict[str, None] = {}
    repeats: Counter[str] = Counter()
    for at, name in enumerate(names):
        key = first = column_key(name.replace(".", " ").strip("\ufeff")) or f"({at + 1})"
        while key in keys:
            repeats[first] += 1
            key = f"{first}_{repeats[first]}"
        keys[key] = None
    return respaced(list(keys)) if len(keys) > 1 else list(keys)


def key_of(name: str) -> str:
    """Return the key of one name: 'id_orig_h' for 'ID.orig_h'."""
    return keys_of([name])[0]
