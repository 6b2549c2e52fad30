"""Auditing a built-in target or an uploaded sample. No function or command can be named."""

from collections.abc import Iterable
from typing import Any

from bitsleuth.audit import Audit, audit_compare, audit_oracle, audit_stream
from bitsleuth.audit.result import GAMES
from bitsleuth.audit.targets import TARGETS
from bitsleuth.ciphers.reduced import REDUCED_CIPHERS
from bitsleuth.core import units
from bitsleuth.core.errors import UsageError
from bitsleuth.core.limits import MAX_RECORD_BYTES
from bitsleuth.readers.bitstreams import FORMATS
from bitsleuth.render.audit import charts, layout
from bitsleuth.ui.form import Form, given
from bitsleuth.ui.pages import diagrams
from bitsleuth.ui.reply import Reply


def _terms(form: Form, reply: Reply) -> dict[str, Any]:
    reply.progress("Auditing")
    return given(
        alpha=form.number("alpha", 1e-12, 0.2),
        seed=form.whole("seed"),
        on_progress=lambda n_bytes: reply.progress("Auditing", f"{units.size(n_bytes)} examined"),
    )


def _show(result: Audit, images: Iterable[diagrams.Image], reply: Reply) -> None:
    reply.show(layout(result))
    reply.offer_json("audit", result)
    if not result.curve:
        return
    reply.progress("Drawing")
    note = "A learner that crosses the dotted line has proof of a leak."
    reply.show(reversed(list(charts(result))), "Evidence curve and bias map", note)
    reply.progress("Finding persistence")
    note = (
        "One image of bits from each side, under the paper's radial filtration. Any two differ by "
        "chance, so they only illustrate: the verdict rests on the evidence above."
    )
    pictures = [diagrams.diagram_picture(reply.named(name), bits) for name, bits in images]
    reply.show(pictures, "Persistence diagrams", note)


def targets(form: Form, reply: Reply) -> None:
    """List the built-in targets, each with the one setting that it takes."""
    settings = {name: "dimension" for name in TARGETS if name.startswith("gsw")}
    settings |= dict.fromkeys(REDUCED_CIPHERS, "rounds")
    listed = [
        {"name": name, "summary": summary, "setting": settings.get(name)}
        for name, summary in TARGETS.items()
    ]
    reply.send("targets", targets=listed)


def target(form: Form, reply: Reply) -> None:
    """Play a game against a built-in cipher or generator."""
    if not (name := form.text("target")):
        raise UsageError("target", "nothing was given; choose one")
    rounds, dimension = form.whole("rounds", 1), form.whole("dimension", 1)
    seconds = given(max_seconds=form.number("seconds", 0.1, 86_400))
    game = form.choice("game", GAMES)
    result = audit_oracle(
        target=name, game=game, rounds=rounds, dimension=dimension, **seconds, **_terms(form, reply)
    )
    _show(result, diagrams.of_target(name, rounds, dimension, result.game, result.seed), reply)


def sample(form: Form, reply: Reply) -> None:
    """Test one file against true randomness, or two sets against each other."""
    first = form.paths("sample", "drop a file of output or ciphertexts")[0]
    record_bytes = form.whole("record bytes", 1, MAX_RECORD_BYTES)
    spelling = form.choice("format", FORMATS) or "auto"
    options = {"record_bytes": record_bytes, "format": spelling, **_terms(form, reply)}
    if second := form.paths("second sample"):
        result = audit_compare(first, second[0], **options)
        images = diagrams.of_sets([first, second[0]], record_bytes, spelling)
    else:
        result = audit_stream(first, **options)
        images = diagrams.of_stream(first, spelling, result.seed)
    _show(result, images, reply)
