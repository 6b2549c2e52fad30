"""Conditions on cells, put in the log's own fields and units."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bitsleuth.core import units
from bitsleuth.core.arrays import Array
from bitsleuth.flows.grid import Field, Grid
from bitsleuth.models.granules import Interval, Nearest, RuleBase

Condition = dict[str, Any]
# The log's spelling of a field, where it differs from the model's name.
Spellings = Mapping[str, str]

_COUNTED = ("bytes", "packets", "connections")
_N_SKETCHED_FIELDS = 3
_LEAST_SHOWN_SHARE = 0.1


def amount(number: float, unit: str = "", digits: int = 0) -> str:
    """Spell a number exactly, or to some significant digits."""
    number = float(f"{number:.{digits}g}") if digits and number % 1 else float(number)
    return repr(number).removesuffix(".0") + after(unit, is_one=number == 1)


def after(unit: str, *, is_one: bool) -> str:
    """Return a unit as it follows a number."""
    return f" {unit.removesuffix('s') if is_one and unit in _COUNTED else unit}".rstrip()


def condition(field: Field, admitted: Array) -> Condition | None:
    """Return the condition that holds in just the admitted cells, or None if that is all."""
    admitted = admitted[: field.n_cells]
    if admitted.all():
        return None
    if field.values is not None:
        named = np.flatnonzero(admitted[1:] != admitted[0]).tolist()
        key = "not_in" if admitted[0] else "in"
        return {"field": field.name, key: [field.values[place] for place in named]}
    record: Condition = {"field": field.name, "or_missing": bool(admitted[0])}
    cells = np.flatnonzero(admitted[1:])
    if not len(cells):
        return record | {"only_missing": True}
    if cells[0] > 0:
        record["above"] = field.edges[cells[0] - 1]
    if cells[-1] < len(field.edges):
        record["at_most"] = field.edges[cells[-1]]
    return record


def prototypes_of(rule_base: RuleBase) -> dict[int, tuple[int, Array]]:
    """Return each set of rival prototypes by its identity, with the number of its first."""
    sets: dict[int, tuple[int, Array]] = {}
    for split in rule_base.splits:
        if (rivals := getattr(split.division, "prototypes", None)) is not None:
            sets[id(rivals)] = (1 + sum(len(each) for _, each in sets.values()), rivals)
    return sets


def premises(grid: Grid, rule_base: RuleBase) -> list[list[Condition]]:
    """Return the conditions of each rule."""
    sets, found = prototypes_of(rule_base), []
    for rule in rule_base.rules:
        conditions: list[Condition | None] = []
        admitted: dict[int, Array] = {}
        for each in rule.premise:
            if isinstance(each, Nearest):
                first, rivals = sets[id(each.prototypes)]
                among = list(range(first, first + len(rivals)))
                conditions.append({"nearest": among[each.chosen], "among": among})
            else:
                place = grid.inputs[each.feature][0]
                admitted[place] = admitted.get(place, True) & _cells_within(grid, each)
        conditions += [condition(grid.fields[place], cells) for place, cells in admitted.items()]
        found.append([each for each in conditions if each])
    return found


def _cells_within(grid: Grid, interval: Interval) -> Array:
    place, cell = grid.inputs[interval.feature]
    field = grid.fields[place]
    inputs = (field.cell_levels if cell is None else np.arange(field.n_cells) == cell).astype(float)
    within: Array = (inputs > interval.above) & (inputs <= interval.at_most)
    return within


def premise_text(grid: Grid, conditions: Sequence[Condition], spellings: Spellings) -> list[str]:
    """Return a phrase for each condition."""
    fields = {field.name: field for field in grid.fields}
    return [
        f"{spellings.get(each['field'], each['field'])} {_test(fields[each['field']], each)}"
        if "field" in each
        else "the nearest of prototypes {} to {} is {}".format(
            min(each["among"]), max(each["among"]), each["nearest"]
        )
        for each in conditions
    ] or ["always"]


def _test(field: Field, record: Condition) -> str:
    if field.values is not None:
        values = record["in" if "in" in record else "not_in"]
        if len(values) == 1:
            return f"is {'not ' * ('not_in' in record)}{values[0]}"
        return f"is {'one' if 'in' in record else 'none'} of {{{', '.join(values)}}}"
    if record.get("only_missing"):
        return "is missing"
    bounds = [
        f"{sign} {amount(record[key], field.unit)}"
        for key, sign in (("above", ">"), ("at_most", "<="))
        if key in record
    ]
    if not bounds:
        return "is present"
    # The rules' legend says that a missing number counts as the lowest.
    is_as_lowest = record["or_missing"] == ("above" not in record)
    exception = " (or missing)" if record["or_missing"] else " (not missing)"
    return " and ".join(bounds) + exception * (not is_as_lowest)


def usual_text(field: Field, cells: Array) -> str:
    """Spell one entry of `Profiles.usual`."""
    if field.values is not None:
        return " or ".join(
            field.values[cell - 1] if cell else "other" for cell in dict.fromkeys(cells)
        )
    if not cells.all():
        return "missing"
    ends = dict.fromkeys(amount(field.typical[cell - 1], digits=3) for cell in cells)
    return " to ".join(ends) + after(field.unit, is_one=list(ends) == ["1"])


def prototype_values(grid: Grid, point: Array) -> list[str]:
    """Spell each field of a point in the SVMs' space."""
    places, texts = np.array([place for place, _ in grid.inputs]), []
    for place, field in enumerate(grid.fields):
        own = point[places == place]
        if field.values is not None:
            common = [cell for cell in np.argsort(-own) if own[cell] >= _LEAST_SHOWN_SHARE]
            texts.append(" or ".join(field.values[cell] for cell in common) or "various")
        else:
            cell = 1 + np.abs(field.cell_levels[1:] - own[0]).argmin()
            is_missing = own[0] < field.cell_levels[0] / 2
            texts.append(usual_text(field, np.array([0 if is_missing else cell])))
    return texts


def sketch(grid: Grid, values: Sequence[str], spellings: Spellings) -> str:
    """Name a kind of traffic by its first few categories, and numbers that are not 0."""
    phrases: dict[bool, list[str]] = {True: [], False: []}
    for field, value in zip(grid.fields, values, strict=True):
        if value not in ("missing", amount(0, field.unit)):
            phrases[field.values is not None].append(
                f"{spellings.get(field.name, field.name)} {value}"
            )
    chosen = [each for own in phrases.values() for each in own[:_N_SKETCHED_FIELDS]]
    return units.listed(chosen) or "nothing but zeros"
