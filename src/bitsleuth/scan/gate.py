"""The paper's hardware model: a delay line that is cut before a signature can leave it."""

import io
from collections.abc import Callable

from bitsleuth.core import units
from bitsleuth.core.errors import UsageError
from bitsleuth.core.limits import MAX_GATE_DELAY_BYTES
from bitsleuth.readers.pipes import is_ready, read_ready
from bitsleuth.scan.matches import Matches
from bitsleuth.scan.scanner import Scanner


def delay_bytes(scanner: Scanner) -> int:
    """Return how many bytes must be held back so that no byte of a match is ever released.

    Raises
    ------
    UsageError
        Naming the signatures for which no delay is enough.
    """
    delay, endless = 0, []
    for each in scanner.signatures:
        length, wait = each.max_bytes, each.wait_bytes
        if length is None or wait is None or length + wait > MAX_GATE_DELAY_BYTES:
            endless.append(each.name)
        else:
            # What depends on the end is known only after the last byte, not with it.
            delay = max(delay, length + wait - (each.literal is not None))
    if endless:
        raise UsageError(
            f"signature {units.listed(endless)}",
            f"has no bounded length or place within {units.size(MAX_GATE_DELAY_BYTES)}, so a gate "
            "cannot hold it back; bound its gaps and offset, or remove it",
        )
    return delay


def gate(
    scanner: Scanner, source: io.BufferedReader, write: Callable[[bytearray], object]
) -> tuple[Matches, int]:
    """Pass `source` to `write`, and stop before the first byte of the first match.

    Returns the matches that stopped it, if any, and how many bytes were released.

    Examples
    --------
    >>> passed, source = bytearray(), io.BufferedReader(io.BytesIO(b"hay, a needle, hay"))
    >>> matches, size = gate(Scanner.from_patterns([b"needle"]), source, passed.extend)
    >>> bytes(passed), matches[0].start
    (b'hay, a ', 7)
    """
    delay, stream = delay_bytes(scanner), scanner.stream()
    held, found, released = bytearray(), Matches.joined([]), 0
    while True:
        piece = read_ready(source, scanner.batch_bytes)
        held += piece
        # A flood of matches need not all be gathered: those that start first decide.
        for matches in stream.parts(piece, is_last=not piece):
            found = _earliest(Matches.joined([found, matches]))
            if matches and matches[-1].end > found[0].start + delay + 1:
                break
        clear = released + len(held) - (delay if piece else 0)
        limit = min(clear, found[0].start) if found else clear
        if limit > released:
            write(held[: limit - released])
            del held[: limit - released]
            released = limit
        # A longer signature that began earlier may still be completed by bytes that are waiting.
        if not piece or (found and (released == found[0].start or not is_ready(source))):
            return found, released


def _earliest(matches: Matches) -> Matches:
    starts = matches.rows["start"]
    return Matches(matches.rows[starts == starts.min()]) if matches else matches
