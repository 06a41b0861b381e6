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
from urllib.parse import unquote

import numpy as np
import polars as pl

from foretaste.errors import ForetasteError, Setting, quoted
from foretaste.io.columns.cells import plain_integers
from foretaste.io.columns.roles import ROLES, is_column_name, is_named_for
from foretaste.io.formats.databases import file_driver, read_query
from foretaste.io.formats.delimited import read_delimited
from foretaste.io.formats.frames import read_frame, table_of
from foretaste.io.formats.sheets import read_workbook
from foretaste.io.options import ReadOptions
from foretaste.io.sources import File, files, not_a_table, paths
from foretaste.io.table import Column, Hints, NoRowsError, RawTable

_SLICE_ROWS = 2**21
_NOT_SPACE = re.compile(r"\S")
_OTHER_TEXT = re.compile(
    rb"(?i)\W{0,3}\s*<(!doctype|!--|html|head|meta|table|\?xml|\w+>\s*\n\s*<)"
    rb"|%PDF|\{\\rtf|version https://git-lfs|/annex/objects/"
)
# Text in UTF-16 has control bytes too, and its mark tells it apart.
_BINARY = re.compile(rb"(?s)(?!\xff\xfe|\xfe\xff)(?>.*?[\0\x02-\x08\x0e-\x1a]){3}")


@dataclass(frozen=True)
class SourcePart:
    """A piece of a larger source. Its reader leaves repeats and suspect values to the whole."""

    source: Any
    rows: range | None = None  # of a Parquet file
    # Some of the source's files. The first may alone have the header, and any may settle dates.
    siblings: tuple[str, ...] = ()


def parts_of(names: list[str], subject: str, most_rows: int) -> list[SourcePart]:
    """A part for each file, or several for a long Parquet file."""
    found = [str(path) for name in names for path in paths(name, ReadOptions(subject))]
    parts, siblings = [], tuple(found[:: 1 + len(found) // 64])
    for path in found:
        n = 0
        with suppress(OSError, pl.exceptions.PolarsError):  # reading it will say what is wrong
            n = pl.scan_parquet(path, glob=False).select(pl.len()).collect().item()
        spans = pairwise(np.linspace(0, n, -(-n // most_rows) + 1).astype(int).tolist())
        parts += [SourcePart(path, range(*span), siblings) for span in spans] or [
            SourcePart(path, None, siblings)
        ]
    return parts


def read_tables(source: Any, options: ReadOptions) -> list[RawTable]:
    """One table for each file of a source, or the one table of a frame."""
    source, rows = (
        (source.source, source.rows) if isinstance(source, SourcePart) else (source, None)
    )
    if options.query is not None:
        return [read_query(source, options.query)]
    names = source if isinstance(source, list | tuple) and source else [source]
    if not all(isinstance(path, str | PathLike | io.IOBase) for path in names):
        return [read_frame(source, options)]
    tables, empty = [], []
    for file in (file for path in names for file in files(path, options)):
        try:
            tables.append(_read_file(file, options, rows))
        except NoRowsError as error:
            empty.append(error)
    if not tables:
        raise empty[0]
    return tables


def source_name(tables: list[RawTable]) -> str:
    others = len(tables) - 1
    return tables[0].name + (f" and {others:,} more file{'s' * (others > 1)}" if others else "")


def _read_file(file: File, options: ReadOptions, rows: range | None) -> RawTable:
    """Binary formats are told by their first bytes, and anything else is text."""
    start = file.data[:512]
    if start.startswith(b"PAR1\x15") or start[:4] == file.data[-4:] == b"PAR1":
        return _with_partitions(_read_parquet(file, rows), options)
    if start.startswith((b"ARROW1\0", b"\xff\xff\xff\xff")):
        with _readable(file, "Arrow"):
            read = pl.read_ipc if start.startswith(b"A") else pl.read_ipc_stream
            return table_of(file.name, read(file.data[:]))
    if start.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):
        with _readable(file, "spreadsheet"):
            return read_workbook(file, options)
    if file_driver(start):
        raise ForetasteError(
            f"{file.name} is a database. Give the SQL to run as ", Setting("query"), "."
        )
    is_described = options.separator is not None or options.encoding is not None
    if _OTHER_TEXT.match(start) or (_BINARY.match(start) and not is_described):
        raise not_a_table(file)
    head = (file := replace(file, encoding=options.encoding)).head()
    if re.match(r'(\s*(//|#|```).*\n)?\s*(\{\s*"|\[\s*[\[{\]])', head[:1000]):
        return _with_plain_integers(_read_json(file, options))
    return _with_partitions(read_delimited(file, head, options), options)


def _with_partitions(table: RawTable, options: ReadOptions) -> RawTable:
    """A folder named like `user=7` stands for a column that its files lack."""
    header, added = table.header or [], {}
    lacking = [r for r in ROLES if not any(is_named_for(r, name) for name in header)]
    for key, value in re.findall(r"(?<=[/\\])(\w+)=([^/\\]*)(?=[/\\])", table.name):
        is_wanted = any(is_named_for(role, key, 1) for role in lacking) or key in options.chosen
        if header and key not in header and (is_wanted or "id" in options.roles):
            added[key] = None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)

    def read(hints: Hints) -> list[Column]:
        own = table.read({n: role for n, role in hints.items() if n < table.width})
        n = len(own[0].load())
        cells = {
            key: pl.repeat(value, n, dtype=pl.String, eager=True) for key, value in added.items()
        }
        return own + [Column.of(key, c, own[0].place, False) for key, c in cells.items()]

    return (
        RawTable(table.name, [*header, *added], table.width + len(added), read) if added else table
    )


@contextmanager
def _readable(file: File, kind: str) -> Iterator[None]:
    try:
        yield
    except ForetasteError, MemoryError:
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
    if not file.encoding and re.match(rb"\s*\{[^\n]*\}\s*\n\s*\{", file.data[: 2**20]):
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
        there = text[(at := getattr(error, "pos", 0)) : at + 30].partition("\n")[0]
        problem = f"this is not JSON ({reason}, at {quoted(there)})"
        raise ForetasteError(f"{file.name}, line {line}: {problem}.") from None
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
