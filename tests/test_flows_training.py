"""What `flows` makes of awkward tables: leaks, duplicates, few labels, hostile text and damage."""

import csv
import io
import json
import pickle
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from bitsleuth import flows
from bitsleuth.core.errors import BitsleuthError, InputError, ModelError, UsageError
from bitsleuth.flows import sampling
from bitsleuth.flows.boosting import boost, forest_of
from bitsleuth.flows.fitting import hold_out
from bitsleuth.flows.gathering import gather
from bitsleuth.flows.grid import Field, Grid
from bitsleuth.flows.tally import Tally
from bitsleuth.models.file import ModelFile
from bitsleuth.readers.files import Source
from bitsleuth.readers.logs import open_log
from bitsleuth.render.flows_rows import csv_lines, json_lines
from examples.make_connections import conn_log

SAVED = Path(__file__).parent / "samples/flows-v1.npz"


def table(**columns):
    text = io.StringIO()
    csv.writer(text).writerows([columns, *zip(*columns.values(), strict=True)])
    return Source("table.csv", content=text.getvalue().encode())


def traffic(seed, n_rows, share=0.2):
    rng = np.random.default_rng(seed)
    is_attack = rng.random(n_rows) < share
    return {
        "size": (rng.lognormal(5, 0.5, n_rows) + 2000 * is_attack).astype(int),
        "gap": rng.exponential(1, n_rows).round(4),
        "proto": rng.choice(["tcp", "udp"], n_rows),
        "label": np.where(is_attack, "attack", "Normal"),
    }


def gathered(source, normal=None, ignore=(), keep=()):
    return gather(flows.Reading(source), None, normal, ignore, keep, seed=0)


@pytest.fixture(scope="module")
def model():
    return flows.train(table(**traffic(0, 3000)))[0]


def test_leaks_are_dropped_and_strong_measurements_are_kept():
    columns, rng = traffic(1, 600), np.random.default_rng(1)
    is_attack = columns["label"] == "attack"
    source = table(
        **columns,
        code=7 * is_attack,
        verdict=np.where(is_attack, "block", rng.choice(["allow", "pass"], 600)),
        captured=1.7e9 + rng.random(600).cumsum(),
        failures=is_attack * rng.integers(3, 9, 600),
        spare=[""] * 600,
        service=np.where(is_attack, "telnet", "http"),
    )
    assert gathered(source).dropped == {
        "code": "gives away the label",
        "verdict": "gives away the label",
        "captured": "only counts rows or time",
        "spare": "is always empty",
    }
    kept = gathered(source, ignore=["GAP"], keep=["code"]).rows.columns
    assert list(kept) == ["size", "proto", "code", "failures", "service"]
    with pytest.raises(UsageError, match="did you mean size"):
        gathered(source, ignore=["sise"])


def test_equal_rows_stay_on_one_side_even_with_other_labels_or_leaks():
    rng = np.random.default_rng(2)
    sizes, labels = rng.integers(0, 700, 3000), rng.choice(["0", "1"], 3000)
    sizes[:600] = 5
    rows = gathered(table(size=sizes, at=rng.random(3000).cumsum(), label=labels)).rows
    is_held, sizes = hold_out(rows, rng), rows.columns["size"]
    assert rows.copies.sum() == 3000 and is_held.sum() > 100
    assert not set(sizes[is_held]) & {5, *sizes[~is_held]}


def test_sampling_keeps_rare_classes_and_common_rows(monkeypatch):
    monkeypatch.setattr(sampling, "MAX_TRAINING_ROWS", 500)
    days = [traffic(seed, 2000, share=0.005) for seed in range(4)]
    for day in days:
        day["size"][::4], day["gap"][::4], day["proto"][::4], day["label"][::4] = (
            1,
            1,
            "tcp",
            "normal",
        )
    found = gathered([table(**day) for day in days])
    rows = found.rows
    assert len(rows) <= 500 and sum(found.sizes) == 8000 and "sample" in found.notes[-1]
    assert (rows.classes == 1).sum() == sum((day["label"] == "attack").sum() for day in days)
    assert rows.copies.max() / rows.copies[rows.classes == 0].sum() == pytest.approx(0.25, abs=0.04)


def test_a_few_labelled_attacks_teach_their_unlabelled_twins():
    columns = traffic(3, 2000, share=0.1)
    labels = np.full(2000, "", object)
    labels[np.flatnonzero(columns["label"] == "attack")[:15]] = "attack"
    model, training = flows.train(table(**columns | {"label": labels}))
    result = flows.evaluate(model, table(**traffic(4, 2000)))
    assert "1,985 unlabelled rows" in training.notes[0]
    assert "look like the attacks" in training.notes[0]
    assert result.classes["attack"]["detection_rate"] > 0.8
    assert result.binary["false_positive_rate"] < 0.03


