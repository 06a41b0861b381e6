"""`foretaste tune`."""

from typing import Annotated, Any

from foretaste.checks import is_number
from foretaste.cli.options.flags import Option
from foretaste.cli.options.models import Seed, save_model
from foretaste.cli.options.paths import check_output
from foretaste.cli.options.reading import EventFile, ItemTable, RatingsFiles, Reading, UserTable
from foretaste.cli.options.testing import MODEL_HELP, ListJudging, Testing
from foretaste.cli.output import terminal
from foretaste.cli.output.results import Format, Output
from foretaste.cli.output.standings import fit_command, print_evaluation
from foretaste.errors import ForetasteError
from foretaste.extras import import_extra
lazy from foretaste.cli.output.tables import print_table
lazy from foretaste.evaluation import tuning
lazy from foretaste.evaluation.entrants import entrant_of
lazy from foretaste.evaluation.metrics import RATING_METRICS
lazy from foretaste.evaluation.spaces import space_for
lazy from foretaste.models.catalog import setting_value

TRIALS_SHOWN = 5


def tune(
    sources: RatingsFiles = None,
    *,
    spec: Annotated[
        str, Option("--model", metavar="SPEC", help=f"{MODEL_HELP} Settings given stay fixed.")
    ],
    output: Annotated[
        str | None,
        Option("--output", "-o", metavar="MODEL", help="Save the winner, fitted on all the data."),
    ] = None,
    metric: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="rmse, mae or log_loss; for lists ndcg, precision, recall, hit_rate, map or mrr.",
            show_default="rmse, or ndcg for a ranker",
        ),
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
    lists: ListJudging,
    testing: Testing,
    reading: Reading,
    events: EventFile,
    items: ItemTable,
    users: UserTable,
    seed: Seed = 0,
) -> None:
    """Search for a model's best settings.

    \b
    foretaste tune ratings.csv --model item-knn -o knn.ft
    foretaste tune ratings.csv --model factors --search regularization=1..50 --seconds 60
    foretaste tune --events views.csv --model implicit-als --metric recall --top 20
    """
    sources = sources or []
    if output is not None:
        check_output(output, [*sources, *(events.file or []), testing.test, items.file, users.file])
    import_extra("optuna")
    space = dict(map(_span, search)) if search else None
    settings = testing.settings() | lists.settings()
    # Typos are refused before a long read.
    start = entrant_of(spec)
    metric = tuning.checked_metric(start, metric and metric.replace("-", "_"))
    space_for(start.model, space)
    data, test = testing.read(sources, events, reading)
    tuned = tuning.tune(
        spec,
        data,
        metric=metric,
        space=space,
        trials=trials,
        seconds=seconds,
        test=test,
        seed=seed,
        items=items.read(reading.encoding),
        users=users.read(reading.encoding),
        **settings,
    )
    if output is not None:
        save_model(tuned.model, output)
    if format != "table":
        Output(format).show(tuned.trials)
        return
    _print_search(tuned)
    if output is None:
        command = fit_command(
            sources, tuned.model.spec, lists.ranker, reading, events, items, users
        )
        terminal.say(f"To fit the search's winner on all {data.noun}s: {command}")


def _span(text: str) -> tuple[str, Any]:
    name, equals, values = text.partition("=")
    ends = tuple(map(setting_value, values.split("..")))
    is_range = len(ends) == 2 and all(map(is_number, ends))
    if not equals or (len(ends) > 1 and not is_range):
        raise ForetasteError(f"Write --search as name=low..high or name=a,b,c, not {text!r}.")
    choices = [setting_value(value.strip()) for value in values.split(",")]
    return name.strip().replace("-", "_"), ends if is_range else choices


def _print_search(tuned: tuning.Tuned) -> None:
    metric = tuned.metric
    descending = metric not in RATING_METRICS
    trials = tuned.trials.sort(metric, descending=descending, nulls_last=True, maintain_order=True)
    failed = f", of which {n:,} failed to fit" if (n := trials[metric].null_count()) else ""
    terminal.say(f"The best of {terminal.counted(len(trials), 'trial')}{failed}, in validation:")
    terminal.say()
    print_table(trials.head(TRIALS_SHOWN).select("trial", "model", metric, "seconds"))
    terminal.say()
    if tuned.trials["winner"][0]:
        terminal.say(f"No trial beat {tuned.model.spec} by more than chance, so it is the winner.")
    else:
        terminal.say(f"The winner is {tuned.model.spec}.")
    print_evaluation(tuned.evaluation)
