"""The topology paper: telling GSW's encryptions of 0 from those of 1."""

from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import gen_batches

from bitsleuth.ciphers.gsw import FLAWS, GSW
from bitsleuth.core.arrays import Array
from bitsleuth.reproduce.figures import Sheet, Tally
from bitsleuth.reproduce.result import Claim
from bitsleuth.reproduce.run import Run
from bitsleuth.topology import ImageTopology, TopologyClassifier

_TEST_SHARE = 0.3
_BATCH_PIXELS = 1 << 24
_LEARNERS: dict[str, Callable[..., Any]] = {
    "forest": RandomForestClassifier,
    "tree": DecisionTreeClassifier,
}
_TABLE_1 = {28: (0.84, 0.93), 32: (0.78, 0.76), 64: (0.68, 0.82), 128: (0.78, 0.95)}
_FAILED = Claim("failed", "section 1")
_DIRECTIONS = [each for each in product((-1, 0, 1), repeat=2) if any(each)]
_CENTERS = list(product((13, 24, 35), repeat=2))


class Plan(NamedTuple):
    """How much of the experiment is run at one dimension.

    Attributes
    ----------
    raw_side
        The models on raw bits see a top left corner of at most this side.
    tile_side
        If set, each square of this side along a ciphertext's diagonal is a sample. The rows of a
        ciphertext are drawn independently, so the squares are independent too.
    """

    n_ciphertexts: int
    flaws: Sequence[str]
    raw_side: int
    tile_side: int | None = None


_TWO_FLAWS = ("no-mod-q", "one-sample")
# By dimension: the quick plan, and the full one.
_PLANS = {
    6: (Plan(600, list(FLAWS), 49), Plan(2000, list(FLAWS), 49)),
    28: (Plan(200, _TWO_FLAWS, 256), Plan(300, list(FLAWS), 841)),
    32: (Plan(200, _TWO_FLAWS, 256), Plan(300, list(FLAWS), 1089)),
    64: (Plan(24, ["no-mod-q"], 256, 325), Plan(100, ["no-mod-q"], 1089)),
    128: (Plan(2, ["no-mod-q"], 256, 387), Plan(4, ["no-mod-q"], 387, 387)),
}


