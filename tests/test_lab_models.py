import base64
import gzip
import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import jsonschema
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from sklearn.datasets import load_wine

from benchmarks import samples
from bitsleuth.core.errors import ModelError
from bitsleuth.estimators.export import to_chain
from bitsleuth.features.messages import Measure, measure_all
from bitsleuth.identify import TrainedModel, identify, identify_many, load_model
from bitsleuth.lab import Dataset, compare, generate, load_dataset, make_pipeline, train
from bitsleuth.lab.splitting import split_by_group
from bitsleuth.lab.stages import CLASSIFIERS, SELECTIONS, TRANSFORMS
from bitsleuth.models.file import ModelFile
from bitsleuth.models.steps import decode, encode, run
from bitsleuth.models.steps.linear import Columns

ROOT = Path(__file__).parent.parent
SCHEMAS = {path.stem: json.loads(path.read_text()) for path in ROOT.glob("docs/schemas/*.json")}
RECORDS = b"a record of 32 bytes, repeated.." * 32


@pytest.fixture(scope="module")
def model_path(modes, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "modes.npz"
    train(load_dataset(modes), path)
    return path


@pytest.fixture(scope="module")
def model(model_path):
    return load_model(model_path)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "stages",
    [{"classifier": name} for name in CLASSIFIERS]
    + [{"select": name, "classifier": "fisher"} for name in SELECTIONS]
    + [{"transform": name, "classifier": "fisher"} for name in TRANSFORMS],
    ids=lambda stages: "-".join(stages.values()),
)
def test_a_stored_pipeline_answers_as_scikit_learn_does(stages, n_classes, tmp_path):
    rows, labels = load_wine(return_X_y=True)
    probes = rows + np.random.default_rng(0).normal(size=rows.shape) * rows.std(axis=0)
    pipeline = make_pipeline(**stages, seed=0).fit(rows, labels % n_classes)
    arrays = {}
    description = json.dumps(encode(to_chain(pipeline), arrays))
    ModelFile("steps", 1, arrays).save(tmp_path / "steps")
    chain = decode(json.loads(description), ModelFile.load(tmp_path / "steps", "steps", 1))
    assert_array_equal(run(chain, probes).argmax(axis=1), pipeline.predict(probes))


def test_a_comparison_trains_the_pipeline_of_that_name(modes):
    dataset = load_dataset(modes)
    stages = {
        "features": "kant+words+raw",
        "transform": "log",
        "select": "pca",
        "classifier": "fisher",
    }
    result = compare(dataset, **stages)
    messages = np.array([source.read(1024) for source in dataset.messages], object)
    rows = measure_all([Measure(*each) for each in result.model.measures], messages)
    classes = np.unique(dataset.labels, return_inverse=True)[1]
    is_train = ~split_by_group(classes, np.arange(300), result.classes, 0.3, 0, "").is_test
    pipeline = make_pipeline(**stages).fit(messages[is_train], classes[is_train])
    assert_allclose(
        run(result.model.chain, rows)[:, 1], pipeline.decision_function(messages), atol=1e-6
    )


def test_a_version_1_model_still_opens_and_answers_alike(memo):
    """It has every measure and every kind of step, so this holds each of them still."""
    model = load_model(ROOT / "tests/samples/lab-v1.npz")
    wanted = dict(np.load(ROOT / "tests/samples/lab-v1-answers.npz"))
    messages = [memo, (ROOT / "examples/files/carved.bin").read_bytes()[:2048], b"31415926" * 9]
    rows = measure_all([Measure(*each) for each in model.measures], messages)
    assert_allclose(rows, wanted["features"], rtol=1e-3, atol=1e-3)
    vote = model.chain[-1]
    scores = [run([*model.chain[:-1], *chain], rows) for chain in vote.chains]
    assert_allclose(scores, wanted["scores"], rtol=1e-3, atol=1e-3)


def test_identify_names_the_users_classes(model, tmp_path):
    generate(["aes-ecb", "aes-cbc"], tmp_path / "new", count=20, length=1024, seed=2)
    for path in (tmp_path / "new").glob("*/*"):
        result = identify(path.read_bytes(), model=model)
        assert (result.label, result.model_version) == (path.parent.name, model.version)
        assert (
            result.family
            == result.details["built_in_label"]
            == {"aes-ecb": "ecb", "aes-cbc": "random"}[result.label]
        )
        assert 0.95 < result.confidence < 1
        jsonschema.validate(result.to_dict(), SCHEMAS["identify"])


