"""Following HTTP/1 (RFC 9112) through TCP streams, to take out the bodies."""

from functools import reduce
from typing import Any

import numpy as np

from bitsleuth.core.arrays import Array, Bytes
from bitsleuth.kernels.compiler import leaf_kernel
from bitsleuth.kernels.copying import copy, prefetch_row

# The fields of a stream that hold its parser. All zeros awaits a message.
PARSER = [
    *[(name, "u1") for name in ("state", "field", "coding", "is_chunked", "is_response")],
    ("has_answered", "u1"),
    *[(name, "i8") for name in ("token", "left_bytes", "body_from", "parsed")],
]
# What one run holds of one body: `raw_start` and `raw_end` are offsets in the TCP stream.
PIECE = np.dtype(
    [(name, "i8") for name in ("run", "coding", "raw_start", "raw_end", "skipped_bytes")]
    + [(name, "i8") for name in ("start", "first_mark", "n_marks", "ending")]
)
# A PLAIN body is neither chunked nor compressed.
IDENTITY, DEFLATE, UNSUPPORTED, PLAIN = range(4)
UNFINISHED, FINISHED, MALFORMED, INTERRUPTED = range(4)

# The states from _BODY on are inside a body that is being taken out.
_START, _LOST, _REQUEST_LINE, _SKIPPED_LINE, _NAME, _VALUE, _BODY_START, _PASSED = range(8)
_BODY, _CHUNK_SIZE, _CHUNK_LINE, _CHUNK = range(8, 12)
_LENGTH_FIELD, _TRANSFER_FIELD, _CONTENT_FIELD = range(1, 4)
_ENDLESS = 1 << 58
_TOKEN_MASK = (1 << 54) - 1
_TAB, _CR, _LF, _SPACE = 9, 13, 10, 32
_RESPONSE = np.frombuffer(b"HTTP/1.", np.uint8)


def _token(word: bytes) -> int:
    return reduce(lambda token, byte: (token * 131 + byte) & _TOKEN_MASK, word, 0)


_CONTENT_LENGTH, _TRANSFER_ENCODING, _CONTENT_ENCODING, _CHUNKED = map(
    _token, [b"content-length", b"transfer-encoding", b"content-encoding", b"chunked"]
)
_DEFLATED = tuple(map(_token, [b"gzip", b"x-gzip", b"deflate"]))
_OTHERWISE_PACKED = tuple(map(_token, b"br zstd compress x-compress bzip2 xz dcb dcz".split()))
_HTTP, _HTTP_1 = int.from_bytes(b"HTTP"), int.from_bytes(b"TTP/1.")


@leaf_kernel
def _read_head(parser: Any, data: Bytes, at: int, end: int) -> int:
    """Read a message's first line and fields, and return where it or `data[:end]` stops."""
    state: Any = np.int64(parser["state"])
    token = parser["token"]
    while at < end and state not in (_LOST, _BODY_START):
        if state == _SKIPPED_LINE:
            while at < end - 1 and data[np.uint64(at)] != _LF:
                at += 1
        byte = np.int64(data[at])
        at += 1
        if byte == _CR:
            continue
        following = state
        if state == _START:
            if 65 <= byte <= 90:
                token = (token << 8 | byte) & 0xFFFFFFFF
            elif byte == 47 and token == _HTTP:
                following, parser["has_answered"] = _SKIPPED_LINE, True
            elif byte != _LF or token:
                following = _REQUEST_LINE if byte == _SPACE and token >> 16 else _LOST
            parser["is_response"], parser["left_bytes"] = byte == 47, -1
            parser["coding"] = parser["is_chunked"] = parser["field"] = 0
        elif state == _REQUEST_LINE:
            if byte == _LF:
                following = _NAME if token >> 8 == _HTTP_1 else _LOST
            elif byte != _SPACE:
                token = (token & 0xFFFFFFFFFFFF) << 8 | byte
        elif state == _SKIPPED_LINE:
            following = _NAME if byte == _LF else state
        elif state == _NAME and byte == _LF:
            following, token = _NAME if token else _BODY_START, 0
        elif state == _NAME and not token and byte in (_SPACE, _TAB):  # A folded line.
            following = _VALUE if parser["field"] else _SKIPPED_LINE
        elif state == _NAME and byte == 58:
            parser["field"] = (
                (token == _CONTENT_LENGTH) * _LENGTH_FIELD
                + (token == _TRANSFER_ENCODING) * _TRANSFER_FIELD
                + (token == _CONTENT_ENCODING) * _CONTENT_FIELD
            )
            following = _VALUE if parser["field"] else _SKIPPED_LINE
        elif state == _VALUE and parser["field"] == _LENGTH_FIELD:
            if 48 <= byte <= 57:
                parser["left_bytes"] = token = min(token * 10 + byte - 48, _ENDLESS)
            elif byte > _SPACE or byte == _LF:
                following = _NAME if byte == _LF else _SKIPPED_LINE
        elif state == _VALUE and (byte <= _SPACE or byte == 44 or byte == 59):
            if token == _CHUNKED and parser["field"] == _TRANSFER_FIELD:
                parser["is_chunked"] = True
            elif token in _DEFLATED and parser["coding"] == IDENTITY:
                parser["coding"] = DEFLATE
            elif token in _DEFLATED or token in _OTHERWISE_PACKED:
                parser["coding"] = UNSUPPORTED
            following, token = _NAME if byte == _LF else state, 0
        elif byte > _SPACE:
            token = (token * 131 + (byte | 32)) & _TOKEN_MASK
        if following != state:
            state, token = following, 0
    parser["state"], parser["token"] = state, token
    return at


