"""`foretaste similar`."""

from typing import Annotated

from typer import Argument, Option

from foretaste.cli.options import naming
from foretaste.cli.options.models import ModelFile, load_model
from foretaste.cli.output import terminal
from foretaste.cli.output.results import Output
from foretaste.errors import ForetasteError


def similar(
    model_file: ModelFile,
    item: Annotated[str | None, Argument(metavar="ITEM", help="An item's id or title.")] = None,
    *,
    user: Annotated[
        str | None, Option(metavar="ID", help="In place of an ITEM: list users like this one.")
    ] = None,
    n: Annotated[int, Option("-n", metavar="N", help="How many to list.")] = 10,
    output: Output,
) -> None:
    """List the items most like an item.

    \b
    foretaste similar films.ft Alien
    """
    if (item is None) == (user is None):
        raise ForetasteError("Give either an ITEM, or --user ID.")
    output.check(model_file)
    model = load_model(model_file)
    if item is None:
        table = model.similar_users(user, n)
    else:
        table = model.similar_items(naming.known_item_named(model, item), n)
    if not len(table):
        terminal.warn("The ratings link it to no other.")
    output.show(table)
