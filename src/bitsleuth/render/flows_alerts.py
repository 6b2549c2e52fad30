"""Printing the worst alerts: at the end of a file, or whenever a pipe falls quiet."""

import threading
import time
from collections.abc import Callable, Iterable

from bitsleuth.core.errors import OutputError
from bitsleuth.flows.alerts import WorstGroups
from bitsleuth.flows.scoring import Scores
from bitsleuth.render.console import print_output
from bitsleuth.render.flows import alerts_layout
from bitsleuth.render.terminal import to_lines

QUIET_SECONDS = 1.5
MAX_HELD_SECONDS = 15


def print_alerts(
    batches: Iterable[Scores], source: str, most: int, clear: Callable[[], None], *, is_live: bool
) -> int:
    """Print the `most` worst groups of each stretch of rows, and return the number of alerts."""
    worst, lock, timer = WorstGroups(most), threading.Lock(), None
    n_alerts, since = 0, time.monotonic()
    failures: list[Exception] = []

    def show(even_if_quiet: bool = False) -> None:
        nonlocal worst, since
        with lock:
            if worst.counts or (even_if_quiet and worst.n_rows):
                clear()
                print_output("\n".join(to_lines(alerts_layout(worst, source))))
                worst = WorstGroups(most)
            since = time.monotonic()

    def show_from_timer() -> None:
        try:
            show()
        except (BrokenPipeError, OutputError) as error:
            failures.append(error)

    try:
        for scores in batches:
            if failures:
                break
            if timer:
                timer.cancel()
            with lock:
                worst.add(scores)
            n_alerts += len(scores.alerts)
            if is_live:
                if time.monotonic() - since > MAX_HELD_SECONDS:
                    show()
                timer = threading.Timer(QUIET_SECONDS, show_from_timer)
                timer.start()
    finally:
        if timer:
            timer.cancel()
        show(even_if_quiet=True)
    if failures:
        raise failures[0]
    return n_alerts
