"""Tables about items or users."""

import re
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from foretaste.checks import check_choice
from foretaste.data.attributes import LIST_MARKS, Attributes
from foretaste.data.features import UNSPACED
from foretaste.data.ids import Ids
from foretaste.data.packing import flattened, vector_column, vectors_of
from foretaste.data.times import is_date
from foretaste.errors import ForetasteError, ForetasteWarning, Setting, listed, quoted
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
from foretaste.io.table import Column, NoRowsError, RawTable, ReadOptions

SECONDS_PER_YEAR = 365.2425 * 86_400
LONG_TEXT = 5  # words, on average; a name, an address or a code has fewer
FEWEST_ROWS = 20  # below this, a column of distinct values may yet be a category

_WRITTEN_VECTOR = r"\[[-+,e\d\s]*\.[-+.,e\d\s]*\]"  # as pandas writes one to a CSV file
_CODE_NAMES = re.compile(r"(?i:zip|postal|postcode|isbn|(\b|_)(id|code)$)|[a-z](Id|ID|Code)$")


class LeftOutWarning(ForetasteWarning):
    """A column of attributes was not used."""


def read_attributes(
    source: Any,
    *,
    id: str | int | None = None,
    label: str | int | bool | None = None,
    columns: Any = None,
    text: Any = None,
    about: str | None = None,
    like: Attributes | None = None,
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
            empty ones, and short text that differs in nearly every row.
        text: Columns of free text, whose words are learned from. Long text that differs in nearly
            every row is taken as such by default.
        about: `"items"` or `"users"`, to pick from a folder or a table that has both.
        like: An earlier table. Its columns are read as they were then, however few the rows.
    """
    if isinstance(source, Attributes):
        return source
    if about is not None:
        check_choice("about", about, ("items", "users"))
    chosen = [id, label, *as_list(columns), *as_list(text)]
    options = ReadOptions(about or "attributes", "long", header, sheet, separator, encoding, chosen)
    table, cells = _joined(read_tables(source, options))
    free = sorted(set(range(table.width)) - set(positions(table, skip_columns, "skip_columns")))
    if not free or not len(cells[0].load()):
        raise NoRowsError(f"There are no attributes in {table.name}: it is empty.")

    id_at = _find_id(table, free, about) if id is None else position(table, id, "id")
    if id_at is None:
        assert table.index is not None
        id_column = Column.of("the index", table.index, cells[0].place)
    else:
        id_column = cells[id_at]
    ids, rows = encode_ids(id_column, "id")
    free = [n for n in free if n != id_at]
    _check_last_row(id_column, ids.values[rows], [cells[n] for n in free])
    worded = positions(table, text, "text")
    wanted = [*dict.fromkeys(positions(table, columns, "columns") + worded)]
    if label is None or label is True:
        label_at = _find_label(table, cells, [n for n in free if n not in wanted or n in worded])
    else:
        label_at = None if label is False else position(table, label, "label")

    markers, earlier = Missing.of(as_list(missing)), like.kinds if like else {}
    features: dict[str, pl.Series] = {}
    texts, left_out = [], {}
    for n in wanted if columns is not None else [n for n in free if n != label_at or n in worded]:
        name = cells[n].name + f" {n}" * (cells[n].name in features)
        kind = "text" if n in worded else earlier.get(name)
        feature = _feature(cells[n], kind, markers, time_format)
        if feature is None:
            if n in wanted:
                cells[n].refuse(0, f"{quoted(name)} holds records, which cannot be features.")
            left_out[name] = "records"
        elif kind == "text" or (kind is None and _is_long_text(feature)):
            features[name] = feature
            texts.append(name)
        elif n in wanted or kind or not (fault := _why_useless(feature)):
            features[name] = feature
        else:
            left_out[name] = fault
    if unused := [name for name, why in left_out.items() if why != "empty"]:
        warnings.warn(
            LeftOutWarning(
                f"Nothing is learned from {listed(unused)} in {table.name}: {left_out[unused[0]]}. "
                "For free text, set ",
                Setting("text"),
                "; to leave a column out quietly, ",
                Setting("skip_columns"),
                ".",
            ),
            stacklevel=2,
        )
    frame = pl.DataFrame(features)
    order = _one_row_each(id_column, ids, rows, frame)
    labels = None if label_at is None else _text(cells[label_at]).gather(order).to_list()
    return Attributes(
        ids,
        None if labels is None else np.array(labels, object),
        frame[order] if features else frame,
        tuple(texts),
        left_out,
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


def _feature(
    column: Column, kind: str | None, missing: Missing, time_format: str | None
) -> pl.Series | None:
    """A column as numbers, text, lists of categories or embeddings. `kind` may say which."""
    cells = column.load()
    dtype = cells.dtype
    if isinstance(dtype, pl.List | pl.Array) and not dtype.inner.is_nested():
        if kind in (None, "embedding") and (vectors := _embeddings(column, cells)) is not None:
            return vectors
        lists = cells.cast(pl.List(pl.String)).list.drop_nulls()
        return lists.list.join(" ") if kind == "text" else lists
    if dtype.is_nested():
        return None
    if dtype in (pl.Date, pl.Datetime):
        return _years(seconds_or_null(column, cells, None))
    text = _text(column)
    if dtype in (pl.Categorical, pl.Enum) and kind is None:
        return text
    if kind in ("text", "category", "categories"):
        text = _unmarked(text, missing)
        return _lists(text) if kind == "categories" else text
    if re.fullmatch(_WRITTEN_VECTOR, str(text.drop_nulls().first())):
        written = text.str.extract_all(r"[^\[\],\s]+").cast(pl.List(pl.Float32), strict=False)
        if (vectors := _embeddings(column, written)) is not None:
            return vectors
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
    text = _unmarked(text, missing)
    lists = _lists(text)
    # Commas and bars also occur in prose, whose pieces are no categories.
    return text if _is_long_text(text) and not _are_tags(lists) else lists


def _unmarked(text: pl.Series, missing: Missing) -> pl.Series:
    """Only the caller's own markers count in text, since `NA` and `None` are real categories."""
    if not missing.given:
        return text
    return text.set(text.str.to_lowercase().is_in(missing.given).fill_null(False), None)


def _embeddings(column: Column, lists: pl.Series) -> pl.Series | None:
    """Lists of floats as vectors. An empty list is no vector."""
    assert isinstance(lists.dtype, pl.List | pl.Array)
    if not lists.dtype.inner.is_float():
        return None
    lists = lists.cast(pl.List(pl.Float32))
    sizes = lists.list.len().replace(0, None)
    if not (size := max(sizes.drop_nulls().mode(), default=0)):
        return None
    if (odd := sizes != size).any():
        if 2 * odd.sum() >= sizes.count() or (flattened(lists) % 1 == 0).all():
            return None
        row = odd.arg_true()[0]
        column.refuse(
            row, f"{quoted(column.name)} has {sizes[row]} numbers, and not the usual {size!r}."
        )
    vectors = pl.select(pl.when(sizes > 0).then(lists)).to_series().cast(pl.Array(pl.Float32, size))
    return vector_column(vectors_of(vectors))


def _is_long_text(feature: pl.Series) -> bool:
    if feature.dtype != pl.String or not len(text := feature.drop_nulls()):
        return False
    sample = text.gather_every(1 + len(text) // 1000)
    # In a script without spaces, a word is about two characters.
    words = sample.str.count_matches(rf"[{UNSPACED}]{{1,2}}|[^\s{UNSPACED}]+")
    return words.sum() >= LONG_TEXT * len(sample) and 2 * text.n_unique() > len(text)


def _are_tags(lists: pl.Series) -> bool:
    if lists.dtype != pl.List:
        return False
    parts = flattened(lists).head(5000)
    return len(parts) >= 2 * min(lists.count(), 2500) and not _is_long_text(parts)


def _years(seconds: pl.Series) -> pl.Series:
    return 1970 + seconds / SECONDS_PER_YEAR


def _lists(text: pl.Series) -> pl.Series:
    """Split `Action|Comedy`. Commas and semicolons count only where the parts recur."""
    is_bracketed = len(text.drop_nulls()) and text.str.contains(r"^\[.*\]$").all()
    for mark in ",|;" if is_bracketed else LIST_MARKS:
        if text.str.contains(mark, literal=True).any():
            parts = pl.element().str.strip_chars(" []'\"" if is_bracketed else None)
            lists = text.str.split(mark).list.eval(parts.filter(parts != ""))
            if mark == "|" or is_bracketed or lists.explode().n_unique() <= text.n_unique():
                return lists
    return text


def _why_useless(feature: pl.Series) -> str | None:
    values = (flattened(feature) if feature.dtype == pl.List else feature).drop_nulls()
    is_varied = values.dtype == pl.String and values.n_unique() > 0.9 * len(values)
    if is_varied and len(values) >= FEWEST_ROWS:
        return "differs in nearly every row"
    return None if len(values) else "empty"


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
