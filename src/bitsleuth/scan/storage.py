"""Compiled sets on disk: the signatures themselves, and what took time to work out from them."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from bitsleuth.core.arrays import Array, as_array
from bitsleuth.core.errors import InputError, ModelError
from bitsleuth.core.limits import MAX_NEAR_BYTES
from bitsleuth.models.file import ModelFile
from bitsleuth.readers.files import Source
from bitsleuth.scan.exact.planning import Plan
from bitsleuth.scan.search import liquid_candidates
from bitsleuth.scan.signatures import LeftOut, Signature, SignatureSet, parse_line

if TYPE_CHECKING:
    from bitsleuth.scan.liquid import LiquidEngine

KIND = "signatures"
VERSION = 1

_ZIP_MAGIC = b"PK\x03\x04"
_PLAN_ARRAYS = {
    "tiers": (np.int64, (None, 2)),
    "tier_of": (np.int64, (None,)),
    "offsets": (np.uint16, (None,)),
    "checks": (np.uint16, (None,)),
}


@dataclass(frozen=True)
class SavedSet:
    """The content of a saved set. A plan that no longer fits its strings is made again."""

    signatures: SignatureSet
    near: int
    plans: Mapping[str, Plan]
    liquid_engine: "LiquidEngine | None"


def save(saved: SavedSet, path: Path) -> None:
    """Write a set atomically."""
    signatures = saved.signatures.signatures
    literals = [each.literal or b"" for each in signatures]
    # The first place and the spare byte keep the arrays of an empty set from being empty.
    arrays: dict[str, Array] = {
        "text": as_array(b"".join([*literals, b"\0"])),
        "places": np.cumsum([0, *map(len, literals)]),
    }
    for kind, plan in saved.plans.items():
        arrays |= {f"{kind}.{name}": getattr(plan, name) for name in _PLAN_ARRAYS}
    if saved.liquid_engine:
        arrays |= saved.liquid_engine.to_arrays()
    metadata = {
        "names": [each.name for each in signatures],
        "caseless": [index for index, each in enumerate(signatures) if each.caseless],
        "lines": [each.line for each in signatures if each.literal is None],
        "left_out": saved.signatures.left_out,
        "near": int(saved.near),
        "plans": list(saved.plans),
        "has_liquids": bool(saved.liquid_engine),
    }
    ModelFile(KIND, VERSION, arrays, metadata).save(path)


def load(paths: Sequence[str | os.PathLike[str]]) -> SavedSet | None:
    """Return the set if `paths` is one saved set, or None if they are files of signatures."""
    saved = [
        name
        for name in (os.fspath(path) for path in paths)
        if os.path.isfile(name) and Source(name).read(len(_ZIP_MAGIC)) == _ZIP_MAGIC
    ]
    if not saved:
        return None
    if len(paths) > 1:
        raise InputError(saved[0], "is a saved set, and cannot be joined to others; give it alone")
    model = ModelFile.load(Path(saved[0]), KIND, VERSION)
    try:
        return _unpack(model)
    except (KeyError, TypeError, ValueError, AttributeError, IndexError, InputError) as error:
        raise ModelError(model.source, "is a damaged set; compile it again") from error


def _unpack(model: ModelFile) -> SavedSet:
    notes = model.metadata
    text = model.array("text", None).tobytes()
    places = model.array("places", len(notes["names"]) + 1).tolist()
    if places != sorted(places) or (places[0], places[-1]) != (0, len(text) - 1):
        raise ValueError("the places do not divide the text")
    caseless, lines = set(notes["caseless"]), list(reversed(notes["lines"]))
    signatures = [
        Signature(str(name), "", text[start:end], index in caseless)
        if end > start
        else parse_line(lines.pop())._replace(name=str(name))
        for index, (name, (start, end)) in enumerate(
            zip(notes["names"], pairwise(places), strict=True)
        )
    ]
    if type(notes["near"]) is not int or not 0 <= notes["near"] <= MAX_NEAR_BYTES:
        raise ValueError(notes["near"])
    left_out = [LeftOut(str(name), str(reason)) for name, reason in notes["left_out"]]
    plans = {
        kind: Plan(
            **{
                name: model.array(f"{kind}.{name}", *shape).astype(dtype, order="C")
                for name, (dtype, shape) in _PLAN_ARRAYS.items()
            }
        )
        for kind in notes["plans"]
    }
    engine = None
    if notes["has_liquids"]:
        from bitsleuth.scan.liquid import LiquidEngine

        engine = LiquidEngine.from_arrays(model, list(liquid_candidates(signatures).values()))
    return SavedSet(SignatureSet(signatures, left_out), notes["near"], plans, engine)
