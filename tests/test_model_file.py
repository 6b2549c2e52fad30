import json
from pathlib import Path

import numpy as np
import pytest

from bitsleuth.core.errors import ModelError
from bitsleuth.models import file as model_file
from bitsleuth.models.file import ModelFile
from bitsleuth.models.fragments import FragmentModel, shipped_model


@pytest.fixture
def saved(tmp_path):
    path = tmp_path / "model.npz"
    ModelFile("demo", 1, {"weights": np.eye(2)}, {"note": "é"}).save(path)
    return path


def rewrite(path, manifest=None, **changes):
    with np.load(path) as archive:
        arrays = dict(archive)
    fields = json.loads(arrays["manifest"].tobytes()) | (manifest or {})
    arrays["manifest"] = np.frombuffer(json.dumps(fields).encode(), np.uint8)
    np.savez(path, **arrays | changes)


def test_round_trip(saved):
    model = ModelFile.load(saved, "demo", 1)
    assert model.metadata == {"note": "é"}
    assert model.array("weights", None, 2).tolist() == [[1, 0], [0, 1]]


def test_a_version_1_fragment_model_still_opens():
    model = FragmentModel.load(Path(__file__).parent / "samples/fragments-v1.npz")
    assert model.network.logits(np.ones(len(model.network.weights[0]))).tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"manifest": {"format_version": 3}}, "later release"),
        ({"manifest": {"metadata": {"note": "e"}}}, "checksum"),
        ({"manifest": {"metadata": {}, "format_version": 1}}, "checksum"),
        ({"manifest": {"kind_version": 2}}, "later release"),
        ({"manifest": {"kind": "flows"}}, "'flows' model"),
        ({"weights": np.ones((2, 2))}, "checksum"),
        ({"weights": np.array([{}], object)}, "not a bitsleuth model"),
    ],
)
def test_unusable_files_are_refused(saved, change, message):
    rewrite(saved, **change)
    with pytest.raises(ModelError, match=message):
        ModelFile.load(saved, "demo", 1)


def test_every_truncation_is_refused(saved):
    data = saved.read_bytes()
    for end in range(0, len(data) - 1, 13):
        saved.write_bytes(data[:end])
        with pytest.raises(ModelError):
            ModelFile.load(saved, "demo", 1)


def test_the_size_limit(saved, monkeypatch):
    monkeypatch.setattr(model_file, "MAX_MODEL_BYTES", 100)
    with pytest.raises(ModelError, match="more than the limit"):
        ModelFile.load(saved, "demo", 1)


@pytest.mark.parametrize(
    "change",
    [
        {"basis": np.ones((3, 9))},
        {"biases_0": np.ones(3)},
        {"tail": np.full((3, 2), np.nan)},
        {"tail": np.zeros((3, 2))},
    ],
)
def test_malformed_fragment_models_are_refused(tmp_path, change):
    ModelFile("fragments", 1, shipped_model().to_arrays() | change).save(tmp_path / "model")
    with pytest.raises(ModelError, match="malformed"):
        FragmentModel.load(tmp_path / "model")
