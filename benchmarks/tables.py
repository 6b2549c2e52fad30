"""Printing figures as the Markdown tables of docs/benchmarks.md."""

from collections.abc import Iterable, Sequence


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print each row as soon as it is measured."""
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def share(outcomes: Iterable[object]) -> str:
    """Return the share of true outcomes as a percentage."""
    truths = list(map(bool, outcomes))
    return f"{sum(truths) / len(truths):.1%}"
