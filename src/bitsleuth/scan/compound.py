"""Matching the signatures that are not plain strings.

Each is cut into parts, and each part has an anchor: fixed bytes that the literal engine finds.
`Compound.sweep` checks the bytes around the anchors, with no state. A `Tracker` then applies what
depends on the rest of the stream: its type, its headers, its length and the gaps between parts.
"""

from collections.abc import Sequence

import numpy as np

from bitsleuth.core.arrays import Array, as_array, read_only
from bitsleuth.kernels import wildcards
from bitsleuth.kernels.wildcards import ANCHOR, ENDLESS, EVENT, PART, STEP
from bitsleuth.readers.batches import Batch
from bitsleuth.scan.chaining import OnLimit
from bitsleuth.scan.elements import Choice, Element, Gap, Masked, extent, fixed_bytes, sight
from bitsleuth.scan.parts import Part, best_anchor, near_anchors, split_body
from bitsleuth.scan.placing import Conditions
from bitsleuth.scan.signature import Signature
from bitsleuth.scan.tracking import Tracker, refuse


class Compound:
    """Signatures with wildcards, gaps, an offset or a target, ready to be matched.

    Parameters
    ----------
    signatures
        Those whose `literal` is None.
    indices
        The number to report for each.
    near
        How many bytes of a match may be changed.

    Attributes
    ----------
    anchors, anchor_tolerances
        The strings to find first, which may repeat, and the changed bytes to allow in each.
    overlap_bytes
        How many of its stream's earlier bytes each run must repeat, an otherwise empty last run
        included.
    exact_only
        The indices of the signatures to which `near` cannot apply.
    """

    def __init__(self, signatures: Sequence[Signature], indices: Array, near: int) -> None:
        tables = _Tables()
        exact_only = []
        n_parts = []
        for signature, index in zip(signatures, indices, strict=True):
            tolerances = near_anchors(signature.body, near) if near else {}
            if near and not tolerances:
                exact_only.append(index)
            parts = [Part(list(signature.body), None)] if tolerances else split_body(signature.body)
            tables.add(signature, parts, tolerances)
            n_parts.append(len(parts))
        self.anchors = tables.strings
        self.anchor_tolerances = np.array(tables.tolerances, np.int64)
        self.overlap_bytes = tables.overlap_bytes
        self.exact_only = np.array(exact_only, np.int64)
        self._width = tables.slack_bytes + 1
        self._parts = np.array(tables.parts, PART)
        self._tables = tables.arrays(self._parts)
        self._indices = np.repeat(np.asarray(indices, np.int64), n_parts)
        self._names = [
            each.name for each, count in zip(signatures, n_parts, strict=True) for _ in range(count)
        ]
        self._conditions = Conditions(signatures, n_parts)

    def sweep(
        self, batch: Batch, anchor_numbers: Array, anchor_starts: Array, most: int | None = None
    ) -> Array | None:
        """Return the events that a tracker needs for `batch`. Any thread may call this.

        `anchor_starts` are the places in `batch.data`, in order, of every anchor that lies
        wholly inside one run. Returns None instead if there are over `most` events.
        """
        events = np.empty(len(anchor_starts), EVENT)
        if not len(events):
            return events
        # One type for each argument means that the kernel is compiled once.
        data, runs = read_only(np.ascontiguousarray(batch.data)), np.array(batch.runs)
        hits = [np.array(column, np.int64) for column in (anchor_numbers, anchor_starts)]
        ahead, behind = np.empty((2, 2, self._width), np.int64)
        while True:
            n_events = wildcards.check_anchors(
                data, runs, hits[0], hits[1], *self._tables, ahead, behind, events
            )
            if n_events <= len(events):
                return events[:n_events]
            if most is not None and n_events > most:
                return None
            events = np.empty(n_events, EVENT)

    def tracker(self, on_limit: OnLimit = refuse) -> Tracker:
        """Return fresh state for one sequence of batches."""
        return Tracker(self._parts, self._indices, self._names, self._conditions, on_limit)


