"""`flows` as its users run it, on the invented logs in examples/."""

import csv
import gzip
import io
import json
import os
import select
import subprocess
import sys
from functools import partial
from pathlib import Path

import jsonschema
import pytest

from bitsleuth import flows
from bitsleuth.flows import alerts
from bitsleuth.readers.logs import streams
from examples.make_connections import conn_log

ROOT = Path(__file__).parent.parent
MONDAY, TUESDAY, WEDNESDAY = (
    ROOT / f"examples/logs/{day}.log.gz" for day in ("monday", "tuesday", "wednesday")
)
SAVED = ROOT / "tests/samples/flows-v1.npz"
SCHEMA = json.loads((ROOT / "docs/schemas/flows.json").read_text())


@pytest.fixture
def run(bitsleuth):
    return partial(bitsleuth, "flows")


def conforms(records, name):
    validator = jsonschema.Draft202012Validator(
        {"$defs": SCHEMA["$defs"], "$ref": f"#/$defs/{name}"}
    )
    for record in records:
        validator.validate(record)
    return bool(records)


def lines_of(path):
    return gzip.decompress(path.read_bytes()).splitlines(keepends=True)


def test_a_day_without_labels_finds_attacks_on_another(run, tmp_path):
    trained = run("train", MONDAY, "-o", "m.npz", "--false-alarms", "2%", "--json")
    assert trained.returncode == 0 and conforms(trained.records, "training")
    assert trained.records[0]["dropped"]["id.orig_h"] == "is an identifier"
    done = run("evaluate", "m.npz", WEDNESDAY, "--json", "--plot", "plot.png")
    assert done.returncode == 0 and conforms(done.records, "evaluation")
    binary = done.records[0]["binary"]
    assert binary["detection_rate"] > 0.85 and binary["false_positive_rate"] < 0.04
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_the_first_saved_model_still_names_known_attacks_and_not_new_ones(run):
    done = run("score", SAVED, WEDNESDAY, "--json")
    assert done.returncode == 1 and conforms(done.records[::7], "row")
    assert [each["row"] for each in done.records] == list(range(1, 1067))
    truths = [line.split()[-1].decode() for line in lines_of(WEDNESDAY)[4:]]
    pairs = [(truth, each["label"]) for truth, each in zip(truths, done.records, strict=True)]
    assert pairs.count(("scan", "scan")) >= 36 and pairs.count(("guessing", "guessing")) >= 22
    assert pairs.count(("benign", "benign")) >= 975
    theft = done.records[truths.index("exfiltration")]
    assert (theft["label"], theft["component"]) == ("unknown", "novelty")
    cells = lines_of(WEDNESDAY)[3 + theft["row"]].decode().split()
    assert f"orig_ip_bytes is {cells[13]} bytes (usually " in theft["reason"]
    assert theft["identifiers"]["id.resp_h"] == "198.51.100.7"

    table = list(
        csv.DictReader(io.StringIO(run("score", SAVED, WEDNESDAY, "--csv").stdout.decode()))
    )
    assert [(each["label"], float(each["score"]), each["reason"]) for each in table] == [
        (each["label"], each["score"], each["reason"]) for each in done.records
    ]

    found = sorted((r for r in done.records if r["label"] != "benign"), key=lambda r: -r["score"])
    text = run("score", SAVED, "-", "--top", 5, stdin=WEDNESDAY.read_bytes()).stdout.decode()
    shown = [int(line.split()[2][:-1]) for line in text.splitlines() if line.startswith("- row")]
    groups = {}
    for each in found:
        key = each["identifiers"]["id.orig_h"], each["label"], each["rule"]
        groups.setdefault(key, []).append(each["row"])
    worst = list(groups.items())[:5]
    assert shown == [rows[0] for _, rows in worst]
    assert f"{len(worst[0][1]) - 1} more from {worst[0][0][0]} with this label and rule" in text
    assert f"{len(found) - sum(len(rows) for _, rows in worst)} more, with no higher" in text


def test_one_scan_does_not_hide_other_alerts(run):
    text = run("score", SAVED, WEDNESDAY).stdout.decode()
    assert text.count(": scan (") <= 4 and ": guessing (" in text and "198.51.100.7" in text


def test_groups_do_not_depend_on_batches_and_their_memory_is_bounded(monkeypatch):
    def ranked():
        worst = alerts.WorstGroups(3)
        for scores in flows.score(flows.FlowModel.load(SAVED), WEDNESDAY):
            worst.add(scores)
        return worst.alerts, worst.sizes, worst.are_sizes_whole

    whole = ranked()
    monkeypatch.setattr(streams, "CHUNK_BYTES", 9000)
    assert ranked() == whole and whole[2]
    monkeypatch.setattr(alerts, "MAX_COUNTED_GROUPS", 1)
    kept, sizes, are_whole = ranked()
    assert kept == whole[0] and len(sizes) <= 4 and not are_whole


