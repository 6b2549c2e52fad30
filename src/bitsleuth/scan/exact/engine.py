"""Finding every copy of many strings in one buffer."""

import threading

import numpy as np

from bitsleuth.core.arrays import Array, Bytes, as_array
from bitsleuth.kernels import automaton, sieve
from bitsleuth.kernels.grams import file_grams
from bitsleuth.scan.exact.planning import Plan, make_plan
from bitsleuth.scan.exact.strings import Strings

_Automaton = tuple[Array, Array, Array, Array, Array]


def _filter_bits(n_entries: int) -> int:
    """Return the logarithm of a filter's size: sparse while it fits a cache, denser beyond."""
    scale = n_entries.bit_length()
    return max(min(scale + 8, 19), min(scale + 5, 22), min(scale + 4, 26), scale + 2)


def _margins(strings: Strings) -> Array:
    """Return, for each byte, how far inside a run of it a match can lie."""
    margins = np.full(256, strings.sizes.max())
    steps = np.add.reduceat(strings.text[1:] != strings.text[:-1], strings.places, dtype=np.int32)
    # One changed byte makes two steps, and each count includes the step to the next string.
    for number in np.flatnonzero(steps[:-1] <= 2 * strings.tolerances + 1).tolist():
        margins[strings.text[strings.places[number] : strings.places[number + 1]]] = 1 << 40
    return margins


def _spelled(
    strings: Strings, owners: Array, offsets: Array, gram_bytes: int
) -> tuple[Array, Array, Bytes, Array]:
    """Return grams as `file_grams` takes them. One that overhangs comes with every last byte."""
    sources = strings.places[owners] + offsets
    is_whole = sources + gram_bytes <= strings.places[owners + 1]
    if is_whole.all():
        return owners, offsets, strings.text, sources
    short = np.repeat(np.flatnonzero(~is_whole), 256)
    words = strings.text[sources[short, None] + np.arange(8)]
    words[:, gram_bytes - 1] = np.arange(len(short)) % 256
    rows = np.concatenate([np.flatnonzero(is_whole), short])
    sources = np.concatenate([sources[is_whole], len(strings.text) + 8 * np.arange(len(short))])
    return owners[rows], offsets[rows], as_array(strings.text.tobytes() + words.tobytes()), sources


class ExactEngine:
    """The sieve's tables for `strings`, from a stored `plan` if it fits them."""

    def __init__(self, strings: Strings, plan: Plan | None = None) -> None:
        self.strings = strings
        self.plan = plan if plan and plan.fits(strings) else make_plan(strings)
        self._automaton: _Automaton | None = None
        self._building = threading.Lock()
        rows, grams = [], []
        n_filters = n_heads = first = 0
        for number, (stride, gram_bytes) in enumerate(self.plan.tiers.tolist()):
            members = np.flatnonzero(self.plan.tier_of == number)
            tolerances = strings.tolerances[members]
            owners = np.repeat(members, stride * (tolerances + 1))
            offsets, first = self.plan.offsets[first : first + len(owners)], first + len(owners)
            grams.append(_spelled(strings, owners, offsets, gram_bytes))
            n_entries = len(grams[-1][0])
            check_bytes = np.where(tolerances, gram_bytes, strings.sizes[members]).min(initial=8)
            filter_bits, head_bits = _filter_bits(n_entries), n_entries.bit_length()
            rows.append(
                (
                    stride,
                    gram_bytes,
                    check_bytes,
                    n_filters,
                    70 - filter_bits,
                    n_heads,
                    64 - head_bits,
                )
            )
            n_filters += 1 << filter_bits - 6
            n_heads += (1 << head_bits) + 1
        tiers = np.array(rows)
        tables = (
            np.zeros(n_filters, np.uint64),
            np.zeros(n_heads, np.uint64),
            np.empty((sum(len(own[0]) for own in grams), 2), np.uint64),
        )
        packed, first = (strings.text, strings.places, strings.tolerances), 0
        for tier, own in zip(tiers, grams, strict=True):
            file_grams(*packed, self.plan.checks, tier, *own, first, *tables)
            first += len(own[0])
        self._tables = (*packed, _margins(strings), tiers, *tables)
        self._is_exact = not strings.tolerances.any()

    def find(self, data: Bytes, most: int | None = None) -> Array | None:
        """Return rows of (end, string, distance), in no order and perhaps repeated.

        Returns None instead if there are over `most`. `data` is read-only and contiguous.
        """
        room = most or 1024 + len(data) // 64
        while (found := self._find(data, room)) is None and most is None:
            room *= 8
        return found

    def _find(self, data: Bytes, room: int) -> Array | None:
        found = np.empty((room, 3), np.int64)
        spare = np.empty(sieve.BLOCK_BYTES + 2 * sieve.OVERRUN_BYTES, np.uint8)
        hits = np.empty((2, sieve.BLOCK_BYTES + sieve.OVERRUN_BYTES), np.int64)
        n_slots = len(data) // sieve.HANDOVER_BYTES + 1 if self._is_exact else 0
        handovers = np.empty(n_slots, np.int64)
        n_found, n_handovers = sieve.sift(data, *self._tables, spare, hits, handovers, found)
        if n_handovers:
            spans = self._spans(handovers[:n_handovers], len(data))
            n_more = automaton.run(data, spans, *self._built_automaton(), found[n_found:])
            n_found = sieve.FULL if n_more == sieve.FULL else n_found + n_more
        return None if n_found == sieve.FULL else found[:n_found]

    def _spans(self, handovers: Array, size: int) -> Array:
        """Return disjoint spans that hold every match which touches a skipped stretch."""
        margin = self.strings.sizes.max()
        starts, ends = handovers - margin, handovers + sieve.HANDOVER_BYTES + margin
        is_apart = starts[1:] > ends[:-1]
        spans = np.stack([starts[np.r_[True, is_apart]], ends[np.r_[is_apart, True]]], axis=1)
        return spans.clip(0, size)

    def _built_automaton(self) -> _Automaton:
        """Build the automaton when data first needs it, since most never does."""
        with self._building:
            if self._automaton is None:
                strings, n_states = self.strings, len(self.strings.text)
                tables = (
                    np.zeros(n_states, np.uint16),
                    np.zeros((4 << len(strings).bit_length(), 2), np.int64),
                    np.zeros(n_states, np.int32),
                    np.zeros(n_states, np.int32),
                    np.zeros(len(strings) + 1, np.int32),
                )
                order, reached = np.argsort(-strings.sizes), np.zeros(len(strings), np.int64)
                automaton.build(strings.text, strings.places, order, *tables, reached)
                self._automaton = tables
            return self._automaton
