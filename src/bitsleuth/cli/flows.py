"""`bitsleuth flows`. Each command imports its own work, so that the help stays quick."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bitsleuth.cli import EXIT_BAD_INPUT, EXIT_DONE, EXIT_FOUND
from bitsleuth.cli.options import (
    PlotPath,
    check_outputs,
    given,
    html_option,
    jobs_option,
    json_option,
    scheduler_option,
)
from bitsleuth.core.errors import InputError, LimitError
from bitsleuth.core.output import check_output
from bitsleuth.core.results import Result
from bitsleuth.render.console import ProgressBar, Reporter, print_error, print_output, progress_bar
from bitsleuth.render.terminal import to_lines

if TYPE_CHECKING:
    from bitsleuth.flows import Reading

_OFF = "off"
_MAX_SHOWN_ALERTS = 1_000_000


def _parse_rate(context: click.Context, _: click.Parameter, text: str | None) -> float | str | None:
    if text is None:
        return None
    if text.lower() in (_OFF, "none") and context.command is train:
        return _OFF
    try:
        number = text.strip().removesuffix("%")
        rate = float(number) / (100 if number != text.strip() else 1)
    except ValueError:
        rate = 1
    if not 0 <= rate < 1:
        raise click.BadParameter(f"{text!r} is not a rate below 1, such as 0.01 or 1%")
    return rate


_model = click.argument("model", type=Path)
_data = click.argument("data", nargs=-1, required=True)
_label = click.option("--label", metavar="COLUMN", help="The column of labels.")
_normal = click.option(
    "--normal", metavar="VALUE", help="The benign label, if not normal, benign or 0."
)


@contextmanager
def _reading(
    data: tuple[str, ...], description: str, *outputs: Path | None
) -> Iterator[tuple["Reading", ProgressBar]]:
    """Yield a reading whose faults are printed as they come, once no output would harm an input."""
    from bitsleuth.flows import Reading
    from bitsleuth.readers.files import Source

    def on_fault(error: InputError) -> None:
        bar.clear()
        print_error(str(error))

    with progress_bar(description, None) as bar:
        reading = Reading(data, on_fault, bar.advance)
        for output in filter(None, outputs):
            check_output(output, [each.file for each in reading.inputs if isinstance(each, Source)])
        try:
            yield reading, bar
        except InputError as error:
            if not reading.shortfall or reading.n_rows or isinstance(error, LimitError):
                raise
            # Each input has had its line, which says more than that nothing is left.
            raise click.exceptions.Exit(EXIT_BAD_INPUT) from None


def _report(result: Any, layout: Any, bar: ProgressBar, as_json: bool) -> int:
    Reporter(type(result), layout, bar, as_json=as_json).report(result)
    return EXIT_BAD_INPUT if result.error else EXIT_DONE


@click.group("flows")
def command() -> None:
    """Find intrusions in connection logs, and say by which rule.

    DATA is Zeek, Suricata or Argus logs, captures, KDD, UNSW-NB15 or CICFlowMeter files, any CSV
    or Parquet table, a folder of those, or - for standard input.
    """


@command.command()
@_data
@click.option("-o", "--out", required=True, metavar="MODEL", type=Path, help="The file to write.")
@_label
@_normal
@click.option(
    "--false-alarms",
    metavar="RATE",
    callback=_parse_rate,
    help="The share of normal rows that may raise an alert, or off.  [default: 1%]",
)
@click.option(
    "--classifier",
    type=click.Choice(["fused", "granular"]),
    help="Granular rules with boosted trees, or alone.  [default: fused]",
)
@click.option(
    "--premises",
    type=click.Choice(["thresholds", "clusters"]),
    help="What a rule tests.  [default: thresholds]",
)
@click.option("--max-rules", type=click.IntRange(1, 1000), help="The most rules.  [default: 32]")
@click.option("--ignore", metavar="COLUMN", multiple=True, help="Leave a column out.")
@click.option("--keep", metavar="COLUMN", multiple=True, help="Use it though it looks like a leak.")
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), help="For the split.  [default: 0]")
@jobs_option
@json_option
def train(data: tuple[str, ...], out: Path, as_json: bool, **options: Any) -> int:
    """Learn from logs with labels, some labels, or none."""
    from bitsleuth import flows
    from bitsleuth.render.flows import training_layout

    options = given(options)
    if options.get("false_alarms") == _OFF:
        options["false_alarms"] = None
    with _reading(data, "Reading and training", out) as (reading, bar):
        model, result = flows.train(reading, **options)
        model.save(out)
        return _report(replace(result, saved_to=str(out)), training_layout, bar, as_json)


@command.command()
@_model
@_data
@click.option("-o", "--out", metavar="MODEL", type=Path, help="Write here.  [default: in place]")
@_label
@_normal
@click.option(
    "--false-alarms",
    metavar="RATE",
    callback=_parse_rate,
    help="The share of these rows that may raise an alert.  [default: the model's]",
)
@jobs_option
@json_option
def calibrate(
    model: Path, data: tuple[str, ...], out: Path | None, as_json: bool, **options: Any
) -> int:
    """Reset MODEL's threshold on your own normal traffic."""
    from bitsleuth import flows
    from bitsleuth.render.flows import calibration_layout

    loaded, out = flows.FlowModel.load(model), out or model
    with _reading(data, "Calibrating", out) as (reading, bar):
        loaded, result = flows.calibrate(loaded, reading, **options)
        loaded.save(out)
        return _report(replace(result, saved_to=str(out)), calibration_layout, bar, as_json)


