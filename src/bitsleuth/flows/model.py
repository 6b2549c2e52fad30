"""A trained detector: how its components reach one verdict, and its file."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from bitsleuth.core.arrays import Array
from bitsleuth.core.errors import ModelError
from bitsleuth.flows.grid import Grid
from bitsleuth.flows.labels import UNKNOWN
from bitsleuth.flows.profiles import Profiles
from bitsleuth.flows.reading import check_columns
from bitsleuth.models.file import ModelFile
from bitsleuth.models.forests import POINT, Forest
from bitsleuth.models.granules import RuleBase
from bitsleuth.readers.logs import Batch, Kind, Log

KIND = "flows"
KIND_VERSION = 1

COMPONENTS = ("rule", "trees", "novelty", "threshold")
BY_RULE, BY_TREES, BY_NOVELTY, BY_THRESHOLD = range(len(COMPONENTS))
RULE_POINTS = 0.5
# Without trees, the SVMs' margins say how sure a rule is.
MARGIN_POINTS = 2

_CHUNK_ROWS = 1 << 14


@dataclass(frozen=True)
class Verdicts:
    """What each component made of each row. Rules and profiles are numbered from 0 here.

    Attributes
    ----------
    labels
        Places in `FlowModel.labels`: 0 is normal.
    components
        Places in `COMPONENTS`.
    suspects
        The attack class with most points, or 0 if the model knows none.
    suspicions, novelties, scores
        In thousandths of a point: the suspect's lead over normal; the cost in the nearest profile;
        and the two as `Settings.scores` joins them.
    """

    cells: Array
    leaves: Array
    rules: Array
    profiles: Array
    suspects: Array
    suspicions: Array
    novelties: Array
    scores: Array
    labels: Array
    components: Array

    @property
    def best_classes(self) -> Array:
        """The class with most points, before any threshold."""
        return np.where(self.suspicions > 0, self.suspects, 0)


@dataclass(frozen=True)
class Settings:
    """The plain values of a model. Thresholds and limits are thousandths of a point.

    Attributes
    ----------
    layout
        That of the logs on which the threshold was set.
    classes
        The normal class, then the attacks.
    label, normal
        The label column in training, and the benign value if the user named it.
    threshold
        A higher score is an alert. With None, the class with most points is the label.
    novelty_limit, attack_limit
        A row that costs more in the profiles of normal rows, or of attacks, is unlike them.
    novelty_floor
        Only the novelty above this adds to the score.
    """

    schema: str
    layout: str
    classes: Sequence[str]
    identifiers: Sequence[str]
    label: str | None = None
    normal: str | None = None
    false_alarms: float | None = None
    threshold: int | None = None
    novelty_divisor: int = 1
    novelty_limit: int = 0
    attack_limit: int = 0
    novelty_floor: int = 0

    def scores(self, suspicions: Array, novelties: Array) -> Array:
        """Return what the threshold is compared with."""
        sums: Array = suspicions + (novelties - self.novelty_floor).clip(0) // self.novelty_divisor
        return sums


@dataclass(frozen=True, eq=False)
class FlowModel:
    """Rules and trees for known attacks, and profiles for everything else.

    A model trained without attack labels has only `profiles`, which then serve as its rules.
    """

    settings: Settings
    grid: Grid
    profiles: Profiles
    rule_base: RuleBase | None = None
    forest: Forest | None = None
    attack_profiles: Profiles | None = None

    @property
    def labels(self) -> list[str]:
        """Every label that a row can get."""
        return [*self.settings.classes, UNKNOWN]

    @cached_property
    def kinds(self) -> dict[str, Kind]:
        """The columns to read, for `open_log`."""
        own = {f.name: Kind.NUMBER if f.values is None else Kind.CATEGORY for f in self.grid.fields}
        label = {self.settings.label or "label": Kind.LABEL}
        return dict.fromkeys(self.settings.identifiers, Kind.IDENTIFIER) | label | own

    def check(self, log: Log) -> None:
        """Raise InputError unless the model can score `log`."""
        check_columns(log, self.settings.schema, self.kinds, "the model")

    def decide(self, batch: Batch) -> Verdicts:
        """Judge the rows of a batch."""
        return self.decide_cells(self.grid.cells({**batch.numbers, **batch.categories}))

    def decide_cells(self, cells: Array) -> Verdicts:
        """Judge rows that `grid.cells` has located."""
        if len(cells) <= _CHUNK_ROWS:
            return self._decide(cells)
        starts = range(0, len(cells), _CHUNK_ROWS)
        parts = [self._decide(cells[start : start + _CHUNK_ROWS]) for start in starts]
        names = [each.name for each in fields(Verdicts)]
        return Verdicts(*(np.concatenate([getattr(each, n) for each in parts]) for n in names))

    def _decide(self, cells: Array) -> Verdicts:
        settings, each = self.settings, np.arange(len(cells))
        profiles, novelties = self.profiles.nearest(cells)
        leaves, rules = np.empty((len(cells), 0, 0), np.uint8), profiles
        conclusions = suspects = suspicions = np.zeros(len(cells), np.int64)
        if self.rule_base:
            rules, conclusions, margins = self.rule_base.decide(self.grid.encode(cells))
            if self.forest:
                leaves = self.forest.leaves(cells)
                totals = self.forest.totals(leaves)
            else:
                totals = np.rint(MARGIN_POINTS * POINT * margins).astype(np.int64)
            totals[each, conclusions] += round(RULE_POINTS * POINT)
            suspects = 1 + totals[:, 1:].argmax(axis=1)
            suspicions = totals[each, suspects] - totals[:, 0]
        labels = best = np.where(suspicions > 0, suspects, 0)
        scores, unknown = suspicions, len(settings.classes)
        if settings.threshold is not None:
            scores = settings.scores(suspicions, novelties)
            is_alert = scores > settings.threshold
            labels = np.where(is_alert, suspects, 0)
            odd = np.flatnonzero(is_alert & ((novelties > settings.novelty_limit) | (best == 0)))
            if self.attack_profiles:
                # The surer the classifiers are, the stranger a row must be to lose its name.
                limits = settings.attack_limit + suspicions[odd].clip(0)
                odd = odd[self.attack_profiles.nearest(cells[odd])[1] > limits]
            labels[odd] = unknown
        components = np.select(
            [labels == unknown, labels == conclusions, labels == best],
            [BY_NOVELTY, BY_RULE if self.rule_base else BY_NOVELTY, BY_TREES],
            BY_THRESHOLD,
        )
        evidence = (rules, profiles, suspects, suspicions, novelties)
        return Verdicts(cells, leaves, *evidence, scores, labels, components)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model atomically."""
        arrays: dict[str, Array] = {}
        for name in ("profiles", "rule_base", "forest", "attack_profiles"):
            if part := getattr(self, name):
                arrays |= part.to_arrays(f"{name}.")
        records = [asdict(field) for field in self.grid.fields]
        metadata = {"settings": asdict(self.settings), "fields": records}
        ModelFile(KIND, KIND_VERSION, arrays, metadata).save(Path(path))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a model, and raise ModelError unless all of it fits together."""
        file = ModelFile.load(Path(path), KIND, KIND_VERSION)
        damaged = ModelError(file.source, "has malformed settings or fields; rebuild it")
        try:
            settings = _settings(file.metadata["settings"])
            grid = Grid.from_records(file.metadata["fields"])
        except (KeyError, TypeError, ValueError) as error:
            raise damaged from error
        profiles, n_classes = Profiles.from_arrays(file, "profiles.", grid), len(settings.classes)
        if n_classes == 1:
            return cls(settings, grid, profiles)
        rule_base, forest = RuleBase.from_arrays(file, "rule_base."), None
        if (rule_base.n_features, rule_base.n_classes) != (len(grid.inputs), n_classes):
            raise damaged
        if "forest.points" in file.arrays:
            forest = Forest.from_arrays(file, "forest.", len(grid.fields), n_classes)
        attacks = Profiles.from_arrays(file, "attack_profiles.", grid)
        return cls(settings, grid, profiles, rule_base, forest, attacks)


def _settings(record: dict[str, Any]) -> Settings:
    own = Settings(**record)
    texts = [own.schema, own.layout, *own.classes, *own.identifiers, own.label, own.normal]
    wholes = [own.threshold or 0, own.novelty_divisor, own.novelty_limit, own.attack_limit]
    wholes.append(own.novelty_floor)
    if not (
        all(isinstance(text, str) for text in [*texts[:-2], *filter(None, texts[-2:])])
        and all(isinstance(number, int) and abs(number) < 1 << 40 for number in wholes)
        and own.classes
        and own.novelty_divisor > 0
        and 0 <= (own.false_alarms or 0) < 1
        and (own.threshold is None) == (own.false_alarms is None)
    ):
        raise ValueError(own)
    return own
