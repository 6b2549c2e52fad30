"""Name the tiles of a long stream quickly.

A full examination of every tile would be slow. Nearby tiles with the same cheap fingerprint
are taken to be alike if the first and last agree, and are bisected if they do not.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from bitsleuth.core.arrays import Bytes
from bitsleuth.core.limits import KIB
from bitsleuth.features.counts import MAX_FLAT_CHI_SQUARE, byte_counts, chi_square, count_duplicates
from bitsleuth.formats.text import as_text
from bitsleuth.identify.budget import Budget
from bitsleuth.identify.fragments import score_fragment
from bitsleuth.identify.opaque import examine_opaque
from bitsleuth.identify.prose import examine_text
from bitsleuth.identify.result import Family
from bitsleuth.models.fragments import FragmentModel

_PROBE_BYTES = 16 * KIB
_MIN_BINARY_ZERO_SHARE = 0.08


class Name(NamedTuple):
    """A tile's family and label."""

    family: Family
    label: str


class _Fingerprint(NamedTuple):
    skew: int
    has_repeats: bool
    is_seven_bit: bool


_UNIFORM = _Fingerprint(0, False, False)


def _glance(tile: Bytes) -> Name | _Fingerprint:
    """Return the name if the histogram settles it, and a fingerprint if not."""
    counts = byte_counts(tile)
    commonest = int(counts.argmax())
    if counts[commonest] == len(tile):
        return Name("file", "fill")
    if commonest == 0 and counts[0] > _MIN_BINARY_ZERO_SHARE * len(tile):
        is_wide_text = counts[0] > len(tile) / 3 and as_text(tile[:KIB].tobytes())
        return Name("plain", "text") if is_wide_text else Name("file", "binary-data")
    excess = chi_square(counts) / MAX_FLAT_CHI_SQUARE
    # An aligned word lies within every cipher block, wherever the blocks start.
    words = tile[: len(tile) // 4 * 4].view(np.uint32)
    has_repeats = count_duplicates(words) > len(words) ** 2 / 2**26
    skew = math.ceil(math.log(excess, 4)) if excess > 1 else 0
    return _Fingerprint(skew, has_repeats, bool(counts[128:].sum() < len(tile) / 8))


class TileNamer:
    """Names batch after batch of consecutive tiles.

    Parameters
    ----------
    n_tiles
        How many tiles share the error budget.
    """

    def __init__(self, model: FragmentModel, false_alarms: float, n_tiles: int) -> None:
        self._model = model
        self._budget = Budget(false_alarms / n_tiles)
        self._latest: dict[_Fingerprint, Name] = {}
        self._was_compressed = False

    def name(self, tiles: list[Bytes]) -> list[Name]:
        """Return a name for each tile."""
        names: dict[int, Name] = {}
        groups = defaultdict(list)
        for index, seen in enumerate(map(_glance, tiles)):
            if isinstance(seen, Name):
                names[index] = seen
            else:
                groups[seen].append(index)
        earlier, self._latest = self._latest, {}
        for fingerprint, indices in groups.items():
            alike = [tiles[index] for index in indices]
            before = earlier.get(fingerprint)
            found = self._name_alike(
                alike, fingerprint, before, self._probe(alike[-1], fingerprint)
            )
            names.update(zip(indices, found, strict=True))
            self._latest[fingerprint] = found[-1]
        in_order = [names[index] for index in range(len(tiles))]
        self._spread_compressed(tiles, in_order, range(len(tiles)), self._was_compressed)
        self._spread_compressed(tiles, in_order, reversed(range(len(tiles))), False)
        self._was_compressed = in_order[-1].family == "compressed"
        return in_order

    def _spread_compressed(
        self, tiles: list[Bytes], names: list[Name], order: Iterable[int], is_inside: bool
    ) -> None:
        """Beside a compressed tile the odds are even, so the model's leaning is proof enough."""
        for index in order:
            if is_inside and names[index].family in ("random", "unknown"):
                score = score_fragment(tiles[index], self._model)
                if score and score.log_odds > 0 and score.compressor:
                    names[index] = Name("compressed", score.compressor)
            is_inside = names[index].family == "compressed"

    def _name_alike(
        self, tiles: list[Bytes], fingerprint: _Fingerprint, before: Name | None, last: Name
    ) -> list[Name]:
        """Name `tiles`, given the names of the one before them and of their last."""
        if before == last or len(tiles) == 1:
            return [last] * len(tiles)
        split = 1 if before is None else len(tiles) // 2
        middle = self._probe(tiles[split - 1], fingerprint)
        left = self._name_alike(tiles[:split], fingerprint, before, middle)
        return left + self._name_alike(tiles[split:], fingerprint, middle, last)

    def _probe(self, tile: Bytes, fingerprint: _Fingerprint) -> Name:
        data = tile.tobytes()
        if (text := as_text(data)) is not None:
            found = examine_text(data[: 4 * KIB], text, self._budget)
            return Name("xor", found.label) if found.family == "xor" else Name("plain", "text")
        found = examine_opaque(tile[:_PROBE_BYTES], self._model, self._budget)
        if found.family == "random" and fingerprint != _UNIFORM and len(tile) > _PROBE_BYTES:
            found = examine_opaque(tile, self._model, self._budget)
        return Name(found.family, found.label)
