"""From what each input gave to one ranked report."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from bitsleuth.core import units
from bitsleuth.core.results import Result
from bitsleuth.identify import Identification
from bitsleuth.identify.budget import Budget
from bitsleuth.identify.reuse import link_reused_keystreams
from bitsleuth.triage.result import SEVERITIES, Examination, Finding, Hit, Place, Subject, Triage
from bitsleuth.triage.settings import Settings

TOTALS = (
    *("files", "captures", "bytes", "packets", "connections", "scored_connections"),
    *("streams", "identified", "decoded", "matches"),
)

# A few shifted letters read as a word by chance, and no false-alarm budget covers that.
_MIN_CLASSICAL_BYTES = 60
_SURE_BYTES_PER_KEY_BYTE = 16
_RANKS = {kind: rank for rank, kind in enumerate(SEVERITIES)}


def _names(hits: Sequence[Hit]) -> str:
    return units.listed(list(dict.fromkeys(hit.signature for hit in hits)), 3)


def signature_finding(place: Place, hits: list[Hit], size_bytes: int | None = None) -> Finding:
    """Return the finding for matches in bytes as they stand."""
    summary = f"matches {_names(hits)}"
    return Finding.at(place, "signature", summary, matches=hits, size_bytes=size_bytes)


def cipher_kind(subject: Subject) -> str | None:
    """Return the kind of finding that its cipher alone makes, if any."""
    found = subject.identification
    if found.family == "xor":
        # Tables, silence and test patterns also give zeros under some key.
        is_guess = any(each.startswith("the key assumes") for each in found.evidence)
        # A long key turns a few similar lines of text into any words it likes.
        is_thin = subject.size_bytes < _SURE_BYTES_PER_KEY_BYTE * found.details["period"]
        is_guess |= is_thin and subject.is_printable and not found.layers
        is_pattern = any(each["label"] == "repeated-pattern" for each in found.candidates)
        return None if is_pattern else "maybe-obscured" if is_guess else "obscured"
    if found.family == "weak-stream":
        return (
            "obscured" if subject.is_decrypted and "plaintext" in found.details else "weak-cipher"
        )
    if found.family == "ecb":
        return "weak-cipher" if found.confidence > 0.5 else "maybe-obscured"
    if found.family == "classical" and subject.is_decrypted:
        is_long = found.details["plaintext_bytes"] >= _MIN_CLASSICAL_BYTES
        return "obscured" if is_long else "maybe-obscured"
    return "weak-cipher" if found.details.get("mode") == "ecb" else None


def _cipher_words(found: Identification) -> str:
    if found.family == "xor":
        return f"{found.label} with a key of {units.count(found.details['period'], 'byte')}"
    return f"{found.label} in ECB mode" if found.details.get("mode") == "ecb" else found.label


def _finding(subject: Subject) -> Finding | None:
    found, kind = subject.identification, cipher_kind(subject)
    cipher = ", then ".join([*found.layers, _cipher_words(found)])
    if subject.hits and subject.is_decrypted:
        kind, summary = "hidden-signature", f"{_names(subject.hits)}, hidden under {cipher}"
    elif subject.hits:
        kind = "signature"
        summary = f"matches {_names(subject.hits)}, inside {' and '.join(subject.steps)}"
    elif kind is None:
        return None
    else:
        opening = {"obscured": "obscured by", "weak-cipher": "weakly encrypted:"}
        summary = f"{opening.get(kind, 'may be obscured by')} {cipher}"
    return Finding.at(
        *(subject.place, kind, summary),
        size_bytes=subject.size_bytes,
        matches=subject.hits,
        identification=found,
        entropy_bits=subject.entropy_bits,
    )


def _merged(findings: Iterable[Finding | None]) -> Iterator[Finding]:
    """Tell the datagrams or bodies of one connection as one, if they say the same."""
    groups: dict[tuple[object, ...], list[Finding]] = {}
    for each in filter(None, findings):
        key = each.identification.details.get("key_hex") if each.identification else None
        names = frozenset(hit.signature for hit in each.matches)
        where = each.input, each.connection, each.part
        what = () if each.severity == "low" else (each.summary, key, names)
        groups.setdefault((*where, *what), []).append(each)
    for group in groups.values():
        counts: Counter[tuple[str, int]] = Counter()
        for hit in (hit for each in group for hit in each.matches):
            counts[hit.signature, len(hit.inside)] += hit.count
        hits = [replace(h, count=counts[h.signature, len(h.inside)]) for h in group[0].matches]
        size_bytes = sum(each.size_bytes or 0 for each in group)
        yield replace(group[0], count=len(group), size_bytes=size_bytes, matches=hits)


def _order(finding: Finding) -> tuple[float, ...]:
    score = finding.flow["score"] if finding.flow else 0
    return _RANKS[finding.kind], -score, -len(finding.matches), -(finding.size_bytes or 0)


def _fault(examination: Examination) -> Result | None:
    faults = list(examination.faults)
    if cut := [each for each in examination.subjects if each.shortfall]:
        place, cause = cut[0].place, cut[0].shortfall or ""
        many = f"has {units.count(len(cut), 'stream')} not decoded in full, such as"
        faults.append(f"{many} {place.connection}: {cause}" if place.connection else cause)
    return Result(input=examination.input, error="; ".join(faults)) if faults else None


def _with_reuse(subjects: list[Subject], false_alarms: float) -> list[Subject]:
    budget = Budget(false_alarms / max(len(subjects), 1))
    linked = link_reused_keystreams((each.identification for each in subjects), budget)
    return [replace(each, identification=new) for each, new in zip(subjects, linked, strict=True)]


def _signature_notes(settings: Settings) -> Iterator[str]:
    if scanner := settings.scanner:
        for n_signatures, what in (
            (len(scanner.left_out), "left out"),
            (len(scanner.exact_only), "matched without --near"),
        ):
            if n_signatures:
                counted = units.count(n_signatures, "signature")
                yield f"{counted} {what}; `scan --list-skipped` says which, and why"


def combine(examinations: Sequence[Examination], settings: Settings) -> Triage:
    """Rank what `examine` found in each input. The order of the inputs breaks ties."""
    subjects = [subject for each in examinations for subject in each.subjects]
    subjects = _with_reuse(subjects, settings.false_alarms)
    findings = [*_merged(map(_finding, subjects)), *(f for e in examinations for f in e.findings)]
    findings = [replace(f, rank=rank) for rank, f in enumerate(sorted(findings, key=_order), 1)]
    totals: Counter[str] = Counter(identified=len(subjects))
    totals["decoded"] = sum(bool(each.steps) for each in subjects)
    totals["matches"] = sum(hit.count for each in subjects for hit in each.hits)
    screened: dict[str, Counter[str]] = {}
    alerts: Counter[str] = Counter()
    for examination in examinations:
        totals.update(examination.totals)
        alerts.update(examination.flow_alerts)
        for look, counts in examination.screened.items():
            screened.setdefault(look, Counter()).update(counts)
    severities = Counter(finding.severity for finding in findings)
    faults = list(filter(None, map(_fault, examinations)))
    unexamined = f"{units.count(len(faults), 'input')} not examined in full"
    return Triage(
        input=units.listed([each.input for each in examinations], 2),
        error=unexamined if faults else None,
        verdict="found" if severities.total() > severities["low"] else "nothing-found",
        severities={name: severities[name] for name in SEVERITIES.values()},
        totals={name: totals[name] for name in TOTALS},
        screened={look: dict(counts) for look, counts in screened.items()},
        families=dict(Counter(each.identification.family for each in subjects).most_common()),
        flow_alerts=dict(alerts.most_common()) if settings.flows_model else None,
        signatures=len(settings.scanner.signatures) if settings.scanner else None,
        false_alarms=settings.false_alarms,
        notes=[
            *_signature_notes(settings),
            *(f"{e.input}: {n}" for e in examinations for n in e.notes),
        ],
        findings=findings,
        faults=faults,
        timelines=[each.timeline for each in examinations if each.timeline],
        points=[(s.size_bytes, s.entropy_bits, s.identification.family) for s in subjects],
    )