def _samples(run: Run, scheme: GSW, plan: Plan) -> tuple[Array, Array, Array]:
    """Return the entropies, the raw bits and the plaintexts, holding few ciphertexts at a time."""
    side, bits = plan.tile_side or scheme.side, np.arange(plan.n_ciphertexts) % 2
    starts = range(0, scheme.side - side + 1, side)
    topology = ImageTopology().fit(np.zeros((1, side, side), np.uint8))
    entropies, corners = [], []
    for batch in run.each(list(gen_batches(len(bits), _BATCH_PIXELS // scheme.side**2 or 1))):
        wholes = map(scheme.encrypt, bits[batch].tolist())
        images = np.array([each[at:, at:][:side, :side] for each in wholes for at in starts])
        entropies.append(topology.transform(images))
        corners.append(images[:, : plan.raw_side, : plan.raw_side].copy())
    return np.vstack(entropies), np.vstack(corners), np.repeat(bits, len(starts))


def _split(bits: Array, seed: int) -> list[Array]:
    sides: list[Array] = train_test_split(
        np.arange(len(bits)), test_size=_TEST_SHARE, stratify=bits, random_state=seed
    )
    return sides


def tallies_of(run: Run, n: int, flaw: str | None, plan: Plan) -> Iterator[Tally]:
    """Yield each model's accuracy on one scheme, under one key."""
    seed, condition = run.seed_of("gsw", n, flaw), flaw or "sound"
    scheme = GSW(n, flaw=flaw, rng=np.random.default_rng(seed))
    entropies, corners, bits = _samples(run, scheme, plan)
    train, test = _split(bits, seed)

    def tally(method: str, model: Any, values: Array, paper: Claim | None) -> Tally:
        share = model.fit(values[train], bits[train]).score(values[test], bits[test])
        return Tally(condition, method, share, len(test), paper)

    for (name, make), share in zip(_LEARNERS.items(), _TABLE_1.get(n, (0, 0)), strict=True):
        claim = Claim(f"{share:.0%}", "Table 1", (share, share)) if share else None
        yield tally(f"topology, {name}", make(random_state=seed), entropies, claim)
    if n == 6:
        for name in run.size(["tree"], list(_LEARNERS)):
            searched = TopologyClassifier(name, random_state=seed)
            yield tally(f"topology with its own search, {name}", searched, corners, None)
    raw = corners.reshape(len(bits), -1)
    for name, make in _LEARNERS.items():
        yield tally(f"raw bits, {name}", make(random_state=seed), raw, _FAILED)


def encrypted_bits(run: Run, n: int) -> Iterator[Sheet]:
    """Table 1 at one dimension, on the sound scheme and on flawed ones."""
    plan, side = run.size(*_PLANS[n]), (n + 1) ** 2
    tallies = [each for flaw in (None, *plan.flaws) for each in tallies_of(run, n, flaw, plan)]
    notes = []
    if plan.tile_side:
        notes.append(
            f"Reduced: the samples are the {side // plan.tile_side} squares of side "
            f"{plan.tile_side} along each ciphertext's diagonal."
        )
    if plan.raw_side < (plan.tile_side or side):
        notes.append(f"Reduced: the raw bits are the top left square of side {plan.raw_side:,}.")
    if len(plan.flaws) < len(FLAWS):
        notes.append(f"Reduced: {len(plan.flaws)} of the {len(FLAWS)} flaws.")
    if n not in _TABLE_1:
        notes.append("The paper's figure is only in its Figure 1, which our copy lacks.")
    if n == 32 and not run.is_full:
        notes.append("n = 64 and 128 run with --full, or with --only gsw-64,gsw-128.")
    yield Sheet(
        f"GSW with n = {n}",
        f"{plan.n_ciphertexts:,} ciphertexts of side {side:,} under one key a scheme, modulus "
        f"2^{n}; 70% train; the paper's direction (-1, 1) and centre (13, 13)",
        tallies,
        notes,
        chance=0.5,
    )


def search_once(count: int, seed: int) -> tuple[float, float, float]:
    """Return the best score on the test split, that choice's on new data, and a sound search's."""
    scheme, bits = GSW(6, rng=np.random.default_rng(seed)), np.arange(count) % 2
    train, test = _split(bits, seed)
    bits = np.concatenate([bits, bits[test]])
    images = np.array([scheme.encrypt(bit) for bit in bits.tolist()])
    entropies = ImageTopology(_DIRECTIONS, _CENTERS, n_jobs=1).fit_transform(images)
    pairs = np.hsplit(entropies, len(_DIRECTIONS) + len(_CENTERS))
    scores = []
    for pair in product(pairs[: len(_DIRECTIONS)], pairs[len(_DIRECTIONS) :]):
        values = np.hstack(pair)
        tree = DecisionTreeClassifier(random_state=seed).fit(values[train], bits[train])
        is_right = tree.predict(values) == bits
        scores.append((is_right[test].mean(), is_right[count:].mean()))
    on_test, on_new = max(scores, key=lambda both: both[0])
    sound = TopologyClassifier("tree", _DIRECTIONS, _CENTERS, random_state=seed, n_jobs=1)
    return on_test, on_new, sound.fit(images[train], bits[train]).score(images[test], bits[test])


def search_on_the_test_split(run: Run) -> Iterator[Sheet]:
    """What a grid search finds in a sound scheme, if the test split scores it."""
    n_keys, counts = run.size((10, (50, 100)), (30, (50, 100, 300)))
    tasks = list(product(counts, range(n_keys)))
    scores = run.spread(lambda task: search_once(task[0], run.seed_of("search", *task)), tasks)
    methods = {
        "chosen on the test split": Claim("68% to 95%", "Table 1", (0.68, 0.95)),
        "that choice, on new ciphertexts": None,
        "chosen inside the training split": None,
    }
    means = np.reshape(scores, (len(counts), n_keys, len(methods))).mean(axis=1)
    yield Sheet(
        "Choosing the direction and centre on the test split",
        f"sound GSW with n = 6; a tree for each of {len(_DIRECTIONS) * len(_CENTERS)} pairs; "
        f"70% train; the mean of {n_keys} keys",
        [
            Tally(f"{count} ciphertexts", method, share, round(n_keys * count * _TEST_SHARE), claim)
            for count, shares in zip(counts, means, strict=True)
            for (method, claim), share in zip(methods.items(), shares, strict=True)
        ],
        ["The paper states neither its number of ciphertexts nor what its search was scored on."],
        chance=0.5,
    )
