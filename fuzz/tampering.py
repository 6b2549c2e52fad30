"""Models that were rewritten with a valid checksum. The fuzzer's bytes say what to change."""

import json
import struct
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from bitsleuth.core.arrays import Array
from bitsleuth.models.file import ModelFile

# Which part, which change, which value, and where in the part.
EDIT = struct.Struct("<HBBI")

_MAX_EDITS = 4
_DESCRIPTION = "description"
_NUMBERS = (0, 1, -1, 2, 3, 7, 8, 9, 64, 127, -128, 255, 256, 65535, 2**31, -(2**31), 2**63 - 1)
_VALUES = (*_NUMBERS, 10**30, 0.5, 1e-300, 1e300, np.nan, np.inf, None, True, "", "x", "\ud800")
_JSON_VALUES: tuple[Any, ...] = (*_VALUES, [], [0], [[]], ["x"], {}, {"array": "array_0"})
_TYPES = ("u1", "i1", "u2", "i4", "i8", "u8", "f2", "f4", "f8", ">i4", ">f8", "g", "?", "c8", "S2")


def _with_one(array: Array, value: int, place: int) -> Array:
    changed = array.copy()
    changed.flat[place % array.size] = np.array(_NUMBERS[value % len(_NUMBERS)]).astype(array.dtype)
    return changed


_ARRAY_CHANGES: tuple[Callable[[Array, int, int], Any], ...] = (
    _with_one,
    lambda array, value, place: _with_one(array.astype(np.int64), value, place),
    lambda array, value, _: np.full(array.shape, _VALUES[value % len(_VALUES)]),
    lambda array, value, _: array.astype(_TYPES[value % len(_TYPES)]),
    lambda array, value, _: array + np.array(value - 128).astype(array.dtype),
    lambda array, value, _: array * (1e300 if value % 2 else 0.5),
    lambda array, value, place: np.delete(array, place % 2 - 1, value % array.ndim),
    lambda array, value, _: array.take([0], value % array.ndim),
    lambda array, value, _: array.repeat(2, value % array.ndim),
    lambda array, value, _: np.flip(array, value % array.ndim),
    lambda array, value, _: (array.T, array.ravel(), array[None], array[:0], array[0])[value % 5],
    lambda array, *_: np.asfortranarray(array),
)


def _places(node: Any) -> Iterator[tuple[Any, Any]]:
    """Yield each container and key in a JSON document, but only the ends of long lists."""
    if isinstance(node, dict | list):
        keys = list(node if isinstance(node, dict) else range(len(node)))
        for key in keys[:2] + keys[-1:] if isinstance(node, list) else keys:
            yield node, key
            yield from _places(node[key])


def tampered(file: ModelFile, edits: bytes) -> ModelFile:
    """Return what loading would give after the edits."""
    arrays = dict(file.arrays)
    is_described = _DESCRIPTION in arrays
    text = arrays.pop(_DESCRIPTION).tobytes() if is_described else json.dumps(file.metadata)
    notes, n_edits = json.loads(text), min(len(edits) // EDIT.size, _MAX_EDITS)
    for part, change, value, place in EDIT.iter_unpack(edits[: n_edits * EDIT.size]):
        if part % 2 and (places := list(_places(notes))):
            node, key = places[part // 2 % len(places)]
            if change % 8:
                node[key] = json.loads(json.dumps(_JSON_VALUES[value % len(_JSON_VALUES)]))
            else:
                del node[key]
        elif arrays:
            name = list(arrays)[part // 2 % len(arrays)]
            try:
                changed = _ARRAY_CHANGES[change % len(_ARRAY_CHANGES)](arrays[name], value, place)
                arrays[name] = np.array(changed)
            except (ArithmeticError, IndexError, TypeError, ValueError):
                del arrays[name]
    if is_described:
        described = np.frombuffer(json.dumps(notes).encode(), np.uint8)
        return replace(file, arrays=arrays | {_DESCRIPTION: described})
    return replace(file, arrays=arrays, metadata=notes)
