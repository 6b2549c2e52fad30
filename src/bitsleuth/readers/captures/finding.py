"""Telling a capture, plain or compressed, from any other input."""

import io
from contextlib import suppress
from typing import IO, cast

from bitsleuth.core.errors import InputError
from bitsleuth.core.limits import MIB
from bitsleuth.readers.captures.magic import HEAD_BYTES, MAGICS, is_capture
from bitsleuth.readers.content import Content, is_packed

# bzip2 gives nothing until it has a whole block, of up to 900 kB.
_PACKED_HEAD_BYTES = MIB
_BEGINNINGS = {magic[:size] for magic in MAGICS for size in range(1, 5)}


def find_capture(
    head: bytes, stream: io.BufferedReader, name: str
) -> tuple[IO[bytes] | None, bytes]:
    """Return the capture that `head` began, or None, and all that has been read from `stream`.

    It waits for more than `head` only if that may be the start of a capture.
    """
    if head[:4] in _BEGINNINGS:
        head += stream.read(max(HEAD_BYTES - len(head), 0))
    if is_capture(head) and stream.seekable():
        stream.seek(-len(head), io.SEEK_CUR)
        return stream, head
    magic = head
    while is_packed(head):
        with suppress(InputError):
            magic = Content(io.BytesIO(head), name).unpacked().magic
            break
        if len(head) >= _PACKED_HEAD_BYTES or not (more := stream.read(len(head))):
            break
        head += more
    if not is_capture(magic):
        return None, head
    return cast(IO[bytes], Content(stream, name, not stream.seekable(), head).unpacked()), head
