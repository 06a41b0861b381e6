"""Users and items as they are typed: by id, by title, in a list, or as ITEM=RATING."""

import os
import re
from collections.abc import Sequence
from itertools import filterfalse
from typing import Annotated, Any

lazy import polars as pl

from foretaste.cli.options.flags import Option
from foretaste.cli.output import terminal
from foretaste.errors import ForetasteError, listed
lazy from foretaste.data.ids import UNKNOWN
lazy from foretaste.data.training import ITEMS
lazy from foretaste.io.exports import read_export, rescaled
lazy from foretaste.io.reading import read_listed
lazy from foretaste.io.table import NoRowsError
lazy from foretaste.models.base import Model
lazy from foretaste.queries.fold_in import Newcomer
lazy from foretaste.queries.matching import match_titles
lazy from foretaste.queries.search import find_item, find_items, found_rows, titled

Rated = Annotated[
    list[str] | None,
    Option(
        metavar="ITEM=RATING...",
        help="In place of a USER: someone new, with these ratings. An ITEM is an id or a title. "
        "Or a FILE: their export from Letterboxd, IMDb or Goodreads.",
    ),
]

_RATED = re.compile(r"(.+?) *= *([-+]?[0-9]*[.,]?[0-9]+)", re.DOTALL)


def item_named(model: Model, text: str, *, partial: bool = True) -> Any:
    """The id for an id or a title. Says which item a title was taken for."""
    item = find_item(model, text, partial=partial)
    if item != text:
        terminal.notice(f"Took {text!r} as {title(model, item)}.")
    elif _label(model, item) is not None:
        for other in [id for id in titled(model, text) if str(id) != text][:1]:
            terminal.notice(f"Took {text!r} as {title(model, item)}, not as {title(model, other)}.")
    return item


def known_item_named(model: Model, text: str, *, partial: bool = True) -> Any:
    item = item_named(model, text, partial=partial)
    if model.fitted.ids[ITEMS].row(item) != UNKNOWN:
        return item
    if _label(model, item) is not None:
        raise ForetasteError(f"The model has no ratings of {title(model, item)}.")
    if model.fitted.labels[ITEMS] is not None:
        near = [title(model, id) for id in model.items_[found_rows(model.fitted, text)[:3]]]
        hint = f" The nearest: {'; '.join(near)}." * bool(near)
        raise ForetasteError(f"The model knows no item with the id or title {text!r}.{hint}")
    raise ForetasteError(
        f"The model knows no item {text!r}. Its ids look like {model.items_[:1].item()!r}. "
        "To name items by title, fit it with --items."
    )


def title(model: Model, item: Any) -> str:
    """An item as a sentence names it."""
    label = _label(model, item)
    return f"item {item}" if label is None else label if label == item else f"{label} [id {item}]"


def items_listed(
    model: Model, path: str | None, encoding: str | None
) -> pl.Series | pl.DataFrame | None:
    """The ids in a file of ids or titles, with their users if it names any.

    Says how many of them the model knows.
    """
    if path is None:
        return None
    try:
        table = read_listed(path, encoding=encoding)
    except NoRowsError:
        table = pl.DataFrame(schema={"item": pl.String})
    items = find_items(model, table["item"])
    unknown = items.filter(model.fitted.ids[ITEMS].rows(items) == UNKNOWN)
    if len(unknown) == len(items) > 0:
        raise ForetasteError(
            f"No item in {path} is known to the model: the file has ids like {items[0]!r}, and "
            f"the model like {model.items_[:1].item()!r}."
        )
    aside = f", {len(unknown):,} of them unknown, such as {unknown[0]!r}" if len(unknown) else ""
    terminal.notice(f"Read {path}: {terminal.counted(len(items), 'item')}{aside}.")
    return table.with_columns(item=items) if "user" in table else items


def split_rated(words: list[str] | None, rated: list[str] | None) -> tuple[list[str], list[str]]:
    """One --rated takes many ratings, of which all but the first arrive among the arguments."""
    words = words or []
    if not rated:
        return words, []
    others = [word for word in words if not _RATED.fullmatch(word)]
    return others, [*rated, *filter(_RATED.fullmatch, words)]


def newcomer(model: Model, rated: list[str], had: Sequence[str] = ()) -> Newcomer:
    items = [str(item_named(model, text)) for text in had]
    if not rated:
        return model.for_user(items)
    ratings: dict[str, float | None] = dict.fromkeys(items)
    for file in filter(os.path.isfile, rated):
        ratings |= _exported(model, file)
    typed = set()
    for pair in filterfalse(os.path.isfile, rated):
        if not (found := _RATED.fullmatch(pair)):
            raise ForetasteError(
                f"--rated takes ITEM=RATING or a file, not {pair!r}. Quote a title with spaces, as "
                "in --rated 'Toy Story=5'."
            )
        if (item := str(item_named(model, found[1]))) in typed:
            raise ForetasteError(f"--rated names {title(model, item)} twice.")
        typed.add(item)
        ratings[item] = float(found[2].replace(",", "."))
    return model.for_user(ratings)


def _exported(model: Model, path: str) -> dict[str, float | None]:
    """The ratings in one person's export. Says how many of its titles the model lacks."""
    export, scale = read_export(path), model.fitted.data.scale
    items = match_titles(model.fitted, export.rows["titles"], export.rows["years"])
    titles = export.rows["titles"].list.first().fill_null("")
    unmatched = [title for title, item in zip(titles, items, strict=True) if item is None]
    if len(unmatched) == len(items):
        hint = " To name items by title, fit it with --items." * (not model.fitted.labels[ITEMS])
        raise ForetasteError(f"No title and year in {path} is one of the model's.{hint}")
    notes = [f"Read {path}: matched {len(items) - len(unmatched):,} of {len(items):,} titles"]
    if unmatched:
        notes.append(f"could not match {len(unmatched):,}, such as {listed(unmatched[:3])}")
    if scale and export.scale and export.scale != scale:
        notes.append(
            "put {}'s {:g} to {:g} on the model's {:g} to {:g}".format(
                export.site, *export.scale, *scale
            )
        )
    terminal.notice("; ".join(notes) + ".")
    ratings: dict[str, float | None] = {}
    for item, rating in zip(
        items, rescaled(export, scale) if scale else [None] * len(items), strict=True
    ):
        if item is not None:  # a later row moves the item to the end
            earlier = ratings.pop(str(item), None)
            ratings[str(item)] = earlier if rating is None else rating
    return ratings


def user_and_item(words: list[str], rated: list[str]) -> tuple[str | None, str]:
    """The user, or `None` for someone new, and the item as typed."""
    n_wanted = 1 if rated else 2
    if len(words) == n_wanted and all(words):
        return None if rated else words[0], words[-1]
    wanted = "With --rated, give one ITEM and no USER" if rated else "Give a USER and an ITEM"
    got = f", not {' '.join(map(repr, words))}" * bool(words)
    raise ForetasteError(f"{wanted}{got}.{' Quote a title with spaces.' * (len(words) > n_wanted)}")


def _label(model: Model, item: Any) -> str | None:
    labels = model.fitted.labels[ITEMS]
    return None if labels is None else labels.for_ids([item])[0]
