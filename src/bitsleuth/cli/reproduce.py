"""`bitsleuth reproduce`."""

from pathlib import Path

import click

from bitsleuth.cli import EXIT_BAD_INPUT, EXIT_DONE
from bitsleuth.cli.options import PlotPath, jobs_option, json_option
from bitsleuth.core.errors import OutputError
from bitsleuth.core.output import check_output
from bitsleuth.render.console import Reporter, progress_bar
from bitsleuth.render.reproduce import reproduction_layout, save_reproductions
from bitsleuth.reproduce import PAPERS, Reproduction, reproduce

_EXPERIMENTS = "\n".join(f"{name:9} {', '.join(own)}" for name, own in PAPERS.items())


@click.command("reproduce", epilog=f"\b\nEach NAME, and its experiments:\n{_EXPERIMENTS}")
@click.argument("name")
@click.option("--only", multiple=True, metavar="EXPERIMENTS", help="Run these alone.")
@click.option("--full", is_flag=True, help="Run at the paper's size, which takes minutes.")
@click.option(
    "--data",
    type=click.Path(path_type=Path),
    metavar="FOLDER",
    envvar="BITSLEUTH_DATA",
    show_envvar=True,
    help="Where the public data sets are.",
)
@click.option("--download", is_flag=True, help="Fetch missing data sets into that folder.")
@click.option("--plot", type=PlotPath(), help="Draw the tables, as .png or .svg.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
@jobs_option
@json_option
def command(
    name: str,
    only: tuple[str, ...],
    full: bool,
    data: Path | None,
    download: bool,
    plot: Path | None,
    seed: int,
    as_json: bool,
) -> int:
    """Run a paper's experiments, and print its figures beside ours."""
    if plot:
        check_output(plot, [])
    tables = []
    with progress_bar("Reproducing", None) as bar:
        reporter = Reporter(Reproduction, reproduction_layout, bar, as_json=as_json)
        for result in reproduce(
            name,
            only=only,
            full=full,
            seed=seed,
            data=data,
            download=download,
            on_progress=bar.reach,
        ):
            reporter.report(result)
            if isinstance(result, Reproduction):
                tables.append(result)
    if plot and not tables:
        raise OutputError(str(plot), "was not drawn, since no experiment ran")
    if plot:
        save_reproductions(tables, plot)
    return EXIT_BAD_INPUT if reporter.has_errors else EXIT_DONE
