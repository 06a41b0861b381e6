"""`foretaste update`."""

from collections.abc import Callable
from typing import Any

from foretaste.cli.options.models import ModelFile, NewModelFile, load_model, save_model
from foretaste.cli.options.paths import check_output
from foretaste.cli.options.reading import (
    EventFile,
    ItemTable,
    RatingsFiles,
    Reading,
    UserTable,
)
from foretaste.cli.output import terminal
from foretaste.errors import ForetasteError
from foretaste.files import locked
lazy from foretaste.io.table import NoRowsError
lazy from foretaste.queries.update import outdated


def update(
    model_file: ModelFile,
    sources: RatingsFiles = None,
    *,
    output: NewModelFile,
    reading: Reading,
    events: EventFile,
    items: ItemTable,
    users: UserTable,
) -> None:
    """Add ratings, events or attributes, without fitting again.

    Of two ratings of a pair, the later stands. The new model may take the old one's place.

    \b
    foretaste update films.ft today.csv -o films.ft
    foretaste update shop.ft --events today.csv -o shop.ft
    foretaste update films.ft --items new-films.csv -o films.ft
    """
    if not (sources or events.file or items.file or users.file):
        raise ForetasteError("Give RATINGS, --events FILE, --items FILE or --users FILE.")
    check_output(output, [*(sources or []), *(events.file or []), items.file, users.file])
    with locked(output):
        old = load_model(model_file)
        scale = old.fitted.held("Updating").scale
        if scale is None and sources:
            raise ForetasteError(
                f"{model_file} was fitted on events. Give more with --events FILE."
            )
        if reading.scale not in (None, scale):
            raise ForetasteError(
                "An update keeps the model's scale. To change it, fit a new model."
            )
        ratings = _unless_empty(reading.ratings, sources, scale) if sources else None
        had = _unless_empty(events.read, reading, not sources)
        by_user, by_item = (
            _unless_empty(table.read, reading.encoding, like)
            for table, like in zip((users, items), old.fitted.data.attributes, strict=True)
        )
        if ratings is had is by_user is by_item is None:
            terminal.notice("There was nothing to add.")
            save_model(old, output)
            return
        new = old.update(ratings, events=had, items=by_item, users=by_user)
        changes = [
            f"the attributes of {terminal.counted(len(table), noun)}"
            for table, noun in ((by_item, "item"), (by_user, "user"))
            if table is not None
        ]
        if ratings is not None:
            added = new.fitted.data.sizes[0] - old.fitted.data.sizes[0]
            stood = outdated(old.fitted, ratings)
            changes.append(
                f"{terminal.counted(added, 'rating')} and replaced {len(ratings) - added - stood:,}"
            )
            if stood:
                terminal.notice(
                    f"Left out {terminal.counted(stood, 'rating')}: the model has later ones."
                )
        if had is not None:
            changes.insert(0, terminal.counted(len(had), "event"))
        terminal.notice(
            f"Added {', '.join(changes)}, with "
            f"{terminal.counted(len(new.users_) - len(old.users_), 'new user')} and "
            f"{terminal.counted(len(new.items_) - len(old.items_), 'new item')}."
        )
        if by_item is not None and not new.fitted.had_items.all():
            terminal.notice("To list items that nobody has had, recommend with --min-ratings 0.")
        save_model(new, output)


def _unless_empty(read: Callable[..., Any], *arguments: Any) -> Any:
    """A quiet day leaves an empty file, which must not stop a nightly job."""
    try:
        return read(*arguments)
    except NoRowsError as error:
        terminal.notice(str(error))
        return None
