"""A model as plain Parquet tables, with the SQL that predicts from them."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import polars as pl

from foretaste.errors import ForetasteError
from foretaste.files import replacing
from foretaste.fitted.archive import PathLike
from foretaste.fitted.results import Picks, Table, to_frame
from foretaste.fitted.scorer import ITEMS, USERS
from foretaste.fitted.state import SIDE_NAMES, Fitted
from foretaste.io.writing import write_table
from foretaste.kernels.similarity import similarity_rows
from foretaste.models.knn.scorer import KNNScorer
from foretaste.progress import track

SIMILARITIES_AT_ONCE = 4_000_000
MOST_COMPARED = 100_000

QUERY = """\
-- Predicts a rating for each row of a table pairs("user", item) that you supply.
-- Load each Parquet file as a table of the same name.
-- In users and items, the row with a null id stands in for ids that the model has not seen.
WITH known AS (
  SELECT p."user", p.item, u."user" AS known_user, i.item AS known_item
  FROM pairs p LEFT JOIN users u ON u."user" = p."user" LEFT JOIN items i ON i.item = p.item
),{neighbours} scores AS (
  SELECT p."user", p.item, m.low, m.high,
    {score} AS score
  FROM known p
  JOIN users u ON u."user" IS NOT DISTINCT FROM p.known_user
  JOIN items i ON i.item IS NOT DISTINCT FROM p.known_item{join}
  CROSS JOIN model m
)
SELECT "user", item,
  CASE WHEN score < low THEN low WHEN score > high THEN high ELSE score END AS prediction
FROM scores
"""

NEIGHBOURS = """ ranked AS (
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


def export(fitted: Fitted, folder: PathLike) -> None:
    form, scorer = fitted.scorer.form, fitted.scorer
    low, high = fitted.scale
    sides = [_side_table(fitted, side) for side in (USERS, ITEMS)]
    tables: dict[str, pl.DataFrame | Iterable[pl.DataFrame]] = {}
    terms = ["m.mean + u.bias + i.bias", *(f"u.f{f} * i.f{f}" for f in range(form.factors))]
    # Nested in groups, since databases limit the depth of an expression.
    groups = [" + ".join(terms[first : first + 4]) for first in range(0, len(terms), 4)]
    score, neighbours, join = "(" + ")\n    + (".join(groups) + ")", "", ""
    if isinstance(scorer, KNNScorer):
        rules, names = scorer.rules, ('"user"', "item")
        if scorer.comparison.n > MOST_COMPARED:
            raise ForetasteError(
                f"The similarities of {scorer.comparison.n:,} {SIDE_NAMES[rules.side]}s are too "
                f"many to export; the limit is {MOST_COMPARED:,}. Export a factor model instead."
            )
        sides[rules.side] = sides[rules.side].with_columns(mean=np.append(scorer.means, form.mean))
        tables = {"neighbors": _neighbours(fitted, scorer), "votes": _votes(fitted, scorer)}
        centre = {"none": "0", "mean": f"{'ui'[rules.side]}.mean", "baseline": score}[
            rules.centering
        ]
        score = f"COALESCE({centre} + n.vote, {score})"
        neighbours = NEIGHBOURS.format(
            target=names[rules.side], asker=names[1 - rules.side], k=rules.k
        )
        join = '\n  LEFT JOIN voted n ON n."user" = p."user" AND n.item = p.item'
    tables |= {"users": sides[USERS], "items": sides[ITEMS]}
    tables["model"] = pl.DataFrame(
        {"mean": [form.mean], "low": [float(low)], "high": [float(high)]}
    )
    target = Path(folder).expanduser()
    try:
        target.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ForetasteError(f"Cannot make the folder {folder}: {error.strerror}.") from error
    for name, table in tables.items():
        write_table(table, target / f"{name}.parquet")
    with replacing(target / "predict.sql") as draft:
        draft.write_text(QUERY.format(neighbours=neighbours, score=score, join=join))


def _side_table(fitted: Fitted, side: int) -> pl.DataFrame:
    form, rows = fitted.scorer.form, np.arange(len(fitted.ids[side]))
    ids: Table = {SIDE_NAMES[side]: Picks(fitted.ids[side], rows)}
    named = to_frame(ids | fitted.label_column(side, rows))
    factors = [pl.Series(f"f{f}", column) for f, column in enumerate(form.vectors(side).T)]
    ended = [column.extend_constant(None, 1) for column in named]
    return pl.DataFrame([*ended, pl.Series("bias", form.bias(side)), *factors])


def _votes(fitted: Fitted, scorer: KNNScorer) -> pl.DataFrame:
    votes, side = scorer.ballot.votes, scorer.rules.side
    return pl.DataFrame(
        [
            fitted.ids[1 - side].series(SIDE_NAMES[1 - side], votes.owners()),
            fitted.ids[side].series(SIDE_NAMES[side], votes.indices),
            pl.Series("vote", votes.data.astype(np.float64)),
        ]
    )


def _neighbours(fitted: Fitted, scorer: KNNScorer) -> Iterator[pl.DataFrame]:
    n, side = scorer.comparison.n, scorer.rules.side
    size = max(SIMILARITIES_AT_ONCE // n, 1)
    for first in track(range(0, n, size), "Exporting neighbours"):
        targets = np.arange(first, min(first + size, n), dtype=np.int32)
        rows = scorer.cleaned(similarity_rows(scorer.comparison, targets))
        rows[targets - first, targets] = 0
        places, neighbours = np.nonzero(rows != 0 if scorer.ballot.negatives else rows > 0)
        yield pl.DataFrame(
            [
                fitted.ids[side].series(SIDE_NAMES[side], targets[places]),
                fitted.ids[side].series("neighbor", neighbours),
                pl.Series("similarity", rows[places, neighbours].astype(np.float64)),
            ]
        )
