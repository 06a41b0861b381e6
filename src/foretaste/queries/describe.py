"""The item table as people read it: one item's attributes, and what lists can be filtered by."""

from typing import Any

import polars as pl

from foretaste.data.ids import UNKNOWN
from foretaste.data.packing import flattened
from foretaste.data.training import ITEMS
from foretaste.fitted.state import Fitted

MOST_VALUES = 200


def attributes_of(fitted: Fitted, row: int) -> dict[str, Any]:
    """The item's cells, without empty ones and embeddings."""
    attributes = fitted.data.attributes[ITEMS]
    if attributes is None or not attributes.table.width:
        return {}
    [place] = attributes.ids.rows(fitted.ids[ITEMS].values[row : row + 1])
    if place == UNKNOWN:
        return {}
    cells = attributes.table.slice(place, 1).fill_nan(None).row(0, named=True)
    return {
        name: cells[name]
        for name, kind in attributes.kinds.items()
        if kind != "embedding" and cells[name] not in (None, [])
    }


def filters(fitted: Fitted) -> list[dict[str, Any]]:
    """For each column of numbers its range, and for each of categories its most common values."""
    if (attributes := fitted.data.attributes[ITEMS]) is None:
        return []
    found: list[dict[str, Any]] = []
    for name, kind in attributes.kinds.items():
        column = attributes.table[name]
        if kind == "number" and len(numbers := column.filter(column.is_finite())):
            found.append({"name": name, "low": numbers.min(), "high": numbers.max()})
        elif kind in ("category", "categories"):
            values = flattened(column) if column.dtype == pl.List else column
            counts = values.drop_nulls().alias("value").value_counts()
            common = counts.top_k(MOST_VALUES, by=["count", "value"])["value"].sort()
            found.append({"name": name, "values": common.to_list(), "distinct": len(counts)})
    return found
