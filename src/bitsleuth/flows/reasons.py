"""A sentence for every row of a batch, joined by Arrow from a few pieces made once."""

from collections.abc import Callable, Iterable
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bitsleuth.core.arrays import Array
from bitsleuth.flows import conditions
from bitsleuth.flows.grid import MAX_CATEGORY_VALUES, Field
from bitsleuth.flows.model import BY_THRESHOLD, BY_TREES, FlowModel
from bitsleuth.flows.scoring import Scores
from bitsleuth.readers.logs.arrow import ArrowArray, from_numpy, from_texts, take

# Makes a piece of text safe where it is going. It must work on pieces as it would on the whole.
Escape = Callable[[str], str]

_N_NAMED_FIELDS = 3
# A field is named only if it weighs this much beside the heaviest.
_LEAST_BLAME = 0.2


def texts(pieces: Iterable[str]) -> ArrowArray:
    """Return an Arrow array of the pieces in UTF-8."""
    return from_texts([piece.encode(errors="backslashreplace") for piece in pieces])


def spelled(numbers: Array) -> ArrowArray:
    """Return the shortest spelling of each number."""
    return from_numpy(numbers).cast(pa.string()).view(pa.binary())


def joined(*parts: ArrowArray | str) -> ArrowArray:
    """Join arrays and fixed strings row by row."""
    arrays = [texts([part])[0] if isinstance(part, str) else part for part in (*parts, "")]
    return pc.binary_join_element_wise(*arrays)


def either(shared: ArrowArray, choices: Array, own: ArrowArray, places: Array) -> ArrowArray:
    """Return `shared[choices]`, but with the items of `own` at `places`."""
    choices = choices.astype(np.int64)
    choices[places] = len(shared) + np.arange(len(places))
    return take(pa.concat_arrays([shared, own]), choices)


class _Pieces:
    """Every fixed phrase of one model, for one log's spellings and one kind of output."""

    def __init__(self, model: FlowModel, spellings: dict[str, str], escape: Escape) -> None:
        def pool(phrases: Iterable[str]) -> ArrowArray:
            return texts(map(escape, phrases))

        grid, fields = model.grid, model.grid.fields
        usual = [list(map(conditions.usual_text, fields, own)) for own in model.profiles.usual]
        if model.rule_base:
            rules = _rule_texts(model, spellings)
        else:
            rules = [
                f"rule {number}: {conditions.sketch(grid, values, spellings)}"
                for number, values in enumerate(usual[:-1], 1)
            ]
        self.n_rules = len(rules)
        leads = ("fits", "normal to the trees, despite", "below the threshold; fits", "unusual for")
        self.rules = pool(f"{lead} {rule}" for lead in leads for rule in rules)
        self.leads = pool(["", *(f"like {name}: " for name in model.labels[1:-1]), "unusual: "])
        names = [f"{spellings.get(field.name, field.name)} is " for field in fields]
        self.names = pool([*names, *(f"; {name}" for name in names), ""])
        whose = [*["in similar traffic, usually"] * len(model.profiles), "usually"]
        self.notes = pool(
            [
                *(
                    f" ({who} {text})"
                    for who, own in zip(whose, usual, strict=True)
                    for text in own
                ),
                *map(_unseen_note, fields),
                "",
            ]
        )
        self.units = pool(
            [*(conditions.after(f.unit, is_one=one) for one in (False, True) for f in fields), ""]
        )


def _unseen_note(field: Field) -> str:
    if field.values is None:
        return ""
    return (
        " (rare in training)" if len(field.values) >= MAX_CATEGORY_VALUES else " (not in training)"
    )


def _rule_texts(model: FlowModel, spellings: dict[str, str]) -> list[str]:
    assert model.rule_base
    grid, found = model.grid, []
    points = [each for _, own in conditions.prototypes_of(model.rule_base).values() for each in own]
    for number, premise in enumerate(conditions.premises(grid, model.rule_base), 1):
        text = ", ".join(conditions.premise_text(grid, premise, spellings))
        if premise and "nearest" in premise[-1]:
            values = conditions.prototype_values(grid, points[premise[-1]["nearest"] - 1])
            text = f"near {conditions.sketch(grid, values, spellings)}"
        found.append(f"rule {number}: {text}")
    return found


@lru_cache(maxsize=8)
def _pieces(model: FlowModel, spellings: tuple[tuple[str, str], ...], escape: Escape) -> _Pieces:
    return _Pieces(model, dict(spellings), escape)


