"""`where`: the items whose attributes meet some conditions."""

import warnings
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from math import inf
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from foretaste.checks import is_number, refuse
from foretaste.data.ids import plain_id
from foretaste.data.training import ITEMS
from foretaste.errors import ForetasteError, ForetasteWarning, listed, quoted
from foretaste.fitted.state import Fitted
from foretaste.kernels.jit import Array
from foretaste.queries.predict import is_one

REMEMBERED_EXPRESSIONS = 16  # running one takes longer than making a list
_FLAGS = {"true": True, "false": False}
_YEAR_IN_TITLE = r"\((\d{4})[-–\d ]*\)\s*$"


class Range(NamedTuple):
    """The values from `low` to `high`, where `None` is no limit. A strict one lacks its ends."""

    low: Any
    high: Any
    is_strict: bool = False


class Not(NamedTuple):
    """Anything but `wanted`, a missing value included."""

    wanted: Any


def item_columns(fitted: Fitted) -> "ItemColumns":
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
        """The attributes, `item` and `label`. Titles like `Alien (1979)` supply a missing year."""
        fitted, ids = self.fitted, self.fitted.ids[ITEMS]
        columns = {"item": ids.series("item")}
        if (labels := fitted.labels[ITEMS]) is not None:
            columns["label"] = labels.for_ids(ids.values)
            years = columns["label"].str.extract(_YEAR_IN_TITLE).cast(pl.Float64, strict=False)
            if 2 * years.count() > columns["label"].count():
                columns["year"] = years
        if (table := fitted.data.table(ITEMS)) is not None:
            columns |= table.to_dict()
        return pl.DataFrame(columns)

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
        if isinstance(wanted, Range):
            return _within(name, index, wanted)
        if len(values) == 2 and (isinstance(wanted, tuple) or None in values):
            return _within(name, index, Range(*values))
        numbers = [_number(name, value) for value in values if value is not None]
        met = index == numbers[0] if len(numbers) == 1 else np.isin(index, numbers)
        return met | np.isnan(index) if None in values else met

    def _index(self, name: str) -> "Array | _Categories":
        if name not in self._indexes:
            self._check_names([name])
            column = self.table[name]
            if column.dtype == pl.Array:
                raise ForetasteError(f"{quoted(name)} is an embedding, which no value can match.")
            is_number = column.dtype.is_float()
            self._indexes[name] = column.to_numpy() if is_number else _Categories(column)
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
        """Yes and no are learned from as 1 and 0, and an expression needs them as they were."""
        numbers = self.table.select(pl.selectors.float())
        flags = [c.name for c in numbers if set(c.drop_nulls().unique().head(3)) == {0, 1}]
        return self.table.with_columns(pl.col(flags).cast(pl.Boolean))

    def _check_names(self, names: list[str]) -> None:
        for name in names:
            if name not in self.table.columns:
                has_table = self.fitted.data.attributes[ITEMS] is not None
                raise ForetasteError(
                    f"The model's item table has no column {quoted(name)}. "
                    f"It has {listed(self.table.columns)}."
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
        self._spans = dict(zip(runs["value"], map(slice, [0, *ends], ends), strict=False))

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


def _within(name: str, values: Array, wanted: Range) -> Array:
    low = -inf if wanted.low is None else _number(name, wanted.low)
    high = inf if wanted.high is None else _number(name, wanted.high)
    if low > high:
        raise ForetasteError(f"The range of {quoted(name)} runs from {low:g} down to {high:g}.")
    if wanted.is_strict:
        return (low < values) & (values < high)
    return (low <= values) & (values <= high)


def _number(name: str, value: Any) -> float:
    """Text counts too, since that is all that the shell has."""
    plain = _FLAGS.get(value.lower(), value) if isinstance(value, str) else value
    if isinstance(plain, str):
        with suppress(ValueError):
            plain = float(plain)
    if isinstance(plain, bool | np.bool_) or is_number(plain) or plain in (inf, -inf):
        return float(plain)
    raise ForetasteError(f"{quoted(name)} holds numbers, and {quoted(value)} is none.")
