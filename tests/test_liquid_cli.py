import json
from functools import partial
from pathlib import Path

import jsonschema
import pytest

from bitsleuth.scan import Scanner
from bitsleuth.scan.liquid import Liquids

SCHEMA = json.loads((Path(__file__).parent.parent / "docs/schemas/liquid.json").read_text())


@pytest.fixture
def liquid(bitsleuth):
    return partial(bitsleuth, "liquid")


@pytest.fixture
def patterns(tmp_path, rng):
    strings = [rng.randbytes(170) for _ in range(5)]
    lines = ["wild = 41 42 ?? 43 44", 'tiny = "abcdef"']
    lines += [f"long{number} = {each.hex()}" for number, each in enumerate(strings)]
    (tmp_path / "mine.txt").write_text("\n".join(lines))
    return strings


def test_create_train_and_test(liquid, patterns, tmp_path):
    records = []
    for arguments in (
        "create -o five.npz --count 5 --seed 9",
        "train mine.txt -o set.npz --liquids five.npz --near 2",
        "test set.npz --stream 0*2,3-7,2",
    ):
        done = liquid(*arguments.split(), "--json")
        assert (done.returncode, done.errors) == (0, [])
        records += done.records
        jsonschema.validate(records[-1], SCHEMA)
    _, trained, tested = records
    assert (trained["n_trained"], trained["declined"]) == (5, ["wild", "tiny"])
    assert (len(tested["liquids"]), tested["near"], tested["changed"]) == (5, 2, 2)
    assert (tested["stream_bytes"], tested["n_copies"]) == (100 + 5 * 170 + 6, 5)
    assert tested["gated_vote"] == {"misses": 0, "false_alarms": 0}
    assert "1 planted signature" in tested["notes"][0]

    scanner = Scanner.from_file(tmp_path / "set.npz", confirm=False)
    assert (scanner.liquid_engine.liquids.places == Liquids.create(5, 9).places).all()
    beyond = bytes(byte ^ 1 for byte in patterns[0][:3]) + patterns[0][3:]
    assert list(scanner.scan(beyond)) == [(2, 0, 170, 3)]
    assert list(Scanner.from_file(tmp_path / "set.npz").scan(beyond)) == []


def test_the_table_shows_each_liquid_and_the_vote(liquid, patterns):
    text = liquid("test", "mine.txt", "--changed", 30).stdout.decode()
    assert text.startswith("mine.txt: 5 missed, 0 false alarms")
    for words in ("liquid 15", "binomial estimate", "majority, measured", "more changes than"):
        assert words in text


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("create -o x.npz --count 0", "from 1 to 99"),
        ("train mine.txt -o mine.txt", "is also an input"),
        ("train mine.txt -o x.npz --liquids mine.txt", "is not a bitsleuth model"),
        ("test mine.txt --stream 8", "has no signature 8"),
        ("test mine.txt --stream 1", "wild, is no plain string"),
        ("test mine.txt --stream 3*99999", "over the limit"),
        ("test missing.txt", "missing.txt: cannot be read"),
    ],
)
def test_bad_usage_is_one_line(liquid, patterns, tmp_path, arguments, cause):
    before = (tmp_path / "mine.txt").read_bytes()
    done = liquid(*arguments.split())
    assert done.returncode == 2
    assert len(done.errors) == 1 and cause in done.errors[0]
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]