@command.command()
@_model
@_data
@click.option(
    "--top",
    default=20,
    type=click.IntRange(0, _MAX_SHOWN_ALERTS),
    metavar="N",
    help="How many alerts the text shows.  [default: 20]",
)
@click.option("--csv", "as_csv", is_flag=True, help="Print every row as CSV.")
@json_option
@jobs_option
@scheduler_option
def score(model: Path, data: tuple[str, ...], top: int, as_csv: bool, as_json: bool) -> int:
    """Show the alerts, worst first, or with --json or --csv every row in order."""
    if as_csv and as_json:
        raise click.UsageError("give only one of --csv and --json")
    from bitsleuth import flows
    from bitsleuth.flows.scoring import scored
    from bitsleuth.render import flows_rows
    from bitsleuth.render.flows_alerts import print_alerts

    loaded, n_alerts = flows.FlowModel.load(model), 0
    with _reading(data, "Scoring") as (reading, bar):
        if as_csv or as_json:
            spell = flows_rows.csv_lines if as_csv else flows_rows.json_lines
            print_output(flows_rows.CSV_HEADER * as_csv, end_line=False)
            for lines, n_more in scored(loaded, reading, lambda s: (spell(s), len(s.alerts))):
                bar.clear()
                print_output(lines, end_line=False)
                n_alerts += n_more
            for fault in reading.input_faults * as_json:
                print_output(json.dumps(Result.from_error(fault).to_dict()))
        else:
            batches, is_live = flows.score(loaded, reading), reading.may_wait
            n_alerts = print_alerts(batches, reading.name, top, bar.clear, is_live=is_live)
    for note in reading.notes:
        print_error(f"note: {note}")
    return EXIT_BAD_INPUT if reading.shortfall else EXIT_FOUND if n_alerts else EXIT_DONE


@command.command()
@_model
@click.option("--full", is_flag=True, help="Also print every leaf and every profile's costs.")
@json_option
def rules(model: Path, full: bool, as_json: bool) -> int:
    """Print what MODEL runs, as if-then rules with support and precision."""
    from bitsleuth import flows
    from bitsleuth.render.flows_rules import rules_layout

    loaded = flows.FlowModel.load(model)
    records = flows.rules(loaded, with_leaves=full or as_json)
    blocks = rules_layout(loaded.grid, records, in_full=full)
    with suppress(BrokenPipeError):
        print_output("\n".join(map(json.dumps, records) if as_json else to_lines(blocks)))
    return EXIT_DONE


@command.command()
@_model
@_data
@_label
@_normal
@click.option(
    "--plot",
    type=PlotPath(),
    help="Draw the confusion matrix, the ROC curve and accuracy by rules, as a PNG or SVG file.",
)
@html_option
@json_option
@jobs_option
@scheduler_option
def evaluate(
    model: Path,
    data: tuple[str, ...],
    plot: Path | None,
    html: Path | None,
    as_json: bool,
    **options: Any,
) -> int:
    """Measure MODEL on labelled logs that it was not trained on."""
    from bitsleuth import flows
    from bitsleuth.render.flows import evaluation_charts, evaluation_layout

    loaded = flows.FlowModel.load(model)
    check_outputs([str(model)], plot=plot, page=html)
    with _reading(data, "Evaluating", plot, html) as (reading, bar):
        result = flows.evaluate(loaded, reading, **options)
        status = _report(result, evaluation_layout, bar, as_json)
    if html:
        from bitsleuth.render.flows_plots import evaluation_picture
        from bitsleuth.render.html import Page

        pictures = map(evaluation_picture, evaluation_charts(result))
        Page("flows evaluate").add(result, [*evaluation_layout(result), *pictures]).save(html)
    if plot:
        from bitsleuth.render.flows_plots import save_evaluation

        save_evaluation(list(evaluation_charts(result)), plot)
    return status
