"""Tables about items or users."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from foretaste.checks import check_choice
from foretaste.data.attributes import Attributes
from foretaste.data.ids import Ids
from foretaste.data.times import is_date
from foretaste.errors import ForetasteError, Setting, listed, quoted
from foretaste.io.columns.cells import (
    Missing,
    cleaned,
    encode_ids,
    is_blank,
    numbers,
    refuse_number,
)
from foretaste.io.columns.roles import (
    LABEL_NAMES,
    SUMMARY_LABEL,
    as_list,
    is_column_name,
    is_named_for,
    plain_name,
    position,
    positions,
)
from foretaste.io.columns.times import seconds_or_null
from foretaste.io.formats.tables import read_tables
from foretaste.io.table import Column, RawTable, ReadOptions

SECONDS_PER_YEAR = 365.2425 * 86_400
FEWEST_ROWS = 20  # below this, a column of distinct values may yet be a category

_CODE_NAMES = re.compile(r"(?i:zip|postal|postcode|isbn|(\b|_)(id|code)$)|[a-z](Id|ID|Code)$")


def read_attributes(
    source: Any,
    *,
    id: str | int | None = None,
    label: str | int | bool | None = None,
    columns: Any = None,
    about: str | None = None,
    missing: Any = None,
    time_format: str | None = None,
    header: bool | None = None,
    skip_columns: Any = None,
    sheet: str | int | None = None,
    separator: str | None = None,
    encoding: str | None = None,
) -> Attributes:
    """Read a table with one row for each item or user.

    Args:
        source: Anything that `read_ratings` takes. The settings not listed here are its too.
        id: The column of ids. By default the first that is named like one, or else the first.
        label: The column to show beside ids, or `False`. By default a title or a name.
        columns: The features. By default every other column, except those that say nothing:
            empty ones, and text that differs in nearly every row.
        about: `"items"` or `"users"`, to pick from a folder or a table that has both.
    """
    if isinstance(source, Attributes):
        return source
    if about is not None:
        check_choice("about", about, ("items", "users"))
    chosen = [id, label, *as_list(columns)]
    options = ReadOptions(about or "attributes", "long", header, sheet, separator, encoding, chosen)
    table, cells = _joined(read_tables(source, options))
    free = sorted(set(range(table.width)) - set(positions(table, skip_columns, "skip_columns")))
    if not free or not len(cells[0].load()):
        raise ForetasteError(f"There are no attributes in {table.name}: it is empty.")

    id_at = _find_id(table, free, about) if id is None else position(table, id, "id")
    if id_at is None:
        assert table.index is not None
        id_column = Column.of("the index", table.index, cells[0].place)
    else:
        id_column = cells[id_at]
    ids, rows = encode_ids(id_column, "id")
    free = [n for n in free if n != id_at]
    _check_last_row(id_column, ids.values[rows], [cells[n] for n in free])
    wanted = None if columns is None else positions(table, columns, "columns")
    if label is None or label is True:
        label_at = _find_label(table, cells, [n for n in free if n not in (wanted or [])])
    else:
        label_at = None if label is False else position(table, label, "label")

    markers = Missing.of(as_list(missing))
    features: dict[str, pl.Series] = {}
    for n in [n for n in free if n != label_at] if wanted is None else wanted:
        feature = _feature(cells[n], markers, time_format)
        if wanted is not None and feature is None:
            cells[n].refuse(0, f"{quoted(cells[n].name)} holds records, which cannot be features.")
        if feature is not None and (wanted is not None or _says_something(feature)):
            features[cells[n].name + f" {n}" * (cells[n].name in features)] = feature
    frame = pl.DataFrame(features)
    order = _one_row_each(id_column, ids, rows, frame)
    labels = None if label_at is None else _text(cells[label_at]).gather(order).to_list()
    return Attributes(
        ids,
        None if labels is None else np.array(labels, object),
        frame[order] if features else frame,
    )


def _joined(tables: list[RawTable]) -> tuple[RawTable, list[Column]]:
    first = tables[0]
    for table in tables:
        if table.width != first.width or table.header not in (None, first.header):
            raise ForetasteError(
                f"{table.name} has the columns {listed(table.titles)}, unlike {first.name}."
            )
    parts = zip(*(table.read({}) for table in tables), strict=True)
    return first, [Column.joined(part) for part in parts]


def _find_id(table: RawTable, free: list[int], about: str | None) -> int | None:
    """The position of the ids, or `None` where they are a pandas frame's index."""
    roles = [about.removesuffix("s")] if about else ["item", "user"]
    for n in free:
        name = table.titles[n]
        if plain_name(name) == "id" or any(is_named_for(role, name, 1) for role in roles):
            return n
    if table.index is None:
        return free[0]
    if table.read({})[-1].load() is table.index:  # a named index is also the last column
        return table.width - 1
    is_leftover = table.index.dtype.is_integer() and not is_column_name(table.titles[free[0]])
    return free[0] if is_leftover else None