class _Tables:
    """The rows that the kernels read, as they are gathered."""

    def __init__(self) -> None:
        self.strings: list[bytes] = []
        self.tolerances: list[int] = []
        self.anchors: list[tuple[int, ...]] = []
        self.parts: list[tuple[int, ...]] = []
        self.steps: list[tuple[int, ...]] = []
        self.options: list[Masked] = []
        self.overlap_bytes = self.slack_bytes = 0

    def add(self, signature: Signature, parts: list[Part], tolerances: dict[int, int]) -> None:
        """Add a signature's parts; `tolerances` are given if its only part may be changed."""
        offset = signature.offset
        starts = (0, ENDLESS)
        is_moving = offset is not None and offset.base != "start"
        if offset and not is_moving:
            starts = (offset.distance, offset.distance + offset.shift)
        near = sum(tolerances.values()) + len(tolerances) - 1 if tolerances else 0
        delay = 0
        for (elements, gap), following in zip(parts, [*parts[1:], None], strict=True):
            low, high = extent(elements)
            # No part may be decided before the one that leads to it.
            delay = max(sight(elements, is_ahead=True), delay - low)
            self._add_anchors(elements, tolerances or {best_anchor(elements): 0})
            steps = (len(self.steps), len(self.steps) + len(elements))
            ends = (gap is None, following is None, gap is not None or is_moving)
            gaps = (gap.low, _highest(gap)) if gap else (0, 0)
            self.parts.append(
                (*steps, near, delay, *starts, *ends, *gaps, _memory(following, delay))
            )
            self.steps += map(self._step, elements)
            span = sight(elements, is_ahead=False) + high + delay
            self.overlap_bytes = max(self.overlap_bytes, span - 1)
            self.slack_bytes = max(self.slack_bytes, high - low)
            starts = (0, ENDLESS)

    def _add_anchors(self, elements: list[Element], tolerances: dict[int, int]) -> None:
        for place, tolerance in tolerances.items():
            string, step = fixed_bytes(elements[place]), len(self.steps) + place
            resumed = (step, 0) if tolerance else (step + 1, len(string))
            self.anchors.append((len(self.parts), step, *resumed))
            self.strings.append(string)
            self.tolerances.append(tolerance)

    def _step(self, element: Element) -> tuple[int, ...]:
        if isinstance(element, Gap):
            return (wildcards.SKIP, *extent([element]), 0, 0, False, False)
        options = (len(self.options), len(self.options) + len(element.options))
        self.options += element.options
        if isinstance(element, Choice):
            return (wildcards.TAKE, *extent([element]), *options, element.negated, False)
        kind = wildcards.LOOK_AHEAD if element.is_ahead else wildcards.LOOK_BEHIND
        return (kind, element.low, element.high, *options, element.negated, element.or_edge)

    def arrays(self, parts: Array) -> tuple[Array, Array, Array, Array, Array]:
        """Return the tables in the order that `check_anchors` takes them."""
        borders = np.cumsum([0, *(len(option.values) for option in self.options)], dtype=np.int64)
        values = as_array(b"".join(option.values for option in self.options))
        masks = as_array(b"".join(option.masks for option in self.options))
        anchors, steps = np.array(self.anchors, ANCHOR), np.array(self.steps, STEP)
        return anchors, parts, steps, borders, np.column_stack([values, masks])


def _highest(gap: Gap) -> int:
    return ENDLESS if gap.high is None else gap.high


def _memory(following: Part | None, delay: int) -> int:
    """Return how far before a decided end of a part lie ends that `following` may yet need."""
    if not following or not following.gap:
        return 0
    reach = extent(following.elements)[1] + max(sight(following.elements, is_ahead=True), delay)
    return min(_highest(following.gap) + reach, ENDLESS)
