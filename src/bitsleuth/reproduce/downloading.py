"""Fetching a data set from its publisher, when the user asks."""

import hashlib
import http.client
import tempfile
import time
import urllib.request
from pathlib import Path
from urllib.parse import urlsplit

from bitsleuth import __version__
from bitsleuth.core import units
from bitsleuth.core.errors import InputError, LimitError, OutputError, describe_os_error
from bitsleuth.core.limits import MIB
from bitsleuth.core.output import SHAREABLE, atomic_output
from bitsleuth.reproduce.datasets import Content, PublicData

MAX_SILENT_SECONDS = 30
MAX_DOWNLOAD_SECONDS = 600


def _fetch(url: str, max_bytes: int) -> bytes:
    request = urllib.request.Request(url, headers={"User-Agent": f"bitsleuth/{__version__}"})
    content, deadline = bytearray(), time.monotonic() + MAX_DOWNLOAD_SECONDS
    try:
        with urllib.request.urlopen(request, timeout=MAX_SILENT_SECONDS) as response:
            if urlsplit(response.url).scheme != urlsplit(url).scheme:
                raise InputError(url, "was redirected to another protocol; fetch it by hand")
            while piece := response.read1(MIB):
                content += piece
                if len(content) > max_bytes:
                    limit = units.size(max_bytes)
                    raise LimitError(url, f"is over {limit}, so it is not the expected file")
                if time.monotonic() > deadline:
                    raise LimitError(url, f"took over {MAX_DOWNLOAD_SECONDS} s; fetch it by hand")
            if response.length:
                raise InputError(url, "the download was cut short; try again")
    except (OSError, http.client.HTTPException) as error:
        cause = f"cannot be downloaded: {getattr(error, 'reason', error)}"
        raise InputError(url, f"{cause}; fetch it by hand into the --data folder") from error
    return bytes(content)


def download(wanted: PublicData[Content], folder: Path) -> Content:
    """Return the data set, and keep its file in `folder` only if it is the expected one."""
    content = _fetch(wanted.url, wanted.max_bytes)
    if wanted.sha256 and hashlib.sha256(content).hexdigest() != wanted.sha256:
        raise InputError(wanted.url, "does not have the published SHA-256; nothing was saved")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as scratch:
            (draft := Path(scratch, wanted.name)).write_bytes(content)
            loaded = wanted.read(draft)
    except OSError as error:
        raise OutputError(str(folder), f"cannot be written: {describe_os_error(error)}") from error
    except InputError as error:
        raise InputError(wanted.url, f"was not saved: {error.cause}") from error
    with atomic_output(folder / wanted.name, SHAREABLE) as stream:
        stream.write(content)
    return loaded
