"""What every kind of source becomes: columns that can say where each cell came from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
import polars as pl

from foretaste.errors import ForetasteError, Phrase

Hints = Mapping[int, str]  # the role of some columns


class NoRowsError(ForetasteError):
    """A file is empty, which is no fault in one part among several."""


class NoRatingsError(ForetasteError):
    """A table has no column of ratings, and may hold events."""


@dataclass(frozen=True)
class Column:
    name: str  # as messages show it
    load: Callable[[], pl.Series]  # a large Parquet file is read one column at a time
    place: Callable[[int], str]  # where a row is, such as "ratings.csv, line 7"
    is_typed: bool = True  # False for delimited text and sheets, where every cell is writing
    skipped: int = 0  # cells of a matrix that were marked as not rated

    @classmethod
    def of(
        cls, name: str, cells: pl.Series, place: Callable[[int], str], is_typed: bool = True
    ) -> Column:
        return cls(name, lambda: cells, place, is_typed)

    @classmethod
    def joined(cls, parts: Sequence[Column]) -> Column:
        """The same column of several files, end to end."""
        if len(parts) == 1:
            return parts[0]

        def load() -> pl.Series:
            pieces = [part.load() for part in parts]
            types = {piece.dtype for piece in pieces}
            if types in ({pl.Int64}, {pl.Float64}) and not any(p.has_nulls() for p in pieces):
                return _moved_into_one(pieces)
            if len(types) > 1 and not all(dtype.is_numeric() for dtype in types):
                pieces = [piece.cast(pl.String) for piece in pieces]
            frames = [piece.to_frame("cells") for piece in pieces]
            return pl.concat(frames, how="vertical_relaxed").to_series()

        def place(row: int) -> str:
            for part in parts[:-1]:
                if row < (length := len(part.load())):
                    return part.place(row)
                row -= length
            return parts[-1].place(row)

        is_typed, skipped = all(p.is_typed for p in parts), sum(p.skipped for p in parts)
        return cls(parts[0].name, load, place, is_typed, skipped)

    def take(self, rows: Any) -> Column:
        return replace(
            self,
            load=lambda: self.load().gather(rows),
            place=lambda row: self.place(int(rows[int(row)])),
        )

    def refuse(self, row: int, *problem: Phrase, error: type = ForetasteError) -> NoReturn:
        raise error(f"{self.place(int(row))}: ", *problem)


@dataclass(frozen=True)
class RawTable:
    name: str
    header: list[str] | None
    width: int
    # Hints only make parsing quicker.
    read: Callable[[Hints], list[Column]] = field(repr=False)
    index: pl.Series | None = None  # the row labels of a pandas frame
    is_long: bool = False  # whatever the layout says, as for a sparse matrix

    @cached_property
    def titles(self) -> list[str]:
        return column_titles(self.header, self.width)


def _moved_into_one(pieces: list[pl.Series]) -> pl.Series:
    """Each piece is let go once it is copied, so the column is never held twice."""
    out = np.empty(end := sum(map(len, pieces)), pieces[0][:0].to_numpy().dtype)
    while pieces:
        start = end - len(pieces[-1])
        out[start:end], end = pieces.pop().to_numpy(), start
    return pl.Series(out)


def column_titles(header: Sequence[str] | None, width: int) -> list[str]:
    return [header[n] if header and header[n] else f"column {n}" for n in range(width)]
