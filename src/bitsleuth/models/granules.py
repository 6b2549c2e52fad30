"""The rule base of a granular classifier, which predicts from arrays alone."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from bitsleuth.core.arrays import Array
from bitsleuth.core.errors import ModelError
from bitsleuth.models.file import ModelFile
from bitsleuth.models.machines import Machine
from bitsleuth.models.premises import (
    Clusters,
    Condition,
    Cut,
    Interval,
    Nearest,
    Split,
    conjunction,
    descend,
)

__all__ = ["Granule", "Interval", "Nearest", "Rule", "RuleBase", "Split"]

LAYOUT_VERSION = 1


@dataclass(frozen=True, eq=False)
class Granule:
    """A region of the input: its conclusion, its training rows by class, and the share right."""

    machine: Machine
    class_counts: Array
    precision: float


@dataclass(frozen=True, eq=False)
class Rule:
    """If every condition of `premise` holds, then an SVM decides among `classes`.

    Attributes
    ----------
    premise
        `Interval`s, or `Nearest`s from the first choice to the last. Empty for an only rule.
    classes
        The class numbers that the rule can answer. With one, no SVM runs.
    class_counts
        The training rows that meet the premise, by class number.
    precision
        The share of those rows that the conclusion gets right.
    """

    premise: tuple[Condition, ...]
    classes: tuple[int, ...]
    class_counts: Array
    precision: float
    n_support_vectors: int

    @property
    def support(self) -> int:
        """How many training rows meet the premise."""
        return int(self.class_counts.sum())


@dataclass(frozen=True, eq=False)
class RuleBase:
    """Rules, numbered from 0, of which exactly one covers any row.

    Granule 0 is the whole input, and each split divides one granule. Those never divided are the
    rules. `accuracies` holds the validation accuracy before any split and after each; with
    `max_rules=1` no row is held out, and it is the training accuracy.
    """

    granules: tuple[Granule, ...]
    splits: tuple[Split, ...]
    accuracies: tuple[float, ...]

    @property
    def n_features(self) -> int:
        """How many columns a row has."""
        return int(self.granules[0].machine.vectors.shape[1])

    @property
    def n_classes(self) -> int:
        """How many classes training had."""
        return len(self.granules[0].class_counts)

    @cached_property
    def _leaves(self) -> list[int]:
        return sorted(set(range(len(self.granules))) - {split.granule for split in self.splits})

    @cached_property
    def rules(self) -> tuple[Rule, ...]:
        """Each rule as it runs."""
        paths: list[tuple[Condition, ...]] = [()]
        for split in self.splits:
            conditions = map(split.division.condition, range(split.division.n_parts))
            paths += [(*paths[split.granule], condition) for condition in conditions]
        return tuple(
            Rule(
                conjunction(paths[leaf]),
                tuple(granule.machine.classes.tolist()),
                granule.class_counts,
                granule.precision,
                len(granule.machine.vectors),
            )
            for leaf in self._leaves
            for granule in [self.granules[leaf]]
        )

    @property
    def history(self) -> list[tuple[int, float]]:
        """The number of rules and the validation accuracy, at each stage of growth."""
        sizes = np.cumsum([1, *(split.division.n_parts - 1 for split in self.splits)])
        return list(zip(sizes.tolist(), self.accuracies, strict=True))

    def pruned(self, max_rules: int) -> Self:
        """Return the last stage of growth that had at most `max_rules` rules.

        A rule that was split later keeps the conclusion it had then, from part of the rows, and its
        precision is that on the validation rows.
        """
        splits = self.splits[: sum(size <= max_rules for size, _ in self.history[1:])]
        granules = self.granules[: 1 + sum(split.division.n_parts for split in splits)]
        accuracies = self.accuracies[: 1 + len(splits)]
        return replace(self, granules=granules, splits=splits, accuracies=accuracies)

    def _members(self, rows: Array) -> Iterator[tuple[int, Granule, Array]]:
        if rows.ndim != 2 or rows.shape[1] != self.n_features:
            raise ValueError(f"rows must have {self.n_features} columns")
        members = descend(self.splits, rows)
        for number, leaf in enumerate(self._leaves):
            if len(members[leaf]):
                yield number, self.granules[leaf], members[leaf]

    def route(self, rows: Array) -> Array:
        """Return the number of the rule that covers each row, of shape (rows, features)."""
        numbers = np.empty(len(rows), np.intp)
        for number, _, chosen in self._members(rows):
            numbers[chosen] = number
        return numbers

    def classify(self, rows: Array) -> Array:
        """Return each row's class number."""
        classes = np.empty(len(rows), np.intp)
        for _, granule, chosen in self._members(rows):
            classes[chosen] = granule.machine.decide(rows, chosen)[0]
        return classes

    def decide(self, rows: Array) -> tuple[Array, Array, Array]:
        """Return each row's rule number and class number, and scores of shape (rows, classes).

        Rows must be finite. A score is the class's least SVM margin over any other, so the answer's
        alone is above 0, and 1 is the edge of the margin. Where a rule has no SVM for a class, the
        score is ±(1 + log10(1 + support) / 2), or lower if another class's is lower.
        """
        numbers, classes = np.empty((2, len(rows)), np.intp)
        scores = np.empty((len(rows), self.n_classes))
        for number, granule, chosen in self._members(rows):
            machine, certainty = granule.machine, 1 + np.log10(1 + granule.class_counts.sum()) / 2
            numbers[chosen] = number
            classes[chosen], known = machine.decide(rows, chosen)
            scores[chosen] = known.min(axis=1, initial=-certainty, keepdims=True)
            scores[chosen[:, None], machine.classes] = known if len(machine.vectors) else certainty
        return numbers, classes, scores

    def to_arrays(self, prefix: str = "") -> dict[str, Array]:
        """Return arrays for a `ModelFile`, with names that start with `prefix`."""
        arrays = {
            "layout": np.array([LAYOUT_VERSION, self.n_features]),
            "class_counts": np.array([granule.class_counts for granule in self.granules]),
            "precisions": np.array([granule.precision for granule in self.granules]),
            "gammas": np.array([granule.machine.gamma for granule in self.granules]),
            "accuracies": np.array(self.accuracies),
        }
        for number, granule in enumerate(self.granules):
            names = ["classes", "sizes", "vectors", "weights", "biases"]
            for name in names if len(granule.machine.classes) > 1 else names[:1]:
                arrays[f"granule{number}.{name}"] = getattr(granule.machine, name)
        for number, split in enumerate(self.splits):
            stem, division = f"split{number}.", split.division
            arrays[stem + "granule"] = np.array([split.granule])
            if isinstance(division, Cut):
                arrays[stem + "feature"] = np.array([division.feature])
                arrays[stem + "threshold"] = np.array([division.threshold])
            else:
                arrays[stem + "prototypes"] = division.prototypes
        return {prefix + name: array for name, array in arrays.items()}

    @classmethod
    def from_arrays(cls, model: ModelFile, prefix: str = "") -> Self:
        """Read what `to_arrays` wrote, and raise `ModelError` unless all of it fits together."""
        stored = _Stored(model, prefix)
        version, n_features = stored.whole("layout", 2).tolist()
        if version > LAYOUT_VERSION:
            raise ModelError(model.source, "was saved by a later release; upgrade bitsleuth")
        counts = stored.whole("class_counts", None, None)
        precisions, gammas = (stored.real(name, len(counts)) for name in ("precisions", "gammas"))
        stored.require(bool((gammas > 0).all()), "gammas")
        accuracies = stored.real("accuracies", None)
        splits, n_granules = [], 1
        for number in range(len(accuracies) - 1):
            splits.append(stored.split(f"split{number}.", n_granules, n_features))
            n_granules += splits[-1].division.n_parts
        divided_once = len({split.granule for split in splits}) == len(splits)
        stored.require(divided_once and n_granules == len(counts), "class_counts")
        granules = tuple(
            Granule(
                stored.machine(f"granule{number}.", counts.shape[1], n_features, gammas[number]),
                counts[number],
                float(precisions[number]),
            )
            for number in range(n_granules)
        )
        return cls(granules, tuple(splits), tuple(accuracies.tolist()))