def test_the_model_sees_through_layers_and_says_how_much_it_read(model, rng):
    result = identify(base64.b64encode(rng.randbytes(5000)), model=model)
    assert (result.layers, result.label) == (["base64"], "aes-cbc")
    assert "first 1,024 bytes" in result.evidence[-1]


def test_the_model_is_silent_on_what_it_never_saw(model, prose, rng):
    for data, reason in (
        (prose[:1024], "unlike"),
        (bytes(1024), "unlike"),
        (rng.randbytes(99), "1,024 bytes"),
    ):
        result = identify(data, model=model)
        assert result.label == identify(data).label
        assert reason in result.evidence[-1]


def test_a_compressed_file_is_named_only_by_a_model_that_saw_some(model, prose, rng):
    files = [gzip.compress(prose[at:][:4000]) for at in range(0, 200_000, 4000)]
    assert identify(files[0], model=model).label == "text"
    others = [rng.randbytes(len(each)) for each in files]
    result = compare(
        Dataset.from_messages(files[1:] + others[1:], ["packed"] * 49 + ["noise"] * 49)
    )
    assert [identify(each[0], model=result.model).label for each in (files, others)] == [
        "packed",
        "noise",
    ]


def test_an_odd_file_of_a_class_is_not_named_after_its_content(prose):
    texts = [prose[at:][:4000] for at in range(0, 200_000, 4000)]
    packed = [gzip.compress(each, mtime=0) for each in texts]
    model = compare(Dataset.from_messages(packed + texts, ["packed"] * 50 + ["prose"] * 50)).model
    assert identify(gzip.compress(texts[0], mtime=1_800_000_000), model=model).label != "prose"


def test_a_close_call_gets_less_confidence():
    labels = np.arange(4000) % 2
    rows = np.random.default_rng(0).normal(4 * labels)[:, None]
    model = compare(Dataset.from_features(rows, labels), classifier="fisher").model
    close, clear, wild = model.guess(np.array([[2.05], [4], [25]]))
    assert close.probabilities["1"] < 0.85 < 0.99 < clear.probabilities["1"]
    assert (clear.is_familiar, wild.is_familiar) == (True, False)


def test_a_model_at_chance_leaves_sound_encryption_random(rng):
    messages = [samples.soundly_encrypted(rng, RECORDS) for _ in range(101)]
    result = compare(Dataset.from_messages(messages[:100], ["a", "b"] * 50))
    answer = identify(messages[100], model=result.model)
    assert answer.label == "random"
    assert "did not pass its blind test" in answer.evidence[-1]


def test_a_reused_keystream_is_still_found_under_a_model(model, prose, rng):
    keystream = rng.randbytes(1024)
    inputs = [samples.xor(prose[at:][:1024], keystream) for at in (0, 5000, 9000)]
    result = identify_many(inputs, model=model)[0]
    assert (result.family, result.label) == ("weak-stream", "aes-cbc")
    assert result.details["built_in_label"] == "keystream-reuse"


@pytest.mark.parametrize(
    "change",
    [
        {"chain": [Columns(np.array([0, 9999]))]},
        {"chain": []},
        {"chain": ["os.system"]},
        {"classes": ["one"]},
        {"measures": [("pickle", None)]},
        {"measures": [("raw", 10**12)]},
        {"measures": [("bits", None)]},
        {"length_range": [0, 10**12]},
        {"confusion": np.full((3, 2, 2), np.nan)},
    ],
    ids=str,
)
def test_a_malformed_model_is_refused(change, model, tmp_path):
    replace(model, **change).save(tmp_path / "model")
    with pytest.raises(ModelError, match="malformed"):
        load_model(tmp_path / "model")


