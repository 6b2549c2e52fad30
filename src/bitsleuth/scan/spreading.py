"""Scanning many files on a cluster. On one machine the scanner's own threads are faster."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

from bitsleuth.core.limits import MIB
from bitsleuth.core.tasks import LOST, ElsewhereError, Job, current_cluster
from bitsleuth.readers.files import Source
from bitsleuth.readers.sharing import for_another_machine, size_of, stays
from bitsleuth.scan.files import Findings, scan_sources
from bitsleuth.scan.scanner import Scanner

# A worker answers all at once, whereas this process can print matches as it finds them.
MAX_RETURNED_MATCHES = 1_000_000

_GROUP_FILES, _GROUP_BYTES = 256, 2 * MIB

# Findings, and how many bytes of progress have not been reported for them.
_Outcome = tuple[Iterable[Findings], int]


def _groups(sources: Iterable[Source]) -> Iterator[list[Source]]:
    """Small files go together, so that they still share a batch."""
    group: list[Source] = []
    total = 0
    for source in sources:
        size = _GROUP_BYTES + 1 if stays(source) else size_of(source)
        if group and (total + size > _GROUP_BYTES or len(group) == _GROUP_FILES):
            yield group
            group, total = [], 0
        group.append(source)
        total += size
    if group:
        yield group


def _scan_group(scanner: Scanner, raw: bool, group: list[Source]) -> _Outcome:
    findings, n_matches = [], 0
    for found in scan_sources(scanner, group, raw):
        findings.append(found)
        n_matches += len(found.matches) + (len(found.capture.conflicts) if found.capture else 0)
        if n_matches > MAX_RETURNED_MATCHES:
            raise ElsewhereError(found.input, "has more matches than a worker may return")
    return findings, sum(map(size_of, group))


def scan_anywhere(
    scanner: Scanner,
    sources: Sequence[Source],
    raw: bool = False,
    on_progress: Callable[[int], object] = lambda size_bytes: None,
) -> Iterator[Findings]:
    """As `scan_sources`, but on the cluster if there is one."""
    if not current_cluster():
        yield from scan_sources(scanner, sources, raw, on_progress)
        return
    job = Job[list[Source], _Outcome](
        partial(_scan_group, scanner, raw),
        here=lambda group: (scan_sources(scanner, group, raw, on_progress), 0),
        stays=lambda group: stays(group[0]),
        size_bytes=lambda group: sum(map(size_of, group)),
        packed=lambda group: list(map(for_another_machine, group)),
        lost=lambda group: ([Findings(each.name, error=LOST) for each in group], 0),
    )
    for findings, n_bytes in job.run(_groups(sources)):
        on_progress(n_bytes)
        yield from findings
