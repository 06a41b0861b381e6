"""Ratings, events and pairs from files and frames."""

from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from foretaste.checks import check_choice
from foretaste.data.blocks import gather, to_array
from foretaste.data.events import Events
from foretaste.data.ratings import Ratings
from foretaste.data.report import Report
from foretaste.data.sorting import narrowed, pair_keys, sort_pairs
from foretaste.data.times import NO_TIME
from foretaste.errors import ForetasteError, Setting, quoted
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
from foretaste.io.formats.tables import SourcePart, read_tables, source_name
from foretaste.io.limits import LARGEST_WEIGHT, MOST_IDS, MOST_RATINGS, check_count
from foretaste.io.repeats import POLICIES, merge_repeats, refuse_repeats
from foretaste.io.table import Column, NoRatingsError, NoRowsError, ReadOptions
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
    order: str | int | None = None,
    weight: str | int | None = None,
    layout: str = "long",
    scale: tuple[float, float] | None = None,
    missing: Any = None,
    unrated: str = "skip",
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
        order: A column of numbers that give the order within each user. Used only when named.
        weight: A column of weights of 0 or more. Used only when named. A rating of weight 2 counts
            as two observations, and one of weight 0 is only an event.
        layout: `long`, `users-by-items`, `items-by-users` or `netflix`.
        scale: The lowest and highest possible rating. Anything outside it is an error. By default
            it is the ratings' own range, and values that look like markers or ids are refused.
        missing: Values that mean "not rated". Empty cells and `NaN` always do.
        unrated: Whether to `skip` a row that is not rated, or keep it as an `event`.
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
    check_choice("unrated", unrated, ("skip", "event"))
    if isinstance(source, Events):
        raise NoRatingsError("These are events, not ratings. Give them as ", Setting("events"), ".")
    if isinstance(source, Ratings):
        if missing is None:
            return _adjusted(source, scale, time)
        frame = source.to_frame()
        named: dict[str, Any] = {role: role for role in ("order", "weight") if role in frame}
        again = read_ratings(
            frame, time=time, scale=scale, missing=missing, unrated=unrated, **named
        )
        events = [*filter(None, (_adjusted(source, None, time).unrated, again.unrated))]
        return replace(again, unrated=Events.joined(events) if events else None)
    if isinstance(source, SourcePart) and (weight is not None or unrated == "event"):
        setting = Setting("unrated", "event") if weight is None else Setting("weight")
        raise ForetasteError("A cluster fits plain ratings. Leave out ", setting, ".")
    choices = _choices(user, item, rating, time, order, weight)
    markers = Missing.of(as_list(missing))
    options = ReadOptions(
        "ratings", layout, header, sheet, separator, encoding, [*choices.values()]
    )
    opened = _open(source, options, choices, skip_columns, markers)
    return _build(opened, markers, scale, unrated, duplicates, time_format)


def read_events(
    source: Any,
    *,
    user: str | int | None = None,
    item: str | int | None = None,
    time: str | int | bool | None = None,
    order: str | int | None = None,
    weight: str | int | None = None,
    layout: str = "long",
    missing: Any = None,
    time_format: str | None = None,
    header: bool | None = None,
    skip_columns: Any = None,
    sheet: str | int | None = None,
    separator: str | None = None,
    encoding: str | None = None,
) -> Events:
    """Read who had what: views, plays or purchases. Pairs may repeat.

    Sources and settings are those of `read_ratings`. A rating column is ignored, and in a matrix
    every cell that is neither blank nor 0 is an event.
    """
    if isinstance(source, Ratings | Events):
        events = source.to_events() if isinstance(source, Ratings) else source
        return replace(events, times=None) if time is False else events
    choices = _choices(user, item, False, time, order, weight)
    options = ReadOptions("events", layout, header, sheet, separator, encoding, [*choices.values()])
    opened = _open(source, options, choices, skip_columns, Missing.of(as_list(missing)))
    columns = opened.columns
    weights = _amounts(columns, "weight")
    events = _events(opened.name, columns, weights, _times(columns, time_format))
    first = 0 if events.positions is None else int(events.positions.argmin())
    user_row = np.searchsorted(events.by_user.indptr, first, "right") - 1
    pair = (
        events.users.values.item(user_row),
        events.items.values.item(events.by_user.indices[first]),
    )
    names = {r: c.name for r, c in columns.items() if r != "time" or events.times is not None}
    return replace(events, report=Report(opened.name, names, opened.by_position, pair))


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
    if isinstance(source, Ratings | Events):
        frame = source.to_frame().drop("rating", "order", "weight", strict=False)
        return frame.drop("time", strict=False) if time is False else frame
    choices = {"user": user, "item": item, "rating": False, "time": time}
    options = ReadOptions("pairs", layout, header, sheet, separator, encoding, [*choices.values()])
    columns = _open(source, options, choices, skip_columns, Missing.of(as_list(missing))).columns
    pairs = {role: id_cells(columns[role], role) for role in ("user", "item")}
    if (times := _times(columns, time_format)) is not None:
        pairs["time"] = pl.Series(times)
    return pl.DataFrame(pairs)


