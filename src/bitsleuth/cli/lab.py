"""`bitsleuth lab`. Each command imports its own work, so that the help stays quick."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import click

from bitsleuth.cli import EXIT_BAD_INPUT, EXIT_DONE
from bitsleuth.cli.options import (
    ByteSize,
    PlotPath,
    check_outputs,
    given,
    html_option,
    jobs_option,
    json_option,
    scheduler_option,
)
from bitsleuth.core.errors import InputError
from bitsleuth.core.limits import MAX_MESSAGE_BYTES, MIN_MESSAGE_BYTES
from bitsleuth.core.results import Result
from bitsleuth.render.console import Reporter, progress_bar
from bitsleuth.render.html import Page

Command = TypeVar("Command", bound=Callable[..., Any])

_MESSAGE_SIZE = ByteSize(MIN_MESSAGE_BYTES, MAX_MESSAGE_BYTES)


def _parse_settings(
    _: click.Context, __: click.Parameter, texts: tuple[str, ...]
) -> dict[str, Any]:
    settings = {}
    for text in texts:
        name, has_value, value = text.partition("=")
        if not has_value:
            raise click.BadParameter(f"{text!r} is not of the form rprop.n_epochs=500")
        settings[name.strip()] = value
        # Numbers with commas between them are a list, and anything else is a word.
        for spelling in (value, f"[{value}]", value.lower()):
            try:
                settings[name.strip()] = json.loads(spelling)
                break
            except ValueError:
                continue
    return settings


def _stage_option(name: str, what: str) -> Callable[[Command], Command]:
    return click.option(name, metavar="NAMES", multiple=True, help=what)


def _comparison_options(function: Command) -> Command:
    for option in reversed(
        (
            click.argument("data", nargs=-1, required=True),
            click.option("--label", metavar="NAME", help="The column or field with the class."),
            click.option(
                "--group",
                metavar="NAME",
                help="The column with the key. For folders: 'folder' if each key has a subfolder, "
                "or a regular expression that finds the key in a file's name.",
            ),
            click.option("--ignore", metavar="COLUMN", multiple=True, help="Leave a column out."),
            click.option("--keep", metavar="COLUMN", multiple=True, help="Keep it as a feature."),
            _stage_option(
                "--features", "Such as kant,bits+blocks.  [default: bits+bytes+blocks+raw]"
            ),
            _stage_option("--transform", "Such as none,log.  [default: none]"),
            _stage_option("--select", "Such as wilcoxon,pca.  [default: none,anova]"),
            _stage_option("--classifier", "Such as lvq,hmm, or all.  [default: five quick ones]"),
            click.option(
                "--set",
                "settings",
                metavar="STAGE.NAME=VALUE",
                multiple=True,
                callback=_parse_settings,
                help="Change one setting of a stage.",
            ),
            click.option("--test-share", type=float, help="Keys held out.  [default: 0.3]"),
            click.option("--alpha", type=float, help="Chance of a false find.  [default: 0.01]"),
            click.option(
                "--max-bytes", type=_MESSAGE_SIZE, help="Most to measure of a file.  [default: 1M]"
            ),
            click.option("--seed", type=int, help="For the split and the learners.  [default: 0]"),
            click.option(
                "--plot",
                type=PlotPath(),
                help="Draw the ranking, the confusion matrix and a map, as a PNG or SVG file.",
            ),
            json_option,
            html_option,
            jobs_option,
            scheduler_option,
        )
    ):
        function = option(function)
    return function


def _run_comparison(
    data: tuple[str, ...],
    out: Path | None,
    plot: Path | None,
    html: Path | None,
    as_json: bool,
    **options: Any,
) -> int:
    from bitsleuth.lab.loading import load_dataset

    dataset = load_dataset(
        *data, **{key: options.pop(key) for key in ("label", "group", "ignore", "keep")}
    )
    check_outputs(dataset.files, model=out, plot=plot, page=html)

    from bitsleuth.lab.comparison import compare, train
    from bitsleuth.lab.result import Comparison
    from bitsleuth.render.lab import comparison_charts, comparison_layout

    with progress_bar("Measuring and training", None) as bar:
        options = given(options) | {"with_map": bool(plot or html), "on_progress": bar.reach}
        result = train(dataset, out, **options) if out else compare(dataset, **options)
        reporter = Reporter(Comparison, comparison_layout, bar, as_json=as_json)
        reporter.report(result)
    if html:
        blocks = (*comparison_layout(result), *comparison_charts(result))
        Page("lab train" if out else "lab compare").add(result, blocks).save(html)
    if plot:
        from bitsleuth.render.plots import save_charts

        save_charts(list(comparison_charts(result)), plot)
    return EXIT_BAD_INPUT if reporter.has_errors else EXIT_DONE


@click.group("lab")
def command() -> None:
    """Train identifiers of your own, and test them on keys that they never saw."""


@command.command()
@click.argument("classes", nargs=-1, required=True)
@click.option("-o", "--out", required=True, metavar="FOLDER", help="A new or empty folder.")
@click.option("--count", type=int, help="Samples in each class.  [default: 1000]")
@click.option("--length", type=_MESSAGE_SIZE, help="Bytes in each sample.  [default: 2K]")
@click.option("--keys", type=int, help="Keys in each class.  [default: one for each sample]")
@click.option(
    "--plaintext",
    metavar="KIND",
    help="records, text, zeros, random, or a file or folder to take pieces of.  "
    "[default: records; text for letter ciphers]",
)
@click.option("--each", is_flag=True, help="Make a class of every algorithm that is named.")
@click.option("--seed", type=int, help="Repeat an earlier run.  [default: a fresh one]")
@jobs_option
@scheduler_option
@json_option
def generate(classes: tuple[str, ...], out: str, as_json: bool, **options: Any) -> int:
    """Make labelled ciphertexts of one length, with their keys.

    Each of CLASSES is an algorithm (aes-ctr, a5-1, playfair), a cipher (aes), a mode (ecb) or a
    family (block, stream, transposition, rotor). NAME=a+b makes one class of several.
    """
    from bitsleuth.lab import generation
    from bitsleuth.lab.result import Generation
    from bitsleuth.render.lab import generation_layout

    with progress_bar("Encrypting", None) as bar:
        result = generation.generate(classes, out, on_progress=bar.reach, **given(options))
        Reporter(Generation, generation_layout, bar, as_json=as_json).report(result)
    return EXIT_DONE


@command.command()
@_comparison_options
def compare(**options: Any) -> int:
    """Rank pipelines in a blind test.

    DATA is a folder from `lab generate`, a folder with one subfolder for each class, or CSV
    files of features (- for standard input). Every combination of the named stages is tried.
    """
    return _run_comparison(out=None, **options)


@command.command()
@click.option("-o", "--out", required=True, metavar="MODEL", type=Path, help="The file to write.")
@_comparison_options
def train(**options: Any) -> int:
    """Compare pipelines, and save the best for `identify --model`."""
    return _run_comparison(**options)


@command.command()
@click.argument("model")
@click.argument("tables", nargs=-1, required=True)
@jobs_option
@json_option
def predict(model: str, tables: tuple[str, ...], as_json: bool) -> int:
    """Classify the rows of CSV files with a MODEL that was trained on a table."""
    from bitsleuth.lab import tabular
    from bitsleuth.lab.result import Prediction
    from bitsleuth.models.trained import TrainedModel
    from bitsleuth.readers.files import find_sources
    from bitsleuth.render.lab import prediction_layout

    loaded = TrainedModel.load(model)

    def results() -> Iterator[Result]:
        for source in find_sources(tables):
            try:
                yield from tabular.predict(loaded, source)
            except InputError as error:
                yield Result.from_error(error)

    with progress_bar("Predicting", None) as bar:
        reporter = Reporter(Prediction, prediction_layout, bar, as_json=as_json)
        for result in results():
            reporter.report(result)
            if reporter.is_unread:
                break
    return EXIT_BAD_INPUT if reporter.has_errors else EXIT_DONE


@command.command("list")
@json_option
def list_names(as_json: bool) -> int:
    """List the ciphers that `generate` takes, and the stages that `compare` takes."""
    from bitsleuth.lab.catalogue import catalogue
    from bitsleuth.lab.result import Catalogue
    from bitsleuth.render.lab import catalogue_layout

    with progress_bar("Listing", None) as bar:
        Reporter(Catalogue, catalogue_layout, bar, as_json=as_json).report(catalogue())
    return EXIT_DONE
