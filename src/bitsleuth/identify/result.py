"""The answer that `identify` gives."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypedDict

from bitsleuth.core.limits import MAX_REPORTED_PLAINTEXT_BYTES
from bitsleuth.core.results import NOT_IN_JSON, Result
from bitsleuth.formats.signatures import recognise
from bitsleuth.formats.text import as_text

Family = Literal[
    "plain",
    "file",
    "container",
    "compressed",
    "ecb",
    "xor",
    "weak-stream",
    "classical",
    "rotor",
    "random",
    "too-short",
    "unknown",
]

_BINARY_PREVIEW_BYTES = 64
_MIN_LISTED_PROBABILITY = 0.001


class Candidate(TypedDict):
    """One possible label."""

    label: str
    probability: float


@dataclass(frozen=True)
class Region:
    """Bytes `start` up to, but not including, `end`."""

    start: int
    end: int
    family: Family
    label: str


@dataclass(frozen=True, kw_only=True)
class Identification(Result):
    """What made one input. docs/identify.md describes each field.

    Attributes
    ----------
    content
        The innermost bytes: what is left once layers are peeled and any recovered key is
        applied. It is not part of the JSON form.
    is_recovered
        Whether `content` differs from the input.
    """

    layers: list[str] = field(default_factory=list)
    family: Family
    label: str
    confidence: float
    candidates: list[Candidate]
    details: dict[str, Any]
    evidence: list[str]
    regions: list[Region] | None = None
    extracted_to: str | None = None
    examined_bytes: int | None = None
    sha256: str | None = None
    model_version: str | None = None
    content: bytes = field(default=b"", repr=False, metadata=NOT_IN_JSON)
    is_recovered: bool = field(default=False, metadata=NOT_IN_JSON)


def verdict(
    family: Family,
    labels: str | Mapping[str, float],
    evidence: list[str],
    details: Mapping[str, Any] | None = None,
    plaintext: bytes | None = None,
) -> Identification:
    """Build an answer from one certain label, or from labels and their probabilities."""
    if isinstance(labels, str):
        labels = {labels: 0.0 if family in ("unknown", "too-short") else 1.0}
    ranked = sorted(labels.items(), key=lambda item: -item[1])
    return Identification(
        family=family,
        label=ranked[0][0],
        confidence=round(float(ranked[0][1]), 4),
        candidates=[
            Candidate(label=label, probability=round(float(probability), 4))
            for label, probability in ranked
            if probability >= _MIN_LISTED_PROBABILITY
        ],
        details={**(details or {}), **({} if plaintext is None else plaintext_details(plaintext))},
        evidence=evidence,
        content=plaintext or b"",
        is_recovered=plaintext is not None,
    )


def plaintext_details(plaintext: bytes) -> dict[str, Any]:
    """Describe recovered bytes, saying so when only their start is shown."""
    head = plaintext[:MAX_REPORTED_PLAINTEXT_BYTES]
    text = as_text(head)
    details: dict[str, Any] = {"plaintext_bytes": len(plaintext)}
    if found := recognise(plaintext, text):
        details["plaintext_type"] = found.label
    if text is None:
        head = head[:_BINARY_PREVIEW_BYTES]
    details |= {"plaintext_hex": head.hex()} if text is None else {"plaintext": text}
    if len(head) < len(plaintext):
        details["plaintext_truncated"] = True
    return details
