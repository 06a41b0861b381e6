"""Ratings and pairs from files and frames."""

from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from foretaste.data.ids import Ids
from foretaste.data.ratings import Ratings
from foretaste.data.times import to_seconds
from foretaste.errors import ForetasteError


def read_ratings(
    source: Any,
    *,
    user: str | int | None = None,
    item: str | int | None = None,
    rating: str | int | None = None,
    time: str | int | bool | None = None,
    layout: str = "long",
    scale: tuple[float, float] | None = None,
    missing: Any = None,
    duplicates: str = "last",
    time_format: str | None = None,
    header: bool | None = None,
    skip_columns: Any = None,
    sheet: str | int | None = None,
    separator: str | None = None,
    encoding: str | None = None,
) -> Ratings:
    """Read ratings from a file, a frame or tuples."""
    if isinstance(source, Ratings):
        if scale is None:
            return source
        source = source.to_frame()
    table = read_table(source).unique(pl.nth(0, 1), keep="last", maintain_order=True)
    users, user_rows = Ids.encode(id_column(table[:, 0]))
    items, item_rows = Ids.encode(id_column(table[:, 1]))
    values = table[:, 2].cast(pl.Float64).to_numpy()
    low, high = float(values.min()), float(values.max())
    if scale is not None and (low < scale[0] or high > scale[1]):
        raise ForetasteError(f"Ratings from {low:g} to {high:g} are outside the scale {scale}.")
    times = to_seconds(table[:, 3]) if table.width > 3 and time is not False else None
    return Ratings.from_rows(
        users, items, user_rows, item_rows, values, scale or (low, high), times
    )


def read_pairs(source: Any, **options: Any) -> pl.DataFrame:
    """The columns user, item and, if present, time."""
    table = source.to_frame() if isinstance(source, Ratings) else read_table(source)
    columns = {"user": id_column(table[:, 0]), "item": id_column(table[:, 1])}
    if "time" in table.columns and options.get("time") is not False:
        columns["time"] = pl.Series(to_seconds(table["time"]))
    return pl.DataFrame(columns)


def read_table(source: Any) -> pl.DataFrame:
    if isinstance(source, str | PathLike):
        path = Path(source)
        return pl.read_parquet(path) if path.suffix == ".parquet" else pl.read_csv(path)
    if hasattr(source, "columns") or isinstance(source, dict):
        return pl.DataFrame(source)
    return pl.DataFrame(list(source), orient="row", strict=False, infer_schema_length=None)


def id_column(column: pl.Series) -> pl.Series:
    return column.cast(pl.Int64 if column.dtype.is_numeric() else pl.String)
