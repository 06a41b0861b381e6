"""Someone the model has not seen, known only by a few ratings."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from foretaste.checks import check_share, is_number, refuse
from foretaste.data.ids import UNKNOWN, Vocabulary
from foretaste.errors import ForetasteError, ForetasteWarning
from foretaste.fitted.results import Picks, to_frame
from foretaste.fitted.scorer import ITEMS
from foretaste.fitted.state import Audience, Fitted
from foretaste.kernels.csr import CSR
from foretaste.kernels.jit import Array
from foretaste.queries import predict as predicting
from foretaste.queries.explain import explanation
from foretaste.queries.recommend import Request, recommendations

_NAME = Picks(Vocabulary(np.array(["new"], object)), np.zeros(1, np.int32))


class Newcomer:
    """What `model.for_user(ratings)` returns. In its tables the user is called `new`."""

    def __init__(self, fitted: Fitted, ratings: Mapping[Any, float]) -> None:
        history = _history(fitted, ratings)
        self._fitted = fitted
        if len(history.data):
            scorer, row = fitted.scorer.newcomer(history), 0
        else:
            scorer, row = fitted.scorer, UNKNOWN
        self.audience = Audience(_NAME, scorer, np.array([row], np.int32), history)

    def predict(self, item: Any) -> Any:
        """The predicted rating of one item, or an array for several."""
        items = self._fitted.ids[ITEMS].rows([item] if predicting.is_one(item) else item)
        users = self._rows(len(items))
        predicting.warn_of_unknown(users, items)
        scores = predicting.clipped(self.audience.scorer.score(users, items)[0], self._fitted.scale)
        return float(scores[0]) if predicting.is_one(item) else scores

    def predict_frame(self, items: Any, *, level: float = predicting.DEFAULT_LEVEL) -> pl.DataFrame:
        """As the model's `predict_frame`, for the given items."""
        check_share("level", level)
        fitted, items = self._fitted, [items] if predicting.is_one(items) else list(items)
        users, scorer = self._rows(len(items)), self.audience.scorer
        table = {
            "user": _NAME.take(np.zeros_like(users)),
            "item": predicting.id_column(fitted, ITEMS, items, fitted.ids[ITEMS].rows(items)),
            **predicting.pair_columns(fitted, scorer, users, items, None, level),
        }
        return to_frame(table)

    def recommend(
        self,
        n: int = 10,
        *,
        by: str = "relevance",
        allow: Any = None,
        deny: Any = None,
        min_ratings: int = 1,
    ) -> pl.DataFrame:
        """As the model's `recommend`."""
        request = Request.of(self._fitted, n, by, allow, deny, min_ratings)
        return to_frame(recommendations(self._fitted, self.audience, request))

    def explain(self, item: Any) -> pl.DataFrame:
        """As the model's `explain`."""
        return explanation(self._fitted, self.audience, item)

    def _rows(self, n: int) -> Array:
        return np.repeat(self.audience.rows, n)


def _history(fitted: Fitted, ratings: Mapping[Any, float]) -> CSR:
    if not hasattr(ratings, "items"):
        refuse("ratings", "a mapping {item: rating}", type(ratings).__name__)
    (low, high), items = fitted.scale, fitted.ids[ITEMS]
    known: dict[int, float] = {}
    unknown = []
    for item, rating in ratings.items():
        if not ((type(rating) is float or is_number(rating)) and low <= rating <= high):
            refuse(f"The rating of {item!r}", f"a number from {low:g} to {high:g}", rating)
        if (row := items.row(item)) == UNKNOWN:
            unknown.append(item)
        elif row in known:
            raise ForetasteError(f"Item {item!r} is rated twice, under two spellings of its id.")
        else:
            known[row] = rating
    if unknown and not known:
        fitted.known_row(ITEMS, unknown[0])
    if unknown:
        warnings.warn(
            f"{len(unknown):,} of the rated items, such as {unknown[0]!r}, are unknown "
            "and were left out.",
            ForetasteWarning,
            stacklevel=4,
        )
    rows = sorted(known)
    values = np.array([known[row] for row in rows], np.float64)
    return CSR(np.array([0, len(rows)]), np.array(rows, np.uint32), values)
