"""Which of a table's columns is the label, which the key, and which are features."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from bitsleuth.core import units
from bitsleuth.core.arrays import Array
from bitsleuth.core.errors import InputError
from bitsleuth.readers.tables import Table, column_key

_SURE_LABEL_NAMES = ("label", "class", "target")
LABEL_NAMES = (*_SURE_LABEL_NAMES, "category", "algorithm", "cipher", "family")
# A label only as the last column, since it is as often a coordinate.
LAST_LABEL_NAME = "y"

_LABEL = re.compile(rf"(true_)?({'|'.join(LABEL_NAMES)})(_?(id|code|number|index|encoded))?")
_KEY = re.compile(r"(key|group)(_?(id|code|number|no|index|name|hex))?")
_SAVED_INDEX = re.compile(r"unnamed:_[\d.]+|timestamp")
_INDEX = re.compile(r"(row|sample|file)?_?(id|index|idx)")
_MAYBE_INDEX = re.compile(r"x|#|no|number|row|sample")
_CLOCK = re.compile("time|date|when|stamp|clock|epoch|created|^ts?$")
# Seconds since 1970 have been more than this since 1973.
_LEAST_EPOCH_SECONDS = 1e8
_OWNER = (
    r"(file|message|msg|cipher|ciphertext|ct|enc|encrypted|data|payload|sample|total|byte|n|num)"
)
_LENGTH = re.compile(
    rf"({_OWNER}_?)*(length|len|size|bytes)(_(of_|in_)?({_OWNER}|bytes|bits))*(?P<unit>_[km]i?b)?"
)


def _is_whole(values: Array) -> bool:
    return np.array_equal(values, values.round())


def is_length(name: str, values: Array) -> bool:
    """Say whether a column holds the length of a whole message."""
    found = _LENGTH.fullmatch(column_key(name))
    return bool(found and values.min() >= 0 and (found["unit"] or _is_whole(values)))


def follows_row_order(name: str, values: Array) -> bool:
    """Say whether a column is a count or a clock, which gives away the class of sorted rows."""
    key, steps, n_distinct = column_key(name), np.diff(values), len(np.unique(values))
    # A count may start again in each file, or for each class.
    if max(np.mean(steps == 1), np.mean(steps == -1)) >= 0.9:
        return True
    is_numbering = _is_whole(values) and n_distinct == len(values)
    if ((steps >= 0).all() or (steps <= 0).all()) and 4 * n_distinct > len(values):
        # A table may also be sorted by a true feature.
        is_even = steps.std() < abs(steps.mean()) / 2
        is_time = _CLOCK.search(key) or values.min() > _LEAST_EPOCH_SECONDS
        if is_numbering or is_even or is_time:
            return True
    return bool(
        (_INDEX.fullmatch(key) and _is_whole(values))
        or (is_numbering and _MAYBE_INDEX.fullmatch(key))
    )


def _label_place(table: Table, taken: Collection[int | None]) -> int:
    free = {at: column_key(name) for at, name in enumerate(table.names) if at not in taken}
    sure = [at for name in _SURE_LABEL_NAMES for at, key in free.items() if key == name]
    likely = [
        at
        for at, key in free.items()
        if key in LABEL_NAMES
        or (not table.is_numeric[at] and table.has_repeats[at] and not _KEY.fullmatch(key))
    ]
    last = [at for at in list(free)[-1:] if free[at] == LAST_LABEL_NAME]
    if len(places := sure[:1] or likely or last) == 1:
        return places[0]
    choices = units.listed([table.names[at] for at in places] or table.names, 12)
    how_many = "several columns that could be" if places else "no column of"
    raise InputError(table.name, f"has {how_many} labels; name one with --label: {choices}")


@dataclass(frozen=True)
class Roles:
    """The names of the columns for each purpose, and notes on the choices that were made."""

    label: str
    key: str | None
    features: list[str]
    notes: list[str]

    @classmethod
    def of(
        cls,
        table: Table,
        label: str | None,
        group: str | None,
        ignore: Sequence[str],
        keep: Sequence[str],
    ) -> "Roles":
        """Take the columns that the user named, and find the others by their names and cells."""
        taken = {table.place(name, "--ignore") for name in ignore}
        taken |= {table.place(group, "--group")} if group else set()
        named = table.place(label, "--label") if label else _label_place(table, taken)
        kept = {table.place(name, "--keep") for name in keep} - {*taken, named}
        rest = {at: name for at, name in enumerate(table.names) if at not in {*taken, named, *kept}}
        notes = [f"the labels are column {table.names[named]!r}"] * (label is None)

        def matching(pattern: re.Pattern[str]) -> list[int]:
            return [at for at, name in rest.items() if pattern.fullmatch(column_key(name))]

        if group is None and (keys := matching(_KEY)):
            group = rest.pop(keys[0])
            notes.append(f"column {group!r} was taken for the key; confirm that with --group")
        for what, places in (
            ("labels or keys", matching(_LABEL) + matching(_KEY)),
            ("an index", [0] * table.lacks_first_name + matching(_SAVED_INDEX)),
            ("text", [at for at in rest if not table.is_numeric[at]]),
        ):
            if dropped := [rest.pop(at) for at in places if at in rest]:
                notes.append(f"left out as {what}: column {units.listed(dropped)}")
        rest = {at: table.names[at] for at in sorted({*rest, *kept})}
        if not rest:
            raise InputError(table.name, "has no column of numbers to learn from")
        return cls(table.names[named], group, list(rest.values()), notes)
