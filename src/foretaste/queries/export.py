"""A model as plain Parquet tables, with the SQL that predicts from them."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from foretaste.data.training import ITEMS, SIDE_NAMES, USERS
from foretaste.fitted.archive import PathLike
from foretaste.fitted.results import Columns, Picks, to_frame
from foretaste.fitted.sql import ExportTable, Sql
from foretaste.fitted.state import Fitted
from foretaste.kernels.jit import Array
from foretaste.queries.export_folder import QUERY_HEADING, write_export
from foretaste.queries.recommend import ListRequest, recommendation_blocks

LISTED = 100  # items for each user, from a ranker that has no tables of its own

QUERY = (
    QUERY_HEADING
    + """
-- Load each Parquet file as a table of the same name.
-- In users and items, the row with a null id stands in for ids that the model has not seen.
-- Every join is on plain equality, which databases can hash or index.
WITH numbered AS (
  SELECT "user", item,
    DENSE_RANK() OVER (ORDER BY "user") AS user_key, DENSE_RANK() OVER (ORDER BY item) AS item_key
  FROM pairs
),{sides}{stages}
SELECT "user", item,
  CASE WHEN score < low THEN low WHEN score > high THEN high ELSE score END AS prediction
FROM {last}
"""
)

# A row of the side's table for each distinct id in pairs.
SIDE = """ asked_{name}s AS (
  SELECT p.{name}_key, t.*
  FROM (SELECT DISTINCT {name}_key, {id} FROM numbered) p JOIN {name}s t ON t.{id} = p.{id}
  UNION ALL
  SELECT p.{name}_key, t.*
  FROM (SELECT DISTINCT {name}_key, {id} FROM numbered) p
  LEFT JOIN {name}s known ON known.{id} = p.{id}
  CROSS JOIN (SELECT * FROM {name}s WHERE {id} IS NULL LIMIT 1) t
  WHERE known.{id} IS NULL
),"""

# The scorer gives one stage. A likelihood with a link gives another, which reads the first.
STAGE = """{steps} {name} AS (
  SELECT p."user", p.item, p.user_key, p.item_key, m.low, m.high,
    {expression} AS score
  FROM {source} p
  JOIN asked_users u ON u.user_key = p.user_key
  JOIN asked_items i ON i.item_key = p.item_key{joins}
  CROSS JOIN model m
)"""


def export(fitted: Fitted, folder: PathLike, mode: int) -> None:
    tables, query = _rating_model(fitted) if fitted.rating_model else ({}, None)
    if (ranking := fitted.ranking) is not None:
        prefix = "ranker_" if fitted.rating_model else ""
        own = ranking.tables(fitted.ranker_data())
        tables |= {prefix + name: _with_ids(fitted, table) for name, table in own.items()}
    if not tables:
        fitted.held("Exporting this ranker's lists")
        everything = ListRequest.of(fitted, LISTED)
        tables["lists"] = map(to_frame, recommendation_blocks(fitted, None, everything))
    write_export(folder, tables, query, mode)


def _rating_model(fitted: Fitted) -> tuple[dict[str, ExportTable], str]:
    scorer, (low, high) = fitted.scorer, fitted.scale
    stages = {"scores": scorer.sql(fitted.data.shape)}
    if link := scorer.likelihood and scorer.likelihood.sql():
        stages["expected"] = link
    tables, constants = dict[str, ExportTable](), dict[str, float]()
    columns = dict[str, Array](), dict[str, Array]()
    for stage in stages.values():
        tables |= {name: _with_ids(fitted, table) for name, table in stage.tables.items()}
        constants |= stage.constants
        for side in USERS, ITEMS:
            columns[side].update(stage.columns[side])
    tables["users"], tables["items"] = (_side_table(fitted, s, columns[s]) for s in (USERS, ITEMS))
    tables["model"] = pl.DataFrame([constants | {"low": low, "high": high}])
    return tables, _query(stages)


def _query(stages: dict[str, Sql]) -> str:
    texts = [
        STAGE.format(
            name=name,
            source=source,
            steps=stage.steps,
            expression=stage.expression,
            joins=stage.joins and f"\n  {stage.joins}",
        )
        for source, (name, stage) in zip(["numbered", *stages], stages.items(), strict=False)
    ]
    sides = SIDE.format(name="user", id='"user"') + SIDE.format(name="item", id="item")
    return QUERY.format(sides=sides, stages=",".join(texts), last=[*stages][-1])


def _side_table(fitted: Fitted, side: int, columns: Mapping[str, Array]) -> pl.DataFrame:
    rows = np.arange(len(fitted.ids[side]))
    ids: Columns = {SIDE_NAMES[side]: Picks(fitted.ids[side], rows)}
    named = to_frame(ids | fitted.label_column(side, rows))
    ended = [column.extend_constant(None, 1) for column in named]
    return pl.DataFrame([*ended, *(pl.Series(name, column) for name, column in columns.items())])


def _with_ids(fitted: Fitted, table: ExportTable) -> ExportTable:
    """Row numbers become ids. A neighbour is an item, unless the table is of users alone."""

    def convert(part: pl.DataFrame) -> pl.DataFrame:
        is_of_users = "user" in part.columns and "item" not in part.columns
        sides = {"user": USERS, "item": ITEMS, "neighbor": USERS if is_of_users else ITEMS}
        return part.with_columns(
            fitted.ids[side].series(name, part[name].to_numpy())
            for name, side in sides.items()
            if name in part.columns
        )

    return convert(table) if isinstance(table, pl.DataFrame) else map(convert, table)
