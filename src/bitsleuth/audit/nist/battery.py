"""The 15 tests with NIST's default parameters, and the lengths at which they apply."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from bitsleuth.audit.nist import blocks, patterns, walks
from bitsleuth.audit.nist.scores import Scores
from bitsleuth.core.arrays import Bytes


@dataclass(frozen=True)
class NistTest:
    """One test of SP 800-22.

    Attributes
    ----------
    score
        Takes bits, one to a byte. It returns None if the walk has too few cycles.
    labels
        A name for each of its p-values.
    """

    name: str
    score: Callable[[Bytes], Scores | None]
    min_bits: int
    labels: Sequence[str] = ("",)


def _levels(levels: Sequence[int]) -> list[str]:
    return [f"x={level:+d}" for level in levels]


_TEMPLATES = [
    f"{template:0{patterns.TEMPLATE_BITS}b}"
    for template in patterns.aperiodic_templates(patterns.TEMPLATE_BITS)
]

# The least lengths are from each test's "Input Size Recommendation", except where noted.
BATTERY = (
    NistTest("frequency", walks.frequency, 100),
    NistTest("block-frequency", blocks.block_frequency, 128),
    NistTest("runs", walks.runs, 100),
    NistTest("longest-run", blocks.longest_run, 128),
    NistTest("rank", blocks.rank, 38 * blocks.MATRIX_SIDE**2),
    NistTest("dft", walks.spectral, 1000),
    # The standard sets none. Here each of the eight blocks expects five matches.
    NistTest("non-overlapping-template", patterns.non_overlapping_template, 20_544, _TEMPLATES),
    # The rarest class expects five blocks.
    NistTest("overlapping-template", blocks.overlapping_template, 72 * 1032),
    NistTest("universal", patterns.universal, 387_840),
    # The standard's 200 blocks.
    NistTest("linear-complexity", blocks.linear_complexity, 100_000),
    NistTest("serial", patterns.serial, 1 << 19, ("first difference", "second difference")),
    NistTest("approximate-entropy", patterns.approximate_entropy, 1 << 16),
    NistTest("cumulative-sums", walks.cumulative_sums, 100, ("forward", "reverse")),
    NistTest(
        "random-excursions",
        walks.random_excursions,
        1_000_000,
        _levels(walks.EXCURSION_LEVELS.tolist()),
    ),
    NistTest(
        "random-excursions-variant",
        walks.random_excursions_variant,
        1_000_000,
        _levels(walks.VARIANT_LEVELS.tolist()),
    ),
)


def score_sequence(bits: Bytes) -> list[Scores | None]:
    """Run each test of `BATTERY`, with None for those that do not apply."""
    return [test.score(bits) if len(bits) >= test.min_bits else None for test in BATTERY]
