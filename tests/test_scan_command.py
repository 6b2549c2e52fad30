import json
import subprocess
import sys
from functools import partial

import jsonschema
import pytest

from benchmarks.traffic import Sender, pcap
from tests.conftest import ROOT

SCHEMA = json.loads((ROOT / "docs/schemas/scan.json").read_text())


@pytest.fixture
def scan(bitsleuth, tmp_path):
    (tmp_path / "set.ndb").write_text(f"Needle:0:*:{b'needle'.hex()}\n")
    return partial(bitsleuth, "scan", "-s", "set.ndb")


def test_matches_conflicts_and_errors_follow_the_schema(scan, tmp_path):
    sender = Sender()
    (tmp_path / 'a "b"\x1b').write_bytes(b"a neadle")
    packets = [sender.syn(), sender.send(0, b"a nee"), sender.send(5, b"dle"), sender.send(0, b"X")]
    packets += [sender.send(0, b"XY")]
    done = scan("--json", "--near", "1", 'a "b"\x1b', "missing", "-", stdin=pcap(packets))
    for record in done.records:
        jsonschema.validate(record, SCHEMA)
    near, missing, *inside = done.records
    assert [near[key] for key in ("input", "start", "end", "distance")] == ['a "b"\x1b', 2, 8, 1]
    assert missing["input"] == "missing"
    (match,) = (each for each in inside if "signature" in each)
    assert match["connection"] == "tcp 192.0.2.1:40000 > 192.0.2.2:80"
    assert match["time"].endswith(".002000Z")
    assert any("conflict" in each for each in inside)
    assert done.errors == ["bitsleuth: missing: cannot be read: no such file or directory"]
    assert done.returncode == 2


def test_text_stays_text_and_the_code_says_what_was_found(scan, tmp_path):
    (tmp_path / "\x1b[2J").write_bytes(b"a needle")
    done = scan("\x1b[2J")
    assert (done.returncode, done.stdout) == (1, b"\\x1b[2J: Needle at 2-8\n")
    done = scan("-", stdin=b"hay")
    assert (done.returncode, done.stdout, done.errors) == (0, b"", [])


def test_signatures_left_out_are_counted_and_listed(scan, tmp_path):
    (tmp_path / "more.ndb").write_text("Page:3:*:3c68746d6c\n")
    done = scan("-s", "more.ndb", "--list-skipped", "--save", "saved")
    assert done.stdout == b"Page: left out: needs normalised HTML\n"
    assert done.errors == ["bitsleuth: of 2 signatures, 1 left out; --list-skipped names them"]
    (tmp_path / "saved").replace(tmp_path / "set.ndb")
    again = scan("-", stdin=b"needle")
    assert (again.returncode, again.errors) == (1, done.errors)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-s", "bad.ndb", "-"], "bad.ndb: line 2:"),
        (["--save", "set.ndb"], "is also an input"),
        (["--gate", "file"], "takes no paths"),
        ([], "give paths"),
    ],
)
def test_bad_usage_gets_one_line(scan, tmp_path, arguments, message):
    (tmp_path / "bad.ndb").write_text("Good:0:*:616263\nBad:0:*:61626\n")
    done = scan(*arguments)
    assert done.returncode == 2
    assert len(done.errors) == 1
    assert message in done.errors[0]


def test_the_gate_passes_clean_bytes_and_reports_on_standard_error(scan, rng):
    data = rng.randbytes(3_000_000)
    done = scan("--gate", stdin=data)
    assert (done.returncode, done.stdout == data, done.errors) == (0, True, [])
    done = scan("--gate", stdin=data + b"needle" + data)
    assert (done.returncode, done.stdout == data) == (1, True)
    assert done.errors[0] == "-: Needle at 3000000-3000006"


def test_a_gate_with_no_output_does_not_claim_to_have_passed_anything(scan, tmp_path):
    command = ["sh", "-c", '"$0" -m bitsleuth scan -s set.ndb --gate >&-', sys.executable]
    done = subprocess.run(command, input=b"hay", capture_output=True, cwd=tmp_path, check=False)
    assert done.returncode == 2
    assert b"standard output: is closed" in done.stderr


@pytest.mark.parametrize(
    ("option", "expected"), [("-", b"-: Needle at 4-10\n"), ("--gate", b"hay ")]
)
def test_a_pipe_is_answered_before_it_ends(scan, tmp_path, option, expected):
    command = [sys.executable, "-m", "bitsleuth", "scan", "-s", "set.ndb", option]
    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    with subprocess.Popen(command, cwd=tmp_path, bufsize=0, **pipes) as child:
        child.stdin.write(b"hay needle")
        assert child.stdout.read(100) == expected
    assert child.returncode == 1
