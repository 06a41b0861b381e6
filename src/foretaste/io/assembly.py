"""From columns to `Ratings` or `Events`.

Columns are loaded, shrunk and dropped one by one, which sets the peak of memory.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foretaste.data.blocks import gather, to_array
from foretaste.data.events import Events
from foretaste.data.ids import Ids
from foretaste.data.ratings import Ratings
from foretaste.data.report import Report
from foretaste.data.sorting import narrowed, pair_keys, sort_pairs
from foretaste.errors import ForetasteError, Phrase, Setting, quoted
from foretaste.io import plausibility
from foretaste.io.columns.cells import encode_ids, id_cells, numbers, refuse_number
from foretaste.io.columns.scales import ANY_SCALE, find_scale
from foretaste.io.limits import MOST_IDS, MOST_RATINGS, check_count
from foretaste.io.long_table import LongTable
from foretaste.io.repeats import merge_repeats, refuse_repeats
from foretaste.io.table import NoRowsError
from foretaste.kernels.csr import CSR


def assemble_ratings(
    table: LongTable, scale: tuple[float, float] | None, unrated: str, duplicates: str
) -> Ratings:
    values, events, times = _values(table), None, None
    n_rows = len(values)
    weights = table.amounts("weight", ~np.isnan(values)) if "weight" in table.columns else None
    if np.isnan(values.min()) or (weights is not None and not weights.all()):
        is_rated, events, times = _set_unrated_aside(table, np.isnan(values), weights, unrated)
        table, values = table.take(is_rated), values[is_rated]
        weights = None if weights is None else weights[is_rated]
    values, column = narrowed(values), table.columns["rating"]

    users, items, user_rows, item_rows = _sides(table, values)
    report = _report(table, users, items, user_rows, item_rows)
    if scale is None and table.part:
        scale = ANY_SCALE
    elif scale is None and (words := table.options.spellings.values):
        scale = min(words.values()), max(words.values())
    elif scale is None:
        plausibility.check_grid(table, values, len(users), len(items))
    scale = find_scale(values, column, table.name, scale)
    keys = pair_keys(user_rows, item_rows, len(items))
    del user_rows, item_rows
    indptr, indices, positions, repeats = sort_pairs(keys, len(users), len(items))
    del keys
    rows = CSR(indptr, indices, values := gather(values, positions))
    times = _times(table, report) if times is None else times
    times, weights, order = (
        None if each is None else gather(each, positions)
        for each in (times, weights, table.amounts("order"))
    )
    ratings = Ratings(users, items, rows, scale, times, positions, None, weights, order, events)
    if len(repeats) and not table.part:
        if duplicates == "error":
            refuse_repeats(ratings, repeats, column)
        ratings = merge_repeats(ratings, repeats, duplicates)
    not_rated = n_rows - len(values) - len(events or ()) + column.skipped
    report = replace(report, not_rated=not_rated, merged=len(repeats), duplicates=duplicates)
    return replace(ratings, report=report)


def assemble_events(table: LongTable) -> Events:
    sides = _sides(table, None)
    report = _report(table, *sides)
    columns = table.amounts("weight"), _times(table, report), table.amounts("order")
    return replace(Events.from_rows(*sides, *columns), report=report)


def _values(table: LongTable) -> NDArray[Any]:
    """The ratings, with NaN where a row has none."""
    column = table.columns["rating"]
    if not len(cells := column.load()):
        raise NoRowsError(f"There are no ratings in {table.name}: it has no rows.")
    values, bad = numbers(cells, table.options.spellings)
    if len(bad):
        advice: tuple[Phrase, ...] = ()
        if 2 * len(bad) > len(cells):
            advice = f" If {quoted(column.name)} is the wrong column, set ", Setting("rating"), "."
        refuse_number(column, cells, bad[0], "rating", *advice)
    return to_array(values)


def _set_unrated_aside(
    table: LongTable, is_blank: NDArray[np.bool_], weights: NDArray[Any] | None, unrated: str
) -> tuple[NDArray[np.bool_], Events | None, NDArray[np.int64] | None]:
    """Which rows are ratings, the rows that are events and, with those, the ratings' times."""
    is_rated = ~is_blank if weights is None else ~is_blank & (weights > 0)
    is_event = ~is_rated if unrated == "event" else ~is_rated & ~is_blank
    if not is_rated.any():
        raise (ForetasteError if is_event.any() else NoRowsError)(
            f"{table.name} has no ratings: every row counts as not rated. To learn from who had "
            "what, give it as ",
            Setting("events"),
            ".",
        )
    is_used = is_rated | is_event
    for role in ("user", "item"):  # a stray note is no unrated row
        id_cells(table.columns[role].take(np.flatnonzero(~is_used)), role)
    if not is_event.any():
        return is_rated, None, None
    times, rest = table.take(is_used).times(), table.take(is_event)
    events = Events.from_rows(
        *_encoded(rest),
        None if weights is None else np.where(weights > 0, weights, 1)[is_event],
        None if times is None else times[is_event[is_used]],
        rest.amounts("order"),
    )
    return is_rated, events, None if times is None else times[is_rated[is_used]]


def _encoded(table: LongTable) -> tuple[Ids, Ids, NDArray[np.int32], NDArray[np.int32]]:
    users, user_rows = encode_ids(table.columns["user"], "user")
    items, item_rows = encode_ids(table.columns["item"], "item")
    if not len(user_rows):
        raise NoRowsError(f"There are no {table.options.subject} in {table.name}: it has no rows.")
    check_count(table.name, "rows", len(user_rows), MOST_RATINGS)
    check_count(table.name, "users or items", max(len(users), len(items)), MOST_IDS)
    return users, items, user_rows, item_rows


def _sides(
    table: LongTable, values: NDArray[Any] | None
) -> tuple[Ids, Ids, NDArray[np.int32], NDArray[np.int32]]:
    users, items, user_rows, item_rows = sides = _encoded(table)
    plausibility.check_rows(table, {"user": (users, user_rows), "item": (items, item_rows)}, values)
    return sides


def _report(
    table: LongTable, users: Ids, items: Ids, user_rows: NDArray[Any], item_rows: NDArray[Any]
) -> Report:
    names = {role: column.name for role, column in table.columns.items()}
    first_pair = users.values.item(user_rows[0]), items.values.item(item_rows[0])
    return Report(table.name, names, table.by_position, first_pair)


def _times(table: LongTable, report: Report) -> NDArray[np.int64] | None:
    if (times := table.times()) is None:
        report.columns.pop("time", None)
    return times
