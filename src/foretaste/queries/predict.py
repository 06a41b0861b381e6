"""From ids to clipped predictions, their basis and their intervals."""

import warnings
from functools import lru_cache
from statistics import NormalDist
from typing import Any

import numpy as np

from foretaste.data.ids import UNKNOWN, Vocabulary, plain_id
from foretaste.errors import ForetasteError, ForetasteWarning
from foretaste.fitted.results import Picks, Table
from foretaste.fitted.scorer import ITEMS, Scorer
from foretaste.fitted.state import Fitted
from foretaste.io.columns.times import to_seconds
from foretaste.kernels.answers import NO_NOISE, clip, finish
from foretaste.kernels.jit import Array

BASES = "model", "unknown_user", "unknown_item", "unknown_both", "no_neighbors"
_BASIS_NAMES = Vocabulary(np.array(BASES, object))
_NOT_FINITE = "The model gave a prediction that is not a finite number. Refit it."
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
    out = np.empty(len(scores))
    if not clip(scores, float(scale[0]), float(scale[1]), out):
        raise ForetasteError(_NOT_FINITE)
    return out


def prediction_columns(
    fitted: Fitted, scorer: Scorer, users: Array, items: Array, times: Array | None, level: float
) -> Table:
    """`prediction` and `basis`, then `low` and `high` if the model has intervals."""
    scores, without_neighbours = scorer.score(users, items, times)
    noise, (low, high) = scorer.noise_model, fitted.scale
    reach = 0.0 if noise is None else _normal_reach(level)
    values, codes, finite = finish(
        users, items, scores, tuple(noise or NO_NOISE), reach, float(low), float(high)
    )
    if not finite:
        raise ForetasteError(_NOT_FINITE)
    if len(without_neighbours):
        codes[without_neighbours] = 4
    columns: Table = {"prediction": values[0], "basis": Picks(_BASIS_NAMES, codes)}
    return columns if noise is None else columns | {"low": values[1], "high": values[2]}


def pair_columns(
    fitted: Fitted, scorer: Scorer, users: Array, item_ids: Any, times: Array | None, level: float
) -> Table:
    """All of `predict_frame`'s columns after the user and the item."""
    items, labels = fitted.ids[ITEMS].rows(item_ids), fitted.labels[ITEMS]
    columns = prediction_columns(fitted, scorer, users, items, times, level)
    return columns if labels is None else columns | {"label": labels.picks(item_ids)}


@lru_cache(16)
def _normal_reach(level: float) -> float:
    return -NormalDist().inv_cdf((1 - level) / 2)


def id_column(fitted: Fitted, side: int, ids: Any, rows: Array) -> Picks:
    """The ids as the model spells them. One that it does not know stays as given."""
    known = fitted.ids[side]
    if UNKNOWN not in rows.tolist():
        return Picks(known, rows)
    pairs = zip(ids, rows, strict=True)
    plain = [plain_id(id if row == UNKNOWN else known.values[row]) for id, row in pairs]
    are_integers = not known.is_text and all(type(id) is int and abs(id) < 2**63 for id in plain)
    values = np.array(plain, np.int64) if are_integers else np.array([*map(str, plain)], object)
    return Picks(Vocabulary(values), np.arange(len(values)))
