"""Every public estimator on new data of three sizes, each in a process with nothing compiled."""

import json
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.cluster import MeanShift
from sklearn.datasets import make_classification
from sklearn.feature_selection import SelectKBest
from sklearn.svm import SVC

from benchmarks.tables import print_table
from bitsleuth import estimators, topology
from bitsleuth.core.arrays import Array

Data = tuple[Any, Array]
Maker = Callable[[np.random.Generator, int], Data]


def _table(rng: np.random.Generator, count: int) -> Data:
    seed = int(rng.integers(1 << 32))
    rows, labels = make_classification(count, 20, n_informative=8, n_classes=3, random_state=seed)
    return rows, labels


def _messages(rng: np.random.Generator, count: int) -> Data:
    return [rng.bytes(2048) for _ in range(count)], np.arange(count) % 2


def _images(rng: np.random.Generator, count: int) -> Data:
    return rng.integers(0, 2, (count, 49, 49), np.uint8), np.arange(count) % 2


def _grey(rng: np.random.Generator, count: int) -> Data:
    images, labels = _images(rng, count)
    return topology.RadialFiltration().fit_transform(images), labels


def _diagrams(rng: np.random.Generator, count: int) -> Data:
    births = rng.random((count, 100))
    dimensions = np.broadcast_to(np.arange(100) // 50, births.shape)
    bars = np.stack([births, births + rng.random(births.shape), dimensions], axis=2)
    return bars, np.arange(count) % 2


def _clouds(rng: np.random.Generator, count: int) -> Data:
    return rng.random((count, 30, 3)), np.arange(count) % 2


# What each takes, and how many samples are usual. Any other takes a table.
_INPUTS: dict[str, tuple[Maker, int]] = {
    **dict.fromkeys(
        ("MessageStatistics", "RawBytes", "SignificantWords", "KantTransform"), (_messages, 1000)
    ),
    **dict.fromkeys(("Binarizer", "CubicalPersistence"), (_grey, 300)),
    **dict.fromkeys(
        ("HeightFiltration", "RadialFiltration", "ImageTopology", "TopologyClassifier"),
        (_images, 300),
    ),
    **dict.fromkeys(
        ("PersistenceEntropy", "Amplitude", "BettiCurve", "HeatKernel"), (_diagrams, 300)
    ),
    "VietorisRipsPersistence": (_clouds, 300),
}
_TABLE = (_table, 2000)
_SMALL = 60


def _gudhi() -> Any:
    from gudhi.sklearn.cubical_persistence import CubicalPersistence

    return CubicalPersistence([0, 1], n_jobs=-1)


# `learner-speed` races the peers that are no scikit-learn estimators.
_PEERS: dict[str, tuple[str, Callable[[], Any]]] = {
    "GranularClassifier": ("SVC", lambda: SVC(C=10)),
    "SimilarityClustering": ("MeanShift", lambda: MeanShift(bin_seeding=True)),
    "SignificanceSelector": ("SelectKBest", SelectKBest),
    "CubicalPersistence": ("gudhi", _gudhi),
}


def _seconds(model: Any, data: Data) -> float:
    """Time fitting, and then predicting or transforming the same samples."""
    start = time.perf_counter()
    model.fit(*data)
    for method in ("predict", "transform"):
        if hasattr(model, method):
            getattr(model, method)(data[0])
            break
    return time.perf_counter() - start


def _measure(name: str, seed: int) -> list[str]:
    make, usual = _INPUTS.get(name, _TABLE)
    rng, kind = np.random.default_rng(seed), getattr(estimators, name, None)
    kind = kind or getattr(topology, name)
    sets = [make(rng, count) for count in (_SMALL, usual, 10 * usual)]
    first, small, _, *larger = (_seconds(kind(), sets[place]) for place in (0, 0, 1, 1, 2))
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
    ratios = ""
    if name in _PEERS:
        title, peer = _PEERS[name]
        pairs = zip(sets[1:], larger, strict=True)
        ratios = f"{title}: " + "; ".join(f"{_seconds(peer(), d) / own:.1f}" for d, own in pairs)
    return [
        f"`{name}`",
        f"{usual:,} {make.__name__[1:].replace('table', 'rows').replace('grey', 'images')}",
        f"{first:.2f}",
        *(f"{each:.3f}" for each in (small, *larger)),
        f"{megabytes:.0f}",
        ratios,
    ]


def every_estimator(rng: random.Random, data: Path, trials: int) -> None:
    """Run it on an idle machine."""

    def rows() -> Iterator[list[str]]:
        for name in (
            *estimators.__all__,
            *filter(lambda name: name[0].isupper(), topology.__all__),
        ):
            with tempfile.TemporaryDirectory() as cache:
                # A shell in between keeps the child from inheriting this process's peak memory.
                command = ["sh", "-c", '"$@"; exit', "sh", sys.executable, "-m", __name__]
                command += [name, str(rng.getrandbits(32))]
                environment = os.environ | {"NUMBA_CACHE_DIR": cache}
                yield json.loads(subprocess.check_output(command, env=environment))

    times = ("First use, s", f"{_SMALL} samples", "Usual", "Ten times")
    print_table(("Estimator", "Usual input", *times, "MB", "Peer's time over ours"), rows())


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(json.dumps(_measure(sys.argv[1], int(sys.argv[2]))))
