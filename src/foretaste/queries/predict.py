"""From ids to clipped predictions, their basis, their intervals and their probabilities."""

import warnings
from typing import Any

import numpy as np

from foretaste.checks import check_share, is_number, refuse
from foretaste.data.ids import UNKNOWN, Vocabulary, plain_id
from foretaste.data.training import ITEMS, USERS
from foretaste.errors import ForetasteError, ForetasteWarning
from foretaste.fitted.likelihood import Likelihood
from foretaste.fitted.results import Columns, Picks
from foretaste.fitted.scorer import Scorer
from foretaste.fitted.state import Fitted
from foretaste.kernels.answers import basis_codes
from foretaste.kernels.jit import Array
lazy from foretaste.io.columns.times import to_seconds

BASES = "model", "unknown_user", "unknown_item", "unknown_both", "no_neighbors"
_BASIS_NAMES = Vocabulary(np.array(BASES, object))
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


def prediction_columns(
    fitted: Fitted, scorer: Scorer, users: Array, items: Array, times: Array | None, coverage: float
) -> Columns:
    """`prediction` and `basis`, then `low` and `high` if the model has intervals."""
    scores, without_neighbours = scorer.score_at(users, items, times)
    clipped, codes = fitted.predictor.clipped, basis_codes(users, items)
    if len(without_neighbours):
        codes[without_neighbours] = BASES.index("no_neighbors")
    if (unrated := fitted.unrated) is not None:
        is_own = scorer is fitted.scorer  # a newcomer's row is not one of the model's
        fallbacks = (unrated[USERS][users] if is_own else users < 0) + 2 * unrated[ITEMS][items]
        codes = np.where(fallbacks, fallbacks, codes)
    basis, n = Picks(_BASIS_NAMES, codes), len(scores)
    if (likelihood := scorer.likelihood) is None:
        return {"prediction": clipped(scores), "basis": basis}
    rows = clipped(likelihood.mean_and_interval(users, items, scores, coverage).ravel())
    return {"prediction": rows[:n], "basis": basis, "low": rows[n : 2 * n], "high": rows[2 * n :]}


def pair_columns(
    fitted: Fitted,
    scorer: Scorer,
    users: Array,
    item_ids: Any,
    times: Array | None,
    coverage: float,
) -> Columns:
    """All of `predict_frame`'s columns after the user and the item."""
    check_share("level", coverage)
    items, labels = fitted.ids[ITEMS].rows(item_ids), fitted.labels[ITEMS]
    columns = prediction_columns(fitted, scorer, users, items, times, coverage)
    return columns if labels is None else columns | {"label": labels.picks(item_ids)}


def chances_at_least(
    fitted: Fitted, scorer: Scorer, users: Array, items: Array, times: Array | None, rating: float
) -> Array:
    likelihood, (low, high) = _likelihood(scorer), fitted.scale
    if not is_number(rating):
        refuse("at_least", "a number", rating)
    if not low < rating <= high:
        return np.full(len(users), float(rating <= low))
    return likelihood.at_least(users, items, scorer.score_at(users, items, times)[0], rating)


def distribution_columns(
    fitted: Fitted, scorer: Scorer, users: Array, item_ids: Any, times: Array | None
) -> tuple[Array, Columns]:
    """`distribution`'s columns after the user and the item, and the pair that each row is about."""
    likelihood, items = _likelihood(scorer), fitted.ids[ITEMS].rows(item_ids)
    if not len(levels := likelihood.levels):
        raise ForetasteError(
            "These ratings lie on a continuous scale, so no single value has a chance. "
            "Ask for the probability of at least some rating, or for an interval."
        )
    chances = likelihood.distribution(users, items, scorer.score_at(users, items, times)[0])
    pairs = np.arange(len(users)).repeat(len(levels))
    columns: Columns = {"rating": np.tile(levels, len(users)), "probability": chances.ravel()}
    if (labels := fitted.labels[ITEMS]) is not None:
        columns["label"] = labels.picks(item_ids).take(pairs)
    return pairs, columns


def _likelihood(scorer: Scorer) -> Likelihood:
    if scorer.likelihood is None:
        raise ForetasteError("This model has no uncertainty; BayesianFactors has.")
    return scorer.likelihood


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
