"""The liquid paper: errors against the number of liquids, and throughput."""

import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from bitsleuth.core import units
from bitsleuth.core.errors import InputError
from bitsleuth.core.limits import KIB, MIB
from bitsleuth.reproduce.datasets import PublicData
from bitsleuth.reproduce.figures import Sheet, Tally, mean_interval
from bitsleuth.reproduce.result import Claim
from bitsleuth.reproduce.run import Run
from bitsleuth.scan.liquid import LiquidEngine, Liquids, Trial
from bitsleuth.scan.liquid.engine import MAX_SIGNATURE_BYTES
from bitsleuth.scan.liquid.trial import DEFAULT_COPIES, DEFAULT_RANDOM_ITEMS
from bitsleuth.scan.signatures import read_signatures

# The paper's 1,300 to 1,500 bits.
SHORTEST_BYTES, LONGEST_BYTES = 163, 187
N_SIGNATURES = 1000

# An even number of liquids can tie.
_COUNTS = range(1, 16, 2)
_NEAR = 8
# What the readouts are trained to accept, and how many bytes of each copy are changed. Exact
# copies are never missed, so only copies past the training show what the vote does.
_CASES = {"exact copies": (0, 0), f"{2 * _NEAR} bytes changed": (_NEAR, 2 * _NEAR)}
_TIMINGS, _TIMING_SECONDS = 5, 0.02
_UNGATED_BYTES = 2 * KIB
_NEGLIGIBLE = Claim("negligible", "Results")
_MISSES = {1: Claim("0.1% to 80%", "Results", (0.001, 0.8)), _COUNTS[-1]: _NEGLIGIBLE}
_HARDWARE = Claim("over 16, in hardware", "Hardware model concept", (16, 16))


def plain_strings(path: Path) -> list[bytes]:
    """Return the distinct plain strings that are not too long for liquids, longest first."""
    strings = {each.literal for each in read_signatures(path).signatures if each.literal}
    fitting = [each for each in strings if len(each) <= MAX_SIGNATURE_BYTES]
    if not fitting:
        raise InputError(str(path), "has no signature without wildcards; give another database")
    return sorted(fitting, key=lambda each: (-len(each), each))


# ClamAV's own main.ndb comes from `sigtool --unpack main.cvd`, and is preferred if it is there.
CLAMAV = PublicData(
    "a ClamAV database",
    "https://www.rfxn.com/downloads/rfxn.ndb",
    "scan",
    ["main.ndb"],
    plain_strings,
    32 * MIB,
)


def _trial(run: Run, engine: LiquidEngine, changed: int, n_copies: int) -> Trial:
    rng = np.random.default_rng(seed := run.seed_of("stream", changed))
    copies = rng.permutation(engine.accepted)[:n_copies] + 1
    items = rng.permutation(np.pad(copies, (0, DEFAULT_RANDOM_ITEMS))).tolist()
    done = iter(range(1, len(engine.liquids) + 1))

    def advance(_: int) -> None:
        run.on_progress(next(done), len(engine.liquids))

    return Trial(engine, items, changed, seed, advance)


def errors(run: Run, title: str, strings: Sequence[bytes]) -> Iterator[Sheet]:
    """Yield the misses and the false alarms of the vote, with no gate and no confirmation."""
    liquids = Liquids.create(_COUNTS[-1], run.seed_of("liquids"))
    n_copies = run.size(DEFAULT_COPIES, N_SIGNATURES)
    misses, alarms, of_misses, of_alarms = [], [], [], []
    for case, (near, changed) in _CASES.items():
        engine = liquids.train(strings, near)
        trial = _trial(run, engine, changed, n_copies)
        for count in _COUNTS:
            found, name = trial.vote_errors(count), units.count(count, "liquid")
            missed, false = found.misses / trial.n_copies, found.false_alarms / trial.n_chances
            claim = None if changed else _MISSES.get(count)
            misses.append(Tally(name, case, missed, trial.n_copies, claim))
            alarms.append(Tally(name, case, false, trial.n_chances, claim and _NEGLIGIBLE))
        last, expected = trial.vote_errors(_COUNTS[-1]), trial.estimate(_COUNTS[-1])
        formula = f"{case.capitalize()}: of {_COUNTS[-1]} liquids the paper's formula expects"
        of_misses.append(
            f"{formula} {expected.misses:.3g} misses, and there were {last.misses:,}. "
            f"{units.count(len(engine.declined), 'signature')} got no readout."
        )
        of_alarms.append(
            f"{formula} {expected.false_alarms:.2g} false alarms, and there were "
            f"{last.false_alarms:,}."
        )
    procedure = (
        f"{len(strings):,} signatures of {min(map(len, strings))} to {max(map(len, strings))} "
        f"bytes; up to {n_copies:,} planted among 0.4 Mb of random bits; the readouts for changed "
        f"copies learned to accept {_NEAR} changes"
    )
    yield Sheet(f"Misses on {title}", procedure, misses, of_misses)
    procedure = "the same streams; a trial is one readout at one byte"
    yield Sheet(f"False alarms on {title}", procedure, alarms, of_alarms)


