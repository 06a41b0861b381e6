"""Any source as tables. A file's format is told by its first bytes, never by its name."""

import io
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from os import PathLike
from typing import Any

import numpy as np
import polars as pl

from foretaste.errors import ForetasteError, Setting, listed, quoted
from foretaste.io.columns.cells import plain_integers
from foretaste.io.columns.roles import is_column_name
from foretaste.io.formats.delimited import read_delimited
from foretaste.io.formats.frames import read_frame, table_of
from foretaste.io.formats.headers import HEAD_ROWS, columns_of, find_start
from foretaste.io.sources import File, files, paths
from foretaste.io.table import Column, NoRowsError, RawTable, ReadOptions

_SLICE_ROWS = 2**21
_NOT_SPACE = re.compile(r"\S")


@dataclass(frozen=True)
class SourcePart:
    """A piece of a larger source. Its reader leaves repeats and suspect values to the whole."""

    source: Any
    rows: range | None = None  # of a Parquet file
    first: str | None = None  # the first file, which alone may have the header


def parts_of(names: list[str], subject: str, most_rows: int) -> list[SourcePart]:
    """A part for each file, or several for a long Parquet file."""
    found = [str(path) for name in names for path in paths(name, ReadOptions(subject))]
    parts = []
    for path in found:
        n = 0
        with suppress(OSError, pl.exceptions.PolarsError):  # reading it will say what is wrong
            n = pl.scan_parquet(path, glob=False).select(pl.len()).collect().item()
        spans = pairwise(np.linspace(0, n, -(-n // most_rows) + 1).astype(int).tolist())
        parts += [SourcePart(path, range(*span)) for span in spans] or [
            SourcePart(path, first=found[0])
        ]
    return parts


def read_tables(source: Any, options: ReadOptions) -> list[RawTable]:
    """One table for each file of a source, or the one table of a frame."""
    if isinstance(source, SourcePart):
        source, options = source.source, replace(options, rows=source.rows)
    names = source if isinstance(source, list | tuple) and source else [source]
    if not all(isinstance(path, str | PathLike | io.IOBase) for path in names):
        return [read_frame(source, options)]
    tables, empty = [], []
    for file in (file for path in names for file in files(path, options)):
        try:
            tables.append(_read_file(file, options))
        except NoRowsError as error:
            empty.append(error)
    if not tables:
        raise empty[0]
    return tables


def source_name(tables: list[RawTable]) -> str:
    others = len(tables) - 1
    return tables[0].name + (f" and {others:,} more file{'s' * (others > 1)}" if others else "")


def _read_file(file: File, options: ReadOptions) -> RawTable:
    if file.starts_with(b"PAR1\x15") or (file.starts_with(b"PAR1") and file.data[-4:] == b"PAR1"):
        return _read_parquet(file, options.rows)
    if file.starts_with(b"ARROW1\0"):
        with _readable(file, "Arrow"):
            return table_of(file.name, pl.read_ipc(file.data[:]))
    if file.starts_with(b"PK\3\4", b"\xd0\xcf\x11\xe0"):
        with _readable(file, "spreadsheet"):
            return _read_workbook(file, options)
    if options.encoding is not None:
        file = file.holding(file.text(encoding=options.encoding).encode())
    elif file.starts_with(b"\xef\xbb\xbf"):
        file = file.holding(file.data[3:])
    if file.starts_with(b"```"):  # copied from a page, with its code fence
        file = file.holding(re.sub(rb"(?m)^```\w*", b"", file.data))
    if re.match(rb'(\s*(//|#).*\n)?\s*(\{\s*"|\[\s*[\[{\]])', file.data[:1000]):
        return _with_plain_integers(_read_json(file, options))
    return read_delimited(file, options)


@contextmanager
def _readable(file: File, kind: str) -> Iterator[None]:
    try:
        yield
    except (ForetasteError, MemoryError):
        raise
    except (Exception, pl.exceptions.PanicException) as error:
        reason = quoted(str(error).partition("\n")[0])
        raise ForetasteError(f"{file.name} is not a whole {kind} file: {reason}.") from None


def _read_parquet(file: File, rows: range | None) -> RawTable:
    with _readable(file, "Parquet"):
        scan = pl.scan_parquet(file.path or file.data[:], glob=False, hive_partitioning=False)
        scan, offset = (scan.slice(rows.start, len(rows)), rows.start) if rows else (scan, 0)
        schema, n = scan.collect_schema(), scan.select(pl.len()).collect().item()
        if not offset and (n < _SLICE_ROWS // 16 or len(schema) > 50):
            return table_of(file.name, scan.collect())

    file = file.holding(b"")  # the columns outlive this call, and must not keep the bytes

    def load(position: int) -> pl.Series:
        # NumPy gives memory back as soon as it is freed, and Polars does not.
        column, dtype = scan.select(pl.nth(position)), schema.dtypes()[position]
        with _readable(file, "Parquet"):
            if dtype in (pl.Int64, pl.Float64, pl.Datetime):
                out = np.empty(n, np.float64 if dtype == pl.Float64 else np.int64)
                for first in range(0, n, _SLICE_ROWS):
                    piece = column.slice(first, _SLICE_ROWS).collect().to_series()
                    if piece.has_nulls():
                        break
                    out[first : first + len(piece)] = piece.to_physical().to_numpy()
                else:
                    return pl.Series(out).cast(dtype)
            return column.collect().to_series()

    columns = [
        Column(name, partial(load, position), lambda row: f"{file.name}, row {offset + row + 1}")
        for position, name in enumerate(schema)
    ]
    empty = table_of(file.name, pl.DataFrame(schema=schema))
    return RawTable(file.name, empty.header, len(columns), lambda _: columns)


def _read_json(file: File, options: ReadOptions) -> RawTable:
    """JSON Lines, a list of objects or rows, or an object of columns."""
    if re.match(rb"\s*\{[^\n]*\}\s*\n\s*\{", file.data[: 2**20]):
        with suppress(pl.exceptions.PolarsError, pl.exceptions.PanicException):
            frame = pl.read_ndjson(file.path or file.data[:], infer_schema_length=None)
            return table_of(file.name, frame, "record")
    text, decoder, values, offset = file.text().rstrip(), json.JSONDecoder(), [], 0
    try:
        while start := _NOT_SPACE.search(text, offset):
            value, offset = decoder.raw_decode(text, start.start())
            values.append(value)
    except (ValueError, RecursionError) as error:
        line, reason = getattr(error, "lineno", 1), getattr(error, "msg", "too deep or too long")
        raise ForetasteError(f"{file.name}, line {line}: this is not JSON ({reason}).") from None
    content: Any = values
    if len(values) == 1 and isinstance(values[0], list):
        content = values[0]
    elif len(values) == 1:
        lists = [value for value in values[0].values() if isinstance(value, list)]
        if len(lists) == 1 and lists[0] and isinstance(lists[0][0], dict):
            content = lists[0]
        elif len(lists) == len(values[0]):
            content = values[0]
        elif all(isinstance(v, dict) and is_column_name(k) for k, v in values[0].items()):
            # pandas writes each column as an object, keyed by row
            content = {key: list(cells.values()) for key, cells in values[0].items()}
    if not content:
        raise NoRowsError(f"{file.name} is empty.")
    return read_frame(content, options, file.name, "record")


def _with_plain_integers(table: RawTable) -> RawTable:
    """In a file, `"7"` is as much an integer as `7`."""
    columns = [Column.of(c.name, plain_integers(c.load()), c.place) for c in table.read({})]
    return replace(table, read=lambda _: columns)


def _read_workbook(file: File, options: ReadOptions) -> RawTable:
    import fastexcel

    book = fastexcel.read_excel(file.data[:])
    names = book.sheet_names
    if options.sheet is not None:
        by_position = {str(n): name for n, name in enumerate(names)}
        chosen = str(options.sheet)
        if chosen not in names and chosen not in by_position:
            raise ForetasteError(
                f"{file.name} has no sheet {chosen!r} for ",
                Setting("sheet"),
                f", only {listed(names)}.",
            )
        names = [chosen if chosen in names else by_position[chosen]]
    sheets = {
        name: book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string") for name in names
    }
    tables = [name for name, sheet in sheets.items() if sheet.width > 1] or names[:1]
    if len(tables) > 1:
        raise ForetasteError(
            f"{file.name} has several sheets: {listed(tables)}. Choose one with ",
            Setting("sheet"),
            ".",
        )
    name = f"{file.name}, sheet {quoted(tables[0])}"
    cells = _sheet_cells(sheets[tables[0]])
    head = [[(cell or "").strip() for cell in row] for row in cells.head(HEAD_ROWS).rows()]
    start = find_start(name, head, options)
    columns = columns_of(
        name,
        cells[start.first_row :],
        start,
        lambda n: f"{name}, row {start.first_row + n + 1}",
        options,
    )
    return RawTable(name, start.header, start.width, lambda _: columns)


def _sheet_cells(sheet: Any) -> pl.DataFrame:
    """A sheet's cells as text. An error such as #DIV/0! must not pass for an empty cell."""
    if not sheet.width:
        return pl.DataFrame()
    batch, errors = sheet.to_arrow_with_errors()
    columns = pl.DataFrame(batch).get_columns()
    failed = np.array([error.offset_position for error in errors.errors] if errors else [])
    for n in np.unique(failed[:, 1]) if len(failed) else []:
        columns[n].scatter(failed[failed[:, 1] == n, 0], "#ERROR!")
    return pl.DataFrame(columns)
