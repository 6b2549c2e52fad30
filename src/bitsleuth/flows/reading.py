"""Reading several logs in turn, and keeping account of whatever could not be read."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping

from bitsleuth.core import units
from bitsleuth.core.errors import InputError
from bitsleuth.readers.files import Source, find_sources
from bitsleuth.readers.logs import Batch, Kind, Log, open_log

MAX_NAMED_BAD_ROWS = 10

Input = str | os.PathLike[str] | Source | Log


def replay(log: Log, batches: Iterable[Batch]) -> Log:
    """Return a log with the columns of `log` that gives `batches`, such as some kept in memory."""
    return Log(log.name, log.layout, log.schema, log.columns, log.notes, (each for each in batches))


class Reading:
    """Paths, folders, sources or open logs, to be read once.

    Parameters
    ----------
    on_fault
        Called for each input or row that cannot be read, after which the rest go on. Of one input's
        bad rows, the first ten are named and the others counted. By default the fault is raised.
    on_progress
        Called with the number of rows in each batch.

    Attributes
    ----------
    input_faults
        Why any input was not read to its end.
    """

    def __init__(
        self,
        data: Input | Iterable[Input],
        on_fault: Callable[[InputError], None] | None = None,
        on_progress: Callable[[int], None] | None = None,
    ) -> None:
        self.inputs: list[Source | Log] = []
        for each in [data] if isinstance(data, str | os.PathLike | Source | Log) else data:
            if isinstance(each, Source | Log):
                self.inputs.append(each)
            else:
                self.inputs += find_sources([os.fspath(each)])
        self._on_fault, self._on_progress = on_fault, on_progress
        self._inputs_by_note: dict[str, list[str]] = {}
        self.input_faults: list[InputError] = []
        self.n_rows = self.n_bad_rows = 0

    @classmethod
    def of(cls, data: "Data") -> "Reading":
        """Return `data` if it is a reading, and otherwise one that stops at the first fault."""
        return data if isinstance(data, Reading) else cls(data)

    @property
    def name(self) -> str:
        """What to call the inputs together."""
        return units.listed([each.name for each in self.inputs], 2)

    @property
    def notes(self) -> list[str]:
        """What was assumed or passed over. A note that fits several inputs comes once."""
        return [f"{units.listed(names, 2)}: {note}" for note, names in self._inputs_by_note.items()]

    def note(self, log: Log, note: str) -> None:
        """Add to `notes`."""
        self._inputs_by_note.setdefault(note, []).append(log.name)

    @property
    def may_wait(self) -> bool:
        """Whether any input is a pipe, whose next rows may be long in coming."""
        sources = (each for each in self.inputs if isinstance(each, Source))
        return any(each.may_be_endless and os.path.exists(each.file) for each in sources)

    @property
    def shortfall(self) -> str | None:
        """What was left out, once the reading is over."""
        if not (self.input_faults or self.n_bad_rows):
            return None
        rows = f", including {units.count(self.n_bad_rows, 'bad row')}" * bool(self.n_bad_rows)
        return f"some input was left out{rows}"

    def batches(
        self,
        check: Callable[[Log], None],
        label: str | None = None,
        kinds: Mapping[str, Kind] | None = None,
        only: Source | Log | None = None,
    ) -> Iterator[tuple[Log, Batch]]:
        """Yield each batch with its log. `check` raises InputError to pass a log over.

        With `only`, just that one of the inputs is read, or a replay of it.
        """
        for each in [only] if only else self.inputs:
            n_earlier = self.n_bad_rows
            try:
                with each if isinstance(each, Log) else open_log(each, label, kinds or None) as log:
                    check(log)
                    for batch in log.batches():
                        self._count(log, batch, self.n_bad_rows - n_earlier)
                        yield log, batch
                for note in log.notes:
                    self.note(log, note)
            except InputError as error:
                # The error's traceback would keep the reader's tables alive.
                self.input_faults.append(type(error)(error.source, error.cause))
                self._report(error)
            if (n_more := self.n_bad_rows - n_earlier - MAX_NAMED_BAD_ROWS) > 0:
                cause = f"{units.count(n_more, 'more row')} could not be read"
                self._report(InputError(each.name, cause))

    def _count(self, log: Log, batch: Batch, n_named: int) -> None:
        self.n_rows += len(batch)
        self.n_bad_rows += len(batch.bad_rows)
        for bad in batch.bad_rows[: max(MAX_NAMED_BAD_ROWS - n_named, 0)]:
            self._report(InputError(log.name, f"row {bad.row} (line {bad.line}): {bad.cause}"))
        if self._on_progress:
            self._on_progress(len(batch))

    def _report(self, error: InputError) -> None:
        if not self._on_fault:
            raise error
        self._on_fault(error)


Data = Input | Iterable[Input] | Reading


def check_columns(log: Log, schema: str, kinds: Mapping[str, Kind], owner: str) -> None:
    """Raise InputError unless `log` has the schema, and the numbers and categories, of `owner`."""
    found = {column.name: column.kind for column in log.columns}
    needed = [name for name, kind in kinds.items() if kind in (Kind.NUMBER, Kind.CATEGORY)]
    missing = [name for name in needed if found.get(name) is not kinds[name]]
    if log.schema != schema and (missing or "table" not in (schema, log.schema)):
        cause = f"has the {log.schema} schema, but {owner} has the {schema} schema"
        raise InputError(log.name, f"{cause}; train a model for each")
    if missing:
        columns = "column" + "s" * (len(missing) > 1)
        raise InputError(log.name, f"lacks the {columns} {units.listed(missing, 12)} of {owner}")
