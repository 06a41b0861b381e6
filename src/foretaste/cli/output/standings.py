"""A comparison in the terminal: its tables, its verdict, and the command that fits a winner."""

import re
import shlex
import shutil
import sys
from collections.abc import Iterator
from dataclasses import fields

lazy import polars as pl

from foretaste.cli.options.flags import Flags
from foretaste.cli.output import terminal
from foretaste.errors import without_password
lazy from foretaste.cli.output.tables import GAP, print_table
lazy from foretaste.evaluation import readable, verdict
lazy from foretaste.evaluation.entrants import entrant_of
lazy from foretaste.evaluation.readable import Standings
lazy from foretaste.evaluation.results import Evaluation


def print_evaluation(evaluation: Evaluation) -> None:
    terminal.say(readable.basis(evaluation))
    print_tables(evaluation)
    for sentence in verdict.on_ratings(evaluation) + verdict.on_lists(evaluation):
        terminal.say(sentence)


def print_tables(evaluation: Evaluation) -> None:
    if evaluation.by_rmse:
        _print_table(readable.of_ratings(evaluation))
    for k in evaluation.procedure.cutoffs:
        standings = readable.of_lists(evaluation, k)
        terminal.say(standings.caption)
        _print_table(standings)


def fit_command(sources: list[str], spec: str, ranker: str, *groups: Flags) -> str:
    """The line that fits a model on the same files, read in the same way. It holds no password."""
    flags = [word for group in groups for word in _words(group)]
    flags += ["--ranker", ranker] * (ranker != "auto" and entrant_of(spec).predicts)
    words = "foretaste", "fit", *sources, *flags, "--model", spec, "-o", "model.ft"
    return shlex.join(without_password(w.replace(" ", "%20") if _is_url(w) else w) for w in words)


def _is_url(word: str) -> bool:
    return re.match(r"[\w+]+://", word) is not None


def _words(group: Flags) -> Iterator[str]:
    for field in fields(group):
        value, name = getattr(group, field.name), group.parameter_name(field.name).replace("_", "-")
        if value == field.default:
            continue
        if field.name == "no_time":
            yield f"--no-{group.parameter_name('time').replace('_', '-')}"
        elif isinstance(value, bool):
            yield f"--{name}" if value else f"--no-{name}"
        elif isinstance(value, tuple):
            yield from (f"--{name}", *(str(end).removesuffix(".0") for end in value))
        else:
            for each in value if isinstance(value, list) else [value]:
                yield from (f"--{name}", each)


def _print_table(standings: Standings) -> None:
    """Columns that a terminal has no room for follow in a table of their own."""
    (_, names), *columns = standings.cells.items()
    room = shutil.get_terminal_size()[0] if sys.stdout.isatty() else sys.maxsize
    tables: list[dict[str, list[str]]] = []
    used = room
    for name, figures in columns:
        width = max(map(len, [name, *figures]))
        if (used := used + len(GAP) + width) > room:
            tables.append({"model": names})
            used = max(map(len, ["model", *names])) + len(GAP) + width
        tables[-1][name.rjust(width)] = [figure.rjust(width) for figure in figures]
    for table in tables:
        terminal.say()
        print_table(pl.DataFrame(table))
    terminal.say()
