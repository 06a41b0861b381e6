"""The one mapping between ids and row numbers."""

import re
from collections.abc import Iterable
from functools import cached_property
from numbers import Integral, Real
from typing import Any, cast
from unicodedata import normalize

import numpy as np
import polars as pl
from numpy.typing import NDArray

from foretaste.data.blocks import each_block, from_blocks, streamed
from foretaste.errors import ForetasteError

UNKNOWN = -1
FEW_ROWS = 100  # up to here, Polars makes a column from a list sooner than in any other way

_PLAIN_INTEGER = re.compile(r"(0|-?[1-9][0-9]{0,18})(\.0+)?")


class Vocabulary:
    """Values by row number: int64, or of dtype object, holding `str` or `None`."""

    def __init__(self, values: NDArray[Any]) -> None:
        self.values = values
        self.is_text = values.dtype == object
        values.flags.writeable = False

    def __len__(self) -> int:
        return len(self.values)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.values,)

    def series(self, name: str, rows: NDArray[Any] | None = None) -> pl.Series:
        """The values of the given rows, or all of them, as a column."""
        if not self.is_text:
            return pl.Series(name, self.values if rows is None else self.values[rows])
        if rows is not None and len(rows) <= FEW_ROWS:
            return pl.Series(name, self.values[rows].tolist(), pl.String)
        return (self._text if rows is None else self._text.gather(rows)).alias(name)

    @cached_property
    def _text(self) -> pl.Series:
        return pl.Series(self.values.tolist(), dtype=pl.String)


