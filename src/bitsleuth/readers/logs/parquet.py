"""Parquet files, a part of a row group at a time."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from bitsleuth.core.errors import InputError, LimitError
from bitsleuth.core.limits import MIB
from bitsleuth.readers.logs import arrow
from bitsleuth.readers.logs.log import Kind
from bitsleuth.readers.logs.records import MAX_COLUMNS, SAMPLE_ROWS, Block, Records, keys_of
from bitsleuth.readers.tables import is_missing

_BATCH_CELLS = 1_500_000
_TICKS_A_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            name, f"is a Parquet file that is damaged or cut short: {cause}"
        ) from error


def _plain(array: arrow.ArrowArray) -> arrow.ArrowArray:
    if pa.types.is_duration(array.type):
        ticks = arrow.to_numpy(array.cast(pa.int64()).cast(pa.float64(), False), np.float64, np.nan)
        return arrow.from_numpy(ticks / _TICKS_A_SECOND[array.type.unit])
    return array


def parquet_records(stream: IO[bytes], name: str) -> Records:
    """Return the table in a stream that can seek. A row's line is its number."""
    with _reading(name):
        file = pyarrow.parquet.ParquetFile(stream, buffer_size=MIB, pre_buffer=False)
        schema = file.schema_arrow
        if len(schema) > MAX_COLUMNS:
            raise LimitError(name, f"has over {MAX_COLUMNS:,} columns")
        keys = keys_of(schema.names)
        samples: dict[str, list[str]] = {key: [] for key in keys}
        for key, array in zip(keys, next(file.iter_batches(SAMPLE_ROWS), ()), strict=False):
            samples[key] = [text for text in arrow.to_texts(_plain(array)) if not is_missing(text)]
    declared = {}
    for key, own in zip(keys, schema.types, strict=True):
        if pa.types.is_nested(own) or (pa.types.is_temporal(own) and not pa.types.is_duration(own)):
            declared[key] = Kind.IDENTIFIER

    def blocks(wanted: Mapping[str, Kind]) -> Iterator[Block]:
        first = 1
        with _reading(name):
            for batch in file.iter_batches(max(_BATCH_CELLS // max(len(keys), 24), 1)):
                columns = zip(keys, batch.columns, strict=True)
                lines = first + np.arange(batch.num_rows)
                yield Block(lines, {key: _plain(own) for key, own in columns if key in wanted})
                first += batch.num_rows

    return Records(dict(zip(keys, schema.names, strict=True)), samples, blocks, declared=declared)
