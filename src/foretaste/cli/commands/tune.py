"""`foretaste tune`."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from foretaste.cli.commands.evaluate import Testing, fit_command, print_comparison
from foretaste.cli.options.models import SPEC_HELP, Seed, save_model
from foretaste.cli.options.paths import check_output
from foretaste.cli.options.reading import ItemTable, RatingsFiles, Reading, UserTable
from foretaste.cli.output import terminal
from foretaste.cli.output.results import Format, Output
from foretaste.errors import ForetasteError

if TYPE_CHECKING:
    from foretaste.evaluation.tuning import Tuned

TRIALS_SHOWN = 5


def tune(
    sources: RatingsFiles,
    *,
    spec: Annotated[
        str, Option("--model", metavar="SPEC", help=f"{SPEC_HELP} Those given stay fixed.")
    ],
    output: Annotated[
        str | None,
        Option("--output", "-o", metavar="MODEL", help="Save the winner, fitted on all ratings."),
    ] = None,
    search: Annotated[
        list[str] | None,
        Option(
            metavar="NAME=VALUES",
            help="Search only this, as in k=10..200 or centering=mean,baseline. Repeat it.",
        ),
    ] = None,
    trials: Annotated[
        int | None,
        Option(metavar="N", help="The most settings to try.", show_default="50, without --seconds"),
    ] = None,
    seconds: Annotated[
        float | None, Option(metavar="S", help="Start no trial after this long.")
    ] = None,
    format: Format = "table",
    testing: Testing,
    reading: Reading,
    items: ItemTable,
    users: UserTable,
    seed: Seed = 0,
) -> None:
    """Search for a model's best settings.

    \b
    foretaste tune ratings.csv --model item-knn -o knn.ft
    foretaste tune ratings.csv --model factors --search regularization=1..50 --seconds 60
    """
    from foretaste.evaluation.spaces import space_for
    from foretaste.evaluation.tuning import tune
    from foretaste.extras import import_extra
    from foretaste.models.catalog import from_spec

    if output is not None:
        check_output(output, [*sources, testing.test, items.file, users.file])
    import_extra("optuna")
    space, holding_out = dict(map(_span, search)) if search else None, testing.settings()
    space_for(from_spec(spec), space)  # so that a typo is refused before a long read
    tuned = tune(
        spec,
        reading.ratings(sources),
        space=space,
        trials=trials,
        seconds=seconds,
        test=testing.ratings(reading),
        seed=seed,
        items=items.read(reading.encoding),
        users=users.read(reading.encoding),
        **holding_out,
    )
    if output is not None:
        save_model(tuned.model, output)
    if format != "table":
        Output(format).show(tuned.trials)
        return
    _print_search(tuned)
    if output is None:
        command = fit_command(sources, tuned.model.spec, reading, items, users)
        terminal.say(f"To fit the search's winner on all ratings: {command}")


def _span(text: str) -> tuple[str, Any]:
    from foretaste.checks import is_number
    from foretaste.models.catalog import _value

    name, equals, values = text.partition("=")
    ends = tuple(map(_value, values.split("..")))
    is_range = len(ends) == 2 and all(map(is_number, ends))
    if not equals or (len(ends) > 1 and not is_range):
        raise ForetasteError(f"Write --search as name=low..high or name=a,b,c, not {text!r}.")
    choices = [_value(value.strip()) for value in values.split(",")]
    return name.strip().replace("-", "_"), ends if is_range else choices


def _print_search(tuned: "Tuned") -> None:
    from foretaste.cli.output.tables import print_table

    trials = tuned.trials.sort("rmse", nulls_last=True, maintain_order=True)
    failed = f", of which {n:,} failed to fit" if (n := trials["rmse"].null_count()) else ""
    terminal.say(f"The best of {terminal.counted(len(trials), 'trial')}{failed}, in validation:")
    terminal.say()
    print_table(trials.head(TRIALS_SHOWN).select("trial", "model", "rmse", "seconds"))
    terminal.say()
    if tuned.trials["winner"][0]:
        terminal.say(f"No trial beat {tuned.model.spec} by more than chance, so it is the winner.")
    else:
        terminal.say(f"The winner is {tuned.model.spec}.")
    print_comparison(tuned.comparison)