def read_ids(source: Any, *, encoding: str | None = None) -> pl.Series:
    """Item ids from a file with one to a line, or from a table with a column named for them."""
    columns = []
    for table in read_tables(source, ReadOptions("ids", encoding=encoding)):
        names = [*enumerate(table.header or [])]
        named = [n for ranks in (1, 2) for n, name in names if is_named_for("item", name, ranks)]
        columns.append(table.read({})[named[0] if named else 0])
    return id_cells(Column.joined(columns), "item")


def _adjusted(ratings: Ratings, scale: tuple[float, float] | None, time: Any) -> Ratings:
    if scale is not None and scale != ratings.scale:
        column = Column("rating", pl.Series, lambda _: "the ratings")
        ratings = replace(ratings, scale=find_scale(ratings.by_user.data, column, "", scale))
    if time is False:
        unrated = ratings.unrated and replace(ratings.unrated, times=None)
        return replace(ratings, times=None, unrated=unrated)
    return ratings


def _choices(
    user: Any, item: Any, rating: Any, time: Any, order: Any, weight: Any
) -> dict[str, Any]:
    named = {role: c for role, c in (("order", order), ("weight", weight)) if c is not None}
    return {"user": user, "item": item, "rating": rating, "time": time} | named


def _open(
    source: Any, options: ReadOptions, choices: dict[str, Any], skip_columns: Any, missing: Missing
) -> _Source:
    check_choice("layout", options.layout, LAYOUTS)
    tables = read_tables(source, options)
    first, is_part = tables[0], isinstance(source, SourcePart)
    if is_part and source.first and not first.header:
        with suppress(NoRowsError):
            first = read_tables(source.first, options)[0]
    if first.header:  # `split` leaves the header in the first part alone
        tables = [
            replace(table, header=first.header)
            if not table.header and table.width == first.width
            else table
            for table in tables
        ]
    parts = [long_columns(table, options, choices, skip_columns, missing) for table in tables]
    for table, part in zip(tables, parts, strict=True):
        if part.keys() != parts[0].keys():
            raise ForetasteError(
                f"Of {first.name} and {table.name}, only one has times. Set ",
                NO_TIME,
                " to read them together.",
            )
    columns = {role: Column.joined([part[role] for part in parts]) for role in parts[0]}
    by_position = options.layout == "long" and not all(table.header for table in tables)
    return _Source(source_name(tables), columns, by_position, is_part)


