"""The titles, and the header, that a spreadsheet saves above one column of hex or bits."""

import codecs
import io
import re
import string
from collections.abc import Callable

from bitsleuth.formats.text import text_encoding

_MAX_LINES = 8
# A line of data with a few stray characters is an error, and no title.
_MAX_DIGIT_SHARE = 0.8
_AROUND_CELLS = string.whitespace + ',;"'


def without_titles(head: bytes, bare: Callable[[str], str]) -> tuple[bytes, list[str]]:
    """Return the start of a file with its titles blanked, and those titles.

    `bare` gives a line without the separators and prefixes that digits may have.
    """
    encoding = text_encoding(head)
    try:
        # The head may end inside a character.
        lines = list(io.StringIO(codecs.getincrementaldecoder(encoding)().decode(head), newline=""))
    except UnicodeError:
        return head, []
    shares = {
        at: sum(map(own.count, string.hexdigits)) / len(own)
        for at, line in enumerate(lines)
        if (own := bare(line))
    }
    end = 1 + max((at for at, share in shares.items() if share < 1), default=-1)
    above = [at for at in shares if at < end]
    titles = [lines[at].strip(_AROUND_CELLS) for at in above]
    if (
        not 0 < end <= _MAX_LINES
        or len(above) == len(shares)
        or any(shares[at] > _MAX_DIGIT_SHARE for at in above)
        # Under a header of several columns, which of them is meant?
        or re.search("[,;\t]", titles[-1])
    ):
        return head, []
    if encoding == "utf-16":
        encoding += "-le" if head.startswith(codecs.BOM_UTF16_LE) else "-be"
    old, new = (
        own.encode(encoding.removesuffix("-sig")) for own in ("".join(lines[:end]), "\n" * end)
    )
    return head.replace(old, new, 1), titles
