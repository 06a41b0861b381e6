"""Each user's best unrated items, exactly, a block of users at a time."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from foretaste.checks import check_choice, check_whole
from foretaste.data.ids import UNKNOWN
from foretaste.errors import ForetasteError
from foretaste.fitted.factor_scorer import FactorScorer
from foretaste.fitted.results import Picks, Table
from foretaste.fitted.scorer import ITEMS, USERS
from foretaste.fitted.state import Audience, Fitted
from foretaste.kernels.answers import chances_above, flatten
from foretaste.kernels.csr import CSR
from foretaste.kernels.heap import best_of
from foretaste.kernels.jit import Array
from foretaste.kernels.top import FAINTEST_PICK, Liking, top_items
from foretaste.models.knn.scorer import KNNScorer
from foretaste.progress import track
from foretaste.queries import predict as predicting
from foretaste.rankers.pure_svd import Relevance

PAIRS_AT_ONCE = 2_000_000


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

    @property
    def users_at_once(self) -> int:
        return max(min(PAIRS_AT_ONCE // (8 * self.n), 2_000_000_000 // len(self.eligible)), 1)


def recommendation_blocks(fitted: Fitted, users: Any, request: Request) -> Iterator[Table]:
    """Tables for consecutive blocks of the users, or of all users for `None`."""
    if users is None:
        users = fitted.ids[USERS].values
    elif predicting.is_one(users):
        users = [users]
    elif not isinstance(users, list | np.ndarray | pl.Series):
        users = list(users)
    size = request.users_at_once
    for first in track(range(0, max(len(users), 1), size), "Recommending"):
        audience = audience_of(fitted, users[first : first + size], "Recommending")
        yield recommendations(fitted, audience, request)


def audience_of(fitted: Fitted, users: Any, purpose: str) -> Audience:
    rows = fitted.ids[USERS].rows(users)
    ids = predicting.id_column(fitted, USERS, users, rows)
    return Audience(ids, fitted.scorer, rows, fitted.histories(rows, purpose))


def recommendations(fitted: Fitted, audience: Audience, request: Request) -> Table:
    scorer = audience.scorer
    if isinstance(scorer, FactorScorer):
        lists = _scan(scorer, audience, request)
    elif request.relevance is None:
        lists = _vote_by_rating(audience, request)
    else:
        lists = _vote_by_relevance(audience, request, request.relevance)
    people, ranks, users, items, scores = flatten(audience.rows, *lists)
    level = predicting.DEFAULT_LEVEL
    predicted = predicting.prediction_columns(fitted, scorer, users, items, None, level)
    return {
        "user": audience.ids.take(people),
        "rank": ranks,
        "item": Picks(fitted.ids[ITEMS], items),
        "prediction": predicted["prediction"],
        "score": scores,
        **predicted,
        **fitted.label_column(ITEMS, items),
    }


def _scan(form: FactorScorer, audience: Audience, request: Request) -> tuple[Array, Array]:
    (_, _, users, history), (n, relevance, eligible) = audience, request
    if relevance is None:
        return top_items(form.sides[ITEMS].shelf, form.formula, users, history, eligible, n)
    liking = Liking(form.formula, form.noise_model or relevance.noise_model, users, relevance.high)
    people = np.arange(len(users), dtype=np.int32)
    picks = relevance.picks(history)
    return top_items(relevance.shelf, picks, people, history, eligible, n, liking)


def _vote_by_rating(audience: Audience, request: Request) -> tuple[Array, Array]:
    _, scorer, users, history = audience
    n, n_items = request.n, len(request.eligible)
    assert isinstance(scorer, KNNScorer)
    best, best_scores = np.empty((len(users), n), np.int32), np.empty((len(users), n))
    for block in _blocks(np.arange(len(users)), n_items):
        rated, is_open = history.take(block), np.tile(request.eligible, (len(block), 1))
        is_open[rated.owners(), rated.indices] = False
        people, items = np.divmod(
            np.flatnonzero(scorer.contenders(users[block], is_open, n)), n_items
        )
        counts = np.bincount(people, minlength=len(block))
        filled = np.arange(counts.max()) < counts[:, None]
        candidates, scores = np.full(filled.shape, UNKNOWN, np.int32), np.empty(filled.shape)
        candidates[filled] = items
        scores[filled] = scorer.score(users[block][people], candidates[filled])[0]
        best[block], best_scores[block] = best_of(candidates, scores, n)
    return best, best_scores


def _vote_by_relevance(
    audience: Audience, request: Request, relevance: Relevance
) -> tuple[Array, Array]:
    """The chance of a pick times the chance of a high rating.

    The second is at most 1, so only the likeliest picks need a vote: a list is final once
    its last score is above the chance of every pick that was left out.
    """
    _, scorer, users, history = audience
    n, n_items, formula = request.n, len(request.eligible), relevance.picks(history)

    def search(people: Array, rated: CSR, depth: int) -> tuple[Array, Array]:
        picks, chances = top_items(relevance.shelf, formula, people, rated, request.eligible, depth)
        chances = np.maximum(chances, FAINTEST_PICK)
        pairs = users[people].repeat(depth), picks.ravel()
        liked = chances_above(
            *pairs, scorer.score(*pairs)[0], relevance.noise_model, relevance.high
        )
        best, scores = best_of(picks, chances * liked.reshape(picks.shape), n)
        (unfinished,) = ((chances[:, -1] > scores[:, -1]) & (picks[:, -1] != UNKNOWN)).nonzero()
        if depth < n_items:
            deeper = min(4 * depth, n_items)
            for block in _blocks(unfinished, deeper):
                part = rated if len(block) == len(people) else rated.take(block)
                best[block], scores[block] = search(people[block], part, deeper)
        return best, scores

    return search(np.arange(len(users), dtype=np.int32), history, min(3 * n + 10, n_items))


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
