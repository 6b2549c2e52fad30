"""Receiving a form: one line of JSON, and then its files end to end.

The line is {"fields": {name: text}, "files": [{"slot", "name", "size"}]}. A file's name is only
ever shown: on disk it gets one of ours.
"""

import json
import secrets
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from starlette.exceptions import HTTPException

from bitsleuth.core import units
from bitsleuth.core.errors import describe_os_error
from bitsleuth.core.limits import MIB
from bitsleuth.core.output import OWNER_ONLY

MAX_FORM_BYTES = 1 * MIB
MAX_FILES = 1000


def too_large(max_bytes: int) -> HTTPException:
    """Return the refusal of an upload that is over the limit."""
    limit = units.size(max_bytes)
    return HTTPException(413, f"The upload is over the limit of {limit}; raise --max-upload.")


def _parsed(line: bytes, max_bytes: int) -> tuple[dict[str, str], list[dict[str, Any]]]:
    try:
        form = json.loads(line)
        fields = form["fields"]
        files = [{key: each[key] for key in ("slot", "name", "size")} for each in form["files"]]
        texts = [*fields.values(), *(each[key] for each in files for key in ("slot", "name"))]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise HTTPException(400, "The form is malformed.") from None
    if not all(isinstance(text, str) for text in texts) or not all(
        type(each["size"]) is int and each["size"] >= 0 for each in files
    ):
        raise HTTPException(400, "The form is malformed.")
    if len(files) > MAX_FILES:
        raise HTTPException(413, f"At most {MAX_FILES:,} files go at once; use the command line.")
    if sum(each["size"] for each in files) > max_bytes:
        raise too_large(max_bytes)
    return fields, files


async def receive_form(body: AsyncIterator[bytes], folder: Path, max_bytes: int) -> dict[str, Any]:
    """Write the files into `folder`, and return the form with the `path` of each."""

    async def more() -> bytes:
        if chunk := await anext(body, b""):
            return chunk
        raise HTTPException(400, "The upload ended early.")

    head = bytearray()
    while len(head) <= MAX_FORM_BYTES and b"\n" not in (chunk := await more()):
        head += chunk
    last, _, pending = chunk.partition(b"\n")
    if len(head) + len(last) > MAX_FORM_BYTES:
        raise HTTPException(413, f"The form is over the limit of {units.size(MAX_FORM_BYTES)}.")
    fields, files = _parsed(bytes(head + last), max_bytes)
    try:
        for each in files:
            each["path"], n_left = f"upload-{secrets.token_hex(8)}", each.pop("size")
            (folder / each["path"]).touch(OWNER_ONLY)
            with open(folder / each["path"], "wb") as file:
                while n_left:
                    pending = pending or await more()
                    n_written = file.write(pending[:n_left])
                    pending, n_left = pending[n_written:], n_left - n_written
    except OSError as error:
        cause = f"The upload cannot be stored: {describe_os_error(error)}; set TMPDIR."
        raise HTTPException(507, cause) from error
    if pending or await anext(body, b""):
        raise HTTPException(400, "The upload is longer than its form says.")
    return {"fields": fields, "files": files}
