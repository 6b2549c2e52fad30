"""Blocks as HTML with no script. Every piece of text passes through `escape`."""

import base64
import hashlib
import html
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Self

from bitsleuth import __version__
from bitsleuth.core.output import atomic_output
from bitsleuth.core.results import Result
from bitsleuth.render.document import (
    MASK,
    Block,
    Chart,
    Fields,
    Heading,
    Picture,
    Strip,
    Swatch,
    Table,
    Verbatim,
)
from bitsleuth.render.terminal import printable

Part = Block | Chart | Picture

_ERROR_SWATCH = Swatch((150, 150, 150), "?")
_STRIP_UNITS = 1000


def escape(text: str) -> str:
    """Return `text` for an element or a quoted attribute, with unprintables spelled out."""
    return html.escape(printable(text))


@cache
def stylesheet() -> str:
    """Return the CSS that fragments need. Its rules reach only inside the class `report`."""
    return Path(__file__).with_name("report.css").read_text(encoding="utf-8")


def _colour(swatch: Swatch) -> str:
    return "#{:02x}{:02x}{:02x}".format(*swatch.rgb)


def _dot(swatch: Swatch) -> str:
    # A colour in a style attribute would need a looser content security policy.
    circle = f'<circle cx="1" cy="1" r="1" fill="{_colour(swatch)}"/>'
    return f'<svg class="dot" viewBox="0 0 2 2" aria-hidden="true">{circle}</svg>'


def _heading(block: Heading) -> Iterator[str]:
    yield f'<header><h2><bdi class="subject">{escape(block.subject)}</bdi>'
    yield f'<span class="answer">{_dot(block.swatch)}<bdi>{escape(block.answer)}</bdi></span></h2>'
    if block.aside:
        yield f'<span class="aside">{escape(block.aside)}</span>'
    yield "</header>"


def _fields(block: Fields) -> Iterator[str]:
    yield "<dl>"
    for name, values in block.rows:
        if values:
            yield f"<dt>{escape(name)}</dt>"
        for value in values:
            kind = ' class="verbatim"' if isinstance(value, Verbatim) else ""
            yield f"<dd{' class=masked' if value == MASK else kind}>{escape(value)}</dd>"
    yield "</dl>"


def _table(block: Table) -> Iterator[str]:
    def row(tag: str, cells: Iterable[str]) -> str:
        inner = "".join(
            f"<{tag}{' class=number' * (column < block.n_numeric)}>{escape(cell)}</{tag}>"
            for column, cell in enumerate(cells)
        )
        return f"<tr>{inner}</tr>"

    yield f'<div class="table"><table><thead>{row("th", block.header)}</thead><tbody>'
    yield from (row("td", cells) for cells in block.rows)
    yield "</tbody></table></div>"


def _strip(block: Strip) -> Iterator[str]:
    yield (
        f'<figure class="strip"><svg viewBox="0 0 {_STRIP_UNITS} 1" preserveAspectRatio="none" '
        f'role="img" aria-label="{escape(block.title)}">'
    )
    start, scale = 0, _STRIP_UNITS / max(block.spans[-1][0] if block.spans else 0, 1)
    for end, category in block.spans:
        yield (
            f'<rect x="{start * scale:.3f}" width="{(end - start) * scale:.3f}" height="1" '
            f'fill="{_colour(block.swatches[category])}">'
            f"<title>{escape(category)}: {start:,} to {end:,}</title></rect>"
        )
        start = end
    yield "</svg><figcaption>"
    yield from (f"<span>{_dot(each)}{escape(name)}</span>" for name, each in block.swatches.items())
    yield "</figcaption></figure>"


def _picture(block: Picture) -> Iterator[str]:
    # As an image, an SVG can neither run nor load anything, nor style the page.
    source = f"data:image/svg+xml;base64,{base64.b64encode(block.svg).decode()}"
    yield f'<figure class="plot"><img alt="{escape(block.title)}" src="{source}"></figure>'


def _markup(part: Part) -> Iterator[str]:
    match part:
        case Heading():
            return _heading(part)
        case Fields():
            return _fields(part)
        case Table():
            return _table(part)
        case Strip():
            return _strip(part)
        case Picture():
            return _picture(part)
    from bitsleuth.render.plots import chart_picture

    return _picture(chart_picture(part))


def fragment(parts: Iterable[Part], error: str | None = None) -> str:
    """Return HTML for an element of class `report`. Each heading starts a section.

    It needs `stylesheet()`, and a content security policy that allows `img-src data:`.
    """
    sections: list[list[str]] = []
    for part in parts:
        if isinstance(part, Heading) or not sections:
            sections.append([])
        sections[-1].append("".join(_markup(part)))
    if error:
        sections = sections or [[]]
        sections[0].insert(1, f'<p class="error">{escape(error)}</p>')
    return "".join(f"<section>{''.join(section)}</section>\n" for section in sections)


class Page:
    """One self-contained file that shows the results of `command`."""

    def __init__(self, command: str) -> None:
        self._title = escape(f"bitsleuth {command}")
        self._fragments: list[str] = []

    def add(self, result: Result, parts: Iterable[Part]) -> Self:
        """Show a result's layout, which is empty for a bare error, and its error."""
        shown = list(parts) or [Heading(result.location, "not examined", _ERROR_SWATCH)]
        self._fragments.append(fragment(shown, result.error))
        return self

    def to_html(self) -> str:
        """Return the whole page. Its policy lets it run nothing and load nothing."""
        digest = base64.b64encode(hashlib.sha256(stylesheet().encode()).digest()).decode()
        policy = (
            f"default-src 'none'; img-src data:; style-src 'sha256-{digest}'; "
            "base-uri 'none'; form-action 'none'"
        )
        return (
            '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">\n'
            f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
            '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
            f"<title>{self._title}</title>\n<style>{stylesheet()}</style></head>\n"
            f'<body class="report"><main><h1>{self._title}</h1>\n{"".join(self._fragments)}'
            f"<footer>bitsleuth {__version__}</footer></main></body></html>\n"
        )

    def save(self, path: Path) -> None:
        """Write the page whole or not at all, for its owner alone to read."""
        with atomic_output(path) as stream:
            stream.write(self.to_html().encode())
