"""A capture's matches and conflicts, gathered by connection."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bitsleuth.core import units
from bitsleuth.readers.captures.streams import Conflict, Connection, Part
from bitsleuth.scan.captures import CaptureFindings
from bitsleuth.triage.ranking import signature_finding
from bitsleuth.triage.result import Examination, Finding, Hit, Place

MAX_LISTED_HITS = 50_000

_ADDRESSES = ("source_high", "source_low", "destination_high", "destination_low")
_KEYS = (*_ADDRESSES, "source_port", "destination_port", "protocol", "part")


class Matching:
    """Counts every match, and lists the first so many pairs of connection and signature."""

    def __init__(self, name: str, signatures: list[str]) -> None:
        self._name, self._signatures = name, signatures
        self._hits: dict[tuple[Connection, str], tuple[int, dict[int, Hit]]] = {}
        self._conflicts: dict[Connection, tuple[Conflict, int]] = {}
        self._n_listed = self._n_matches = self._n_unlisted = self._n_unlisted_conflicts = 0

    def add_conflicts(self, conflicts: tuple[Conflict, ...]) -> None:
        """Take bytes that were sent twice with different content."""
        for conflict in conflicts:
            first, count = self._conflicts.get(conflict.connection, (conflict, 0))
            if count or len(self._conflicts) < MAX_LISTED_HITS:
                self._conflicts[conflict.connection] = first, count + 1
            else:
                self._n_unlisted_conflicts += 1

    def add(self, found: CaptureFindings) -> None:
        """Take some matches."""
        rows = found.matches.rows
        self._n_matches += len(rows)
        if self._n_listed >= MAX_LISTED_HITS:
            self._n_unlisted += len(rows)
        if self._n_listed >= MAX_LISTED_HITS or not len(rows):
            return
        columns = [rows["index"].astype(np.uint64), *(found.origins[name] for name in _KEYS)]
        order = np.lexsort(columns)
        table = np.stack(columns, axis=1)[order]
        borders = np.flatnonzero([True, *(table[1:] != table[:-1]).any(axis=1), True])
        for first, count in sorted(zip(order[borders[:-1]], np.diff(borders), strict=True)):
            origin, match = found.origins[first], found.matches[int(first)]
            key = Connection.of(origin.tolist()), Part(origin["part"]).label
            _, hits = self._hits.setdefault(key, (int(found.times_ns[first]), {}))
            self._n_listed += match.index not in hits
            hit = hits.get(match.index) or Hit(self._signatures[match.index], 0, *match[1:])
            hits[match.index] = replace(hit, count=hit.count + int(count))

    def finish(self, into: Examination) -> None:
        """Report."""
        into.findings += self._findings()
        into.totals["matches"] += self._n_matches
        if self._n_unlisted or self._n_unlisted_conflicts:
            into.notes.append(
                f"has {self._n_unlisted + self._n_unlisted_conflicts:,} more matches and conflicts "
                "than the findings cover; `scan` lists them all"
            )

    def _findings(self) -> Iterator[Finding]:
        for (connection, part), (time_ns, hits) in self._hits.items():
            place = Place(self._name, str(connection), part, time_ns)
            yield signature_finding(place, list(hits.values()))
        for connection, (first, count) in self._conflicts.items():
            place = Place(self._name, str(connection), first.part, first.time_ns)
            stretch = f"{units.count(first.end - first.start, 'byte')} at offset {first.start:,}"
            summary = f"sent twice with different content: {stretch}"
            yield Finding.at(place, "conflict", summary, count=count)
