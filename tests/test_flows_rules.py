"""What `rules` prints is what runs: this file runs the printed records, sharing no code with it."""

import json
import math
from collections import defaultdict

import numpy as np
import pytest

from bitsleuth import flows
from bitsleuth.flows.boosting import boost, forest_of, tree_inputs
from bitsleuth.flows.conditions import premise_text
from bitsleuth.flows.model import COMPONENTS
from bitsleuth.readers.files import Source

PROTOCOLS = ["tcp", "udp", "icmp", "-"]


def make_rows(seed, n_rows, wild=False):
    rng, rows = np.random.default_rng(seed), []
    for _ in range(n_rows):
        size, gap = int(rng.lognormal(6, 1.5)), round(rng.normal(0, 3), 2)
        proto = rng.choice(PROTOCOLS + ["gre"] * wild).item()
        label = (
            "flood"
            if size > 3000 and gap < 1
            else "ping"
            if proto == "icmp" and gap > 1
            else "normal"
        )
        size *= 10**6 if wild and rng.random() < 0.1 else 1
        label = "normal" if rng.random() < 0.02 else label
        rows.append(
            ({"size": size, "gap": None if rng.random() < 0.1 else gap, "proto": proto}, label)
        )
    return rows


def as_source(rows, labelled=True):
    lines = ["size,gap,proto,label"]
    for row, label in rows:
        cells = ["" if value is None else str(value) for value in row.values()]
        lines.append(",".join([*cells, label * labelled]))
    return Source("table", content="\n".join([*lines, ""]).encode())


def holds(condition, row, point, prototypes):
    if "nearest" in condition:
        return condition["nearest"] == min(
            condition["among"], key=lambda number: math.dist(point, prototypes[number])
        )
    value = row[condition["field"]]
    if "or_missing" not in condition:
        return value in condition["in"] if "in" in condition else value not in condition["not_in"]
    if value is None or condition.get("only_missing"):
        return value is None and condition["or_missing"]
    return condition.get("above", -math.inf) < value <= condition.get("at_most", math.inf)


def step(tops, value):
    return sum(top < value for top in tops)


def cost(profile, row):
    total = profile["base"]
    for table in profile["costs"]:
        value = row[table["field"]]
        if "values" in table:
            total += table["values"].get(value, table["other"])
        else:
            total += (
                table["missing"] if value is None else table["points"][step(table["tops"], value)]
            )
    return round(1000 * total)


def point_of(inputs, row):
    return [
        float(value == each["is"])
        if "is" in each
        else each["levels"][0 if value is None else 1 + step(each["tops"], value)]
        for each in inputs
        for value in [row[each["field"]]]
    ]


def conclusion(rule, point):
    if "svm" not in rule:
        return rule["then"][0]
    svm = rule["svm"]
    bumps = np.exp(-svm["gamma"] * ((np.array(svm["vectors"]) - point) ** 2).sum(axis=1))
    owners = np.repeat(np.arange(len(svm["sizes"])), svm["sizes"])
    pulls = np.array([(bumps * (owners == n)) @ svm["weights"] for n in range(len(svm["sizes"]))])
    wins = (pulls - pulls.T + svm["biases"] > 0).sum(axis=1)
    return rule["then"][wins.argmax()]


