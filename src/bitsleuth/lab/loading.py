"""From the paths that a user names to a dataset."""

import os
from collections.abc import Sequence
from pathlib import Path

from bitsleuth.core.errors import UsageError
from bitsleuth.lab.dataset import INDEX_NAME, Dataset
from bitsleuth.lab.folders import read_folders
from bitsleuth.lab.tabular import read_tables
from bitsleuth.readers.files import STANDARD_INPUT, Source


def load_dataset(
    *paths: Path | str,
    label: str | None = None,
    group: str | None = None,
    ignore: Sequence[str] = (),
    keep: Sequence[str] = (),
) -> Dataset:
    """Read folders from `generate`, a folder for each class, or tables of features.

    Parameters
    ----------
    label
        The column, or the field of a generated sample, that holds the class.
    group
        The column or field that holds the key. For a folder of one's own it is 'folder', if each
        key has a subfolder in its class, or else a regular expression that finds the key in a
        file's path within its class.
    ignore, keep
        Columns that are not features, and columns that are, whatever they look like.
    """
    names = [
        os.path.dirname(name) or "." if os.path.basename(name) == INDEX_NAME else name
        for name in map(str, paths)
    ]
    folders = [name for name in names if name != STANDARD_INPUT and os.path.isdir(name)]
    if not names:
        raise UsageError("load_dataset", "needs a folder or a table")
    if not folders:
        return read_tables([Source(name) for name in names], label, group, ignore, keep)
    for name in names:
        if name not in folders:
            with Source(name).open():
                raise UsageError(name, "is not a folder; give either folders or tables")
    if ignore or keep:
        raise UsageError(folders[0], "has no columns; drop --ignore and --keep")
    return read_folders(folders, label, group)
