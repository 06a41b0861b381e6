"""Ratings and pairs from files and frames."""

from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from foretaste.checks import check_choice
from foretaste.data.blocks import gather, to_array
from foretaste.data.ratings import Ratings
from foretaste.data.sorting import narrowed, pair_keys, sort_pairs
from foretaste.errors import ForetasteError
from foretaste.io.columns.cells import (
    Missing,
    encode_ids,
    id_cells,
    is_blank,
    numbers,
    refuse_number,
)
from foretaste.io.columns.roles import SUMMARY_LABEL, as_list, is_named_for
from foretaste.io.columns.scales import ANY_SCALE, checked_scale, find_scale
from foretaste.io.columns.times import read_times
from foretaste.io.formats.layouts import LAYOUTS, long_columns
from foretaste.io.formats.tables import Part, read_tables, source_name
from foretaste.io.limits import MOST_IDS, MOST_RATINGS, check_count
from foretaste.io.repeats import POLICIES, merge_repeats, refuse_repeats
from foretaste.io.report import Report
from foretaste.io.table import Column, NoRowsError, Request, option, quoted
from foretaste.kernels.csr import CSR


class _Source(NamedTuple):
    name: str
    columns: dict[str, Column]
    by_position: bool
    is_part: bool


def read_ratings(
    source: Any,
    *,
    user: str | int | None = None,
    item: str | int | None = None,
    rating: str | int | None = None,
    time: str | int | bool | None = None,
    layout: str = "long",
    scale: tuple[float, float] | None = None,
    missing: Any = None,
    duplicates: str = "last",
    time_format: str | None = None,
    header: bool | None = None,
    skip_columns: Any = None,
    sheet: str | int | None = None,
    separator: str | None = None,
    encoding: str | None = None,
) -> Ratings:
    """Read ratings, or raise a `ForetasteError` that says where and why they cannot be.

    Args:
        source: A path, glob or list of paths (`"-"` is standard input), a pandas, Polars or Arrow
            table, a SciPy sparse matrix, or `(user, item, rating)` tuples.
        user, item, rating, time: A column's name or 0-based position. By default columns are found
            by name, or taken in this order. `time=False` ignores times.
        layout: `long`, `users-by-items`, `items-by-users` or `netflix`.
        scale: The lowest and highest possible rating. Anything outside it is an error. By default
            it is the ratings' own range, and values that look like markers or ids are refused.
        missing: Values that mean "not rated". Empty cells and `NaN` always do.
        duplicates: For a pair rated twice: keep the `last`, take the `mean`, or raise an `error`.
        time_format: A `strftime` pattern, for dates that are unusual or ambiguous.
        header: Whether the first row names the columns. By default this is worked out.
        skip_columns: Columns to leave out, by name or position.
        sheet: A spreadsheet's sheet, by name or position.
        separator: What parts the fields. By default this is worked out.
        encoding: The text's encoding, UTF-8 by default.
    """
    scale = None if scale is None else checked_scale(scale)
    check_choice("duplicates", duplicates, POLICIES)
    if isinstance(source, Ratings):
        if missing is None:
            return _adjusted(source, scale, time)
        source, user, item, rating, layout = source.to_frame(), None, None, None, "long"
    choices = {"user": user, "item": item, "rating": rating, "time": time}
    markers = Missing.of(as_list(missing))
    request = Request("ratings", layout, header, sheet, separator, encoding, [*choices.values()])
    return _build(
        _open(source, request, choices, skip_columns, markers),
        markers,
        scale,
        duplicates,
        time_format,
    )


def read_pairs(
    source: Any,
    *,
    user: str | int | None = None,
    item: str | int | None = None,
    time: str | int | bool | None = None,
    layout: str = "long",
    missing: Any = None,
    time_format: str | None = None,
    header: bool | None = None,
    skip_columns: Any = None,
    sheet: str | int | None = None,
    separator: str | None = None,
    encoding: str | None = None,
) -> pl.DataFrame:
    """The columns user, item and, if present, time, in input order and with repeats kept.

    Sources and settings are those of `read_ratings`. A rating column is ignored.
    """
    if isinstance(source, Ratings):
        return _adjusted(source, None, time).to_frame().drop("rating")
    choices = {"user": user, "item": item, "rating": False, "time": time}
    request = Request("pairs", layout, header, sheet, separator, encoding, [*choices.values()])
    columns = _open(source, request, choices, skip_columns, Missing.of(as_list(missing))).columns
    pairs = {role: id_cells(columns[role], role) for role in ("user", "item")}
    if (times := _times(columns, time_format)) is not None:
        pairs["time"] = pl.Series(times)
    return pl.DataFrame(pairs)


def read_ids(source: Any, *, encoding: str | None = None) -> pl.Series:
    """Item ids from a file with one to a line, or from a table with a column named for them."""
    columns = []
    for table in read_tables(source, Request("ids", encoding=encoding)):
        names = [*enumerate(table.header or [])]
        named = [n for ranks in (1, 2) for n, name in names if is_named_for("item", name, ranks)]
        columns.append(table.read({})[named[0] if named else 0])
    return id_cells(Column.joined(columns), "item")


