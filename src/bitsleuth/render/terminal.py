"""Blocks as terminal text. Everything printed passes through `printable`."""

import shutil
from bisect import bisect_right
from collections.abc import Iterable, Iterator

import click

from bitsleuth.render.document import Block, Fields, Heading, Strip, Table

_INDENT = "  "
_MAX_STRIP_WIDTH = 120


def printable(text: str) -> str:
    """Spell out control and direction characters, so that data cannot drive a terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def _heading(block: Heading) -> Iterator[str]:
    answer = click.style(printable(block.answer), fg=block.swatch.rgb, bold=True)
    aside = click.style(f" ({block.aside})", dim=True) if block.aside else ""
    yield f"{click.style(printable(block.subject), bold=True)}: {answer}{aside}"


def _fields(block: Fields) -> Iterator[str]:
    width = max((len(name) for name, _ in block.rows), default=0)
    for name, values in block.rows:
        for index, value in enumerate(values):
            title = click.style(("" if index else name).ljust(width), dim=True)
            yield f"{_INDENT}{title}  {printable(value)}"


def _table(block: Table) -> Iterator[str]:
    rows = [[printable(cell) for cell in row] for row in (block.header, *block.rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for number, row in enumerate(rows):
        cells = (
            cell.rjust(width) if column < block.n_numeric else cell.ljust(width)
            for column, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        yield _INDENT + click.style("  ".join(cells).rstrip(), dim=not number)


def _strip(block: Strip) -> Iterator[str]:
    width = max(min(shutil.get_terminal_size().columns, _MAX_STRIP_WIDTH) - 2 * len(_INDENT), 10)
    ends = [end for end, _ in block.spans]
    cells = {
        category: click.style(swatch.symbol, fg=(0, 0, 0), bg=swatch.rgb)
        for category, swatch in block.swatches.items()
    }
    middles = ((2 * cell + 1) * ends[-1] // (2 * width) for cell in range(width))
    yield _INDENT + "".join(cells[block.spans[bisect_right(ends, at)][1]] for at in middles)
    yield _INDENT + "  ".join(f"{cell} {category}" for category, cell in cells.items())


def to_lines(blocks: Iterable[Block]) -> Iterator[str]:
    """Yield styled lines; `click.echo` drops the styles when not on a terminal."""
    for block in blocks:
        match block:
            case Heading():
                yield from _heading(block)
            case Fields():
                yield from _fields(block)
            case Table():
                yield from _table(block)
            case Strip():
                yield from _strip(block)
