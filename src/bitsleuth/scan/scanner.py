"""A compiled set of signatures, and the ways to run it over bytes."""

import os
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bitsleuth.core import units
from bitsleuth.core.arrays import Bytes
from bitsleuth.core.errors import UsageError
from bitsleuth.core.limits import KIB, MAX_NEAR_BYTES, MIB
from bitsleuth.core.parallel import in_order, n_cores
from bitsleuth.readers.batches import RUN, Batch, Overlapper
from bitsleuth.scan import storage
from bitsleuth.scan.chaining import OnLimit
from bitsleuth.scan.exact.planning import Plan
from bitsleuth.scan.matches import Matches
from bitsleuth.scan.search import Found, Search, liquid_candidates
from bitsleuth.scan.signatures import Signature, SignatureSet, read_signatures
from bitsleuth.scan.tracking import Tracker, refuse

if TYPE_CHECKING:
    from bitsleuth.scan.liquid import LiquidEngine, Liquids

ENGINES = ("exact", "liquid")

Buffer = bytes | bytearray | memoryview | Bytes
Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

_BATCH_BYTES = 2 * MIB
_VIEW_BYTES = 16 * MIB
# Handing less to another thread takes longer than searching it.
_QUICK_BYTES = 256 * KIB
# A batch with more matches is searched in pieces, which keeps memory small.
_MOST_ROWS = 1 << 17
_PIECES = 8


