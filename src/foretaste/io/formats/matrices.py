"""Matrices of ratings, with labels along the top, down the left, both or neither."""

from collections.abc import Mapping
from dataclasses import replace
from enum import IntEnum
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from foretaste.errors import ForetasteError, Setting, quoted
from foretaste.io.columns.cells import Missing, is_blank, is_number_like, numbers, refuse_number
from foretaste.io.columns.roles import (
    SUMMARY_LABEL,
    is_column_name,
    plain_name,
    position,
    positions,
)
from foretaste.io.columns.scales import FEWEST_ROWS
from foretaste.io.table import Column, RawTable, ReadOptions

SAMPLE = 200  # rows and columns looked at to tell labels from ratings


class _Edge(IntEnum):
    """How much the first row or column looks like labels."""

    RATINGS = 0
    DISTINCT = 1  # whole numbers, none twice
    RISING = 2
    IDS = 3  # and outside the ratings' range
    WORDS = 4


def from_matrix(
    table: RawTable,
    options: ReadOptions,
    choices: Mapping[str, Any],
    skip_columns: Any,
    missing: Missing,
) -> dict[str, Column]:
    """Without labels, the ids are row and column numbers from 0."""
    down, across = ("user", "item") if options.layout == "users-by-items" else ("item", "user")
    columns = table.read({})
    is_written = all(not column.is_typed for column in columns)
    if is_written:  # a file's first row is still among its cells
        top = [(column.load()[0] or "").strip() for column in columns]
        table = replace(table, header=["" if cell.isdecimal() else cell for cell in top])
    else:
        top = table.header or [""] * table.width
    named = [] if choices[down] is None else [position(table, choices[down], down)]
    if not named and top[0] and plain_name(top[-1]) in (down, f"{down}id"):
        named = [table.width - 1]
    left_out = {*named, *positions(table, skip_columns, "skip_columns")}
    kept = named + [n for n in range(table.width) if n not in left_out]
    while is_written and kept and is_blank(columns[kept[-1]].load()).all():
        kept.pop()
    if not kept or not len(columns[0].load()):
        raise ForetasteError(f"{table.name} has no ratings.")
    columns, top = [columns[n] for n in kept], [top[n] for n in kept]

    if is_written:
        if _lacks_corner(top):
            top = ["", *top[:-1]]
        below = [_below_top(column) for column in columns]
        has_top, has_left = _labels_of_file(table, top, below, options.header, missing)
        columns = below if has_top else columns
    else:
        has_top, has_left = (
            table.header is not None,
            _has_label_column(table, top, columns, missing),
        )
    first = int(has_left or bool(named))
    left, body = columns[0], columns[first:]
    if not body:
        raise ForetasteError(f"{table.name} has only labels. Check ", Setting("separator"), ".")
    if not first:
        numbered = pl.int_range(len(left.load()), eager=True)
        left = Column.of("the rows", numbered if table.index is None else table.index, left.place)
    labels = pl.Series(top[first:]) if has_top else pl.int_range(len(body), eager=True)
    _check_labels(table, [*labels, *left.load().drop_nulls().tail(3)])

    rows, sources, values, skipped = _rated_cells(body, missing)
    header = Column.of("the columns", labels, lambda _: f"{table.name}, header", is_typed=False)
    ratings = Column.of("the cells", pl.Series(values), lambda n: left.place(rows[n]))
    return {
        down: replace(left.take(rows), name="the rows"),
        across: header.take(sources),
        "rating": replace(ratings, skipped=skipped),
    }


def _below_top(column: Column) -> Column:
    return Column.of(column.name, column.load()[1:], lambda n: column.place(n + 1), is_typed=False)


def _lacks_corner(top: list[str]) -> bool:
    """R leaves the corner out, so its labels sit one column to the left."""
    names = top[:-1]
    are_words = all(not is_number_like(name) and not is_column_name(name) for name in names)
    return len(names) > 1 and not top[-1] and are_words


