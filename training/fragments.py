"""Train the model that tells compressed fragments from random bytes."""

import random
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from rich.progress import track
from sklearn.neural_network import MLPClassifier
from sklearn.utils.extmath import randomized_svd

from bitsleuth.core.arrays import Array, as_array
from bitsleuth.features.fragments import fragment_features
from bitsleuth.features.spectrum import parity_spectrum
from bitsleuth.models import fragments
from bitsleuth.models.file import ModelFile
from bitsleuth.models.fragments import CLASSES, MAX_WINDOW_BYTES, MIN_WINDOW_BYTES, FragmentModel
from bitsleuth.models.network import Network
from training.sources import Sources
from training.streams import compressed_body, log_uniform, structured_noise

COMPONENTS = {"gzip": 160, "zstd": 20, "bzip2": 12}
BASIS_WINDOWS = {"gzip": 36_000, "zstd": 6000, "bzip2": 2000}
BASIS_WINDOW_BYTES = 24_000
WINDOWS = {"random": 900_000, "other": 180_000, "gzip": 600_000, "zstd": 240_000, "bzip2": 80_000}
HIDDEN_UNITS = (256, 64)
EPOCHS = 10
SNAPSHOTS_PER_EPOCH = 4
CALIBRATION_WINDOWS = 150_000
REFERENCE_LENGTHS = (256, 2048, 8192)
N_JOBS = 2


def _window_bytes(rng: random.Random) -> int:
    # Half go to the lengths at which the answer is in the balance.
    return int(log_uniform(rng, *rng.choice([(MIN_WINDOW_BYTES, MAX_WINDOW_BYTES), (1400, 9000)])))


def _windows(rng: random.Random, sources: Sources, label: str) -> Iterator[bytes]:
    while True:
        if label == "random":
            yield rng.randbytes(_window_bytes(rng))
        elif label == "other":
            yield structured_noise(rng, sources, _window_bytes(rng))
        else:
            body = compressed_body(rng, sources, label)
            for _ in range(min(len(body) // 1500, 50)):
                size = min(_window_bytes(rng), len(body))
                start = rng.randint(0, len(body) - size)
                yield body[start : start + size]


def _directions(seed: str, sources: Sources, compressor: str, scale: float) -> Array:
    """Return the main directions of a compressor's spectra, from long windows."""
    rng = random.Random(seed)
    spectra: list[Array] = []
    while len(spectra) < max(BASIS_WINDOWS[compressor] * scale, 2 * COMPONENTS[compressor]):
        body = as_array(compressed_body(rng, sources, compressor))
        for start in range(0, len(body) - BASIS_WINDOW_BYTES, BASIS_WINDOW_BYTES):
            spectrum = parity_spectrum(body[start : start + BASIS_WINDOW_BYTES])
            # Loud windows are found by their energy alone; the basis is for the quiet ones.
            spectra.append(spectrum / np.mean(spectrum**2) ** 1.5)
    directions: Array = randomized_svd(np.array(spectra), COMPONENTS[compressor], random_state=0)[2]
    return directions


def _examples(seed: str, sources: Sources, basis: Array, label: str, n_windows: int) -> Array:
    windows = _windows(random.Random(seed), sources, label)
    return np.array([fragment_features(as_array(next(windows)), basis) for _ in range(n_windows)])


def _fit_network(features: Array, classes: Array, seed: int) -> Network:
    learner = MLPClassifier(HIDDEN_UNITS, alpha=0.02, batch_size=512, random_state=seed)
    shuffler = np.random.default_rng(seed)
    snapshots = []
    for _ in track(range(EPOCHS), "Fitting"):
        for part in np.array_split(shuffler.permutation(len(classes)), SNAPSHOTS_PER_EPOCH):
            learner.partial_fit(features[part], classes[part], classes=range(len(CLASSES)))
            snapshots.append([array.copy() for array in (*learner.coefs_, *learner.intercepts_)])
    # Averaging the second half removes the optimiser's jitter.
    mean = [
        np.mean(arrays, axis=0) for arrays in zip(*snapshots[len(snapshots) // 2 :], strict=True)
    ]
    weights, biases = mean[: len(mean) // 2], mean[len(mean) // 2 :]
    # Without the class sizes, the outputs are likelihoods.
    biases[-1] -= np.log(np.bincount(classes) / len(classes))
    return Network(weights, biases)


def _random_logits(seed: str, basis: Array, network: Network, size: int, n_windows: int) -> Array:
    rng = random.Random(seed)
    windows = (as_array(rng.randbytes(size)) for _ in range(n_windows))
    return network.logits(np.array([fragment_features(window, basis) for window in windows]))


def _tail(seed: str, basis: Array, network: Network, size: int, n_windows: int) -> list[float]:
    scores = fragments.compression_score(_random_logits(seed, basis, network, size, n_windows))
    start = np.quantile(scores, 1 - fragments.TAIL_SHARE)
    return [np.log2(size), start, np.mean(scores[scores > start] - start)]


def train(sources: Sources, path: Path, seed: int, scale: float) -> None:
    """Learn the basis, fit the network, measure its false alarms, and save all three."""
    parallel = Parallel(N_JOBS)
    directions = parallel(
        delayed(_directions)(f"{seed} basis {name}", sources, name, scale) for name in COMPONENTS
    )
    orthogonal = np.linalg.qr(np.concatenate(directions).T)[0].T
    steps = np.rint(127 * orthogonal / np.abs(orthogonal).max(axis=1, keepdims=True))
    basis = fragments.unit_rows(steps)

    jobs = [(label, half) for label in CLASSES for half in range(2)]
    parts = parallel(
        delayed(_examples)(
            f"{seed} {job}", sources, basis, job[0], int(WINDOWS[job[0]] * scale / 2)
        )
        for job in jobs
    )
    classes = np.repeat([CLASSES.index(label) for label, _ in jobs], [len(part) for part in parts])
    network = _fit_network(np.concatenate(parts), classes, seed)

    sizes = [
        1 << power for power in range(15) if MIN_WINDOW_BYTES <= 1 << power <= MAX_WINDOW_BYTES
    ]
    n_windows = int(CALIBRATION_WINDOWS * scale)
    tail = parallel(
        delayed(_tail)(f"{seed} tail {size}", basis, network, size, n_windows) for size in sizes
    )
    model = FragmentModel(steps.astype(np.int8), network, np.array(tail).T)
    reference = {
        size: _random_logits("reference", basis, network, size, 1)[0].tolist()
        for size in REFERENCE_LENGTHS
    }
    metadata = {"classes": CLASSES, "seed": seed, "scale": scale, "reference_logits": reference}
    ModelFile(fragments.KIND, fragments.KIND_VERSION, model.to_arrays(), metadata).save(path)
