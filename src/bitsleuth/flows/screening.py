"""Finding the columns that would let a model pass its test without learning anything."""

import re

import numpy as np

from bitsleuth.core.arrays import Array
from bitsleuth.readers.logs import MISSING, Categories, Column, Kind, Log
from bitsleuth.readers.logs.datasets import DATASETS

# In any table, columns with such names are measured and not written by whoever labelled the rows.
_MEASURED = re.compile(
    r"((src|dst|source|dest(ination)?|orig|resp|fwd|bwd|in|out|tot(al)?|num|n|app|conn|ip|tcp|l4)_)*"
    r"(proto(col)?(_type)?|service|state|flags?|history|d?port|bytes|packets)"
)

_LEAST_PURITY = 0.995
# With fewer rows for each value, a column is pure by chance.
_LEAST_ROWS_PER_VALUE = 5
_LEAST_COUNTER_ROWS = 100
_LEAST_RISING_SHARE = 0.99
_LEAST_SEPARATED_ROWS = 20


def is_measured(log: Log, column: Column) -> bool:
    """Return whether a column is known to describe traffic, and so to be honest however strong."""
    is_usual = any(log.layout == own.layout and column.name in own.signs for own in DATASETS)
    is_named_so = bool(column.unit or _MEASURED.fullmatch(column.name))
    # TCP's flags and states are words, but a number called this may mark the attacks.
    is_named_so &= column.kind is not Kind.NUMBER or column.name not in ("flag", "state")
    return is_usual or is_named_so or log.schema == "connection"


def objection(column: Array | Categories, classes: Array, is_trusted: bool) -> str | None:
    """Return why a column must not be learnt from, if it must not.

    Parameters
    ----------
    classes
        0 for normal, higher for attacks and -1 for unlabelled, with rows in the order read.
    is_trusted
        Whether the only objection can be that it is empty.
    """
    if isinstance(column, Categories):
        if {column.values[code] for code in np.unique(column.codes)} == {MISSING}:
            return "is always empty"
    elif np.isnan(column).all():
        return "is always empty"
    if is_trusted:
        return None
    if not isinstance(column, Categories) and _is_counter(column):
        return "only counts rows or time"
    # Unlabelled rows will be trained on as normal, so a column must not mark those either.
    is_labelled = (classes >= 0) | (0 not in classes)
    classes = classes.clip(0)
    column, classes = column[is_labelled], classes[is_labelled]
    if len(np.unique(classes)) < 2:
        return None
    # A number that only attacks have, such as the alert's severity, tells by being there.
    tells_by_gaps = not isinstance(column, Categories) and _leaks(np.isnan(column), classes)
    return "gives away the label" if tells_by_gaps or _leaks(column, classes) else None


def separates(column: Array | Categories, classes: Array) -> bool:
    """Say whether one threshold parts normal rows from attacks, as a labeller's own score would."""
    if isinstance(column, Categories):
        return False
    normal, attacks = (np.sort(column[side]) for side in (classes == 0, classes > 0))
    if min(len(normal), len(attacks)) < _LEAST_SEPARATED_ROWS:
        return False
    cuts = np.r_[normal, attacks]
    below = [np.searchsorted(side, cuts, "right") / len(side) for side in (normal, attacks)]
    return bool((1 + np.abs(below[0] - below[1]).max()) / 2 >= _LEAST_PURITY)


def _is_counter(column: Array) -> bool:
    steps = np.diff(column)
    if len(steps) < _LEAST_COUNTER_ROWS:
        return False
    return bool(np.mean(steps >= 0) >= _LEAST_RISING_SHARE and np.mean(steps > 0) > 0.5)


def _leaks(column: Array | Categories, classes: Array) -> bool:
    """A leak is the label again, in other words. A measurement varies within a class."""
    is_text = isinstance(column, Categories)
    values = column.codes if isinstance(column, Categories) else column
    distinct, codes = np.unique(values, return_inverse=True)
    if len(distinct) * _LEAST_ROWS_PER_VALUE > len(codes):
        return False
    n_classes = classes.max() + 1
    table = np.bincount(codes * n_classes + classes, minlength=len(distinct) * n_classes)
    table = table.reshape(-1, n_classes)
    table = table[:, table.any(axis=0)]
    # Each side counts alike, or a column that ignores a rare class would look pure.
    sides = np.column_stack([table[:, 0], table[:, 1:].sum(axis=1)])
    shares = sides / sides.sum(axis=0)
    if shares.max(axis=1).sum() / 2 < _LEAST_PURITY:
        return False
    is_recoding = table.max(axis=0).sum() >= _LEAST_PURITY * len(codes)
    return bool(is_text or (is_recoding and shares[:, 0].max() >= _LEAST_PURITY))