def _check_last_row(column: Column, ids: NDArray[Any], others: list[Column]) -> None:
    """Refuse a total or a note below ids that are otherwise numbers."""
    if len(ids) < 2 or str(ids[-1]).isdecimal() or ids.dtype != object:
        return
    is_alone = all(is_blank(other.load()[-1:])[0] for other in others)
    if (is_alone or SUMMARY_LABEL.fullmatch(ids[-1])) and all(map(str.isdecimal, ids[:-1])):
        column.refuse(
            len(ids) - 1, f"{quoted(ids[-1])} is a total or a note, not an id. Remove it."
        )


def _find_label(table: RawTable, cells: list[Column], free: list[int]) -> int | None:
    if table.header:
        return next((n for n in free if LABEL_NAMES.fullmatch(plain_name(table.titles[n]))), None)
    if not free or cells[free[0]].load().dtype != pl.String:
        return None
    # Without a header, a title is the text right after the id that few rows share.
    text = _text(cells[free[0]]).drop_nulls()
    worded = text.str.contains(r"\p{L}.") & ~text.str.contains(r"\||://")
    is_title = len(text) and min(worded.sum(), text.n_unique()) > 0.8 * len(text)
    return free[0] if is_title and not is_date(text[0]) else None


def _text(column: Column) -> pl.Series:
    cells = column.load()
    if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary):
        cells = pl.Series([None if cell is None else str(cell) for cell in cells.to_list()])
    text = cells.cast(pl.String)
    return (text if column.is_typed else cleaned(text)).replace("", None)


def _feature(column: Column, missing: Missing, time_format: str | None) -> pl.Series | None:
    """A column as numbers, categories or lists of categories."""
    cells = column.load()
    dtype = cells.dtype
    if isinstance(dtype, pl.List | pl.Array) and not dtype.inner.is_nested():
        return cells.cast(pl.List(pl.String)).list.drop_nulls()
    if dtype.is_nested():
        return None
    if dtype in (pl.Date, pl.Datetime):
        return _years(seconds_or_null(column, cells, None))
    text = _text(column)
    if dtype in (pl.Categorical, pl.Enum):
        return text
    present = text.filter(~text.str.to_lowercase().is_in(missing.words))
    is_code = _CODE_NAMES.search(column.name) or present.str.contains("^0[0-9]+$").any()
    values, bad = numbers(cells if dtype.is_numeric() or dtype == pl.Boolean else text, missing)
    if not is_code and len(bad) <= 0.2 * len(present):
        if len(bad):
            advice = " To leave the column out, use ", Setting("skip_columns"), "."
            refuse_number(column, cells, bad[0], quoted(column.name) + " value", *advice)
        return values.cast(pl.Float64).fill_nan(None)
    if sum(map(is_date, sample := present.head(50))) > 0.8 * len(sample):
        return _years(seconds_or_null(replace(column, load=lambda: text), text, time_format))
    # Only the caller's own markers count here, since `NA` and `None` are real categories.
    text = text.set(text.str.to_lowercase().is_in(missing.given).fill_null(False), None)
    return _lists(text)


def _years(seconds: pl.Series) -> pl.Series:
    return 1970 + seconds / SECONDS_PER_YEAR


def _lists(text: pl.Series) -> pl.Series:
    """Split `Action|Comedy`. Commas and semicolons count only where the parts recur."""
    is_bracketed = len(text.drop_nulls()) and text.str.contains(r"^\[.*\]$").all()
    for mark in ",|;" if is_bracketed else "|;,":
        if text.str.contains(mark, literal=True).any():
            parts = pl.element().str.strip_chars(" []'\"" if is_bracketed else None)
            lists = text.str.split(mark).list.eval(parts.filter(parts != ""))
            if mark == "|" or is_bracketed or lists.explode().n_unique() <= text.n_unique():
                return lists
    return text


def _says_something(feature: pl.Series) -> bool:
    values = (feature.explode() if feature.dtype == pl.List else feature).drop_nulls()
    if values.dtype == pl.String and len(values) >= FEWEST_ROWS:
        return values.n_unique() <= 0.9 * len(values)
    return len(values) > 0


def _one_row_each(
    column: Column, ids: Ids, rows: NDArray[np.int32], features: pl.DataFrame
) -> NDArray[np.int64]:
    """Each id's first row. An id may come again only with the same features."""
    order = np.unique(rows, return_index=True)[1]
    if len(order) < len(rows):
        for feature in features:
            if (differs := feature.ne_missing(feature.gather(order[rows]))).any():
                row = differs.arg_true()[0]
                column.refuse(
                    row,
                    f"the id {quoted(ids.values[rows[row]])} comes again, with another "
                    f"{quoted(feature.name)} than at {column.place(int(order[rows[row]]))}. "
                    "Give each id one row, as in Action|Comedy, or choose the id column with ",
                    Setting("id"),
                    ".",
                )
    return order
