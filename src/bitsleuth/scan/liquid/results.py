"""What creating, training and testing liquids report."""

from dataclasses import dataclass

from bitsleuth.core.results import Result


@dataclass(frozen=True)
class Errors:
    """Planted copies that raised no alarm, and alarms where there is no copy."""

    misses: int
    false_alarms: int


@dataclass(frozen=True)
class Estimate:
    """The errors to expect of the vote, if the liquids erred independently."""

    misses: float
    false_alarms: float


@dataclass(frozen=True, kw_only=True)
class CreationResult(Result):
    """New liquids, saved as `input`."""

    n_liquids: int
    n_neurons: int
    seed: int


@dataclass(frozen=True, kw_only=True)
class TrainingResult(Result):
    """Liquids trained on `input`.

    Attributes
    ----------
    n_trained
        How many signatures have readouts.
    declined
        The names of the others, which a scan finds without the liquids.
    """

    output: str
    n_liquids: int
    near: int
    n_trained: int
    declined: list[str]
    gate_stride_bytes: int
    notes: list[str]


@dataclass(frozen=True, kw_only=True)
class TrialResult(Result):
    """The errors on one test stream, with no alarm confirmed against the bytes.

    Attributes
    ----------
    n_copies, n_chances
        How many misses, and how many false alarms, were possible.
    liquids, vote
        The errors of each liquid and of their majority, asking every readout at every byte.
    gated_vote
        The errors of the majority behind the gate, which is what a scan uses.
    """

    near: int
    changed: int
    seed: int
    stream_bytes: int
    n_copies: int
    n_chances: int
    liquids: list[Errors]
    vote: Errors
    estimate: Estimate
    gated_vote: Errors
    notes: list[str]
