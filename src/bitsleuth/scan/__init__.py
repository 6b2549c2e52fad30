"""Find known signatures, and their variants, in files, streams and captures."""

from typing import TYPE_CHECKING

from bitsleuth.core.lazy import lazy_names

if TYPE_CHECKING:
    from bitsleuth.scan.matches import Match, Matches
    from bitsleuth.scan.scanner import Scanner, Stream

__all__ = ["Match", "Matches", "Scanner", "Stream"]

# Reading signatures, and asking for help, need no Numba.
__getattr__ = lazy_names(__name__, matches=["Match", "Matches"], scanner=["Scanner", "Stream"])
