"""The answers that `lab` gives. docs/lab.md describes each field."""

from dataclasses import dataclass, field
from typing import Literal

from bitsleuth.core.arrays import Array
from bitsleuth.core.results import NOT_IN_JSON, Result
from bitsleuth.models.trained import TrainedModel

Verdict = Literal["better-than-chance", "chance", "inconclusive", "confounded"]


@dataclass(frozen=True)
class Confound:
    """Something other than the classes that could have given a high score, and what was done."""

    name: Literal["length", "duplicates", "few-samples", "row-order"]
    description: str


@dataclass(frozen=True)
class PipelineScore:
    """One pipeline's blind test. Intervals and `p_value` allow for all the pipelines together."""

    name: str
    accuracy: float
    accuracy_interval: tuple[float, float]
    balanced_accuracy: float
    balanced_interval: tuple[float, float]
    p_value: float
    uncorrected_p_value: float
    training_accuracy: float
    n_features: int
    n_selected: int


@dataclass(frozen=True, kw_only=True)
class Comparison(Result):
    """Pipelines ranked on keys that they never saw.

    Attributes
    ----------
    model
        The best pipeline, exactly as it was tested.
    map_hits
        If asked for, shape (rows, columns, classes): where the test samples fall on a
        self-organising map of the best pipeline's training features.
    """

    verdict: Verdict
    summary: str
    classes: list[str]
    n_train: int
    n_test: int
    n_test_keys: int
    key_separation: Literal["verified", "unverified"]
    chance: float
    alpha: float
    pipelines: list[PipelineScore]
    confusion: list[list[int]]
    not_told_apart: list[list[str]]
    confounds: list[Confound]
    notes: list[str]
    permutations: int
    seed: int
    sha256: str
    saved_to: str | None = None
    model: TrainedModel = field(repr=False, compare=False, metadata=NOT_IN_JSON)
    map_hits: Array | None = field(default=None, repr=False, compare=False, metadata=NOT_IN_JSON)


@dataclass(frozen=True)
class GeneratedClass:
    """What went into one class."""

    label: str
    n_samples: int
    n_keys: int
    algorithms: list[str]


@dataclass(frozen=True, kw_only=True)
class Generation(Result):
    """A folder of samples, whose name is the `input`."""

    classes: list[GeneratedClass]
    message_bytes: int
    seed: int


@dataclass(frozen=True, kw_only=True)
class Prediction(Result):
    """The class of one row of a table, or 'unknown'."""

    label: str
    confidence: float
    evidence: list[str]
    model_version: str


@dataclass(frozen=True)
class Choice:
    """A stage, with the option that chooses it and the settings that it has."""

    kind: str
    name: str
    summary: str
    settings: list[str]


@dataclass(frozen=True, kw_only=True)
class Catalogue(Result):
    """The names that `lab` takes."""

    families: dict[str, list[str]]
    stages: list[Choice]
