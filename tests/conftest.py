import json
import os
import random
import re
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
from hypothesis import settings

ROOT = Path(__file__).parent.parent

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture
def rng():
    return random.Random(20270102)


@pytest.fixture(scope="session")
def memo():
    return (ROOT / "examples/memo.txt").read_bytes()


@pytest.fixture(scope="session")
def prose():
    """English that no model was trained on: the topic pages of Python's own manual."""
    from pydoc_data.topics import topics

    return " ".join(" ".join(topics.values()).split()).encode("ascii", "ignore")


@pytest.fixture(scope="session")
def public_data():
    if not os.environ.get("BITSLEUTH_DATA"):
        pytest.skip("set BITSLEUTH_DATA to the folder of public data")
    return Path(os.environ["BITSLEUTH_DATA"])


@pytest.fixture(scope="session")
def tool():
    """Pipe bytes through a real program."""

    def run(command, data):
        name, *arguments = command.split()
        if not shutil.which(name):
            pytest.skip(f"{name} is not installed")
        return subprocess.run(
            [name, *arguments], input=data, capture_output=True, check=True
        ).stdout

    return run


@pytest.fixture
def bitsleuth(tmp_path):
    """Run the command in the test's own folder."""

    def run(*arguments, stdin=b""):
        command = [sys.executable, "-m", "bitsleuth", *map(str, arguments)]
        done = subprocess.run(command, input=stdin, capture_output=True, cwd=tmp_path, timeout=120)
        assert b"Traceback" not in done.stderr, done.stderr.decode()
        # Whichever test first needs a kernel is told that it is being compiled.
        done.stderr = re.sub(rb"bitsleuth: compiling for this machine.*\n", b"", done.stderr)
        done.errors = done.stderr.decode().splitlines()
        if "--json" in arguments:
            done.records = [json.loads(line) for line in done.stdout.splitlines()]
        return done

    return run


@pytest.fixture
def cli(bitsleuth):
    return partial(bitsleuth, "identify")


@pytest.fixture
def lab(bitsleuth):
    return partial(bitsleuth, "lab")


@pytest.fixture(scope="session")
def modes(tmp_path_factory):
    """Generated AES-ECB and AES-CBC samples."""
    from bitsleuth.lab import generate

    folder = tmp_path_factory.mktemp("generated") / "modes"
    generate(["aes-ecb", "aes-cbc"], folder, count=150, length=1024, seed=1)
    return folder
