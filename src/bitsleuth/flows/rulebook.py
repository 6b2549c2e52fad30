"""Everything that a model runs, as records from which its verdicts can be worked out again."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import numpy as np

from bitsleuth.flows import conditions
from bitsleuth.flows.grid import Grid
from bitsleuth.flows.model import MARGIN_POINTS, RULE_POINTS, FlowModel
from bitsleuth.flows.profiles import Profiles
from bitsleuth.models.forests import POINT, Forest
from bitsleuth.models.granules import RuleBase

Record = dict[str, Any]


def rules(model: FlowModel, *, with_leaves: bool = True) -> Iterator[Record]:
    """Yield the rules, prototypes, profiles and leaves, and last the detector that joins them.

    docs/flows-methods.md says how to run them.
    """
    classes = list(model.settings.classes)
    if model.rule_base:
        yield from _granules(model.grid, model.rule_base, classes)
    for record in _profiles(model.grid, model.profiles, "novelty", classes[0]):
        # Without labels the profiles are the rules, and nothing says how often they are right.
        yield record if model.rule_base else record | {"rule": record["profile"], "precision": None}
    if model.attack_profiles:
        yield from _profiles(model.grid, model.attack_profiles, "attack-profiles", "attack")
    if model.forest and with_leaves:
        yield from _leaves(model.grid, model.forest, classes)
    yield _detector(model)


def _precision(right: int, support: int) -> float | None:
    return float(right / support) if support else None


def _granules(grid: Grid, rule_base: RuleBase, classes: list[str]) -> Iterator[Record]:
    divided = {split.granule for split in rule_base.splits}
    machines = [own.machine for at, own in enumerate(rule_base.granules) if at not in divided]
    parts = zip(rule_base.rules, conditions.premises(grid, rule_base), machines, strict=True)
    for number, (rule, premise, machine) in enumerate(parts, 1):
        record = {
            "component": "rule",
            "rule": number,
            "if": premise,
            "then": [classes[each] for each in rule.classes],
            "support": rule.support,
            "precision": rule.precision,
            "class_rows": dict(zip(classes, rule.class_counts.tolist(), strict=True)),
        }
        if len(rule.classes) > 1:
            names = ("sizes", "vectors", "weights", "biases")
            arrays = {name: getattr(machine, name).tolist() for name in names}
            record["svm"] = {"gamma": machine.gamma, **arrays}
        yield record
    for first, points in conditions.prototypes_of(rule_base).values():
        for number, point in enumerate(points, first):
            values = conditions.prototype_values(grid, point)
            usual = {field.name: value for field, value in zip(grid.fields, values, strict=True)}
            yield {
                "component": "prototype",
                "prototype": number,
                "usual": usual,
                "at": point.tolist(),
            }


def _profiles(grid: Grid, profiles: Profiles, component: str, then: str) -> Iterator[Record]:
    for number, (support, own) in enumerate(profiles.counts.tolist()):
        costs, usual = [], {}
        for place, field in enumerate(grid.fields):
            usual[field.name] = conditions.usual_text(field, profiles.usual[number, place])
            other, *points = (profiles.costs[place, : field.n_cells, number] / POINT).tolist()
            if field.values is not None:
                table = {"values": dict(zip(field.values, points, strict=True)), "other": other}
            else:
                ends = np.flatnonzero(np.diff(points)).tolist()
                steps = [points[end] for end in (*ends, -1)]
                table = {
                    "tops": [field.edges[end] for end in ends],
                    "points": steps,
                    "missing": other,
                }
            costs.append({"field": field.name, **table})
        yield {
            "component": component,
            "profile": number + 1,
            "usual": usual,
            "then": [then],
            "support": support,
            "precision": _precision(own, support),
            "base": int(profiles.bases[number]) / POINT,
            "costs": costs,
        }


def _leaves(grid: Grid, forest: Forest, classes: list[str]) -> Iterator[Record]:
    n_outputs = len(forest.points)
    for tree, place in enumerate(np.ndindex(forest.points.shape[:2])):
        for leaf, admitted in enumerate(forest.admitted(tree)):
            tested = np.flatnonzero(~admitted.all(axis=1)).tolist()
            if not all(admitted[at, : grid.fields[at].n_cells].any() for at in tested):
                continue
            premise = [conditions.condition(grid.fields[at], admitted[at]) for at in tested]
            points, (support, own) = int(forest.points[place][leaf]), forest.counts[place][leaf]
            yield {
                "component": "trees",
                "tree": tree + 1,
                "if": [each for each in premise if each],
                "then": [classes[place[0] - n_outputs]],
                "points": points / POINT,
                "support": int(support),
                "precision": _precision(own if points > 0 else support - own, support),
            }


def _detector(model: FlowModel) -> Record:
    settings = model.settings
    names = ("threshold", "novelty_floor", "novelty_limit", "attack_limit")
    limits = {name: getattr(settings, name) for name in names}
    return {
        "component": "detector",
        **asdict(settings),
        **{name: None if limit is None else limit / POINT for name, limit in limits.items()},
        "n_trees": model.forest.masks.shape[2] if model.forest else 0,
        "rule_points": RULE_POINTS,
        "margin_points": 0 if model.forest else MARGIN_POINTS,
        "inputs": [
            {"field": field.name, "tops": field.edges, "levels": field.cell_levels.tolist()}
            if cell is None or field.values is None
            else {"field": field.name, "is": field.values[cell - 1]}
            for place, cell in model.grid.inputs
            for field in [model.grid.fields[place]]
        ],
    }
