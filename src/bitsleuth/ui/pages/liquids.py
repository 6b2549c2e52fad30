"""The paper's Create, Train and Test. Each step hands the next the file that `liquid` would."""

from pathlib import Path

from bitsleuth.core import units
from bitsleuth.core.errors import UsageError
from bitsleuth.core.limits import MAX_NEAR_BYTES
from bitsleuth.render.document import Table
from bitsleuth.render.liquid import creation_layout, training_layout, trial_layout
from bitsleuth.scan import Scanner
from bitsleuth.scan.liquid import Liquids, Trial, parse_items
from bitsleuth.scan.liquid.liquids import MAX_LIQUIDS
from bitsleuth.scan.liquid.steps import (
    pattern_items,
    pattern_numbers,
    save_new_liquids,
    save_trained_set,
)
from bitsleuth.ui.form import Form
from bitsleuth.ui.pages.ballots import ballots_of, ballots_table, raster_picture
from bitsleuth.ui.reply import Reply

MAX_LISTED_SIGNATURES = 2000
MAX_LISTED_BALLOTS = 2000

_LIQUIDS_FILE, _SET_FILE = "liquids.npz", "trained-set.npz"
_DEFAULT_LIQUIDS = 15


def _first(n_shown: int, n_all: int) -> str:
    return f" These are the first {n_shown:,} of {n_all:,}." * (n_all > n_shown)


def create(form: Form, reply: Reply) -> None:
    """Draw the fixed weights."""
    count, seed = form.whole("count", 1, MAX_LIQUIDS) or _DEFAULT_LIQUIDS, form.whole("seed") or 0
    reply.show(creation_layout(save_new_liquids(Path(_LIQUIDS_FILE), count, seed)))
    reply.offer("liquids", _LIQUIDS_FILE, Path(_LIQUIDS_FILE).read_bytes(), "liquids")


def train(form: Form, reply: Reply) -> None:
    """Train a readout for each signature, and list their numbers."""
    paths = form.paths("signatures", "type some, or drop a list or a ClamAV .ndb file")
    near = form.whole("near", 0, MAX_NEAR_BYTES)
    liquids = next(map(Liquids.load, form.paths("liquids")), None)
    reply.progress("Training the readouts")
    scanner = Scanner.from_file(paths, near, "liquid", liquids=liquids)
    reply.show(training_layout(save_trained_set(scanner, units.listed(paths), Path(_SET_FILE))))
    declined = set(scanner.declined)
    rows = [
        (
            str(index + 1),
            f"{len(each.literal):,}" if each.literal else "-",
            each.name,
            "declined" if index in declined else "trained",
        )
        for index, each in enumerate(scanner.signatures[:MAX_LISTED_SIGNATURES])
    ]
    note = "A test stream is made of these numbers." + _first(len(rows), len(scanner.signatures))
    table = Table(("number", "bytes", "name", "readout"), rows, n_numeric=2)
    reply.show([table], "Signatures", note, is_long=True)
    reply.offer("trained set", _SET_FILE, Path(_SET_FILE).read_bytes(), "trained set")


def test(form: Form, reply: Reply) -> None:
    """Pass one composed stream through every liquid."""
    path = form.paths("trained set", "train one in the step above, or drop a saved one")[0]
    items = parse_items(text) if (text := form.text("stream")) else None
    reply.progress("Opening the set")
    scanner = Scanner.from_file(path, engine="liquid")
    engine = scanner.liquid_engine
    assert engine
    numbers, items = pattern_numbers(scanner), items and pattern_items(scanner, items)
    n_liquids, n_done = len(engine.liquids), 0
    liquid = (form.whole("raster liquid", 1, n_liquids) or 1) - 1
    start = form.whole("raster start") or 0

    def on_progress(n_more: int) -> None:
        nonlocal n_done
        n_done += n_more
        reply.progress("Testing", f"{n_done} of {n_liquids} liquids", n_done / n_liquids)

    on_progress(0)
    trial = Trial(engine, items, form.whole("changed"), form.whole("seed") or 0, on_progress)
    if start >= len(trial.stream.data):
        raise UsageError(
            "raster start", f"must be below {len(trial.stream.data):,}, the stream's end"
        )
    result = trial.result(path)
    *summary, errors = trial_layout(result)
    reply.show(summary)
    reply.progress("Drawing")
    ballots = ballots_of(trial)
    reply.show(
        [raster_picture(trial, ballots, numbers, liquid, start)],
        "Spike raster and votes",
        "A shaded band is a planted copy. Readouts vote at its last byte, and a majority decides.",
    )
    note = "Every planted copy, and every other place that got a vote. Errors come first."
    reply.show(
        [ballots_table(ballots[:MAX_LISTED_BALLOTS], numbers, scanner.names)],
        "Each liquid's vote",
        note + _first(MAX_LISTED_BALLOTS, len(ballots)),
        is_long=True,
    )
    reply.show([errors], "Misses and false alarms")
    reply.offer("test stream", "stream.bin", trial.stream.data)
    reply.offer_json("liquid-test", result)
