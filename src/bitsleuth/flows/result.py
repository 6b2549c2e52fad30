"""What the `flows` commands say. Rates run from 0 to 1, and thresholds are in points."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from bitsleuth.core.results import Result


@dataclass(frozen=True)
class ClassRows:
    """How many rows one class had, and what became of them. All but `rows` count distinct ones."""

    name: str
    rows: int
    trained_on: int
    held_out: int
    held_out_alerts: float | None


@dataclass(frozen=True, kw_only=True)
class Training(Result):
    """What `train` did."""

    schema: str
    label: str | None
    rows: int
    distinct_rows: int
    classes: list[ClassRows]
    columns: list[str]
    dropped: Mapping[str, str]
    components: Mapping[str, int]
    false_alarms: float | None
    threshold: float | None
    notes: list[str]
    seed: int
    saved_to: str | None = None


@dataclass(frozen=True, kw_only=True)
class Calibration(Result):
    """What `calibrate` did, and the share of the rows that raise an alert before and after."""

    rows: int
    false_alarms: float
    threshold: float
    alert_rate: float
    previous_threshold: float | None
    previous_alert_rate: float
    notes: list[str]
    saved_to: str | None = None


@dataclass(frozen=True, kw_only=True)
class Evaluation(Result):
    """How a model's labels compare with a log's own. docs/flows.md defines each figure.

    Attributes
    ----------
    unthresholded
        The same figures for the class with most points, if the model knows any attack.
    roc, growth
        Pairs of false-positive and detection rates; and of rule counts and validation accuracies.
    """

    rows: int
    accuracy: float
    macro_f1: float
    binary: Mapping[str, float | None]
    classes: Mapping[str, Mapping[str, Any]]
    confusion: Mapping[str, Mapping[str, int]]
    attacks: Mapping[str, Mapping[str, Any]]
    components: Mapping[str, int]
    unthresholded: Mapping[str, Any] | None
    false_alarms: float | None
    roc_auc: float | None
    roc: list[list[float]]
    growth: list[list[float]]
    notes: list[str] = field(default_factory=list)
