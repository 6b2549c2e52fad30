import json
from pathlib import Path

import pytest

from bitsleuth.ciphers import CIPHERS
from bitsleuth.ciphers.modern import MODERN_CIPHERS
from bitsleuth.lab import generate, load_dataset
from bitsleuth.lab.algorithms import choose_classes

MEMO = Path(__file__).parent.parent / "examples/memo.txt"


def index_of(folder):
    return list(map(json.loads, (folder / "samples.jsonl").read_text().splitlines()))


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.*")}


def test_recorded_keys_give_the_modern_ciphertexts(tmp_path):
    generate(
        ["block", "stream"], tmp_path / "out", count=2, length=64, plaintext="zeros", each=True
    )
    records = index_of(tmp_path / "out")
    assert {record["label"] for record in records} == set(MODERN_CIPHERS)
    assert len({record["key"] for record in records}) == len(records)
    for record in records:
        key, iv = bytes.fromhex(record["key"]), bytes.fromhex(record["iv"])
        wanted = MODERN_CIPHERS[record["algorithm"]].encrypt(bytes(64), key, iv)
        assert (tmp_path / "out" / record["file"]).read_bytes() == wanted


@pytest.mark.parametrize("length", [16, 301])
def test_recorded_keys_give_the_classical_ciphertexts(length, tmp_path):
    generate(["classical,rotor,plain"], tmp_path / "out", count=3, length=length, each=True, seed=1)
    records = index_of(tmp_path / "out")
    assert {record["label"] for record in records} == set(CIPHERS)
    for record in records:
        text = (tmp_path / "out" / record["file"]).read_text()
        assert len(text) == length
        rest = text + record["cut"]
        for options in CIPHERS[record["algorithm"]].spellings(record["plaintext"], record["key"]):
            rest = rest.removeprefix(max(filter(rest.startswith, options), key=len))
        assert not rest


def test_labels_come_at_two_levels(tmp_path):
    generate(["ecb", "stream"], tmp_path / "out", count=70, length=32)
    assert set(load_dataset(tmp_path / "out", label="family").labels) == {"block", "stream"}
    assert len(set(load_dataset(tmp_path / "out", label="algorithm").labels)) == 7 + 5


def test_a_seed_repeats_a_run_and_no_seed_does_not(tmp_path):
    first = generate(["rc4", "playfair"], tmp_path / "a", count=4, length=64)
    generate(["rc4", "playfair"], tmp_path / "b", count=4, length=64, seed=first.seed)
    generate(["rc4", "playfair"], tmp_path / "c", count=4, length=64)
    assert contents(tmp_path / "a") == contents(tmp_path / "b") != contents(tmp_path / "c")


def test_shared_keys_keep_fresh_ivs(tmp_path):
    generate(["aes-cbc"], tmp_path / "out", count=12, keys=3, length=32)
    records = index_of(tmp_path / "out")
    assert [len({each[part] for each in records}) for part in ("key", "key_id", "iv")] == [3, 3, 12]


def test_plaintext_can_come_from_a_file(tmp_path, memo):
    generate(["aes-ctr", "caesar"], tmp_path / "out", count=1, length=100, plaintext=str(MEMO))
    modern, classical = index_of(tmp_path / "out")
    ciphertext = (tmp_path / "out" / modern["file"]).read_bytes()
    key, iv = bytes.fromhex(modern["key"]), bytes.fromhex(modern["iv"])
    assert MODERN_CIPHERS["aes-ctr"].encrypt(ciphertext, key, iv) in memo
    assert all(
        word.encode() in memo.upper().replace(b"'", b"") for word in classical["plaintext"].split()
    )


def test_names_are_taken_as_people_type_them():
    classes = choose_classes(["AES_CTR", "A5/1,Safe=aes-cbc+Trivium"])
    assert {label: len(members) for label, members in classes.items()} == {
        "aes-ctr": 1,
        "a5-1": 1,
        "safe": 2,
    }


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["aes-ctrr"], "did you mean aes-ctr?"),
        (["aes", "ecb"], "aes-ecb is in aes too"),
        (["../up=rc4"], "needs a name of its own"),
        (["aes-cbc", "--length", 100], "try 112"),
        (["rc4", "--count", 0], "1 or more"),
        (["rc4", "--count", 10**7], "limit"),
        (["rc4", "caesar", "--plaintext", "zeros", "--count", 5], "no letters"),
        (["rc4", "--plaintext", MEMO], "a message needs 2,048"),
        (["rc4", "--plaintext", "absent"], "cannot be read"),
    ],
)
def test_a_bad_request_leaves_nothing_behind(arguments, cause, lab, tmp_path):
    done = lab("generate", *arguments, "-o", "out")
    assert (done.returncode, len(done.errors)) == (2, 1)
    assert cause in done.errors[0]
    assert list(tmp_path.iterdir()) == []


def test_a_folder_in_use_is_never_replaced(lab, tmp_path):
    (tmp_path / "out").mkdir()
    assert lab("generate", "rc4", "--count", 2, "-o", "out").returncode == 0
    before = contents(tmp_path / "out")
    assert "already exists" in lab("generate", "rc4", "-o", "out").errors[0]
    assert contents(tmp_path / "out") == before
