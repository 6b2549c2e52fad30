"""Fitted stages as plain arrays, which run and are stored without any learning library."""

from dataclasses import fields
from typing import Any

import numpy as np

from bitsleuth.core.arrays import Array
from bitsleuth.models.file import ModelFile
from bitsleuth.models.steps.distances import (
    Duels,
    GaussianKernel,
    Gaussians,
    Nearest,
    PolynomialKernel,
)
from bitsleuth.models.steps.linear import Columns, Dense, Join, Scale, Values, Vote
from bitsleuth.models.steps.sequences import HiddenMarkov, Recurrence
from bitsleuth.models.steps.series import References, Series
from bitsleuth.models.steps.step import Chain, Step, run

# A file can name these classes and no others.
STEPS: dict[str, Any] = {
    step.__name__: step
    for step in (
        *(Columns, Dense, Join, Scale, Values, Vote),
        *(Duels, GaussianKernel, Gaussians, Nearest, PolynomialKernel),
        *(HiddenMarkov, Recurrence, References, Series),
    )
}

__all__ = ["STEPS", "Chain", "Step", "decode", "encode", "run"]


def encode(value: Any, arrays: dict[str, Array]) -> Any:
    """Return the JSON form of steps, arrays or lists of them, adding their arrays to `arrays`."""
    if isinstance(value, np.ndarray):
        name = f"array_{len(arrays)}"
        arrays[name] = value
        return {"array": name}
    if isinstance(value, list | tuple):
        return [encode(item, arrays) for item in value]
    if isinstance(value, Step):
        name = type(value).__name__
        parts = {part.name: getattr(value, part.name) for part in fields(STEPS[name])}
        return {"step": name} | {part: encode(item, arrays) for part, item in parts.items()}
    return value.item() if isinstance(value, np.generic) else value


def decode(value: Any, file: ModelFile) -> Any:
    """Undo `encode`, with the arrays of `file`."""
    if isinstance(value, list):
        return [decode(item, file) for item in value]
    if not isinstance(value, dict):
        return value
    if "array" in value:
        return file.array(value["array"], *file.arrays[value["array"]].shape)
    parts = {name: decode(item, file) for name, item in value.items() if name != "step"}
    return STEPS[value["step"]](**parts)