def run_by_hand(book, row):
    (detector,) = book["detector"]
    normal, *attacks = detector["classes"]
    novelty, nearest = min((cost(each, row), each["profile"]) for each in book["novelty"])
    threshold = round(1000 * detector["threshold"])
    if not attacks:
        return "unknown" if novelty > threshold else normal, novelty, nearest, "novelty"
    point = point_of(detector["inputs"], row)
    prototypes = {each["prototype"]: each["at"] for each in book["prototype"]}
    (rule,), leaves = (
        [r for r in book[name] if all(holds(c, row, point, prototypes) for c in r["if"])]
        for name in ("rule", "trees")
    )
    assert len(leaves) == detector["n_trees"]
    points, said = defaultdict(float), conclusion(rule, point)
    points[said] += detector["rule_points"]
    for leaf in leaves:
        points[leaf["then"][0]] += leaf["points"]
    suspect = max(attacks, key=lambda name: round(points[name], 3))
    lead = round(1000 * (points[suspect] - points[normal]))
    excess = max(novelty - round(1000 * detector["novelty_floor"]), 0)
    score, label = lead + excess // detector["novelty_divisor"], normal
    if score > threshold:
        strangeness = min(cost(each, row) for each in book["attack-profiles"])
        is_strange = strangeness > round(1000 * detector["attack_limit"]) + max(lead, 0)
        is_novel = novelty > round(1000 * detector["novelty_limit"]) or lead <= 0
        label = "unknown" if is_strange and is_novel else suspect
    best = suspect if lead > 0 else normal
    deciders = {best: "trees", said: "rule", "unknown": "novelty"}
    return label, score, rule["rule"], deciders.get(label, "threshold")


def book_of(model):
    book = defaultdict(list)
    for record in json.loads(json.dumps(list(flows.rules(model)))):
        book[record["component"]].append(record)
    return book


@pytest.mark.parametrize("premises", ["thresholds", "clusters", None])
def test_the_printed_rules_give_every_verdict(premises, tmp_path):
    data = as_source(make_rows(1, 1500), labelled=bool(premises))
    flows.train(data, premises=premises or "clusters", false_alarms=0.05)[0].save(tmp_path / "m")
    model = flows.FlowModel.load(tmp_path / "m")
    book, rows = book_of(model), make_rows(2, 120, wild=True)
    edges = [c["at_most"] for r in book["rule"] for c in r["if"] if "at_most" in c]
    rows += [({"size": edge, "gap": edge, "proto": "icmp"}, "normal") for edge in edges[:20]]
    (scores,) = flows.score(model, as_source(rows))
    own = scores.verdicts
    components = [COMPONENTS[each] for each in own.components]
    verdicts = list(zip(scores.labels, own.scores.tolist(), own.rules + 1, components, strict=True))
    assert verdicts == [run_by_hand(book, row) for row, _ in rows]
    assert set(scores.labels) == set(model.labels)


def test_support_and_precision_count_the_training_rows():
    model, training = flows.train(as_source(make_rows(3, 600)))
    book, n_rows = book_of(model), sum(each.trained_on for each in training.classes)
    for name in ("rule", "novelty", "attack-profiles"):
        assert sum(each["support"] for each in book[name]) == n_rows
    assert sum(each["support"] for each in book["trees"] if each["tree"] == 7) == n_rows
    normal = sum(each["support"] * (each["precision"] or 0) for each in book["novelty"])
    assert round(normal) == training.classes[0].trained_on

    conditions = [
        {"field": "size", "or_missing": False, "above": 5.0, "at_most": 1234567.5},
        {"field": "gap", "or_missing": False, "at_most": -1.0},
        {"field": "proto", "not_in": ["tcp", "udp"]},
    ]
    assert premise_text(model.grid, conditions, {"size": "Size"}) == [
        "Size > 5 and <= 1234567.5",
        "gap <= -1 (not missing)",
        "proto is none of {tcp, udp}",
    ]


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_tables_score_as_the_trees_of_scikit_learn_do(n_classes):
    rng = np.random.default_rng(n_classes)
    cells, fresh = rng.integers(1, 200, (2, 800, 5), np.uint8)
    cells[:, :2] = 3 * (cells[:, :2] % 40)
    fresh[:, :2] %= 125
    classes = (cells[:, 0] % 7 + cells[:, 1] // 40 + cells[:, 3] // 90) % n_classes
    is_category = np.arange(5) < 2
    booster = boost(cells, is_category, classes.astype(int), np.ones(800), seed=0, n_rounds=20)
    forest = forest_of(booster, cells, is_category, classes)
    expected = booster.decision_function(tree_inputs(fresh, is_category)).reshape(800, -1)
    totals = forest.totals(forest.leaves(fresh))[:, -expected.shape[1] :]
    assert np.abs(totals / 1000 - expected).max() < 20 * 0.0005
