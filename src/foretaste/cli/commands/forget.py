"""`foretaste forget`."""

from typing import Annotated

from foretaste.cli.options import naming
from foretaste.cli.options.flags import Option
from foretaste.cli.options.models import ModelFile, NewModelFile, load_model, save_model
from foretaste.cli.options.paths import check_output
from foretaste.cli.options.reading import PairReading
from foretaste.cli.output import terminal
from foretaste.errors import ForetasteError
from foretaste.files import locked
lazy from foretaste.queries.search import find_items


def forget(
    model_file: ModelFile,
    *,
    users: Annotated[
        list[str] | None, Option("--user", metavar="ID", help="A user to remove. Repeat for more.")
    ] = None,
    items: Annotated[
        list[str] | None,
        Option("--item", metavar="ID", help="An item to remove, by its id or its whole title."),
    ] = None,
    pairs: Annotated[
        str | None,
        Option(metavar="FILE", help="A table of users and items: single ratings or events."),
    ] = None,
    output: NewModelFile,
    reading: PairReading,
) -> None:
    """Remove users, items or single ratings from a model.

    What other users and items learned from those ratings stays until the next fit.

    \b
    foretaste forget films.ft --user ana -o films.ft
    """
    if not (users or items or pairs):
        raise ForetasteError("Say what to forget, with --user ID, --item ID or --pairs FILE.")
    check_output(output, [pairs])
    with locked(output):
        old = load_model(model_file)
        # Run twice, a part of a title would go on to remove some other item.
        ids = [naming.known_item_named(old, item, partial=False) for item in items or []]
        table = None if pairs is None else reading.pairs(pairs)
        if table is not None:
            table = table.with_columns(find_items(old, table["item"]))
        new = old.forget(users=users, items=ids, pairs=table)
        gone = [
            len({*map(str, was)} - {*map(str, now)})
            for was, now in ((old.users_, new.users_), (old.items_, new.items_))
        ]
        terminal.notice(
            f"Removed {terminal.counted(gone[0], 'user')} and {terminal.counted(gone[1], 'item')}, "
            "counting any of which nothing else was known."
        )
        save_model(new, output)
