"""Printing figures as the Markdown tables of docs/benchmarks.md."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from bitsleuth.render.reproduce import reproduction_table
from bitsleuth.reproduce import Reproduction, reproduce


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print each row as soon as it is measured."""
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def print_reproduction(paper: str, only: str, data: Path) -> None:
    """Print the tables of `bitsleuth reproduce PAPER --only ONLY --full`."""
    for result in reproduce(paper, only=only, full=True, data=data):
        if not isinstance(result, Reproduction):
            raise SystemExit(f"{result.input}: {result.error}")
        table = reproduction_table(result)
        print_table(table.header, table.rows)


def share(outcomes: Iterable[object]) -> str:
    """Return the share of true outcomes as a percentage."""
    truths = list(map(bool, outcomes))
    return f"{sum(truths) / len(truths):.1%}"
