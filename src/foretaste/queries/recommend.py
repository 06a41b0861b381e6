"""Each user's best new items, exactly, a block of users at a time."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from foretaste.checks import check_choice, check_whole
from foretaste.data.ids import UNKNOWN
from foretaste.data.training import ITEMS, USERS
from foretaste.errors import ForetasteError
from foretaste.fitted.predictor import Raters
from foretaste.fitted.ranking import FittedRanker, People
from foretaste.fitted.results import Columns, Picks
from foretaste.fitted.state import Audience, Fitted
from foretaste.fitted.top import Lists, top_by_rescoring
from foretaste.kernels.answers import flatten, scale_down
from foretaste.kernels.csr import CSR
from foretaste.kernels.jit import Array
from foretaste.progress import track
from foretaste.queries.predict import DEFAULT_LEVEL, id_column, is_one, prediction_columns

PAIRS_AT_ONCE = 2_000_000
_SLICED = list, np.ndarray, pl.Series, type(None)


class ListRequest(NamedTuple):
    n: int
    by: str
    eligible: Array  # a mask over the items

    @classmethod
    def of(
        cls, fitted: Fitted, n: int, by: str, allow: Any, deny: Any, min_ratings: int
    ) -> "ListRequest":
        check_whole("n", n, 1)
        check_choice("by", by, ("relevance", "rating"))
        check_whole("min_ratings", min_ratings, 0)
        eligible = fitted.had_items if min_ratings == 1 else fitted.counts[ITEMS] >= min_ratings
        if allow is not None:
            eligible = eligible & _listed(fitted, "allow", allow)
        if deny is not None:
            eligible = eligible & ~_listed(fitted, "deny", deny)
        return cls(min(int(n), len(eligible)), by, eligible)

    @property
    def users_at_once(self) -> int:
        return max(min(PAIRS_AT_ONCE // (8 * self.n), 2_000_000_000 // len(self.eligible)), 1)


def recommendation_blocks(fitted: Fitted, users: Any, request: ListRequest) -> Iterator[Columns]:
    """Tables for consecutive blocks of the users, or of all users for `None`."""
    if is_one(users) and users is not None:
        users = [users]
    elif not isinstance(users, _SLICED):
        users = list(users)
    n, size = len(fitted.ids[USERS] if users is None else users), request.users_at_once
    for first in track(range(0, max(n, 1), size), "Recommending"):
        if users is None:
            rows = np.arange(first, min(first + size, n), dtype=np.int32)
            history = fitted.histories(rows, "Recommending")
            audience = fitted.audience(Picks(fitted.ids[USERS], rows), rows, history)
        else:
            audience = audience_of(fitted, users[first : first + size], "Recommending")
        yield recommendations(fitted, audience, request)


def audience_of(fitted: Fitted, users: Any, purpose: str) -> Audience:
    rows = fitted.ids[USERS].rows(users)
    ids = id_column(fitted, USERS, users, rows)
    return fitted.audience(ids, rows, fitted.histories(rows, purpose))


def recommendations(fitted: Fitted, audience: Audience, request: ListRequest) -> Columns:
    raters, lists = audience.raters, best_items(fitted, audience, audience.history.csr(), request)
    people, ranks, users, items, scores = flatten(raters.rows if raters else audience.rows, *lists)
    table: Columns = {
        "user": audience.ids.take(people),
        "rank": ranks,
        "item": Picks(fitted.ids[ITEMS], items),
    }
    if raters is None:
        table["score"] = scores
    else:
        predicted = prediction_columns(fitted, raters.scorer, users, items, None, DEFAULT_LEVEL)
        table |= {"prediction": predicted["prediction"], "score": scores, **predicted}
    return table | fitted.label_column(ITEMS, items)


def best_items(fitted: Fitted, audience: Audience, excluded: CSR, request: ListRequest) -> Lists:
    """A model with no ranker orders by rating."""
    raters, ranking = audience.raters, fitted.ranking if request.by == "relevance" else None
    if ranking is None:
        return _by_rating(raters or fitted.predictor.raters(audience.rows), excluded, request)
    if raters is None or ranking.uses_preferences:
        return ranking.top(audience.people, request.eligible, excluded, request.n)
    return _by_ranker_and_rating(ranking, audience.people, raters, excluded, request)


def _by_rating(raters: Raters, excluded: CSR, request: ListRequest) -> Lists:
    (_, scorer, users), n, eligible = raters, request.n, request.eligible
    if (likelihood := scorer.likelihood) is None or likelihood.is_identity:
        return scorer.top(users, eligible, excluded, n)

    def shortlist(some: Array | None, depth: int) -> tuple[Array, Array, Array]:
        rows, barred = (users, excluded) if some is None else (users[some], excluded.take(some))
        items, scores = scorer.top(rows, eligible, barred, depth)
        scores[items == UNKNOWN] = 0
        means = likelihood.mean(rows.repeat(depth), items.ravel(), scores.ravel())
        ceilings = likelihood.mean_ceiling(rows, scores[:, -1].copy())
        return items, means.reshape(items.shape), ceilings

    return top_by_rescoring(shortlist, len(eligible), n, _first_depth(n))


def _by_ranker_and_rating(
    ranking: FittedRanker, people: People, raters: Raters, excluded: CSR, request: ListRequest
) -> Lists:
    """The ranker's score, scaled down by the chance of a high rating. So it bounds the result."""
    weighting = raters.weighting()
    if lists := weighting and ranking.top_weighted(
        people, request.eligible, excluded, request.n, weighting
    ):
        return lists

    def shortlist(some: Array | None, depth: int) -> tuple[Array, Array, Array]:
        if some is None:
            asked, rows, barred = people, raters.rows, excluded
        else:
            asked, rows, barred = people.take(some), raters.rows[some], excluded.take(some)
        items, scores = ranking.top(asked, request.eligible, barred, depth)
        chances = raters.chance_high_of_rows(rows.repeat(depth), items.ravel())
        scale_down(scores.ravel(), chances)
        return items, chances.reshape(items.shape), scores[:, -1]

    return top_by_rescoring(shortlist, len(request.eligible), request.n, _first_depth(request.n))


def _first_depth(n: int) -> int:
    """This decides only the speed."""
    return 3 * n + 10


def _listed(fitted: Fitted, name: str, items: Any) -> Array:
    if isinstance(items, pl.DataFrame):
        raise ForetasteError(f"{name} takes item ids, not a table. Pass the table's column of ids.")
    rows = fitted.ids[ITEMS].rows([items] if is_one(items) else items)
    listed = np.zeros(len(fitted.ids[ITEMS]), np.bool_)
    listed[rows[rows != UNKNOWN]] = True
    return listed
