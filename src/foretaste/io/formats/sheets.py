"""Spreadsheets."""

import io
import re
import zipfile
from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree

import polars as pl
lazy import fastexcel

from foretaste.errors import ForetasteError, Setting, listed, quoted
from foretaste.io.formats.headers import HEAD_ROWS, columns_of, find_start
from foretaste.io.options import ReadOptions
from foretaste.io.sources import File
from foretaste.io.table import RawTable


def read_workbook(file: File, options: ReadOptions) -> RawTable:
    book = fastexcel.read_excel(file.data[:])
    names = book.sheet_names
    if options.sheet is not None:
        choices = {str(n): name for n, name in enumerate(names)} | {name: name for name in names}
        if (chosen := str(options.sheet)) not in choices:
            problem = f"{file.name} has no sheet {chosen!r} for "
            raise ForetasteError(problem, Setting("sheet"), f", only {listed(names)}.")
        names = [choices[chosen]]
    sheets = [book.load_sheet(n, header_row=None, skip_rows=0, dtypes="string") for n in names]
    sheet, *others = [sheet for sheet in sheets if sheet.width > 1] or sheets[:1]
    if others:
        problem = f"{file.name} has several sheets: {listed([s.name for s in (sheet, *others)])}."
        raise ForetasteError(f"{problem} Choose one with ", Setting("sheet"), ".")
    name, cells = f"{file.name}, sheet {quoted(sheet.name)}", _cells(file, sheet)
    head = [[(cell or "").strip() for cell in row] for row in cells.head(HEAD_ROWS).rows()]
    start = find_start(name, head, options)
    columns = columns_of(
        name,
        cells[start.first_row :],
        lambda n: f"{name}, row {start.first_row + n + 1}",
        start,
        options,
    )
    return RawTable(name, start.header, start.width, lambda _: columns)


def _cells(file: File, sheet: Any) -> pl.DataFrame:
    """A sheet's cells as text. An error such as #DIV/0! must not pass for an empty cell."""
    if not sheet.width:
        return pl.DataFrame()
    columns, failed = sheet.to_polars().get_columns(), dict[int, list[int]]()
    for row, column in _error_cells(file, sheet.name):
        failed.setdefault(column - sheet.available_columns()[0].absolute_index, []).append(row)
    for n, rows in failed.items():
        columns[n].scatter(rows, "#ERROR!")
    return pl.DataFrame(columns)


def _error_cells(file: File, sheet: str) -> Iterator[tuple[int, int]]:
    """The row and column of each in an .xlsx file. fastexcel tells them only through pyarrow."""
    if not file.starts_with(b"PK"):
        return
    with zipfile.ZipFile(io.BytesIO(file.data)) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            return
        book, links = (
            ElementTree.fromstring(archive.read(f"xl/{part}"))
            for part in ("workbook.xml", "_rels/workbook.xml.rels")
        )
        entry = next(e for e in book.iterfind(".//{*}sheet") if e.get("name") == sheet)
        link = next(value for key, value in entry.items() if key.endswith("}id"))
        target = next(e.attrib["Target"] for e in links if e.get("Id") == link)
        xml = archive.read(target[1:] if target.startswith("/") else f"xl/{target}")
    for mark in re.finditer(rb' t="e"', xml):
        tag = xml[xml.rfind(b"<", 0, mark.start()) : xml.find(b">", mark.end())]
        if cell := re.match(rb'<(?:\w+:)?c\b[^>]* r="([A-Z]+)([0-9]+)"', tag):
            digits = enumerate(reversed(cell[1]))
            yield int(cell[2]) - 1, sum((letter - 64) * 26**n for n, letter in digits) - 1
