"""Layers, verdict, evidence and region map."""

import io
import re
from collections.abc import Iterator
from dataclasses import replace

from bitsleuth.core import units
from bitsleuth.core.limits import MAX_INPUT_BYTES
from bitsleuth.identify import Identification, identify, map_regions
from bitsleuth.readers.files import Source
from bitsleuth.render.document import Block, Fields, Strip, Table, Verbatim
from bitsleuth.render.identify import layout
from bitsleuth.ui.form import Form, given
from bitsleuth.ui.pages import STATIC
from bitsleuth.ui.reply import Reply

MAX_LISTED_REGIONS = 2000

_WARMING_EXAMPLES = ("layered.txt", "firmware.img", "cryptogram.txt")
_DUMP_BYTES, _DUMP_WIDTH = 256, 16
_MANY_REGIONS = 16


def warm_up() -> None:
    """Load the models and the compiled solvers before anyone waits for them."""
    for name in _WARMING_EXAMPLES:
        data = (STATIC / "examples" / name).read_bytes()
        identify(data)
        map_regions(io.BytesIO(data))


def _dump(data: bytes) -> Iterator[str]:
    for start in range(0, min(len(data), _DUMP_BYTES), _DUMP_WIDTH):
        row = data[start : start + _DUMP_WIDTH]
        letters = "".join(chr(byte) if 32 <= byte < 127 else "." for byte in row)
        yield Verbatim(f"{start:04x}  {row.hex(' '):{3 * _DUMP_WIDTH}} {letters}")


def _show_verdict(result: Identification, reply: Reply) -> None:
    """Show the verdict, and then what was recovered, at more length than the layout's preview."""
    details = dict(result.details)
    text, _ = details.pop("plaintext", None), details.pop("plaintext_hex", None)
    reply.show(layout(replace(result, details=details)), error=result.error)
    note = units.count(len(result.content), "byte")
    if text is not None:
        lines = [
            Verbatim(line.expandtabs()) for line in re.split(r"\r?\n", text.removesuffix("\n"))
        ]
        note += ", of which this is the start" * ("plaintext_truncated" in details)
        reply.show([Fields([("", lines)])], "Recovered text", note, is_long=True)
    elif result.is_recovered:
        note += ", of which this is the start" * (len(result.content) > _DUMP_BYTES)
        reply.show([Fields([("", list(_dump(result.content)))])], "Recovered bytes", note)
    if result.is_recovered:
        reply.offer("recovered bytes", "recovered.bin", result.content)


def _show_map(mapped: Identification, reply: Reply) -> None:
    blocks: dict[type, Block] = {type(block): block for block in layout(mapped)}
    table = blocks.get(Table)
    if not isinstance(table, Table):
        return
    note = "The input as it was given, with no layer peeled."
    if len(table.rows) > MAX_LISTED_REGIONS:
        note += (
            f" The first {MAX_LISTED_REGIONS:,} of {len(table.rows):,} regions; the JSON has all."
        )
    parts = [blocks[Strip], replace(table, rows=table.rows[:MAX_LISTED_REGIONS])]
    is_long = len(table.rows) > _MANY_REGIONS
    reply.show(parts, "Region map", note, error=mapped.error, is_long=is_long)


def examine(form: Form, reply: Reply) -> None:
    """Identify the bytes, and then map them."""
    source = Source(form.paths("bytes", "paste some text, or drop a file")[0])
    options = given(false_alarms=form.number("false alarms", 1e-9, 0.02))
    reply.progress("Identifying")
    # One byte more than the limit shows whether the input goes on.
    result = identify(source.read(MAX_INPUT_BYTES + 1), name=source.name, **options)
    _show_verdict(result, reply)
    with source.open() as stream:
        n_bytes = stream.seek(0, io.SEEK_END)
        stream.seek(0)

        def on_progress(_: int) -> None:
            reply.progress("Mapping", units.size(stream.tell()), stream.tell() / max(n_bytes, 1))

        mapped = map_regions(stream, name=source.name, on_progress=on_progress, **options)
    _show_map(mapped, reply)
    reply.offer_json("identify", result, mapped)
