"""The messages in which an answer travels from a worker, through the server, to the page.

Each is its length in four bytes, and then that many bytes. An empty one ends the answer.
"""

import json
import struct
from typing import Any

LENGTH = struct.Struct(">I")
END = LENGTH.pack(0)


def event(kind: str, **fields: Any) -> bytes:
    """Return a message that holds one JSON object."""
    body = json.dumps({"kind": kind, **fields}).encode()
    return LENGTH.pack(len(body)) + body
