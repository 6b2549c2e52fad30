"""Training on connection logs, and browsing the model's rules and alerts."""

from pathlib import Path

from bitsleuth import flows
from bitsleuth.core import units
from bitsleuth.flows.training import CLASSIFIERS
from bitsleuth.render.document import Fields, Heading, Table
from bitsleuth.render.flows import (
    GREEN,
    ORANGE,
    evaluation_charts,
    evaluation_layout,
    training_layout,
)
from bitsleuth.render.flows_rules import rules_layout
from bitsleuth.ui.form import Form, given
from bitsleuth.ui.reply import Reply

MAX_LISTED_ALERTS = 1000

_MODEL_FILE = "flows-model.npz"


def _reading(form: Form, reply: Reply, slot: str, stage: str) -> flows.Reading:
    paths = form.paths(slot, "drop a connection log, a table or a capture")
    reply.progress(stage)
    reading = flows.Reading(
        paths,
        lambda fault: reply.error(str(fault)),
        lambda _: reply.progress(stage, f"{units.count(reading.n_rows, 'row')} read"),
    )
    return reading


def _model(form: Form) -> flows.FlowModel:
    return flows.FlowModel.load(Path(form.paths("model", "train one, or drop a saved one")[0]))


def train(form: Form, reply: Reply) -> None:
    """Learn from logs with labels, some labels or none."""
    percent = form.number("false alarms", 0, 99)
    ignored = [name.strip() for name in (form.text("ignore") or "").split(",")]
    options = given(
        label=form.text("label"),
        normal=form.text("normal"),
        false_alarms=None if percent is None else percent / 100,
        classifier=form.choice("classifier", CLASSIFIERS),
        max_rules=form.whole("most rules", 1, 1000),
        ignore=list(filter(None, ignored)),
        seed=form.whole("seed"),
    )
    model, result = flows.train(_reading(form, reply, "training logs", "Training"), **options)
    model.save(Path(_MODEL_FILE))
    reply.show(training_layout(result), error=result.error)
    reply.offer("model", _MODEL_FILE, Path(_MODEL_FILE).read_bytes(), "model")
    reply.offer_json("flows-train", result)


def rules(form: Form, reply: Reply) -> None:
    """Show what the model runs."""
    model = _model(form)
    records = flows.rules(model, with_leaves=False)
    heading, steps, *entries = rules_layout(model.grid, records, in_full=False)
    note = "The rules, the profiles, and last how they make a score."
    reply.show([*entries, heading, steps], "What the model runs", note, is_long=True)


def score(form: Form, reply: Reply) -> None:
    """Show the alerts, worst first."""
    model, worst = _model(form), flows.Worst(MAX_LISTED_ALERTS)
    reading = _reading(form, reply, "logs", "Scoring")
    for scores in flows.score(model, reading):
        worst.add(scores)
    if reading.shortfall and not worst.n_rows:
        return
    n_alerts = worst.counts.total()
    answer = f"{units.count(n_alerts, 'alert')} in {units.count(worst.n_rows, 'row')}"
    labels = [f"{n:,} {label}" for label, n in worst.counts.most_common()]
    summary = Fields([("labels", [", ".join(labels)] * bool(labels)), ("notes", reading.notes)])
    heading = Heading(reading.name, answer, ORANGE if n_alerts else GREEN)
    reply.show([heading, summary], error=reading.shortfall)
    rows = [
        (
            *(f"{alert.score:.1f}", f"{alert.row:,}", str(alert.rule), alert.label),
            " ".join(
                [alert.input] * (len(reading.inputs) > 1)
                + [f"{name}={value}" for name, value in alert.identifiers.items() if value]
            ),
            alert.reason,
        )
        for alert in worst.alerts
    ]
    if rows:
        rest = f" These are {len(rows):,} of {n_alerts:,}; `flows score --csv` gives every row."
        table = Table(("score", "row", "rule", "label", "which", "why"), rows, n_numeric=3)
        reply.show([table], "Alerts", "Worst first." + rest * (n_alerts > len(rows)), is_long=True)


def evaluate(form: Form, reply: Reply) -> None:
    """Compare the model's labels with the log's own."""
    from bitsleuth.render.flows_plots import evaluation_picture

    result = flows.evaluate(_model(form), _reading(form, reply, "logs", "Evaluating"))
    reply.show(evaluation_layout(result), error=result.error)
    reply.offer_json("flows-evaluate", result)
    reply.progress("Drawing")
    reply.show(map(evaluation_picture, evaluation_charts(result)))
