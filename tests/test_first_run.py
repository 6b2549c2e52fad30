import os
import subprocess
import sys


def test_only_the_first_run_says_that_it_is_compiling(tmp_path):
    (tmp_path / "set").write_text('x = "needle"')
    command = [sys.executable, "-m", "bitsleuth", "scan", "-s", "set", "set"]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    first, second = (
        subprocess.run(command, capture_output=True, cwd=tmp_path, env=environment) for _ in "12"
    )
    assert first.stderr == b"bitsleuth: compiling for this machine; later runs start at once\n"
    assert (second.stderr, second.stdout) == (b"", first.stdout)
