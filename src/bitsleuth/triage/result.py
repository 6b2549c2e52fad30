"""The answer that `triage` gives. docs/triage.md describes each field."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, NamedTuple

from bitsleuth.core.arrays import Array
from bitsleuth.core.results import NOT_IN_JSON, Result
from bitsleuth.identify.result import Identification

Severity = Literal["critical", "high", "medium", "low"]

# In order of rank. Anything above "low" makes the command exit with 1.
SEVERITIES: dict[str, Severity] = {
    "hidden-signature": "critical",
    "obscured": "high",
    "signature": "high",
    "weak-cipher": "medium",
    "conflict": "medium",
    "flow-alert": "medium",
    "maybe-obscured": "low",
    "novel-flow": "low",
}


@dataclass(frozen=True)
class Hit:
    """How often one signature matched, and where it first did.

    `inside` lists what was undone to reach the bytes that `start` and `end` count.
    """

    signature: str
    count: int
    start: int
    end: int
    distance: int
    inside: list[str] = field(default_factory=list)


class Place(NamedTuple):
    """A file, or a stream of a capture."""

    input: str
    connection: str | None = None
    part: str | None = None
    time_ns: int | None = None

    def __str__(self) -> str:
        return f"{self.input}: {self.connection}" if self.connection else self.input


@dataclass(frozen=True)
class Subject:
    """A stream or file that went to `identify`, and what was found inside it.

    Attributes
    ----------
    steps
        Every layer and cipher that was undone, outermost first.
    is_decrypted
        Whether any of them was a cipher.
    is_printable
        Whether it starts as plain ASCII text, with no control character but white space.
    shortfall
        Why what is inside was not reached in full.
    """

    place: Place
    size_bytes: int
    entropy_bits: float
    identification: Identification
    steps: list[str]
    is_decrypted: bool
    is_printable: bool
    hits: list[Hit]
    shortfall: str | None


@dataclass(frozen=True, kw_only=True)
class Finding(Result):
    """One thing to look at. `count` streams, connections or conflicts are told as one."""

    rank: int = 0
    kind: str
    severity: Severity
    summary: str
    connection: str | None = None
    part: str | None = None
    time: str | None = None
    size_bytes: int | None = None
    count: int = 1
    matches: list[Hit] = field(default_factory=list)
    identification: Identification | None = field(default=None, metadata=NOT_IN_JSON)
    flow: dict[str, Any] | None = None
    time_ns: int | None = field(default=None, metadata=NOT_IN_JSON)
    entropy_bits: float | None = field(default=None, metadata=NOT_IN_JSON)

    @classmethod
    def at(cls, place: Place, kind: str, summary: str, **fields: Any) -> "Finding":
        """Return a finding of one of the kinds in `SEVERITIES`."""
        time = None if place.time_ns is None else time_text(place.time_ns)
        severity = SEVERITIES[kind]
        return cls(
            **place._asdict(), time=time, kind=kind, severity=severity, summary=summary, **fields
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON form, with the identification as `identify` prints it."""
        inner = {"identification": self.identification.to_dict()} if self.identification else {}
        return {"record": "finding"} | super().to_dict() | inner


class Timeline(NamedTuple):
    """A capture's IP bytes in the intervals of `step_ns` that begin at `starts_ns`."""

    input: str
    step_ns: int
    starts_ns: Array
    ip_bytes: Array


@dataclass
class Examination:
    """All that one input gave, before it is ranked among the others. It can be pickled.

    Attributes
    ----------
    totals, screened
        As in `Triage`.
    faults, notes
        What was not examined, and what else to know, each as a phrase to follow the input's name.
    """

    input: str
    subjects: list[Subject] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    totals: Counter[str] = field(default_factory=Counter)
    screened: dict[str, dict[str, int]] = field(default_factory=dict)
    flow_alerts: Counter[str] = field(default_factory=Counter)
    timeline: Timeline | None = None
    faults: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Triage(Result):
    """The report on all inputs.

    Attributes
    ----------
    findings
        In order of rank.
    faults
        A bare result for each input that was not examined in full.
    points
        The size, entropy and family of everything that went to `identify`.
    """

    verdict: Literal["found", "nothing-found"]
    severities: dict[str, int]
    totals: dict[str, int]
    screened: dict[str, dict[str, int]]
    families: dict[str, int]
    flow_alerts: dict[str, int] | None
    signatures: int | None
    false_alarms: float
    notes: list[str]
    findings: list[Finding] = field(metadata=NOT_IN_JSON)
    faults: list[Result] = field(metadata=NOT_IN_JSON)
    timelines: list[Timeline] = field(repr=False, compare=False, metadata=NOT_IN_JSON)
    points: list[tuple[int, float, str]] = field(repr=False, metadata=NOT_IN_JSON)

    def records(self) -> Iterator[dict[str, Any]]:
        """Yield what `--json` prints: the findings, the faults and last the summary."""
        yield from (finding.to_dict() for finding in self.findings)
        yield from ({"record": "fault"} | fault.to_dict() for fault in self.faults)
        yield {"record": "summary"} | self.to_dict()


def moment(time_ns: int) -> datetime:
    """Return a time in nanoseconds since 1970 as a date."""
    return datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=int(time_ns) // 1000)


def time_text(time_ns: int) -> str:
    """Return a time as reports spell it.

    >>> time_text(1_700_000_000_250_000_000)
    '2023-11-14T22:13:20.250000Z'
    """
    return moment(time_ns).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
