"""Ratings, events and pairs from files, frames and databases."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Unpack

import polars as pl

from foretaste.checks import check_choice
from foretaste.data.events import Events
from foretaste.data.ratings import Ratings
from foretaste.errors import ForetasteError, Setting
from foretaste.io.assembly import assemble_events, assemble_ratings
from foretaste.io.columns.cells import id_cells
from foretaste.io.columns.roles import is_named_for
from foretaste.io.columns.scales import checked_scale, find_scale
from foretaste.io.formats.tables import SourcePart, read_tables
from foretaste.io.long_table import LongTable
from foretaste.io.options import FileSettings, ReadOptions
from foretaste.io.repeats import POLICIES
from foretaste.io.table import Column, NoRatingsError


def read_ratings(
    source: Any,
    *,
    user: str | int | None = None,
    item: str | int | None = None,
    rating: str | int | None = None,
    time: str | int | bool | None = None,
    order: str | int | None = None,
    weight: str | int | None = None,
    scale: tuple[float, float] | None = None,
    values: Mapping[Any, float] | None = None,
    unrated: str = "skip",
    duplicates: str = "last",
    **settings: Unpack[FileSettings],
) -> Ratings:
    """Read ratings, or raise a `ForetasteError` that says where and why they cannot be.

    Args:
        source: A path, glob or list of paths (`"-"` is standard input), a pandas, Polars or Arrow
            table, a SciPy sparse matrix, a cursor, or `(user, item, rating)` tuples.
        user, item, rating, time: A column's name or 0-based position. By default columns are found
            by name, or taken in this order. `time=False` ignores times.
        order: A column of numbers that give the order within each user. Used only when named.
        weight: A column of weights of 0 or more. Used only when named. A rating of weight 2 counts
            as two observations, and one of weight 0 is only an event.
        scale: The lowest and highest possible rating. Anything outside it is an error. By default
            it is the ratings' own range, and values that look like markers or ids are refused.
        values: The number for each rating given as a word, as in `{"dislike": 0, "like": 1}`.
        unrated: Whether to `skip` a row that is not rated, or keep it as an `event`.
        duplicates: For a pair rated twice: keep the `last`, take the `mean`, or raise an `error`.
        layout: `long`, `users-by-items`, `items-by-users` or `netflix`.
        missing: Values that mean "not rated". Empty cells and `NaN` always do.
        query: SQL. The source is then a SQLite or DuckDB file, a URL or an open connection.
        time_format: A `strftime` pattern, for dates that are unusual or ambiguous.
        header: Whether the first row names the columns. By default this is worked out.
        skip_columns: Columns to leave out, by name or position.
        sheet: A spreadsheet's sheet, by name or position.
        separator: What parts the fields. By default this is worked out.
        encoding: The text's encoding, UTF-8 by default.
    """
    scale = None if scale is None else checked_scale(scale)
    check_choice("duplicates", duplicates, POLICIES)
    check_choice("unrated", unrated, ("skip", "event"))
    if isinstance(source, Events):
        raise NoRatingsError("These are events, not ratings. Give them as ", Setting("events"), ".")
    if isinstance(source, Ratings):
        return _adjusted(source, scale, time, settings.get("missing"), unrated)
    if isinstance(source, SourcePart) and (weight is not None or unrated == "event"):
        setting = Setting("unrated", "event") if weight is None else Setting("weight")
        raise ForetasteError("A cluster fits plain ratings. Leave out ", setting, ".")
    roles = _roles(user, item, rating, time, order, weight)
    table = LongTable.read(source, ReadOptions("ratings", roles, values=values, **settings))
    return assemble_ratings(table, scale, unrated, duplicates)


def read_events(
    source: Any,
    *,
    user: str | int | None = None,
    item: str | int | None = None,
    time: str | int | bool | None = None,
    order: str | int | None = None,
    weight: str | int | None = None,
    **settings: Unpack[FileSettings],
) -> Events:
    """Read who had what: views, plays or purchases. Pairs may repeat.

    Sources and settings are those of `read_ratings`. A rating column is ignored, and in a matrix
    every cell that is neither blank nor 0 is an event.
    """
    if isinstance(source, Ratings | Events):
        events = source.to_events() if isinstance(source, Ratings) else source
        return replace(events, times=None) if time is False else events
    roles = _roles(user, item, False, time, order, weight)
    table = LongTable.read(source, ReadOptions("events", roles, **settings))
    return assemble_events(table)


def read_pairs(
    source: Any,
    *,
    user: str | int | None = None,
    item: str | int | None = None,
    time: str | int | bool | None = None,
    **settings: Unpack[FileSettings],
) -> pl.DataFrame:
    """The columns user, item and, if present, time, in input order and with repeats kept.

    Sources and settings are those of `read_ratings`. A rating column is ignored.
    """
    if isinstance(source, Ratings | Events):
        return source.to_frame().drop(
            "rating", "order", "weight", *["time"] * (time is False), strict=False
        )
    table = LongTable.read(
        source, ReadOptions("pairs", _roles(user, item, False, time), **settings)
    )
    pairs = {role: id_cells(table.columns[role], role) for role in ("user", "item")}
    if (times := table.times()) is not None:
        pairs["time"] = pl.Series(times)
    return pl.DataFrame(pairs)


def read_listed(source: Any, *, encoding: str | None = None) -> pl.DataFrame:
    """The column item, from a file with an id on each line or a table with a column named for it.

    If the table has a column named for users too, so has the result.
    """
    columns: dict[str, list[Column]] = {"item": [], "user": []}
    for table in read_tables(source, ReadOptions("ids", encoding=encoding)):
        names, cells = [*enumerate(table.header or [])], table.read({})
        items = [n for ranks in (1, 2) for n, name in names if is_named_for("item", name, ranks)]
        users = [n for n, name in names if items and is_named_for("user", name, 1)]
        columns["item"].append(cells[items[0] if items else 0])
        columns["user"] += [cells[n] for n in users[:1]]
    whole = {role: own for role, own in columns.items() if len(own) == len(columns["item"])}
    return pl.DataFrame({role: id_cells(Column.joined(own), role) for role, own in whole.items()})


def _roles(
    user: Any, item: Any, rating: Any, time: Any, order: Any = None, weight: Any = None
) -> dict[str, Any]:
    named = {role: c for role, c in (("order", order), ("weight", weight)) if c is not None}
    return {"user": user, "item": item, "rating": rating, "time": time} | named


def _adjusted(
    ratings: Ratings, scale: tuple[float, float] | None, time: Any, missing: Any, unrated: str
) -> Ratings:
    if time is False:
        events = ratings.unrated and replace(ratings.unrated, times=None)
        ratings = replace(ratings, times=None, unrated=events)
    if missing is not None:
        frame = ratings.to_frame()
        named: dict[str, Any] = {role: role for role in ("order", "weight") if role in frame}
        again = read_ratings(frame, scale=scale, missing=missing, unrated=unrated, **named)
        return again.with_events(ratings.unrated)
    if scale is not None and scale != ratings.scale:
        column = Column("rating", pl.Series, lambda _: "the ratings")
        ratings = replace(ratings, scale=find_scale(ratings.by_user.data, column, "", scale))
    return ratings
