"""Results as plain columns. Python's callers get a frame of them, and the server gets lists."""

from functools import lru_cache
from typing import Any, NamedTuple

import polars as pl

from foretaste.data.ids import FEW_ROWS, Vocabulary
from foretaste.kernels.jit import Array

_RECURRING = "rank", "basis"  # columns that are the same in most short results


class Picks(NamedTuple):
    """A column of ids or text, as positions in a vocabulary."""

    vocabulary: Vocabulary
    rows: Array

    def take(self, places: Array | slice) -> Picks:
        return Picks(self.vocabulary, self.rows[places])

    def tolist(self) -> list[Any]:
        return self.vocabulary.values[self.rows].tolist()


class PickLists(NamedTuple):
    """A column of lists of ids. Each row of the matrix is one list, filled up with −1."""

    vocabulary: Vocabulary
    rows: Array

    def tolist(self) -> list[list[Any]]:
        values, sizes = self.vocabulary.values[self.rows], (self.rows >= 0).sum(axis=1)
        return [row[:size] for row, size in zip(values.tolist(), sizes.tolist(), strict=True)]

    def series(self, name: str) -> pl.Series:
        values = self.vocabulary.series(name, self.rows.clip(0).ravel())
        if not len(values):
            return pl.Series(name, dtype=pl.List(values.dtype))
        sizes = pl.lit(pl.Series((self.rows >= 0).sum(axis=1)))
        return values.reshape(self.rows.shape).arr.to_list().list.head(sizes)


# Arrays are int64 or float64. A series is a column that the caller gave.
Columns = dict[str, Array | Picks | PickLists | pl.Series]


def to_frame(table: Columns) -> pl.DataFrame:
    first, *rest = [_series(name, column) for name, column in table.items()]
    return first.to_frame().hstack(rest, in_place=True)  # quicker than the constructor


def _series(name: str, column: Array | Picks | PickLists | pl.Series) -> pl.Series:
    if isinstance(column, pl.Series):
        return column
    if isinstance(column, PickLists):
        return column.series(name)
    is_short = 0 < len(column.rows if isinstance(column, Picks) else column) <= FEW_ROWS
    if is_short and (values := column.tolist())[0] is not None:
        return _constant(name, tuple(values)) if name in _RECURRING else pl.Series(name, values)
    if isinstance(column, Picks):
        return column.vocabulary.series(name, column.rows)
    return pl.Series(name, column)


@lru_cache(64)
def _constant(name: str, values: tuple[Any, ...]) -> pl.Series:
    """A frame copies a series before it changes it, so results can share one."""
    return pl.Series(name, values)
