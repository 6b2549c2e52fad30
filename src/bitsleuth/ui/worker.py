"""A worker process: python -m bitsleuth.ui.worker PAGE FOLDER JOBS.

It reads one job a line from standard input, and answers in `wire`'s messages.
"""

import importlib
import json
import os
import queue
import shutil
import sys
import threading
import traceback
from typing import Any, BinaryIO

from bitsleuth.core import notices
from bitsleuth.core.errors import BitsleuthError
from bitsleuth.core.parallel import single_threaded_algebra, use_cores
from bitsleuth.ui.form import Form
from bitsleuth.ui.reply import Reply
from bitsleuth.ui.workers import QUICK_PAGE

_NICENESS = 10
_SWITCH_SECONDS = 0.0002


def _listen(jobs: "queue.SimpleQueue[bytes]", folder: str) -> None:
    for line in sys.stdin.buffer:
        jobs.put(line)
    # The server died with no chance to tidy up.
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)


def _do(page: str, job: dict[str, Any], answers: BinaryIO) -> None:
    form = Form(job["fields"], job["files"])
    reply = Reply(answers, form.names)
    try:
        os.chdir(job["folder"])
        getattr(importlib.import_module(f"bitsleuth.ui.pages.{page}"), job["step"])(form, reply)
    except BitsleuthError as error:
        reply.error(f"{error.source.removeprefix('--')}: {error.cause}")
    except MemoryError:
        reply.error("The work ran out of memory; give it less.")
    except Exception as error:  # A fault of ours must still reach the page.
        traceback.print_exc()
        reply.error(f"bitsleuth failed with {type(error).__name__}; its terminal has the details.")
    reply.end()


def main(page: str, folder: str, n_jobs: str) -> None:
    """Do the jobs of one page until the server goes."""
    # Whatever a library prints must not get among the messages.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    notices.listen(lambda text: Reply(answers, {}).progress(text[:1].upper() + text[1:]))
    use_cores(int(n_jobs) or None)
    jobs: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=[jobs, folder], daemon=True).start()
    if page == QUICK_PAGE:
        from bitsleuth.ui.pages.identify import warm_up

        # Its products are small, and beside other work BLAS's threads mostly wait for each other.
        single_threaded_algebra()
        # An early job would otherwise wait 5 ms for the warming thread after each NumPy call.
        sys.setswitchinterval(_SWITCH_SECONDS)
        threading.Thread(target=warm_up, daemon=True).start()
    elif hasattr(os, "nice"):
        os.nice(_NICENESS)
    while True:
        _do(page, json.loads(jobs.get()), answers)
        os.chdir(folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
