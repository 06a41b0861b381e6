"""A column about items or users as numbers, categories, lists, free text or embeddings."""

import re
from dataclasses import replace

import polars as pl

from foretaste.data.attributes import LIST_MARKS
from foretaste.data.features import UNSPACED
from foretaste.data.packing import flattened, vector_column, vectors_of
from foretaste.data.times import SPREADSHEET_EPOCH, is_date
from foretaste.errors import Setting, quoted
from foretaste.io.columns.cells import (
    as_text,
    check_points,
    cleaned,
    numbers,
    refuse_number,
)
from foretaste.io.columns.times import seconds_or_null
from foretaste.io.options import NO_VALUE, ReadOptions, Spellings
from foretaste.io.table import Column

LONG_TEXT = 5  # words, on average; a name, an address or a code has fewer
FEWEST_ROWS = 20  # below this, a column of distinct values may yet be a category

_WRITTEN_VECTOR = r"\[[-+,e\d\s]*\.[-+.,e\d\s]*\]"  # as pandas writes one to a CSV file
_DATE_NAMES = re.compile(r"(?i)(\b|_)(date|released|published|born|birthday)(\b|_)")
_CODE_NAMES = re.compile(r"(?i:zip|postal|postcode|isbn|(\b|_)(id|code)$)|[a-z](Id|ID|Code)$")


class Years(pl.Series):
    """Numbers that were dates."""


def text_of(column: Column) -> pl.Series:
    text = as_text(column.load())
    return (text if column.is_typed else cleaned(text)).replace("", None)


def untyped(column: Column, *, is_text: bool) -> tuple[str, Column]:
    """A name without its RecBole type, and the column, which the `_seq` types part at spaces."""
    if not (typed := re.fullmatch(r"(.+):(token|float)(_seq)?", column.name)):
        return column.name, column
    if not typed[3] or is_text or (typed[2] == "token" and is_long_text(text_of(column))):
        return typed[1], column
    inner = pl.String if typed[2] == "token" else pl.Float32
    lists = text_of(column).str.extract_all(r"\S+").cast(pl.List(inner), strict=False)
    return typed[1], replace(column, load=lambda: lists)


def attribute_of(column: Column, kind: str | None, options: ReadOptions) -> pl.Series | None:
    """A column as numbers, text, lists of categories or embeddings. `kind` may say which."""
    cells, spellings = column.load(), options.spellings
    dtype = cells.dtype
    if isinstance(dtype, pl.List | pl.Array) and not dtype.inner.is_nested():
        if kind in (None, "embedding") and (vectors := _embeddings(column, cells)) is not None:
            return vectors
        lists = cells.cast(pl.List(pl.String)).list.drop_nulls()
        return lists.list.join(" ") if kind == "text" else lists
    if dtype.is_nested():
        return None
    if dtype in (pl.Date, pl.Datetime):
        return as_years(seconds_or_null(column, cells, None))
    text = text_of(column)
    if dtype in (pl.Categorical, pl.Enum) and kind is None:
        return text
    if kind in ("text", "category", "categories"):
        text = _unmarked(text, spellings)
        return _lists(text) if kind == "categories" else text
    if re.fullmatch(_WRITTEN_VECTOR, str(text.drop_nulls().first())):
        written = text.str.extract_all(r"[^\[\],\s]+").cast(pl.List(pl.Float32), strict=False)
        if (vectors := _embeddings(column, written)) is not None:
            return vectors
    present = text.filter(~text.str.to_lowercase().is_in([*NO_VALUE, *spellings.missing_words]))
    is_code = _CODE_NAMES.search(column.name) or present.str.contains("^0[0-9]+$").any()
    written = cells if dtype.is_numeric() or dtype == pl.Boolean else _without_unit(text, present)
    values, bad = numbers(written, spellings)
    values = values.cast(pl.Float64)
    if not is_code and len(bad) <= 0.2 * len(present):
        if len(bad):
            advice = " To leave the column out, use ", Setting("skip_columns"), "."
            refuse_number(column, cells, bad[0], quoted(column.name) + " value", *advice)
        check_points(column, written)
        if _DATE_NAMES.search(column.name) and values.drop_nans().is_between(10_000, 80_000).all():
            return as_years(((values.fill_nan(None) - SPREADSHEET_EPOCH) * 86_400).cast(pl.Int64))
        return values.fill_nan(None)
    if sum(map(is_date, sample := present.head(50))) > 0.8 * len(sample):
        return as_years(
            seconds_or_null(replace(column, load=lambda: text), text, options.time_format)
        )
    text = _unmarked(text, spellings)
    lists = _lists(text)
    # Commas and bars also occur in prose, whose pieces are no categories.
    if is_long_text(text) and not _are_tags(lists):
        return text
    return lists if is_code or column.is_typed else _respelled(lists)


