"""Tables from what is already in memory: frames, arrays, sparse matrices and rows."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import numpy as np
import polars as pl

from foretaste.errors import ForetasteError, Setting, quoted
from foretaste.io.columns.roles import is_column_name
from foretaste.io.options import ReadOptions
from foretaste.io.table import Column, NoRowsError, RawTable, column_titles


def is_dask_frame(source: Any) -> bool:
    return hasattr(type(source), "map_partitions")


def read_frame(
    source: Any, options: ReadOptions, name: str = "the table", unit: str = "row"
) -> RawTable:
    if is_dask_frame(source):
        raise ForetasteError(
            "This runs on one machine, so it takes no Dask DataFrame. Pass the frame's compute()."
        )
    if isinstance(source, pl.LazyFrame):
        source = source.collect()
    if isinstance(source, pl.DataFrame):
        return table_of(name, source, unit)
    if hasattr(source, "iloc"):
        return _from_pandas(name, source, options)
    if hasattr(source, "tocoo"):
        return _from_sparse(source, options)
    if isinstance(source, Mapping):
        columns = list(source.values())
        if not all(isinstance(c, Iterable) and not isinstance(c, str | Mapping) for c in columns):
            raise ForetasteError("A mapping must hold columns, as in {'user': [...], ...}.")
        return _table(name, list(source), [series_of(column) for column in columns], unit)
    if isinstance(source, np.ndarray) and source.dtype.names:
        return read_frame({key: source[key] for key in source.dtype.names}, options, name)
    if isinstance(source, np.ndarray) and source.ndim == 2:
        return _table(name, None, [series_of(column) for column in np.asarray(source).T], unit)
    if hasattr(source, "__arrow_c_stream__") and hasattr(source, "schema"):
        return table_of(name, pl.DataFrame(source), unit)
    if getattr(source, "description", None) and hasattr(source, "fetchall"):  # a DB-API cursor
        names = [column[0] for column in source.description]
        return _from_rows(name, source.fetchall(), options, unit, names)
    if any(hasattr(source, method) for method in ("commit", "connect")):
        raise ForetasteError("Give the SQL to run on this connection as ", Setting("query"), ".")
    if isinstance(source, Iterable) and not isinstance(source, bytes):
        return _from_rows(name, list(source), options, unit)
    raise ForetasteError(
        f"Cannot read {options.subject} from {type(source).__name__}. "
        "Give a path, a data frame, a sparse matrix or a list of rows."
    )


def table_of(name: str, frame: pl.DataFrame, unit: str = "row") -> RawTable:
    return _table(name, frame.columns, frame.get_columns(), unit)


def series_of(values: Any) -> pl.Series:
    """A column of any values. Where their types are mixed, they become text."""
    if isinstance(values, pl.Series):
        return values
    if hasattr(values, "iloc"):
        if values.dtype.kind != "O" or str(values.dtype).startswith(("str", "category")):
            with suppress(ImportError, TypeError, ValueError, pl.exceptions.PolarsError):
                return pl.Series(values.rename(""))
        values = values.astype(object).where(values.notna(), None)
    elif isinstance(values, np.ndarray) and values.dtype.kind in "iufb":
        return pl.Series(values)
    values = list(values)
    kinds = set(map(type, values))
    if kinds not in ({int}, {float}, {str}):
        values = [_plain(value) for value in values]
        kinds = set(map(type, values)) - {type(None)}
    if kinds == {int, float} and all(abs(value or 0) < 2**53 for value in values):
        return pl.Series(values, dtype=pl.Float64)
    if len(kinds) <= 1:
        with suppress(TypeError, ValueError, OverflowError, pl.exceptions.PolarsError):
            if (series := pl.Series(values)).dtype != pl.Object:
                return series
    try:
        return pl.Series([_text(value) for value in values], dtype=pl.String)
    except UnicodeEncodeError as error:
        raise ForetasteError(f"{quoted(error.object)} is not valid Unicode text.") from None


def _plain(value: Any) -> Any:
    if hasattr(value, "to_timestamp"):  # a pandas Period counts from its start
        value = value.to_timestamp()
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[s]")
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, datetime) and value.tzinfo:
        return value.astimezone(UTC).replace(tzinfo=None)
    return None if isinstance(value, float) and value != value else value


def _text(value: Any) -> str | None:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return None if value is None else str(value)


def _table(name: str, names: Sequence[Any] | None, series: list[pl.Series], unit: str) -> RawTable:
    if not series:
        raise NoRowsError(f"{name} is empty.")
    if len({len(column) for column in series}) > 1:
        raise ForetasteError(f"The columns of {name} differ in length.")
    header = None if names is None else [str(name).strip() for name in names]
    if header and all(re.fullmatch(f"(column_)?{n}", title) for n, title in enumerate(header)):
        header = None  # what pandas and Polars call columns that have no names
    first = 0 if name in ("the table", "the matrix") else 1  # files count from 1
    columns = [
        Column.of(title, cells, lambda row: f"{name}, {unit} {row + first}")
        for title, cells in zip(column_titles(header, len(series)), series, strict=True)
    ]
    return RawTable(name, header, len(columns), lambda _: columns)


def _from_pandas(name: str, frame: Any, options: ReadOptions) -> RawTable:
    if frame.ndim == 1:
        frame = frame.to_frame(frame.name or "rating")
    names = [label[-1] if isinstance(label, tuple) else label for label in frame.columns]
    series = [series_of(frame.iloc[:, n]) for n in range(frame.shape[1])]
    index = frame.index
    if options.is_matrix or index.names == [None]:
        is_default = index.name is None and np.array_equal(index, np.arange(len(index)))
        labels = None if is_default else series_of(index.to_flat_index().to_series())
        return replace(_table(name, names, series, "row"), index=labels)
    # A named index holds columns. They come last, so that positions count as in `iloc`.
    levels = [level for level in index.names if level is not None and level not in names]
    series += [series_of(index.get_level_values(level).to_series()) for level in levels]
    table = _table(name, [*names, *levels], series, "row")
    return replace(table, index=series[-1] if len(levels) == 1 else None)


def _from_sparse(matrix: Any, options: ReadOptions) -> RawTable:
    """Every stored entry is a rating, zeros too. The ids are row and column numbers."""
    if matrix.ndim != 2:
        raise ForetasteError(f"A sparse matrix needs two dimensions, not {matrix.ndim}.")
    entries = matrix.tocoo()
    sides = entries.coords[::-1] if options.layout == "items-by-users" else entries.coords
    series = [pl.Series(array) for array in (*sides, entries.data)]
    return replace(_table("the matrix", ["user", "item", "rating"], series, "entry"), is_long=True)


def _from_rows(
    name: str, rows: list[Any], options: ReadOptions, unit: str, names: Any = None
) -> RawTable:
    if not rows:
        return _table(name, ["user", "item", "rating"], [pl.Series(dtype=pl.Int64)] * 3, unit)
    if all(isinstance(row, Mapping) for row in rows):
        keys = list(dict.fromkeys(key for row in rows for key in row))
        return _table(name, keys, [series_of([row.get(key) for row in rows]) for key in keys], unit)
    for n, row in enumerate(rows):
        if not hasattr(row, "__len__") or isinstance(row, str | bytes) or len(row) != len(rows[0]):
            raise ForetasteError(
                f"{name}, {unit} {n}: {quoted(row)} is not a row like the others. Rows are "
                "tuples of equal length, such as (user, item, rating)."
            )
    first = rows[0]
    names = names or getattr(first, "_fields", None) or getattr(first, "keys", list)()
    if not any(is_column_name(str(name), options.chosen) for name in names):
        names = None
    is_header = all(
        type(cell) is str and is_column_name(cell, options.chosen) for cell in [*first][:2]
    )
    if options.header or (is_header and options.header is None and len(rows) > 1):
        names, *rows = rows
    return _table(
        name, names, [*map(series_of, zip(*rows, strict=True) if rows else [()] * len(first))], unit
    )
