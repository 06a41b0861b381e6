"""One person's own ratings, as Letterboxd, IMDb or Goodreads export them."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from foretaste.errors import ForetasteError, listed
from foretaste.io.columns.cells import numbers, refuse_number
from foretaste.io.columns.kinds import text_of
from foretaste.io.columns.roles import plain_name
from foretaste.io.columns.times import seconds_or_null
from foretaste.io.formats.tables import read_tables
from foretaste.io.options import ReadOptions, Spellings

# Each site is told by a column that only it has.
_SITES = {
    "letterboxduri": ("Letterboxd", (0.5, 5.0)),
    "const": ("IMDb", (1.0, 10.0)),
    "bookid": ("Goodreads", (1.0, 5.0)),
}
_NAMES = {
    "title": ("title", "name", "originaltitle", "film", "movie", "book", "item"),
    "year": ("year", "originalpublicationyear", "yearpublished"),
    "rating": ("yourrating", "myrating", "rating", "stars", "score"),
    "date": ("daterated", "watcheddate", "dateread", "date", "dateadded"),
}


class Export(NamedTuple):
    site: str | None
    scale: tuple[float, float] | None  # the site's
    rows: pl.DataFrame  # titles and years (lists of alternatives) and rating, the earliest first


def read_export(source: Any) -> Export:
    """A row without a rating is an item that the person has had, unless it is yet to read."""
    table = read_tables(source, ReadOptions("pairs", _NAMES, header=True))[0]
    columns = {plain_name(column.name): column for column in table.read({})}
    found = {role: [columns[n] for n in names if n in columns] for role, names in _NAMES.items()}
    if not found["title"]:
        raise ForetasteError(
            f"{table.name} has no column of titles, only {listed(table.titles)}. It needs one "
            "named Title or Name, and may have Year and Rating."
        )
    site, scale = next((_SITES[name] for name in _SITES if name in columns), (None, None))
    if site == "Goodreads" and "myrating" not in columns:
        site = scale = None
    titles = [text_of(column) for column in found["title"]]
    nothing = pl.Series(dtype=pl.Float64).clear(len(titles[0]))
    ratings = nothing
    for column in found["rating"][:1]:
        unrated = Spellings((0,) if site == "Goodreads" else ())
        ratings, bad = numbers(column.load(), unrated)
        if len(bad):
            refuse_number(column, column.load(), bad[0], "rating")
    years = [text_of(column).cast(pl.Float64, strict=False) for column in found["year"]]
    dates = [seconds_or_null(column, column.load(), None) for column in found["date"]]
    rows = pl.select(
        titles=pl.concat_list(map(pl.lit, titles)).list.drop_nulls(),
        years=pl.concat_list(map(pl.lit, [nothing, *years])).list.drop_nulls(),
        rating=ratings.cast(pl.Float64).fill_nan(None),
        date=pl.coalesce(*dates, nothing),
    )
    if shelf := columns.get("exclusiveshelf"):
        rows = rows.filter(pl.col("rating").is_not_null() | text_of(shelf).ne_missing("to-read"))
    return Export(site, scale, rows.sort("date", maintain_order=True).drop("date"))


def rescaled(export: Export, scale: tuple[float, float]) -> pl.Series:
    """The ratings on another scale. Five stars stay stars, and anything else is stretched."""
    ratings = export.rows["rating"]
    if export.scale is None:
        return ratings
    if export.scale[1] == scale[1]:
        return ratings.clip(*scale)
    return pl.Series(np.interp(ratings.to_numpy(), export.scale, scale), nan_to_null=True)