def test_calibrating_sets_the_rate_and_a_quiet_log_exits_0(run, tmp_path):
    (tmp_path / "m.npz").write_bytes(SAVED.read_bytes())
    done = run("calibrate", "m.npz", MONDAY, "--false-alarms", "0.05", "-o", "loud.npz", "--json")
    assert conforms(done.records, "calibration")
    scores = flows.score(flows.FlowModel.load(tmp_path / "loud.npz"), MONDAY)
    assert 140 <= sum(len(each.alerts) for each in scores) <= 150
    assert (tmp_path / "m.npz").read_bytes() == SAVED.read_bytes()
    assert run("calibrate", "m.npz", MONDAY, "--false-alarms", "0").returncode == 0
    quiet = run("score", "m.npz", MONDAY)
    assert quiet.returncode == 0 and b"0 alerts in 3,000 rows" in quiet.stdout


def test_bad_rows_and_inputs_are_named_and_the_rest_are_scored(run, tmp_path):
    lines = lines_of(MONDAY)[:30]
    lines[6] = b"not a row\n"
    (tmp_path / "torn.log").write_bytes(b"".join(lines))
    (tmp_path / "other.csv").write_text("a,b\n1,2\n3,4\n")
    done = run("score", SAVED, "torn.log", "other.csv", "absent.log", "--json")
    assert done.returncode == 2 and conforms(done.records, "row")
    assert [each["row"] for each in done.records[:26]] == list(range(1, 27))
    assert done.records[2]["line"] == 7 and "label" not in done.records[2]
    assert "torn.log: row 3 (line 7)" in done.errors[0]
    assert "other.csv: has the table schema, but the model has the connection" in done.errors[1]
    assert "absent.log: cannot be read" in done.errors[2] and len(done.errors) == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "absent.log", "-o", "m.npz"], "absent.log: cannot be read"),
        (["train", "day.log", "-o", "day.log"], "is also an input"),
        (["train", "day.log", "-o", "m.npz", "--false-alarms", "5"], "not a rate below 1"),
        (["score", "day.log", "day.log"], "is not a bitsleuth model"),
        (["evaluate", SAVED, "day.log"], "has no labels"),
    ],
)
def test_a_mistake_gets_one_line_and_loses_nothing(run, tmp_path, arguments, message):
    (tmp_path / "day.log").write_text(text := conn_log(5, 50))
    done = run(*arguments)
    assert done.returncode == 2 and len(done.errors) == 1 and message in done.errors[0]
    assert os.listdir(tmp_path) == ["day.log"] and (tmp_path / "day.log").read_text() == text


@pytest.mark.parametrize("output", ["--json", "--top=1"])
def test_a_pipe_is_answered_while_it_is_open_and_without_scikit_learn(output):
    code = (
        "import atexit, sys; from bitsleuth.cli import main; "
        "atexit.register(lambda: print(sorted({'sklearn', 'pandas'} & set(sys.modules)))); main()"
    )
    command = [sys.executable, "-c", code, "flows", "score", SAVED, "-", output]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(conn_log(6, 20, ["scan"]).encode())
        process.stdin.flush()
        assert select.select([process.stdout], [], [], 100)[0]
        rest, _ = process.communicate(timeout=100)
    assert process.returncode == 1 and b"scan" in rest and rest.endswith(b"\n[]\n")


def test_rules_are_printed_with_every_component(run):
    text = run("rules", SAVED, "--full").stdout.decode()
    for phrase in ("rule 1: ", "precision", "normal profile 1", "attack profile 1", "tree 180: "):
        assert phrase in text
    assert conforms(run("rules", SAVED, "--json").records[::-5], "component")


def test_nsl_kdd_is_learnt_within_its_budget(public_data):
    from bitsleuth.readers.files import Source

    lines = lines_of(public_data / "flows/nsl-kdd/KDDTrain+.txt.gz")
    train, test = (Source("part", content=b"".join(lines[n::12])) for n in (0, 1))
    model, training = flows.train(train)
    result = flows.evaluate(model, test)
    assert list(training.dropped) == ["difficulty"] and result.unthresholded["accuracy"] > 0.99
    assert result.binary["detection_rate"] > 0.99 and result.binary["false_positive_rate"] < 0.02


def test_novelty_is_a_backstop_that_still_finds_a_new_kind_of_attack():
    model, _ = flows.train([MONDAY, TUESDAY])
    (scores,) = flows.score(model, WEDNESDAY)
    truths, verdicts = scores.batch.labels.text(), scores.verdicts
    assert set(scores.labels[truths == "exfiltration"]) == {"unknown"}
    assert (verdicts.scores == verdicts.suspicions)[truths == "benign"].mean() > 0.99
    assert (verdicts.labels > 0)[truths == "benign"].mean() < 0.02
