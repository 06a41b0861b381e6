"""Tables about items or users."""

import warnings
from typing import Any, Unpack

import numpy as np
import polars as pl
from numpy.typing import NDArray

from foretaste.checks import check_choice
from foretaste.data.attributes import Attributes
from foretaste.data.ids import Ids
from foretaste.data.times import is_date
from foretaste.errors import ForetasteError, ForetasteWarning, Setting, listed, quoted
from foretaste.io.columns.cells import (
    encode_ids,
    is_blank,
)
from foretaste.io.columns.kinds import (
    Years,
    attribute_of,
    is_long_text,
    text_of,
    untyped,
    why_useless,
)
from foretaste.io.columns.roles import (
    LABEL_NAMES,
    SUMMARY_LABEL,
    is_column_name,
    is_named_for,
    plain_name,
    position,
    positions,
)
from foretaste.io.formats.tables import read_tables
from foretaste.io.options import FileSettings, ReadOptions, as_list
from foretaste.io.table import Column, NoRowsError, RawTable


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
    **settings: Unpack[FileSettings],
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
    roles = {"id": id, "label": label, "columns": as_list(columns), "text": as_list(text)}
    options = ReadOptions(about or "attributes", roles, **settings)
    table, cells = _joined(read_tables(source, options))
    free = sorted(
        set(range(table.width)) - set(positions(table, options.skip_columns, "skip_columns"))
    )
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

    earlier = like.kinds if like else {}
    features: dict[str, pl.Series] = {}
    unlearned: dict[str, pl.Series] = {}
    texts, left_out = [], {}
    for n in wanted if columns is not None else [n for n in free if n != label_at or n in worded]:
        name, column = untyped(cells[n], is_text=n in worded)
        name += f" {n}" * (name in features)
        kind = "text" if n in worded else earlier.get(name)
        if kind is None and like and like.unlearned and name in like.unlearned.table:
            unlearned[name] = text_of(column)
            continue
        feature = attribute_of(column, kind, options)
        if feature is None:
            if n in wanted:
                cells[n].refuse(0, f"{quoted(name)} holds records, which cannot be features.")
            left_out[name] = "records"
        elif kind == "text" or (kind is None and is_long_text(feature)):
            features[name] = feature
            texts.append(name)
        elif n in wanted or kind or not (fault := why_useless(feature)):
            features[name] = feature
        else:
            left_out[name] = fault
            if feature.count():
                unlearned[name] = feature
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
    labels = None if label_at is None else text_of(cells[label_at]).gather(order).to_list()
    roles_at = {"item": id_at, "label": label_at}
    return Attributes(
        ids,
        None if labels is None else np.array(labels, object),
        frame[order] if features else frame,
        tuple(texts),
        left_out,
        Attributes(ids, None, pl.DataFrame(unlearned)[order]) if unlearned else None,
        tuple(name for name, feature in features.items() if isinstance(feature, Years)),
        {table.titles[n]: role for role, n in roles_at.items() if n is not None},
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
    text = text_of(cells[free[0]]).drop_nulls()
    worded = text.str.contains(r"\p{L}.") & ~text.str.contains(r"\||://")
    is_title = len(text) and min(worded.sum(), text.n_unique()) > 0.8 * len(text)
    return free[0] if is_title and not is_date(text[0]) else None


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
