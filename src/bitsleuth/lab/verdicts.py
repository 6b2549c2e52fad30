"""The sentences that say what a comparison shows."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import stats

from bitsleuth.core import units
from bitsleuth.core.arrays import Array
from bitsleuth.core.limits import SAMPLES_PER_FEATURE
from bitsleuth.lab.result import Confound, PipelineScore, Verdict
from bitsleuth.lab.significance import BlindTest


def record_of(
    best: PipelineScore, test: BlindTest, *, are_keys_known: bool, is_confounded: bool
) -> str:
    """Return the sentence that a saved model gives as its evidence."""
    low, high = best.balanced_interval
    keys = "under unseen keys" if are_keys_known else "(key separation unverified)"
    return (
        f"{best.name} was right on {best.balanced_accuracy:.1%} ({low:.1%} to {high:.1%}) of "
        f"{len(test.truths):,} samples {keys}, where chance is {1 / test.n_classes:.1%}"
    ) + "; the classes differed in length too" * is_confounded


def judge(
    scores: Sequence[PipelineScore], test: BlindTest, alpha: float, *, is_confounded: bool
) -> tuple[Verdict, str]:
    """Return the verdict on ranked scores, and the reason."""
    best, chance = scores[0], 1 / test.n_classes
    score = (
        f"the best of {units.count(len(scores), 'pipeline')} scores {best.balanced_accuracy:.1%} "
        f"where chance is {chance:.1%}"
    )
    p_value = f"p = {best.p_value:.2g}" + " after correction" * (len(scores) > 1)
    if best.p_value <= alpha and is_confounded:
        return "confounded", (
            f"{score} ({p_value}), but the classes differ in length, and so may their headers "
            "and padding; repeat with equal lengths to be sure"
        )
    if best.p_value <= alpha:
        return "better-than-chance", f"{score} ({p_value})"
    if best.balanced_accuracy > (1 + chance) / 2:
        return "inconclusive", (
            f"{score}, but luck can do that on {units.count(test.n_keys, 'test key')} "
            f"({p_value}); add samples under more keys"
        )
    return "chance", (
        f"{score}, which luck explains ({p_value}); "
        f"this test rules out only scores above {best.balanced_interval[1]:.1%}"
    )


def _stands_out(is_named: Array, chosen: Array, others: Array, alpha: float) -> bool:
    table = [np.bincount(is_named[side], minlength=2) for side in (others, chosen)]
    return bool(stats.fisher_exact(table, alternative="greater").pvalue <= alpha)


def partly_recognised(
    algorithms: Array, answers: Array, test: BlindTest, names: Sequence[str], alpha: float
) -> Iterator[str]:
    """Yield a note for each class whose score comes from only some of its algorithms."""
    for number, name in enumerate(names):
        own, is_named = test.truths == number, answers == number
        members = np.unique(algorithms[own]).tolist()
        level = alpha / len(members)
        seen = [m for m in members if _stands_out(is_named, own & (algorithms == m), ~own, level)]
        rest = [each for each in members if each not in seen]
        in_rest = own & np.isin(algorithms, rest)
        if seen and rest and not _stands_out(is_named, in_rest, ~own, alpha):
            yield (
                f"{name} is recognised only in {units.listed(seen, 8)}; "
                f"the rest ({units.listed(rest, 3)}) is at chance"
            )


def few_samples(scores: Sequence[PipelineScore], n_train: int) -> list[Confound]:
    """Return the confound of having too many features, if any pipeline does."""
    widest = max(score.n_features for score in scores)
    if n_train >= SAMPLES_PER_FEATURE * widest:
        return []
    description = (
        f"fewer than ten training samples a feature ({n_train:,} for {widest:,}); "
        "learners can memorise, so trust only the blind test and expect more samples to help"
    )
    return [Confound("few-samples", description)]
