"""Work on logs as tasks: batch by batch or, where a cluster has many logs, log by log."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from bitsleuth.core.errors import InputError
from bitsleuth.core.limits import MIB
from bitsleuth.core.parallel import single_threaded_algebra
from bitsleuth.core.tasks import Job, Outcome, current_cluster, note_done_here
from bitsleuth.flows.model import FlowModel
from bitsleuth.flows.reading import Reading, replay
from bitsleuth.readers.files import Source
from bitsleuth.readers.logs import Batch, Log, open_log
from bitsleuth.readers.sharing import job_on_sources, size_of, stays

# A worker answers for a whole log at once. A longer one is parsed here, and sent in batches.
MAX_WHOLE_BYTES, MAX_WHOLE_ROWS = 64 * MIB, 500_000


def _without_file(log: Log) -> Log:
    nothing: Any = None
    return replace(log, _batches=nothing, _release=nothing)


def _each_batch(
    reading: Reading, batches: Iterator[tuple[Log, Batch]], work: Callable[[Log, Batch], Outcome]
) -> Iterator[tuple[Log, Batch, Outcome]]:
    """Yield each batch with its outcome: as tasks for files, with no reading ahead for pipes."""
    if reading.may_wait:
        note_done_here(reading.name, "includes a pipe, whose rows must not wait for others")
        with single_threaded_algebra():
            yield from ((*pair, work(*pair)) for pair in batches)
        return
    faults, waiting = [], deque[tuple[Log, Batch]]()

    def until_a_fault() -> Iterator[tuple[Log, Batch]]:
        try:
            for pair in batches:
                waiting.append(pair)
                yield pair
        except InputError as error:
            faults.append(error)

    # The batches before a fault still get their answers.
    job = Job[tuple[Log, Batch], Outcome](
        lambda pair: work(*pair),
        "threads",
        size_bytes=lambda pair: 8 * len(pair[1]) * len(pair[0].columns),
        packed=lambda pair: (_without_file(pair[0]), pair[1]),
    )
    yield from ((*waiting.popleft(), outcome) for outcome in job.run(until_a_fault()))
    if faults:
        raise faults[0]


def _whole_log(
    model: FlowModel,
    label: str | None,
    work: Callable[[Log, Batch], Outcome],
    keeps_columns: bool,
    source: Source,
) -> tuple[Log, list[Batch], list[Outcome]] | None:
    """Run in a worker. None leaves the log to the reading, which knows how to report a fault."""
    batches, outcomes = [], []
    try:
        with open_log(source, label, model.kinds) as log:
            model.check(log)
            for batch in log.batches():
                outcomes.append(work(log, batch))
                bare = Batch(batch.rows, {}, {}, {}, bad_rows=batch.bad_rows)
                batches.append(batch if keeps_columns else bare)
                if sum(map(len, batches)) > MAX_WHOLE_ROWS:
                    return None
    except InputError:
        return None
    return _without_file(log), batches, outcomes


def worked_on(
    model: FlowModel,
    reading: Reading,
    check: Callable[[Log], None],
    label: str | None,
    work: Callable[[Log, Batch], Outcome],
    keeps_columns: bool = True,
) -> Iterator[tuple[Log, Batch, Outcome]]:
    """Yield each batch with its log and its outcome, in order.

    Without `keeps_columns`, a batch may have only the numbers of its rows.
    """
    batches = partial(reading.batches, check, label, model.kinds)
    sources = [each for each in reading.inputs if isinstance(each, Source)]
    if not (current_cluster() and 1 < len(sources) == len(reading.inputs)) or reading.may_wait:
        yield from _each_batch(reading, batches(), work)
        return
    whole_log = partial(_whole_log, model, label, work, keeps_columns)
    job = job_on_sources(whole_log, lost=lambda _: None, here=lambda _: None)
    job = job._replace(stays=lambda source: stays(source) or size_of(source) > MAX_WHOLE_BYTES)
    for source, whole in zip(sources, job.run(sources), strict=True):
        if whole is None:
            yield from _each_batch(reading, batches(source), work)
        else:
            log, parsed, outcomes = whole
            # The replay counts the rows and reports the bad ones, and `check` may yet refuse it.
            for number, pair in enumerate(batches(replay(log, parsed))):
                yield *pair, outcomes[number]