def reasons(scores: Scores, escape: Escape = str, places: Array | None = None) -> ArrowArray:
    """Return the UTF-8 reason for every row, or for those at `places`. Each starts with a letter.

    An alert names the fields that raised its score most. A normal row names its rule.
    """
    verdicts = scores.verdicts
    spellings = tuple((column.name, column.spelling) for column in scores.columns)
    pieces = _pieces(scores.model, spellings, escape)
    places = np.arange(len(scores)) if places is None else places
    components, is_alert = verdicts.components[places], verdicts.labels[places] > 0
    leads = np.where(is_alert, 3 * (verdicts.labels[places] == len(scores.model.labels) - 1), 0)
    leads[~is_alert & (components == BY_TREES)] = 1
    leads[~is_alert & (components == BY_THRESHOLD)] = 2
    alerts = np.flatnonzero(is_alert)
    own, has_cause = _accusations(scores, places[alerts], pieces, escape)
    choices = leads * pieces.n_rules + verdicts.rules[places]
    return either(pieces.rules, choices, take(own, has_cause), alerts[has_cause])


def _values(scores: Scores, places: Array, escape: Escape) -> tuple[Array, ArrowArray]:
    """Return shape (fields, places), where categories are places in the array of words."""
    values, words = np.empty((len(scores.model.grid.fields), len(places))), ["", "missing"]
    for field, own in zip(scores.model.grid.fields, values, strict=True):
        if field.values is None:
            scores.batch.numbers[field.name].take(places, out=own)
        else:
            column = scores.batch.categories[field.name]
            codes = column.codes[places]
            is_used = np.bincount(codes) > 0
            own[:] = (len(words) - 1 + is_used.cumsum())[codes]
            words += [escape(column.values[code]) for code in np.flatnonzero(is_used).tolist()]
    return values, texts(words)


def _accusations(
    scores: Scores, places: Array, pieces: _Pieces, escape: Escape
) -> tuple[ArrowArray, Array]:
    """Return a sentence for each alert, and the places of those that some field explains."""
    model, verdicts, each = scores.model, scores.verdicts, np.arange(len(places))
    cells, profiles, labels = (
        column[places] for column in (verdicts.cells, verdicts.profiles, verdicts.labels)
    )
    n_fields, divisor = cells.shape[1], np.float32(model.settings.novelty_divisor)
    blame, usual = (
        model.profiles.blame(cells, profiles).astype("f4") / divisor,
        model.profiles.usual,
    )
    if model.forest:
        # Below its floor, novelty did not raise the score, though it may still have taken the name.
        is_novel = verdicts.novelties[places] > model.settings.novelty_floor
        blame *= (is_novel | (labels == len(model.labels) - 1))[:, None]
        blame += model.forest.blame(verdicts.leaves[places], verdicts.suspects[places])
    heaviest = blame.max(axis=1)
    values, words = _values(scores, places, escape)
    parts = [take(pieces.leads, labels)]
    for turn in range(_N_NAMED_FIELDS):
        field = blame.argmax(axis=1)
        is_named = blame[each, field] > _LEAST_BLAME * heaviest.clip(0)
        blame[each, field] = 0
        cell, value, is_word = (
            cells[each, field],
            values[field, each],
            model.grid.is_category[field],
        )
        is_number = is_named & ~is_word & (cell > 0)
        numbers = np.flatnonzero(is_number)

        # Compare with all normal rows, unless the value is usual there and only odd in its profile.
        is_usual, is_usual_there = (
            np.where(is_word, (cell == low) | (cell == high), (low <= cell) & (cell <= high))
            for low, high in (usual[-1, field].T, usual[profiles, field].T)
        )
        note = np.where(is_usual, profiles, len(model.profiles))
        note[cell == 0] = len(model.profiles) + 1
        has_note = is_named & ~(is_usual & is_usual_there)
        parts += [
            take(pieces.names, np.where(is_named, field + n_fields * bool(turn), 2 * n_fields)),
            either(words, is_named * np.where(is_word, value, 1), _short(value[numbers]), numbers),
            take(pieces.units, np.where(is_number, field + n_fields * (value == 1), 2 * n_fields)),
            take(pieces.notes, np.where(has_note, note * n_fields + field, len(pieces.notes) - 1)),
        ]
    return joined(*parts), np.flatnonzero(heaviest > 0)


def _short(values: Array) -> ArrowArray:
    """Spell numbers, without the noise that arithmetic leaves in their last digits."""
    is_plain = (np.abs(values) > 1e-2) & (np.abs(values) < 1e9)
    return spelled(np.where(is_plain, values.clip(-1e9, 1e9).round(6), values))
