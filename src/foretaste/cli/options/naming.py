"""Users and items as they are typed: by id, by title, in a list, or as ITEM=RATING."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from foretaste.cli.output import terminal
from foretaste.errors import ForetasteError

if TYPE_CHECKING:
    import polars as pl

    from foretaste.models.base import Model
    from foretaste.queries.fold_in import Newcomer

Rated = Annotated[
    list[str] | None,
    Option(
        metavar="ITEM=RATING...",
        help="In place of a USER: someone new, with these ratings. An ITEM is an id or a title.",
    ),
]

_RATED = re.compile(r"(.+?) *= *([-+]?[0-9]*[.,]?[0-9]+)", re.DOTALL)


def item_named(model: "Model", text: str, *, partial: bool = True) -> Any:
    """The id for an id or a title. Says which item a title was taken for."""
    from foretaste.queries.search import find_item

    item = find_item(model, text, partial=partial)
    if item != text:
        terminal.notice(f"Took {text!r} as {title(model, item)}.")
    return item


def known_item_named(model: "Model", text: str, *, partial: bool = True) -> Any:
    from foretaste.data.ids import UNKNOWN
    from foretaste.fitted.scorer import ITEMS

    item = item_named(model, text, partial=partial)
    if model.fitted.ids[ITEMS].row(item) != UNKNOWN:
        return item
    if _label(model, item) is not None:
        raise ForetasteError(f"The model has no ratings of {title(model, item)}.")
    if model.fitted.labels[ITEMS] is not None:
        raise ForetasteError(f"The model knows no item with the id or title {text!r}.")
    raise ForetasteError(
        f"The model knows no item {text!r}. Its ids look like {model.items_[:1].item()!r}. "
        "To name items by title, fit it with --items."
    )


def title(model: "Model", item: Any) -> str:
    """An item as a sentence names it."""
    label = _label(model, item)
    return f"item {item}" if label is None else label if label == item else f"{label} [id {item}]"


def items_listed(model: "Model", path: str | None, encoding: str | None) -> "pl.Series | None":
    """The ids in a file of ids or titles. Says how many of them the model knows."""
    import polars as pl

    from foretaste.data.ids import UNKNOWN
    from foretaste.fitted.scorer import ITEMS
    from foretaste.io.reading import read_ids
    from foretaste.io.table import NoRowsError
    from foretaste.queries.search import find_items

    if path is None:
        return None
    try:
        items = find_items(model, read_ids(path, encoding=encoding))
    except NoRowsError:
        items = pl.Series(dtype=pl.String)
    unknown = items.filter(model.fitted.ids[ITEMS].rows(items) == UNKNOWN)
    if len(unknown) == len(items) > 0:
        raise ForetasteError(
            f"No item in {path} is known to the model: the file has ids like {items[0]!r}, and "
            f"the model like {model.items_[:1].item()!r}."
        )
    aside = f", {len(unknown):,} of them unknown, such as {unknown[0]!r}" if len(unknown) else ""
    terminal.notice(f"Read {path}: {terminal.counted(len(items), 'item')}{aside}.")
    return items


def split_rated(words: list[str] | None, rated: list[str] | None) -> tuple[list[str], list[str]]:
    """One --rated takes many ratings, of which all but the first arrive among the arguments."""
    words = words or []
    if not rated:
        return words, []
    others = [word for word in words if not _RATED.fullmatch(word)]
    return others, [*rated, *filter(_RATED.fullmatch, words)]


def newcomer(model: "Model", rated: list[str], had: Sequence[str] = ()) -> "Newcomer":
    items = [str(item_named(model, text)) for text in had]
    if not rated:
        return model.for_user(items)
    ratings: dict[str, float | None] = dict.fromkeys(items)
    for pair in rated:
        if not (found := _RATED.fullmatch(pair)):
            raise ForetasteError(
                f"--rated takes ITEM=RATING, not {pair!r}. Quote a title with spaces, as in "
                "--rated 'Toy Story=5'."
            )
        if ratings.get(item := str(item_named(model, found[1]))) is not None:
            raise ForetasteError(f"--rated names {title(model, item)} twice.")
        ratings[item] = float(found[2].replace(",", "."))
    return model.for_user(ratings)


def user_and_item(words: list[str], rated: list[str]) -> tuple[str | None, str]:
    """The user, or `None` for someone new, and the item as typed."""
    n_wanted = 1 if rated else 2
    if len(words) == n_wanted and all(words):
        return None if rated else words[0], words[-1]
    wanted = "With --rated, give one ITEM and no USER" if rated else "Give a USER and an ITEM"
    got = f", not {' '.join(map(repr, words))}" * bool(words)
    raise ForetasteError(f"{wanted}{got}.{' Quote a title with spaces.' * (len(words) > n_wanted)}")


def _label(model: "Model", item: Any) -> str | None:
    from foretaste.fitted.scorer import ITEMS

    labels = model.fitted.labels[ITEMS]
    return None if labels is None else labels.for_ids([item])[0]
