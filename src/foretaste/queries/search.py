"""Items named by their titles, as people type them."""

import re
from typing import Any, NamedTuple, Protocol

import numpy as np
import polars as pl

from foretaste.data.ids import UNKNOWN
from foretaste.data.training import ITEMS
from foretaste.errors import ForetasteError
from foretaste.fitted.results import Columns, Picks
from foretaste.fitted.state import Fitted
from foretaste.kernels.jit import Array
from foretaste.queries.spelling import MOST_EDITS, WordIndex, within

MOST_CANDIDATES = 8

# How a title matches, the best first. Each edit of a misspelt text adds 2 to `_WORDS`.
_WHOLE, _RESPACED, _PHRASE, _WORDS, _NO_MATCH = 0, 1, 2, 3, 2**30
_MISSPELT = _WORDS + 2 * MOST_EDITS  # the worst match that can stand for an item


class HasFit(Protocol):
    """A fitted model or ranker."""

    @property
    def fitted(self) -> Fitted: ...


class Matches(NamedTuple):
    """Places in the title index: the best match first, and among equals the most rated."""

    places: Array
    grades: Array

    @property
    def best(self) -> Array:
        return self.places[self.grades == self.grades[:1]]


def search(fitted: Fitted, text: str) -> Matches:
    """The titles that hold every typed word or, if there are none, those that nearly do."""
    index = title_index(fitted)
    grades = _grades(fitted, _keys_of(text)) if len(index) else np.zeros(0, np.int32)
    places = np.flatnonzero(grades < _NO_MATCH)
    places = places[np.argsort(grades[places], kind="stable")]
    return Matches(places, grades[places])


def found_rows(fitted: Fitted, text: str) -> Array:
    """The model's items that match: whole titles, then the item with this id, then the rest.

    Blank text matches every item, the most rated first.
    """
    if not text.strip():
        if "most rated" not in fitted.cache:
            fitted.cache["most rated"] = np.argsort(-fitted.counts[ITEMS], kind="stable")
        return fitted.cache["most rated"]
    (places, grades), by_id = search(fitted, text), fitted.ids[ITEMS].row(text.strip())
    rows = title_index(fitted)["row"].to_numpy()[places]
    whole = rows[grades <= _RESPACED]
    rest = rows[(grades > _RESPACED) & (rows != by_id)]
    rows = np.concatenate([whole, np.setdiff1d([by_id], whole), rest]).astype(np.int32)
    return rows[rows != UNKNOWN]


def find_item(model: HasFit, text: str, *, partial: bool = True) -> Any:
    """The id of the item with this id, or else of the one whose title matches best.

    Text that names no item comes back as it is, and text that could name several is an error.
    With `partial=False`, so is anything short of a whole title, correctly spelt.
    """
    fitted = model.fitted
    if _are_ids(fitted, [text])[0]:
        return text
    index = title_index(fitted)
    if not len(best := index.filter(_whole(index, _keys_of(text)))):
        # A number is likelier to be an id that the model lacks than a part of a title.
        if text.isdecimal():
            return text
        matches = search(fitted, text)
        best = index[matches.best]
        if len(best) and matches.grades[0] > _WORDS:
            # "Amelie 2" is another film, however few edits it is from "Amelie".
            numbers = (
                pl.col("words").str.contains(rf"(^|\D){number}(\D|$)")
                for number in re.findall("[0-9]+", text)
            )
            best = best.filter(bool(matches.grades[0] <= _MISSPELT), *numbers)
        if len(best) and not partial:
            raise _several(text, best)
    if len(best) > 1:
        raise _several(text, best)
    return best["item"][0] if len(best) else text


def titled(model: HasFit, text: str) -> list[Any]:
    """The ids of the items whose whole title this is."""
    index = title_index(model.fitted)
    return index["item"].filter(_whole(index, _keys_of(text))).to_list()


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
        rows = pl.Series("row", known.rows(ids))
        counts = np.append(fitted.counts[ITEMS], 0)[rows.to_numpy()]
        index = pl.DataFrame([ids, titles, rows])[np.argsort(-counts, kind="stable")]
        # Ids serve as titles only if they are made of words: `i1` is no short form of `i10`.
        if labels is None and titles.str.contains(" ").sum() < len(titles) / 4:
            index = index.clear()
        index = index.with_columns(**title_keys(pl.col("label")))
        fitted.cache["titles"] = index.with_columns(unspaced=_unspaced(pl.col("bare")))
    return fitted.cache["titles"]


def _word_index(fitted: Fitted) -> WordIndex:
    if "words" not in fitted.cache:
        fitted.cache["words"] = WordIndex(title_index(fitted)["words"])
    return fitted.cache["words"]


def _unspaced(words: pl.Expr) -> pl.Expr:
    return words.str.replace_all(" ", "", literal=True)


def _keys_of(text: str) -> dict[str, str]:
    keys = pl.DataFrame().select(**title_keys(pl.lit(text)))
    return keys.with_columns(unspaced=_unspaced(pl.col("bare"))).row(0, named=True)


def _whole(index: pl.DataFrame, own: dict[str, str]) -> Array:
    """A mask of the titles that equal the text, by the strictest route on which any does."""
    wholes = (index[key] == own[name] for name, key in _ROUTES if own[name])
    return next((each for each in wholes if each.any()), index["words"].is_null()).to_numpy()


def _grades(fitted: Fitted, own: dict[str, str]) -> Array:
    index = title_index(fitted)
    grades = np.full(len(index), _NO_MATCH, np.int32)
    if own["words"]:
        grades[_word_index(fitted).edits(own["words"], typos=False) == 0] = _WORDS
        for grade, holds in _looser_spellings(own):
            grades[index.select(holds).to_series().to_numpy()] = grade
    grades[_whole(index, own)] = _WHOLE
    return _misspelt(fitted, own) if own["words"] and grades.min() == _NO_MATCH else grades


def _looser_spellings(own: dict[str, str]) -> list[tuple[int, pl.Expr]]:
    """Grades, the worst first, and the titles that earn each."""
    words, undated = own["words"], pl.col("undated").str
    # Parts start where a word does, except in scripts that put no spaces between words.
    phrase = undated.contains(" " * words.isascii() + words, literal=True)
    spellings = [(_PHRASE, phrase | undated.starts_with(words))]
    if len(letters := words.replace(" ", "")) > 3:  # "spiderman" for "Spider-Man 2"
        respaced = " ?".join(map(re.escape, letters))
        spellings.insert(0, (_WORDS, undated.contains(f"(?:^| ){respaced}(?: |$)")))
    if own["bare"] == words:  # so that no year or article that was typed is ignored
        spellings.append((_RESPACED, pl.col("unspaced") == own["unspaced"]))
    return spellings


def _misspelt(fitted: Fitted, own: dict[str, str]) -> Array:
    """Each title's grade. A title that is near as a whole beats one that has near words."""
    edits = _word_index(fitted).edits(own["words"], typos=True)
    grades = np.where(edits <= _allowed_edits(own["words"]), _WORDS + 2 * edits, _NO_MATCH)
    limit = min(_allowed_edits(own["unspaced"]), MOST_EDITS)
    near, edits = within(own["unspaced"], title_index(fitted)["unspaced"], limit)
    grades[near] = np.minimum(grades[near], _WORDS + 2 * np.maximum(edits, 1) - 1)
    return grades


def _allowed_edits(text: str) -> int:
    """One from five letters on, two from nine, and so forth. Numbers are never misspelt."""
    return max(sum(map(str.isalpha, text)) - 1, 0) // 4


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
