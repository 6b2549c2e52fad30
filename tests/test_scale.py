"""Tasks on this machine's processes, and what --jobs holds to."""

import itertools
import os
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import pytest

from bitsleuth.audit.targets import built_in
from bitsleuth.ciphers.gsw import GSW
from bitsleuth.cli import COMMANDS, _group
from bitsleuth.core import parallel, parcels, tasks
from bitsleuth.core.addresses import checked_address
from bitsleuth.core.errors import InputError, UsageError
from bitsleuth.core.tasks import ElsewhereError, Job, WorkerError, on_cluster, on_processes
from bitsleuth.readers import sharing
from bitsleuth.readers.files import find_sources

EXAMPLES = Path(__file__).parent.parent / "examples"
# The command, with no head start, so that even a few inputs go to workers.
AT_ONCE = (
    "import bitsleuth.core.tasks as t, bitsleuth.cli as cli; t._HEAD_START_SECONDS = -1; {}; "
    "cli.main()"
)
# With another thread running, workers are spawned, as they are on macOS and Windows.
A_THREAD = "import threading as h; h.Thread(target=h.Event().wait, daemon=True).start()"


@pytest.fixture
def two_processes(monkeypatch):
    monkeypatch.setattr(tasks, "_HEAD_START_SECONDS", -1)
    monkeypatch.setattr(parallel, "_jobs", 2)
    with on_processes():
        yield
    assert [
        each for each in psutil.Process().children() if "spawn_main" in str(each.cmdline())
    ] == []


def with_process(number):
    time.sleep(0.2 * (number == 300))
    return number, os.getpid(), parallel.n_cores()


def fragile(marker, number):
    if number == 150 and not marker.exists():
        marker.touch()
        os.kill(os.getpid(), signal.SIGKILL)
    if number == 400:
        os.kill(os.getpid(), signal.SIGKILL)
    return number


def fussy(number):
    if number == 40:
        raise ElsewhereError("forty", "is not for workers")
    if number == 70:
        raise InputError("seventy", "is bad")
    return number


def test_outcomes_come_once_and_in_order_from_two_processes_of_one_core(two_processes):
    numbers, processes, cores = zip(*Job(with_process).run(range(5000)), strict=True)
    assert numbers == tuple(range(5000))
    assert len(set(processes) - {os.getpid()}) == 2 and set(cores) == {1}


def test_a_library_call_starts_no_process_unasked(monkeypatch):
    monkeypatch.setattr(tasks, "_HEAD_START_SECONDS", -1)
    assert {each[1] for each in Job(with_process).run(range(50))} == {os.getpid()}


def test_a_killed_worker_loses_nothing_and_a_deadly_task_is_named(two_processes, tmp_path):
    job = Job(partial(fragile, tmp_path / "killed"), lost=lambda number: -number)
    assert list(job.run(range(600))) == [*range(400), -400, *range(401, 600)]
    assert (tmp_path / "killed").exists()
    with pytest.raises(WorkerError, match="ended each worker"):
        list(Job(job.work).run([399, 400]))


