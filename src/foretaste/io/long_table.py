"""All the files of a source as one column for each role, with a row for each pair."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foretaste.data.blocks import to_array
from foretaste.data.times import NO_TIME, AmbiguousDatesError
from foretaste.errors import ForetasteError, quoted
from foretaste.io.columns.cells import check_points, is_blank, numbers
from foretaste.io.columns.times import read_times
from foretaste.io.formats.layouts import long_columns
from foretaste.io.formats.tables import SourcePart, read_tables, source_name
from foretaste.io.limits import LARGEST_WEIGHT
from foretaste.io.options import ReadOptions, Spellings
from foretaste.io.table import Column, NoRowsError


@dataclass(frozen=True)
class LongTable:
    name: str
    columns: dict[str, Column]
    options: ReadOptions
    by_position: bool  # no header said which column is which
    part: SourcePart | None  # set if this is only a piece of the source

    @classmethod
    def read(cls, source: Any, options: ReadOptions) -> LongTable:
        tables = read_tables(source, options)
        first, part = tables[0], source if isinstance(source, SourcePart) else None
        if part and part.siblings and not first.header:
            with suppress(NoRowsError):
                first = read_tables(part.siblings[0], options)[0]
        # `split` leaves the header in the first file alone.
        tables = [
            replace(t, header=t.header or first.header) if t.width == first.width else t
            for t in tables
        ]
        pieces = [long_columns(table, options) for table in tables]
        for table, piece in zip(tables, pieces, strict=True):
            if piece.keys() != pieces[0].keys():
                raise ForetasteError(
                    f"Of {first.name} and {table.name}, only one has times. Set ",
                    NO_TIME,
                    " to read them together.",
                )
        columns = {role: Column.joined([piece[role] for piece in pieces]) for role in pieces[0]}
        by_position = options.layout == "long" and not all(table.header for table in tables)
        return cls(source_name(tables), columns, options, by_position, part)

    def take(self, kept: NDArray[np.bool_]) -> LongTable:
        rows = np.flatnonzero(kept)
        return replace(self, columns={role: c.take(rows) for role, c in self.columns.items()})

    def times(self) -> NDArray[np.int64] | None:
        if (column := self.columns.get("time")) is None:
            return None
        cells, form = column.load(), self.options.time_format
        if len(cells) and is_blank(cells[:1])[0] and is_blank(cells).all():
            return None
        try:
            return read_times(column := Column.of(column.name, cells, column.place), form)
        except AmbiguousDatesError:  # another file may settle them, as it would on one machine
            siblings = self.part.siblings if self.part else ()
            for sibling in siblings:
                with suppress(AmbiguousDatesError, NoRowsError, KeyError):
                    other = LongTable.read(SourcePart(sibling, None, siblings), self.options)
                    both = Column.joined([column, other.columns["time"]])
                    return read_times(both, form)[: len(cells)]
            raise

    def amounts(self, role: str, needed: Any = True) -> NDArray[Any] | None:
        """The weights as float32, or the order as float64. A row not `needed` may lack one."""
        if (column := self.columns.get(role)) is None:
            return None
        cells, is_weight = column.load(), role == "weight"
        check_points(column, cells)
        values = to_array(numbers(cells, Spellings())[0])
        is_good = (values >= 0) & (values <= LARGEST_WEIGHT) if is_weight else np.isfinite(values)
        if (bad := ~is_good & (needed | ~np.isnan(values))).any():
            row = int(bad.argmax())
            column.refuse(
                row,
                f"the {role} in {quoted(column.name)} is "
                f"{'missing' if np.isnan(values[row]) else quoted(cells[row])}. Give a plain "
                f"number{f' from 0 to {LARGEST_WEIGHT:g}' * is_weight}.",
            )
        return values.astype(np.float32 if is_weight else np.float64)
