"""Reading from a pipe without waiting for more than it has."""

import io
import os
import select
import time
from contextlib import suppress

_LULL_SECONDS = 0.01
# A steady trickle has no lull.
_GATHERING_SECONDS = 0.05


def is_ready(stream: io.BufferedReader) -> bool:
    """Say whether more bytes, or the end, arrive within a moment."""
    try:
        return bool(select.select([stream], [], [], _LULL_SECONDS)[0])
    except (OSError, ValueError):  # It is in memory, or the system can watch only sockets.
        return stream.seekable()


def read_ready(
    stream: io.BufferedReader, max_bytes: int, seconds: float = _GATHERING_SECONDS
) -> bytes:
    """Wait for some bytes, and return all that follow at once. No bytes mean the end."""
    # Some parents leave a pipe non-blocking, and a pause in it would then pass for the end.
    with suppress(OSError, ValueError, AttributeError):
        os.set_blocking(stream.fileno(), True)
    pieces = [stream.read1(max_bytes)]
    size, deadline = len(pieces[0]), time.monotonic() + seconds
    while pieces[-1] and size < max_bytes and time.monotonic() < deadline and is_ready(stream):
        pieces.append(stream.read1(max_bytes - size))
        size += len(pieces[-1])
    return b"".join(pieces)