class Scanner:
    """Finds signatures, and their variants, in bytes. Threads may share one.

    Make one with `from_patterns` or `from_file`.

    Attributes
    ----------
    signatures
        What it searches for. A match's `index` is a place in this list.
    left_out
        The name of each signature that was read but is not searched for, with the reason.
    overlap_bytes
        How many earlier bytes each run given to `scan_batches` must repeat.

    Examples
    --------
    >>> scanner = Scanner.from_patterns([b"needle", b"thread"], near=1)
    >>> list(scanner.scan(b"a needle and a threat"))
    [Match(index=0, start=2, end=8, distance=0), Match(index=1, start=15, end=21, distance=1)]
    """

    def __init__(
        self,
        signatures: SignatureSet,
        near: int = 0,
        engine: str = "exact",
        confirm: bool = True,
        *,
        liquids: "Liquids | None" = None,
        jobs: int | None = None,
        liquid_engine: "LiquidEngine | None" = None,
        plans: Mapping[str, Plan] | None = None,
    ) -> None:
        _check_settings(signatures.signatures, near, engine, jobs)
        self.signatures, self.left_out = signatures.signatures, signatures.left_out
        self.near, self.engine, self.confirm, self.jobs = near, engine, confirm, jobs
        if engine == "liquid" and not liquid_engine:
            from bitsleuth.scan.liquid import Liquids

            liquid_engine = (liquids or Liquids.create()).train(self.patterns, near)
        self.liquid_engine = liquid_engine
        self._search = Search(self.signatures, near, liquid_engine, confirm, plans or {})
        self.overlap_bytes = self._search.overlap_bytes
        self.batch_bytes = max(_BATCH_BYTES, 4 * self.overlap_bytes)

    @classmethod
    def from_patterns(
        cls,
        patterns: Iterable[bytes],
        near: int = 0,
        engine: str = "exact",
        confirm: bool = True,
        *,
        liquids: "Liquids | None" = None,
        jobs: int | None = None,
    ) -> "Scanner":
        """Compile plain strings, which are named by their numbers from 0.

        Parameters
        ----------
        near
            How many bytes of a match may differ from its signature.
        engine
            "exact", which never misses, or "liquid".
        confirm
            Whether the liquids' alarms are checked against the bytes.
        liquids
            The liquids to train, by default `Liquids.create()`.
        jobs
            How many threads to use, by default one for each core.

        Raises
        ------
        UsageError
            If a pattern is no longer than `near`, or a setting does not exist.
        """
        if isinstance(patterns, bytes | str):
            raise UsageError("patterns", "must be a list of bytes, not one string")
        signatures = [
            Signature(str(index), "", each if type(each) is bytes else _as_bytes(each).tobytes())
            for index, each in enumerate(patterns)
        ]
        return cls(SignatureSet(signatures, []), near, engine, confirm, liquids=liquids, jobs=jobs)

    @classmethod
    def from_file(
        cls,
        path: Paths,
        near: int | None = None,
        engine: str | None = None,
        confirm: bool = True,
        *,
        liquids: "Liquids | None" = None,
        jobs: int | None = None,
    ) -> "Scanner":
        """Compile files or folders of signatures, or open one saved set.

        `near` and `engine` default to 0 and "exact", or to what a saved set was compiled for.
        """
        paths = [path] if isinstance(path, str | os.PathLike) else list(path)
        saved = storage.load(paths)
        if not saved:
            signatures = read_signatures(paths)
            return cls(
                signatures, near or 0, engine or "exact", confirm, liquids=liquids, jobs=jobs
            )
        near = saved.near if near is None else near
        trained = saved.liquid_engine
        engine = engine or ("liquid" if trained else "exact")
        is_same = near == saved.near and engine == "liquid" and not liquids
        return cls(
            *(saved.signatures, near, engine, confirm),
            liquids=liquids or (trained.liquids if trained else None),
            jobs=jobs,
            liquid_engine=trained if is_same else None,
            plans=saved.plans,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """Go to a worker as a saved set would: with the plans, from which the tables follow."""
        plans = {kind: engine.plan for kind, engine in self._search.engines.items()}
        make = partial(Scanner, jobs=self.jobs, liquid_engine=self.liquid_engine, plans=plans)
        signatures = SignatureSet(self.signatures, self.left_out)
        return make, (signatures, self.near, self.engine, self.confirm)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the compiled set, for `from_file` to open."""
        plans = {kind: engine.plan for kind, engine in self._search.engines.items()}
        signatures = SignatureSet(self.signatures, self.left_out)
        storage.save(storage.SavedSet(signatures, self.near, plans, self.liquid_engine), Path(path))

    @cached_property
    def names(self) -> list[str]:
        """The signatures' names, by index."""
        return [each.name for each in self.signatures]

    @cached_property
    def patterns(self) -> list[bytes]:
        """The plain strings that are not caseless, which `liquid_engine` numbers in this order."""
        return list(liquid_candidates(self.signatures).values())

    @property
    def declined(self) -> list[int]:
        """The signatures that the liquids cannot represent, and that the exact engine finds."""
        if not self.liquid_engine:
            return []
        return list(np.delete(np.arange(len(self.signatures)), self._search.by_liquids).tolist())

    @property
    def exact_only(self) -> list[int]:
        """The signatures to which `near` cannot apply."""
        return list(self._search.compound.exact_only.tolist()) if self._search.compound else []

    def scan(self, data: Buffer) -> Matches:
        """Return every match in `data`, in order of end and then of signature."""
        array = _as_bytes(data)
        whole = Batch(array, np.array([(0, 0, 0, 0, len(array), True)], RUN))
        if len(array) <= self.batch_bytes:
            found = self._settle(whole, self._find(whole), self._tracker())
        else:
            size = max(min(len(array) // (self.jobs or n_cores()) + 1, _VIEW_BYTES), MIB)
            views = whole.split(max(size, 4 * self.overlap_bytes), self.overlap_bytes)
            found = (matches for _, matches in self.scan_batches(views))
        matches = Matches.joined(found)
        return matches.sorted() if self._search.compound else matches

    def stream(self) -> "Stream":
        """Return a scan that takes its input a piece at a time."""
        return Stream(self)

    def scan_batches(
        self, batches: Iterable[Batch], on_limit: OnLimit = refuse
    ) -> Iterator[tuple[Batch, Matches]]:
        """Search batches on every core, and yield each in order with the matches it settles.

        A batch with very many matches is yielded several times in a row, with a part of them.
        Past a limit on partial matches, `on_limit` gets the stream's number and a LimitError. If it
        returns, the scan goes on without them.
        """
        return self._scan_batches(batches, self._tracker(on_limit))

    def _tracker(self, on_limit: OnLimit = refuse) -> Tracker | None:
        return self._search.compound.tracker(on_limit) if self._search.compound else None

    def _find(self, batch: Batch) -> Found | None:
        return self._search.find(batch, _MOST_ROWS)

    def _scan_batches(
        self, batches: Iterable[Batch], tracker: Tracker | None
    ) -> Iterator[tuple[Batch, Matches]]:
        for batch, found in in_order(
            lambda batch: (batch, self._find(batch)),
            batches,
            self.jobs or n_cores(),
            is_quick=lambda batch: len(batch.data) < _QUICK_BYTES,
        ):
            for matches in self._settle(batch, found, tracker):
                yield batch, matches

    def _settle(
        self, batch: Batch, found: Found | None, tracker: Tracker | None
    ) -> Iterator[Matches]:
        if found is None:
            size = max(len(batch.data) // _PIECES, 1)
            # Each piece repeats the overlap, so cutting any finer would gain nothing.
            is_least = size <= max(self.overlap_bytes, 1)
            for piece in batch.split(max(size, self.overlap_bytes), self.overlap_bytes):
                found = self._search.find(piece, None if is_least else _MOST_ROWS)
                yield from self._settle(piece, found, tracker)
        elif tracker and found.events is not None:
            compound = tracker.settle(batch, found.events)
            matches = Matches(found.rows)
            yield Matches.joined([matches, compound]).sorted() if compound else matches
        else:
            yield Matches(found.rows)


class Stream:
    """A scan of one input that arrives in pieces. Offsets count from its first byte.

    Examples
    --------
    >>> stream = Scanner.from_patterns([b"needle"]).stream()
    >>> len(stream.feed(b"a nee")), list(stream.feed(b"dle")), len(stream.close())
    (0, [Match(index=0, start=2, end=8, distance=0)], 0)
    """

    def __init__(self, scanner: Scanner) -> None:
        self._scanner, self._tracker = scanner, scanner._tracker()
        self._pieces: Overlapper | None = Overlapper(scanner.overlap_bytes)

    def feed(self, data: Buffer) -> Matches:
        """Take the next bytes, and return the matches that they make certain."""
        return Matches.joined(self.parts(data))

    def close(self) -> Matches:
        """End the input, and return the matches that depend on where it ends."""
        return Matches.joined(self.parts(b"", is_last=True) if self._pieces else [])

    def parts(self, data: Buffer, is_last: bool = False) -> Iterator[Matches]:
        """As `feed`, but yield the matches in parts of bounded size. Take them all."""
        array, size, pieces = _as_bytes(data), self._scanner.batch_bytes, self._pieces
        if not pieces:
            raise UsageError("stream", "is closed; start another with Scanner.stream()")
        self._pieces = None if is_last else pieces
        batches = (
            pieces.copied(array[start : start + size], is_last and start + size >= len(array))
            for start in range(0, len(array) or 1, size)
        )
        return (matches for _, matches in self._scanner._scan_batches(batches, self._tracker))


def _as_bytes(data: Any) -> Bytes:
    """View any buffer as bytes, copying only one that is not contiguous."""
    if isinstance(data, str):
        raise UsageError(repr(data[:40]), "is text, not bytes; encode it")
    view = memoryview(data)
    return np.frombuffer(view if view.c_contiguous else view.tobytes(), np.uint8)


def _check_settings(signatures: list[Signature], near: int, engine: str, jobs: int | None) -> None:
    if engine not in ENGINES:
        raise UsageError(f"engine {engine!r}", f"does not exist; choose {' or '.join(ENGINES)}")
    if not 0 <= near <= MAX_NEAR_BYTES:
        raise UsageError(f"near {near}", f"must be from 0 to {MAX_NEAR_BYTES}")
    if jobs is not None and jobs < 1:
        raise UsageError(f"jobs {jobs}", "must be at least 1")
    if short := [s.name for s in signatures if s.literal is not None and len(s.literal) <= near]:
        cause = f"has no more bytes than the {near} that may change" if near else "is empty"
        raise UsageError(
            f"signature {units.listed(short)}",
            f"{cause}, so it would match everywhere; remove it" + " or lower near" * bool(near),
        )
