"""Where the table starts in a file or a sheet, and what its columns are called."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple, NoReturn

import numpy as np
import polars as pl

from foretaste.errors import ForetasteError, Setting, quoted
from foretaste.io.columns.cells import is_blank, is_number_like
from foretaste.io.columns.roles import is_column_name, plain_name
from foretaste.io.limits import MOST_COLUMNS, check_count
from foretaste.io.options import ReadOptions
from foretaste.io.table import Column, NoRowsError, column_titles

HEAD_ROWS = 100
_ONLY_HEADER = "{} has a header but no rows below it."

Row = Sequence[str]


class Start(NamedTuple):
    header: list[str] | None
    first_row: int  # of data
    width: int  # without the empty columns on the right
    padded_width: int  # with them


def find_start(name: str, rows: Sequence[Row], options: ReadOptions) -> Start:
    """Pass over titles and notes, and tell a header from data. Cells come stripped."""
    filled = [n for n, row in enumerate(rows) if any(row)]
    if not filled:
        raise NoRowsError(f"{name} is empty.")
    check_count(name, "columns", max(map(len, rows)), MOST_COLUMNS)
    if options.layout == "netflix":
        return Start(None, filled[0], 3, 3)
    usual = Counter(len(rows[n]) for n in reversed(filled)).most_common(1)[0][0]
    top = next((n for n in filled if not _is_note(rows[n], usual, options)), filled[0])
    if any(_opens_netflix_block(rows[n]) for n in filled if n <= top):
        raise ForetasteError(
            f"{name} starts with {quoted(rows[filled[0]][0])}, like a Netflix file. Set ",
            Setting("layout"),
            " to netflix.",
        )
    if options.is_matrix:  # its labels are told from its ratings once it is all read
        top = next((n for n in filled if n >= top and len(rows[n]) >= usual - 1), top)
        if (
            len(rows) > top + 2
            and not rows[top][0]
            and len({*filter(None, rows[top])}) == 1 < usual - 2 < _length(rows[top + 1])
        ):
            top += not is_number_like(max(rows[top]))  # one name over all columns, as pandas writes
        width = max(usual, len(rows[top]))
        return Start(None, top, width, width)
    named = None if options.header is False else _header_row(rows, top, options)
    if named is None or all(map(_is_value, filter(None, rows[named]))):
        if options.header or (options.header is None and _has_no_names(name, rows[top:])):
            top += 1
            if top > filled[-1]:
                raise NoRowsError(_ONLY_HEADER.format(name))
        width = max([_length(row) for row in rows[top:] if len(row) <= usual] or [usual]) or usual
        return Start(None, top, width, usual)
    if named == filled[-1] and len(rows) < HEAD_ROWS:  # so this is the whole file
        raise NoRowsError(_ONLY_HEADER.format(name))
    names = rows[named]
    if (
        names[0]
        and not plain_name(names[0])
        and all(len(r) < _length(names) for r in rows[named + 1 :])
    ):
        names = names[1:]  # a mark such as `//`, with no column below it
    return Start(list(names[: _length(names)]), named + 1, _length(names), len(names))


def refuse_first_row(place: str, oddity: str) -> NoReturn:
    raise ForetasteError(
        f"{place}: the first row {oddity}, and may not be data. Set ",
        Setting("header", True),
        " if it is not, or ",
        Setting("header", False),
        " if it is.",
    )


def columns_of(
    name: str, cells: pl.DataFrame, place: Callable[[int], str], start: Start, options: ReadOptions
) -> list[Column]:
    """The columns of the rows below the header, without blank rows or repeats of the header."""
    first, rest = cells.to_series(), cells.get_columns()[1:]
    rows = np.flatnonzero(is_blank(first).to_numpy())
    for column in rest:
        rows = rows[is_blank(column.gather(rows)).to_numpy()] if len(rows) else rows
    if start.header and all(dtype == pl.String for dtype in cells.dtypes):
        again = (first == start.header[0]).arg_true()
        same = [n for n in again if [c or "" for c in cells.row(n)[: start.width]] == start.header]
        rows = np.union1d(rows, np.array(same, np.int64))
    if len(rows) == len(cells):
        raise NoRowsError(_ONLY_HEADER.format(name))
    if len(rows) and not options.is_matrix:  # whose empty rows may be users who rated nothing
        kept = np.delete(np.arange(len(cells)), rows)
        cells, whole = cells[kept], place

        def place(row: int) -> str:
            return whole(int(kept[row]))

    _check_row_lengths(cells, start, place)
    titles = column_titles(start.header, start.width)
    return [Column.of(title, c, place, False) for title, c in zip(titles, cells, strict=False)]


def _check_row_lengths(cells: pl.DataFrame, start: Start, place: Callable[[int], str]) -> None:
    """Refuse cells past the last column, except a remark beside a complete row."""
    for n in range(start.width, cells.width):
        beyond = (~is_blank(cells[:, n])).arg_true()
        if n < start.padded_width and len(beyond):
            gaps = [is_blank(column.gather(beyond)) for column in cells[:, : start.width]]
            beyond = beyond.filter(np.any(gaps, axis=0))
        if len(beyond):
            row = ["" if cell is None else str(cell) for cell in cells.row(beyond[0])]
            raise ForetasteError(
                f"{place(beyond[0])}: the row has more than the table's {start.width} columns: "
                f"{quoted(' | '.join(row[: _length(row)]))}. Look for a doubled separator, or "
                f"one in a value that is not quoted, or give ",
                Setting("separator"),
                ".",
            )


def _length(row: Row) -> int:
    return next((n + 1 for n in reversed(range(len(row))) if row[n]), 0)


def _opens_netflix_block(row: Row) -> bool:
    return _length(row) == 1 and row[0].endswith(":") and row[0][:-1].isdecimal()


def _is_note(row: Row, usual: int, options: ReadOptions) -> bool:
    if len(row) != usual and row[0].startswith(("#", "%")):
        return True
    if is_number_like(row[0]):
        return False
    return _length(row) == 1 < usual or _length(row) < options.fewest_columns <= usual != len(row)


def _header_row(rows: Sequence[Row], top: int, options: ReadOptions) -> int | None:
    """The row with the most column names above the data, or else a first row unlike the rest."""
    full = Counter(map(_length, reversed(rows[top:]))).most_common(2)
    length = next(length for length, _ in full if length)
    width = None if length > 2 else 1  # with two columns, `Rows,20` may yet be a note
    best, most = None, 1
    for n, row in enumerate(rows[: top + 30]):
        names = sum(is_column_name(cell, options.chosen) for cell in row[:100])
        if names > most:
            best, most = n, names
        elif _length(row) >= length and all(row[:2]) and any(map(_is_value, row[:width])):
            break
    if best is not None:
        return best
    first, below = rows[top], [row for row in rows[top + 1 :] if any(row)]
    if options.header:
        return top
    if any(map(_is_value, first)):
        return None
    if any(is_column_name(cell, options.chosen) for cell in first[:100]):
        return top
    if options.subject == "ids":
        return None
    for n, cell in enumerate(first):
        values = sum(_is_value(row[n]) for row in below if n < len(row))
        if not (is_number_like(cell) or cell[0].isdigit()) and 2 * values > len(below):
            return top
    return None


def _has_no_names(name: str, rows: Sequence[Row]) -> bool:
    """Whether the first row only numbers the columns, as pandas does for want of names."""
    first, below = [cell for cell in rows[0] if cell], [row for row in rows[1:] if any(row)]
    if len(first) < 2 or not below or first != [str(n) for n in range(len(first))]:
        return False
    if any(all(len(row) > n and not _is_value(row[n]) for row in below) for n in range(len(first))):
        return True
    if len(first) > 2 and len(below) > 5:
        refuse_first_row(name, f"is {', '.join(first[:3])}")
    return False


def _is_value(cell: str) -> bool:
    return any(map(str.isdigit, cell[:2])) and is_number_like(cell)
