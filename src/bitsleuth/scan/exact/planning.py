"""Choosing the strides and grams for a set of strings.

A long stride reads little of the data, but leaves a string few grams to choose from, and no short
string fits it. Each tier costs a pass over the data, and each gram costs its chance of turning up.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from bitsleuth.core.arrays import Array
from bitsleuth.kernels.grams import STEPS_PER_BIT, add_up_surprise, choose_grams
from bitsleuth.kernels.sieve import MAX_STRIDE
from bitsleuth.models.plaintext import plaintext_models
from bitsleuth.scan.exact.strings import Strings

MAX_GRAM_BYTES = 16

_STRIDES = (1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 13, 16, 20, 25, MAX_STRIDE)
_GRAM_BYTES = (1, 2, 3, 4, 5, 6, 8, 12, MAX_GRAM_BYTES)
_SAMPLE_STRINGS = 1000
_SAMPLE_BYTES = 60_000
# Costs, in probes of a short gram.
_LONG_PROBE_COST = 1.5
_HIT_COST = 15.0
_ENTRY_COST = 3e-8
# A gram that overhangs its string is filed with every last byte.
_OVERHANG_COST = 3e-4
_PASS_COST = 0.005
# Real data repeats itself more than a model of byte pairs expects.
_TRUST = 0.85


@dataclass(frozen=True)
class Plan:
    """What the sieve looks for.

    Attributes
    ----------
    tiers
        Rows of (stride, gram length).
    tier_of
        Each string's tier.
    offsets
        Where the grams are in their strings: by tier, string and remainder modulo the stride.
    checks
        Where each string's rarest word is.
    """

    tiers: Array
    tier_of: Array
    offsets: Array
    checks: Array

    def fits(self, strings: Strings) -> bool:
        """Say whether the sieve would find every one of `strings` by this plan."""
        sizes, tolerances = strings.sizes, strings.tolerances
        if (
            self.tiers.shape[1:] != (2,)
            or not self.tier_of.shape == self.checks.shape == sizes.shape
            or not np.array_equal(np.unique(self.tier_of), np.arange(len(self.tiers)))
            or not ((self.tiers >= 1) & (self.tiers <= (MAX_STRIDE, MAX_GRAM_BYTES))).all()
            or (self.checks > np.maximum(sizes - 8, 0)).any()
            or (self.tiers[self.tier_of, 0] * (tolerances + 1)).sum() != len(self.offsets)
        ):
            return False
        by_tier = np.argsort(self.tier_of, kind="stable")
        counts = self.tiers[self.tier_of[by_tier], 0] * (tolerances[by_tier] + 1)
        owners = np.repeat(by_tier, counts)
        strides, gram_bytes = self.tiers[self.tier_of[owners]].T
        ranks = np.arange(len(owners)) - np.repeat(np.cumsum(counts) - counts, counts)
        remainders, repeats = np.divmod(ranks, tolerances[owners] + 1)
        # Grams of one remainder do not overlap, so that one of them survives the changes.
        places = np.sort(np.cumsum(repeats == 0) << 32 | self.offsets)
        return bool(
            (self.offsets % strides == remainders).all()
            and (
                self.offsets + gram_bytes
                <= sizes[owners] + _overhang(gram_bytes, tolerances[owners])
            ).all()
            and (np.diff(places) >= gram_bytes[1:]).all()
        )


def _overhang(gram_bytes: Array | int, tolerances: Array) -> Array:
    """Return how many bytes of a gram may lie past its string, so that a few short ones do not
    shorten the stride of all.
    """
    return np.asarray((tolerances == 0) & (gram_bytes >= 3) & (gram_bytes <= 8), np.int64)


def least_size(stride: Array | int, gram_bytes: Array | int, tolerances: Array) -> Array:
    """Return how long a string must be to have its grams in a tier."""
    return stride - 1 + tolerances * -(-gram_bytes // stride) * stride + gram_bytes


@cache
def _usual_surprise() -> tuple[Array, Array]:
    """Return the surprise of a byte, alone and after another, in a mix of text and programs."""
    models = plaintext_models()
    kinds = [models[name] for name in ("executable", "zero-heavy", "code", "prose", "base64")]
    joint = np.sum([np.exp2(-kind.first[:, None] - kind.pairs) for kind in kinds], 0) + 1 / 65536
    alone = joint.sum(axis=1)
    steps = _TRUST * STEPS_PER_BIT
    return (
        np.round(-steps * np.log2(alone / alone.sum())).astype(np.int64),
        np.round(-steps * np.log2(joint / alone[:, None])).astype(np.uint8),
    )


class _Chooser:
    """Finds the rarest grams. What the set itself repeats is taken to be common in data too."""

    def __init__(self, strings: Strings) -> None:
        self._strings = strings
        self._firsts, pairs = _usual_surprise()
        n_cells = 1 << min((4 * len(strings.text)).bit_length(), 23)
        repeats = np.maximum(np.arange(256) - 2 * len(strings.text) / n_cells, 1)
        discounts = (256 / (1 + np.log2(repeats) / 5)).astype(np.int64)
        self._sums = np.zeros(len(strings.text), np.uint32)
        add_up_surprise(strings.text, pairs, discounts, np.zeros(n_cells, np.uint8), self._sums)

    def choose(
        self, members: Array, stride: int, gram_bytes: int, tolerances: Array | None = None
    ) -> tuple[Array, Array]:
        """Return the members' offsets, and what each member would cost for a byte of data."""
        strings = self._strings
        tolerances = strings.tolerances if tolerances is None else tolerances
        n_entries = stride * (tolerances[members] + 1)
        offsets, chances = np.empty(n_entries.sum(), np.uint16), np.empty(len(members))
        choose_grams(
            *(strings.text, strings.places, tolerances, self._firsts, self._sums),
            *(members, stride, gram_bytes, offsets, chances),
        )
        is_short = strings.sizes[members] < least_size(stride, gram_bytes, tolerances[members])
        costs = _HIT_COST * chances / stride + _ENTRY_COST * n_entries + _OVERHANG_COST * is_short
        return offsets, costs

    def costs(self, members: Array, tiers: Array) -> Array:
        """Return each member's cost in each tier, which is infinite where it does not fit."""
        sizes, tolerances = self._strings.sizes[members], self._strings.tolerances[members]
        strides, gram_bytes = tiers[:, :1], tiers[:, 1:]
        fits = sizes + _overhang(gram_bytes, tolerances) >= least_size(
            strides, gram_bytes, tolerances
        )
        costs = np.full(fits.shape, np.inf)
        for row in np.flatnonzero(fits.any(axis=1)):
            costs[row, fits[row]] = self.choose(members[fits[row]], *tiers[row].tolist())[1]
        return costs