def test_labels_in_a_later_table_are_never_passed_over():
    columns = traffic(10, 100)
    labels, bare = columns.pop("label"), table(**columns)
    assert gathered([bare, table(**columns, label=labels)]).classes == ["Normal", "attack"]
    with pytest.raises(InputError, match="has labels in target"):
        gathered([bare, table(**columns, target=labels)])


def test_the_benign_class_must_be_found_or_named():
    source = table(size=range(0, 60, 2), label=["good", "Bad", "bad"] * 9 + ["", "good", "bad"])
    with pytest.raises(InputError, match="bad, good with --normal"):
        gathered(source)
    assert gathered(source, normal="GOOD").classes == ["good", "bad"]
    assert gathered(table(size=[5, 3, 8], label=["BENIGN", "0.0", "1"])).sizes == [2, 1]


def test_figures_agree_with_scikit_learn_and_the_budget_holds(model):
    columns = traffic(5, 4000)
    columns["label"][:40] = "attack"
    (scores,) = flows.score(model, table(**columns))
    result, truths = flows.evaluate(model, table(**columns)), columns["label"]
    labels = scores.labels.astype(str)
    assert result.accuracy == metrics.accuracy_score(truths, labels)
    f1 = metrics.f1_score(truths, labels, labels=["Normal", "attack"], average="macro")
    assert result.macro_f1 == pytest.approx(f1)
    area = metrics.roc_auc_score(truths == "attack", scores.verdicts.scores)
    assert result.roc_auc == pytest.approx(area)
    assert result.binary["false_positive_rate"] == np.mean(labels[truths == "Normal"] != "Normal")
    assert result.binary["false_positive_rate"] < 0.025


def test_without_a_threshold_the_best_class_is_the_label():
    model, _ = flows.train(table(**traffic(6, 500)), false_alarms=None, classifier="granular")
    result = flows.evaluate(model, table(**traffic(7, 500)))
    assert result.accuracy == result.unthresholded["accuracy"] > 0.99 and not model.forest


def test_columns_match_by_name_and_a_missing_one_is_named(model):
    columns = traffic(8, 50)
    turned = {name.upper(): columns[name] for name in ("proto", "gap", "size")}
    # Workers on other machines get the model this way.
    copy = pickle.loads(pickle.dumps(model))
    (first,), (second,) = flows.score(model, table(**columns)), flows.score(copy, table(**turned))
    assert first.verdicts.scores.tolist() == second.verdicts.scores.tolist()
    with pytest.raises(InputError, match="lacks the column gap of the model"):
        list(flows.score(model, table(size=[1], proto=["tcp"])))


def test_hostile_text_stays_text():
    nasty = '=cmd("x")\\\x1b[2J,é'
    columns = traffic(9, 300)
    columns = {"@id": [f"+{n}\\" for n in range(300)], "=size": columns.pop("size"), **columns}
    columns["label"] = np.where(columns["label"] == "attack", "-attack", "normal")
    model, _ = flows.train(table(**columns))
    columns["proto"] = [nasty] * 300
    (scores,) = flows.score(model, replace(table(**columns), name="=name"))
    records = [json.loads(line) for line in json_lines(scores).splitlines()]
    assert any(f"proto is {nasty} (not in training)" in each["reason"] for each in records)
    assert records[scores.alerts[0]]["identifiers"] == {"@id": f"+{scores.alerts[0]}\\"}
    rows = list(csv.reader(io.StringIO(csv_lines(scores).decode())))
    assert len(rows) == 300 and {len(row) for row in rows} == {9}
    cells = [cell for row in rows for place, cell in enumerate(row) if place != 3]
    assert all(cell.isprintable() and not cell.startswith(tuple("=+-@")) for cell in cells)


def test_batches_in_memory_are_ranked_with_no_model_at_hand():
    log = open_log(Source("capture", content=conn_log(4, 1500, ["scan"], labelled=True).encode()))
    batches = [replace(batch, labels=None) for batch in log.batches()]
    model, _ = flows.train(flows.replay(log, batches))
    worst = flows.Worst(20, alerts_only=False)
    for batch in batches:
        worst.add(flows.score_batch(model, log, batch))
    scanners = [each for each in worst.alerts if int(each.identifiers["id.orig_h"][7:]) >= 50]
    assert len(scanners) >= 15 and worst.n_rows == 1540


@given(
    st.lists(st.floats(allow_infinity=False), min_size=1, max_size=300).filter(
        lambda v: v[0] == v[0]
    )
)
def test_any_numbers_get_cells_in_their_order(values):
    column = np.array(values)
    field = Field.of_numbers("x", "", column, np.ones(len(column)))
    cells = Grid.from_records([vars(field).copy()]).cells({"x": column})[:, 0]
    expected = np.where(np.isnan(column), 0, 1 + np.searchsorted(field.edges, column))
    assert cells.tolist() == expected.tolist()


