import json
import random
import subprocess
import sys
from pathlib import Path

import jsonschema
import numpy as np
import pytest
from sklearn.datasets import make_blobs

from bitsleuth.core import parallel
from bitsleuth.core.errors import UsageError
from bitsleuth.render.reproduce import reproduction_table, save_reproductions
from bitsleuth.reproduce import PAPERS, Claim, granular, gsw, liquids, reproduce
from bitsleuth.reproduce.ciphers import compete
from bitsleuth.reproduce.datasets import DataFolder
from bitsleuth.reproduce.figures import Sheet, Tally, mean_interval
from bitsleuth.reproduce.protocols import Contest, Method
from bitsleuth.reproduce.run import Run

DOCS = Path(__file__).parent.parent / "docs"
SCHEMA = json.loads((DOCS / "schemas/reproduce.json").read_text())


def by_name(tallies):
    return {(each.condition, each.method): each for each in tallies}


def test_intervals_are_clopper_and_pearsons_and_joint_against_chance():
    tally = Tally("c", "m", 0.5, 10, Claim("90%", "there", (0.9, 0.9)))
    (alone,) = Sheet("t", "p", [tally]).figures()
    assert alone.interval == pytest.approx((0.1871, 0.8129), abs=1e-4)  # The published table's.
    assert (alone.versus_paper, alone.versus_chance) == ("below", None)
    joint = Sheet("t", "p", [tally] * 5, chance=0.1).figures()[0]
    assert joint.interval == pytest.approx((0.1283, 0.8717), abs=1e-4)  # At 99%.
    assert joint.versus_chance == "above"
    assert mean_interval([9, 10, 11]) == pytest.approx((7.516, 12.484), abs=1e-3)


def test_sound_ciphers_are_at_chance_until_the_protocol_is_flawed():
    contest = Contest(
        {"block": ["aes"], "stream": ["chacha20"]}, ["blocks", "histogram"], 80, 80, 512
    )
    sheet = compete(Run(), "t", contest, [Method("two-sample-t", "minimum-distance")])
    figures = {each.condition: each.versus_chance for each in sheet.figures()}
    assert figures.pop("fresh keys") == "overlaps"
    assert list(figures.values()) == ["above"] * 5


def test_a_key_bit_is_found_only_in_a_cut_cipher_or_by_a_flawed_protocol():
    (table,) = reproduce("kant", only="key-bit")
    places = {f.condition: f.versus_chance for f in table.figures if f.method == "svm-gaussian"}
    assert {name for name, place in places.items() if place == "overlaps"} == {
        "AES, fresh keys",
        "Speck, fresh keys",
    }


def test_gsw_leaks_only_when_flawed_even_in_tiles():
    plan = gsw.Plan(40, (), raw_side=18, tile_side=27)
    sound, flawed = (by_name(gsw.tallies_of(Run(), 8, flaw, plan)) for flaw in (None, "no-mod-q"))
    assert {each.n_trials for each in sound.values()} == {36}
    assert max(each.value for each in sound.values()) < 0.75
    assert flawed["no-mod-q", "raw bits, tree"].value == 1


def test_a_search_scored_on_the_test_split_flatters_a_sound_scheme():
    on_test, on_new, inside = np.mean([gsw.search_once(50, seed) for seed in range(3)], axis=0)
    assert on_test > 0.68 > max(on_new, inside)


def test_liquids_miss_no_exact_copy_and_voting_helps_with_changed_ones(monkeypatch):
    monkeypatch.setattr(liquids, "DEFAULT_RANDOM_ITEMS", 20)
    rng = random.Random(0)
    strings = [rng.randbytes(170) for _ in range(60)]
    misses, alarms = liquids.errors(Run(), "strings", strings)
    missed = by_name(misses.tallies)
    assert [each.value for each in misses.tallies if each.method == "exact copies"] == [0] * 8
    first, last = (missed[name, "16 bytes changed"].value for name in ("1 liquid", "15 liquids"))
    assert first > last
    assert all(each.value == 0 and each.n_trials > 500_000 for each in alarms.tallies)