def _sample(strings: Strings) -> tuple[Array, Array]:
    """Return some strings, and how many each stands for. Any tier that fits those fits these."""
    order = np.lexsort((strings.sizes, strings.tolerances))
    most = np.clip(_SAMPLE_BYTES // strings.sizes.mean(), 50, _SAMPLE_STRINGS)
    is_taken = np.diff(strings.tolerances[order], prepend=-1) != 0
    is_taken[:: int(len(order) // most) + 1] = True
    taken = np.flatnonzero(is_taken)
    return order[taken], np.diff(taken, append=len(order))


def _cheapest_tiers(pass_costs: Array, costs: Array) -> list[int]:
    """Add, drop and swap tiers, from the best single one, until no such change pays."""
    chosen: list[int] = []
    least = np.inf
    while True:
        options = []
        for kept in [chosen, *([each for each in chosen if each != gone] for gone in chosen)]:
            floor = costs[kept].min(axis=0, initial=np.inf)
            totals = pass_costs[kept].sum() + pass_costs + np.minimum(costs, floor).sum(axis=1)
            options.append((totals.min(), [*kept, int(totals.argmin())]))
            options.append((pass_costs[kept].sum() + floor.sum(), kept))
        total, best = min(options)
        if total >= 0.999 * least:
            return chosen
        least, chosen = total, best


def make_plan(strings: Strings) -> Plan:
    """Choose tiers on a sample of `strings`, then each string's tier and grams."""
    chooser, everyone = _Chooser(strings), np.arange(len(strings))
    tiers = np.array([(stride, gram) for stride in _STRIDES for gram in _GRAM_BYTES])
    sample, weights = _sample(strings)
    pass_costs = np.where(tiers[:, 1] > 8, _LONG_PROBE_COST, 1) / tiers[:, 0] + _PASS_COST
    tiers = tiers[_cheapest_tiers(pass_costs, chooser.costs(sample, tiers) * weights)]
    used, tier_of = np.unique(chooser.costs(everyone, tiers).argmin(axis=0), return_inverse=True)
    offsets = [
        chooser.choose(np.flatnonzero(tier_of == number), *tier)[0]
        for number, tier in enumerate(tiers[used].tolist())
    ]
    checks, long = np.zeros(len(strings), np.uint16), np.flatnonzero(strings.sizes >= 8)
    checks[long] = chooser.choose(long, 1, 8, np.zeros_like(everyone))[0]
    return Plan(tiers[used], tier_of, np.concatenate(offsets), checks)