def _build(
    source: _Source,
    missing: Missing,
    scale: tuple[float, float] | None,
    unrated: str,
    duplicates: str,
    time_format: str | None,
) -> Ratings:
    """Columns are loaded, shrunk and dropped one by one, which sets the peak of memory."""
    values, columns = _values(source, missing), source.columns
    n_rows = len(values)
    weights, events, times = _amounts(columns, "weight", ~np.isnan(values)), None, None
    if np.isnan(values.min()) or (weights is not None and not weights.all()):
        is_blank = np.isnan(values)
        is_rated = ~is_blank if weights is None else ~is_blank & (weights > 0)
        is_event = ~is_rated if unrated == "event" else ~is_rated & ~is_blank
        if not is_rated.any():
            raise (ForetasteError if is_event.any() else NoRowsError)(
                f"{source.name} has no ratings: every row counts as not rated. To learn from "
                "who had what, give it as ",
                Setting("events"),
                ".",
            )
        for role in ("user", "item"):  # a stray note is no unrated row
            id_cells(columns[role].take(np.flatnonzero(is_blank & ~is_event)), role)
        if is_event.any():
            used = np.flatnonzero(is_rated | is_event)
            times = _times(_taken(columns, used), time_format)
            own = None if weights is None else np.where(weights > 0, weights, 1)[is_event]
            own_times = None if times is None else times[is_event[used]]
            events = _events(source.name, _taken(columns, np.flatnonzero(is_event)), own, own_times)
            times = None if times is None else times[is_rated[used]]
        values, columns = values[is_rated], _taken(columns, np.flatnonzero(is_rated))
        weights = None if weights is None else weights[is_rated]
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
    times, weights, order = (
        None if column is None else gather(column, positions)
        for column in (
            _times(columns, time_format) if times is None else times,
            weights,
            _amounts(columns, "order"),
        )
    )
    rows = CSR(starts, partners, values)
    ratings = Ratings(users, items, rows, scale, times, positions, None, weights, order, events)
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
        n_rows - len(values) - len(events or ()) + columns["rating"].skipped,
        len(repeats),
        duplicates,
    )
    return replace(ratings, report=report)


def _taken(columns: dict[str, Column], rows: NDArray[np.int64]) -> dict[str, Column]:
    return {role: column.take(rows) for role, column in columns.items()}


def _values(source: _Source, missing: Missing) -> NDArray[Any]:
    """The ratings, with NaN where a row has none."""
    column = source.columns["rating"]
    cells = column.load()
    if not len(cells):
        raise NoRowsError(f"There are no ratings in {source.name}: it has no rows.")
    check_count(source.name, "rows", len(cells), MOST_RATINGS)
    values, bad = numbers(cells, missing)
    if len(bad):
        advice = f" If {quoted(column.name)} is the wrong column, set ", Setting("rating"), "."
        refuse_number(column, cells, bad[0], "rating", *advice * (2 * len(bad) > len(cells)))
    return to_array(values)


def _events(
    name: str, columns: dict[str, Column], weights: NDArray[Any] | None, times: NDArray[Any] | None
) -> Events:
    users, user_rows = encode_ids(columns["user"], "user")
    items, item_rows = encode_ids(columns["item"], "item")
    if not len(user_rows):
        raise NoRowsError(f"There are no events in {name}: it has no rows.")
    check_count(name, "rows", len(user_rows), MOST_RATINGS)
    check_count(name, "users or items", max(len(users), len(items)), MOST_IDS)
    order = _amounts(columns, "order")
    return Events.from_rows(users, items, user_rows, item_rows, weights, times, order)


def _amounts(columns: dict[str, Column], role: str, needed: Any = True) -> NDArray[Any] | None:
    """The weights as float32, or the order as float64. Only a row not `needed` may lack one."""
    if (column := columns.get(role)) is None:
        return None
    cells = column.load()
    values = to_array(numbers(cells, Missing.of([]))[0])
    low, high = (0, LARGEST_WEIGHT) if role == "weight" else (-1e300, 1e300)
    if (bad := ~((values >= low) & (values <= high)) & (needed | ~np.isnan(values))).any():
        row = int(bad.argmax())
        span = f" from 0 to {LARGEST_WEIGHT:,}" if role == "weight" else ""
        shown = "missing" if np.isnan(values[row]) else quoted(cells[row])
        column.refuse(row, f"the {role} in {quoted(column.name)} is {shown}. Give a number{span}.")
    return values.astype(np.float32 if role == "weight" else np.float64)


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
