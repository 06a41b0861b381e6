"""Long tables, matrices and Netflix blocks, each as columns with one rating to a row."""

import numpy as np
import polars as pl

from foretaste.errors import ForetasteError, Setting, quoted
from foretaste.io.columns.cells import is_blank
from foretaste.io.columns.roles import ROLES, choose
from foretaste.io.columns.times import holds_times
from foretaste.io.formats.matrices import from_matrix
from foretaste.io.options import ReadOptions
from foretaste.io.table import Column, RawTable


def long_columns(table: RawTable, options: ReadOptions) -> dict[str, Column]:
    """The column of each wanted role that the table has."""
    choices = options.roles
    if options.layout == "netflix":
        columns = _from_blocks(table)
    elif options.is_matrix and not table.is_long:
        columns = from_matrix(table, options)
    else:
        chosen = choose(table, options)
        hints = {
            n: role for role, n in chosen.items() if role in ROLES and choices[role] is not False
        }
        if options.values:  # whose keys may look like numbers
            hints.pop(chosen["rating"])
        cells = table.read(hints)
        columns = {role: cells[n] for role, n in chosen.items()}
        if table.is_long:
            columns.setdefault("rating", cells[2])
    if lacking := [role for role in ("order", "weight") if role in choices and role not in columns]:
        raise ForetasteError(
            "Only a table with a row for each pair takes ", Setting(lacking[0]), "."
        )
    if choices["rating"] is False and (third := columns.get("rating")):
        if options.subject == "events" and (options.is_matrix or table.is_long):
            had = np.flatnonzero(third.load().to_numpy() != 0)
            columns = {role: column.take(had) for role, column in columns.items()}
        elif ("time" not in columns or options.layout == "netflix") and holds_times(third.load()):
            columns["time"] = third  # pairs need no rating before their time
    return {role: column for role, column in columns.items() if choices[role] is not False}


def _from_blocks(table: RawTable) -> dict[str, Column]:
    """A line such as `12:` names the item of the `user,rating,date` lines below it."""
    if table.width != 3:
        raise ForetasteError(f"{table.name} is not a file of Netflix blocks.")
    users, ratings, times = table.read({})
    first = users.load().cast(pl.String).str.strip_chars()
    opens = first.str.ends_with(":").fill_null(False) & is_blank(ratings.load())
    if not opens[0]:
        users.refuse(0, f"a Netflix file starts with an item and a colon, not {quoted(first[0])}.")
    items = first.filter(opens).str.strip_suffix(":").gather(opens.cum_sum() - 1)
    rows = (~opens).arg_true()
    columns = {
        "user": users,
        "item": Column.of("the blocks", items, users.place, users.is_typed),
        "rating": ratings,
        "time": times,
    }
    return {role: column.take(rows) for role, column in columns.items()}
