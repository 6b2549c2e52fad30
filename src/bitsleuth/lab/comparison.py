"""Rank pipelines in a blind test, and say what the ranking proves."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bitsleuth.core import units
from bitsleuth.core.arrays import Array
from bitsleuth.core.errors import InputError, LimitError, UsageError
from bitsleuth.core.limits import MAX_MESSAGE_BYTES, MAX_PIPELINES, MIN_MESSAGE_BYTES
from bitsleuth.core.output import check_output
from bitsleuth.features.messages import Measure
from bitsleuth.lab.dataset import Dataset
from bitsleuth.lab.material import Material
from bitsleuth.lab.measuring import Progress, has_letter_texts, measure_messages, measure_table
from bitsleuth.lab.packing import map_hits, pack
from bitsleuth.lab.recipes import Names, Recipe, Workshop, choose, choose_features
from bitsleuth.lab.result import Comparison, PipelineScore
from bitsleuth.lab.significance import BlindTest
from bitsleuth.lab.stages import FEATURES, NONE
from bitsleuth.lab.trials import Failure, Trial, run_trials
from bitsleuth.lab.verdicts import few_samples, judge, partly_recognised, record_of

# Each trains in a time that grows only in step with the samples.
_DEFAULT_CLASSIFIERS = "fisher,rprop,maximum-likelihood,piecewise-linear,minimum-distance"
_BINARY_FEATURES = "bits+bytes+blocks+raw"
# By default a narrow table is taken whole, and a wide one only after selection.
_NARROW_COLUMNS, _WIDE_COLUMNS = 16, 1024


def _recipes(
    dataset: Dataset, features: Names, transform: Names, select: Names, classifier: Names
) -> list[Recipe]:
    sets, selections = choose_features(features), [NONE, "anova"]
    if dataset.values is None:
        sets = sets or choose_features([_BINARY_FEATURES, *["letters"] * has_letter_texts(dataset)])
    elif sets:
        raise UsageError(
            dataset.name, "is a table, whose columns are its features; drop --features"
        )
    elif not _NARROW_COLUMNS < len(dataset.columns) <= _WIDE_COLUMNS:
        selections = [NONE if len(dataset.columns) <= _NARROW_COLUMNS else "anova"]
    stages = product(
        sets or [()],
        choose("transform", transform) or [NONE],
        choose("select", select) or selections,
        choose("classifier", classifier) or choose("classifier", _DEFAULT_CLASSIFIERS),
    )
    recipes = [Recipe(*each) for each in stages]
    if len(recipes) > MAX_PIPELINES:
        raise LimitError(
            "lab", f"those choices make {len(recipes):,} pipelines; the limit is {MAX_PIPELINES:,}"
        )
    return recipes


def _measures(recipes: Iterable[Recipe], workshop: Workshop) -> dict[str, Measure]:
    measures = {}
    for name in dict.fromkeys(name for recipe in recipes for name in recipe.features):
        try:
            measures[name] = workshop.make(FEATURES, name).measure()
            measures[name](b"")
        except (TypeError, ValueError) as error:
            raise UsageError(name, str(error)) from error
    return measures


def _describe(failures: Sequence[Failure]) -> str:
    names = units.listed([failure.recipe for failure in failures], 3)
    return f"could not train {names}; the first cause: {failures[0].cause}"


class _Outcome(NamedTuple):
    """What is kept of a trial once its pipeline has been let go."""

    recipe: Recipe
    answers: Array
    training_accuracy: float
    n_features: int
    n_selected: int


def _scores(test: BlindTest, outcomes: Sequence[_Outcome], seed: int) -> list[PipelineScore]:
    alone, corrected = test.p_values(np.array([each.answers for each in outcomes]), seed)
    scores = []
    for at, (recipe, answers, training_accuracy, n_features, n_selected) in enumerate(outcomes):
        plain, balanced = (test.accuracy(answers, is_balanced=each) for each in (False, True))
        scores.append(
            PipelineScore(
                str(recipe),
                plain,
                test.interval(plain, len(outcomes), is_balanced=False),
                balanced,
                test.interval(balanced, len(outcomes), is_balanced=True),
                float(corrected[at]),
                float(alone[at]),
                training_accuracy,
                n_features,
                n_selected,
            )
        )
    return sorted(scores, key=lambda score: -score.balanced_accuracy)


def compare(
    dataset: Dataset,
    *,
    features: Names = (),
    transform: Names = (),
    select: Names = (),
    classifier: Names = (),
    settings: Mapping[str, Any] | None = None,
    test_share: float = 0.3,
    alpha: float = 0.01,
    max_bytes: int = MAX_MESSAGE_BYTES,
    seed: int = 0,
    with_map: bool = False,
    on_progress: Progress = lambda done, total: None,
) -> Comparison:
    """Train every combination of the named stages, and test each on keys that it never saw.

    Parameters
    ----------
    features, transform, select, classifier
        Names of stages, as a list or with commas between them, or 'all'. In `features`, + joins
        several into one set.
    settings
        Such as {"rprop.n_epochs": 500}.
    test_share
        The share of each class's keys that is held out.
    alpha
        How often data with nothing to learn may be called better than chance.
    max_bytes
        How much of each message is measured.
    with_map
        Whether to fill the result's `map_hits`.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> messages = [rng.bytes(256) for _ in range(200)]
    >>> compare(Dataset.from_messages(messages, ["heads", "tails"] * 100)).verdict
    'chance'
    """
    for name, value, least, most in (
        ("--test-share", test_share, 0.05, 0.9),
        ("--alpha", alpha, 0.001, 0.2),
        ("--max-bytes", max_bytes, MIN_MESSAGE_BYTES, MAX_MESSAGE_BYTES),
        ("--seed", seed, 0, 2**32 - 1),
    ):
        if not least <= value <= most:
            raise UsageError(name, f"must be from {least:,} to {most:,}")
    recipes = _recipes(dataset, features, transform, select, classifier)
    workshop = Workshop(settings or {}, seed)
    workshop.check(recipes)
    measures = _measures(recipes, workshop)
    if dataset.values is None:
        measured = measure_messages(dataset, measures, max_bytes, on_progress)
    else:
        measured = measure_table(dataset.values)
    material = Material.of(dataset, measured, test_share, seed)
    test = material.test

    # Only the best pipeline is kept whole, so memory does not grow with their number.
    best: Trial | None = None
    outcomes, failures, top = [], [], -1.0
    for done, trial in enumerate(run_trials(material, workshop, recipes), 1):
        on_progress(done, len(recipes))
        if isinstance(trial, Failure):
            failures.append(trial)
            continue
        widths = trial.front.n_features, trial.front.train.shape[1]
        outcomes.append(_Outcome(trial.recipe, trial.answers, trial.training_accuracy, *widths))
        if (accuracy := test.accuracy(trial.answers, is_balanced=True)) > top:
            best, top = trial, accuracy
    if best is None:
        raise InputError(dataset.name, _describe(failures))

    scores = _scores(test, outcomes, seed)
    names, n_train = dataset.class_names, len(best.front.train)
    confounds = [*material.confounds(alpha, seed), *few_samples(scores, n_train)]
    is_confounded = any(each.name == "length" for each in confounds)
    verdict, summary = judge(scores, test, alpha, is_confounded=is_confounded)
    record = record_of(
        scores[0], test, are_keys_known=dataset.are_keys_known, is_confounded=is_confounded
    )
    is_proven, notes = scores[0].p_value <= alpha, [*dataset.notes, *measured.notes]
    alike = test.not_told_apart(best.answers, alpha) if is_proven and test.n_classes > 2 else []
    if is_proven and any(dataset.algorithms):
        algorithms = np.array(dataset.algorithms)[material.split.is_test]
        notes += partly_recognised(algorithms, best.answers, test, names, alpha)
    return Comparison(
        input=dataset.name,
        error=_describe(failures) if failures else None,
        verdict=verdict,
        summary=summary,
        classes=names,
        n_train=n_train,
        n_test=len(test.truths),
        n_test_keys=test.n_keys,
        key_separation="verified" if dataset.are_keys_known else "unverified",
        chance=1 / test.n_classes,
        alpha=alpha,
        pipelines=scores,
        confusion=test.confusion(best.answers).tolist(),
        not_told_apart=[[names[number] for number in each] for each in alike],
        confounds=confounds,
        notes=notes,
        permutations=test.n_permutations,
        seed=seed,
        sha256=material.sha256,
        model=pack(material, measures, best, record, is_proven=is_proven),
        map_hits=map_hits(best, test, seed) if with_map else None,
    )


def train(dataset: Dataset, out: Path | str, **options: Any) -> Comparison:
    """Run `compare` with the same options, and save the best pipeline exactly as it was tested."""
    check_output(Path(out), dataset.files)
    result = compare(dataset, **options)
    result.model.save(out)
    unproven = ["the model was saved, but names no class until a blind test beats chance"]
    notes = result.notes + ([] if result.model.is_proven else unproven)
    return replace(result, saved_to=str(out), notes=notes)
