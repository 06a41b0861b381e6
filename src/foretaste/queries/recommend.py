"""Each user's best items, exactly, a block of users at a time."""

import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from foretaste.checks import check_choice, check_unit, check_whole
from foretaste.data.ids import UNKNOWN
from foretaste.data.training import ITEMS, USERS
from foretaste.errors import ForetasteWarning, Setting
from foretaste.fitted.results import Columns, Picks
from foretaste.fitted.state import Audience, Fitted
from foretaste.fitted.top import PAIRS_AT_ONCE, Lists
from foretaste.kernels.answers import flatten
from foretaste.kernels.csr import CSR
from foretaste.kernels.jit import Array
from foretaste.progress import track
from foretaste.queries.candidates import Candidates
from foretaste.queries.diversity import Diversity
from foretaste.queries.ordering import Ordering, places
from foretaste.queries.predict import DEFAULT_LEVEL, id_column, is_one, prediction_columns
from foretaste.queries.reasons import reasons_for

_SLICED = list, np.ndarray, pl.Series, type(None)


class ListRequest(NamedTuple):
    n: int
    ordering: Ordering
    candidates: Candidates
    diversity: Diversity | None
    seen: bool
    reasons: int

    @classmethod
    def of(
        cls,
        fitted: Fitted,
        n: int = 10,
        by: str = "relevance",
        allow: Any = None,
        deny: Any = None,
        min_ratings: int = 1,
        where: Any = None,
        novelty: float = 0,
        diversity: float = 0,
        seen: bool = False,
        reasons: int = 0,
    ) -> ListRequest:
        check_whole("n", n, 1)
        check_whole("min_ratings", min_ratings, 0)
        check_unit("diversity", diversity)
        check_choice("seen", seen, (True, False))
        check_whole("reasons", reasons, 0)
        ordering = Ordering.of(fitted, by, novelty)
        eligible = fitted.had_items if min_ratings == 1 else fitted.counts[ITEMS] >= min_ratings
        candidates = Candidates.of(fitted, eligible, allow, deny, where)
        if min_ratings == 1 and not (allow is where is None or candidates.eligible.any()):
            _warn_of_new_items(Candidates.of(fitted, ~eligible, allow, deny, where))
        spread = Diversity.of(fitted, diversity) if diversity else None
        return cls(min(int(n), len(eligible)), ordering, candidates, spread, seen, int(reasons))

    @property
    def depth(self) -> int:
        """How many of the best items a list is made from."""
        n_items = len(self.candidates.eligible)
        return self.n if self.diversity is None else min(self.diversity.depth(self.n), n_items)

    @property
    def users_at_once(self) -> int:
        n_items = len(self.candidates.eligible)
        return max(min(PAIRS_AT_ONCE // (8 * self.depth), 2_000_000_000 // n_items), 1)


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
    raters, lists = audience.raters, _lists(fitted, audience, request)
    people, ranks, users, items, scores = flatten(raters.rows if raters else audience.rows, *lists)
    table: Columns = {
        "user": audience.ids.take(people),
        "rank": ranks,
        "item": Picks(fitted.ids[ITEMS], items),
    }
    table |= score_columns(fitted, audience, users, items, scores)
    table |= fitted.label_column(ITEMS, items)
    if request.reasons:
        table["because"] = reasons_for(
            fitted, audience, request.ordering, people, items, request.reasons
        )
    return table


def score_columns(
    fitted: Fitted, audience: Audience, users: Array, items: Array, scores: Array
) -> Columns:
    """`score`, among the prediction's columns if there are any. `users` are the scorer's rows."""
    if (raters := audience.raters) is None:
        return {"score": scores}
    predicted = prediction_columns(fitted, raters.scorer, users, items, None, DEFAULT_LEVEL)
    return {"prediction": predicted["prediction"], "score": scores, **predicted}


def _lists(fitted: Fitted, audience: Audience, request: ListRequest) -> Lists:
    candidates, ordering, depth = request.candidates, request.ordering, request.depth
    excluded = candidates.excluded(audience, request.seen)
    if candidates.allowed is None:
        lists = ordering.top(fitted, audience, candidates.eligible, excluded, depth)
    else:
        lists = _best_among(fitted, audience, ordering, candidates.own(audience, excluded), depth)
    return lists if request.diversity is None else request.diversity.spread(lists, request.n)


def _best_among(fitted: Fitted, audience: Audience, ordering: Ordering, own: CSR, n: int) -> Lists:
    persons, items = own.owners().view(np.int32), own.indices.view(np.int32)
    scores = ordering.score(fitted, audience, persons, items)
    order, place = places(fitted, persons, items, scores)
    order, place, shape = order[place < n], place[place < n], (own.n_rows, n)
    best, best_scores = np.full(shape, UNKNOWN, np.int32), np.full(shape, -np.inf)
    best[persons[order], place], best_scores[persons[order], place] = items[order], scores[order]
    return best, best_scores


def _warn_of_new_items(new: Candidates) -> None:
    if new.eligible.any():
        warning = ForetasteWarning(
            "Only items that nobody has had meet the conditions. To list those, set ",
            Setting("min_ratings", 0),
            ".",
        )
        warnings.warn(warning, stacklevel=4)
