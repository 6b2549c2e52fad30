"""Every row of a batch as JSON lines or CSV, with no Python object for each."""

import json
import re

import numpy as np

from bitsleuth.core.arrays import Array
from bitsleuth.flows.model import COMPONENTS
from bitsleuth.flows.reasons import Escape, either, joined, reasons, spelled, texts
from bitsleuth.flows.scoring import Scores
from bitsleuth.models.forests import POINT
from bitsleuth.readers.logs.arrow import ArrowArray, as_binary, bytes_of, take
from bitsleuth.render.terminal import printable

CSV_HEADER = b"input,row,label,score,rule,profile,component,reason,identifiers\n"

_FORMULA_STARTS = ("=", "+", "-", "@")
# Where semicolons separate cells, a spreadsheet ignores our quotes and starts a cell after each.
_INNER_FORMULA = re.compile(r';(?=[\s"]*[-=+@]|\Z)')
# Neither format escapes these, and none is trimmed.
_PLAIN_BYTES = bytes(range(0x21, 0x7F)).translate(None, b'";\\')


def _in_json(text: str) -> str:
    return json.dumps(text)[1:-1]


def _in_csv(text: str) -> str:
    return _INNER_FORMULA.sub(";'", printable(text)).replace('"', '""')


def _no_formula(text: str) -> str:
    """Escape the start of a cell, which a spreadsheet would otherwise run."""
    return "'" * text.lstrip().startswith(_FORMULA_STARTS) + _in_csv(text)


def _counting(places: Array) -> ArrowArray:
    return take(spelled(np.arange(1, places.max(initial=0) + 2)), places)


def _identifiers(scores: Scores, name: str, places: Array, escape: Escape) -> ArrowArray:
    shown = scores.batch.identifiers[name]
    raw = as_binary(shown.raw(places))
    is_plain = not bytes_of(raw)[0].tobytes().translate(None, _PLAIN_BYTES)
    return raw if is_plain and not raw.null_count else texts(map(escape, shown(places)))


def _for_alerts(scores: Scores, leads: list[str], end: str, escape: Escape) -> ArrowArray:
    """Return each alert's identifiers, each after its lead, and nothing for a normal row."""
    places = scores.alerts if leads else np.arange(0)
    parts = [
        part
        for lead, name in zip(leads, scores.identifiers, strict=True)
        for part in (lead, _identifiers(scores, name, places, escape))
    ]
    own = joined(*parts, end) if parts else texts([])
    return either(texts([""]), np.zeros(len(scores)), own, places)


def _in_order(lines: ArrowArray, scores: Scores, faults: list[str]) -> bytes:
    """Return the lines as one buffer, with one for each bad row in its place."""
    if faults:
        numbers = np.r_[scores.batch.rows, [bad.row for bad in scores.batch.bad_rows]]
        order = np.argsort(numbers, kind="stable")
        is_good = order < len(scores)
        lines = either(texts(faults), order - len(scores), lines, np.flatnonzero(is_good))
    if not len(lines):
        return b""
    _, offsets, data = lines.buffers()
    return bytes(memoryview(data)[: np.frombuffer(offsets, np.int32)[len(lines)]])


def json_lines(scores: Scores) -> bytes:
    """Return one JSON object for each row, and an object with "error" for each bad row."""
    verdicts, name = scores.verdicts, scores.input
    leads = [
        ('", ' if number else ', "identifiers": {') + f'"{_in_json(spelling)}": "'
        for number, spelling in enumerate(scores.identifiers.values())
    ]
    labels = (f', "label": "{_in_json(label)}", "score": ' for label in scores.model.labels)
    lines = joined(
        f'{{"input": "{_in_json(name)}", "row": ',
        spelled(scores.batch.rows),
        take(texts(labels), verdicts.labels),
        spelled(verdicts.scores / POINT),
        ', "rule": ',
        _counting(verdicts.rules),
        ', "profile": ',
        _counting(verdicts.profiles),
        take(
            texts(f', "component": "{own}", "reason": "' for own in COMPONENTS), verdicts.components
        ),
        reasons(scores, _in_json),
        '"',
        _for_alerts(scores, leads, '"}', _in_json),
        "}\n",
    )
    faults = [
        json.dumps({"input": name, "row": bad.row, "line": bad.line, "error": bad.cause}) + "\n"
        for bad in scores.batch.bad_rows
    ]
    return _in_order(lines, scores, faults)


def csv_lines(scores: Scores) -> bytes:
    """Return a line under `CSV_HEADER` for each row. A bad row has only a reason."""
    verdicts, start = scores.verdicts, f'"{_no_formula(scores.input)}",'
    leads = [
        f" {_in_csv(spelling)}=" if number else f"{_no_formula(spelling)}="
        for number, spelling in enumerate(scores.identifiers.values())
    ]
    lines = joined(
        start,
        spelled(scores.batch.rows),
        take(texts(f',"{_no_formula(label)}",' for label in scores.model.labels), verdicts.labels),
        spelled(verdicts.scores / POINT),
        ",",
        _counting(verdicts.rules),
        ",",
        _counting(verdicts.profiles),
        take(texts(f',{component},"' for component in COMPONENTS), verdicts.components),
        reasons(scores, _in_csv),
        '","',
        _for_alerts(scores, leads, "", _in_csv),
        '"\n',
    )
    faults = [
        f'{start}{bad.row},,,,,,"unreadable: {_in_csv(bad.cause)}",\n'
        for bad in scores.batch.bad_rows
    ]
    return _in_order(lines, scores, faults)
