"""Checks, after parsing, that the rows and columns are what they were taken for."""

import warnings
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from foretaste.data.ids import Ids
from foretaste.data.sorting import pair_keys
from foretaste.data.times import NO_TIME
from foretaste.errors import ForetasteError, ForetasteWarning, Setting, counted, quoted
from foretaste.io.columns.cells import numbers
from foretaste.io.columns.roles import SUMMARY_LABEL
from foretaste.io.columns.scales import FEWEST_ROWS, USUAL_MARKERS
from foretaste.io.formats.headers import refuse_first_row
from foretaste.io.long_table import LongTable
from foretaste.io.options import Spellings

Sides = dict[str, tuple[Ids, NDArray[np.int32]]]  # each role's ids, and each row's place in them


def check_rows(table: LongTable, sides: Sides, values: NDArray[Any] | None) -> None:
    _check_last_row(table, sides, values)
    if table.by_position and not table.part:
        _check_positions(table, sides)
        _check_ratings_first(table, sides, values)
        if table.options.header is None and not table.columns["user"].is_typed:
            _check_first_row(table, sides, values)
    for role, (ids, rows) in sides.items():
        if ids.is_text and not table.part:
            _notice_slips(table.name, role, ids, rows)


def check_grid(table: LongTable, values: NDArray[Any], n_users: int, n_items: int) -> None:
    """Refuse a side with one id, and a grid whose blanks were filled, as by `fillna(0)`."""
    if len(values) < max(n_users * n_items, FEWEST_ROWS):
        return
    role = "user" if n_users == 1 else "item"
    is_guessed = table.by_position and not table.columns[role].is_typed
    if 1 in (n_users, n_items) and is_guessed and table.options.roles[role] is None:
        raise ForetasteError(
            f"{table.name} has no header, and the column taken for the {role} holds only one id. "
            "Give its position with ",
            Setting(role),
            ".",
        )
    distinct, counts = np.unique(values[:: 1 + len(values) // 100_000], return_counts=True)
    filler, share = distinct[counts.argmax()], counts.max() / counts.sum()
    others = distinct[distinct != filler]
    if filler == 0:  # the middle of a scale like −2 to 2 is often its commonest rating
        is_filled = bool(share > (0.5 if distinct[0] < 0 else 0.3))
    else:
        is_apart = len(others) > 1 and np.abs(others - filler).min() > np.diff(others).max()
        is_filled = bool(filler in USUAL_MARKERS and is_apart and share > 0.3)
    if is_filled:
        raise ForetasteError(
            f"{table.name}: the rating {filler:g} is ambiguous. Every pair has a value, and "
            f"{share:.0%} of them are {filler:g}. If it means not rated, set ",
            Setting("missing", int(filler)),
            ". If it is a rating, give the lowest and highest with ",
            Setting("scale"),
            ".",
        )


def _check_last_row(table: LongTable, sides: Sides, values: NDArray[Any] | None) -> None:
    for role, (ids, rows) in sides.items():
        if len(rows) > 1 and SUMMARY_LABEL.fullmatch(id := str(ids.values[rows[-1]])):
            if values is None:
                is_total = rows[-1] not in rows[:-1] and id.lower().endswith(("total", "totals"))
            else:
                above = values[:-1].astype(np.float64)
                is_total = bool(np.isclose(values[-1], [above.sum(), above.mean()], 0.01).any())
            if is_total:
                problem = f"{quoted(id)} is a totals row, not a {role}. Remove it."
                table.columns[role].refuse(len(rows) - 1, problem)


def _check_first_row(table: LongTable, sides: Sides, values: NDArray[Any] | None) -> None:
    """Refuse a line of sizes, or names that were not recognised."""
    n = len(sides["user"][1])
    if values is not None and values[0] == n - 1 > 5:
        has_sizes = all(rows[0] == len(ids) - 1 for ids, rows in sides.values())
        if has_sizes or (n > FEWEST_ROWS and values[0] > values[1:].max()):
            refuse_first_row(table.columns["user"].place(0), "counts the other rows")

    def stands_alone(ids: Ids, rows: NDArray[np.int32]) -> bool:
        if rows[0] in rows[1:1000] or rows[0] in rows[1000:]:
            return False
        return bool(np.count_nonzero(np.bincount(rows) == 1) <= 1 + n // 50)

    alone = [n >= FEWEST_ROWS and stands_alone(*side) for side in sides.values()]
    first = [str(ids.values[rows[0]]) for ids, rows in sides.values()]
    if any(alone) and first == ["1", "2"] and values is not None and values[0] == 3:
        refuse_first_row(table.columns["user"].place(0), "is 1, 2, 3")
    if all(alone):
        refuse_first_row(table.columns["user"].place(0), "shares no id with the others")


def _check_positions(table: LongTable, sides: Sides) -> None:
    """Refuse columns that are shifted, as by row numbers in front."""
    (users, rows), roles, time = sides["user"], table.options.roles, table.columns.get("time")
    faults = []
    if roles["user"] is None and len(users) == len(rows) >= 5 and not users.is_text:
        has_more_columns = len(table.columns) > 2 or roles["rating"] is None
        if has_more_columns and (np.diff(users.values[rows]) == 1).all() and users.values[0] <= 1:
            faults.append("the users count the rows")
    if time and roles["time"] is None and len(rows) >= 5:
        seconds = numbers(time.take(range(min(len(rows), 1000))).load(), Spellings())[0]
        if (seconds.abs() < 10_000).all():  # a spreadsheet's day numbers are larger
            faults.append("the times are near zero")
    # Rows made by a program are documented to be in this order, and need both signs.
    is_file = not table.columns["user"].is_typed and len(rows) >= FEWEST_ROWS
    if len(faults) >= (1 if is_file else 2):
        raise ForetasteError(
            f"{table.name} has no header, so its columns were taken as user, item, rating and "
            f"time. But {' and '.join(faults)}. Leave row numbers out with ",
            Setting("skip_columns", 0),
            ", or give the positions of ",
            Setting("user"),
            *(" and ", Setting("time"), ", or set ", NO_TIME) * bool(time),
            ".",
        )


def _check_ratings_first(table: LongTable, sides: Sides, values: NDArray[Any] | None) -> None:
    """Refuse a file in the order rating, user, item. Its "users" are stars, so pairs repeat."""
    (users, user_rows), (_, item_rows) = sides.values()
    is_guessed = table.options.roles["user"] is None and not table.columns["user"].is_typed
    if values is None or len(values) < FEWEST_ROWS or not is_guessed or users.is_text:
        return
    if not 0 <= users.values[0] < users.values[-1] <= 10:
        return
    pairs, distinct = np.unique(pair_keys(item_rows, user_rows, len(users))), np.unique(values)
    if len(pairs) < 0.75 * len(values) and len(distinct) > 11 and not (distinct % 1).any():
        raise ForetasteError(
            f"{table.name} has no header, so its columns were taken as user, item and rating. But "
            f"the users run only from {users.values[0]} to {users.values[-1]}, and many pairs "
            "repeat, as if the first column held the ratings. Give the positions of ",
            *(Setting("user"), ", ", Setting("item"), " and ", Setting("rating"), "."),
        )


def _notice_slips(source: str, role: str, ids: Ids, rows: NDArray[np.int32]) -> None:
    """Ids are never merged, but a rare spelling beside a common one is probably a slip."""
    written = ids.series("id")
    plain = written.str.normalize("NFKC").str.to_lowercase().str.strip_chars(" .").alias("plain")
    if plain.n_unique() == len(plain):
        return
    spellings = pl.DataFrame([written, plain, pl.Series("n", np.bincount(rows))]).sort("n", "id")
    usual = pl.col("id", "n").last().over("plain").name.prefix("usual_")
    slips = spellings.with_columns(usual).filter(3 * pl.col("n") <= pl.col("usual_n"))
    if len(slips):
        slip, _, n, meant, usual_n = slips.row(0)
        others = f" Other such ids: {len(slips) - 1:,}." * (len(slips) > 1)
        message = (
            f"{source}: {quoted(slip)} ({counted(n, 'row')}) and {quoted(meant)} ({usual_n:,}) "
            f"count as two {role}s. If they are one, correct the spelling.{others}"
        )
        warnings.warn(message, ForetasteWarning, stacklevel=6)
