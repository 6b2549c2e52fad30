"""`audit nist`: agreement with NIST's program, speed beside a port, and false alarms."""

import importlib
import json
import os
import random
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.tables import print_table, share
from bitsleuth.audit.nist import NistResult, audit_nist
from bitsleuth.core.arrays import as_array

_PEER_BITS = 100_000
# Bits in a sequence, sequences in an audit, and audits for every 1,000 trials.
_SHAPES = (
    (1000, 1, 10_000),
    (20_544, 1, 4000),
    (100_000, 1, 1000),
    (1_000_000, 1, 1000),
    (100, 1000, 50),
    (1000, 100, 200),
    (40_000, 100, 100),
    (1_000_000, 10, 100),
)


def _timed(name: str, n_bits: int, work: Callable[[], object]) -> tuple[str, ...]:
    start, cpu_start = time.perf_counter(), time.process_time()
    work()
    spent = time.perf_counter() - start, time.process_time() - cpu_start
    return name, f"{n_bits:,}", *(f"{n_bits / seconds / 1e6:.3g}" for seconds in spent)


def _speeds(rng: random.Random) -> Iterator[tuple[str, ...]]:
    for n_bits in (_PEER_BITS, 1_000_000, 100_000_000):
        yield _timed("bitsleuth", n_bits, partial(audit_nist, rng.randbytes(n_bits // 8)))
    try:
        peer = importlib.import_module("nistrng")
    except ImportError:
        yield "nistrng", "not installed", "-", "-"
        return
    # Its own int8 overflows. At this length it leaves out its slowest tests, which favours it.
    bits = np.unpackbits(as_array(rng.randbytes(_PEER_BITS // 8))).astype(int)
    battery = peer.check_eligibility_all_battery(bits, peer.SP800_22R1A_BATTERY)
    work = partial(peer.run_all_battery, bits, battery, False)
    yield _timed(f"nistrng, {len(battery)} tests", _PEER_BITS, work)


def _fails_by_the_standard(result: NistResult) -> bool:
    if result.n_sequences == 1:
        return any(value < 0.01 for test in result.tests for value in test.p_values)
    rows = (row for test in result.tests for row in test.analyses)
    return any(row.is_proportion_flagged or row.is_uniformity_flagged for row in rows)


def false_alarms(sequence_bits: int, n_sequences: int, n_audits: int) -> tuple[str, ...]:
    """Audit fresh data from the operating system, and return a row of the table."""
    n_leaks, uncorrected = 0, []
    for _ in range(n_audits):
        data = os.urandom(sequence_bits * n_sequences // 8)
        result = audit_nist(data, sequence_bits=sequence_bits)
        n_leaks += result.verdict == "leak"
        uncorrected.append(_fails_by_the_standard(result))
    counts = (f"{count:,}" for count in (sequence_bits, n_sequences, n_audits, n_leaks))
    return *counts, f"{n_leaks / n_audits:.2%}", share(uncorrected)


def nist(rng: random.Random, data: Path, trials: int) -> None:
    """Print the tables of docs/nist.md."""
    published = json.loads((data / "audit/e_expected_pvalues.json").read_text())
    expected = sorted(p for each in published["measured_nist_sts_all"].values() for p in each)
    ours = sorted(p for test in audit_nist(data / "audit/e_1M.bin").tests for p in test.p_values)
    difference = np.abs(np.subtract(ours, expected)).max()
    print_table(("P-values for e", "Largest difference"), [(len(ours), f"{difference:.1e}")])
    print_table(("Program", "Bits", "Mbit/s", "Mbit/s of one core"), _speeds(rng))
    print_table(
        ("Sequence bits", "Sequences", "Audits", "Leaks", "False alarms", "Any flag, uncorrected"),
        (
            false_alarms(sequence_bits, n_sequences, max(n_audits * trials // 1000, 1))
            for sequence_bits, n_sequences, n_audits in _SHAPES
        ),
    )
