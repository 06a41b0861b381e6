"""Columns of times, as Unix seconds."""

import re
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from foretaste.data.blocks import to_array
from foretaste.data.times import NO_TIME, from_numbers, is_date, parse_times, plain_seconds
from foretaste.errors import quoted
from foretaste.io.formats.frames import series_of
from foretaste.io.options import NO_VALUE
from foretaste.io.table import Column


def to_seconds(times: Any, time_format: str | None = None) -> NDArray[np.int64]:
    """One time or many as a one-dimensional array of Unix seconds."""
    if isinstance(times, str) or not np.iterable(times):
        times = [times]
    is_plain = not isinstance(times, pl.Series) and time_format is None
    if is_plain and (seconds := plain_seconds(times)) is not None:
        return seconds
    return read_times(Column.of("time", series_of(times), lambda n: f"time {n}"), time_format)


def seconds_or_null(column: Column, cells: pl.Series, time_format: str | None) -> pl.Series:
    if cells.dtype == pl.String and (cells.str.len_bytes() <= 8).any():
        cells = cells.set(cells.str.strip_chars().str.to_lowercase().is_in(NO_VALUE), None)
    return parse_times(cells, column.name, column.refuse, time_format)


def read_times(column: Column, time_format: str | None) -> NDArray[np.int64]:
    """A column of times, none of which may be missing."""
    cells = column.load()
    if cells.dtype.is_numeric() and time_format is None and not cells.has_nulls():
        array = to_array(cells if cells.dtype == pl.Int64 else cells.cast(pl.Float64))
        if cells.dtype == pl.Int64 or (np.abs(array) < 2**63).all():
            return from_numbers(array, column.name)
    seconds = seconds_or_null(column, cells, time_format)
    if seconds.has_nulls():
        column.refuse(
            seconds.is_null().arg_true()[0],
            f"the time is missing from {quoted(column.name)}. Fill it in, or set ",
            NO_TIME,
            ".",
        )
    return to_array(seconds)


def holds_times(cells: pl.Series) -> bool:
    """Whether a column without a name starts with something that only a time can be."""
    first = str(cells[0]).strip() if len(cells) else ""
    return is_date(first) or bool(re.fullmatch(r"[0-9]{9,}(\.[0-9]+)?", first))