def _without_unit(text: pl.Series, present: pl.Series) -> pl.Series:
    """`$15` or `90 min` as a number, if the whole column has that unit. True is 1, and false 0."""
    first = present[0] if len(present) else ""
    if first.lower() in ("true", "false") and present.str.contains("(?i)^(true|false)$").all():
        return text.str.to_lowercase().replace({"true": "1", "false": "0"})
    if unit := re.fullmatch(r"([$€£¥₩₹]\s?)?-?[0-9][0-9.,]*(\s?[%$€£¥₩₹]|\s[a-zA-Z]{1,7})?", first):
        before, after = unit[1] or "", unit[2] or ""
        if (before or after) and (
            present.str.starts_with(before) & present.str.ends_with(after)
        ).all():
            return text.str.strip_prefix(before).str.strip_suffix(after)
    return text


def _respelled(categories: pl.Series) -> pl.Series:
    """Typed by hand, `DRAMA` and `Drama.` are the category that most rows spell `Drama`."""
    is_list = categories.dtype == pl.List
    counts = (flattened(categories) if is_list else categories).alias("word").value_counts()
    plain = pl.col("word").str.normalize("NFKC").str.to_lowercase().str.strip_suffix(".")
    counts = (
        counts.drop_nulls().sort("count", "word").with_columns(usual=pl.last("word").over(plain))
    )
    if not (
        slips := dict(
            counts.filter(pl.col("word") != pl.col("usual")).select("word", "usual").rows()
        )
    ):
        return categories
    return (
        categories.list.eval(pl.element().replace(slips)) if is_list else categories.replace(slips)
    )


def _unmarked(text: pl.Series, spellings: Spellings) -> pl.Series:
    """Only the caller's own markers count in text, since `NA` and `None` are real categories."""
    if not spellings.missing_words:
        return text
    return text.set(text.str.to_lowercase().is_in(spellings.missing_words).fill_null(False), None)


def _embeddings(column: Column, lists: pl.Series) -> pl.Series | None:
    """Lists of floats as vectors. An empty list is no vector."""
    assert isinstance(lists.dtype, pl.List | pl.Array)
    if not lists.dtype.inner.is_float():
        return None
    lists = lists.cast(pl.List(pl.Float32))
    sizes = lists.list.len().replace(0, None)
    if not (size := max(sizes.drop_nulls().mode(), default=0)):
        return None
    if (odd := sizes != size).any():
        if 2 * odd.sum() >= sizes.count() or (flattened(lists) % 1 == 0).all():
            return None
        row = odd.arg_true()[0]
        column.refuse(
            row, f"{quoted(column.name)} has {sizes[row]} numbers, and not the usual {size!r}."
        )
    vectors = pl.select(pl.when(sizes > 0).then(lists)).to_series().cast(pl.Array(pl.Float32, size))
    return vector_column(vectors_of(vectors))


def is_long_text(feature: pl.Series) -> bool:
    if feature.dtype != pl.String or not len(text := feature.drop_nulls()):
        return False
    sample = text.gather_every(1 + len(text) // 1000)
    # In a script without spaces, a word is about two characters.
    words = sample.str.count_matches(rf"[{UNSPACED}]{{1,2}}|[^\s{UNSPACED}]+")
    return words.sum() >= LONG_TEXT * len(sample) and 2 * text.n_unique() > len(text)


def _are_tags(lists: pl.Series) -> bool:
    if lists.dtype != pl.List:
        return False
    parts = flattened(lists).head(5000)
    return len(parts) >= 2 * min(lists.count(), 2500) and not is_long_text(parts)


def as_years(seconds: pl.Series) -> pl.Series:
    """Each date as its year, and the share of that year that has passed."""
    moments = (1000 * seconds).cast(pl.Datetime("ms"))
    since = (seconds - moments.dt.truncate("1y").dt.epoch("s")) / 86_400
    days = 365 + moments.dt.is_leap_year().cast(pl.Int32)
    return Years(moments.dt.year() + since / days)


def _lists(text: pl.Series) -> pl.Series:
    """Split `Action|Comedy`. Commas and semicolons count only where the parts recur."""
    is_bracketed = len(text.drop_nulls()) and text.str.contains(r"^\[.*\]$").all()
    for mark in ",|;" if is_bracketed else LIST_MARKS:
        if text.str.contains(mark, literal=True).any():
            parts = pl.element().str.strip_chars(" []'\"" if is_bracketed else None)
            lists = text.str.split(mark).list.eval(parts.filter(parts != ""))
            if mark == "|" or is_bracketed or lists.explode().n_unique() <= text.n_unique():
                return lists
    return text


def why_useless(feature: pl.Series) -> str | None:
    values = (flattened(feature) if feature.dtype == pl.List else feature).drop_nulls()
    is_varied = values.dtype == pl.String and values.n_unique() > 0.9 * len(values)
    if is_varied and len(values) >= FEWEST_ROWS:
        return "differs in nearly every row"
    return None if len(values) else "empty"
