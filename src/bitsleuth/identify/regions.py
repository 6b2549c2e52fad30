"""Split a stream into regions by family, in constant memory."""

import hashlib
import io
import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import BinaryIO

import numpy as np

from bitsleuth.core import units
from bitsleuth.core.arrays import Bytes, as_array
from bitsleuth.core.errors import LimitError
from bitsleuth.core.limits import KIB, MAX_MAP_REGIONS, MIB
from bitsleuth.features.counts import byte_counts, entropy_bits
from bitsleuth.formats.signatures import recognise
from bitsleuth.formats.text import as_text
from bitsleuth.identify.budget import DEFAULT_FALSE_ALARMS, MIN_BYTES
from bitsleuth.identify.opaque import too_short
from bitsleuth.identify.result import Family, Identification, Region, verdict
from bitsleuth.identify.tiles import Name, TileNamer
from bitsleuth.models.fragments import FragmentModel, shipped_model

MIN_TILE_BYTES = 1 * KIB
MAX_TILE_BYTES = 4 * MIB

_LOOKAHEAD_BYTES = 16 * MIB
# The tile size for inputs up to each length.
_TILE_BYTES = {32 * KIB: 1 * KIB, 128 * KIB: 4 * KIB, 4 * MIB: 8 * KIB, _LOOKAHEAD_BYTES: 16 * KIB}
_LARGE_TILE_BYTES = 64 * KIB
_MAX_BATCH_BYTES = 4 * MIB
# The length of a long stream is not known in advance.
_ASSUMED_TILES = 1 << 14
# With less evidence than this, a border stays where its tiles meet.
_MIN_BORDER_BITS = 100
_DESCRIBING_BYTES = 16 * KIB
_BLOCK_BYTES = 512


@dataclass
class _Run:
    """Consecutive tiles of one kind, of which only the first two and last two are kept."""

    start: int
    end: int
    head: list[Bytes] = field(default_factory=list)
    tail: list[Bytes] = field(default_factory=list)
    votes: Counter[Name] = field(default_factory=Counter)

    @property
    def name(self) -> Name:
        return self.votes.most_common(1)[0][0]

    def add(self, tile: Bytes, name: Name) -> None:
        self.end += len(tile)
        self.head = [*self.head, tile][:2]
        self.tail = [*self.tail[-1:], tile]
        self.votes[name] += 1


def _kind(name: Name) -> str:
    # Single tiles are often unsure which compressor made them, so those go by majority.
    return name.family if name.family == "compressed" else name.label


def _runs(tiles: Iterable[tuple[Bytes, Name]]) -> Iterator[_Run]:
    position = 0
    # Zeros next to erased flash are two regions.
    for _, alike in itertools.groupby(
        tiles, key=lambda tile: (_kind(tile[1]), tile[1].label == "fill" and int(tile[0][0]))
    ):
        run = _Run(position, position)
        for tile, name in alike:
            run.add(tile, name)
        position = run.end
        yield run


def _fill_split(left: _Run, across: Bytes, right: _Run) -> int | None:
    """Fill ends at the first other byte, however common its own byte is on the other side."""
    if left.name.label == "fill":
        return int(np.append(across != left.tail[0][0], True).argmax())
    if right.name.label == "fill":
        return len(across) - int(np.append(across[::-1] != right.head[0][0], True).argmax())
    return None


class _Splits:
    """The cost of coding `across` like `left` up to some offset, and like `right` after it."""

    def __init__(self, left: _Run, across: Bytes, right: _Run) -> None:
        sides = (left.tail[0][:_DESCRIBING_BYTES], right.head[-1][-_DESCRIBING_BYTES:])
        counts = np.array([byte_counts(side) + 0.5 for side in sides])
        self._bits = np.log2(counts.sum(axis=1, keepdims=True) / counts)
        self._across = across
        self._gaps = (self._bits[0] - self._bits[1]).astype(np.float32).take(across)

    def best(self) -> int:
        """Return the cheapest offset, searching by blocks and then by bytes."""
        blocks = np.add.reduceat(self._gaps, range(0, len(self._gaps), _BLOCK_BYTES))
        start = max(int(np.insert(blocks, 0, 0).cumsum().argmin()) - 1, 0) * _BLOCK_BYTES
        return start + int(
            np.insert(self._gaps[start:][: 2 * _BLOCK_BYTES], 0, 0).cumsum().argmin()
        )

    def extra_bits(self, offset: int) -> float:
        """Return what a split at `offset` costs beyond one at 0."""
        return float(self._gaps[:offset].sum())

    def total_bits(self, offset: int) -> float:
        """Return the whole cost of a split at `offset`."""
        return float(byte_counts(self._across) @ self._bits[1]) + self.extra_bits(offset)


def _straddled_border(left: _Run, middle: _Run, right: _Run) -> int | None:
    """Return the border within `middle`, if it is one tile that is part of each neighbour."""
    if len(middle.head) > 1 or _kind(left.name) == _kind(right.name):
        return None
    (tile,) = middle.head
    splits = _Splits(left, tile, right)
    split = _fill_split(left, tile, right) or splits.best()
    slack = 0.1 if middle.name.family == "unknown" else -0.05
    is_mixture = splits.total_bits(split) / len(tile) < entropy_bits(byte_counts(tile)) + slack
    return middle.start + split if is_mixture else None


