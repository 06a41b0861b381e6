"""`where`: the items whose attributes meet some conditions."""

import warnings
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cached_property, partial
from itertools import pairwise, starmap
from math import inf, isnan
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from foretaste.checks import refuse
from foretaste.data.ids import UNKNOWN, plain_id
from foretaste.data.training import ITEMS
from foretaste.errors import ForetasteError, ForetasteWarning, listed, quoted
from foretaste.fitted.state import Fitted
from foretaste.kernels.jit import Array
from foretaste.queries.predict import is_one
lazy from foretaste.io.columns.kinds import as_years
lazy from foretaste.io.columns.times import to_seconds

REMEMBERED_EXPRESSIONS = 16  # running one takes longer than making a list
_HALF_SECOND = 0.5 / (366 * 86_400)  # in years
_FLAGS = {"true": True, "false": False}
YEAR_IN_TITLE = r"\((\d{4})[-–\d ]*\)\s*$"


class Range(NamedTuple):
    """The values from `low` to `high`, where `None` is no limit. A strict one lacks its ends."""

    low: Any
    high: Any
    is_strict: bool = False


class Not(NamedTuple):
    """Anything but `wanted`, a missing value included."""

    wanted: Any


def item_columns(fitted: Fitted) -> ItemColumns:
    if "columns" not in fitted.cache:
        fitted.cache["columns"] = ItemColumns(fitted)
    return fitted.cache["columns"]


@dataclass(eq=False)
class ItemColumns:
    """The item table by item row, with an index of each column that has been asked about."""

    fitted: Fitted
    _indexes: dict[str, Any] = field(default_factory=dict)
    _expressions: deque[tuple[pl.Expr, Array]] = field(
        default_factory=lambda: deque(maxlen=REMEMBERED_EXPRESSIONS)
    )

    @cached_property
    def table(self) -> pl.DataFrame:
        """The source's columns, `item` and `label`. Titles like `Alien (1979)` supply a year."""
        ids, attributes = self.fitted.ids[ITEMS], self.fitted.data.attributes[ITEMS]
        columns = {"item": ids.series("item")}
        if (labels := self.fitted.labels[ITEMS]) is not None:
            columns["label"] = labels.for_ids(ids.values)
            years = columns["label"].str.extract(YEAR_IN_TITLE).cast(pl.Float64, strict=False)
            if 2 * years.count() > columns["label"].count():
                columns["year"] = years
        for part in filter(None, [attributes and attributes.unlearned, attributes]):
            lines = pl.Series(part.ids.rows(ids.values)).replace(UNKNOWN, None)
            columns |= {column.name: column.gather(lines) for column in part.table}
        return pl.DataFrame(columns)

    @cached_property
    def _named(self) -> pl.DataFrame:
        """With the ids and the labels also under the names that they had in the source."""
        attributes, table = self.fitted.data.attributes[ITEMS], self.table
        names = attributes.names.items() if attributes else []
        return table.with_columns(
            pl.col(role).alias(name) for name, role in names if role in table and name not in table
        )

    @cached_property
    def _dates(self) -> tuple[str, ...]:
        attributes = self.fitted.data.attributes[ITEMS]
        return attributes.dates if attributes else ()

    def meeting(self, where: Any) -> Array:
        """A mask over the items, for an expression, a dict, or a list of those that all hold."""
        if isinstance(where, pl.Expr):
            return self._evaluated(where)
        if isinstance(where, Mapping):
            masks = [self._matching(name, wanted) for name, wanted in where.items()]
        elif isinstance(where, list):
            masks = [self.meeting(each) for each in where]
        else:
            refuse("where", "a Polars expression, or a dict like {'genres': 'Horror'}", where)
        met = np.ones(len(self.fitted.ids[ITEMS]), np.bool_)
        for mask in masks:
            met &= mask
        return met

    def has_category(self, name: str, value: str) -> bool:
        index = self._index(name)
        return isinstance(index, _Categories) and len(index.rows(value)) > 0

    def _matching(self, name: str, wanted: Any) -> Array:
        if isinstance(wanted, Not):
            return ~self._matching(name, wanted.wanted)
        if isinstance(wanted, Mapping):
            refuse(f"The condition on {quoted(name)}", "a value, a list or (low, high)", wanted)
        index, values = self._index(name), [wanted] if is_one(wanted) else list(wanted)
        if isinstance(index, _Categories):
            if isinstance(wanted, Range) or (isinstance(wanted, tuple) and None in wanted):
                raise ForetasteError(f"{quoted(name)} holds text, so it has no range.")
            return index.any_of(values)
        span = partial(_days if name in self._dates else _point, name)
        is_pair = len(values) == 2 and (isinstance(wanted, tuple) or None in values)
        if isinstance(wanted, Range) or is_pair:
            return _within(name, index, span, Range(*values))
        spans = np.array(sorted(span(v) for v in values if v is not None) or [(inf, -inf)])
        # Each number is compared with the last span that starts at or before it.
        ends = np.append(-inf, np.maximum.accumulate(spans[:, 1]))
        met = index <= ends[np.searchsorted(spans[:, 0], index, "right")]
        return met | np.isnan(index) if None in values else met

    def _index(self, name: str) -> Array | _Categories:
        if name not in self._indexes:
            self._check_names([name])
            column = self._named[name]
            if column.dtype == pl.Array:
                raise ForetasteError(f"{quoted(name)} is an embedding, which no value can match.")
            is_float = column.dtype.is_float()
            self._indexes[name] = column.to_numpy() if is_float else _Categories(column)
        return self._indexes[name]

    def _evaluated(self, expression: pl.Expr) -> Array:
        for earlier, mask in tuple(self._expressions):
            if earlier.meta.eq(expression):
                return mask
        self._check_names(expression.meta.root_names())
        try:
            result = self._typed.select(expression)
        except pl.exceptions.PolarsError as error:
            try:  # categories were split from text like "Action|Comedy", which may be meant
                joined = self._typed.with_columns(pl.selectors.list().list.join("|"))
                result = joined.select(expression)
            except pl.exceptions.PolarsError:
                cause = str(error).splitlines()[0]
                raise ForetasteError(f"where fails on the item table: {cause}.") from None
        if result.dtypes != [pl.Boolean] or len(result) not in (1, len(self.table)):
            raise ForetasteError("where must give true or false for each item.")
        mask = np.broadcast_to(result.to_series().fill_null(False).to_numpy(), len(self.table))
        self._expressions.append((expression, mask))
        return mask

    @cached_property
    def _typed(self) -> pl.DataFrame:
        """Flags and dates are learned from as numbers, and expressions need them as they were."""
        numbers = self.table.select(pl.selectors.float())
        flags = [c.name for c in numbers if set(c.drop_nulls().unique().head(3)) <= {0, 1}]
        dates = [_as_dates(name) for name in self._dates]
        return self._named.with_columns(pl.col(flags).cast(pl.Boolean)).with_columns(dates)

    def _check_names(self, names: list[str]) -> None:
        for name in names:
            if name not in self._named.columns:
                has_table = self.fitted.data.attributes[ITEMS] is not None
                raise ForetasteError(
                    f"The model's item table has no column {quoted(name)}. "
                    f"It has {listed(self._named.columns)}."
                    if has_table
                    else f"The model has no item table to find {quoted(name)} in. "
                    "Give it one, in fit or in update."
                )