def _gigabits_a_second(search: Callable[[bytes], object], data: bytes) -> float:
    """Go by processor time, which other programs disturb least, over a few ticks of its clock."""
    start, n_bits = time.thread_time(), 0
    while (seconds := time.thread_time() - start) < _TIMING_SECONDS:
        search(data)
        n_bits += 8 * len(data)
    return n_bits / seconds / 1e9


def _speed(count: int, method: str, search: Callable[[bytes], object], data: bytes) -> Tally:
    search(data[:KIB])  # Loading the kernels is no part of the rate.
    rates = [_gigabits_a_second(search, data) for _ in range(_TIMINGS)]
    name, claim = units.count(count, "liquid"), _HARDWARE if count == _COUNTS[-1] else None
    return Tally(name, method, float(np.mean(rates)), _TIMINGS, claim, mean_interval(rates))


def _without_gate(engine: LiquidEngine, data: bytes) -> None:
    for liquid in range(len(engine.liquids)):
        engine.votes(data, liquid)


def throughput(run: Run, title: str, strings: Sequence[bytes]) -> Sheet:
    """Time one core on random bytes."""
    noise = np.random.default_rng(run.seed_of("noise")).bytes(run.size(16, 64) * MIB)
    tallies = []
    for count in run.each(_COUNTS):
        liquids = Liquids.create(count, run.seed_of("liquids"))
        exact, near = (liquids.train(strings, each) for each in (0, _NEAR))
        tallies.append(_speed(count, "behind the gate", exact.find, noise))
        tallies.append(_speed(count, f"behind the gate, near {_NEAR}", near.find, noise))
        if count in (_COUNTS[0], _COUNTS[-1]):
            ungated = partial(_without_gate, exact)
            tallies.append(_speed(count, "at every byte", ungated, noise[:_UNGATED_BYTES]))
    return Sheet(
        f"Throughput on {title}, in Gbit/s",
        f"one core on {units.size(len(noise))} of random bytes, or {units.size(_UNGATED_BYTES)} "
        f"with no gate; the mean of {_TIMINGS} timings",
        tallies,
        [
            "The paper's figure is a projection for a circuit, which would run at every byte.",
            "With no gate, a liquid here runs once a byte for each distinct length of signature.",
        ],
        unit="gbit-per-second",
    )


def random_strings(run: Run) -> Iterator[Sheet]:
    """Random signatures of the paper's lengths."""
    rng = np.random.default_rng(run.seed_of("strings"))
    lengths = rng.integers(SHORTEST_BYTES, LONGEST_BYTES, N_SIGNATURES, endpoint=True)
    strings = [rng.bytes(length) for length in lengths.tolist()]
    yield from errors(run, "random strings", strings)
    yield throughput(run, "random strings", strings)


def clamav_strings(run: Run) -> Iterator[Sheet]:
    """The longest signatures of a ClamAV database."""
    strings = run.data.load(CLAMAV)[:N_SIGNATURES]
    title = f"the longest plain signatures of {(run.data.find(CLAMAV) or Path()).name}"
    yield from errors(run, title, strings)
    yield throughput(run, title, strings)
