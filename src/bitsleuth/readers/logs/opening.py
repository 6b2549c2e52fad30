"""From a source to a log."""

import os
from collections.abc import Mapping

from bitsleuth.readers.files import Source
from bitsleuth.readers.logs.log import Kind, Log


def open_log(
    source: Source | str | os.PathLike[str],
    label: str | None = None,
    kinds: Mapping[str, Kind | str] | None = None,
) -> Log:
    """Detect a log's layout, and return it ready to be read once.

    Parameters
    ----------
    label
        The column of labels, which must exist. By default it is the layout's own, if any.
    kinds
        A model's kind for each `Column.name`, in place of what the first rows suggest. Other
        columns are then not parsed, so cannot spoil a row. A name that the log lacks is just
        absent from `Log.columns`.
    """
    raise NotImplementedError
