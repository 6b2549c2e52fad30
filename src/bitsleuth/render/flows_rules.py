"""The layout of `flows rules`: the records of the rule book, in words."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from bitsleuth.core import units
from bitsleuth.flows.conditions import amount, premise_text, sketch
from bitsleuth.flows.grid import Grid
from bitsleuth.flows.rulebook import Record
from bitsleuth.render.document import Block, Fields, Heading, Table
from bitsleuth.render.flows import GREEN, ORANGE, PURPLE, percent, wrapped

_PROFILE_TITLES = {"novelty": "normal profile", "attack-profiles": "attack profile"}


def rules_layout(grid: Grid, records: Iterable[Record], *, in_full: bool) -> Iterator[Block]:
    """Yield how the components are joined, and then each of them."""
    *parts, detector = records
    has_rules = len(detector["classes"]) > 1
    yield Heading("detector", ", ".join(detector["classes"]), GREEN, detector["schema"])
    steps = [(name, wrapped(text)) for name, text in _steps(detector, has_rules, in_full)]
    yield Fields(steps)
    for (component, tree), group in groupby(parts, lambda r: (r["component"], r.get("tree"))):
        own = list(group)
        if component == "trees":
            yield Heading(f"tree {tree}", f"points for {own[0]['then'][0]}", PURPLE)
            rows = [(f"{r['points']:+.3f}", *_counts(r), " and ".join(_if(grid, r))) for r in own]
            yield Table(("points", "support", "precision", "if"), rows, n_numeric=3)
        elif component in _PROFILE_TITLES and has_rules and not in_full:
            yield Heading(f"{_PROFILE_TITLES[component]}s", str(len(own)), PURPLE)
            rows = [(str(r["profile"]), *_counts(r), _sketch(grid, r)) for r in own]
            yield Table(("profile", "support", "precision", "mostly"), rows, n_numeric=3)
        else:
            for record in own:
                yield from _entry(grid, record, detector["classes"][0], in_full)


def _steps(detector: Record, has_rules: bool, in_full: bool) -> Iterator[tuple[str, str]]:
    threshold, score = detector["threshold"], "the novelty"
    if has_rules:
        margins = f", and each class gets {detector['margin_points']} times its SVM margin"
        votes = f"its conclusion gets {detector['rule_points']} points"
        yield "rule", f"one covers each row, and {votes}{margins * bool(detector['margin_points'])}"
        if detector["n_trees"]:
            yield "trees", f"each of {detector['n_trees']:,} adds one leaf's points to its class"
        score = f"the best attack's points minus those of {detector['classes'][0]}"
        if threshold is not None:
            floor, divisor = detector["novelty_floor"], detector["novelty_divisor"]
            score += f", plus (any novelty over {floor:g}) / {divisor}"
    yield "novelty", "the row's cost in its cheapest normal profile, where rare values cost more"
    yield "score", score
    if threshold is None:
        yield "label", "the class with most points"
    else:
        label = "unknown"
        if has_rules:
            label = (
                f"the best attack. It is unknown if every attack profile costs over "
                f"{detector['attack_limit']:g} plus that attack's lead, and either the novelty is "
                f"over {detector['novelty_limit']:g} or no attack leads"
            )
        rate = f"{100 * detector['false_alarms']:g}%"
        yield "alert", f"if the score is above {amount(threshold)}, for at most {rate} false alarms"
        yield "its label", label
    yield "missing", "a missing number counts as the lowest, unless a condition says otherwise"
    more = "--full adds every leaf and cost; " * (not in_full)
    yield "more", f"{more}--json has every number that runs, the SVMs' weights included"


def _counts(record: Record) -> tuple[str, str]:
    return f"{record['support']:,}", percent(record["precision"])


def _if(grid: Grid, record: Record) -> list[str]:
    return premise_text(grid, record["if"], {})


def _sketch(grid: Grid, record: Record) -> str:
    return sketch(grid, list(record["usual"].values()), {})


def _entry(grid: Grid, record: Record, normal: str, in_full: bool) -> Iterator[Block]:
    usual = wrapped("; ".join(map(" ".join, record.get("usual", {}).items())))
    if record["component"] == "prototype":
        yield Heading(f"prototype {record['prototype']}", _sketch(grid, record), PURPLE)
        yield Fields([("about", usual)])
        return
    aside = f"support {record['support']:,}"
    if record["precision"] is not None:
        aside += f", precision {percent(record['precision'])}"
    title = f"rule {record['rule']}" if "rule" in record else _PROFILE_TITLES[record["component"]]
    title += "" if "rule" in record else f" {record['profile']}"
    counts = record.get("class_rows", {})
    chief = max(record["then"], key=lambda name: counts.get(name, 0))
    answer = "mostly " * ("svm" in record) + chief
    yield Heading(title, answer, GREEN if chief == normal else ORANGE, aside)
    if record["component"] != "rule":
        costs = [("base", [f"{record['base']:g}"]), *map(_costs, record["costs"])]
        yield Fields([("if near", usual), *costs * in_full])
        return
    first, *others = _if(grid, record)
    then = record["then"][0]
    if "svm" in record:
        classes = ", ".join(f"{name} ({counts[name]:,})" for name in record["then"])
        vectors = units.count(len(record["svm"]["vectors"]), "vector")
        then = f"an SVM of {vectors} picks among {classes}"
    yield Fields([("if", [first]), *(("and", [each]) for each in others), ("then", wrapped(then))])


def _costs(table: Record) -> tuple[str, list[str]]:
    if "values" in table:
        steps = [*table["values"].items(), ("any other", table["other"])]
    else:
        ranges = [*(f"to {amount(top)}" for top in table["tops"]), "beyond"]
        steps = [*zip(ranges, table["points"], strict=True), ("missing", table["missing"])]
    return table["field"], wrapped("; ".join(f"{name}: {points:g}" for name, points in steps))
