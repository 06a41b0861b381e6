"""Someone the model has not seen, known only by a few ratings or items."""

import warnings
from collections.abc import Mapping
from math import inf, nan
from typing import Any

import numpy as np
import polars as pl

from foretaste.checks import is_number, refuse
from foretaste.data.ids import UNKNOWN, Vocabulary
from foretaste.data.interactions import Interactions
from foretaste.data.training import ITEMS
from foretaste.errors import ForetasteError, ForetasteWarning, counted
from foretaste.fitted.results import Columns, Picks, to_frame
from foretaste.fitted.scorer import Scorer
from foretaste.fitted.state import Audience, Fitted
from foretaste.kernels.jit import Array, f32
from foretaste.queries.explain import explanation
from foretaste.queries.ordering import Ordering
from foretaste.queries.predict import (
    DEFAULT_LEVEL,
    chances_at_least,
    distribution_columns,
    id_column,
    is_one,
    pair_columns,
    warn_of_unknown,
)
from foretaste.queries.rank import ranked
from foretaste.queries.recommend import ListRequest, recommendations
from foretaste.queries.similar import open_to, similar_items

_NAME = Picks(Vocabulary(np.array(["new"], object)), np.zeros(1, np.int32))
_NOBODY = np.array([UNKNOWN], np.int32)


class Newcomer:
    """What `model.for_user(ratings)` returns. In its tables the user is called `new`."""

    def __init__(self, fitted: Fitted, ratings: Any) -> None:
        history, model = _history(fitted, ratings), fitted.rating_model
        raters = None
        if model is not None:
            raters = model.fold_in(history) if len(history) else model.raters(_NOBODY)
        self._fitted, self.audience = fitted, Audience(_NAME, _NOBODY, history, raters)

    def __repr__(self) -> str:
        history = self.audience.history
        n_rated = len(history.rated())
        return (
            f"<Newcomer: {counted(n_rated, 'rating')}, {counted(len(history) - n_rated, 'event')}>"
        )

    def predict(self, item: Any) -> Any:
        """The predicted rating of one item, or an array for several."""
        scorer, users, items = self._pairs(item)
        warn_of_unknown(users, items)
        predictions = self._fitted.predictor.predict_with(scorer, users, items)
        return float(predictions[0]) if is_one(item) else predictions

    def predict_frame(self, items: Any, *, level: float = DEFAULT_LEVEL) -> pl.DataFrame:
        """As the model's `predict_frame`, for the given items."""
        scorer, users, rows = self._pairs(items := _as_list(items))
        columns = pair_columns(self._fitted, scorer, users, items, None, level)
        return to_frame(self._pair_ids(items, rows, np.arange(len(rows))) | columns)

    def probability(self, item: Any, *, at_least: float) -> Any:
        """As the model's `probability`."""
        scorer, users, items = self._pairs(item)
        chances = chances_at_least(self._fitted, scorer, users, items, None, at_least)
        warn_of_unknown(users, items)
        return float(chances[0]) if is_one(item) else chances

    def distribution(self, items: Any) -> pl.DataFrame:
        """As the model's `distribution`, for the given items."""
        scorer, users, rows = self._pairs(items := _as_list(items))
        pairs, columns = distribution_columns(self._fitted, scorer, users, items, None)
        warn_of_unknown(users, rows)
        return to_frame(self._pair_ids(items, rows, pairs) | columns)

    def recommend(
        self,
        n: int = 10,
        *,
        by: str = "relevance",
        allow: Any = None,
        deny: Any = None,
        min_ratings: int = 1,
        where: Any = None,
        novelty: float = 0,
        diversity: float = 0,
        seen: bool = False,
        reasons: int = 0,
    ) -> pl.DataFrame:
        """As the model's `recommend`."""
        request = ListRequest.of(
            self._fitted, n, by, allow, deny, min_ratings, where, novelty, diversity, seen, reasons
        )
        return to_frame(recommendations(self._fitted, self.audience, request))

    def rank(self, items: Any, *, by: str = "relevance", novelty: float = 0) -> pl.DataFrame:
        """As the model's `rank`, for the given items."""
        items, ordering = _as_list(items), Ordering.of(self._fitted, by, novelty)
        persons = np.zeros(len(items), np.int32)
        return to_frame(ranked(self._fitted, self.audience, persons, items, ordering))

    def similar_items(
        self, item: Any, n: int = 10, *, allow: Any = None, deny: Any = None, where: Any = None
    ) -> pl.DataFrame:
        """As the model's `similar_items`, without what this person has had."""
        eligible = open_to(self._fitted, self.audience, allow, deny, where)
        return to_frame(similar_items(self._fitted, item, n, eligible))

    def explain(self, item: Any) -> pl.DataFrame:
        """As the model's `explain`."""
        return explanation(self._fitted, self.audience, item)

    def _pairs(self, items: Any) -> tuple[Scorer, Array, Array]:
        raters = self.audience.raters or self._fitted.predictor.raters(_NOBODY)
        rows = self._fitted.ids[ITEMS].rows([items] if is_one(items) else items)
        return raters.scorer, raters.rows.repeat(len(rows)), rows

    def _pair_ids(self, items: list[Any], rows: Array, pairs: Array) -> Columns:
        ids = id_column(self._fitted, ITEMS, items, rows)
        return {"user": _NAME.take(np.zeros_like(pairs)), "item": ids.take(pairs)}


