"""Cubical persistence beside gudhi's, and the paper's pipeline on GSW ciphertexts."""

import random
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from gudhi.sklearn.cubical_persistence import CubicalPersistence as GudhiPersistence

from benchmarks.tables import print_reproduction, print_table
from bitsleuth.core.arrays import Array
from bitsleuth.topology import (
    CubicalPersistence,
    HeightFiltration,
    ImageTopology,
    RadialFiltration,
    bars_by_dimension,
)

_IMAGES_BY_SIDE = {49: 2000, 128: 300, 256: 80, 512: 20, 961: 6}
_DIRECTION, _CENTER = (-1, 1), (13, 13)
_RUNS = 5


def _least_ms_each(transform: Callable[[Array], object], images: Array) -> float:
    seconds = []
    for _ in range(_RUNS):
        start = time.perf_counter()
        transform(images)
        seconds.append(time.perf_counter() - start)
    return 1000 * min(seconds) / len(images)


def _same_bars(ours: Array, theirs: list[Array]) -> bool:
    return all(
        sorted(pairs.tolist()) == sorted(others[np.isfinite(others[:, 1])].tolist())
        for pairs, others in zip(bars_by_dimension(ours).values(), theirs, strict=True)
    )


def _speed_rows(generator: np.random.Generator) -> Iterator[list[object]]:
    peer, general = GudhiPersistence([0, 1], n_jobs=1), CubicalPersistence(n_jobs=1)
    for side, count in _IMAGES_BY_SIDE.items():
        images = generator.integers(0, 2, (count, side, side), np.uint8)
        for name, filtration, fused in [
            ("height", HeightFiltration(_DIRECTION), partial(ImageTopology, [_DIRECTION], [])),
            ("radial", RadialFiltration(_CENTER), partial(ImageTopology, [], [_CENTER])),
        ]:
            grey = filtration.fit_transform(images)
            n_same = sum(map(_same_bars, general.fit_transform(grey), peer.fit_transform(grey)))
            theirs = _least_ms_each(peer.fit_transform, grey)
            ours = [
                _least_ms_each(general.fit_transform, grey),
                _least_ms_each(fused(n_jobs=1).fit_transform, images),
                _least_ms_each(fused().fit_transform, images),
            ]
            times = [f"{ms:.3g} ({theirs / ms:.1f}×)" for ms in ours]
            yield [f"{side}²", name, f"{n_same} of {count}", f"{theirs:.3g}", *times]


def persistence(rng: random.Random, data: Path, trials: int) -> None:
    """Time `fit_transform` on random bits: the best of five runs, in milliseconds an image."""
    header = ["Image", "Filtration", "Equal diagrams", "gudhi, ms", "`CubicalPersistence`"]
    header += ["`ImageTopology`", "`ImageTopology`, all cores"]
    print_table(header, _speed_rows(np.random.default_rng(rng.getrandbits(64))))


def topology_accuracy(_: random.Random, data: Path, __: int) -> None:
    """The paper's 70/30 experiment at n = 6."""
    print_reproduction("topology", "gsw-6", data)
