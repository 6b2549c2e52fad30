"""Name an input with the classes of a model from `lab train`."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from bitsleuth.core import units
from bitsleuth.core.errors import ModelError
from bitsleuth.core.limits import MAX_MESSAGE_BYTES
from bitsleuth.features.messages import Measure, measure_all
from bitsleuth.formats.headers import header_of
from bitsleuth.identify.result import Identification, verdict
from bitsleuth.models import fragments, trained
from bitsleuth.models.file import ModelFile
from bitsleuth.models.fragments import FragmentModel
from bitsleuth.models.trained import TrainedModel

# How each sentence about the model starts.
MODEL_NOTE = "the model"


def load_model(path: Path | str) -> FragmentModel | TrainedModel:
    """Read a model for `identify`: one from `lab train`, or a fragment model."""
    versions = {kind.KIND: kind.KIND_VERSION for kind in (trained, fragments)}
    file = ModelFile.load_any(Path(path), versions)
    if file.kind == fragments.KIND:
        return FragmentModel.from_file(file)
    model = TrainedModel.from_file(file)
    _measures_of(model)
    return model


@lru_cache(maxsize=8)
def _measures_of(model: TrainedModel) -> list[Measure]:
    if not model.measures:
        raise ModelError(model.source, "was trained on a table, not on bytes; use `lab predict`")
    try:
        measures = [Measure(*each) for each in model.measures]
        if sum(measure.width for measure in measures) == model.boxes.shape[2]:
            return measures
    except (KeyError, TypeError, ValueError):
        pass
    raise ModelError(model.source, "its features are malformed; train it again")


def _with_note(found: Identification, note: str) -> Identification:
    return replace(found, evidence=[*found.evidence, f"{MODEL_NOTE} names no class: {note}"])


def name_by_model(
    found: Identification, forms: Sequence[bytes], model: TrainedModel
) -> Identification:
    """Put the model's class in place of the label, unless the model has no grounds to name one.

    `forms` are the input as it stands and, if it had layers, what was inside them. The first
    that is like the training messages is named.
    """
    measures = _measures_of(model)
    if not model.is_proven:
        return _with_note(found, f"it did not pass its blind test: {model.record}")
    shortest, longest = model.length_range
    for form in forms:
        cut = form[: min(int(len(form) * model.kept_share), longest)]
        if 2 * len(cut) < shortest:
            continue
        (guess,) = model.guess(measure_all(measures, [cut]))
        # Statistics cannot tell a whole gzip or PNG file from ciphertext, but its header can.
        is_checked = found.layers or found.family in ("file", "container")
        header = header_of(form[:MAX_MESSAGE_BYTES]) if is_checked else ""
        usual_headers = model.headers[model.classes.index(guess.label)]
        if not guess.is_familiar or (header and header not in usual_headers):
            # A file in some class's own format is not a wrapping around another class.
            if any(header in each for each in model.headers):
                break
            continue
        evidence = [
            f"{MODEL_NOTE} says {guess.label}, if this is any of its {len(model.classes)} classes",
            f"{MODEL_NOTE}'s blind test: {model.record}",
        ]
        if form is not forms[0]:
            evidence.append(f"{MODEL_NOTE} read what is inside the layers")
        if len(cut) < len(form):
            evidence.append(f"{MODEL_NOTE} read the first {len(cut):,} bytes, as in training")
        if len(cut) < shortest:
            evidence.append(f"{MODEL_NOTE} is untested on so few bytes, and may err more")
        candidates = verdict(found.family, guess.probabilities, []).candidates
        return replace(
            found,
            label=guess.label,
            confidence=round(guess.probabilities[guess.label], 4),
            candidates=sorted(candidates, key=lambda each: each["label"] != guess.label),
            details=found.details | {"built_in_label": found.label},
            evidence=[*found.evidence, *evidence],
        )
    least = math.ceil(shortest / model.kept_share)
    if 2 * max(map(len, forms)) < least:
        return _with_note(found, f"it learned from {units.count(least, 'byte')} or more")
    return _with_note(found, "the input is unlike what it learned from")
