"""Measure the figures in docs/benchmarks.md: python -m benchmarks [PART]..."""

import random
from pathlib import Path

import click

from benchmarks import accuracy, peers, speed
from training.sources import Sources, data_option

PARTS = {
    "false-alarms": accuracy.false_alarms,
    "fragments": accuracy.fragments,
    "keys": accuracy.repeating_keys,
    "keystreams": accuracy.keystreams,
    "ecb": accuracy.ecb,
    "layers": accuracy.layers,
    "peers": peers.peers,
    "speed": speed.speed,
}


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice([*PARTS, "mixed"]))
@data_option
@click.option("--trials", default=1000, type=click.IntRange(10), show_default=True)
@click.option("--seed", default=2027, show_default=True)
def main(parts: tuple[str, ...], data: Path, trials: int, seed: int) -> None:
    """Print the tables of PARTS, by default all of them."""
    sources = Sources.load(data, "test")
    for part in parts or ("mixed", *PARTS):
        print(f"\n## {part}")
        if part == "mixed":
            peers.mixed_set(data)
        else:
            PARTS[part](random.Random(f"{seed} {part}"), sources, trials)


if __name__ == "__main__":
    main()
