"""Times as logs and spreadsheets write them, in seconds since 1970."""

import math
import re
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bitsleuth.core.arrays import Array
from bitsleuth.readers.logs import arrow
from bitsleuth.readers.logs.cells import Cells
from bitsleuth.readers.logs.log import Texts
from bitsleuth.readers.numbers import NumberStyle

# As seconds this would be past the year 5000, and as milliseconds it is in 1973.
_LEAST_MILLISECONDS = 1e11
_LATEST_SECONDS = 2e11
_PAST_THE_END = 64
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)\b")
_CLOCK = re.compile(r"[ T,]*(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))? ?([ap]m)? ?(\S*)", re.I)
_ZONE = re.compile(r"|z|utc|gmt|([-+])(\d\d):?(\d\d)?", re.I)


def read_times(cells: Cells, key: str) -> Array:
    """Return a column of times. One with no zone is taken as UTC, which keeps their differences."""
    seconds = _uniform(cells.array(key))
    if seconds is None:
        codes, values = arrow.encoded(cells.array(key))
        seconds = np.array([*map(_spelled, arrow.to_texts(values)), math.nan])[codes]
    seconds = np.where(seconds >= _LEAST_MILLISECONDS, seconds / 1000, seconds)
    is_bad = ~(np.abs(seconds) < _LATEST_SECONDS)
    cells.spoil(key, is_bad, _why_no_time)
    return np.where(is_bad, 0, seconds)


def time_texts(seconds: Array) -> Texts:
    """Return a way to show times as ISO 8601, in UTC."""

    def spell(places: Array) -> arrow.ArrowArray:
        ticks = arrow.from_numpy(np.round(seconds[places] * 1e6).astype(np.int64))
        # Arrow is ten times slower with a zone.
        texts = ticks.view(pa.timestamp("us")).cast(pa.string()).view(pa.binary())
        with_zone = pc.binary_replace_slice(texts, _PAST_THE_END, _PAST_THE_END, "Z")
        return pc.replace_substring(with_zone, " ", "T")

    return Texts(spell)


def _uniform(array: arrow.ArrowArray) -> Array | None:
    """Return the times if Arrow can read them all in one way."""
    if array.type == pa.float64():
        return arrow.to_numpy(array, np.float64, np.nan)
    array = arrow.as_binary(array)
    # A cast that fails is slow, so the first value chooses.
    first = "".join(arrow.to_texts(array[:1]))
    with suppress(pa.ArrowInvalid):
        if ":" not in first:
            return arrow.to_numpy(array.cast(pa.float64()), np.float64, np.nan)
        text = (pc.replace_substring(array, "/", "-") if "/" in first else array).cast(pa.string())
        zone = "UTC" if re.search("[-+Z]", first[11:]) else None
        ticks = arrow.to_numpy(text.cast(pa.timestamp("ns", zone)), np.int64, -1)
        return np.where(ticks == -1, np.nan, ticks // 1000 / 1e6)
    return None


def _date(text: str) -> tuple[tuple[int, int, int] | None, str]:
    """Return the year, month and day, or None if they are ambiguous, and the rest."""
    if found := _YEAR_FIRST.match(text):
        return (int(found[1]), int(found[2]), int(found[3])), text[found.end() :]
    if not (found := _YEAR_LAST.match(text)):
        return (1970, 1, 1), text
    first, second, year = int(found[1]), int(found[3]), int(found[4])
    year += 0 if year > 99 else 1900 if year >= 70 else 2000
    if found[2] == "." or first > 12 or first == second:
        return (year, second, first), text[found.end() :]
    return (year, first, second) if second > 12 else None, text[found.end() :]


def _spelled(text: str) -> float:
    if ":" not in text:
        return NumberStyle(None).read(text)
    date, rest = _date(text)
    clock = _CLOCK.fullmatch(rest)
    zone = _ZONE.fullmatch(clock[5]) if clock else None
    if not (date and clock and zone):
        return math.nan
    hour = int(clock[1]) % 12 + 12 * (clock[4].lower() == "pm") if clock[4] else int(clock[1])
    ahead = int(zone[1] + "60") * (60 * int(zone[2]) + int(zone[3] or 0)) if zone[1] else 0
    try:
        minute = datetime(*date, hour, int(clock[2]), tzinfo=UTC).timestamp()
    except ValueError:
        return math.nan
    return minute - ahead + float((clock[3] or "0").replace(",", "."))


def _why_no_time(text: str) -> str:
    if _date(text)[0] is None:
        return "could have the day or the month first; write the year first"
    return "is not a time such as 2024-01-31 23:59:59, or seconds since 1970"
