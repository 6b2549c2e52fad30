import json
import shutil
from pathlib import Path

import jsonschema

ROOT = Path(__file__).parent.parent
CAPTURE, SIGNATURES = ROOT / "examples/office.pcap", ROOT / "examples/signatures.ndb"


def schema(name):
    return json.loads((ROOT / f"docs/schemas/{name}.json").read_text())


def test_a_pipe_gives_json_and_a_masked_page(bitsleuth, tmp_path):
    options = "-s", SIGNATURES, "--json", "--html", "out.html"
    done = bitsleuth("triage", "-", *options, stdin=CAPTURE.read_bytes())
    assert (done.returncode, done.errors) == (1, [])
    for record in done.records:
        jsonschema.validate(record, schema("triage") | {"additionalProperties": False})
    jsonschema.validate(done.records[0]["identification"], schema("identify"))
    assert [each["kind"] for each in done.records[:3]] == [
        "hidden-signature",
        "obscured",
        "signature",
    ]
    assert done.records[1]["identification"]["details"]["key"] == "s3cr3t!"
    assert done.records[-1]["verdict"] == "found"
    page = (tmp_path / "out.html").read_text()
    assert "Example.Beacon" in page
    assert page.count("<img") == 2
    assert not any(secret in page for secret in ("s3cr3t", "9c41e7", "night shift", "accounts"))


def test_reveal_shows_the_key(bitsleuth, tmp_path, memo):
    (tmp_path / "note").write_bytes(bytes(byte ^ 0x5A for byte in memo))
    done = bitsleuth("triage", "note", "--html", "out.html", "--reveal")
    assert done.returncode == 1
    assert b"night shift" in done.stdout
    assert "night shift" in (tmp_path / "out.html").read_text()


def test_plain_text_exits_0_and_a_missing_input_2(bitsleuth):
    assert bitsleuth("triage", ROOT / "examples/memo.txt").returncode == 0
    done = bitsleuth("triage", "missing", ROOT / "examples/files/obfuscated.bin", "--json")
    assert (done.returncode, len(done.errors)) == (2, 1)
    assert [record["record"] for record in done.records] == ["finding", "fault", "summary"]


def test_the_page_never_replaces_an_input(bitsleuth, tmp_path):
    shutil.copy(SIGNATURES, tmp_path / "set.ndb")
    done = bitsleuth("triage", CAPTURE, "-s", "set.ndb", "--html", "set.ndb")
    assert done.returncode == 2
    assert "is also an input" in done.errors[0]
    assert (tmp_path / "set.ndb").read_bytes() == SIGNATURES.read_bytes()
