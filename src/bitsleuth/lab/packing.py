"""The winner of a comparison, as a model to keep and a map to look at."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from bitsleuth.core.arrays import Array
from bitsleuth.estimators import SelfOrganizingMap
from bitsleuth.features.messages import Measure
from bitsleuth.lab.material import Material
from bitsleuth.lab.significance import BlindTest
from bitsleuth.lab.trials import Trial
from bitsleuth.models.trained import TrainedModel, strangeness

# A feature that never varied within a class is allowed this share of its whole range.
_LEAST_WIDTH_SHARE = 0.25
_USUAL_QUANTILE = 0.995
_STRANGENESS_MARGIN = 2
_LEAST_STRANGENESS = (0.75, 3)
_FEATURES_PER_WIDTH = 40
# Most mistakes are among the closest calls.
_TIER_QUANTILES = (0.05, 0.25)
_USUAL_HEADER_SHARE = 0.01
_MAP_SIDES = (3, 16)


def _boxes(rows: Array, classes: Array) -> Array:
    members = [rows[classes == number] for number in range(classes.max() + 1)]
    lows = np.array([own.min(axis=0) for own in members])
    highs = np.array([own.max(axis=0) for own in members])
    widths = np.maximum(highs - lows, _LEAST_WIDTH_SHARE * np.ptp(rows, axis=0))
    return np.array([lows, highs, np.where(widths > 0, widths, 1)])


def _usual_headers(headers: Sequence[str], classes: Array) -> list[list[str]]:
    counts, sizes = Counter(zip(classes.tolist(), headers, strict=False)), np.bincount(classes)
    usual: list[list[str]] = [[] for _ in sizes]
    for (number, header), count in sorted(counts.items()):
        if header and count >= _USUAL_HEADER_SHARE * sizes[number]:
            usual[number].append(header)
    return usual


def pack(
    material: Material,
    measures: Mapping[str, Measure],
    best: Trial,
    record: str,
    *,
    is_proven: bool,
) -> TrainedModel:
    """Return the pipeline as it was tested, with the bounds of what it has seen."""
    features, measured = best.recipe.features, material.measured
    (classes, _, is_test), test = material.split, material.test
    boxes = _boxes(measured.rows(features, ~is_test), classes[~is_test])
    held_out = strangeness(measured.rows(features, is_test), *boxes[:, best.answers])
    usual = float(np.quantile(held_out, _USUAL_QUANTILE, method="higher"))
    # Among many features, a rare event in one or two is to be expected.
    least = float(np.clip(boxes.shape[2] / _FEATURES_PER_WIDTH, *_LEAST_STRANGENESS))
    borders = np.quantile(np.nan_to_num(best.margins), _TIER_QUANTILES, method="lower")
    tiers = np.digitize(best.margins, borders)
    lengths = measured.lengths
    return TrainedModel(
        classes=material.dataset.class_names,
        measures=[measures[name] for name in features],
        length_range=[] if lengths is None else [int(lengths.min()), int(lengths.max())],
        kept_share=measured.kept_share,
        headers=_usual_headers(measured.headers, classes),
        columns=list(material.dataset.columns),
        chain=best.chain,
        tier_borders=borders,
        confusion=np.array(
            [test.confusion_of_keys(best.answers, tiers == n) for n in range(len(borders) + 1)]
        ),
        boxes=boxes,
        max_strangeness=max(_STRANGENESS_MARGIN * usual, least),
        is_proven=is_proven,
        record=record,
    )


def map_hits(best: Trial, test: BlindTest, seed: int) -> Array:
    """Organise a map on the training side, and count each class's test samples on each unit."""
    side = int(np.clip(np.sqrt(len(test.truths) / 5), *_MAP_SIDES))
    som = SelfOrganizingMap((side, side), final_radius=0.7, random_state=seed).fit(best.front.train)
    hits = np.zeros((side * side, test.n_classes), int)
    np.add.at(hits, (som.predict(best.front.test), test.truths), 1)
    return hits.reshape(side, side, -1)
