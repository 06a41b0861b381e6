"""Matrices of ratings, with labels along the top, down the left, both or neither."""

import re
from dataclasses import replace
from enum import IntEnum
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from foretaste.errors import ForetasteError, Setting, quoted
from foretaste.io.columns.cells import is_blank, is_number_like, numbers, refuse_number
from foretaste.io.columns.roles import (
    SUMMARY_LABEL,
    is_column_name,
    is_named_for,
    position,
    positions,
)
from foretaste.io.options import ReadOptions, Spellings
from foretaste.io.table import Column, RawTable

SAMPLE = 200  # rows and columns looked at to tell labels from ratings

_INDEX_NAMES = re.compile(r"|#|index|level_0|no\.?|row|unnamed: 0|x|\.\.\.1", re.IGNORECASE)


class _Edge(IntEnum):
    """How much the first row or column looks like labels."""

    RATINGS = 0
    DISTINCT = 1  # whole numbers, none twice
    RISING = 2
    IDS = 3  # and outside the ratings' range
    WORDS = 4


def from_matrix(table: RawTable, options: ReadOptions) -> dict[str, Column]:
    """Without labels, the ids are row and column numbers from 0."""
    down, across = ("user", "item") if options.layout == "users-by-items" else ("item", "user")
    columns = table.read({})
    is_written = all(not column.is_typed for column in columns)
    if is_written:  # a file's first row is still among its cells
        top = [(column.load()[0] or "").strip() for column in columns]
        table = replace(table, header=["" if cell.isdecimal() else cell for cell in top])
    else:
        top = table.header or [""] * table.width
    choice, spellings = options.roles[down], options.spellings
    named = [] if choice is None else [position(table, choice, down)]
    if not named:
        places = (0, 1, table.width - 1)[: table.width]
        named = [n for n in places if is_named_for(down, top[n], 1)][:1]
        named = [] if named == [0] else named
    left_out = {*named, *positions(table, options.skip_columns, "skip_columns")}
    if (
        named
        and _INDEX_NAMES.fullmatch(top[0])
        and (top[0] or is_written)
        and options.header is not False
    ):  # row numbers in front
        left_out.add(0)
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
        has_top, has_left = _labels_of_file(table, top, below, options.header, spellings)
        columns = below if has_top else columns
    else:
        has_top = table.header is not None
        has_left = _has_label_column(table, top, columns, spellings)
    first = int(has_left or bool(named))
    left, body = columns[0], columns[first:]
    if not body:
        raise ForetasteError(f"{table.name} has only labels. Check ", Setting("separator"), ".")
    if not first:
        numbered = pl.int_range(len(left.load()), eager=True)
        left = Column.of("the rows", numbered if table.index is None else table.index, left.place)
    labels = pl.Series(top[first:]) if has_top else pl.int_range(len(body), eager=True)
    _check_labels(table, labels, across)
    _check_labels(table, left.load(), down)

    rows, sources, values, skipped = _rated_cells(body, spellings)
    if (n := _summary_edge(sources, rows, values)) is not None:
        raise ForetasteError(
            f"{table.name}: the column {quoted(labels[n]) if has_top else n + first} holds "
            "totals, counts or ids, unlike the others. Leave it out with ",
            Setting("skip_columns"),
            f", or if it names the {down}s, give it as ",
            Setting(down),
            ".",
        )
    if (n := _summary_edge(rows, sources, values)) is not None:
        left.refuse(n, "this row holds totals, counts or ids, unlike the others. Remove it.")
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
    table: RawTable, top: list[str], below: list[Column], header: bool | None, spellings: Spellings
) -> tuple[bool, bool]:
    """Whether the first row holds labels, and whether the first column does."""
    corner = top[0]
    left, ratings = _left_edge(below, spellings)
    across = _edge(pl.Series(top[1:], dtype=pl.String), ratings, spellings)
    is_lone_word = not is_number_like(corner) and max(left, across) < _Edge.WORDS
    names_corner = is_column_name(corner) or (
        is_lone_word and corner.lower() not in spellings.missing_words
    )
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
    table: RawTable, top: list[str], columns: list[Column], spellings: Spellings
) -> bool:
    left, _ = _left_edge(columns, spellings)
    could_be_ids = table.header is not None and table.index is None
    return left == _Edge.WORDS or is_column_name(top[0]) or (could_be_ids and left == _Edge.IDS)


