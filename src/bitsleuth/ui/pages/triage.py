"""One ranked report on captures and files."""

import json
from pathlib import Path

from bitsleuth.core.limits import MAX_NEAR_BYTES
from bitsleuth.render.html import Page
from bitsleuth.render.triage import page_layout
from bitsleuth.scan import Scanner
from bitsleuth.triage import triage
from bitsleuth.ui.form import Form, given
from bitsleuth.ui.reply import Reply


def _scanner(form: Form, reply: Reply) -> Scanner | None:
    if not (paths := form.paths("signatures")):
        return None
    reply.progress("Compiling the signatures")
    return Scanner.from_file(paths, form.whole("near", 0, MAX_NEAR_BYTES))


def examine(form: Form, reply: Reply) -> None:
    """Scan, identify and score the uploads."""
    paths = form.paths("captures", "drop a capture, or any files")
    settings = given(
        false_alarms=form.number("false alarms", 1e-9, 0.02), scanner=_scanner(form, reply)
    )
    if models := form.paths("model"):
        from bitsleuth.flows import FlowModel

        settings["flows_model"] = FlowModel.load(Path(models[0]))

    def on_progress(stage: str, done: int, total: int | None) -> None:
        reply.progress(stage, share=done / total if total else None)

    report = reply.named(triage(paths, on_progress=on_progress, **settings))
    reply.progress("Drawing")
    parts = list(page_layout(report, reveal=bool(form.text("reveal"))))
    reply.show(parts, error=report.error)
    reply.offer("report", "triage.html", Page("triage").add(report, parts).to_html().encode())
    lines = (json.dumps(record) + "\n" for record in report.records())
    reply.offer("JSON", "triage.json", "".join(lines).encode())
