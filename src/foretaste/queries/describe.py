"""The item table as people read it: one item's attributes, and what lists can be filtered by."""

from typing import Any

import polars as pl

from foretaste.data.packing import flattened
from foretaste.data.training import ITEMS
from foretaste.fitted.state import Fitted
from foretaste.queries.conditions import item_columns

MOST_VALUES = 200


def attributes_of(fitted: Fitted, row: int) -> dict[str, Any]:
    """The item's cells, without empty ones and embeddings."""
    cells = item_columns(fitted).table.slice(row, 1).fill_nan(None).row(0, named=True)
    return {
        name: cells[name]
        for name, kind in _kinds(fitted).items()
        if kind != "embedding" and cells[name] not in (None, [])
    }


def filters(fitted: Fitted) -> list[dict[str, Any]]:
    """For each column of numbers its range, and for each of categories its most common values."""
    found: list[dict[str, Any]] = []
    for name, kind in _kinds(fitted).items():
        column = item_columns(fitted).table[name]
        if kind == "number" and len(numbers := column.filter(column.is_finite())):
            found.append({"name": name, "low": numbers.min(), "high": numbers.max()})
        elif kind in ("category", "categories"):
            values = flattened(column) if column.dtype == pl.List else column
            counts = values.drop_nulls().alias("value").value_counts()
            common = counts.top_k(MOST_VALUES, by=["count", "value"])["value"].sort()
            found.append({"name": name, "values": common.to_list(), "distinct": len(counts)})
    return found


def _kinds(fitted: Fitted) -> dict[str, str]:
    """Beside the attributes, there may be a year from the titles, and text that was left out."""
    attributes, schema = fitted.data.attributes[ITEMS], item_columns(fitted).table.schema
    kinds = attributes.kinds if attributes else {}
    others = [name for name in schema if name not in ("item", "label", *kinds)]
    return kinds | {name: "number" if schema[name].is_float() else "text" for name in others}