def _left_edge(columns: list[Column], spellings: Spellings) -> tuple[_Edge, NDArray[Any]]:
    """What the first column looks like, and a sample of the ratings beside it."""
    left = columns[0].load()[:SAMPLE]
    inner = [numbers(column.load()[:SAMPLE], spellings)[0] for column in columns[1:SAMPLE]]
    sample = np.array([column.to_numpy() for column in inner]).reshape(len(inner), len(left))
    is_rating = np.isfinite(sample)
    in_use = is_rating.any(axis=0) | ~is_blank(left).to_numpy()
    return _edge(left.filter(in_use), sample[is_rating], spellings), sample[is_rating]


def _edge(cells: pl.Series, ratings: NDArray[Any], spellings: Spellings) -> _Edge:
    parsed, words = numbers(cells, spellings._replace(missing_numbers=()))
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


def _check_labels(table: RawTable, labels: pl.Series, role: str) -> None:
    labels = labels.filter(~is_blank(labels))
    text = (
        labels.cast(pl.String).str.strip_chars()
        if not labels.dtype.is_nested()
        else pl.Series(dtype=pl.String)
    )
    faults = {
        "looks like a summary": text.str.contains(f"(?i)^({SUMMARY_LABEL.pattern})$"),
        f"labels more than one {role}": text.is_duplicated(),
    }
    for fault, found in faults.items():
        if found.any():
            raise ForetasteError(
                f"{table.name}: {quoted(text.filter(found)[0])} {fault}. Rename or remove it, or "
                "leave a column out with ",
                Setting("skip_columns"),
                ".",
            )


def _rated_cells(
    body: list[Column], spellings: Spellings
) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any], int]:
    """The row, column and value of every rating, row by row, and how many cells were markers."""
    rows, values, skipped = [], [], 0
    for column in body:
        cells = column.load()
        parsed, bad = numbers(cells, spellings)
        if len(bad):
            advice = " To leave the column out, use ", Setting("skip_columns"), "."
            refuse_number(column, cells, bad[0], "rating", *advice)
        rows.append(np.flatnonzero(~np.isnan(array := parsed.to_numpy())))
        values.append(array[rows[-1]])
        if spellings.missing_words:
            skipped += len(cells) - int(is_blank(cells).sum()) - len(rows[-1])
    columns = np.repeat(np.arange(len(body)), [len(part) for part in rows])
    order = np.argsort(all_rows := np.concatenate(rows), kind="stable")
    return all_rows[order], columns[order], np.concatenate(values)[order], skipped


def _summary_edge(lines: NDArray[Any], others: NDArray[Any], values: NDArray[Any]) -> int | None:
    """The first or last of the `lines`, if it holds totals, counts or ids in place of ratings."""
    for line in {lines.min(), lines.max()} if len(lines) else ():
        inside = lines == line
        own, rest = values[inside], values[~inside]
        if len(own) < 4 or len(rest) < 2 * len(own) or len(np.unique(own)) < 3:
            continue
        counts, sums = (
            np.bincount(others[~inside], w, others.max() + 1)[others[inside]] for w in (None, rest)
        )
        summaries = [sums, counts, sums / counts.clip(1)]
        is_summary = counts.max() > 1 and any(np.allclose(own, s, 0, 0.0501) for s in summaries)
        outside = np.mean((own < rest.min()) | (own > rest.max()))
        is_rising = outside > 0 and (np.diff(own) > 0).all()
        if is_summary or (len(np.unique(own)) > 5 and (outside > 0.5 or is_rising)):
            return int(line)
    return None
