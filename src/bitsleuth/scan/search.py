"""Giving each signature to the engine that can find it, and searching one batch with them all."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bitsleuth.core.arrays import Array, Bytes, read_only
from bitsleuth.kernels import sieve
from bitsleuth.readers.batches import Batch
from bitsleuth.scan.compound import Compound
from bitsleuth.scan.exact.engine import ExactEngine
from bitsleuth.scan.exact.planning import Plan
from bitsleuth.scan.exact.strings import Strings
from bitsleuth.scan.matches import MATCH
from bitsleuth.scan.signature import Signature

if TYPE_CHECKING:
    from bitsleuth.scan.liquid import LiquidEngine

PLAIN, CASELESS = "plain", "caseless"


class Found(NamedTuple):
    """The matches of plain strings in a batch, and the events of the other signatures."""

    rows: Array
    events: Array | None


def liquid_candidates(signatures: Sequence[Signature]) -> dict[int, bytes]:
    """Return the strings that liquids may be trained on, by signature number."""
    return {
        index: each.literal
        for index, each in enumerate(signatures)
        if each.literal is not None and not each.caseless
    }


class Search:
    """The engines for a set of signatures. It keeps no state, so any thread may use it.

    Strings are numbered as their signatures are, and the anchors of compound signatures follow.

    Attributes
    ----------
    engines
        The exact engines, for `PLAIN` and `CASELESS` strings, where there are any.
    by_liquids
        The numbers of the signatures that the liquids find.
    """

    def __init__(
        self,
        signatures: Sequence[Signature],
        near: int,
        liquid_engine: "LiquidEngine | None",
        confirm: bool,
        plans: Mapping[str, Plan],
    ) -> None:
        self._n_signatures = len(signatures)
        strings = [each.literal or b"" for each in signatures]
        tolerances = np.full(len(strings), near)
        self.compound = None
        if others := [index for index, string in enumerate(strings) if not string]:
            self.compound = Compound([signatures[i] for i in others], np.array(others), near)
            strings += self.compound.anchors
            tolerances = np.concatenate([tolerances, self.compound.anchor_tolerances])
        self._sizes = np.fromiter(map(len, strings), np.int64, len(strings))
        self.overlap_bytes = int(self._sizes.max(initial=1)) - 1
        if self.compound:
            self.overlap_bytes = max(self.overlap_bytes, self.compound.overlap_bytes)

        is_plain = self._sizes > 0
        caseless = np.flatnonzero([each.caseless for each in signatures])
        is_plain[caseless] = False
        for index in caseless.tolist():
            strings[index] = strings[index].lower()
        self._liquid_engine, self.by_liquids = liquid_engine, np.empty(0, np.int64)
        if liquid_engine:
            candidates = liquid_candidates(signatures)
            self._candidates = np.array(list(candidates), np.int64)
            self._patterns = Strings.of(list(candidates.values()))
            self._tolerance = near if confirm else int(self._sizes.max())
            self.by_liquids = np.delete(self._candidates, liquid_engine.declined)
            is_plain[self.by_liquids] = False
            self.overlap_bytes = max(self.overlap_bytes, liquid_engine.context_bytes)

        self._numbers = {PLAIN: np.flatnonzero(is_plain), CASELESS: caseless}
        self.engines = {
            kind: ExactEngine(
                Strings.of([strings[i] for i in numbers.tolist()], tolerances[numbers]),
                plans.get(kind),
            )
            for kind, numbers in self._numbers.items()
            if len(numbers)
        }

    def find(self, batch: Batch, most: int | None) -> Found | None:
        """Search `batch`, or return None if an engine finds over `most` strings in it."""
        found = self._find_strings(batch.data, most)
        if found is None:
            return None
        rows = np.empty(0, MATCH)
        anchors = starts = found[:0, 0]
        if len(found) and len(batch.runs):
            ends, numbers, distances = _distinct(found).T
            starts = ends - self._sizes[numbers]
            places = np.searchsorted(batch.runs["start"], starts, "right") - 1
            is_inside = (places >= 0) & (ends <= batch.runs["end"][places])
            is_anchor = numbers >= self._n_signatures
            kept = np.flatnonzero(is_inside & ~is_anchor & (ends > batch.runs["fresh"][places]))
            places = places[kept]
            shifts = batch.runs["offset"][places] - batch.runs["start"][places]
            rows = np.empty(len(kept), MATCH)
            rows["stream"], rows["index"] = batch.runs["stream"][places], numbers[kept]
            rows["start"], rows["end"] = starts[kept] + shifts, ends[kept] + shifts
            rows["distance"] = distances[kept]
            kept = np.flatnonzero(is_inside & is_anchor)
            kept = kept[np.argsort(starts[kept], kind="stable")]
            anchors, starts = numbers[kept] - self._n_signatures, starts[kept]
        if not self.compound:
            return Found(rows, None)
        events = self.compound.sweep(batch, anchors, starts, most)
        return None if events is None else Found(rows, events)

    def _find_strings(self, data: Bytes, most: int | None) -> Array | None:
        """Return rows of (end, string, distance)."""
        parts = [self._vote(read_only(data))] if len(self.by_liquids) else []
        for kind, engine in self.engines.items():
            text = read_only(data)
            if kind == CASELESS:
                sieve.fold_case(text, folded := np.empty_like(text))
                text = read_only(folded)
            if (found := engine.find(text, most)) is None:
                return None
            found[:, 1] = self._numbers[kind][found[:, 1]]
            parts.append(found)
        return np.concatenate(parts or [np.empty((0, 3), np.int64)])

    def _vote(self, data: Bytes) -> Array:
        assert self._liquid_engine
        numbers, ends = self._liquid_engine.find(data)
        found = np.empty((len(ends), 3), np.int64)
        found[:, 0], found[:, 1] = ends, numbers
        patterns = self._patterns
        sieve.measure_distances(data, patterns.text, patterns.places, self._tolerance, found)
        found[:, 1] = self._candidates[numbers]
        return found[found[:, 2] <= self._tolerance]


def _distinct(found: Array) -> Array:
    """Return each row once, by end and string."""
    keys = found[:, 0] << 32 | found[:, 1]
    order = np.argsort(keys)
    distinct: Array = found[order[np.diff(keys[order], prepend=-1) != 0]]
    return distinct