@given(st.lists(st.integers(-5, 50), min_size=1), st.floats(0, 0.99))
def test_a_threshold_is_the_lowest_that_keeps_the_rate(scores, rate):
    scores = np.array(scores)
    threshold, allowed = Tally(scores).threshold(rate), rate * (len(scores) + 1) - 1 + 1e-9
    assert (scores > threshold).sum() <= max(allowed, 0) and (scores >= threshold).sum() > allowed


@pytest.mark.parametrize(
    "damage",
    [
        lambda arrays, _: arrays.update({"forest.masks": arrays["forest.masks"][:, :200]}),
        lambda arrays, _: arrays.update({"profiles.usual": arrays["profiles.usual"] | 255}),
        lambda arrays, _: arrays.pop("attack_profiles.costs"),
        lambda _, metadata: metadata["fields"].pop(),
        lambda _, metadata: metadata["fields"][-1]["edges"].reverse(),
        lambda _, metadata: metadata["settings"]["classes"].append("extra"),
        lambda _, metadata: metadata["settings"].update(novelty_divisor=0),
        lambda _, metadata: metadata.clear(),
    ],
)
def test_a_model_whose_parts_do_not_fit_is_refused(damage, tmp_path):
    file = ModelFile.load(SAVED, "flows", 1)
    damage(file.arrays, file.metadata)
    file.save(tmp_path / "m.npz")
    with pytest.raises(ModelError, match="rebuild it"):
        flows.FlowModel.load(tmp_path / "m.npz")


def test_a_note_on_many_logs_comes_once_and_later_columns_are_not_dropped_in_silence():
    sizes = np.random.default_rng(0).integers(0, 999, (3, 50))
    later = [table(size=own, ttl=own % 7, gap=own % 5) for own in sizes[1:]]
    _, training = flows.train([table(size=sizes[0], ttl=sizes[0] % 7), *later])
    assert [note for note in training.notes if "gap" in note] == [
        "table.csv, table.csv: gap went unused, since the first log has none"
    ]


def test_calibrating_on_another_layout_ends_the_advice_to(tmp_path):
    model, log = flows.FlowModel.load(SAVED), tmp_path / "conn.log"
    model = replace(model, settings=replace(model.settings, layout="argus"))
    log.write_text(conn_log(1, 200, ()))
    for is_advised in (True, False):
        reading = flows.Reading(log)
        list(flows.score(model, reading))
        assert any("flows calibrate" in note for note in reading.notes) == is_advised
        model, _ = flows.calibrate(model, log)


@pytest.mark.parametrize("change", ["renamed", "moved"])
def test_trees_that_scikit_learn_keeps_otherwise_are_refused(change):
    cells = np.random.default_rng(0).integers(0, 9, (200, 2), np.uint8)
    classes, is_category = (cells[:, 0] > 4).astype(int), np.zeros(2, bool)
    booster = boost(cells, is_category, classes, np.ones(200), 0, 5)
    later = SimpleNamespace(decision_function=booster.decision_function)
    if change == "moved":
        later._predictors, later._baseline_prediction = booster._predictors, np.array([3.0])
    with pytest.raises(BitsleuthError, match="--classifier granular"):
        forest_of(later, cells, is_category, classes)


@pytest.mark.parametrize("host", ["10.0.0.1", 'a"b', "a\\b", "é", "\x1b[2J", "=1+1"])
def test_identifiers_are_escaped_only_when_they_need_it(host):
    rows = {"size": np.arange(300) % 7, "ttl": np.arange(300) % 5}
    model, _ = flows.train(table(src_ip=["x"] * 300, **rows))
    (scores,) = flows.score(model, table(src_ip=[host, f" {host} "], size=[1e9] * 2, ttl=[1, 1]))
    shown = [json.loads(line)["identifiers"] for line in json_lines(scores).splitlines()]
    assert shown == [{"src_ip": host}] * 2
    assert b"\x1b" not in csv_lines(scores)


def test_leaks_are_found_under_honest_names_and_by_their_gaps():
    rng = np.random.default_rng(0)
    is_attack = rng.random(600) < 0.3
    leaks = {
        "attack_flag": 1 * is_attack,
        "flag": 1 * is_attack,
        "alert_state": np.where(is_attack, "fired", "quiet"),
        "severity": np.where(is_attack, rng.random(600).astype(str), ""),
    }
    honest = {"ip_proto": np.where(is_attack, "icmp", "tcp"), "gap": rng.random(600)}
    risk = rng.integers(0, 30, 600) + 60 * is_attack
    _, training = flows.train(table(**leaks, **honest, risk=risk, label=1 * is_attack))
    assert training.dropped == dict.fromkeys(leaks, "gives away the label")
    assert any(note.startswith("one threshold on risk finds") for note in training.notes)
