"""Each user's best unrated items, exactly, a block of users at a time."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from foretaste.checks import check_choice, check_whole
from foretaste.data.ids import UNKNOWN
from foretaste.errors import ForetasteError
from foretaste.kernels.jit import Array
from foretaste.kernels.threads import even_spans, over_spans
from foretaste.kernels.top import top_items
from foretaste.models import predicting
from foretaste.models.factor_form import NOWHERE, FactorForm
from foretaste.models.fitted import Audience, Fitted
from foretaste.models.relevance import Relevance
from foretaste.models.scorer import ITEMS, USERS
from foretaste.progress import track

PAIRS_AT_ONCE = 2_000_000
FAINTEST_PICK = 1e-9  # the SVD's estimate of a chance can be zero or less


class Request(NamedTuple):
    n: int
    relevance: Relevance | None  # None sorts by the prediction
    eligible: Array

    @classmethod
    def of(
        cls, fitted: Fitted, n: int, by: str, allow: Any, deny: Any, min_ratings: int
    ) -> "Request":
        check_whole("n", n, 1)
        check_choice("by", by, ("relevance", "rating"))
        check_whole("min_ratings", min_ratings, 0)
        eligible = fitted.rated_items if min_ratings == 1 else fitted.counts[ITEMS] >= min_ratings
        if allow is not None:
            eligible = eligible & _listed(fitted, "allow", allow)
        if deny is not None:
            eligible = eligible & ~_listed(fitted, "deny", deny)
        relevance = fitted.relevance if by == "relevance" else None
        return cls(min(int(n), len(eligible)), relevance, eligible)


def recommendation_blocks(fitted: Fitted, users: Any, request: Request) -> Iterator[pl.DataFrame]:
    """Tables for consecutive blocks of the users, or of all users for `None`."""
    if users is None:
        rows = np.arange(len(fitted.ids[USERS]), dtype=np.int32)
        ids = fitted.ids[USERS].series("user")
    else:
        users = (
            [users]
            if predicting.is_one(users)
            else users
            if hasattr(users, "__len__")
            else [*users]
        )
        rows = fitted.ids[USERS].rows(users)
        ids = predicting.id_column(fitted, USERS, users, rows)
    size = max(min(PAIRS_AT_ONCE // (8 * request.n), 2_000_000_000 // len(request.eligible)), 1)
    if len(rows) <= size:
        yield recommendations(fitted, fitted.audience(ids, rows, "Recommending"), request)
        return
    for first in track(range(0, len(rows), size), "Recommending"):
        block = slice(first, first + size)
        yield recommendations(
            fitted, fitted.audience(ids[block], rows[block], "Recommending"), request
        )


def recommendations(fitted: Fitted, audience: Audience, request: Request) -> pl.DataFrame:
    scorer = audience.scorer
    if request.relevance is None:
        best, scores = _by_rating(audience, request)
    else:
        best, scores = _by_relevance(audience, request, request.relevance)
    found = best != UNKNOWN
    people, places = found.nonzero()
    users, items, scores = audience.rows[people], best[found], scores[found]
    if request.relevance is None and isinstance(scorer, FactorForm):
        predictions, without_neighbours = scores, NOWHERE
    else:
        predictions, without_neighbours = scorer.score(users, items)
    level = predicting.DEFAULT_LEVEL
    return pl.DataFrame(
        [
            audience.ids.gather(people),
            pl.Series("rank", places + 1),
            fitted.ids[ITEMS].series("item", items),
            pl.Series("prediction", predicting.clipped(predictions, fitted.scale)),
            pl.Series("score", scores),
            predicting.basis_column(users, items, without_neighbours),
            *predicting.interval_columns(fitted, scorer, users, items, predictions, level),
            *fitted.label_column(ITEMS, items),
        ]
    )


def _by_rating(audience: Audience, request: Request) -> tuple[Array, Array]:
    _, scorer, users, history = audience
    if isinstance(scorer, FactorForm):
        return scorer.best(users, history, request.eligible, request.n)
    # Other models have no shortcut: every open pair is scored.
    best, scores = np.empty((len(users), request.n), np.int32), np.empty((len(users), request.n))
    for block in _blocks(np.arange(len(users)), len(request.eligible)):
        rated = history.take(block)
        candidates = np.where(request.eligible, np.arange(len(request.eligible)), UNKNOWN)
        candidates = np.tile(candidates.astype(np.int32), (len(block), 1))
        candidates[rated.owners(), rated.partners] = UNKNOWN
        found = candidates != UNKNOWN
        all_scores = np.full(found.shape, -np.inf)
        all_scores[found] = scorer.score(np.repeat(users[block], found.sum(1)), candidates[found])[
            0
        ]
        best[block], scores[block] = _best_of(candidates, all_scores, request.n)
    return best, scores


def _by_relevance(
    audience: Audience, request: Request, relevance: Relevance
) -> tuple[Array, Array]:
    """The chance of a pick times the chance of a high rating.

    The second is at most 1, so only the likeliest picks need a prediction: a list is final once
    its last score is above the chance of every pick that was left out.
    """
    _, _, users, history = audience
    n, n_items, tastes = request.n, len(request.eligible), relevance.tastes(history)
    best, scores = np.empty((len(users), n), np.int32), np.empty((len(users), n))
    pending, depth = np.arange(len(users), dtype=np.int32), 3 * n + 10
    while len(pending):
        depth, unfinished = min(depth, n_items), []
        for block in _blocks(pending, depth):
            rated = history if len(block) == len(users) else history.take(block)
            picks, chances = top_items(
                relevance.shelf, tastes, block, *rated[:2], request.eligible, depth
            )
            chances = np.maximum(chances, FAINTEST_PICK)
            products = chances * _chance_of_high(audience, block, picks, relevance)
            best[block], scores[block] = _best_of(picks, np.where(picks < 0, -np.inf, products), n)
            may_improve = (picks[:, -1] != UNKNOWN) & (chances[:, -1] > scores[block, -1])
            unfinished.append(block[may_improve & (depth < n_items)])
        pending, depth = np.concatenate(unfinished), 4 * depth
    return best, scores


def _chance_of_high(audience: Audience, block: Array, picks: Array, relevance: Relevance) -> Array:
    from scipy.special import ndtr

    scorer, users, items = (
        audience.scorer,
        np.repeat(audience.rows[block], picks.shape[1]),
        picks.ravel(),
    )
    deviation = scorer.deviation(users, items) if scorer.has_intervals else relevance.deviation
    margins = (scorer.score(users, items)[0] - relevance.high) / deviation
    spans = even_spans(len(margins), 15)
    over_spans(lambda first, last: ndtr(margins[first:last], out=margins[first:last]), spans)
    return margins.reshape(picks.shape)


def _best_of(candidates: Array, scores: Array, n: int) -> tuple[Array, Array]:
    """Each row's n best candidates. Of two equal scores the earlier wins."""
    order = np.empty((len(scores), n), np.intp)

    def sort(first: int, last: int) -> None:
        order[first:last] = np.argsort(-scores[first:last], axis=1, kind="stable")[:, :n]

    over_spans(sort, even_spans(len(scores), 30 * scores.shape[1]))
    rows = np.arange(len(scores))[:, None]
    return candidates[rows, order], scores[rows, order]


def _blocks(people: Array, pairs_each: int) -> list[Array]:
    size = max(PAIRS_AT_ONCE // pairs_each, 1)
    return [people[first : first + size] for first in range(0, len(people), size)]


def _listed(fitted: Fitted, name: str, items: Any) -> Array:
    if isinstance(items, pl.DataFrame):
        raise ForetasteError(f"{name} takes item ids, not a table. Pass the table's column of ids.")
    rows = fitted.ids[ITEMS].rows([items] if predicting.is_one(items) else items)
    listed = np.zeros(len(fitted.ids[ITEMS]), np.bool_)
    listed[rows[rows != UNKNOWN]] = True
    return listed
