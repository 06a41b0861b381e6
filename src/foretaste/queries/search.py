"""Items named by their titles, as people type them."""

import re
from typing import Any, Protocol

import numpy as np
import polars as pl

from foretaste.checks import check_whole
from foretaste.data.ids import UNKNOWN
from foretaste.data.training import ITEMS
from foretaste.errors import ForetasteError
from foretaste.fitted.results import Columns, Picks
from foretaste.fitted.state import Fitted
from foretaste.kernels.jit import Array

MOST_CANDIDATES = 8


class HasFit(Protocol):
    """A fitted model or ranker."""

    @property
    def fitted(self) -> Fitted: ...


def find_item(model: HasFit, text: str, *, partial: bool = True) -> Any:
    """The id of the item with this id, or else this title, or else a title that contains it.

    Text that names no item comes back as it is, and text that could name several is an error.
    With `partial=False`, so is a part of a title.
    """
    fitted = model.fitted
    if _are_ids(fitted, [text])[0]:
        return text
    matches, n_whole = _matches(title_index(fitted), text)
    if n_whole > 1:
        raise _several(text, matches.head(n_whole))
    if n_whole == 0:
        # A number is likelier to be an id that the model lacks than a part of a title.
        if not len(matches) or text.isdecimal():
            return text
        if len(matches) > 1 or not partial:
            raise _several(text, matches)
    return matches["item"][0]


def find_items(model: HasFit, items: pl.Series) -> pl.Series:
    """A column of ids in which whole titles are replaced by their ids."""
    if items.dtype != pl.String:
        return items
    distinct = items.unique(maintain_order=True)
    others = distinct.filter(~_are_ids(model.fitted, distinct))
    others = others.filter(~others.str.contains(r"^\d+$"))
    if not len(others):
        return items
    index, ids = title_index(model.fitted), dict[str, str]()
    wanted = others.to_frame("text").with_columns(**title_keys(pl.col("text")))
    for own, key in _ROUTES:
        open_texts = wanted.filter(~pl.col("text").is_in(list(ids)), pl.col(own) != "")
        found = open_texts.join(index, left_on=own, right_on=key, maintain_order="left_right")
        if len(repeated := found.filter(pl.col("text").is_duplicated())):
            raise _several(text := repeated["text"][0], repeated.filter(text=text))
        ids.update(zip(found["text"], found["item"].cast(pl.String), strict=True))
    return items.replace(ids) if ids else items


def search_titles(model: HasFit, text: str, n: int = 10) -> Columns:
    """The item and any label of up to `n` items of the model whose titles match.

    An item with this very id comes first, then whole titles, then the most rated.
    """
    check_whole("n", n, 1)
    fitted = model.fitted
    matches = _matches(title_index(fitted), text)[0]["item"]
    rows = [fitted.ids[ITEMS].row(text), *fitted.ids[ITEMS].rows(matches).tolist()]
    best = np.array([row for row in dict.fromkeys(rows) if row != UNKNOWN][:n], np.int32)
    return item_table(fitted, best)


def item_table(fitted: Fitted, rows: Array) -> Columns:
    return {"item": Picks(fitted.ids[ITEMS], rows), **fitted.label_column(ITEMS, rows)}


# Which key of the text is compared with which key of the titles, from the strictest on.
_ROUTES = (
    ("spelled", "spelled"),
    ("words", "words"),
    ("words", "undated"),
    ("words", "short"),
    ("words", "bare"),
)


def title_keys(title: pl.Expr) -> dict[str, pl.Expr]:
    """Ever looser spellings, as of "Postman, The (Postino, Il) (1994)"."""
    spelled = title.str.normalize("NFKD").str.to_lowercase().str.strip_chars()
    ordered = spelled.str.replace(r"^([^(]*), (the|an?)\s*(\(|$)", "${2} ${1} ${3}")
    short = _words(ordered.str.replace_all(r"(.)\s*\([^()]*\)", "${1}"))
    return {
        "spelled": spelled,
        "words": _words(ordered),  # the postman postino il 1994
        "undated": _words(ordered.str.replace(r"\(\d{4}[-–\d ]*\)$", "")),
        "short": short,  # the postman
        "bare": short.str.replace("^(the|an?) ", ""),
    }


def _words(text: pl.Expr) -> pl.Expr:
    unaccented = text.str.replace_all("[\u0300-\u036f'’]", "")
    return unaccented.str.replace_all(r"[^\p{L}\p{M}\p{N}+#]+", " ").str.strip_chars()


def title_index(fitted: Fitted) -> pl.DataFrame:
    """Every title with its keys, the most rated first."""
    if "titles" not in fitted.cache:
        labels, known = fitted.labels[ITEMS], fitted.ids[ITEMS]
        ids = (labels.ids if labels else known).series("item")
        titles = labels.for_ids(ids) if labels else ids.cast(pl.String).alias("label")
        counts = np.append(fitted.counts[ITEMS], 0)[known.rows(ids)]
        index = pl.DataFrame([ids, titles])[np.argsort(-counts, kind="stable")]
        # Ids serve as titles only if they are made of words: `i1` is no short form of `i10`.
        if labels is None and titles.str.contains(" ").sum() < len(titles) / 4:
            index = index.clear()
        fitted.cache["titles"] = index.with_columns(**title_keys(pl.col("label")))
    return fitted.cache["titles"]


def _matches(index: pl.DataFrame, text: str) -> tuple[pl.DataFrame, int]:
    """The titles that match, and how many at the top match as a whole."""
    own = pl.DataFrame().select(**title_keys(pl.lit(text))).row(0, named=True)
    wholes = (index[key] == own[name] for name, key in _ROUTES if own[name])
    whole = next((each for each in wholes if each.any()), index["words"].is_null())
    # Parts start where a word does, except in scripts that put no spaces between words.
    part = r"\b" * own["words"].isascii() + re.escape(own["words"]).replace("\\ ", " ")
    parts = index.filter(~whole, pl.col("words").str.contains(part), bool(own["words"]))
    return pl.concat([index.filter(whole), parts]), int(whole.sum())


def _are_ids(fitted: Fitted, texts: Any) -> Any:
    """An item that has a label but no ratings has an id too."""
    labels, known = fitted.labels[ITEMS], fitted.ids[ITEMS].rows(texts) != UNKNOWN
    return known | (labels.ids.rows(texts) != UNKNOWN) if labels else known


def _several(text: str, candidates: pl.DataFrame) -> ForetasteError:
    shown = candidates.head(MOST_CANDIDATES).select("item", "label").rows()
    names = [label if item == label else f"{label} [id {item}]" for item, label in shown]
    more = len(candidates) - len(shown)
    return ForetasteError(
        f"{text!r} could be {'; '.join(names)}{f'; or {more:,} more' * (more > 0)}. "
        "Give the whole title, or the id."
    )
