"""The winner of a comparison, as a model to keep and a map to look at."""

from collections.abc import Mapping

import numpy as np

from bitsleuth.core.arrays import Array
from bitsleuth.estimators import SelfOrganizingMap
from bitsleuth.features.messages import Measure
from bitsleuth.lab.dataset import Dataset
from bitsleuth.lab.measuring import Material
from bitsleuth.lab.significance import BlindTest
from bitsleuth.lab.trials import Trial
from bitsleuth.models.trained import TrainedModel, strangeness

# A feature that never varied within a class is allowed this share of its whole range.
_LEAST_WIDTH_SHARE = 0.25
_USUAL_QUANTILE = 0.995
_STRANGENESS_MARGIN = 2
_LEAST_STRANGENESS = 3.0
_MAP_SIDES = (3, 16)


def _boxes(rows: Array, classes: Array) -> Array:
    members = [rows[classes == number] for number in range(classes.max() + 1)]
    lows = np.array([own.min(axis=0) for own in members])
    highs = np.array([own.max(axis=0) for own in members])
    widths = np.maximum(highs - lows, _LEAST_WIDTH_SHARE * np.ptp(rows, axis=0))
    return np.array([lows, highs, np.where(widths > 0, widths, 1)])


def pack(
    dataset: Dataset,
    material: Material,
    measures: Mapping[str, Measure],
    best: Trial,
    record: str,
    *,
    is_proven: bool,
) -> TrainedModel:
    """Return the pipeline as it was tested, with the bounds of what it has seen."""
    features, (classes, _, is_test) = best.recipe.features, material.split
    boxes = _boxes(material.rows(features, ~is_test), classes[~is_test])
    held_out = strangeness(material.rows(features, is_test), *boxes[:, best.answers])
    usual = float(np.quantile(held_out, _USUAL_QUANTILE, method="higher"))
    return TrainedModel(
        classes=material.names,
        measures=[measures[name] for name in features],
        length_range=[int(material.lengths.min()), int(material.lengths.max())] * bool(features),
        columns=list(dataset.columns),
        chain=best.chain,
        confusion=BlindTest(material.split).confusion(best.answers, by_key=True),
        boxes=boxes,
        max_strangeness=max(_STRANGENESS_MARGIN * usual, _LEAST_STRANGENESS),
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
