"""`bitsleuth ui`."""

from contextlib import suppress
from importlib.util import find_spec

import click

from bitsleuth.cli import EXIT_DONE
from bitsleuth.cli.options import ByteSize, jobs_option, json_option
from bitsleuth.core.errors import UsageError
from bitsleuth.core.limits import KIB, MIB
from bitsleuth.core.results import Result
from bitsleuth.render.console import print_output

DEFAULT_UPLOAD_BYTES = 2048 * MIB


@click.command("ui")
@click.option(
    "--port", type=click.IntRange(1024, 65535), help="On 127.0.0.1.  [default: any that is free]"
)
@click.option("--open", "open_browser", is_flag=True, help="Open the link in your browser.")
@click.option(
    "--max-upload",
    type=ByteSize(KIB, 1 << 40),
    default=DEFAULT_UPLOAD_BYTES,
    help="Most that one job's files may hold.  [default: 2G]",
)
@jobs_option
@json_option
def command(port: int | None, open_browser: bool, max_upload: int, as_json: bool) -> int:
    """Serve a workbench for your browser, on this machine alone, until Ctrl-C."""
    if not (find_spec("starlette") and find_spec("uvicorn")):
        raise UsageError("ui", "needs its extra; in bitsleuth's folder, run: pip install '.[ui]'")
    import json

    from bitsleuth.core.parallel import n_cores
    from bitsleuth.ui.server import serve

    def announce(url: str) -> None:
        text = f"The workbench is at {url}\nThe link is its only key. Ctrl-C stops it."
        print_output(json.dumps(Result(input="ui").to_dict() | {"url": url}) if as_json else text)

    with suppress(KeyboardInterrupt):
        serve(port or 0, max_upload, announce, jobs=n_cores(), open_browser=open_browser)
    return EXIT_DONE
