"""Reading files of signatures."""

import gzip
import io
import os
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice

from bitsleuth.core import units
from bitsleuth.core.errors import InputError, LimitError
from bitsleuth.core.limits import MIB
from bitsleuth.formats.text import text_encoding
from bitsleuth.readers.files import Source, find_sources
from bitsleuth.scan.lists import COLON_HEX, parse_entry
from bitsleuth.scan.ndb import parse_ndb
from bitsleuth.scan.sheets import HEAD_LINES, Sheet, unquoted
from bitsleuth.scan.signature import LeftOut, Signature

__all__ = ["LeftOut", "Signature", "SignatureSet", "parse_line", "read_signatures"]

MAX_FILE_BYTES = 512 * MIB
MAX_LINE_CHARACTERS = 4 * MIB

_EMPTY_CELLS = ",;\t "
_GZIP_MAGIC = b"\x1f\x8b"
# A line of a list has two colons only inside quotes or a comment.
_NDB = re.compile(r"""(?:(?!\s#)[^:])*+:[^:"'#]*+:[^"'#]*+$""")
_OTHER_FORMATS = {
    "a packed ClamAV database, which sigtool --unpack opens": r"ClamAV-VDB:",
    "ClamAV logical signatures (.ldb)": r"[^;]*;[^;]*\b(Engine|Target):\d[^;]*;",
    "ClamAV hashes (.hdb, .hsb or .mdb)": r"(\d+:[0-9a-fA-F]{32,64}|[0-9a-fA-F]{32,64}:(\d+|\*)):"
    r"[^:]+(:\d+)?$",
    "YARA rules": r"""/\*|(import|include)\s+"[\w./-]+"$|((private|global)\s+)*rule\s+\w+\s*"""
    r"(\{|(:[\w\s]*\{?)?$)",
}


@dataclass(frozen=True)
class SignatureSet:
    """The signatures to search for, in the order read, and those that cannot be."""

    signatures: list[Signature]
    left_out: list[LeftOut]


def read_signatures(
    paths: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
) -> SignatureSet:
    """Read ClamAV `.ndb` files and lists of named strings, plain or gzipped.

    Parameters
    ----------
    paths
        Files, or folders of them. The first signature in each shows its format.

    Raises
    ------
    InputError
        If a file is unreadable, of another format, or has no signature or a malformed one.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "mine.ndb")
    ...     _ = path.write_text("Tool:0:*:746f6f6c\\nPage:3:*:3c68746d6c\\n")
    ...     found = read_signatures([path])
    >>> found.signatures[0].literal, found.left_out
    (b'tool', [LeftOut(name='Page', reason='needs normalised HTML')])
    """
    found = SignatureSet([], [])
    names = [paths] if isinstance(paths, str | os.PathLike) else paths
    for source in find_sources([os.fspath(name) for name in names]):
        for entry in _entries(source):
            if isinstance(entry, Signature):
                found.signatures.append(entry)
            else:
                found.left_out.append(entry)
    return found


def parse_line(line: str) -> Signature:
    """Return the signature that one line of either format holds.

    Raises
    ------
    InputError
        If it is malformed, or is one that `read_signatures` leaves out.

    Examples
    --------
    >>> parse_line('greeting = "Hello" nocase').literal
    b'Hello'
    >>> parse_line("Dropper:1:EP+0:60e8{2-8}5d81").max_bytes
    12
    """
    line = line.strip()
    try:
        entry = _parser(line)(line)
    except ValueError as error:
        raise InputError(f"signature {line[:40]!r}", str(error)) from error
    if isinstance(entry, LeftOut):
        raise InputError(f"signature {entry.name!r}", entry.reason)
    return entry


def _parser(line: str) -> Callable[[str], Signature | LeftOut]:
    return parse_ndb if _NDB.match(line) and not COLON_HEX.search(line) else parse_entry


def _entries(source: Source) -> Iterator[Signature | LeftOut]:
    lines = _filled_lines(source)
    head = list(islice(lines, HEAD_LINES))
    sheet, parse, is_empty = Sheet.find([line for _, line in head]), None, True
    for at, (number, line) in enumerate(chain(head, lines)):
        try:
            if sheet:
                entry = sheet.title(line) if at < sheet.header_at else sheet.row(line)
            else:
                line = unquoted(line.strip().strip(_EMPTY_CELLS))
                entry = (parse := parse or _parser(line))(line)
        except ValueError as error:
            hint = "; a title needs # before it, or a header row under it" * (at == 0)
            cause = _other(line) or f"{error}{hint}"
            raise InputError(source.name, f"line {number}: {cause}") from error
        if entry:
            is_empty = False
            yield entry
    if is_empty:
        raise InputError(source.name, "holds no signatures")


def _filled_lines(source: Source) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(_lines(source), 1):
        if line.isspace():
            continue
        if len(line) > MAX_LINE_CHARACTERS + 1:
            raise LimitError(
                source.name, f"line {number} is over {units.size(MAX_LINE_CHARACTERS)}"
            )
        # Files joined end to end keep each one's byte order mark. A first tab may be a cell.
        line = line.rstrip().lstrip("\ufeff ")
        is_comment = line.lstrip().startswith(("#", "//", '"# ', '"// '))
        if not is_comment and line.lstrip(_EMPTY_CELLS + '"'):
            yield number, line


def _other(line: str) -> str | None:
    """Name the format of a line that did not parse, if it is of another."""
    for name, pattern in _OTHER_FORMATS.items():
        if re.match(pattern, line[:1024]):
            return f"this is {name}; only ClamAV .ndb files and lists of strings are read"
    if "\0" in line:
        return "this is not text, so not a file of signatures"
    return None


def _lines(source: Source) -> Iterable[str]:
    data = source.read(MAX_FILE_BYTES + 1)
    if data.startswith(_GZIP_MAGIC) and len(data) <= MAX_FILE_BYTES:
        try:
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_FILE_BYTES + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(source.name, "is a damaged or truncated gzip file") from error
    if len(data) > MAX_FILE_BYTES:
        raise LimitError(source.name, f"holds over {units.size(MAX_FILE_BYTES)}; split it")
    return io.TextIOWrapper(io.BytesIO(data), text_encoding(data), "replace")
