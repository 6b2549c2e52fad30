"""The layout of an `audit` result."""

from collections.abc import Iterator

from bitsleuth.audit.result import Audit, Targets
from bitsleuth.core import units
from bitsleuth.render.document import (
    Block,
    Chart,
    Curves,
    Fields,
    Heading,
    SignedMap,
    Swatch,
    Table,
)

VERDICT_SWATCHES = {
    "leak": Swatch((213, 94, 0), "!"),
    "no-leak-found": Swatch((0, 158, 115), "="),
    "insufficient-data": Swatch((150, 150, 150), "?"),
}


def layout(result: Audit) -> Iterator[Block]:
    """Yield the blocks that show `result`. A pass also shows how far each learner got."""
    aside = f"game: {result.game}; alpha {result.alpha:g}"
    yield Heading(
        result.location, result.verdict.replace("-", " "), VERDICT_SWATCHES[result.verdict], aside
    )
    rows = [
        ("result", [result.summary]),
        *((each.learner, [each.description]) for each in result.findings),
        ("notes", result.notes),
    ]
    yield Fields([(name, values) for name, values in rows if values])
    if result.verdict == "no-leak-found":
        efforts = [
            (
                f"{each.evidence_bits:.1f} of {result.required_bits}",
                units.size(each.bytes_examined),
                each.learner,
            )
            for each in result.learners
        ]
        yield Table(("most evidence, bits", "examined", "learner"), efforts, n_numeric=2)


def charts(result: Audit) -> Iterator[Chart]:
    """Yield the bias map and the evidence curve."""
    if result.bias_map is not None:
        yield SignedMap(f"{result.location}: bias of each bit", result.bias_map)
    if not result.curve:
        return
    used, levels = zip(*result.curve, strict=True)
    names = (each.learner for each in result.learners)
    curves = dict(zip(names, zip(*levels, strict=True), strict=True))
    yield Curves(
        f"Evidence: {result.verdict.replace('-', ' ')}", used, curves, result.required_bits
    )


def targets_layout(result: Targets) -> Iterator[Block]:
    """Yield the names that `--target` takes."""
    yield Fields([(name, [summary]) for name, summary in result.targets.items()])
