"""The layout of an `identify` result."""

from collections.abc import Iterator
from typing import Any

from bitsleuth.core import units
from bitsleuth.identify.result import Identification
from bitsleuth.render.document import MASK, Block, Fields, Heading, Strip, Swatch, Table, Verbatim

# Okabe and Ito's palette, which colour-blind readers can tell apart, with greys added.
FAMILY_SWATCHES = {
    "plain": Swatch((0, 158, 115), "t"),
    "file": Swatch((86, 180, 233), "f"),
    "container": Swatch((0, 114, 178), "c"),
    "compressed": Swatch((230, 159, 0), "z"),
    "ecb": Swatch((213, 94, 0), "e"),
    "xor": Swatch((204, 121, 167), "x"),
    "weak-stream": Swatch((200, 190, 40), "w"),
    "classical": Swatch((150, 110, 70), "l"),
    "rotor": Swatch((170, 150, 110), "o"),
    "random": Swatch((130, 110, 210), "r"),
    "too-short": Swatch((150, 150, 150), "."),
    "unknown": Swatch((150, 150, 150), "?"),
}
_FILL_SWATCH = Swatch((215, 215, 215), "_")
_PREVIEW_LINES = 8
_PREVIEW_CHARACTERS = 400
_SAID_BY_PREVIEW = ("plaintext_bytes", "plaintext_truncated")


def _preview(details: dict[str, Any], name: str) -> list[str]:
    text: str = details[name]
    start = text[:_PREVIEW_CHARACTERS].replace("\r\n", "\n").removesuffix("\n")
    lines: list[str] = [Verbatim(line) for line in start.split("\n")]
    is_cut = len(text) > _PREVIEW_CHARACTERS or len(lines) > _PREVIEW_LINES
    if not is_cut and not details.get("plaintext_truncated"):
        return lines
    return [
        *lines[:_PREVIEW_LINES],
        f"[the start of {units.count(details['plaintext_bytes'], 'byte')}]",
    ]


def rows(result: Identification) -> Iterator[tuple[str, list[str]]]:
    """Yield the named values that stand under the answer."""
    if result.layers:
        yield "layers", [" > ".join(result.layers)]
    if rivals := result.candidates[1:]:
        yield "or", [", ".join(f"{each['label']} {each['probability']:.1%}" for each in rivals)]
    for name, value in result.details.items():
        if value == MASK:
            yield name.replace("_", " "), [MASK]
        elif name in ("plaintext", "plaintext_hex"):
            yield name.replace("_", " "), _preview(result.details, name)
        elif name not in _SAID_BY_PREVIEW:
            items = value if isinstance(value, list) else [value]
            text = ", ".join(map(str, items))
            yield name.replace("_", " "), [Verbatim(text) if name.startswith("key") else text]
    yield "evidence", result.evidence
    if result.extracted_to:
        yield "written to", [result.extracted_to]


def region_strip(result: Identification) -> Strip:
    """Return the regions as spans by family, with unused space set apart."""
    spans: list[tuple[int, str]] = [
        (r.end, "fill" if r.label == "fill" else r.family) for r in result.regions or []
    ]
    swatches = {category: FAMILY_SWATCHES.get(category, _FILL_SWATCH) for _, category in spans}
    return Strip(result.location, spans, swatches)


def layout(result: Identification) -> Iterator[Block]:
    """Yield the blocks that show `result`."""
    answer = result.family if result.label == result.family else f"{result.family}, {result.label}"
    aside = f"confidence {result.confidence:.1%}" if 0 < result.confidence < 0.9995 else ""
    yield Heading(result.location, answer, FAMILY_SWATCHES[result.family], aside)
    yield Fields(list(rows(result)))
    if result.regions:
        cells = [
            (f"{r.start:,}", f"{r.end:,}", units.size(r.end - r.start), r.family, r.label)
            for r in result.regions
        ]
        yield Table(("start", "end", "size", "family", "label"), cells, n_numeric=3)
        yield region_strip(result)