def test_identify_with_a_model_loads_no_learning_library(model_path, modes):
    script = (
        "import sys; from bitsleuth.identify import *; "
        "found = identify(open(sys.argv[1], 'rb').read(), model=load_model(sys.argv[2])); "
        "print(found.label, *{'numba', 'scipy', 'sklearn'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, modes / "aes-ecb/000000.bin", model_path]
    assert subprocess.check_output(command, text=True).split() == ["aes-ecb"]


def test_the_commands_work_from_generating_to_identifying(lab, cli, tmp_path):
    made = lab("generate", "ecb", "cbc", "--count", 60, "--length", 512, "-o", "set", "--json")
    trained = lab(
        "train",
        "set",
        "-o",
        "m.npz",
        "--plot",
        "m.png",
        "--json",
        "--classifier",
        "som,fisher",
        "--set",
        "som.shape=3,4",
    )
    for done in (made, trained, lab("list", "--json")):
        assert (done.returncode, done.errors) == (0, [])
        jsonschema.validate(done.records[0], SCHEMAS["lab"])
    assert Image.open(tmp_path / "m.png").height > 1000
    with np.load(tmp_path / "m.npz", allow_pickle=False) as arrays:
        assert {array.dtype.kind for array in arrays.values()} <= set("iuf")
    assert cli("--model", "m.npz", "--json", "set/ecb/000001.bin").records[0]["label"] == "ecb"
    assert "whole inputs" in cli("--model", "m.npz", "--map", "set/ecb/000001.bin").errors[0]


def wine_table(names=("red", "rosé", "white")):
    rows, labels = load_wine(return_X_y=True)
    lines = (
        ",".join([*map(str, row), names[label]]) for row, label in zip(rows, labels, strict=True)
    )
    return "\n".join([",".join("abcdefghijklm") + ",class", *lines]).encode()


def test_a_model_of_a_table_predicts_rows(lab, cli, tmp_path):
    (tmp_path / "other.csv").write_text("a,b\n1,2\n")
    assert (
        b"key separation is unverified" in lab("train", "-", "-o", "m", stdin=wine_table()).stdout
    )
    done = lab(
        "predict", "m", "other.csv", "-", "--json", stdin=wine_table() + b"\n" + b"999," * 13 + b"x"
    )
    assert (done.returncode, len(done.errors)) == (2, 1)
    assert "lacks c, d" in done.errors[0]
    assert [(each["line"], each["label"]) for each in (done.records[1], *done.records[-2:])] == [
        (2, "red"),
        (179, "white"),
        (180, "unknown"),
    ]
    jsonschema.validate(done.records[1], SCHEMAS["lab"])
    assert "trained on a table" in cli("--model", "m", "other.csv").errors[0]
    assert TrainedModel.load(tmp_path / "m").classes == ["red", "rosé", "white"]


def test_class_names_stay_text(lab, tmp_path):
    table = wine_table(("\x1b[2Jred", r"$\bad{$", "_<b>"))
    done = lab("compare", "-", "--plot", "plot.svg", stdin=table)
    assert (done.returncode, done.errors) == (0, [])
    assert b"\\x1b[2Jred" in done.stdout
    assert b"<b>" not in (tmp_path / "plot.svg").read_bytes()


def test_a_pipeline_that_fails_is_reported_and_the_rest_go_on(lab):
    done = lab(
        "compare",
        "-",
        "--classifier",
        "fisher,lvq",
        "--set",
        "lvq.n_epochs=0",
        "--json",
        stdin=wine_table(),
    )
    assert (done.returncode, len(done.errors)) == (2, 1)
    assert "could not train lvq" in done.errors[0]
    assert [each["name"] for each in done.records[0]["pipelines"]] == ["fisher"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["-o", "wine.csv"], "is also an input"),
        (["-o", "m", "--classifier", "fischer"], "did you mean fisher?"),
        (["-o", "m", "--set", "rprop.depth=3"], "is not a setting"),
        (["-o", "m", "--features", "bits"], "drop --features"),
        (["-o", "m", "--alpha", "nan"], "must be from"),
        (["-o", "m", "--group", "key"], "no column 'key'"),
    ],
)
def test_bad_usage_gets_one_line_and_writes_nothing(arguments, cause, lab, tmp_path):
    (tmp_path / "wine.csv").write_bytes(wine_table())
    done = lab("train", "wine.csv", *arguments)
    assert (done.returncode, len(done.errors)) == (2, 1)
    assert cause in done.errors[0]
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [wine_table()]
