"""A blind test between ciphers, under fresh keys or with one mistake made on purpose.

`lab compare` guards against these mistakes, so this takes the same stages through `make_pipeline`.
"""

import random
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from Crypto.Util.Padding import pad
from sklearn.compose import ColumnTransformer

from bitsleuth.ciphers.modern import MODERN_CIPHERS
from bitsleuth.core.arrays import Array
from bitsleuth.features.messages import measure_all
from bitsleuth.lab import make_pipeline
from bitsleuth.lab.plaintexts import Plaintexts
from bitsleuth.lab.stages import FEATURES, NONE
from bitsleuth.reproduce.result import Claim
from bitsleuth.reproduce.run import Run

_BATCH_MESSAGES = 100
_LENGTH_SPREAD_BYTES = 64
# For a pipeline that selects nothing, and so has nothing to fit too early.
_EARLY_SELECTION = "projection-pursuit"


class Protocol(NamedTuple):
    """How the messages are made and the test is run. The defaults are sound."""

    name: str
    mode: str = "cbc"
    shares_key: bool = False
    is_padded: bool = False
    selects_early: bool = False


FRESH_KEYS = Protocol("fresh keys")
EARLY_SELECTION = Protocol("selection before the split", selects_early=True)
PROTOCOLS = (
    FRESH_KEYS,
    EARLY_SELECTION,
    Protocol("ECB", mode="ecb"),
    Protocol("one key and IV", shares_key=True),
    Protocol("ECB and one key", mode="ecb", shares_key=True),
    Protocol("padding shows", is_padded=True),
)


class Method(NamedTuple):
    """A selection and a classifier, by their names in `lab`."""

    select: str
    classifier: str
    paper: Claim | None = None

    def __str__(self) -> str:
        return self.classifier if self.select == NONE else f"{self.select} > {self.classifier}"


@dataclass(frozen=True)
class Contest:
    """Classes of ciphers, the features of `lab` to measure, and the messages in each class.

    A class's ciphers take turns. A block cipher is named without its mode.
    """

    classes: Mapping[str, Sequence[str]]
    features: Sequence[str]
    n_train: int
    n_test: int
    message_bytes: int


class Samples(NamedTuple):
    """Measured messages. Any columns after those of the features describe the length."""

    values: Array
    classes: Array
    is_test: Array


def encrypt(
    name: str, protocol: Protocol, plaintext: bytes, rng: random.Random, key_seed: int
) -> bytes:
    """Return a ciphertext under a fresh key and IV or, if they are shared, those of `key_seed`."""
    cipher = MODERN_CIPHERS.get(name) or MODERN_CIPHERS[f"{name}-{protocol.mode}"]
    keys = random.Random(f"{key_seed} {name}") if protocol.shares_key else rng
    if protocol.is_padded:
        plaintext = plaintext[: -rng.randint(1, _LENGTH_SPREAD_BYTES)]
        plaintext = pad(plaintext, cipher.multiple_bytes) if cipher.mode else plaintext
    key, iv = keys.randbytes(cipher.key_bytes), keys.randbytes(cipher.iv_bytes)
    return cipher.encrypt(plaintext, key, iv)


def draw(run: Run, contest: Contest, protocol: Protocol) -> Samples:
    """Make and measure the messages, holding only a few at a time."""
    plaintexts, members = Plaintexts("records"), list(contest.classes.values())
    measures = [FEATURES[name].make().measure() for name in contest.features]
    turns, classes = np.divmod(
        np.arange((contest.n_train + contest.n_test) * len(members)), len(members)
    )
    names = [
        members[own][turn % len(members[own])] for turn, own in zip(turns, classes, strict=True)
    ]
    key_seed = run.seed_of(*contest.classes, protocol.name)

    def batch(start: int) -> Array:
        rng = random.Random(f"{key_seed} {start}")
        messages = [
            encrypt(name, protocol, plaintexts.binary(rng, contest.message_bytes), rng, key_seed)
            for name in names[start : start + _BATCH_MESSAGES]
        ]
        lengths = np.array([len(each) for each in messages])
        of_length = [lengths, lengths % 8, lengths % 16] if protocol.is_padded else []
        return np.column_stack([measure_all(measures, messages), *of_length])

    values = np.vstack(run.spread(batch, range(0, len(names), _BATCH_MESSAGES)), dtype=float)
    return Samples(values, classes, turns >= contest.n_train)


def _reduced(features: Sequence[str], samples: Samples, seen: Array) -> Array:
    """Apply whatever the features learn, such as the paper's principal components."""
    steps, start = [], 0
    for name in features:
        stage = FEATURES[name].make()
        columns = slice(start, start := start + stage.measure().width)
        steps.append((name, stage.reducer(int(seen.sum())) or "passthrough", columns))
    reduction = ColumnTransformer(steps, remainder="passthrough")
    values: Array = reduction.fit(samples.values[seen]).transform(samples.values)
    return values


def accuracies(
    run: Run,
    samples: Samples,
    methods: Sequence[Method],
    features: Sequence[str] = (),
    *,
    selects_early: bool = False,
) -> Array:
    """Return each method's accuracy on the training side and the test side: shape (methods, 2)."""
    classes, is_test, seed = samples.classes, samples.is_test, run.seed_of("learners")
    seen = ~is_test | selects_early
    values = _reduced(features, samples, seen) if features else samples.values

    def score(task: tuple[Any, Array]) -> tuple[float, float]:
        model, rows = task
        is_right = model.fit(rows[~is_test], classes[~is_test]).predict(rows) == classes
        return is_right[~is_test].mean(), is_right[is_test].mean()

    tasks = []
    # Learners warn of constant features and of stopping at their budget. The blind test judges.
    with warnings.catch_warnings(action="ignore"):
        for select, alike in groupby(methods, lambda method: method.select):
            chosen = _EARLY_SELECTION if selects_early and select == NONE else select
            front = make_pipeline(select=chosen, seed=seed)[:-1].fit(values[seen], classes[seen])
            rows = front.transform(values)
            tasks += [(make_pipeline(classifier=m.classifier, seed=seed)[-1], rows) for m in alike]
        return np.array(run.spread(score, tasks))