def test_faults_come_in_their_turn_and_tasks_can_stay_here(two_processes):
    job, seen = Job(fussy, here=str, stays=lambda number: number == 9), []
    with pytest.raises(InputError, match="seventy"):
        seen.extend(job.run(range(200)))
    assert seen == [str(each) if each in (9, 40) else each for each in range(70)]
    seen.clear()
    with pytest.raises(ZeroDivisionError):
        seen.extend(job.run(each + 0 // (30 - each) for each in range(10, 40)))
    assert seen == list(range(10, 30))


def test_a_slow_task_does_not_let_the_rest_pile_up(two_processes, monkeypatch):
    monkeypatch.setattr(parcels, "MAX_PARCELS_AHEAD", 3)
    monkeypatch.setattr(parcels, "MAX_PARCEL_TASKS", 4)
    endless = itertools.count(300)
    assert next(Job(with_process).run(endless))[0] == 300
    assert next(endless) <= 300 + 2 * 3 * 4


def test_inputs_too_large_for_memory_together_take_turns(two_processes, monkeypatch):
    monkeypatch.setattr("bitsleuth.core.processes._memory_budget", lambda: 1000)
    outcomes = Job(with_process, size_bytes=lambda _: 500).run(range(20))
    assert len({process for _, process, _ in outcomes}) == 1


def run(folder, *arguments, before="pass"):
    command = [sys.executable, "-c", AT_ONCE.format(before), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, cwd=folder, input=b"68656c6c6f20776f726c64")
    return done.returncode, done.stdout, done.stderr


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.*")}


@pytest.mark.parametrize(
    "arguments",
    [
        ["identify", "--json", EXAMPLES / "files", "missing", "-", "--extract", "out"],
        ["triage", "--json", EXAMPLES / "files", "missing", "-s", EXAMPLES / "signatures.ndb"],
        [
            "lab",
            "generate",
            "aes-ecb",
            "rc4",
            "--plaintext",
            "zeros",
            "-o",
            "out",
            "--count",
            40,
            "--seed",
            3,
        ],
    ],
    ids=lambda arguments: arguments[0],
)
def test_commands_answer_alike_on_one_core_on_forks_and_on_spawned_workers(tmp_path, arguments):
    outcomes = []
    for name, jobs, before in (("one", 1, "pass"), ("fork", 2, "pass"), ("spawn", 2, A_THREAD)):
        (folder := tmp_path / name).mkdir()
        outcomes.append((run(folder, *arguments, "--jobs", jobs, before=before), contents(folder)))
    (_, output, errors), _ = outcomes[0]
    assert output and b"Traceback" not in errors and len(errors.splitlines()) <= 1
    assert outcomes[0] == outcomes[1] == outcomes[2]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_workers_end_with_the_command(tmp_path, ending):
    (tmp_path / "lines").write_text("a line of plain text, and nothing more\n" * 200_000)
    command = [sys.executable, "-c", AT_ONCE.format("pass"), "identify", "--lines", "lines"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    # A shell has its background jobs ignore Ctrl-C, and their children inherit that.
    pipes["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen([*command, "--jobs", "2"], cwd=tmp_path, **pipes) as process:
        process.stdout.readline()
        assert len(psutil.Process(process.pid).children()) == 2
        process.send_signal(ending)
        # The pipes close only once every worker has gone.
        assert process.communicate(timeout=30)[1].strip() == b""


def test_one_job_holds_libraries_loaded_before_and_after_to_one_thread():
    program = (
        "import numpy, threadpoolctl, bitsleuth.core.parallel as p; p.use_cores(1); "
        "import scipy.linalg, pyarrow; "
        "print({pyarrow.cpu_count(), *(e['num_threads'] for e in threadpoolctl.threadpool_info())})"
    )
    variables = os.environ | {"OMP_NUM_THREADS": "4", "OPENBLAS_NUM_THREADS": "4"}
    assert subprocess.check_output([sys.executable, "-c", program], env=variables) == b"{1}\n"


def test_commands_that_do_heavy_work_take_jobs():
    lacking = set()
    for name in COMMANDS:
        command = _group.get_command(None, name)
        for part, each in getattr(command, "commands", {"": command}).items():
            if not any("--jobs" in option.opts for option in each.params):
                lacking.add(f"{name} {part}")
    assert {each for each in lacking if "liquid" not in each} == {
        "audit targets",
        "flows rules",
        "lab list",
    }


@pytest.mark.parametrize("flaw", [None, "one-sample", "sparse-r"])
def test_gsw_in_shares_gives_what_it_gives_in_turn(flaw):
    name, bits = f"gsw-{flaw}" if flaw else "gsw", np.uint8([[0], [1], [1], [0], [1]])
    scheme = built_in(name, None, 12, np.random.default_rng(1)).scheme
    shares = [scheme.encrypt(each, each) for each in (bits[:2], bits[2:3], bits[3:])]
    gsw = GSW(12, flaw=flaw, rng=np.random.default_rng(1))
    in_turn = scheme.layout().pack(np.array([gsw.encrypt(int(bit)) for (bit,) in bits]))
    assert np.array_equal(np.vstack(shares), in_turn)


def test_a_large_file_is_read_by_path_only_if_it_is_the_same(tmp_path, monkeypatch):
    monkeypatch.setattr(sharing, "MAX_SENT_BYTES", 10)
    monkeypatch.chdir(tmp_path)
    Path("large").write_bytes(bytes(11))
    Path("small").write_bytes(bytes(10))
    large, small = map(sharing.for_another_machine, find_sources(["large", "small"]))
    monkeypatch.chdir(EXAMPLES)
    (tmp_path / "small").unlink()
    assert (large.name, large.content, large.read(99)) == ("large", None, bytes(11))
    assert small.read(99) == bytes(10)
    status = (path := tmp_path / "large").stat()
    path.write_bytes(b"other bytes")
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    for change in (path.unlink, lambda: None):
        with pytest.raises(ElsewhereError):
            large.read(99)
        change()


@pytest.mark.parametrize(
    ("text", "address"),
    [
        ("127.0.0.1:8786", "tcp://127.0.0.1:8786"),
        (" TCP://LocalHost:8786/ ", "tcp://127.0.0.1:8786"),
        ("tcp://[::1]:8786", "tcp://[::1]:8786"),
        ("tls://scheduler.example:8786", "tls://scheduler.example:8786"),
    ],
)
def test_loopback_and_tls_addresses_pass(text, address):
    assert checked_address(text) == address


@pytest.mark.parametrize(
    "text",
    [
        *("192.0.2.1:8786", "tcp://0.0.0.0:8786", "[::]:8786", "[2001:db8::1]:8786"),
        *("127.0.0.1.example:8786", "localhost.example:8786", "127.0.0.1@192.0.2.1:8786"),
        *("tls://tcp://192.0.2.1:8786", "ws://127.0.0.1:8786", "127.0.0.1", "127.0.0.1:65536", ""),
    ],
)
def test_other_addresses_are_refused_before_any_connection(text, monkeypatch):
    monkeypatch.setattr("bitsleuth.core.cluster._client", lambda _: pytest.fail("it connected"))
    with pytest.raises(UsageError, match=r"needs TLS|is not an address"), on_cluster(text):
        pass


def test_without_dask_one_line_says_how_to_install_it(tmp_path):
    without = "import sys; sys.modules['distributed'] = None"
    done = run(tmp_path, "identify", "-", "--scheduler", "127.0.0.1:1", before=without)
    assert done[:2] == (2, b"") and done[2].endswith(b"pip install '.[dask]'\n")
    assert done[2].count(b"\n") == 1
