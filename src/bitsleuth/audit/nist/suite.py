"""Running the battery over a file, and wording the result."""

import os
from collections.abc import Callable, Sequence

from bitsleuth.audit.nist.battery import BATTERY, score_sequence
from bitsleuth.audit.nist.result import Finding, NistResult
from bitsleuth.audit.nist.scores import Scores
from bitsleuth.audit.nist.sequences import (
    MAX_AWKWARD_SEQUENCE_BITS,
    MIN_SEQUENCE_BITS,
    Sequences,
    check_sequence_bits,
)
from bitsleuth.audit.nist.tally import MAX_LISTED_SEQUENCES, Tally
from bitsleuth.audit.nist.verdict import find_leaks
from bitsleuth.audit.result import Verdict
from bitsleuth.core import units
from bitsleuth.core.arrays import Bytes
from bitsleuth.core.errors import UsageError
from bitsleuth.core.limits import MIB
from bitsleuth.core.tasks import Job
from bitsleuth.readers.bitstreams import BitStream
from bitsleuth.readers.files import Source

PIPE_BUDGET_BYTES = 16 * MIB
# Below this only five simple counts apply, which is too little to call a pass.
MIN_VERDICT_BITS = 1000
# Shorter sequences spend their time in Python, and longer ones need too much memory each.
_THREADED_BITS = range(100_000, MAX_AWKWARD_SEQUENCE_BITS // 2)


def _score(bits: Bytes) -> tuple[int, list[Scores | None]]:
    return len(bits), score_sequence(bits)


def _tally(sequences: Sequences, on_progress: Callable[[int], None]) -> tuple[list[Tally], int]:
    """Return each test's totals, and the number of bits that were read."""
    tallies = [Tally(test) for test in BATTERY]
    n_read = 0
    is_short = sequences.sequence_bits < _THREADED_BITS.start
    job = Job(_score, "processes" if is_short else "threads", size_bytes=len)
    is_huge = sequences.sequence_bits >= _THREADED_BITS.stop
    scored = map(_score, sequences) if is_huge else job.run(sequences)
    for number, (n_bits, all_scores) in enumerate(scored, 1):
        is_whole = n_bits == sequences.sequence_bits
        for tally, scores in zip(tallies, all_scores, strict=True):
            if scores is not None and (is_whole or number > 1):
                tally.add_extremes(scores, n_read, n_bits)
                if is_whole:
                    tally.add_sequence(scores, number)
        n_read += n_bits
        on_progress(n_bits)
    return tallies, n_read


def _shortage(n_bits: int, sequence_bits: int, is_budget_spent: bool) -> str | None:
    has = f"has {units.count(n_bits, 'bit')}"
    more = "raise --max-bytes" if is_budget_spent else "supply more"
    if n_bits < MIN_VERDICT_BITS:
        return f"{has}, and a verdict needs {MIN_VERDICT_BITS:,}; {more}"
    if n_bits < sequence_bits:
        return f"{has}, and one sequence is {sequence_bits:,}; {more} or lower --sequence-bits"
    return None


def _summary(tallies: Sequence[Tally], findings: Sequence[Finding]) -> str:
    n_applied = sum(tally.n_tried > 0 for tally in tallies)
    n_p_values = sum(tally.n_tried * len(tally.test.labels) for tally in tallies)
    of_all = "" if n_applied == len(tallies) else f" that apply, of {len(tallies)},"
    failing = f"{len(findings) or 'None'} of the {n_applied} tests{of_all}"
    return f"{failing} found a leak, allowing for {n_p_values:,} p-values."


def _notes(n_sequences: int, leftover_bits: int, spent_bytes: int | None) -> list[str]:
    notes = []
    if spent_bytes:
        notes.append(
            f"Reading stopped after {units.size(spent_bytes)}, and there is more; "
            "raise --max-bytes to test it."
        )
    if n_sequences and leftover_bits:
        fate = (
            "are too few to test"
            if leftover_bits < MIN_SEQUENCE_BITS
            else "count towards the verdict as a shorter sequence, but are not in the tables"
        )
        notes.append(f"Bits left over after the last whole sequence ({leftover_bits:,}) {fate}.")
    if n_sequences > MAX_LISTED_SEQUENCES:
        notes.append(
            f"Single p-values are kept for the first {MAX_LISTED_SEQUENCES:,} sequences; "
            "the analysis and the verdict cover them all."
        )
    return notes


def audit_nist(
    data: bytes | str | os.PathLike[str],
    *,
    format: str = "auto",
    sequence_bits: int | None = None,
    alpha: float = 0.01,
    max_bytes: int | None = None,
    on_progress: Callable[[int], None] = lambda n_bits: None,
) -> NistResult:
    """Run the 15 tests of NIST SP 800-22 rev 1a, and give one verdict on all their p-values.

    Parameters
    ----------
    data
        The content of a file, or its path, or "-" for standard input.
    format
        "auto", "raw", "hex" or "bits".
    sequence_bits
        The length of each sequence: by default a million, or everything if there are fewer than
        two million bits.
    alpha
        The most that the chance of calling good data a leak may be.
    max_bytes
        How many decoded bytes to test: by default all of a file, and 16 MiB of a pipe or device.
    on_progress
        Called with the number of bits in each sequence that is done.

    Raises
    ------
    InputError
        If the data cannot be read or decoded.
    UsageError
        If a setting is out of range.

    Examples
    --------
    >>> import hashlib
    >>> result = audit_nist(hashlib.shake_128(b"seed").digest(125_000))
    >>> result.verdict, result.tests[0].name, len(result.tests)
    ('no-leak-found', 'frequency', 15)
    >>> audit_nist(bytes(range(256)) * 100).verdict
    'leak'
    """
    if not 0 < alpha < 1:
        raise UsageError("--alpha", "must be above 0 and below 1")
    if max_bytes is not None and max_bytes < 1:
        raise UsageError("--max-bytes", "must be at least 1")
    if sequence_bits is not None:
        check_sequence_bits(sequence_bits)
    if isinstance(data, str | os.PathLike):
        source = Source(os.fspath(data))
    else:
        source = Source("<bytes>", content=bytes(memoryview(data)))
    if max_bytes is None and source.may_be_endless:
        max_bytes = PIPE_BUDGET_BYTES

    with BitStream(source, format) as stream:
        sequences = Sequences(stream, sequence_bits, max_bytes)
        tallies, n_bits = _tally(sequences, on_progress)
    sequence_bits = sequences.sequence_bits
    n_sequences, leftover_bits = divmod(n_bits, sequence_bits or 1)
    shortage = _shortage(n_bits, sequence_bits, sequences.is_budget_spent)
    findings = [] if shortage else find_leaks(tallies, sequence_bits, alpha)
    verdict: Verdict = "insufficient-data" if shortage else "leak" if findings else "no-leak-found"
    return NistResult(
        input=source.name,
        error=shortage,
        verdict=verdict,
        alpha=alpha,
        summary="There is too little data to judge." if shortage else _summary(tallies, findings),
        findings=findings,
        format=stream.format,
        bits_used=n_bits,
        sequence_bits=sequence_bits,
        n_sequences=n_sequences,
        leftover_bits=leftover_bits,
        is_budget_spent=sequences.is_budget_spent,
        notes=stream.notes
        + _notes(n_sequences, leftover_bits, max_bytes if sequences.is_budget_spent else None),
        tests=[tally.outcome(n_sequences, sequence_bits) for tally in tallies],
    )