def _sharpened_border(left: _Run, right: _Run) -> int:
    """Move a border to the byte where the frequencies change, if they clearly do."""
    before, after = left.tail[-1], right.head[0]
    if (split := _fill_split(left, np.concatenate([before, after]), right)) is not None:
        return left.end + split - len(before)
    # A run's only tile describes it, so cannot also be judged.
    before = before if len(left.tail) > 1 else before[:0]
    after = after if len(right.head) > 1 else after[:0]
    if not len(before) + len(after):
        return left.end
    splits = _Splits(left, np.concatenate([before, after]), right)
    split = splits.best()
    is_clear = splits.extra_bits(len(before)) - splits.extra_bits(split) > _MIN_BORDER_BITS
    return left.end + (split - len(before) if is_clear else 0)


def _regions(runs: Iterator[_Run]) -> Iterator[Region]:
    left, middle = next(runs), next(runs, None)
    start = 0
    while middle is not None:
        right = next(runs, None)
        border = _straddled_border(left, middle, right) if right else None
        if right and border is not None:
            middle, right = right, next(runs, None)
        else:
            border = _sharpened_border(left, middle)
        if border > start:
            yield Region(start, border, *left.name)
            start = border
        left, middle = middle, right
    if left.end > start:
        yield Region(start, left.end, *left.name)


def _batches(head: bytes, stream: BinaryIO, batch_bytes: int) -> Iterator[bytes]:
    """Yield `head` and then `stream` in full batches, the last taking any short remainder."""
    buffered = io.BytesIO(head)

    def read() -> bytes:
        data = buffered.read(batch_bytes)
        return data if len(data) == batch_bytes else data + stream.read(batch_bytes - len(data))

    batch = read()
    while len(batch) == batch_bytes and len(following := read()) == batch_bytes:
        yield batch
        batch = following
    yield batch + following if len(batch) == batch_bytes else batch


def _summary(regions: list[Region], head: bytes, tile_bytes: int) -> Identification:
    sizes: Counter[Family] = Counter()
    for region in regions:
        sizes[region.family] += region.end - region.start
    shares = ", ".join(
        f"{size / sizes.total():.1%} {family}" for family, size in sizes.most_common()
    )
    evidence = [
        f"{units.count(len(regions), 'region')}: {shares}",
        f"judged in tiles of {units.size(tile_bytes)}; a smaller part may be missed",
    ]
    if found := recognise(head, as_text(head[:MIB])):
        return verdict(found.family, found.label, [found.summary, *evidence], found.details)
    if len(regions) == 1:
        return verdict(regions[0].family, regions[0].label, evidence)
    return verdict("unknown", "mixed", evidence)


def map_regions(
    stream: BinaryIO,
    *,
    name: str = "<bytes>",
    tile_bytes: int | None = None,
    model: FragmentModel | None = None,
    false_alarms: float = DEFAULT_FALSE_ALARMS,
    on_progress: Callable[[int], object] = int,
) -> Identification:
    """Split what `stream` holds into regions, reading it once.

    Parameters
    ----------
    stream
        A buffered binary stream.
    tile_bytes
        The size of the pieces that are judged. By default it grows with the input.
    on_progress
        Called with the size of each batch that is read.

    The other options are those of `identify`.

    Examples
    --------
    >>> import io, random
    >>> image = bytes(50_000) + random.Random(1).randbytes(50_000)
    >>> [(r.start, r.label) for r in map_regions(io.BytesIO(image)).regions]
    [(0, 'fill'), (50000, 'random')]
    """
    if tile_bytes is not None and not MIN_TILE_BYTES <= tile_bytes <= MAX_TILE_BYTES:
        raise ValueError(f"tile_bytes must be from {MIN_TILE_BYTES} to {MAX_TILE_BYTES}")
    head = stream.read(_LOOKAHEAD_BYTES + 1)
    fitting = (size for longest, size in _TILE_BYTES.items() if len(head) <= longest)
    size = tile_bytes or next(fitting, _LARGE_TILE_BYTES)
    n_tiles = len(head) // size + 1 if len(head) <= _LOOKAHEAD_BYTES else _ASSUMED_TILES
    model = model or shipped_model()
    namer = TileNamer(model, false_alarms, n_tiles)
    digest = hashlib.sha256()

    def tile_batches() -> Iterator[list[Bytes]]:
        for batch in _batches(head, stream, size * min(size // KIB, _MAX_BATCH_BYTES // size)):
            digest.update(batch)
            yield np.split(as_array(batch), range(size, len(batch) - size // 2, size))
            on_progress(len(batch))

    if len(head) < MIN_BYTES:
        digest.update(head)
        found, regions = too_short(len(head)), []
    else:
        regions = list(
            itertools.islice(_regions(_runs(namer.name(tile_batches()))), MAX_MAP_REGIONS + 1)
        )
        if len(regions) > MAX_MAP_REGIONS:
            raise LimitError(name, f"has more than {MAX_MAP_REGIONS:,} regions; raise --tile-bytes")
        found = _summary(regions, head, size)
    return replace(
        found,
        input=name,
        regions=regions,
        examined_bytes=regions[-1].end if regions else len(head),
        sha256=digest.hexdigest(),
        model_version=model.version,
    )
