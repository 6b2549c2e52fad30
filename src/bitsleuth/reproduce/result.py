"""The answer that `reproduce` gives. docs/reproduce.md describes each field."""

from dataclasses import dataclass
from typing import Literal

from bitsleuth.core.results import Result

Unit = Literal["share", "gbit-per-second"]


@dataclass(frozen=True)
class Claim:
    """What a paper reports, and where. `bounds` is None if it gives only words."""

    text: str
    where: str
    bounds: tuple[float, float] | None = None


@dataclass(frozen=True)
class Figure:
    """One method's result under one condition.

    Attributes
    ----------
    interval, n_trials
        The 95% interval, and how many trials it rests on.
    versus_paper, versus_chance
        Where the interval lies, if there is a number to compare it with.
    """

    condition: str
    method: str
    value: float
    interval: tuple[float, float]
    n_trials: int
    paper: Claim | None
    versus_paper: Literal["below", "overlaps", "above"] | None
    versus_chance: Literal["below", "overlaps", "above"] | None


@dataclass(frozen=True, kw_only=True)
class Reproduction(Result):
    """One table of an experiment.

    Attributes
    ----------
    procedure
        The data and the split, with any reduction from the paper's size.
    chance
        What guessing scores, where that is in question. The intervals then hold all at once.
    """

    paper: str
    experiment: str
    title: str
    procedure: str
    size: Literal["quick", "full"]
    seed: int
    unit: Unit
    chance: float | None
    figures: list[Figure]
    notes: list[str]
