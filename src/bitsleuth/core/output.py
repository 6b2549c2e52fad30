"""Writing files whole or not at all, and never over an input."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from bitsleuth.core.errors import OutputError, describe_os_error

OWNER_ONLY = 0o600
SHAREABLE = 0o666
PLOT_SUFFIXES = (".png", ".svg")


def check_output(path: Path, inputs: Iterable[str | int]) -> None:
    """Raise OutputError if `path` is in no folder, or is one of `inputs` (paths or descriptors)."""
    if not os.path.isdir(path.parent):
        raise OutputError(str(path), "cannot be written: its folder does not exist")
    try:
        target = path.stat()
    except OSError:
        return
    for source in inputs:
        with suppress(OSError):
            if os.path.samestat(target, os.stat(source)):
                raise OutputError(str(path), "is also an input; choose another output name")


def _draft_of(target: Path) -> Path:
    return target.parent / f".bitsleuth-{secrets.token_hex(8)}.part"


@contextmanager
def atomic_output(path: Path, permissions: int = OWNER_ONLY) -> Iterator[BinaryIO]:
    """Yield a stream whose content becomes `path` once the block ends without an error."""
    target = Path(os.path.realpath(path))
    draft = _draft_of(target)
    try:
        if path.exists() and not path.is_file():
            raise OutputError(str(path), "is not a regular file; choose another output name")
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, permissions)) as out:
            yield out
            out.flush()
            os.fsync(out.fileno())
        draft.replace(target)
    except OSError as error:
        raise OutputError(str(path), f"cannot be written: {describe_os_error(error)}") from error
    finally:
        with suppress(OSError):
            draft.unlink()


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yield a folder that becomes `path`, which must be new or empty, once the block ends well."""
    target = Path(os.path.realpath(path))
    draft = _draft_of(target)
    try:
        if target.exists() and (not target.is_dir() or any(target.iterdir())):
            raise OutputError(str(path), "already exists; name a new or empty folder")
        if target == Path.cwd():
            raise OutputError(str(path), "is the current folder; name a new one")
        draft.mkdir()
        yield draft
        draft.replace(target)
    except OSError as error:
        raise OutputError(str(path), f"cannot be written: {describe_os_error(error)}") from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)
