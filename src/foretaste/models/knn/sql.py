"""A kNN model as tables and SQL."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from foretaste.data.training import SIDE_NAMES, USERS
from foretaste.errors import ForetasteError
from foretaste.fitted.correlation import similarities_to
from foretaste.fitted.sql import Sql
from foretaste.kernels.jit import Array
from foretaste.kernels.neighbours import Ballot
from foretaste.kernels.similarity import SimilarityInputs
from foretaste.progress import track

SIMILARITIES_AT_ONCE = 4_000_000
MOST_COMPARED = 100_000

STEPS = """ ranked AS (
  SELECT p."user", p.item, s.similarity, v.vote, ROW_NUMBER() OVER (
    PARTITION BY p."user", p.item ORDER BY COALESCE(s.similarity, 0) DESC, v.{target}
  ) AS place
  FROM (SELECT DISTINCT "user", item FROM pairs) p
  JOIN votes v ON v.{asker} = p.{asker} AND v.{target} <> p.{target}
  LEFT JOIN neighbors s ON s.{target} = p.{target} AND s.neighbor = v.{target}
), voted AS (
  SELECT "user", item, SUM(similarity * vote) / SUM(ABS(similarity)) AS vote
  FROM ranked WHERE place <= {k} GROUP BY "user", item
),"""


def knn_sql(
    baseline: Sql,
    side: int,
    centering: str,
    inputs: SimilarityInputs,
    ballot: Ballot,
    columns: dict[str, Array],
) -> Sql:
    """`columns` are for the table of the side that is compared."""
    if inputs.n > MOST_COMPARED:
        raise ForetasteError(
            f"The similarities of {inputs.n:,} {SIDE_NAMES[side]}s are too many to export; "
            f"the limit is {MOST_COMPARED:,}. Export a factor model instead."
        )
    (users, items), fallback, names = baseline.columns, baseline.expression, ('"user"', "item")
    own = "ui"[side]
    voted = {
        "none": "n.vote",
        "mean": f"{own}.mean + n.vote",
        "z-score": f"{own}.mean + {own}.deviation * n.vote",
        "baseline": f"{fallback} + n.vote",
    }[centering]
    votes = {
        SIDE_NAMES[1 - side]: ballot.votes.owners(),
        SIDE_NAMES[side]: ballot.votes.indices,
        "vote": ballot.votes.data.astype(np.float64),
    }
    return Sql(
        f"COALESCE({voted}, {fallback})",
        ({**users, **columns}, items) if side == USERS else (users, {**items, **columns}),
        baseline.constants,
        {"neighbors": _neighbours(side, inputs, ballot.negatives), "votes": pl.DataFrame(votes)},
        STEPS.format(target=names[side], asker=names[1 - side], k=ballot.k),
        'LEFT JOIN voted n ON n."user" = p."user" AND n.item = p.item',
    )


def _neighbours(side: int, inputs: SimilarityInputs, negatives: bool) -> Iterator[pl.DataFrame]:
    size = max(SIMILARITIES_AT_ONCE // inputs.n, 1)
    for first in track(range(0, inputs.n, size), "Exporting neighbours"):
        targets = np.arange(first, min(first + size, inputs.n))
        rows = similarities_to(inputs, targets)
        rows[targets - first, targets] = 0
        places, neighbours = np.nonzero(rows != 0 if negatives else rows > 0)
        similarity = rows[places, neighbours].astype(np.float64)
        yield pl.DataFrame(
            {SIDE_NAMES[side]: targets[places], "neighbor": neighbours, "similarity": similarity}
        )