def test_throughput_is_measured_with_and_without_the_gate(monkeypatch):
    monkeypatch.setattr(liquids, "_COUNTS", (1,))
    sheet = liquids.throughput(Run(), "strings", [random.Random(0).randbytes(170)])
    assert [each.method for each in sheet.figures()][::2] == ["behind the gate", "at every byte"]
    assert all(0 <= f.interval[0] <= f.value <= f.interval[1] for f in sheet.figures())


def test_more_contexts_give_more_rules_and_cores_change_nothing(monkeypatch):
    table = make_blobs(200, centers=[(0, 0), (9, 0), (0, 9), (9, 9)], random_state=0)
    runs = []
    for jobs in (1, 2):
        monkeypatch.setattr(parallel, "_jobs", jobs)
        runs.append(granular.answers_of(Run(), table, granular.by_contexts, [1, 4], 0.2, 1))
    (one,), (four,) = runs[0]
    assert one.n_rules == 2
    assert four.n_rules >= 4
    assert (four.named == table[1][four.rows]).all()
    assert [each[0].named.tolist() for each in runs[0]] == [e[0].named.tolist() for e in runs[1]]


def test_kdd_counts_detection_and_false_positives_by_class(tmp_path, monkeypatch):
    def line(seconds, size, attack):
        return f"{seconds},tcp,http,SF,{size}," + "0," * 36 + f"{attack}.\n"

    sizes = {"normal": 1, "smurf": 100, "satan": 10**4, "phf": 10**6, "perl": 10**8}
    lines = [line(100 + n, size + n % 2, name) for name, size in sizes.items() for n in range(30)]
    # Normal rows that look like DoS must be its false positives, and no other class's.
    lines += [line(100 + n, 102, "normal") for n in range(0, 30, 5)]
    (tmp_path / "kddcup.data_10_percent").write_text("".join(lines * 2))
    monkeypatch.setattr(granular, "_COUNTS", (1,))
    accuracy, detection, false = granular.kdd(Run(data=DataFolder(tmp_path)))
    assert accuracy.procedure.startswith("156 distinct rows")
    assert [each.value for each in detection.tallies[1:]] == [1, 1, 1]
    assert [each.method for each in false.tallies if each.value] == ["dos"]


def test_the_command_names_missing_data_and_runs_the_rest(bitsleuth, tmp_path):
    (tmp_path / "empty").mkdir()
    arguments = "GRANULAR", "--only", "glass,iris", "--data", "empty", "--plot", "p.svg", "--json"
    done = bitsleuth("reproduce", *arguments)
    assert done.returncode == 2
    assert done.errors[-1] == (
        "bitsleuth: granular glass: not run: UCI Glass: empty has no glass.data; "
        "put it there, or pass --download"
    )
    for record in done.records:
        jsonschema.validate(record, SCHEMA)
    assert [each["input"] for each in done.records] == ["granular glass", "granular iris"]
    assert min(each["value"] for each in done.records[1]["figures"]) > 0.85
    assert "UCI Iris" in (tmp_path / "p.svg").read_text()


def test_the_papers_figure_is_beside_ours(public_data, tmp_path):
    (table,) = reproduce("kant", only=["letters"], data=public_data)
    jsonschema.validate(json.loads(json.dumps(table.to_dict())), SCHEMA)
    paper, ours, *_ = reproduction_table(table).rows[0]
    assert (paper, ours[:3]) == ("97.2% to 98.8%", "99.")
    save_reproductions([table], tmp_path / "p.png")
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("liquid", {}, "did you mean liquids?"),
        ("kant", {"only": "kdd"}, "is not an experiment of kant; choose from block-stream"),
        ("kant", {"seed": -1}, "must not be negative"),
    ],
)
def test_bad_usage_is_refused_before_any_work(name, options, message):
    with pytest.raises(UsageError, match=message):
        reproduce(name, **options)


def test_the_help_loads_no_learner():
    code = "import sys, bitsleuth.cli.reproduce; sys.exit('scipy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_every_experiment_is_in_the_docs():
    page = (DOCS / "reproduce.md").read_text()
    assert [name for own in PAPERS.values() for name in own if f"`{name}`" not in page] == []
