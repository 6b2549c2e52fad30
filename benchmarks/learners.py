"""The estimators on public tables, and beside the packages that train the same models."""

import random
import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.datasets import load_digits, make_classification
from sklearn.metrics import pairwise_distances_argmin
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import scale
from sklearn.utils.validation import validate_data

from benchmarks.tables import print_reproduction, print_table
from bitsleuth.core.arrays import Array
from bitsleuth.estimators import LVQClassifier, RPropClassifier, SelfOrganizingMap
from bitsleuth.reproduce.datasets import DataFolder
from bitsleuth.reproduce.tables import LETTERS, Labelled

_SOM_EPOCHS = 5


def uci(_: random.Random, data: Path, __: int) -> None:
    """The paper's two experiments on public data."""
    print_reproduction("kant", "letters,ionosphere", data)


def _timed(train: Callable[[], Any], repeats: int = 3) -> tuple[Any, float]:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        model = train()
        times.append(time.perf_counter() - start)
    return model, statistics.median(times)


def _times(ours: float, theirs: float) -> Sequence[str]:
    return f"{ours:.3f} s", f"{theirs:.2f} s", f"{theirs / ours:.1f}"


def _against_minisom(rows: Array, shape: tuple[int, int]) -> Sequence[str]:
    from minisom import MiniSom

    def peer() -> Any:
        som = MiniSom(*shape, rows.shape[1], random_seed=0)
        som.random_weights_init(rows)
        som.train(rows, _SOM_EPOCHS * len(rows), random_order=True)
        return som

    ours = _timed(lambda: SelfOrganizingMap(shape, _SOM_EPOCHS, random_state=0).fit(rows))
    theirs = _timed(peer, 1)
    errors = (
        " / ".join(f"{getattr(som, error)(rows):.3f}" for som in (ours[0], theirs[0]))
        for error in ("quantization_error", "topographic_error")
    )
    return *_times(ours[1], theirs[1]), *errors


def _against_sklvq(table: Labelled) -> Sequence[str]:
    import sklvq

    # sklvq validates its input through names that scikit-learn has since changed.
    def validate(self: Any, *arrays: Array, force_all_finite: bool = True, **options: Any) -> Any:
        return validate_data(self, *arrays, **options)

    peer = type("GLVQ", (sklvq.GLVQ,), {"_validate_data": validate})
    train, test, labels, truths = train_test_split(*table, random_state=0)
    ours = _timed(lambda: LVQClassifier(random_state=0).fit(train, labels))
    theirs = _timed(lambda: peer(random_state=0).fit(train, labels), 1)
    nearest = pairwise_distances_argmin(test, theirs[0].prototypes_)
    named = theirs[0].classes_[theirs[0].prototypes_labels_[nearest]]
    scores = f"{ours[0].score(test, truths):.1%} / {np.mean(named == truths):.1%}"
    return *_times(ours[1], theirs[1]), scores


def _against_torch(table: Labelled) -> Sequence[str]:
    import torch

    names, classes = np.unique(table[1], return_inverse=True)
    train, test, labels, truths = train_test_split(table[0], classes, random_state=0)
    defaults = RPropClassifier().get_params()
    (n_hidden,) = defaults["hidden_layer_sizes"]

    def peer(n_threads: int) -> Any:
        torch.set_num_threads(n_threads)
        torch.manual_seed(0)
        inputs, targets = torch.tensor(train, dtype=torch.float32), torch.tensor(labels)
        network = torch.nn.Sequential(
            torch.nn.Linear(train.shape[1], n_hidden),
            torch.nn.ReLU(),
            torch.nn.Linear(n_hidden, len(names)),
        )
        optimiser = torch.optim.Rprop(network.parameters())
        for _ in range(defaults["n_epochs"]):
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(network(inputs), targets).backward()
            optimiser.step()
        return network

    ours = _timed(lambda: RPropClassifier(random_state=0).fit(train, labels))
    one, two = _timed(lambda: peer(1)), _timed(lambda: peer(2))
    named = one[0](torch.tensor(test, dtype=torch.float32)).argmax(dim=1).numpy()
    scores = f"{ours[0].score(test, truths):.1%} / {np.mean(named == truths):.1%}"
    return *_times(ours[1], min(one[1], two[1])), scores


def learner_speed(rng: random.Random, data: Path, _: int) -> None:
    """Training times once compiled, on standardised rows. Run it on an idle machine."""
    rows, labels = DataFolder(data).load(LETTERS)
    is_pair = np.isin(labels, list("OQ"))
    made = make_classification(20_000, 128, n_informative=16, random_state=rng.getrandbits(32))
    tables = {
        f"{name}, {len(x):,} × {x.shape[1]}": (scale(x), y)
        for name, (x, y) in {
            "O/Q": (rows[is_pair], labels[is_pair]),
            "Digits": load_digits(return_X_y=True),
            "Letters": (rows, labels),
            "Generated": made,
        }.items()
    }
    times = ("Ours", "Peer", "Ratio")
    print_table(
        ("SOM against MiniSom", "Map", *times, "Quantization error", "Topographic error"),
        (
            (name, f"{side} × {side}", *_against_minisom(table[0], (side, side)))
            for (name, table), side in zip(tables.items(), (10, 10, 30, 20), strict=True)
        ),
    )
    for title, race in (
        ("LVQ against sklvq", _against_sklvq),
        ("RPROP against torch", _against_torch),
    ):
        print_table((title, *times, "Accuracy"), ((n, *race(each)) for n, each in tables.items()))