def _labels_of_file(
    table: RawTable, top: list[str], below: list[Column], header: bool | None, missing: Missing
) -> tuple[bool, bool]:
    """Whether the first row holds labels, and whether the first column does."""
    corner = top[0]
    left, ratings = _left_edge(below, missing)
    across = _edge(pl.Series(top[1:], dtype=pl.String), ratings, missing)
    is_lone_word = not is_number_like(corner) and max(left, across) < _Edge.WORDS
    names_corner = is_column_name(corner) or (is_lone_word and corner.lower() not in missing.words)
    could_be_labels = not corner and min(left, across) > _Edge.RATINGS
    if header is None:
        if could_be_labels and max(left, across) < _Edge.IDS and min(left, across) < _Edge.RISING:
            raise ForetasteError(
                f"{table.name}: the first row and column could be ids or ratings. Set ",
                Setting("header", True),
                " or ",
                Setting("header", False),
                ".",
            )
        header = across >= _Edge.IDS or names_corner or could_be_labels
    return header, left >= _Edge.IDS or (header and (names_corner or not corner))


def _has_label_column(
    table: RawTable, top: list[str], columns: list[Column], missing: Missing
) -> bool:
    left, _ = _left_edge(columns, missing)
    could_be_ids = table.header is not None and table.index is None
    return left == _Edge.WORDS or is_column_name(top[0]) or (could_be_ids and left == _Edge.IDS)


def _left_edge(columns: list[Column], missing: Missing) -> tuple[_Edge, NDArray[Any]]:
    """What the first column looks like, and a sample of the ratings beside it."""
    left = columns[0].load()[:SAMPLE]
    inner = [numbers(column.load()[:SAMPLE], missing)[0] for column in columns[1:SAMPLE]]
    sample = np.array([column.to_numpy() for column in inner]).reshape(len(inner), len(left))
    is_rating = np.isfinite(sample)
    in_use = is_rating.any(axis=0) | ~is_blank(left).to_numpy()
    return _edge(left.filter(in_use), sample[is_rating], missing), sample[is_rating]


def _edge(cells: pl.Series, ratings: NDArray[Any], missing: Missing) -> _Edge:
    parsed, words = numbers(cells, missing._replace(numbers=[]))
    values = parsed.to_numpy()
    if 2 * len(words) > np.count_nonzero(~np.isnan(values)):
        return _Edge.WORDS
    values = values[~np.isinf(values)]  # a stray word, such as Total, is refused later
    if not len(values) or (values % 1 != 0).any() or len(np.unique(values)) < len(values):
        return _Edge.RATINGS
    rising = (np.diff(values) > 0).all()
    outside = (values < ratings.min(initial=np.inf)) | (values > ratings.max(initial=-np.inf))
    if len(values) >= 5 and (outside.mean() > 0.5 or (rising and outside.any())):
        return _Edge.IDS
    return _Edge.RISING if rising else _Edge.DISTINCT


def _check_labels(table: RawTable, labels: list[Any]) -> None:
    for label in labels:
        if SUMMARY_LABEL.fullmatch(str(label).strip()):
            raise ForetasteError(
                f"{table.name}: {quoted(label)} looks like a summary, not a user or an item. "
                f"Remove that row, or leave that column out with ",
                Setting("skip_columns"),
                ".",
            )


def _rated_cells(
    body: list[Column], missing: Missing
) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any], int]:
    """The row, column and value of every rating, row by row, and how many cells were markers."""
    rows, values, skipped = [], [], 0
    for column in body:
        cells = column.load()
        parsed, bad = numbers(cells, missing)
        if len(bad):
            advice = " To leave the column out, use ", Setting("skip_columns"), "."
            refuse_number(column, cells, bad[0], "rating", *advice)
        rows.append(np.flatnonzero(~np.isnan(array := parsed.to_numpy())))
        values.append(array[rows[-1]])
        if missing.given:
            skipped += len(cells) - int(is_blank(cells).sum()) - len(rows[-1])
    for n in (0, len(body) - 1):
        _check_not_counts(body[n], values[n], np.concatenate([[], *values[:n], *values[n + 1 :]]))
    sources = np.repeat(np.arange(len(body)), [len(part) for part in rows])
    order = np.argsort(np.concatenate(rows), kind="stable")
    return np.concatenate(rows)[order], sources[order], np.concatenate(values)[order], skipped


def _check_not_counts(column: Column, values: NDArray[Any], others: NDArray[Any]) -> None:
    if min(len(values), len(others)) < FEWEST_ROWS or len(np.unique(values)) <= 5:
        return
    if np.median(values) > others.max() + np.ptp(others) / 2:
        column.refuse(
            0,
            f"{quoted(column.name)} holds far larger numbers than the other columns, like counts "
            f"or totals. Leave it out with ",
            Setting("skip_columns"),
            ".",
        )
