"""Run `python -m fuzz [TARGET...]`. Each target has a process of its own, with bounds checks on."""

import hashlib
import importlib
import os
import pkgutil
import subprocess
import sys
import time
import traceback
from collections.abc import Callable
from pathlib import Path

import click

_SLOW_SECONDS = 5
# Slow inputs are judged by processor time, and not by the clock as libFuzzer would.
_LIMITS = (
    "-report_slow_units=300",
    "-max_len=20000",
    "-len_control=0",
    "-timeout=300",
    "-rss_limit_mb=3000",
    "-print_final_stats=1",
)


def _fault(target: Callable[[bytes], None], data: bytes) -> str | None:
    from bitsleuth.core.errors import BitsleuthError

    # The first try may include compiling.
    for _ in range(2):
        start = time.process_time()
        try:
            target(data)
        except BitsleuthError:
            pass
        except Exception:
            return traceback.format_exc()
        if time.process_time() - start < _SLOW_SECONDS:
            return None
    return f"over {_SLOW_SECONDS} s"


def _fuzz(name: str, seconds: int, folder: Path) -> None:
    """Run one target, keeping the shortest input for each place that fails. It never returns."""
    import atheris  # type: ignore[import-untyped, import-not-found, unused-ignore]

    from bitsleuth import kernels

    # Numba cannot compile instrumented code.
    for module in pkgutil.iter_modules(kernels.__path__):
        importlib.import_module(f"{kernels.__name__}.{module.name}")
    with atheris.instrument_imports(include=["bitsleuth"]):
        from fuzz.targets import TARGETS

        target, make_seeds = TARGETS[name]

        def attempt(data: bytes) -> None:
            if fault := _fault(target, data):
                place = [line for line in fault.splitlines() if "bitsleuth" in line][-1:]
                case = folder / "faults" / f"{name}-{_short_hash(str(place).encode())}"
                if not case.exists() or len(data) < case.stat().st_size:
                    case.write_bytes(data)
                    case.with_suffix(".txt").write_text(fault)

        corpus = folder / "corpus" / name
        corpus.mkdir(parents=True, exist_ok=True)
        # Running the seeds first keeps compiling out of the time allowed.
        for seed in make_seeds():
            (corpus / _short_hash(seed)).write_bytes(seed)
            attempt(seed)
        options = (f"-max_total_time={seconds}", f"-artifact_prefix={folder}/faults/{name}-")
        atheris.Setup([name, str(corpus), *options, *_LIMITS], attempt)
        atheris.Fuzz()


def _short_hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:12]


@click.command()
@click.argument("names", nargs=-1)
@click.option("--seconds", default=120, show_default=True, help="For each target.")
@click.option("--folder", default="build/fuzz", show_default=True, type=Path)
@click.option("--here", is_flag=True, hidden=True)
def main(names: tuple[str, ...], seconds: int, folder: Path, here: bool) -> None:
    """Fuzz the targets in NAMES, or all, and exit with 1 if any input is left in FOLDER/faults."""
    if here:
        _fuzz(names[0], seconds, folder)
    from fuzz.targets import TARGETS

    if unknown := set(names) - set(TARGETS):
        raise click.UsageError(f"{min(unknown)} is not one of {', '.join(TARGETS)}")
    (folder / "faults").mkdir(parents=True, exist_ok=True)
    # Numba's cache does not tell checked code from unchecked.
    checked = os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(folder / "numba")}
    has_failed = False
    for name in names or TARGETS:
        log = folder / f"{name}.log"
        options = ("--here", "--seconds", str(seconds), "--folder", str(folder))
        with log.open("w") as stream:
            command = [sys.executable, "-m", "fuzz", name, *options]
            code = subprocess.run(command, env=checked, stdout=stream, stderr=stream).returncode
        done = [line for line in log.read_text(errors="replace").splitlines() if "Done " in line]
        print(f"{name}: {done[-1] if done and not code else f'stopped; see {log}'}", flush=True)
        has_failed |= bool(code)
    for fault in (faults := sorted((folder / "faults").iterdir())):
        print(fault)
    sys.exit(has_failed or bool(faults))


main()
