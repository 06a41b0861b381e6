"""`foretaste similar`."""

from typing import Annotated, Any

from foretaste.cli.options import naming
from foretaste.cli.options.flags import Argument, Option
from foretaste.cli.options.lists import Filters
from foretaste.cli.options.models import ModelFile, load_model
from foretaste.cli.output import terminal
from foretaste.cli.output.results import Output
from foretaste.errors import ForetasteError
lazy from foretaste.models.base import Model
lazy from foretaste.queries.search import titled


def similar(
    model_file: ModelFile,
    items: Annotated[
        list[str] | None,
        Argument(
            metavar="ITEM...", help="An id or a title. With several whole ones, like all of them."
        ),
    ] = None,
    *,
    every: Annotated[
        bool, Option("--all", help="In place of an ITEM: a list for every item.")
    ] = False,
    user: Annotated[
        str | None,
        Option(
            metavar="ID",
            help="Leave out what this user has had. With no ITEM, list users like this one.",
        ),
    ] = None,
    n: Annotated[int, Option("-n", metavar="N", help="How many to list.")] = 10,
    filters: Filters,
    output: Output,
) -> None:
    """List the items most like an item.

    \b
    foretaste similar films.ft Alien
    foretaste similar films.ft Alien 'Toy Story' --user ana --where 'year>=1990'
    foretaste similar films.ft --all -o related.parquet
    """
    if (items and every) or not (items or every or user is not None):
        raise ForetasteError("Give either an ITEM, or --all, or --user ID.")
    if not (items or every) and (filters.where or filters.allow or filters.deny):
        raise ForetasteError("--where, --allow and --deny are for items. Give an ITEM, or --all.")
    output.check(model_file, filters.allow, filters.deny)
    model = load_model(model_file)
    if items or every:
        seeds = _seeds(model, items) if items else None
        table = model.similar_items(seeds, n, user=user, **filters.settings(model))
    else:
        table = model.similar_users(user, n)
    if not len(table):
        terminal.warn("The ratings link it to no other.")
    output.show(table)


def _seeds(model: Model, words: list[str]) -> list[Any]:
    """The words of a title that was not quoted must not pass for several items."""
    if len(words) == 1:
        return [naming.known_item_named(model, words[0])]
    advice = " Quote a title that has spaces."
    if titled(model, whole := " ".join(words)):
        raise ForetasteError(f"{whole!r} is one title, given as {len(words)} items.{advice}")
    try:
        return [naming.known_item_named(model, word, partial=False) for word in words]
    except ForetasteError as error:
        raise ForetasteError(*error.args, advice) from None
