"""Training pipelines on one side of a split, and taking their answers on the other."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from bitsleuth.core.arrays import Array
from bitsleuth.core.parallel import single_threaded_algebra
from bitsleuth.core.tasks import LOST, Job
from bitsleuth.estimators.export import to_chain
from bitsleuth.lab.material import Material
from bitsleuth.lab.recipes import Recipe, Workshop
from bitsleuth.lab.stages import CLASSIFIERS, FEATURES, SELECTIONS, Stage
from bitsleuth.models.steps import Chain, run
from bitsleuth.models.trained import margins_of

# What scikit-learn and NumPy raise for a bad setting, or for data that a method cannot take.
_REFUSALS = (ValueError, TypeError, ArithmeticError, MemoryError)


@dataclass(frozen=True)
class Front:
    """Everything before the classifier, fitted to the training side, and both sides after it."""

    chain: Chain
    n_features: int
    train: Array
    test: Array


@dataclass(frozen=True)
class Trial:
    """A trained pipeline, and its answers. They come from `chain`, as a saved model's would."""

    recipe: Recipe
    front: Front
    chain: Chain
    answers: Array
    margins: Array
    training_accuracy: float


@dataclass(frozen=True)
class Failure:
    """A pipeline that could not be trained."""

    recipe: Recipe
    cause: str


def _check_size(name: str, stage: Stage, n_samples: int, n_features: int) -> None:
    if n_samples > stage.max_samples:
        raise ValueError(f"{name} trains on at most {stage.max_samples:,} samples")
    if n_features > stage.max_features:
        raise ValueError(f"{name} takes at most {stage.max_features:,} features; select fewer")


def _cause(error: Exception) -> str:
    return (
        "it ran out of memory" if isinstance(error, MemoryError) else " ".join(str(error).split())
    )


def _fit_front(material: Material, workshop: Workshop, recipe: Recipe) -> Front:
    is_test, classes = material.split.is_test, material.split.classes
    train, test = (material.measured.rows(recipe.features, side) for side in (~is_test, is_test))
    reducers, start = [], 0
    for name in recipe.features:
        reducer = workshop.make(FEATURES, name).reducer(len(train))
        columns = slice(start, start := start + material.measured.values[name].shape[1])
        reducers.append((name, "passthrough" if reducer is None else reducer, columns))
    reduction = (
        to_chain(ColumnTransformer(reducers).fit(train, classes[~is_test])) if reducers else []
    )
    train, test = run(reduction, train), run(reduction, test)
    _check_size(recipe.select, SELECTIONS[recipe.select], *train.shape)
    middle = Pipeline(workshop.middle(recipe.transform, recipe.select))
    chain = to_chain(middle.fit(train, classes[~is_test]))
    return Front([*reduction, *chain], train.shape[1], run(chain, train), run(chain, test))


def _fit_classifier(
    classes: Array, workshop: Workshop, front: Front, recipe: Recipe
) -> tuple[Chain, Array, Array, float] | str:
    """Return the classifier, its answers, its margins and its training accuracy, or why not."""
    try:
        for name in workshop.voters() if recipe.classifier == "vote" else [recipe.classifier]:
            _check_size(name, CLASSIFIERS[name], *front.train.shape)
        chain = to_chain(workshop.make(CLASSIFIERS, recipe.classifier).fit(front.train, classes))
        learned, scores = run(chain, front.train), run(chain, front.test)
        if np.isnan(learned).any():
            raise ValueError("its training diverged")
    except _REFUSALS as error:
        return _cause(error)
    accuracy = float(np.mean(learned.argmax(axis=1) == classes))
    return chain, scores.argmax(axis=1), margins_of(scores), accuracy


def run_trials(
    material: Material, workshop: Workshop, recipes: Sequence[Recipe]
) -> Iterator[Trial | Failure]:
    """Yield the outcome of each recipe. Neighbours that differ only in classifier share a front."""
    classes = material.split.classes[~material.split.is_test]
    # Learners warn of constant features and of stopping at their budget. The blind test judges.
    with warnings.catch_warnings(action="ignore"):
        for _, neighbours in groupby(recipes, lambda recipe: recipe[:3]):
            alike = list(neighbours)
            try:
                # How BLAS rounds depends on its threads, and a result must not depend on --jobs.
                with single_threaded_algebra():
                    front = _fit_front(material, workshop, alike[0])
            except _REFUSALS as error:
                yield from (Failure(recipe, _cause(error)) for recipe in alike)
                continue
            fit = partial(_fit_classifier, classes, workshop, front)
            job = Job(fit, "threads", lost=lambda _: f"it {LOST}")
            for recipe, fitted in zip(alike, job.run(alike), strict=True):
                if isinstance(fitted, str):
                    yield Failure(recipe, fitted)
                else:
                    yield Trial(recipe, front, [*front.chain, *fitted[0]], *fitted[1:])
