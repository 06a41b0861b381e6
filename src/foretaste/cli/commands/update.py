"""`foretaste update`."""

from foretaste.cli.options.models import ModelFile, NewModelFile, load_model, save_model
from foretaste.cli.options.paths import check_output
from foretaste.cli.options.reading import EventFile, OptionalRatingsFiles, Reading
from foretaste.cli.output import terminal
from foretaste.errors import ForetasteError
from foretaste.files import locked


def update(
    model_file: ModelFile,
    sources: OptionalRatingsFiles = None,
    *,
    output: NewModelFile,
    reading: Reading,
    events: EventFile,
) -> None:
    """Add ratings or events, without fitting again.

    Of two ratings of a pair, the later stands. The new model may take the old one's place.

    \b
    foretaste update films.ft today.csv -o films.ft
    foretaste update shop.ft --events today.csv -o shop.ft
    """
    from foretaste.queries.update import outdated

    if not (sources or events.file):
        raise ForetasteError("Give RATINGS, or --events FILE, or both.")
    check_output(output, [*(sources or []), *(events.file or [])])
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
        ratings = reading.ratings(sources, scale=scale) if sources else None
        had = events.read(reading, alone=not sources)
        new, changes = old.update(ratings, events=had), []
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
        save_model(new, output)
