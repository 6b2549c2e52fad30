"""A program as an oracle: the plaintext on its standard input, and the ciphertext on its output."""

import atexit
import os
import shlex
import signal
import subprocess
import tempfile
import threading
from contextlib import suppress
from functools import partial

from bitsleuth.audit.calling import Oracle, too_slow
from bitsleuth.core.errors import InputError, UsageError, describe_os_error
from bitsleuth.core.limits import KIB, MAX_RECORD_BYTES

KEY_PLACEHOLDER = "{key}"

# The command's own timeout comes first, so that it is stopped and not left behind.
_GRACE_SECONDS = 5


def _run(
    line: str, words: list[str], folder: str, timeout: float, key: bytes, plaintext: bytes
) -> bytes:
    command = [word.replace(KEY_PLACEHOLDER, key.hex()) for word in words]
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as complaints:
        given.write(plaintext)
        given.seek(0)
        try:
            process = subprocess.Popen(
                command,
                stdin=given,
                stdout=subprocess.PIPE,
                stderr=complaints,
                process_group=0,
                cwd=folder,
            )
        except OSError as error:
            raise InputError(words[0], f"cannot be run: {describe_os_error(error)}") from error
        was_stopped = threading.Event()

        def stop() -> None:
            was_stopped.set()
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)

        timer = threading.Timer(timeout, stop)
        atexit.register(stop)
        with process:
            timer.start()
            assert process.stdout is not None
            output = process.stdout.read(MAX_RECORD_BYTES + 1)
            if is_too_long := len(output) > MAX_RECORD_BYTES:
                stop()
        timer.cancel()
        atexit.unregister(stop)
        if was_stopped.is_set() and not is_too_long:
            raise too_slow(line, timeout)
        if process.returncode and not is_too_long:
            complaints.seek(0)
            said = " ".join(complaints.read(16 * KIB).decode(errors="replace").split())[-200:]
            raise InputError(line, f"exited with {process.returncode}{': ' * bool(said)}{said}")
    return bytes(output)


def of_command(line: str, timeout: float) -> Oracle:
    """Return an oracle that runs a command, with no shell, once for each plaintext."""
    try:
        words = shlex.split(line)
    except ValueError as error:
        raise UsageError("--command", str(error).lower()) from error
    if not words:
        raise UsageError("--command", "is empty")
    run, patience = partial(_run, line, words, os.getcwd(), timeout), timeout + _GRACE_SECONDS
    if KEY_PLACEHOLDER in line:
        return Oracle(line, run, 2, patience, is_slow=True)
    return Oracle(line, partial(run, b""), 1, patience, is_slow=True)
