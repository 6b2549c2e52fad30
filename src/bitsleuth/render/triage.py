"""The layout of a `triage` report."""

from collections.abc import Iterator

from bitsleuth.core import units
from bitsleuth.render import identify
from bitsleuth.render.document import Block, Fields, Heading, Picture, Swatch, Table
from bitsleuth.render.masking import masked
from bitsleuth.triage.result import Finding, Hit, Triage

SEVERITY_SWATCHES = {
    "critical": Swatch((200, 30, 45), "!"),
    "high": Swatch((213, 94, 0), "!"),
    "medium": Swatch((230, 159, 0), "?"),
    "low": Swatch((150, 150, 150), "."),
}
MAX_PRINTED_FINDINGS = 20
MAX_PAGE_FINDINGS = 200

_CLEAR = Swatch((0, 158, 115), "=")
_MAX_SHOWN_HITS = 10
_MAX_SHOWN_NOTES = 30
_LOOKS = {
    "keyed": "periodic, and neither text nor plain records",
    "encoded": "base64 or hex",
    "packed": "a compressor's header",
    "random": "no period, and neither text nor records",
    "binary": "records or machine code",
    "text": "readable text",
    "file": "a known file's header",
    "tls": "a TLS record",
    "http": "HTTP messages; each body is a stream of its own",
    "ssh": "an SSH greeting",
    "dns": "a DNS header, on a DNS port",
    "too-short": "under 16 bytes",
}
_COUNTED = {"conflict": "conflicts in it", "flow-alert": "such alerts from this host"}


def _where(finding: Finding) -> str:
    is_plain = finding.part in (None, "tcp", "udp", "icmp", "ip")
    part = "" if is_plain else f" ({finding.part})"
    return f"{finding.connection}{part}" if finding.connection else finding.input


def _hit_line(hit: Hit) -> str:
    inside = f" of what is inside {' > '.join(hit.inside)}" if hit.inside else ""
    changed = f", with {units.count(hit.distance, 'byte')} changed" if hit.distance else ""
    times = f"; {hit.count:,} times in all" if hit.count > 1 else ""
    return f"{hit.signature} at offset {hit.start:,}{inside}{changed}{times}"


def _at_most(lines: list[str], most: int) -> list[str]:
    rest = [f"and {len(lines) - most:,} more, which --json lists"] * (len(lines) > most)
    return [*lines[:most], *rest]


def _finding_rows(finding: Finding, reveal: bool) -> Iterator[tuple[str, list[str]]]:
    if finding.connection:
        yield "seen", [f"{finding.time}, in {finding.input}"]
    if finding.size_bytes is not None:
        yield "size", [units.size(finding.size_bytes)]
    if finding.count > 1:
        yield "in all", [f"{finding.count:,} {_COUNTED.get(finding.kind, 'such streams in it')}"]
    yield "signatures", _at_most(list(map(_hit_line, finding.matches)), _MAX_SHOWN_HITS)
    if found := finding.identification:
        yield from identify.rows(found if reveal else masked(found))
    if flow := finding.flow:
        yield "score", [f"{flow['score']:.1f} points"]
        yield "reason", [flow["reason"]]


def finding_layout(finding: Finding, *, reveal: bool) -> Iterator[Block]:
    """Yield the blocks that show one finding. Unless `reveal`, keys and plaintext are masked."""
    swatch = SEVERITY_SWATCHES[finding.severity]
    yield Heading(f"{finding.rank}. {_where(finding)}", finding.summary, swatch, finding.severity)
    yield Fields([row for row in _finding_rows(finding, reveal) if row[1]])


def _verdict(report: Triage) -> Heading:
    counts = {name: count for name, count in report.severities.items() if count}
    aside = ", ".join(f"{count:,} {name}" for name, count in counts.items())
    if report.verdict == "found":
        answer = units.count(len(report.findings) - report.severities["low"], "finding")
        return Heading(
            report.input, f"{answer} to look at", SEVERITY_SWATCHES[next(iter(counts))], aside
        )
    if report.faults:
        answer = "nothing found in what could be examined"
        return Heading(report.input, answer, SEVERITY_SWATCHES["low"], aside)
    return Heading(report.input, "nothing found", _CLEAR, aside)


