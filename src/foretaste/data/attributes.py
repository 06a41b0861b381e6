"""What is known about each item or user."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from foretaste.data.ids import Ids


@dataclass(frozen=True, eq=False)
class Attributes:
    """What is known about each item or user. `read_attributes` makes them."""

    ids: Ids
    labels: NDArray[np.object_] | None  # text or None, in the order of ids
    # String is a category, List(String) several, Float64 a number, Array(Float32) an embedding.
    table: pl.DataFrame
    text: tuple[str, ...] = ()  # the String columns that hold free text, not categories
    left_out: dict[str, str] = field(default_factory=dict)  # the source's other columns, and why
