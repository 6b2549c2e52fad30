"""What a layout is: its columns, its labels, and a way from cells to a batch."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from bitsleuth.core import units
from bitsleuth.core.errors import InputError
from bitsleuth.readers.logs.cells import Cells
from bitsleuth.readers.logs.log import MISSING, Batch, Categories, Column, Kind
from bitsleuth.readers.logs.records import Records, key_of


@dataclass(frozen=True)
class Request:
    """What the caller of `open_log` asked for, and where to tell it what was assumed."""

    name: str
    label: str | None
    kinds: Mapping[str, Kind] | None
    notes: list[str]

    def label_key(
        self, records: Records, usual: str | None, keys: Mapping[str, str] | None = None
    ) -> str | None:
        """Return the key of the labels. `keys` leads there from the layout's own names."""
        keys = {**{key: key for key in records.names}, **(keys or {})}
        if self.label is None:
            own = [name for name, kind in (self.kinds or {}).items() if kind is Kind.LABEL]
            return keys.get(own[0], usual) if own else usual
        if key_of(self.label) not in keys:
            found = units.listed(list(records.names.values()), 12)
            cause = f"has no column {self.label!r} for the labels; it has {found}"
            raise InputError(self.name, cause)
        return keys[key_of(self.label)]


@dataclass(frozen=True)
class Labels:
    """Where the classes and the finer names of attacks are, and how each is tidied."""

    key: str
    class_of: Callable[[str], str] = str
    attack_key: str | None = None
    attack_of: Callable[[str], str] = str

    @property
    def wanted(self) -> dict[str, Kind]:
        """The columns to read."""
        return dict.fromkeys([self.key, self.attack_key or self.key], Kind.LABEL)

    def added(self, batch: Batch, cells: Cells) -> Batch:
        """Return the batch with its labels."""
        found = cells.categories(self.key)
        attacks = found.renamed(self.attack_of)
        if self.attack_key:
            finer = cells.categories(self.attack_key).renamed(self.attack_of)
            is_unnamed = finer.codes == [*finer.values, MISSING].index(MISSING)
            codes = finer.codes.copy()
            codes[is_unnamed] = attacks.codes[is_unnamed] + len(finer.values)
            attacks = Categories(codes, [*finer.values, *attacks.values]).renamed(str)
        return replace(batch, labels=found.renamed(self.class_of), attacks=attacks)


@dataclass(frozen=True)
class Layout:
    """A file, understood.

    Attributes
    ----------
    names
        What messages call the column under each key.
    wanted
        The keys of the columns that `batch` reads.
    last_notes
        What there is to say once every batch has been made.
    """

    name: str
    schema: str
    columns: Sequence[Column]
    names: Mapping[str, str]
    wanted: Mapping[str, Kind]
    batch: Callable[[Cells], Batch]
    labels: Labels | None
    last_notes: Callable[[], list[str]] = list