def _coverage_rows(report: Triage) -> Iterator[tuple[str, list[str]]]:
    totals = report.totals
    nouns = ("file", "capture", "packet", "connection", "stream")
    read = [units.count(totals[f"{noun}s"], noun) for noun in nouns if totals[f"{noun}s"]]
    yield "read", [", ".join([units.size(totals["bytes"]), *read])]
    scanned = "nothing, since no signatures were given"
    if report.signatures is not None:
        scanned = (
            f"all that was read for {units.count(report.signatures, 'signature')}, and inside "
            f"the {totals['decoded']:,} that could be peeled or decrypted; matches: "
            f"{totals['matches']:,}"
        )
    yield "scanned", [scanned]
    families = ", ".join(f"{count:,} {family}" for family, count in report.families.items())
    heads = ["the first 8 KiB of a stream"] * bool(totals["captures"])
    heads += ["the first 1 MiB of a file"] * bool(totals["files"])
    if families:
        yield "identified", [f"{totals['identified']:,}, by {' or '.join(heads)}: {families}"]
    scored = units.count(totals["scored_connections"], "connection")
    if report.flow_alerts is not None and totals["captures"]:
        alerts = ", ".join(f"{count:,} {label}" for label, count in report.flow_alerts.items())
        yield "scored", [f"{scored} by the flow model; alerts: {alerts or 'none'}"]
    elif totals["scored_connections"]:
        yield "scored", [f"{scored} by novelty, which ranks them and accuses none"]
    yield "notes", _at_most(report.notes, _MAX_SHOWN_NOTES)


def _coverage(report: Triage) -> Iterator[Block]:
    yield Fields([row for row in _coverage_rows(report) if row[1]])
    if report.screened:
        rows = [
            (f"{each['streams']:,}", f"{each['identified']:,}", look, meaning)
            for look, meaning in _LOOKS.items()
            if (each := report.screened.get(look))
        ]
        yield Table(("streams", "identified", "look", "how they start"), rows, n_numeric=2)


def _left_out(report: Triage, most: int) -> Iterator[Block]:
    if (n_more := len(report.findings) - most) > 0:
        yield Fields([("not shown", [f"{n_more:,} findings of lower rank, which --json lists"])])


def layout(report: Triage) -> Iterator[Block]:
    """Yield the report for a terminal: the first findings, and then the summary."""
    for finding in report.findings[:MAX_PRINTED_FINDINGS]:
        yield from finding_layout(finding, reveal=True)
    yield _verdict(report)
    yield from _left_out(report, MAX_PRINTED_FINDINGS)
    yield from _coverage(report)


def page_layout(report: Triage, *, reveal: bool = False) -> Iterator[Block | Picture]:
    """Yield the report for `render.html`: an overview with plots, the findings and the coverage."""
    from bitsleuth.render.triage_plots import pictures

    shown = report.findings[:MAX_PAGE_FINDINGS]
    yield _verdict(report)
    if report.faults:
        faults = [f"{each.input}: {each.error}" for each in report.faults]
        yield Fields([("not examined", _at_most(faults, _MAX_SHOWN_NOTES))])
    if shown:
        rows = [
            (str(f.rank), f.severity, _where(f), f.summary) for f in shown[:MAX_PRINTED_FINDINGS]
        ]
        yield Table(("rank", "severity", "where", "what"), rows, n_numeric=1)
    yield from pictures(report, SEVERITY_SWATCHES)
    for finding in shown:
        yield from finding_layout(finding, reveal=reveal)
    yield Heading(report.input, "what was examined", SEVERITY_SWATCHES["low"])
    yield from _left_out(report, MAX_PAGE_FINDINGS)
    yield from _coverage(report)
