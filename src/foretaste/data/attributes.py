"""Tables about items or users."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from foretaste.data.ids import Ids
from foretaste.data.reading import id_column, read_table


@dataclass(frozen=True, eq=False)
class Attributes:
    """What is known about each item or user. `read_attributes` makes them."""

    ids: Ids
    labels: NDArray[np.object_] | None  # text or None, in the order of ids
    table: pl.DataFrame  # String is a category, List(String) several, Float64 a number


def read_attributes(
    source: Any, *, id: Any = None, label: Any = None, columns: Any = None, **options: Any
) -> Attributes:
    """Read a table with one row for each item or user."""
    if isinstance(source, Attributes):
        return source
    table = read_table(source)
    id = id or table.columns[0]
    table = table.sort(id)
    label = label or next((name for name in table.columns if name in ("title", "name")), None)
    features = []
    for column in table.select(columns or pl.exclude(id, label or id)):
        if column.dtype.is_numeric():
            column = column.cast(pl.Float64)
        elif column.dtype == pl.String and column.str.contains("|", literal=True).any():
            column = column.str.split("|")
        features.append(column)
    labels = table[label].to_numpy() if label else None
    return Attributes(Ids.encode(id_column(table[id]))[0], labels, pl.DataFrame(features))
