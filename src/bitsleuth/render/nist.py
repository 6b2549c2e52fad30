"""The layout of `audit nist` results."""

from collections.abc import Iterator

from bitsleuth.audit.nist.result import NistResult, Outcome
from bitsleuth.audit.nist.tally import PASS_LEVEL
from bitsleuth.core import units
from bitsleuth.render.audit import VERDICT_SWATCHES
from bitsleuth.render.document import Block, Fields, Heading, Table


def _name(test: Outcome) -> str:
    return f"{test.name}: {test.not_applicable}" if test.not_applicable else test.name


def _single_row(test: Outcome) -> tuple[str, ...]:
    if not test.p_values:
        return "-", "-", _name(test)
    n_low = sum(value < PASS_LEVEL for value in test.p_values)
    return f"{min(test.p_values):.6f}", f"{n_low} of {len(test.p_values)}", _name(test)


def _analysis_row(test: Outcome) -> tuple[str, ...]:
    rows = test.analyses
    if not rows:
        return "-", "-", "-", _name(test)
    uniformities = [row.uniformity_p_value for row in rows if row.uniformity_p_value is not None]
    n_flagged = sum(row.is_proportion_flagged or row.is_uniformity_flagged for row in rows)
    return (
        f"{min(row.n_passed for row in rows):,}/{test.n_sequences:,}",
        f"{min(uniformities):.6f}" if uniformities else "-",
        f"{n_flagged} of {len(rows)}",
        _name(test),
    )


def nist_layout(result: NistResult) -> Iterator[Block]:
    """Lay out the verdict, then the worst statistic of each test."""
    yield Heading(
        result.input, result.verdict, VERDICT_SWATCHES[result.verdict], f"alpha {result.alpha:g}"
    )
    sequences = units.count(result.n_sequences, "sequence")
    yield Fields(
        [
            ("summary", [result.summary]),
            ("read", [f"{sequences} of {result.sequence_bits:,} bits, as {result.format}"]),
            ("findings", [finding.description for finding in result.findings]),
            ("notes", result.notes),
        ]
    )
    if not any(test.n_sequences for test in result.tests):
        return
    if result.n_sequences == 1:
        header: tuple[str, ...] = ("least p", f"under {PASS_LEVEL}", "test")
        yield Table(header, [_single_row(test) for test in result.tests], n_numeric=2)
    else:
        header = ("least passed", "least uniformity p", "flagged", "test")
        yield Table(header, [_analysis_row(test) for test in result.tests], n_numeric=3)
    yield Fields([("table", ["NIST's own figures, uncorrected: good data gets a few low ones."])])
