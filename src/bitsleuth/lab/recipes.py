"""From the names of stages to scikit-learn pipelines."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import StandardScaler

from bitsleuth.core import units
from bitsleuth.core.errors import UsageError, suggestion
from bitsleuth.lab.stages import CLASSIFIERS, FEATURES, NONE, SELECTIONS, STAGES, TRANSFORMS, Stage

Names = str | Iterable[str]

_EVERY = "all"
_VOTERS = ("minimum-distance", "piecewise-linear", "maximum-likelihood")


def _known(kind: str, name: str) -> str:
    name = name.strip().lower().replace("_", "-")
    if name not in STAGES[kind]:
        hint = suggestion(name, STAGES[kind], "`lab list` has the names")
        raise UsageError(f"--{kind}", f"{name!r} is not one of its choices; {hint}")
    return name


def _typed(names: Names, kind: str) -> list[str]:
    """Split at commas, and spell out 'all'."""
    parts = ",".join([names] if isinstance(names, str) else names).split(",")
    return [
        name
        for part in parts
        for name in (STAGES[kind] if part.strip().lower() == _EVERY else [part])
        if name.strip()
    ]


def choose(kind: str, names: Names) -> list[str]:
    """Return the stages of one kind that `names` asks for, each once."""
    return list(dict.fromkeys(_known(kind, name) for name in _typed(names, kind)))


def choose_features(names: Names) -> list[tuple[str, ...]]:
    """Return the sets of features that `names` asks for, where + joins the members of a set."""
    sets = (choose("features", each.split("+")) for each in _typed(names, "features"))
    return list(dict.fromkeys(tuple(each) for each in sets if each))


class Recipe(NamedTuple):
    """The stages of one pipeline. A table needs no `features`."""

    features: tuple[str, ...]
    transform: str
    select: str
    classifier: str

    def __str__(self) -> str:
        return " > ".join(
            name for name in ("+".join(self.features), *self[1:]) if name and name != NONE
        )


@dataclass(frozen=True)
class Workshop:
    """Makes unfitted stages under the user's settings, such as {"rprop.n_epochs": 500}."""

    settings: Mapping[str, Any]
    seed: int | None

    def voters(self) -> list[str]:
        """Return the members of the 'vote' classifier."""
        named = self.settings.get("vote.members", _VOTERS)
        members = choose(
            "classifier", map(str, named) if isinstance(named, list | tuple) else str(named)
        )
        if "vote" in members or not members:
            raise UsageError("vote.members", "must name other classifiers")
        return members

    def check(self, recipes: Sequence[Recipe]) -> None:
        """Raise UsageError for a setting that none of `recipes` would use."""
        used = {name for recipe in recipes for name in (*recipe.features, *recipe[1:])}
        used |= set(self.voters() if "vote" in used else ())
        stages = FEATURES | TRANSFORMS | SELECTIONS | CLASSIFIERS
        for setting in self.settings:
            name, _, parameter = setting.partition(".")
            if name not in used:
                raise UsageError(setting, f"{name!r} is not a stage of the chosen pipelines")
            if parameter not in stages[name].settings:
                offered = units.listed(stages[name].settings) or "none"
                raise UsageError(setting, f"is not a setting; {name} has {offered}")

    def make(self, stages: Mapping[str, Stage], name: str) -> Any:
        """Return a new, seeded estimator, or None for a stage that does nothing."""
        own = {
            parameter: self.settings[f"{name}.{parameter}"]
            for parameter in stages[name].settings
            if f"{name}.{parameter}" in self.settings
        }
        if name == "vote":
            own["members"] = [self.make(CLASSIFIERS, member) for member in self.voters()]
        estimator = stages[name].make(**own)
        seeds = (
            [key for key in estimator.get_params() if key.endswith("random_state")]
            if estimator is not None
            else []
        )
        return estimator.set_params(**dict.fromkeys(seeds, self.seed)) if seeds else estimator

    def middle(self, transform: str, select: str) -> list[tuple[str, Any]]:
        """Return the named steps between the features and the classifier."""
        steps = [
            ("transform", self.make(TRANSFORMS, transform)),
            ("scale", StandardScaler()),
            ("select", self.make(SELECTIONS, select)),
        ]
        return [(name, step) for name, step in steps if step is not None]


def make_pipeline(
    features: str | None = None,
    *,
    transform: str = NONE,
    select: str = NONE,
    classifier: str = "rprop",
    settings: Mapping[str, Any] | None = None,
    seed: int | None = None,
) -> Pipeline:
    """Return the unfitted scikit-learn pipeline that `compare` means by these names.

    With `features`, such as 'bits+blocks', it takes messages. Without, it takes a table.

    Examples
    --------
    >>> list(make_pipeline("blocks", select="anova", classifier="fisher").named_steps)
    ['features', 'scale', 'select', 'classifier']
    """
    recipe = Recipe(
        tuple(choose("features", (features or "").split("+"))),
        _known("transform", transform),
        _known("select", select),
        _known("classifier", classifier),
    )
    workshop = Workshop(settings or {}, seed)
    workshop.check([recipe])
    measures = [(name, workshop.make(FEATURES, name)) for name in recipe.features]
    return Pipeline(
        [
            *[("features", FeatureUnion(measures))] * bool(measures),
            *workshop.middle(recipe.transform, recipe.select),
            ("classifier", workshop.make(CLASSIFIERS, recipe.classifier)),
        ]
    )
