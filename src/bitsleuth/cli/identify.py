"""`bitsleuth identify`."""

import math
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import click

from bitsleuth.cli import EXIT_BAD_INPUT, EXIT_DONE
from bitsleuth.cli.extraction import Extractor
from bitsleuth.cli.options import (
    ByteSize,
    PlotPath,
    check_outputs,
    html_option,
    jobs_option,
    json_option,
    reveal_option,
    scheduler_option,
)
from bitsleuth.core.errors import InputError
from bitsleuth.core.limits import KIB, MAX_INPUT_BYTES, MAX_PLOTTED_INPUTS
from bitsleuth.core.results import Result
from bitsleuth.identify import Identification, TrainedModel, load_model
from bitsleuth.identify.batch import Examiner
from bitsleuth.identify.budget import DEFAULT_FALSE_ALARMS, Budget
from bitsleuth.identify.regions import MAX_TILE_BYTES, MIN_TILE_BYTES
from bitsleuth.identify.reuse import HEAD_BYTES, link_reused_keystreams
from bitsleuth.readers.files import STANDARD_INPUT, Source, find_sources
from bitsleuth.render.console import Reporter, progress_bar
from bitsleuth.render.document import Block
from bitsleuth.render.html import Page
from bitsleuth.render.identify import layout, region_strip
from bitsleuth.render.masking import masked


def _extracted(results: Iterable[Result], extractor: Extractor) -> Iterator[Result]:
    for result in results:
        if isinstance(result, Identification):
            written = extractor.extract(result)
            # Results may wait for the whole batch, so they keep only what is compared.
            yield replace(written, content=written.content[:HEAD_BYTES])
        else:
            yield result


def _page_blocks(result: Result, reveal: bool) -> Iterable[Block]:
    if not isinstance(result, Identification):
        return ()
    return layout(result if reveal else masked(result))


def _check_usage(context: click.Context) -> None:
    given = {name for name, value in context.params.items() if value or value == ""}
    if ("paths" in given) == ("text" in given):
        raise click.UsageError("give either paths (- for standard input) or --text")
    for option in ("lines", "extract"):
        if {option, "as_map"} <= given:
            raise click.UsageError(f"--{option} cannot be used with --map")
    if given & {"plot", "tile_bytes"} and "as_map" not in given:
        raise click.UsageError("--plot and --tile-bytes need --map")
    if "reveal" in given and "html" not in given:
        raise click.UsageError("--reveal needs --html")
    if math.isnan(context.params["false_alarms"]):
        raise click.UsageError("--false-alarms needs a number")
    if context.params["extract"] in ("", STANDARD_INPUT):
        raise click.UsageError("--extract needs the name of a file or folder")


@click.command("identify")
@click.argument("paths", nargs=-1)
@click.option("--text", metavar="STRING", help="Examine STRING instead of files.")
@click.option("--lines", is_flag=True, help="Take each line that is not blank as an input.")
@json_option
@html_option
@reveal_option
@click.option(
    "--extract",
    metavar="OUT",
    help="Write the peeled or decrypted bytes to OUT, a folder if there are several inputs.",
)
@click.option("--map", "as_map", is_flag=True, help="Split each input into regions by family.")
@click.option("--plot", type=PlotPath(), help="Draw the map as a PNG or SVG file.")
@click.option(
    "--tile-bytes",
    type=ByteSize(MIN_TILE_BYTES, MAX_TILE_BYTES),
    help="Size of the pieces that the map judges.  [default: 1K to 64K, by input size]",
)
@click.option("--model", metavar="FILE", help="Use a model from `lab train`, or a fragment model.")
@click.option(
    "--false-alarms",
    metavar="RATE",
    type=click.FloatRange(1e-9, 0.02),
    default=DEFAULT_FALSE_ALARMS,
    show_default=True,
    help="Share of random inputs that may get another name.",
)
@click.option(
    "--max-bytes",
    type=ByteSize(KIB, 1 << 40),
    default=MAX_INPUT_BYTES,
    help="Most to read from one input, and most to unpack from it.  [default: 256M]",
)
@jobs_option
@scheduler_option
@click.pass_context
def command(
    context: click.Context,
    paths: tuple[str, ...],
    text: str | None,
    lines: bool,
    as_json: bool,
    html: Path | None,
    reveal: bool,
    extract: str | None,
    as_map: bool,
    plot: Path | None,
    tile_bytes: int | None,
    model: str | None,
    false_alarms: float,
    max_bytes: int,
) -> int:
    """Say what made the bytes in PATHS: files, folders, or - for standard input.

    Peels encodings and compression, names containers and file types, and breaks weak ciphers.
    Bytes about which nothing can be known are called random.
    """
    _check_usage(context)
    sources = find_sources(paths) if text is None else [Source("<text>", content=os.fsencode(text))]
    inputs = [each.file for each in sources]
    inputs += [model] if model else []
    loaded = load_model(model) if model is not None else None
    if as_map and isinstance(loaded, TrainedModel):
        raise click.UsageError(
            "--map cannot use a model from `lab train`, which names whole inputs"
        )
    check_outputs(inputs, plot=plot, page=html)
    if html and extract and os.path.realpath(html) == os.path.realpath(extract):
        raise click.UsageError("--html and --extract need different names")
    if plot and len(sources) > MAX_PLOTTED_INPUTS:
        raise click.UsageError(f"--plot draws at most {MAX_PLOTTED_INPUTS} inputs")
    is_batch = lines or len(paths) > 1 or any(map(os.path.isdir, paths))
    extractor = Extractor(extract, inputs, is_batch=is_batch) if extract else None
    examiner = Examiner(loaded, false_alarms, max_bytes, as_map, tile_bytes, bool(extract))
    sizes = [source.size_bytes or 0 for source in sources]
    total = (sum(sizes) or None) if as_map or lines else len(sources)

    with progress_bar("Mapping" if as_map else "Identifying", total) as bar:
        results = examiner.results(sources, lines, bar.advance)
        results = _extracted(results, extractor) if extractor else results
        reporter = Reporter(Identification, layout, bar, as_json=as_json)
        strips, page = [], Page("identify")
        for result in results if as_map else link_reused_keystreams(results, Budget(false_alarms)):
            reporter.report(result)
            if plot and isinstance(result, Identification) and result.regions:
                strips.append(region_strip(result))
            if html:
                page.add(result, _page_blocks(result, reveal))
            if reporter.is_unread and not (html or plot or extract):
                break
    if html:
        page.save(html)
    if plot:
        from bitsleuth.render.plots import save_strips

        if not strips:
            raise InputError(str(plot), "was not drawn, because no input had a region")
        save_strips(strips, plot)
    return EXIT_BAD_INPUT if reporter.has_errors else EXIT_DONE
