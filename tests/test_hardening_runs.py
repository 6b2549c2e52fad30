"""Full disks, closed pipes, Ctrl-C, no cache, and two runs at once."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
COMMAND = [sys.executable, "-m", "bitsleuth"]
SCAN = ["scan", "-s", ROOT / "examples/signatures.ndb"]
SCORE = ["flows", "score", ROOT / "tests/samples/flows-v1.npz"]
KERNEL = """
import numpy as np
from bitsleuth.kernels.compiler import leaf_kernel
from bitsleuth.kernels.words import load_word

@leaf_kernel
def double(value):
    return value + value

@leaf_kernel
def word(data, place):
    return load_word(data, place)
"""

needs_full_device = pytest.mark.skipif(not os.path.exists("/dev/full"), reason="no /dev/full")


@pytest.fixture
def closed_pipe():
    reading, writing = os.pipe()
    os.close(reading)
    yield writing
    os.close(writing)


@pytest.fixture
def with_kernels(tmp_path):
    """Run code beside a module of kernels that has a cache of its own."""
    (tmp_path / "own.py").write_text(KERNEL)

    def run(code, **settings):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")} | settings
        command = [sys.executable, "-B", "-c", f"from own import *\n{code}"]
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True)
        assert not done.returncode, done.stderr.decode()
        return done.stdout.decode().split()

    return run


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (["audit", "nist", "-", "--sequence-bits", "10000", "--html", "page.html"], 1),
        ([*SCAN, "--gate"], 1),
        ([*SCAN, "missing"], 2),
        ([*SCORE, ROOT / "examples/logs/wednesday.log.gz", "--csv"], 2),
        (["identify", ROOT / "examples/files", "--html", "page.html"], 0),
        (["--help"], 0),
    ],
)
def test_a_closed_pipe_passes_no_gate_and_costs_no_file(arguments, code, closed_pipe, tmp_path):
    data = b"INTERNAL USE ONLY" + bytes(range(128)) * 100
    streams = {"input": data, "stdout": closed_pipe, "stderr": closed_pipe}
    assert subprocess.run([*COMMAND, *arguments], cwd=tmp_path, **streams).returncode == code
    assert (tmp_path / "page.html").exists() == ("--html" in arguments)


@needs_full_device
@pytest.mark.parametrize("arguments", [["--help"], ["identify", "--text", "abc"]])
def test_a_full_disk_gets_one_line(arguments):
    with open("/dev/full", "wb") as full:
        done = subprocess.run([*COMMAND, *arguments], stdout=full, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr.count(b"\n")) == (2, 1)
    assert b"no space left" in done.stderr


@pytest.mark.parametrize(("error", "said"), [("MemoryError", "out of memory"), ("KeyError", "Key")])
def test_no_failure_looks_like_a_finding(error, said):
    code = f"from bitsleuth import cli\ndef fail(**_): raise {error}\n"
    code += "cli._group.main = fail; cli.main()"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 2
    assert said in done.stderr


def test_ctrl_c_is_quiet():
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(
        [*COMMAND, *SCAN, "-"],
        bufsize=0,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        **pipes,
    ) as child:
        child.stdin.write(b"INTERNAL USE ONLY" + bytes(100))
        assert b"Example.Marker" in child.stdout.readline()
        child.send_signal(signal.SIGINT)
        assert child.wait(60) == 130
        assert b"Traceback" not in child.stderr.read()


@pytest.mark.parametrize("then", ["time.sleep(1); time.sleep(60)", "raise RuntimeError"])
def test_ctrl_c_inside_a_callback_from_c_is_not_lost(then):
    code = f"""
import ctypes, signal, time
from bitsleuth import cli
def work(**_):
    ctypes.CFUNCTYPE(None)(lambda: signal.raise_signal(signal.SIGINT))()
    {then}
signal.signal(signal.SIGINT, signal.default_int_handler)
cli._group.main = work
cli.main()
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True)
    assert (done.returncode, done.stderr) == (130, b"")


def test_a_kernel_runs_when_its_cache_cannot_be_saved(with_kernels):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))"
    assert with_kernels(f"{limit}; print(double(2))") == ["4"]


def test_code_for_other_types_is_not_taken_from_the_cache(with_kernels, tmp_path):
    assert with_kernels("print(double(2), double(0.25))") == ["4", "0.5"]
    # Two first runs can leave this behind.
    first, second = sorted(tmp_path.rglob("*.nbc"))
    second.write_bytes(first.read_bytes())
    assert with_kernels("print(double(0.25))") == ["0.5"]


def test_bounds_checks_cover_word_loads(with_kernels):
    code = """
for place in (-1, 0, 2, 3):
    try:
        print(word(np.zeros(10, np.uint8), place))
    except IndexError:
        print("outside")
"""
    assert with_kernels(code, NUMBA_BOUNDSCHECK="1") == ["outside", "0", "0", "outside"]