class _Categories:
    """For each value of a column of text, ids or lists, the rows that have it."""

    def __init__(self, column: pl.Series) -> None:
        self.name, self.size = column.name, len(column)
        cells = column.rename("value").to_frame().with_row_index("row")
        if column.dtype == pl.List:
            cells = cells.with_columns(pl.col("value").list.len().alias("size"))
            cells = cells.filter(pl.col("size") > 0).explode("value")
        cells = cells.drop_nulls("value").cast({"value": pl.String}).sort("value")
        runs = cells["value"].rle().struct.unnest()
        self._rows, ends = cells["row"].to_numpy(), runs["len"].cum_sum().to_list()
        self._spans = dict(zip(runs["value"], starmap(slice, pairwise([0, *ends])), strict=True))

    def rows(self, value: Any) -> Array:
        """Letter case matters only where it tells two values apart."""
        if value is None:
            return np.setdiff1d(np.arange(self.size), self._rows)
        text = str(plain_id(value))
        return self._rows[self._spans.get(text) or self._folded.get(text.casefold(), slice(0))]

    def any_of(self, values: list[Any]) -> Array:
        met = np.zeros(self.size, np.bool_)
        for value in values:
            met[self.rows(value)] = True
        if values and not met.any():
            warnings.warn(
                f"No item has {quoted(values[0])} in {quoted(self.name)}, whose values are like "
                f"{listed([*self._spans][:3])}.",
                ForetasteWarning,
                stacklevel=7,
            )
        return met

    @cached_property
    def _folded(self) -> dict[str, slice]:
        return {text.casefold(): span for text, span in self._spans.items()}


def _within(
    name: str, values: Array, span: Callable[[Any], tuple[float, float]], wanted: Range
) -> Array:
    low = (-inf, -inf) if wanted.low is None else span(wanted.low)
    high = (inf, inf) if wanted.high is None else span(wanted.high)
    if low[0] > high[1]:
        raise ForetasteError(
            f"The range of {quoted(name)} runs from {wanted.low} down to {wanted.high}."
        )
    if wanted.is_strict:
        return (low[1] < values) & (values < high[0])
    return (low[0] <= values) & (values <= high[1])


def _point(name: str, value: Any) -> tuple[float, float]:
    return (_number(name, value),) * 2


def _days(name: str, value: Any) -> tuple[float, float]:
    """The first and last moment of a year or of a day, as years with a fraction."""
    if not isinstance(value, date):
        with suppress(ForetasteError):
            year = _number(name, value)
            return year, year + (1 - _HALF_SECOND) * year.is_integer()
    first = int(to_seconds(value)[0])
    last = first + (0 if first % 86_400 or isinstance(value, datetime) else 86_399)
    low, high = as_years(pl.Series([first, last]))
    return low - _HALF_SECOND, high + _HALF_SECOND


def _as_dates(name: str) -> pl.Expr:
    first = pl.date((year := pl.col(name).floor()).cast(pl.Int32), 1, 1)
    days = (pl.col(name) - year + _HALF_SECOND) * (365 + first.dt.is_leap_year().cast(pl.Int32))
    return (first + pl.duration(days=days.floor().cast(pl.Int32))).alias(name)


def _number(name: str, value: Any) -> float:
    """Text counts too, since that is all that the shell has."""
    with suppress(ValueError, TypeError, OverflowError):
        if not isnan(number := float(_FLAGS.get(str(value).lower(), value))):
            return number
    raise ForetasteError(f"{quoted(name)} holds numbers, and {quoted(value)} is none.")
