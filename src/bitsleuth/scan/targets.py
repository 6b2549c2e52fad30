"""The file types that a signature can be limited to, told apart as ClamAV tells them.

ClamAV goes by magic numbers alone, so a damaged header hides nothing. That is why the stricter
checks of `formats.filetypes` are not used here.
"""

import re
from typing import NamedTuple

ANY = 0
HEAD_BYTES = 1028

_MAIL_STARTS = (
    rb">?From |From: |Date: |Delivered-To: |Delivery-date: |Envelope-to: |For: |Subject: |To: "
    rb"|Hi\. This is the qmail-send|Message-I[Dd]: |Received(-SPF)?: |Return-[Pp]ath: "
    rb"|X-(Apparently-To|Envelope-From|Original-To|Real-To|Sieve|UIDL): |X-EVS|X-Symantec-"
    rb"|v:\r?\nReceived: "
)
_MAIL_HEADERS = (
    rb"\n[Ff]rom: .*\n[Mm][Ii][Mm][Ee]-[Vv]ersion: "
    rb"|\n([Ff]rom|[Mm][Ii][Mm][Ee]-[Vv]ersion|[Mm]essage-[Ii]d|[Rr]eceived): "
    rb".*\n[Cc]ontent-[Tt]ype: |Delivered-To:.{,256}Received:"
)


class Target(NamedTuple):
    """A file type, and what the first `head_bytes` of such a file match."""

    name: str
    magic: re.Pattern[bytes]
    head_bytes: int
    is_executable: bool = False


def _magic(pattern: bytes) -> re.Pattern[bytes]:
    return re.compile(pattern, re.DOTALL)


TARGETS = {
    1: Target("PE", _magic(rb"MZ"), 2, True),
    2: Target("OLE2", _magic(rb"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"), 8),
    4: Target("mail", _magic(rb"%b|.*?(%b)" % (_MAIL_STARTS, _MAIL_HEADERS)), HEAD_BYTES),
    5: Target(
        "graphics", _magic(rb"BM|GIF|\x89PNG|\xff\xd8\xff|II\*\0|MM|\0\0\0\x0cjP  \r\n\x87\n"), 12
    ),
    6: Target("ELF", _magic(rb"\x7fELF"), 4, True),
    9: Target(
        "Mach-O",
        _magic(rb"[\xce\xcf]\xfa\xed\xfe|\xfe\xed\xfa[\xce\xcf]|\xca\xfe\xba\xbe\0\0\0[\0-\x1f]"),
        8,
        True,
    ),
    10: Target("PDF", _magic(rb"%PDF-|.*?%(PDF|pdf)-.\."), HEAD_BYTES),
    11: Target("Flash", _magic(rb"[FCZ]WS"), 3),
    # ClamAV stops at version 0x3f, which is Java 19; later classes are classes too.
    12: Target("Java", _magic(rb"\xca\xfe\xba\xbe\0\0\0[\x20-\xff]"), 8),
}