def _as_list(items: Any) -> list[Any]:
    return [items] if is_one(items) else list(items)


def _history(fitted: Fitted, given: Any) -> Interactions:
    """From `{item: rating}`, where `None` is an event, or from a list of items. Latest is last."""
    is_mapping = hasattr(given, "items")
    if not is_mapping and (is_one(given) or hasattr(given, "columns")):
        refuse("ratings", "a mapping {item: rating} or a list of items", type(given).__name__)
    if is_mapping and not isinstance(given, Mapping) and not is_number(next(iter(given), 0)):
        given, is_mapping = list(given), False  # a pandas column of items
    (low, high), ids = fitted.data.scale or (-inf, inf), fitted.ids[ITEMS]
    known: dict[int, tuple[float, int, int]] = {}  # the rating, the count and the latest place
    unknown = []
    for place, (item, rating) in enumerate(given.items() if is_mapping else _unrated(given)):
        is_rating = (type(rating) is float or is_number(rating)) and low <= rating <= high
        if not is_rating and rating is not None:
            refuse(f"The rating of {item!r}", f"a number from {low:g} to {high:g}", rating)
        if (row := ids.row(item)) == UNKNOWN:
            unknown.append(item)
        elif row not in known:
            known[row] = nan if rating is None else rating, 1, place
        elif is_mapping:
            raise ForetasteError(f"Item {item!r} is rated twice, under two spellings of its id.")
        else:
            known[row] = nan, known[row][1] + 1, place
    if unknown and not known:
        fitted.known_row(ITEMS, unknown[0])
    if unknown:
        warnings.warn(
            f"{len(unknown):,} of the {'rated' if is_mapping else 'given'} items, such as "
            f"{unknown[0]!r}, are unknown and were left out.",
            ForetasteWarning,
            stacklevel=4,
        )
    rows = sorted(known)
    ratings, counts, order = np.array([known[row] for row in rows], float).reshape(-1, 3).T.copy()
    return Interactions(
        np.array([0, len(rows)]),
        np.array(rows, np.uint32),
        len(ids),
        ratings=ratings if is_mapping else None,
        weights=None if is_mapping or not (counts > 1).any() else counts.astype(f32),
        order=order,
    )


def _unrated(items: Any) -> list[tuple[Any, Any]]:
    if not all(map(is_one, items := list(items))):
        refuse("ratings", "a mapping {item: rating} or a list of items", "a list of pairs")
    return [(item, None) for item in items]
