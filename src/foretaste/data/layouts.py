"""Long tables, matrices and Netflix blocks, each as columns with one rating to a row."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from foretaste.data.cells import Missing, is_blank, is_number_like, numbers, refuse_number
from foretaste.data.columns import choose, is_column_name, position, positions
from foretaste.data.scales import FEWEST_ROWS
from foretaste.data.table import Column, Request, Table, option, quoted
from foretaste.data.times import holds_times
from foretaste.errors import ForetasteError

LAYOUTS = ("long", "users-by-items", "items-by-users", "netflix")
SUMMARY_LABEL = re.compile(r"(grand |sub)?(totals?|sum|average|avg|mean):?", re.IGNORECASE)

_HINTS = {"user": pl.Int64, "item": pl.Int64, "rating": pl.Float64, "time": pl.Int64}


def long_columns(
    table: Table, request: Request, choices: Mapping[str, Any], skip_columns: Any, missing: Missing
) -> dict[str, Column]:
    """The column of each role that the table has."""
    if request.layout == "netflix":
        columns = _from_blocks(table)
    elif request.is_matrix and table.name != "the matrix":
        columns = _from_matrix(table, request, choices, skip_columns, missing)
    else:
        chosen = choose(table, choices, skip_columns)
        cells = table.read({n: _HINTS[role] for role, n in chosen.items()})
        columns = {role: cells[n] for role, n in chosen.items()}
        is_bare_triple = not table.header and table.width == 3 and 2 not in chosen.values()
        if is_bare_triple and request.subject == "pairs" and holds_times(cells[2].load()):
            columns["time"] = cells[2]
    return {role: column for role, column in columns.items() if choices[role] is not False}


def _from_blocks(table: Table) -> dict[str, Column]:
    """A line such as `12:` names the item of the `user,rating,date` lines below it."""
    if table.width != 3:
        raise ForetasteError(f"{table.name} is not a file of Netflix blocks.")
    users, ratings, times = table.read({})
    first = users.load().cast(pl.String).str.strip_chars()
    opens = first.str.ends_with(":").fill_null(False) & is_blank(ratings.load())
    if not opens[0]:
        users.refuse(0, f"a Netflix file starts with an item and a colon, not {quoted(first[0])}.")
    items = first.filter(opens).str.strip_suffix(":").gather(opens.cum_sum() - 1)
    rows = (~opens).arg_true()
    columns = {
        "user": users,
        "item": Column.of("the blocks", items, users.place, users.is_typed),
        "rating": ratings,
        "time": times,
    }
    return {role: column.take(rows) for role, column in columns.items()}


def _from_matrix(
    table: Table, request: Request, choices: Mapping[str, Any], skip_columns: Any, missing: Missing
) -> dict[str, Column]:
    down, across = ("user", "item") if request.layout == "users-by-items" else ("item", "user")
    columns = table.read({})
    is_written = not columns[0].is_typed
    if is_written:  # the first row may turn out to be labels, by which columns can be chosen
        table = replace(table, header=[(column.load()[0] or "").strip() for column in columns])
        table = replace(
            table, header=[name if not name.isdecimal() else "" for name in table.header or []]
        )
    skipped = positions(table, skip_columns, "skip_columns")
    named = None if choices[down] is None else position(table, choices[down], down)
    kept = [n for n in range(table.width) if n not in skipped and n != named]
    columns = [columns[n] for n in ([] if named is None else [named]) + kept]
    while is_written and len(columns) > 1 and is_blank(columns[-1].load()).all():
        columns.pop()
    if not columns or not len(columns[0].load()):
        raise ForetasteError(f"{table.name} has no ratings.")

    if is_written:
        top = [(column.load()[0] or "").strip() for column in columns]
    else:
        top = [column.name if table.header else "" for column in columns]
    has_top, has_left = _find_labels(table, columns, top, request, missing)
    has_left = has_left or named is not None
    if is_written and has_top:
        columns = [column.take(np.arange(1, len(column.load()))) for column in columns]
    left, body = columns[0], columns[has_left:]
    if not body:
        raise ForetasteError(
            f"{table.name} has labels but no ratings. Check {option('separator')}."
        )
    if not has_left:
        numbered = pl.int_range(len(left.load()), eager=True)
        left = Column.of("the rows", numbered if table.index is None else table.index, left.place)
    labels = pl.Series(top[has_left:]) if has_top else pl.int_range(len(body), eager=True)
    for label in [*labels, *left.load().tail(3)]:
        if SUMMARY_LABEL.fullmatch(str(label).strip()):
            raise ForetasteError(
                f"{table.name}: {quoted(label)} looks like a summary, not a user or an item. "
                f"Remove that row, or leave that column out with {option('skip_columns')}."
            )

    rows, sources, values = _rated_cells(body, missing)
    return {
        down: replace(left.take(rows), name="the rows"),
        across: Column.of(
            "the columns", labels.gather(sources), lambda _: f"{table.name}, header", False
        ),
        "rating": Column.of("the cells", pl.Series(values), lambda n: left.place(rows[n])),
    }


def _rated_cells(body: list[Column], missing: Missing) -> tuple[NDArray[Any], ...]:
    """The row, column and value of every rating, row by row."""
    rows, values = [], []
    for column in body:
        cells = column.load()
        parsed, bad = numbers(cells, missing)
        if len(bad):
            refuse_number(column, cells, bad[0], "rating")
        rows.append(np.flatnonzero(~np.isnan(array := parsed.to_numpy())))
        values.append(array[rows[-1]])
    for n in (0, len(body) - 1):
        others = np.concatenate([np.empty(0), *values[:n], *values[n + 1 :]])
        if min(len(values[n]), len(others)) >= FEWEST_ROWS and len(np.unique(values[n])) > 5:
            low, high = others.min(), others.max()
            if np.median(values[n]) > high + (high - low) / 2:
                body[n].refuse(
                    rows[n][0],
                    f"{quoted(body[n].name)} holds far larger numbers than the other columns, like "
                    f"counts or totals. Leave it out with {option('skip_columns')}.",
                )
    sources = np.repeat(np.arange(len(body)), [len(part) for part in rows])
    order = np.argsort(np.concatenate(rows), kind="stable")
    return np.concatenate(rows)[order], sources[order], np.concatenate(values)[order]


def _find_labels(
    table: Table, columns: list[Column], top: list[str], request: Request, missing: Missing
) -> tuple[bool, bool]:
    """Whether the first row holds labels, and whether the first column does."""
    is_written = not columns[0].is_typed
    corner, left = top[0], columns[0].load()[int(is_written) :]
    left_values, not_numbers = numbers(left, Missing.of([]))
    inner = [numbers(c.load()[int(is_written) :], missing)[0].to_numpy() for c in columns[1:200]]
    ratings = np.concatenate([np.empty(0), *inner])
    ratings = ratings[np.isfinite(ratings)]

    def is_word(cell: str) -> bool:
        return not is_number_like(cell) and cell.lower() not in missing.words

    def numbering(values: NDArray[Any]) -> int:
        """How much like ids some numbers are: 0 not at all, 1 possibly, 2 rising, 3 surely."""
        if not len(values) or (values % 1 != 0).any() or len(np.unique(values)) < len(values):
            return 0
        rising = bool((np.diff(values) > 0).all())
        outside = (values < ratings.min(initial=np.inf)) | (values > ratings.max(initial=-np.inf))
        sure = len(values) >= 5 and (outside.mean() > 0.5 or (rising and outside.any()))
        return 3 if sure else 1 + rising

    words = sum(is_word(str(left[row])) for row in not_numbers.head(1000))
    left_is_text = 2 * words > min(len(left) - left.null_count(), 1000)
    with np.errstate(invalid="ignore"):
        left_kind = 3 if left_is_text else numbering(left_values.to_numpy())
        top_kind = numbering(
            numbers(pl.Series(top[1:], dtype=pl.String), Missing.of([]))[0].to_numpy()
        )
    if 2 * sum(map(is_word, top[1:])) > sum(map(bool, top[1:])):
        top_kind = 4
    names_corner = is_column_name(corner) or (is_word(corner) and not left_is_text and top_kind < 4)

    if not is_written:
        labelled = table.header is not None
        by_index = table.index is not None and not is_column_name(corner)
        return labelled, left_is_text or (
            labelled and not by_index and (is_column_name(corner) or left_kind == 3)
        )
    if request.header is not None:
        has_top = request.header
    elif not corner and 0 < top_kind < 3 and 0 < left_kind < 3 and top_kind + left_kind < 4:
        raise ForetasteError(
            f"{table.name}: the first row and column could be ids or ratings. "
            "Set header=True (--header) or header=False (--no-header)."
        )
    else:
        has_top = top_kind >= 3 or names_corner or (not corner and top_kind > 0 and left_kind > 0)
    if has_top:
        return True, left_kind == 3 or not corner or names_corner
    return False, left_kind == 3
