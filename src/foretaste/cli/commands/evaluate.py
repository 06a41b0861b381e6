"""`foretaste evaluate`, and the flags and printing that `tune` shares with it."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from foretaste.cli.options.flags import Flags
from foretaste.cli.options.models import SPEC_HELP, Seed
from foretaste.cli.options.paths import check_output
from foretaste.cli.options.reading import ItemTable, RatingsFiles, Reading, UserTable
from foretaste.cli.output import terminal
from foretaste.cli.output.results import Output
from foretaste.errors import ForetasteError

if TYPE_CHECKING:
    from foretaste.data.ratings import Ratings
    from foretaste.evaluation.comparison import Comparison


def _flag(help: str, metavar: str | None = None, *names: str) -> Any:
    return Option(*names, metavar=metavar, help=help, rich_help_panel="Choosing the test ratings")


@dataclass(frozen=True)
class Testing(Flags):
    test: Annotated[str | None, _flag("A file of them, read with the same flags.", "FILE")] = None
    split: Annotated[
        Literal["random", "user", "last", "time"],
        _flag("random, user (a share of each user's), last (each user's) or time.", "KIND"),
    ] = "random"
    test_size: Annotated[float, _flag("The share to hold out.", "SHARE")] = 0.1
    last: Annotated[int | None, _flag("With --split last: how many, if not 1.", "N")] = None
    at: Annotated[str | None, _flag("With --split time: the first test date.", "TIME")] = None

    def settings(self) -> dict[str, Any]:
        """As `evaluate` and `tune` name them."""
        for flag, value, owner in ("--last", self.last, "last"), ("--at", self.at, "time"):
            if value is not None and self.split != owner:
                raise ForetasteError(f"{flag} belongs to --split {owner}. Give that too.")
        return {"split": self.split, "test_size": self.test_size, "n": self.last, "at": self.at}

    def ratings(self, reading: Reading) -> "Ratings | None":
        """Read the test file, if there is one, and say what was read."""
        from foretaste.evaluation.holdout import read_test
        from foretaste.io.report import summary

        if self.test is None:
            return None
        own = {"rating": reading.rating_column, "duplicates": reading.duplicates}
        test = read_test(self.test, scale=reading.scale, **own, **reading.pair_settings())
        terminal.notice(summary(test))
        return test


def evaluate(
    sources: RatingsFiles,
    *,
    specs: Annotated[
        list[str] | None,
        Option("--model", metavar="SPEC", help=f"{SPEC_HELP} Repeat it; the default is all."),
    ] = None,
    report: Annotated[
        str | None, Option(metavar="FILE", help="Also write an HTML page with plots.")
    ] = None,
    top: Annotated[
        int | None, Option(metavar="K", help="Also judge lists of K recommendations.")
    ] = None,
    liked: Annotated[
        float | None,
        Option(metavar="RATING", help="The least hit in a list.", show_default="top quarter"),
    ] = None,
    output: Output,
    testing: Testing,
    folds: Annotated[int | None, _flag("Test every rating once, in N random folds.", "N")] = None,
    test_times: Annotated[
        bool, _flag("Tell the models when each was given.", None, "--test-times")
    ] = False,
    reading: Reading,
    items: ItemTable,
    users: UserTable,
    seed: Seed = 0,
) -> None:
    """Compare models on ratings that they have not seen.

    \b
    foretaste evaluate ratings.csv --report report.html
    foretaste evaluate ratings.csv --split time --top 10
    foretaste evaluate train.csv --test test.csv --model bias --model item-knn:k=20
    """
    from foretaste.evaluation.comparison import as_models, compare
    from foretaste.evaluation.holdout import Holdout
    from foretaste.extras import import_extra

    inputs = [*sources, testing.test, items.file, users.file]
    output.check(*inputs)
    if report is not None:
        _check_report(report, output, inputs)
        import_extra("matplotlib")
    models = as_models(specs or None)
    holdout = Holdout(test=testing.test, folds=folds, seed=seed, **testing.settings())
    comparison = compare(
        models,
        reading.ratings(sources),
        replace(holdout, test=testing.ratings(reading)),
        test_times=test_times,
        top=top,
        liked=liked,
        items=items.read(reading.encoding),
        users=users.read(reading.encoding),
        calibrate=report is not None,
    )
    command = fit_command(sources, comparison.specs[comparison.ranking[0]], reading, items, users)
    if report is not None:
        from foretaste.evaluation.report import write_report

        write_report(comparison, report, command)
        terminal.notice(f"Wrote {report}.")
    if output.is_readable:
        print_comparison(comparison)
        terminal.say(f"To fit it on all ratings: {command}")
    else:
        output.show(comparison.table)


def print_comparison(comparison: "Comparison") -> None:
    """The readable tables, and then the verdict."""
    from foretaste.evaluation import wording

    _print_cells(wording.basis(comparison), wording.error_cells(comparison))
    if comparison.top:
        _print_cells(wording.list_basis(comparison), wording.list_cells(comparison))
    for sentence in wording.verdict(comparison):
        terminal.say(sentence)


def fit_command(sources: list[str], spec: str, *groups: Flags) -> str:
    """The line that fits a model on the same files, read in the same way."""
    flags = [word for group in groups for word in _words(group)]
    return shlex.join(["foretaste", "fit", *sources, *flags, "--model", spec, "-o", "model.ft"])


def _words(group: Flags) -> Iterator[str]:
    for field in fields(group):
        value, name = getattr(group, field.name), group.parameter_name(field.name).replace("_", "-")
        if value == field.default:
            continue
        if isinstance(value, bool):
            yield f"--{name}" if value else f"--no-{name}"
        elif isinstance(value, tuple):
            yield from (f"--{name}", *(str(end).removesuffix(".0") for end in value))
        else:
            for each in value if isinstance(value, list) else [value]:
                yield from (f"--{name}", each)


def _print_cells(caption: str, cells: dict[str, list[str]]) -> None:
    import polars as pl

    from foretaste.cli.output.tables import print_table

    columns = {"model": cells.pop("model")}
    for name, figures in cells.items():
        width = max(map(len, [name, *figures]))
        columns[name.rjust(width)] = [figure.rjust(width) for figure in figures]
    terminal.say(caption)
    terminal.say()
    print_table(pl.DataFrame(columns))
    terminal.say()


def _check_report(report: str, output: Output, inputs: list[str | None]) -> None:
    if not report.lower().endswith((".html", ".htm")) or report == output.path:
        raise ForetasteError(f"--report needs a file of its own ending in .html, not {report!r}.")
    check_output(report, inputs)
