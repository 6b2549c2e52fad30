"""The matches of `scan` as lines. There may be millions, so each line is one format string."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from bitsleuth.core import units
from bitsleuth.core.arrays import Array
from bitsleuth.core.results import Result
from bitsleuth.render.terminal import printable

if TYPE_CHECKING:
    from bitsleuth.readers.captures.streams import Conflict, Connection
    from bitsleuth.scan import Scanner
    from bitsleuth.scan.files import Findings

_LINES_AT_ONCE = 8192


def times_text(times_ns: Array | Sequence[int]) -> list[str]:
    """Return nanoseconds since 1970 in ISO 8601, to the microsecond."""
    times = np.asarray(times_ns, np.int64).view("datetime64[ns]")
    return list(np.datetime_as_string(times, "us", "UTC").tolist())


def _connection_fields(connection: "Connection") -> dict[str, Any]:
    known = {name: value for name, value in connection._asdict().items() if value is not None}
    return {"connection": str(connection), **known}


class Lines:
    """Spells out findings, as text or as JSON."""

    def __init__(self, names: Sequence[str], as_json: bool) -> None:
        self._as_json = as_json
        self._spell = json.dumps if as_json else printable
        self._name = cache(lambda index: self._spell(names[index]))
        self._versions = {k: v for k, v in Result().to_dict().items() if k != "input"}

    def of(self, found: "Findings") -> Iterator[str]:
        """Yield blocks of whole lines: the matches, then the conflicts."""
        source, name = self._spell(found.input), self._name
        places = self._places(found)
        versions = json.dumps(self._versions)[1:]
        for first in range(0, len(found.matches), _LINES_AT_ONCE):
            rows = found.matches.rows[first : first + _LINES_AT_ONCE].tolist()
            placed = zip(rows, places[first : first + _LINES_AT_ONCE], strict=True)
            if self._as_json:
                lines = [
                    f'{{"input": {source}, "signature": {name(index)}, "start": {start}, '
                    f'"end": {end}, "distance": {distance}, {place}{versions}\n'
                    for (_, index, start, end, distance), place in placed
                ]
            else:
                lines = [
                    f"{source}: {name(index)} at {start}-{end}"
                    f"{f', {distance} changed' if distance else ''}{place}\n"
                    for (_, index, start, end, distance), place in placed
                ]
            yield "".join(lines)
        if found.capture and found.capture.conflicts:
            yield "".join(self._conflict(found.input, each) for each in found.capture.conflicts)

    def _places(self, found: "Findings") -> list[str]:
        """Return what each match's line says of its connection and time."""
        if not found.capture:
            return [""] * len(found.matches)
        columns = (found.capture.connections, found.capture.parts)
        rows = zip(*columns, times_text(found.capture.times_ns), strict=True)
        if not self._as_json:
            text = cache(str)
            return [f" in {_part(part, own)}{text(own)}, {time}" for own, part, time in rows]
        fields = cache(lambda connection: json.dumps(_connection_fields(connection))[1:-1])
        return [f'{fields(own)}, "part": "{part}", "time": "{time}", ' for own, part, time in rows]

    def _conflict(self, source: str, conflict: "Conflict") -> str:
        connection, part, start, end, time_ns = conflict
        (time,) = times_text([time_ns])
        if not self._as_json:
            return (
                f"{printable(source)}: conflicting overlap at {start}-{end} "
                f"in {_part(part, connection)}{connection}, {time}\n"
            )
        record = {"input": source, "conflict": "overlap", "start": start, "end": end}
        record |= _connection_fields(connection) | {"part": part, "time": time}
        return json.dumps(record | self._versions) + "\n"


def _part(part: str, connection: "Connection") -> str:
    return "" if part in (connection.protocol, "ip", "icmp") else f"{part} of "


def reservations(scanner: "Scanner") -> list[tuple[str, str, str]]:
    """Return the signatures not searched for as asked: each one's name, what was done, and why."""
    return [
        *((each.name, "left out", each.reason) for each in scanner.left_out),
        *(
            (scanner.names[index], "matched exactly", "--near cannot apply to its shape")
            for index in scanner.exact_only
        ),
        *(
            (scanner.names[index], "sent to the exact engine", "the liquids cannot represent it")
            for index in scanner.declined
        ),
    ]


def set_summary(scanner: "Scanner") -> str | None:
    """Return the sentence that counts the signatures not searched for as asked, if any are."""
    counts = Counter(action for _, action, _ in reservations(scanner))
    total = units.count(len(scanner.signatures) + len(scanner.left_out), "signature")
    parts = ", ".join(f"{count:,} {action}" for action, count in counts.items())
    return f"of {total}, {parts}; --list-skipped names them" if counts else None
