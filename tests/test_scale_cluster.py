"""The same work on real Dask clusters, which these tests start on loopback."""

import gzip
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from benchmarks.clusters import loopback_cluster
from bitsleuth.audit import audit_oracle
from bitsleuth.cli import _group
from bitsleuth.core import cluster as clusters
from bitsleuth.core import notices, parcels
from bitsleuth.core.tasks import Job, WorkerError, on_cluster
from bitsleuth.readers import sharing

distributed = pytest.importorskip("distributed")

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "examples"
FILES = [EXAMPLES / "files", "missing", EXAMPLES / "office.pcap", EXAMPLES / "memo.txt"]
FLOWS = [ROOT / "tests/samples/flows-v1.npz", EXAMPLES / "logs/wednesday.log.gz"]
SCHEMES = """
import hashlib, os
KEY = os.urandom(16)
N_USED = [0]

def keyed(plaintext):
    return hashlib.sha256(KEY + plaintext).digest()

def counting(key, plaintext):
    N_USED[0] += 1
    pad = hashlib.shake_128(key + N_USED[0].to_bytes(8)).digest(len(plaintext))
    return bytes(a ^ b for a, b in zip(pad, plaintext))
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with loopback_cluster(tmp_path_factory.mktemp("dask") / "plain", 2) as started:
        yield started


@pytest.fixture
def notes(monkeypatch):
    heard = []

    def hear(notice):
        # Whether anything compiles depends on what ran before.
        if not notice.startswith("compiling"):
            heard.append(notice)

    monkeypatch.setattr(notices, "_listeners", [hear])
    monkeypatch.setattr(notices, "_said", set())
    return heard


@pytest.fixture
def answered(monkeypatch):
    """How many tasks of each parcel the workers did."""
    counts, receive = [], clusters._Crew.receive

    def counting(crew):
        parcel, reply = receive(crew)
        counts.append(len(parcels.pickle.loads(reply).outcomes) if reply else 0)
        return parcel, reply

    monkeypatch.setattr(clusters._Crew, "receive", counting)
    return counts


@pytest.fixture
def alike(cluster, tmp_path, monkeypatch, answered):
    """Run a command alone and on the cluster, in this process to spare its start-up."""
    monkeypatch.setattr("logging.disable", lambda: None)

    def run(*arguments):
        with monkeypatch.context() as patches:
            patches.chdir(tmp_path)
            patches.setattr("bitsleuth.core.parallel._jobs", 1)
            done = CliRunner().invoke(
                _group, list(map(str, arguments)), standalone_mode=False, catch_exceptions=False
            )
        files = {path: path.read_bytes() for path in tmp_path.glob("out/**/*.*")}
        shutil.rmtree(tmp_path / "out", ignore_errors=True)
        return done.return_value, done.stdout, done.stderr, files

    def both(*arguments):
        alone = run(*arguments)
        assert alone[1] and run(*arguments, "--scheduler", cluster.address) == alone
        return sum(answered)

    return both


@pytest.mark.parametrize(
    "arguments",
    [
        ["identify", *FILES, "--extract", "out"],
        ["identify", "--lines", EXAMPLES / "signatures.ndb", "missing"],
        ["identify", "--map", EXAMPLES / "firmware.img"],
        ["scan", "-s", EXAMPLES / "signatures.ndb", *FILES],
        ["triage", "-s", EXAMPLES / "signatures.ndb", "--flows-model", FLOWS[0], *FILES],
        ["lab", "generate", "aes-ecb", "playfair", "-o", "out", "--count", 30, "--seed", 3],
        ["audit", "oracle", "--target", "speck", "--rounds", 3],
        ["audit", "oracle", "--target", "gsw-no-mod-q"],
        ["audit", "oracle", "--command", "cat"],
        ["audit", "nist", EXAMPLES / "firmware.img", "--format", "raw", "--sequence-bits", 100_000],
        ["flows", "score", *FLOWS, "missing", EXAMPLES / "office.pcap"],
        ["flows", "evaluate", *FLOWS],
    ],
    ids=lambda arguments: " ".join(each for each in arguments[:4] if isinstance(each, str)),
)
def test_workers_give_what_one_process_gives(alike, arguments, notes):
    assert alike(*arguments, "--json") and not notes


def test_alerts_and_comparisons_are_the_same_too(alike, modes):
    n_tasks = alike("flows", "score", *FLOWS, EXAMPLES / "logs/monday.log.gz")
    assert alike("lab", "compare", modes, "--classifier", "fisher,lvq", "--json") > n_tasks > 0


def test_bad_rows_and_logs_that_are_cut_short_or_long(alike, tmp_path, monkeypatch):
    packed = FLOWS[1].read_bytes()
    (tmp_path / "bad.log").write_bytes(gzip.decompress(packed) + b"1\t2\n" * 12)
    (tmp_path / "cut.log.gz").write_bytes(packed[:-500])
    arguments = ("flows", "score", FLOWS[0], "bad.log", "cut.log.gz", FLOWS[1], "--csv")
    assert alike(*arguments)
    monkeypatch.setattr("bitsleuth.flows.spreading.MAX_WHOLE_BYTES", len(packed))
    monkeypatch.setattr(sharing, "MAX_SENT_BYTES", 100)
    assert alike(*arguments)


def test_large_files_go_by_path_and_unseen_ones_are_done_here(alike, monkeypatch, notes):
    monkeypatch.setattr(sharing, "MAX_SENT_BYTES", 100)
    scan = ("scan", "-s", EXAMPLES / "signatures.ndb", *FILES)
    assert alike(*scan) and not notes
    elsewhere = SimpleNamespace(realpath=lambda name: f"{name}.elsewhere", isfile=os.path.isfile)
    monkeypatch.setattr(sharing, "os", SimpleNamespace(path=elsewhere, fstat=os.fstat))
    alike(*scan)
    # One process gives a notice once, and both runs may name the same file.
    notices._said.clear()
    alike("identify", *FILES)
    assert ["a worker lacks this file" in note for note in notes] == [True, True]


def test_an_oracle_takes_its_key_along_but_not_a_counter(cluster, tmp_path, monkeypatch, request):
    notes, answered = map(request.getfixturevalue, ("notes", "answered"))
    (tmp_path / "own_schemes.py").write_text(SCHEMES)
    monkeypatch.syspath_prepend(tmp_path)
    alone = audit_oracle("own_schemes:keyed").to_dict()
    with on_cluster(cluster.address):
        counted = audit_oracle("own_schemes:counting", max_samples=200)
        assert counted.verdict == "no-leak-found" and not answered
        assert audit_oracle("own_schemes:keyed").to_dict() == alone and sum(answered)
    assert len(notes) == 1 and "keeps state" in notes[0]


def test_work_is_unpickled_once_by_each_worker(cluster):
    class Work:
        def __reduce__(self):
            return (lambda: (lambda mark: lambda _: time.sleep(0.01) or mark)(os.urandom(8))), ()

    with on_cluster(cluster.address):
        assert len(set(Job(Work()).run(range(100)))) == 2


def test_a_worker_of_another_version_is_refused_even_if_it_joins_late(cluster):
    with on_cluster(cluster.address):
        (old,) = cluster.add_workers(1, "import bitsleuth; bitsleuth.__version__ = '0.0.0'")
        with pytest.raises(WorkerError, match=r"has a worker with bitsleuth 0\.0\.0"):
            list(Job(time.sleep).run([0.02] * 2000))
    with pytest.raises(WorkerError, match=r"has bitsleuth 0\.0\.0"), on_cluster(cluster.address):
        pass
    old.kill()


def test_a_plain_worker_off_loopback_is_refused():
    client = SimpleNamespace(status="running", nthreads=lambda **_: {"tcp://192.0.2.1:4000": 1})
    with pytest.raises(WorkerError, match="off loopback without TLS"):
        clusters.Cluster(client, "tcp://127.0.0.1:8786").check_workers(is_due=True)


def test_killing_a_worker_loses_and_repeats_nothing(cluster, tmp_path, cli):
    lines = (f"line {number} of some plain text".encode().hex() for number in range(1200))
    (tmp_path / "lines").write_text("\n".join(lines))
    arguments = ["--lines", "lines", "--json"]
    command = [sys.executable, "-m", "bitsleuth", "identify", *arguments]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen([*command, "--scheduler", cluster.address], cwd=tmp_path, **pipes) as run:
        first = [run.stdout.readline() for _ in range(50)]
        # The command cannot have run far ahead, as its pipe is full.
        cluster.processes[1].kill()
        output = b"".join([*first, run.stdout.read()])
    assert run.returncode == 0
    assert [json.loads(line)["line"] for line in output.splitlines()] == list(range(1, 1201))
    assert output == cli(*arguments, "--jobs", 1).stdout


def test_tls_needs_the_clusters_certificates_and_a_lost_scheduler_is_an_error(
    tmp_path, monkeypatch
):
    import dask

    settings = {}
    for name in ("ours", "theirs"):
        made, path = distributed.Security.temporary(), tmp_path / f"{name}.pem"
        path.write_text(made.tls_client_cert + made.tls_client_key)
        settings[name] = {
            f"distributed.comm.tls.{key}": str(path) for key in ("ca-file", "client.cert")
        }
    ours = str(tmp_path / "ours.pem")
    options = ["--protocol", "tls", "--tls-ca-file", ours, "--tls-cert", ours, "--tls-key", ours]
    monkeypatch.setattr(clusters, "CONNECT_SECONDS", 5)
    with loopback_cluster(tmp_path / "cluster", 1, options) as secure:
        assert secure.address.startswith("tls://127.0.0.1:")
        with pytest.raises(WorkerError, match="needs certificates"), on_cluster(secure.address):
            pass
        refusal = pytest.raises(WorkerError, match="cannot be reached")
        with dask.config.set(settings["theirs"]), refusal, on_cluster(secure.address):
            pass
        with dask.config.set(settings["ours"]), on_cluster(secure.address):
            assert list(Job(lambda _: os.getpid()).run([0])) == [secure.processes[1].pid]
            outcomes = Job(time.sleep).run([0.1] * 100)
            next(outcomes)
            secure.processes[0].kill()
            with pytest.raises(WorkerError, match=secure.address):
                list(outcomes)
