"""`foretaste scores`."""

from typing import Annotated

from foretaste.checks import check_whole
from foretaste.cli.options.flags import Option
from foretaste.cli.options.models import ModelFile, load_model
from foretaste.cli.output.results import Output
from foretaste.errors import ForetasteError


def scores(
    model_file: ModelFile,
    *,
    users: Annotated[
        bool, Option("--users", help="List how lenient and how erratic each user is instead.")
    ] = False,
    level: Annotated[
        float | None,
        Option(metavar="CHANCE", help="How often the score lies from low to high.  [default: 0.9]"),
    ] = None,
    n: Annotated[int | None, Option("-n", metavar="N", help="Only the first N rows.")] = None,
    output: Output,
) -> None:
    """Score the items fairly, allowing for harsh and generous raters.

    An item's score is the mean rating that all the users would give it.

    \b
    foretaste scores wines.ft
    foretaste scores wines.ft --users
    """
    if users and level is not None:
        raise ForetasteError("--level is for the items' scores, so it cannot go with --users.")
    if n is not None:
        check_whole("-n", n, 1)
    output.check(model_file)
    model = load_model(model_file)
    table = model.user_scores() if users else model.item_scores(0.9 if level is None else level)
    output.show(table[:n], dict.fromkeys(table.columns, 2))