class Ids(Vocabulary):
    """The sorted, distinct ids of the users or of the items: all 64-bit integers, or all text.

    `7`, `"7"` and `7.0` find the same row, and `"007"` finds another. Looking up anything but a
    Polars series stays clear of Polars, whose threads hang in a forked process.
    """

    @classmethod
    def encode(cls, column: pl.Series) -> tuple[Ids, NDArray[np.int32]]:
        """The distinct ids of an integer or String column without nulls, and each entry's row."""
        if not len(column):
            return cls(column.to_numpy()), np.empty(0, np.int32)
        if column.dtype == pl.String:
            distinct = streamed(column, pl.first().unique()).sort()
            codes = _codes(column, pl.Enum(distinct))
            rows = from_blocks(len(codes), np.int32, lambda block: codes[block].to_numpy())
            return cls(distinct.to_numpy()), rows
        n, low, high = len(column), cast(int, column.min()), cast(int, column.max())
        if high - low > 4 * n + 10_000:
            ids = cls(streamed(column, pl.first().unique()).sort().cast(pl.Int64).to_numpy())
            return ids, from_blocks(n, np.int32, lambda block: ids.rows(column[block]))
        seen = np.zeros(high - low + 1, bool)
        each_block(n, lambda block: seen.__setitem__(column[block].to_numpy() - low, True))
        table = np.cumsum(seen, dtype=np.int32) - 1
        rows = from_blocks(n, np.int32, lambda block: table.take(column[block].to_numpy() - low))
        return cls(np.flatnonzero(seen) + low), rows

    def row(self, id: Any) -> int:
        """The row of one id, or `UNKNOWN`."""
        if type(id) is int or type(id) is str:
            row = self._rows_by_id.get(id)
            if row is not None:
                return row
            if type(id) is str and not self.is_text and len(id) < 19 and id.isdecimal():
                number = int(id)  # the shell and HTTP give integers as text
                return self._rows_by_id.get(number, UNKNOWN) if str(number) == id else UNKNOWN
        own = self._in_own_type(id)
        row = self._rows_by_id.get(own, UNKNOWN)
        if row == UNKNOWN and isinstance(own, str) and not own.isascii():
            return self._rows_by_composed_id.get(normalize("NFC", own), UNKNOWN)
        return row

    def rows(self, ids: Iterable[Any]) -> NDArray[np.int32]:
        """The row of each id, or `UNKNOWN`."""
        if type(ids) is list:
            return np.fromiter(map(self.row, ids), np.int32, len(ids))
        if isinstance(ids, pl.Series):
            is_long = len(ids) > FEW_ROWS  # each cast to an Enum first passes over all our ids
            if is_long and self.is_text and ids.dtype == pl.String and not ids.has_nulls():
                rows = _codes(ids, self._enum)
                found = rows.cast(pl.Int32).fill_null(UNKNOWN).to_numpy(writable=True)
                if rows.has_nulls():
                    accented = rows.is_null() & (ids.str.len_bytes() != ids.str.len_chars())
                    found[accented.to_numpy()] = self.rows(ids.filter(accented).to_list())
                return found
            ids = ids.to_numpy() if ids.dtype.is_integer() and not ids.has_nulls() else list(ids)
        elif hasattr(ids, "__array__"):
            ids = np.asarray(ids)
        if isinstance(ids, np.ndarray):
            if ids.ndim != 1:
                raise ForetasteError(f"Ids must come as one column, not in shape {ids.shape}.")
            if not self.is_text and ids.dtype.kind in "iu" and np.can_cast(ids.dtype, np.int64):
                return self._integer_rows(ids.astype(np.int64, copy=False))
            ids = ids.tolist()
        return np.fromiter(map(self.row, ids), np.int32)

    def take(self, kept: NDArray[np.bool_]) -> Ids:
        return Ids(self.values[kept])

    def union(self, other: Ids) -> Ids:
        """These ids and the other's. Integers become text if that is the only way to hold both."""
        new = other.values[self.rows(other.values) == UNKNOWN].tolist()
        if not new:
            return self
        converted = [self._in_own_type(id) for id in new]
        if not self.is_text and None not in converted:
            return Ids(np.union1d(self.values, np.array(converted, np.int64)))
        return Ids(np.array(sorted(map(str, [*self.values.tolist(), *new])), object))

    def _in_own_type(self, id: Any) -> int | str | None:
        """The id as this side would store it, or `None` if it cannot."""
        plain = id if type(id) is str else plain_id(id)
        if self.is_text:
            return str(plain)
        if isinstance(plain, str):
            if not (match := _PLAIN_INTEGER.fullmatch(plain)):
                return None
            plain = int(match[1])
        return plain if -(2**63) <= plain < 2**63 else None

    def _integer_rows(self, ids: NDArray[np.int64]) -> NDArray[np.int32]:
        if self._table is not None:
            return self._table.take(ids - (self.values[0] - 1), mode="clip")
        rows = self._hashed.take(self._slots(ids))
        missed = np.flatnonzero(self.values.take(rows) != ids)
        nearest = np.searchsorted(self.values, ids[missed]).clip(max=len(self) - 1)
        rows[missed] = np.where(self.values[nearest] == ids[missed], nearest, UNKNOWN)
        return rows

    def _slots(self, ids: NDArray[np.int64]) -> NDArray[np.int64]:
        """Multiplicative hashing, into 8 to 16 slots for each id."""
        mixed = ids.view(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
        mixed = (mixed ^ mixed >> 32) * np.uint64(0x9E3779B97F4A7C15)
        return (mixed >> 61 - len(self).bit_length()).view(np.int64)

    @cached_property
    def _hashed(self) -> NDArray[np.int32]:
        """Rows by slot. The few ids that lose their slot to another are searched for."""
        table = np.zeros(8 << len(self).bit_length(), np.int32)
        table[self._slots(self.values)] = np.arange(len(self))
        return table

    @cached_property
    def _table(self) -> NDArray[np.int32] | None:
        """Rows by position, between two `UNKNOWN` ends, when the ids are dense enough."""
        low, high = int(self.values[0]), int(self.values[-1])
        if high - low > 16 * len(self) + 1_000_000 or max(-low, high) > 2**62:
            return None
        table = np.full(high - low + 3, UNKNOWN, np.int32)
        table[self.values - (low - 1)] = np.arange(len(self))
        return table

    @cached_property
    def _rows_by_id(self) -> dict[Any, int]:
        return dict(zip(self.values.tolist(), range(len(self)), strict=True))

    @cached_property
    def _rows_by_composed_id(self) -> dict[str, int]:
        """An accent may be stored with its letter or after it, and reads the same either way."""
        ids = enumerate(self.values.tolist())
        return {normalize("NFC", id): row for row, id in ids if not id.isascii()}

    @cached_property
    def _enum(self) -> pl.Enum:
        return pl.Enum(self._text)


def _codes(text: pl.Series, dtype: pl.DataType) -> pl.Series:
    """Each entry's category number."""
    return streamed(text, pl.first().cast(dtype, strict=False).to_physical())


def plain_id(id: Any) -> int | str:
    """Any id as an integer or as text."""
    if isinstance(id, str):
        return str(id)
    if isinstance(id, Integral):
        return int(id)
    if isinstance(id, bytes):
        return id.decode() if id.isascii() and id.decode().isprintable() else id.hex()
    if id is None or str(id) in ("nan", "<NA>", "NaT"):
        raise ForetasteError(f"An id is missing ({id}). Every pair needs a user and an item.")
    if isinstance(id, Real) and float(id).is_integer():
        return int(float(id))
    return str(id)
