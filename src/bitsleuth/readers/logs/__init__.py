"""Flow logs, tables and captures, read in batches whatever their layout."""

from bitsleuth.readers.logs.log import MISSING, BadRow, Batch, Categories, Column, Kind, Log
from bitsleuth.readers.logs.opening import open_log

__all__ = ["MISSING", "BadRow", "Batch", "Categories", "Column", "Kind", "Log", "open_log"]
