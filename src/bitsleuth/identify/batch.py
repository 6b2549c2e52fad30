"""Identifying many inputs, each on its own, wherever tasks run."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby

from bitsleuth.core.errors import InputError
from bitsleuth.core.limits import MAX_INPUT_BYTES
from bitsleuth.core.results import Result
from bitsleuth.core.tasks import LOST
from bitsleuth.identify.budget import DEFAULT_FALSE_ALARMS
from bitsleuth.identify.peeling import identify
from bitsleuth.identify.regions import map_regions
from bitsleuth.identify.result import Identification
from bitsleuth.identify.reuse import HEAD_BYTES
from bitsleuth.models.fragments import FragmentModel
from bitsleuth.models.trained import TrainedModel
from bitsleuth.readers.files import Source
from bitsleuth.readers.sharing import job_on_sources

Progress = Callable[[int], None]
# A result, and the progress that has not been reported for it.
_Outcome = tuple[Result, int]


@dataclass(frozen=True)
class _Line(Source):
    number: int | None = None


def _failure(source: Source, cause: str = LOST) -> _Outcome:
    line = source.number if isinstance(source, _Line) else None
    return Result(input=source.name, line=line, error=cause), 0


@dataclass(frozen=True)
class Examiner:
    """What is done with each input.

    Attributes
    ----------
    as_map, tile_bytes
        Whether to split it into regions, and into what pieces.
    keeps_content
        Whether a result keeps all that was recovered, and not only what inputs are compared by.
    """

    model: FragmentModel | TrainedModel | None = None
    false_alarms: float = DEFAULT_FALSE_ALARMS
    max_bytes: int = MAX_INPUT_BYTES
    as_map: bool = False
    tile_bytes: int | None = None
    keeps_content: bool = False

    def results(
        self, sources: Iterable[Source], by_lines: bool, on_progress: Progress
    ) -> Iterator[Result]:
        """Yield a result or an error for each input, in order.

        Progress is counted in bytes for lines and maps, and otherwise in inputs.
        """
        here = partial(self._examine, on_progress=on_progress)
        job = job_on_sources(self._examine, _failure, here)
        for is_live, some in groupby(sources, lambda each: by_lines and each.may_be_endless):
            tasks = (self._lines if by_lines else iter)(some)
            # A pipe's next line may be long in coming, and no answer is to wait for it.
            for result, amount in map(here, tasks) if is_live else job.run(tasks):
                on_progress(amount)
                yield result

    def _lines(self, sources: Iterable[Source]) -> Iterator[Source]:
        for source in sources:
            try:
                for number, data in source.lines(self.max_bytes):
                    yield _Line(source.name, content=data, number=number)
            except InputError as error:
                yield Source(source.name, fault=error.cause)
            except MemoryError:
                yield Source(source.name, fault="ran out of memory; lower --max-bytes")

    def _examine(self, source: Source, on_progress: Progress | None = None) -> _Outcome:
        try:
            if self.as_map:
                unreported: list[int] = []
                return self._map(source, on_progress or unreported.append), sum(unreported)
            if isinstance(source, _Line):
                data = source.content or b""
                return self._identify(data, source.name, source.number), len(data) + 1
            # One byte more than the limit shows whether the input goes on.
            return self._identify(source.read(self.max_bytes + 1), source.name, None), 1
        except InputError as error:
            return Result.from_error(error), 0
        except MemoryError:
            return _failure(source, "ran out of memory; use --map or lower --max-bytes")

    def _identify(self, data: bytes, name: str, line: int | None) -> Identification:
        found = identify(
            data,
            name=name,
            model=self.model,
            false_alarms=self.false_alarms,
            max_bytes=self.max_bytes,
        )
        is_whole = self.keeps_content and found.is_recovered
        return replace(found, line=line, content=found.content[: None if is_whole else HEAD_BYTES])

    def _map(self, source: Source, on_progress: Progress) -> Identification:
        with source.open() as stream:
            return map_regions(
                stream,
                name=source.name,
                tile_bytes=self.tile_bytes,
                model=self.model if isinstance(self.model, FragmentModel) else None,
                false_alarms=self.false_alarms,
                on_progress=on_progress,
            )
