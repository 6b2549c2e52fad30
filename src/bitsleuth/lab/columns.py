"""Which of a table's columns is the label, which the key, and which are features."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from bitsleuth.core import units
from bitsleuth.core.arrays import Array
from bitsleuth.core.errors import InputError
from bitsleuth.readers.tables import Table, column_key

LABEL_NAMES = ("label", "class", "target", "category", "algorithm", "cipher", "family")
# A label only where nothing else is, since it is as often a coordinate.
LAST_LABEL_NAME = "y"

_LABEL = re.compile(rf"(true_)?({'|'.join(LABEL_NAMES)})(_?(id|code|number|index|encoded))?")
_KEY = re.compile(r"(key|group)(_?(id|code|number|no|index|name|hex))?")
_INDEX = re.compile(r"unnamed:_[\d.]+|(row|sample|file)?_?(id|index|idx)|timestamp")
_MAYBE_INDEX = re.compile(r"x|#|no|number|row|sample")
_OWNER = (
    r"(file|message|msg|cipher|ciphertext|ct|enc|encrypted|data|payload|sample|total|byte|n|num)"
)
_LENGTH = re.compile(rf"({_OWNER}_?)*(length|len|size|bytes)(_(of_|in_)?({_OWNER}|bytes))*")


def is_length(name: str) -> bool:
    """Say whether a column's name is that of a whole message's length."""
    return bool(_LENGTH.fullmatch(column_key(name)))


def follows_row_order(name: str, values: Array) -> bool:
    """Say whether a column is a count or a clock, which gives away the class of sorted rows."""
    steps, n_distinct = np.diff(values), len(np.unique(values))
    # A count may start again in each file, or for each class.
    is_count = np.mean(steps == 1) >= 0.9
    is_clock = (steps >= 0).all() and 4 * n_distinct > len(values)
    is_shuffled = n_distinct == len(values) and np.array_equal(values, values.round())
    return bool(is_count or is_clock or (is_shuffled and _MAYBE_INDEX.fullmatch(column_key(name))))


def _label_place(table: Table, taken: Collection[int | None]) -> int:
    texts = [at for at, is_numeric in enumerate(table.is_numeric) if not is_numeric]
    texts = [
        at for at in texts if at not in taken and not _KEY.fullmatch(column_key(table.names[at]))
    ]
    named = map(table.find, LABEL_NAMES)
    for place in (*named, *texts * (len(texts) == 1), table.find(LAST_LABEL_NAME)):
        if place is not None and place not in taken:
            return place
    cause = f"has no column of labels; name one with --label: {units.listed(table.names, 12)}"
    raise InputError(table.name, cause)


@dataclass(frozen=True)
class Roles:
    """The names of the columns for each purpose, and notes on the choices that were made."""

    label: str
    key: str | None
    features: list[str]
    notes: list[str]

    @classmethod
    def of(
        cls, table: Table, label: str | None, group: str | None, ignore: Sequence[str]
    ) -> "Roles":
        """Take the columns that the user named, and find the others by their names and cells."""
        taken = {table.place(name, "--ignore") for name in ignore}
        taken |= {table.place(group, "--group")} if group else set()
        named = table.place(label, "--label") if label else _label_place(table, taken)
        rest = {at: name for at, name in enumerate(table.names) if at not in {*taken, named}}
        notes = [f"the labels are column {table.names[named]!r}"] * (label is None)

        def matching(pattern: re.Pattern[str]) -> list[int]:
            return [at for at, name in rest.items() if pattern.fullmatch(column_key(name))]

        if group is None and (keys := matching(_KEY)):
            group = rest.pop(keys[0])
            notes.append(f"column {group!r} was taken for the key; confirm that with --group")
        for what, places in (
            ("labels or keys", matching(_LABEL) + matching(_KEY)),
            ("an index", [0] * table.lacks_first_name + matching(_INDEX)),
            ("text", [at for at in rest if not table.is_numeric[at]]),
        ):
            if dropped := [rest.pop(at) for at in places if at in rest]:
                notes.append(f"left out as {what}: column {units.listed(dropped)}")
        if not rest:
            raise InputError(table.name, "has no column of numbers to learn from")
        return cls(table.names[named], group, list(rest.values()), notes)