@dataclass(frozen=True)
class _Stored:
    """Reads and checks the pieces of a saved rule base."""

    model: ModelFile
    prefix: str

    def require(self, holds: bool, name: str) -> None:
        if not holds:
            cause = f"its array {self.prefix + name!r} is missing or malformed; rebuild it"
            raise ModelError(self.model.source, cause)

    def real(self, name: str, *shape: int | None) -> Array:
        return self.model.array(self.prefix + name, *shape).astype(np.float64, copy=False)

    def whole(self, name: str, *shape: int | None, below: int = 1 << 40) -> Array:
        array = self.model.array(self.prefix + name, *shape)
        self.require(array.dtype.kind in "iu" and array.min() >= 0 and array.max() < below, name)
        return array.astype(np.intp)

    def split(self, stem: str, n_granules: int, n_features: int) -> Split:
        granule = self.whole(stem + "granule", 1, below=n_granules).item()
        if self.prefix + stem + "feature" in self.model.arrays:
            feature = self.whole(stem + "feature", 1, below=n_features).item()
            return Split(granule, Cut(feature, self.real(stem + "threshold", 1).item()))
        prototypes = self.real(stem + "prototypes", None, n_features)
        self.require(len(prototypes) > 1, stem + "prototypes")
        return Split(granule, Clusters(prototypes))

    def machine(self, stem: str, n_classes: int, n_features: int, gamma: float) -> Machine:
        classes = self.whole(stem + "classes", None, below=n_classes)
        self.require(bool((np.diff(classes) > 0).all()), stem + "classes")
        if len(classes) == 1:
            return Machine.constant(classes[0], n_features)
        sizes = self.whole(stem + "sizes", len(classes))
        biases = self.real(stem + "biases", len(classes), len(classes))
        self.require(np.array_equal(biases, -biases.T), stem + "biases")
        return Machine(
            classes,
            sizes,
            self.real(stem + "vectors", sizes.sum(), n_features),
            self.real(stem + "weights", sizes.sum(), len(classes)),
            biases,
            float(gamma),
        )
