"""`foretaste evaluate`."""

from dataclasses import replace
from typing import Annotated

from foretaste.cli.options.flags import Option
from foretaste.cli.options.models import Seed
from foretaste.cli.options.paths import check_output
from foretaste.cli.options.reading import EventFile, ItemTable, RatingsFiles, Reading, UserTable
from foretaste.cli.options.testing import (
    MODEL_HELP,
    Folds,
    ListJudging,
    Testing,
    TestTimes,
)
from foretaste.cli.output import terminal
from foretaste.cli.output.results import Output
from foretaste.cli.output.standings import fit_command, print_evaluation, print_tables
from foretaste.errors import ForetasteError
from foretaste.extras import import_extra
lazy from foretaste.evaluation.comparison import check_per_fold, compare
lazy from foretaste.evaluation.entrants import entrants_of
lazy from foretaste.evaluation.holdout import Holdout
lazy from foretaste.evaluation.procedure import Procedure
lazy from foretaste.evaluation.verdict import winners


def evaluate(
    sources: RatingsFiles = None,
    *,
    specs: Annotated[
        list[str] | None,
        Option("--model", metavar="SPEC", help=f"{MODEL_HELP} Repeat it to compare several."),
    ] = None,
    report: Annotated[
        str | None, Option(metavar="FILE", help="Also write an HTML page with plots.")
    ] = None,
    per_fold: Annotated[
        bool, Option("--per-fold", help="With --folds: a row for each model in each fold.")
    ] = False,
    lists: ListJudging,
    output: Output,
    testing: Testing,
    folds: Folds = None,
    test_times: TestTimes = False,
    reading: Reading,
    events: EventFile,
    items: ItemTable,
    users: UserTable,
    seed: Seed = 0,
) -> None:
    """Compare models on ratings or events that they have not seen.

    \b
    foretaste evaluate ratings.csv --report report.html
    foretaste evaluate ratings.csv --split last --top 10
    foretaste evaluate --events views.csv
    foretaste evaluate train.csv --test test.csv --model bias --model item-knn:k=20
    """
    sources = sources or []
    inputs = [*sources, *(events.file or []), testing.test, items.file, users.file]
    output.check(*inputs)
    if report is not None:
        _check_report(report, output, inputs)
        import_extra("matplotlib")
    check_per_fold(per_fold, folds)
    entrants = entrants_of(specs) if specs else None
    holdout = Holdout(test=testing.test, folds=folds, seed=seed, **testing.settings())
    procedure = Procedure(test_times, calibrate=report is not None, **lists.settings())
    data, test = testing.read(sources, events, reading)
    procedure = replace(
        procedure, items=items.read(reading.encoding), users=users.read(reading.encoding)
    )
    evaluation = compare(entrants, data, replace(holdout, test=test), procedure)
    commands = {
        f"To fit {spec} {purpose}": fit_command(
            sources, spec, lists.ranker, reading, events, items, users
        )
        for purpose, spec in winners(evaluation).items()
    }
    if report is not None:
        from foretaste.evaluation.report.page import write_report

        write_report(evaluation, report, commands)
        terminal.notice(f"Wrote {report}.")
    if not output.is_readable:
        output.show(evaluation.table_by_fold if per_fold else evaluation.table)
        return
    for number, fold in enumerate(evaluation.folds if per_fold else [], 1):
        terminal.say(f"Fold {number}:")
        print_tables(replace(evaluation, folds=[fold]))
    print_evaluation(evaluation)
    for label, command in commands.items():
        terminal.say(f"{label}: {command}")


def _check_report(report: str, output: Output, inputs: list[str | None]) -> None:
    if not report.lower().endswith((".html", ".htm")) or report == output.path:
        raise ForetasteError(f"--report needs a file of its own ending in .html, not {report!r}.")
    check_output(report, inputs)
