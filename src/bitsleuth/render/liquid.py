"""The layouts of `liquid` results."""

from collections.abc import Iterator

from bitsleuth.core import units
from bitsleuth.render.document import Block, Fields, Heading, Swatch, Table
from bitsleuth.scan.liquid.results import (
    CreationResult,
    Errors,
    Estimate,
    TrainingResult,
    TrialResult,
)

_WELL = Swatch((0, 158, 115), "=")
_ERRING = Swatch((213, 94, 0), "!")


def creation_layout(result: CreationResult) -> Iterator[Block]:
    """Lay out what was saved."""
    liquids = f"{units.count(result.n_liquids, 'liquid')} of {result.n_neurons} neurons"
    yield Heading(result.input, liquids, _WELL, f"seed {result.seed}")


def training_layout(result: TrainingResult) -> Iterator[Block]:
    """Lay out which signatures got readouts."""
    trained = f"readouts for {units.count(result.n_trained, 'signature')}"
    aside = f"{units.count(result.n_liquids, 'liquid')}, near {result.near}"
    yield Heading(result.input, trained, _WELL if result.n_trained else _ERRING, aside)
    rows = [("saved", [result.output])]
    if result.n_trained:
        rows.append(("gate", [f"samples once in {units.count(result.gate_stride_bytes, 'byte')}"]))
    if result.declined:
        declined = f"{len(result.declined):,} that liquids cannot represent, for the exact engine"
        rows.append(("declined", [declined, units.listed(result.declined)]))
    yield Fields([*rows, ("notes", result.notes)])


def _row(name: str, errors: Errors | Estimate, result: TrialResult) -> list[str]:
    cells = []
    for number, n_possible in (
        (errors.misses, result.n_copies),
        (errors.false_alarms, result.n_chances),
    ):
        cells.append(f"{number:,}" if isinstance(errors, Errors) else f"{number:.2g}")
        cells.append(f"{number / n_possible:.2g}" if n_possible else "-")
    return [*cells, name]


def trial_layout(result: TrialResult) -> Iterator[Block]:
    """Lay out the errors of each liquid, then those of the vote."""
    final = result.gated_vote
    answer = f"{final.misses:,} missed, {units.count(final.false_alarms, 'false alarm')}"
    swatch = _ERRING if final.misses or final.false_alarms else _WELL
    yield Heading(result.input, answer, swatch, f"unconfirmed, near {result.near}")
    stream = f"{units.count(result.stream_bytes, 'byte')}, seed {result.seed}"
    copies = f"{result.n_copies:,}, each with {units.count(result.changed, 'byte')} changed"
    chances = f"{result.n_chances:,} for a false alarm: each readout at each byte"
    yield Fields(
        [
            ("stream", [stream]),
            ("copies", [copies]),
            ("chances", [chances]),
            ("notes", result.notes),
        ]
    )
    rows = [
        *(_row(f"liquid {n}", errors, result) for n, errors in enumerate(result.liquids, 1)),
        _row("majority, by the binomial estimate", result.estimate, result),
        _row("majority, measured", result.vote, result),
        _row("majority behind the gate, as scan runs it", final, result),
    ]
    yield Table(("misses", "rate", "false alarms", "rate", ""), rows, n_numeric=4)