def _adjusted(ratings: Ratings, scale: tuple[float, float] | None, time: Any) -> Ratings:
    if scale is not None and scale != ratings.scale:
        column = Column("rating", pl.Series, lambda _: "the ratings")
        ratings = replace(ratings, scale=find_scale(ratings.by_user.data, column, "", scale))
    return replace(ratings, times=None) if time is False else ratings


def _open(
    source: Any, request: Request, choices: dict[str, Any], skip_columns: Any, missing: Missing
) -> _Source:
    check_choice("layout", request.layout, LAYOUTS)
    tables = read_tables(source, request)
    first, is_part = tables[0], isinstance(source, Part)
    if is_part and source.first and not first.header:
        with suppress(NoRowsError):
            first = read_tables(source.first, request)[0]
    if first.header:  # `split` leaves the header in the first part alone
        tables = [
            replace(table, header=first.header)
            if not table.header and table.width == first.width
            else table
            for table in tables
        ]
    parts = [long_columns(table, request, choices, skip_columns, missing) for table in tables]
    for table, part in zip(tables, parts, strict=True):
        if part.keys() != parts[0].keys():
            raise ForetasteError(
                f"Of {first.name} and {table.name}, only one has times. "
                "Set time=False (--no-time) to read them together."
            )
    columns = {role: Column.joined([part[role] for part in parts]) for role in parts[0]}
    by_position = request.layout == "long" and not all(table.header for table in tables)
    return _Source(source_name(tables), columns, by_position, is_part)


def _build(
    source: _Source,
    missing: Missing,
    scale: tuple[float, float] | None,
    duplicates: str,
    time_format: str | None,
) -> Ratings:
    """Columns are loaded, shrunk and dropped one by one, which sets the peak of memory."""
    values, columns = _values(source, missing), source.columns
    n_rows = len(values)
    if np.isnan(values.min()):
        rated = np.flatnonzero(~np.isnan(values))
        if not len(rated):
            raise NoRowsError(f"{source.name} has no ratings: every row counts as not rated.")
        for role in ("user", "item"):  # a stray note is no unrated row
            id_cells(columns[role].take(np.flatnonzero(np.isnan(values))), role)
        values, columns = values[rated], {role: c.take(rated) for role, c in columns.items()}
    values = narrowed(values)

    users, user_rows = encode_ids(columns["user"], "user")
    items, item_rows = encode_ids(columns["item"], "item")
    check_count(source.name, "users or items", max(len(users), len(items)), MOST_IDS)
    first_pair = users.values[user_rows[:1]].item(), items.values[item_rows[:1]].item()
    _check_last_row(
        columns["rating"], values, users.values[user_rows[-1]], items.values[item_rows[-1]]
    )
    scale = ANY_SCALE if scale is None and source.is_part else scale
    scale = find_scale(values, columns["rating"], source.name, scale)
    keys = pair_keys(user_rows, item_rows, len(items))
    del user_rows, item_rows
    starts, partners, positions, repeats = sort_pairs(keys, len(users), len(items))
    del keys
    values = gather(values, positions)
    times = _times(columns, time_format)
    times = None if times is None else gather(times, positions)

    ratings = Ratings(users, items, CSR(starts, partners, values), scale, times, positions)
    if len(repeats) and not source.is_part:
        if duplicates == "error":
            refuse_repeats(ratings, repeats, columns["rating"])
        ratings = merge_repeats(ratings, repeats, duplicates)
    names = {role: c.name for role, c in columns.items() if role != "time" or times is not None}
    report = Report(
        source.name,
        names,
        source.by_position,
        first_pair,
        n_rows - len(values) + columns["rating"].skipped,
        len(repeats),
        duplicates,
    )
    return replace(ratings, report=report)


def _values(source: _Source, missing: Missing) -> NDArray[Any]:
    """The ratings, with NaN where a row has none."""
    column = source.columns["rating"]
    cells = column.load()
    if not len(cells):
        raise NoRowsError(f"There are no ratings in {source.name}: it has no rows.")
    check_count(source.name, "rows", len(cells), MOST_RATINGS)
    values, bad = numbers(cells, missing)
    if len(bad):
        advice = f" If {quoted(column.name)} is the wrong column, set {option('rating')}."
        refuse_number(column, cells, bad[0], "rating", advice * (2 * len(bad) > len(cells)))
    return to_array(values)


def _times(columns: dict[str, Column], time_format: str | None) -> NDArray[np.int64] | None:
    if (column := columns.get("time")) is None:
        return None
    cells = column.load()
    if len(cells) and is_blank(cells[:1])[0] and is_blank(cells).all():
        return None
    return read_times(Column.of(column.name, cells, column.place), time_format)


def _check_last_row(column: Column, values: NDArray[Any], *ids: Any) -> None:
    for id in ids:
        if len(values) > 1 and SUMMARY_LABEL.fullmatch(str(id)):
            above = values[:-1].astype(np.float64)
            if np.isclose(values[-1], [above.sum(), above.mean()], rtol=0.01).any():
                column.refuse(
                    len(values) - 1,
                    f"{quoted(id)} with {values[-1]:g} is a totals row, not a rating. Remove it.",
                )
