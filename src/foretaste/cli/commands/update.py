"""`foretaste update`."""

from foretaste.cli.options.models import ModelFile, NewModelFile, load_model, n_ratings, save_model
from foretaste.cli.options.paths import check_output
from foretaste.cli.options.reading import RatingsFiles, Reading
from foretaste.cli.output import terminal
from foretaste.errors import ForetasteError


def update(
    model_file: ModelFile, sources: RatingsFiles, *, output: NewModelFile, reading: Reading
) -> None:
    """Add or replace ratings, without fitting again.

    The new model may take the old one's place.

    \b
    foretaste update films.ft today.csv -o films.ft
    """
    check_output(output, sources)
    old = load_model(model_file)
    if reading.scale not in (None, old.scale_):
        raise ForetasteError("An update keeps the model's scale. To change it, fit a new model.")
    old.fitted.held_ratings("Updating")
    ratings = reading.ratings(sources, scale=old.scale_)
    new = old.update(ratings)
    added = n_ratings(new) - n_ratings(old)
    terminal.notice(
        f"Added {terminal.counted(added, 'rating')} and replaced {len(ratings) - added:,}, with "
        f"{terminal.counted(len(new.users_) - len(old.users_), 'new user')} and "
        f"{terminal.counted(len(new.items_) - len(old.items_), 'new item')}."
    )
    save_model(new, output)
