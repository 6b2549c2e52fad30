"""From a sample of rows to a model, with its threshold set on rows that it never saw."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np

from bitsleuth.core.arrays import Array
from bitsleuth.core.parallel import n_cores, single_threaded_algebra
from bitsleuth.flows.boosting import boost, forest_of, tree_inputs
from bitsleuth.flows.grid import Field, Grid
from bitsleuth.flows.model import FlowModel, Settings, Verdicts
from bitsleuth.flows.profiles import fit_profiles
from bitsleuth.flows.sampling import Rows
from bitsleuth.flows.tally import Tally
from bitsleuth.readers.logs import Categories

# Rows times the SVMs' inputs.
MAX_RULE_CELLS = 30_000_000

_HELD_NORMAL_SHARE = 0.2
_HELD_ATTACK_SHARE = 0.1
_LEAST_ROWS_TO_HOLD_ATTACKS = 100
# A model that had not seen a row this common would take the traffic's staple for a novelty.
_STAPLE_SHARE, _LEAST_STAPLE_COPIES = 0.002, 10
# Beside attack labels, novelty is a backstop: it counts half, and only past nearly all normal rows.
_NOVELTY_DIVISOR, _BACKSTOP_SHARE = 2, 0.001
# The rest of the false-alarm budget is kept for traffic that has shifted.
_SPENT_BUDGET = 0.8
_NOVEL_SHARE = 0.01
_SIFTING_ROUNDS, _SIFTING_PASSES = 15, 3
# An attack left among the normal rows does more harm than a normal row left out.
_LEAST_NORMAL_CHANCE = 0.8


@dataclass(frozen=True)
class Design:
    """The choices that `train` passes on."""

    with_trees: bool
    premises: str
    max_rules: int
    seed: int


def class_weights(classes: Array, copies: Array, balance: float = 0.75) -> Array:
    """Weigh rare classes and repeated rows more, though less than in proportion."""
    weights = np.sqrt(copies)
    balanced: Array = weights / np.bincount(classes, weights)[classes] ** balance
    return balanced


def grid_of(rows: Rows, units: dict[str, str]) -> Grid:
    """Cut each column into cells, which are finer where rare classes lie."""
    weights = class_weights(rows.classes - rows.classes.min(), rows.copies, 0.5)
    fields = [
        Field.of_categories(name, column)
        if isinstance(column, Categories)
        else Field.of_numbers(name, units[name], column, weights)
        for name, column in rows.columns.items()
    ]
    return Grid(sorted(fields, key=lambda field: field.values is None))


def lookalikes(rows: Rows, grid: Grid, seed: int) -> Array:
    """Return which unlabelled rows, of class -1, look like the labelled attacks.

    With the classes weighed alike, a few labelled attacks outweigh their many unlabelled twins.
    """
    cells, classes = grid.cells(rows.columns), rows.classes.clip(0)
    for _ in range(_SIFTING_PASSES):
        weights = class_weights(classes, np.ones(len(rows)), 1)
        booster = boost(cells, grid.is_category, classes, weights, seed, _SIFTING_ROUNDS)
        chances = booster.predict_proba(tree_inputs(cells, grid.is_category))
        guesses = (1 + chances[:, 1:].argmax(axis=1)) * (chances[:, 0] < _LEAST_NORMAL_CHANCE)
        classes = np.where(rows.classes < 0, guesses, rows.classes)
    found: Array = (rows.classes < 0) & (classes > 0)
    return found


def hold_out(rows: Rows, rng: np.random.Generator) -> Array:
    """Return which rows to test on. Rows with the same values go to the same side."""
    _, groups = np.unique(rows.prints, return_inverse=True)
    is_wanted, is_needed = np.zeros((2, groups.max() + 1), bool)
    for number in np.unique(rows.classes):
        own = np.flatnonzero(rows.classes == number)
        copies = rows.copies[own]
        is_staple = copies >= max(_STAPLE_SHARE * copies.sum(), _LEAST_STAPLE_COPIES)
        is_staple |= bool(number) and len(own) < _LEAST_ROWS_TO_HOLD_ATTACKS
        spare = rng.permutation(own[~is_staple])
        n_held = round(len(spare) * (_HELD_ATTACK_SHARE if number else _HELD_NORMAL_SHARE))
        is_wanted[groups[spare[:n_held]]] = True
        is_needed[groups[own[is_staple]]] = is_needed[groups[spare[-1:]]] = True
    is_held: Array = (is_wanted & ~is_needed)[groups]
    return is_held


def _taking_turns(classes: Array, most: int, rng: np.random.Generator) -> Array:
    """Draw rows from each class in turn, which keeps the rare ones whole."""
    order = rng.permutation(len(classes))
    order = order[np.argsort(classes[order], kind="stable")]
    turns = np.arange(len(order)) - np.searchsorted(classes[order], classes[order])
    return np.sort(order[np.argsort(turns, kind="stable")[:most]])


def fit(
    settings: Settings, grid: Grid, rows: Rows, design: Design, *, is_assumed_normal: bool
) -> FlowModel:
    """Fit every component, and leave the thresholds unset."""
    cells, rng = grid.cells(rows.columns), np.random.default_rng(design.seed)
    normal, attacks = cells[rows.classes == 0], cells[rows.classes > 0]
    with single_threaded_algebra():
        profiles = fit_profiles(grid, normal, attacks, rng, may_hold_attacks=is_assumed_normal)
        if not len(attacks):
            return FlowModel(settings, grid, profiles)
        # Rare attacks would otherwise get no profile, and always be called unknown.
        chances = class_weights(rows.classes, np.ones(len(rows)), 0.5)[rows.classes > 0]
        attack_profiles, forest = fit_profiles(grid, attacks, normal, rng, chances=chances), None
        # Importing scikit-learn from two threads at once can fail.
        from bitsleuth.estimators import GranularClassifier

        granular = GranularClassifier(
            design.max_rules, premises=design.premises, random_state=design.seed
        )
        chosen = _taking_turns(rows.classes, MAX_RULE_CELLS // len(grid.inputs), rng)
        with ThreadPoolExecutor(1) as pool:
            growing = pool.submit(granular.fit, grid.encode(cells[chosen]), rows.classes[chosen])
            if n_cores() == 1:
                growing.result()
            if design.with_trees:
                weights = class_weights(rows.classes, rows.copies)
                booster = boost(cells, grid.is_category, rows.classes, weights, design.seed)
                forest = forest_of(booster, cells, grid.is_category, rows.classes)
            rule_base = growing.result().rule_base_
    return FlowModel(settings, grid, profiles, rule_base, forest, attack_profiles)


def with_thresholds(
    model: FlowModel, rows: Rows, is_held: Array, verdicts: Verdicts, rate: float | None
) -> FlowModel:
    """Set the threshold and the limits, from the model's verdicts on all of `rows`."""
    is_normal = rows.classes == 0

    def bar(values: Array, among: Array, share: float) -> int:
        """Held-out rows decide, unless the rows trained on, staples included, demand more."""
        sides = [side for side in (among & is_held, among & ~is_held) if side.any()]
        return max(Tally(values[side], rows.copies[side]).threshold(share) for side in sides)

    limit = bar(verdicts.novelties, is_normal, _NOVEL_SHARE)
    settings, spent = replace(model.settings, false_alarms=rate, novelty_limit=limit), 1.0
    if model.attack_profiles:
        strangeness, spent = model.attack_profiles.nearest(verdicts.cells)[1], _SPENT_BUDGET
        settings = replace(
            settings,
            novelty_divisor=_NOVELTY_DIVISOR,
            novelty_floor=bar(verdicts.novelties, is_normal, _BACKSTOP_SHARE),
            # Profiles of a few attacks fit those too well, and none is held out to show it.
            attack_limit=max(bar(strangeness, ~is_normal, _NOVEL_SHARE), limit),
        )
    scores = settings.scores(verdicts.suspicions, verdicts.novelties)
    threshold = None if rate is None else bar(scores, is_normal, spent * rate)
    return replace(model, settings=replace(settings, threshold=threshold))
