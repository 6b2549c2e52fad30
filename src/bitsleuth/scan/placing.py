"""Holding events back until a stream's type, headers or length says whether they count."""

from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from bitsleuth.core.arrays import Array, Bytes
from bitsleuth.core.errors import LimitError
from bitsleuth.formats.executables import LayoutReader
from bitsleuth.scan.signature import Offset, Signature
from bitsleuth.scan.targets import ANY, HEAD_BYTES, TARGETS

MAX_HELD_EVENTS = 3_000_000

_NOWHERE = range(0)
_EVERYWHERE = range(1 << 62)


class Condition(NamedTuple):
    """A target, and an offset if it counts from anywhere but the start."""

    target: int
    offset: Offset | None


class _Held(NamedTuple):
    events: Array
    last_start: int


class Conditions:
    """The distinct conditions of some signatures.

    Attributes
    ----------
    of_part
        For each part, the number of its signature's condition, or -1 if there is none.
    is_first
        Whether each part begins its signature, so that the offset applies to it.
    targets, laid_out
        The targets named, and those among them whose headers must be read.
    """

    def __init__(self, signatures: Sequence[Signature], n_parts: list[int]) -> None:
        numbers = {Condition(ANY, None): -1}
        chosen = []
        for signature in signatures:
            offset = signature.offset
            moving = offset if offset and offset.base != "start" else None
            chosen.append(numbers.setdefault(Condition(signature.target, moving), len(numbers) - 1))
        self.distinct = list(numbers)[1:]
        self.names = dict(zip(chosen, (signature.name for signature in signatures), strict=True))
        self.of_part = np.repeat(np.array(chosen, np.int64), n_parts)
        self.is_first = np.array([part == 0 for count in n_parts for part in range(count)], bool)
        self.targets = {target for target, _ in self.distinct} - {ANY}
        self.laid_out = {
            target
            for target, offset in self.distinct
            if offset and target != ANY and TARGETS[target].is_executable
        }


class Placement:
    """What is known of one stream, and its events that cannot be judged yet."""

    def __init__(self, conditions: Conditions) -> None:
        self._conditions = conditions
        self._head: bytes | None = b"" if conditions.targets else None
        self._targets = {ANY}
        self._reader: LayoutReader | None = None
        self._size_bytes = 0
        self._has_ended = False
        self._held: dict[int, deque[_Held]] = {}
        self._n_held = 0

    @property
    def is_waiting(self) -> bool:
        """Whether it must see the stream's next run, even one with no events."""
        is_reading = self._reader is not None and not self._reader.is_done
        return self._head is not None or is_reading or bool(self._held)

    def feed(self, offset: int, data: Bytes, is_last: bool) -> None:
        """Take in bytes that have not been seen before."""
        self._size_bytes, self._has_ended = offset + len(data), is_last
        if self._head is not None:
            is_whole = offset == len(self._head)
            if is_whole:
                self._head += data[: HEAD_BYTES - offset].tobytes()
                self._recognise(self._head)
            if is_last or not is_whole or len(self._head) == HEAD_BYTES:
                self._head = None
        if self._reader:
            self._reader.feed(offset, data.data)

    def _recognise(self, head: bytes) -> None:
        for target in self._conditions.targets - self._targets:
            if TARGETS[target].magic.match(head):
                self._targets.add(target)
                if target in self._conditions.laid_out:
                    self._reader = LayoutReader()
                    self._reader.feed(0, head)

    def hold(self, condition: int, events: Array) -> None:
        """Keep `events`, which have that condition, until `release` can judge them."""
        held = _Held(events.copy(), int(events["start"].max()))
        self._held.setdefault(condition, deque()).append(held)
        self._n_held += len(events)

    def release(self, on_limit: Callable[[LimitError], object]) -> list[Array]:
        """Return the events now known to count, and forget those known not to."""
        released = []
        for number, queue in list(self._held.items()):
            condition = self._conditions.distinct[number]
            starts = self._starts(condition)
            if starts is not None:
                events = np.concatenate([held.events for held in queue])
                is_inside = (starts.start <= events["start"]) & (events["start"] < starts.stop)
                is_later = ~self._conditions.is_first[events["part"]] & bool(starts)
                released.append(events[is_inside | is_later])
                self._n_held -= len(events)
                queue.clear()
            elif condition.offset and condition.offset.base == "end":
                while queue and queue[0].last_start < self._size_bytes + condition.offset.distance:
                    self._n_held -= len(queue.popleft().events)
            if not queue:
                del self._held[number]
        while self._n_held > MAX_HELD_EVENTS:
            fullest = max(self._held, key=lambda n: sum(len(held.events) for held in self._held[n]))
            self._n_held -= sum(len(held.events) for held in self._held.pop(fullest))
            error = LimitError(
                f"signature {self._conditions.names[fullest]!r}",
                f"its bytes occur over {MAX_HELD_EVENTS:,} times before its offset is known;"
                " make it longer",
            )
            on_limit(error)
        return released

    def _starts(self, condition: Condition) -> range | None:
        """Return where a match may start, or None if that is not known yet."""
        target, offset = condition
        if target not in self._targets:
            return _NOWHERE if self._head is None else None
        if offset is None:
            return _EVERYWHERE
        layout = self._reader.layout if self._reader else None
        if target in self._conditions.laid_out and layout is None:
            # ClamAV places nothing, even from the end, in an executable with damaged headers.
            is_damaged = self._has_ended or not self._reader or self._reader.is_done
            return _NOWHERE if is_damaged else None
        spread = offset.shift
        if offset.base == "end":
            if not self._has_ended:
                return None
            base = self._size_bytes
        elif layout and offset.base == "entry":
            base = layout.entry
        elif layout and -len(layout.sections) <= offset.section < len(layout.sections):
            base, size_bytes = layout.sections[offset.section]
            spread += size_bytes if offset.base == "inside" else 0
        else:
            return _NOWHERE
        first = base + offset.distance
        return range(first, first + spread + 1) if first >= 0 else _NOWHERE
