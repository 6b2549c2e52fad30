"""Create, Train and Test in the user's terms, for the command line and the workbench alike."""

from pathlib import Path

from bitsleuth.core import units
from bitsleuth.core.errors import UsageError
from bitsleuth.kernels.liquids import N_NEURONS
from bitsleuth.scan.liquid.liquids import Liquids
from bitsleuth.scan.liquid.results import CreationResult, TrainingResult
from bitsleuth.scan.scanner import Scanner
from bitsleuth.scan.search import liquid_candidates


def save_new_liquids(output: Path, count: int, seed: int) -> CreationResult:
    """Draw the fixed weights, and save them."""
    Liquids.create(count, seed).save(output)
    return CreationResult(input=str(output), n_liquids=count, n_neurons=N_NEURONS, seed=seed)


def save_trained_set(scanner: Scanner, name: str, output: Path) -> TrainingResult:
    """Save a scanner with the liquid engine, whose signatures came from `name`."""
    engine = scanner.liquid_engine
    assert engine
    scanner.save(output)
    left_out = [f"{each.name} ({each.reason})" for each in scanner.left_out]
    note = f"{units.count(len(left_out), 'signature')} left out of the set"
    return TrainingResult(
        input=name,
        output=str(output),
        n_liquids=len(engine.liquids),
        near=engine.near,
        n_trained=len(engine.accepted),
        declined=[scanner.names[index] for index in scanner.declined],
        gate_stride_bytes=engine.stride,
        notes=[f"{note}: {units.listed(left_out)}."] if left_out else [],
    )


def pattern_numbers(scanner: Scanner) -> list[int]:
    """Return the user's number for each of the engine's patterns, which are the plain strings."""
    return [index + 1 for index in liquid_candidates(scanner.signatures)]


def pattern_items(scanner: Scanner, items: list[int]) -> list[int]:
    """Turn numbers among all signatures into numbers among the plain strings."""
    places = {number: place for place, number in enumerate([0, *pattern_numbers(scanner)])}
    for item in items:
        if item > len(scanner.names):
            raise UsageError("stream", f"has no signature {item}; the last is {len(scanner.names)}")
        if item not in places:
            name = scanner.names[item - 1]
            raise UsageError("stream", f"signature {item}, {name}, is no plain string; omit it")
    return [places[item] for item in items]
