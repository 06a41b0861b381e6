"""What a scorer or a likelihood contributes to an exported model."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import polars as pl

from foretaste.kernels.jit import Array

ExportTable = pl.DataFrame | Iterable[pl.DataFrame]


@dataclass(frozen=True)
class Sql:
    """An expression over the tables `users u`, `items i` and `model m`, and what it needs.

    The pair is `p."user"` and `p.item`. A likelihood's expression finds the score in `p.score`.
    """

    expression: str
    # Columns for `users` and for `items`: a value for each row, and then one for unknown ids.
    columns: tuple[Mapping[str, Array], Mapping[str, Array]] = ({}, {})
    constants: Mapping[str, float] = field(default_factory=dict)  # columns for `model`
    # Further tables. Row numbers in the columns `user`, `item` and `neighbor` become ids.
    tables: Mapping[str, ExportTable] = field(default_factory=dict)
    steps: str = ""  # common table expressions, each followed by a comma
    joins: str = ""


def vector_columns(vectors: Array) -> dict[str, Array]:
    return {f"f{f}": column for f, column in enumerate(vectors.T)}