@leaf_kernel
def _enter_body(parser: Any, data: Bytes, at: int, end: int, takes_plain: bool) -> None:
    """Choose how to read the body that the fields announced, if `data[at:end]` begins one."""
    # The answer to a HEAD, or a 304, has the fields and no body.
    is_absent = bool(parser["is_response"])
    for step in range(min(len(_RESPONSE), end - at)):
        is_absent &= data[at + step] == _RESPONSE[step]
    if takes_plain and not parser["coding"] and not parser["is_chunked"]:
        parser["coding"] = PLAIN
    if parser["left_bytes"] < 0:
        parser["left_bytes"] = _ENDLESS if parser["is_response"] and parser["coding"] else 0
    if is_absent or not (parser["is_chunked"] or parser["left_bytes"]):
        parser["state"] = _START
    elif parser["is_chunked"]:
        parser["state"], parser["left_bytes"] = _CHUNK_SIZE, -1
    else:
        parser["state"] = _BODY if parser["coding"] else _PASSED


@leaf_kernel
def _read_chunk_line(parser: Any, byte: int) -> int:
    """Take one byte of the line before a chunk, and return whether it ends the body, and how."""
    size = parser["left_bytes"]
    if parser["state"] == _CHUNK_SIZE:
        digit = byte - 48 if 48 <= byte <= 57 else (byte | 32) - 87
        if 48 <= byte <= 57 or 10 <= digit <= 15:
            parser["left_bytes"] = min(max(size, 0) * 16 + digit, _ENDLESS)
        elif size >= 0:
            parser["state"] = _CHUNK_LINE
        elif byte > _SPACE:
            parser["state"] = _LOST
            return MALFORMED
    if byte != _LF or size < 0:
        return UNFINISHED
    parser["state"] = _CHUNK if size else _NAME
    if size:
        return UNFINISHED
    # The trailer is read as the fields of a message with no body.
    parser["is_response"] = parser["is_chunked"] = 0
    return FINISHED


@leaf_kernel
def take_bodies(
    data: Bytes,
    runs: Array,
    run_slots: Array,
    marks: Array,
    streams: Array,
    takes_plain: bool,
    bodies: Bytes,
    pieces: Array,
    body_marks: Array,
) -> tuple[int, int]:
    """Copy out the encoded bodies, or all, less chunk lines. Return how many pieces and marks.

    There are at most 3 pieces for each run and 1 for each 12 bytes, and a mark for each piece and
    each of `marks`. Where it loses its way, the parser tries each segment's start for a message
    and, in a stream that has had a response, every H.
    """
    place = n_pieces = n_marks = mark = 0
    for number in range(len(runs)):
        prefetch_row(streams, run_slots[min(number + 8, len(runs) - 1)])
        run, parser = runs[number], streams[run_slots[number]]
        at, shift = run["fresh"], run["offset"] - run["start"]
        gap, parser["parsed"] = at + shift - parser["parsed"], run["end"] + shift
        is_open, marked = False, -1
        while True:
            state = parser["state"]
            if state >= _BODY and not is_open:
                piece, is_open, marked = pieces[n_pieces], True, -1
                n_pieces += 1
                piece["run"], piece["coding"] = number, parser["coding"]
                piece["raw_start"], piece["raw_end"] = parser["body_from"], run["end"] + shift
                piece["start"], piece["first_mark"], piece["n_marks"] = place, n_marks, 0
                piece["skipped_bytes"] = gap
                piece["ending"] = FINISHED if run["is_last"] else UNFINISHED
            if at == run["end"]:
                break
            while marks[mark]["end"] <= at:
                mark += 1
            end, ending = marks[mark]["end"], UNFINISHED
            is_counting = state in (_PASSED, _BODY, _CHUNK)
            if gap and not (is_counting and gap <= parser["left_bytes"]):
                parser["state"], parser["token"], gap = _START, 0, 0
                ending = INTERRUPTED if state > _BODY else FINISHED
            elif is_counting:
                size = min(parser["left_bytes"] - gap, end - at)
                parser["left_bytes"] -= gap + size
                gap = 0
                if is_open and size:
                    copy(data, at, bodies, place, size)
                    place += size
                    n_marks += marked != mark
                    pieces[n_pieces - 1]["n_marks"] += marked != mark
                    body_marks[n_marks - 1]["end"], marked = place, mark
                    body_marks[n_marks - 1]["time_ns"] = marks[mark]["time_ns"]
                at += size
                if state == _CHUNK and not parser["left_bytes"]:
                    parser["state"], parser["left_bytes"] = _CHUNK_SIZE, -1
                elif not parser["left_bytes"]:
                    parser["state"], ending = _START, FINISHED
            elif state == _LOST:
                parser["state"], parser["token"] = _START, 0
                if at != run["fresh"] and marks[max(mark - 1, 0)]["end"] != at:
                    at = at if parser["has_answered"] else end
                    while at < end and data[np.uint64(at)] != _RESPONSE[0]:
                        at += 1
            elif state == _BODY_START:
                parser["body_from"] = at + shift
                _enter_body(parser, data, at, run["end"], takes_plain)
            elif state > _BODY:
                ending = _read_chunk_line(parser, np.int64(data[at]))  # type: ignore[arg-type]
                at += 1
            else:
                at = _read_head(parser, data, at, end)
            if ending and is_open:
                pieces[n_pieces - 1]["ending"] = ending
                pieces[n_pieces - 1]["raw_end"], is_open = at + shift, False
        if run["is_last"]:
            parser["state"], parser["token"] = _START, 0
    return n_pieces, n_marks
