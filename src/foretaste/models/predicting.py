"""From ids to clipped predictions, their basis and their intervals."""

import warnings
from statistics import NormalDist
from typing import Any

import numpy as np
import polars as pl

from foretaste.data.ids import UNKNOWN, plain_id
from foretaste.data.times import to_seconds
from foretaste.errors import ForetasteError, ForetasteWarning
from foretaste.kernels.jit import Array
from foretaste.models.fitted import Fitted
from foretaste.models.scorer import ITEMS, USERS, Scorer

BASES = "model", "unknown_user", "unknown_item", "unknown_both", "no_neighbors"
_BASIS_NAMES = pl.Series("basis", BASES)
DEFAULT_LEVEL = 0.9


def is_one(ids: Any) -> bool:
    return (
        isinstance(ids, str | bytes) or not hasattr(ids, "__iter__") or getattr(ids, "ndim", 1) == 0
    )


def to_rows(fitted: Fitted, users: Any, items: Any, time: Any) -> tuple[Array, Array, Array | None]:
    """Rows and times of equal length, from any mix of single values and sequences."""
    given = {"users": users, "items": items} | ({} if time is None else {"times": time})
    columns: list[Array] = [
        ids.rows([each] if is_one(each) else each)
        for ids, each in zip(fitted.ids, (users, items), strict=True)
    ]
    if time is not None:
        columns.append(to_seconds(time))
    lengths = {
        name: len(column)
        for (name, each), column in zip(given.items(), columns, strict=True)
        if not is_one(each)
    }
    if len(set(lengths.values())) > 1:
        found = " and ".join(f"{n:,} {name}" for name, n in lengths.items())
        raise ForetasteError(f"Got {found}. Give equally many of each, or a single one.")
    n = max(lengths.values(), default=1)
    user_rows, item_rows, *times = (c if len(c) == n else np.repeat(c, n) for c in columns)
    return user_rows, item_rows, times[0] if times else None


def warn_of_unknown(users: Array, items: Array, stacklevel: int = 3) -> None:
    if len(users) and min(users.min(), items.min()) == UNKNOWN:
        unknown = np.count_nonzero((users == UNKNOWN) | (items == UNKNOWN))
        warnings.warn(
            f"{unknown:,} of {len(users):,} pairs name an unknown user or item, "
            "and got a fallback. predict_frame's basis column shows which.",
            ForetasteWarning,
            stacklevel=stacklevel,
        )


def clipped(scores: Array, scale: tuple[float, float]) -> Array:
    if not np.isfinite(scores).all():
        raise ForetasteError("The model gave a prediction that is not a finite number. Refit it.")
    return np.minimum(np.maximum(scores, scale[0]), scale[1])


def basis_column(users: Array, items: Array, without_neighbours: Array) -> pl.Series:
    codes = (users == UNKNOWN) + np.uint32(2) * (items == UNKNOWN)
    codes[without_neighbours] = 4
    return _BASIS_NAMES.gather(codes)


def interval_columns(
    fitted: Fitted, scorer: Scorer, users: Array, items: Array, scores: Array, level: float
) -> list[pl.Series]:
    """`low` and `high` around unclipped scores, or no columns for a model without intervals."""
    if not scorer.has_intervals:
        return []
    reach = NormalDist().inv_cdf((1 + level) / 2) * scorer.deviation(users, items)
    low, high = clipped(scores - reach, fitted.scale), clipped(scores + reach, fitted.scale)
    return [pl.Series("low", low), pl.Series("high", high)]


def prediction_table(
    fitted: Fitted, scorer: Scorer, pairs: pl.DataFrame, users: Array, level: float
) -> pl.DataFrame:
    items = fitted.ids[ITEMS].rows(pairs["item"])
    times = pairs["time"].to_numpy() if "time" in pairs.columns else None
    scores, without_neighbours = scorer.score(users, items, times)
    labels = fitted.labels[ITEMS]
    return pl.DataFrame(
        [
            pairs["user"],
            pairs["item"],
            pl.Series("prediction", clipped(scores, fitted.scale)),
            basis_column(users, items, without_neighbours),
            *interval_columns(fitted, scorer, users, items, scores, level),
            *([] if labels is None else [labels.for_ids(pairs["item"])]),
        ]
    )


def id_column(fitted: Fitted, side: int, ids: Any, rows: Array) -> pl.Series:
    """The ids as the model spells them. One that it does not know stays as given."""
    name = "user" if side == USERS else "item"
    if UNKNOWN not in rows:
        return fitted.ids[side].series(name, rows)
    known = fitted.ids[side].values
    plain = [
        plain_id(id if row == UNKNOWN else known[row]) for id, row in zip(ids, rows, strict=True)
    ]
    if not fitted.ids[side].is_text and all(type(id) is int and abs(id) < 2**63 for id in plain):
        return pl.Series(name, plain, pl.Int64)
    return pl.Series(name, list(map(str, plain)), pl.String)
