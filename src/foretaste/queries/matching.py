"""Items found by title and year, for lists that come from another site."""

from typing import Any

import polars as pl

from foretaste.data.training import ITEMS
from foretaste.fitted.state import Fitted
from foretaste.queries.conditions import YEAR_IN_TITLE
from foretaste.queries.search import title_index, title_keys


def match_titles(fitted: Fitted, titles: pl.Series, years: pl.Series) -> list[Any]:
    """The id for each row's lists of titles and years, or `None` unless exactly one item fits.

    Titles must be equal but for case, accents, punctuation, a moved article and notes in
    brackets. Years must be equal wherever both sides have one.
    """
    title, year = pl.col("title"), pl.col("year")
    items = title_index(fitted).select("item", title="label").drop_nulls()
    items = items.with_columns(year=pl.coalesce(_year_in(title), _years(fitted, items["item"])))
    # "Seven (a.k.a. Se7en) (1995)" also goes by the name in brackets.
    aliases = items.drop_nulls().with_columns(
        title.str.replace(YEAR_IN_TITLE, "").str.extract_all(r"\([^()]+\)")
    )
    aliases = aliases.explode("title").with_columns(
        title.str.replace_all(r"^\((a\.k\.a\.)?|\)", "")
    )
    asked = pl.DataFrame({"title": titles, "years": years}).with_row_index("row").explode("title")
    asked = asked.with_columns(years=pl.concat_list("years", _year_in(title)).list.drop_nulls())
    found: dict[int, Any] = {}
    for known, key in (items, "undated"), (items, "short"), (aliases, "undated"):
        keyed = [frame.with_columns(key=title_keys(title)[key]) for frame in (asked, known)]
        pairs = keyed[0].filter(pl.col("key") != "").join(keyed[1], on="key")
        is_undated = year.is_null() | (pl.col("years").list.len() == 0)
        pairs = pairs.filter(is_undated | pl.col("years").list.contains(year))
        for row, ids in pairs.group_by("row").agg(pl.col("item").unique()).rows():
            found.setdefault(row, ids[0] if len(ids) == 1 else None)
    return [found.get(row) for row in range(len(titles))]


def _year_in(title: pl.Expr) -> pl.Expr:
    return title.str.extract(YEAR_IN_TITLE).cast(pl.Float64, strict=False)


def _years(fitted: Fitted, ids: pl.Series) -> pl.Series:
    """Each item's year by its attributes, if a column holds one."""
    years = pl.Series(dtype=pl.Float64).clear(len(ids))
    if (attributes := fitted.data.attributes[ITEMS]) is None:
        return years
    names = pl.selectors.matches("(?i)year|release|publi") & pl.selectors.numeric()
    for column in attributes.table.select(names):
        if 2 * column.is_between(1000, 2200).sum() > column.count():
            return column.floor().gather(pl.Series(attributes.ids.rows(ids)).replace(-1, None))
    return years
