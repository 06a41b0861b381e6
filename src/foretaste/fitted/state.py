"""Everything that a fit leaves behind. Ids end here; the scorer below knows only row numbers."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from foretaste.data.ids import UNKNOWN, Ids
from foretaste.data.ratings import Ratings
from foretaste.errors import ForetasteError
from foretaste.fitted.labels import Labels
from foretaste.fitted.results import Picks, Table
from foretaste.fitted.scorer import ITEMS, USERS, Scorer
from foretaste.kernels.csr import CSR
from foretaste.kernels.jit import Array
from foretaste.models.knn.scorer import KNNScorer, Rules
from foretaste.rankers.pure_svd import Relevance

SIDE_NAMES = "user", "item"


class Audience(NamedTuple):
    """The people whom a question is about: users of the model, or one newcomer."""

    ids: Picks
    scorer: Scorer
    rows: Array  # in the scorer, int32
    history: CSR  # one row each


@dataclass(eq=False)
class Fitted:
    ids: tuple[Ids, Ids]
    scale: tuple[float, float]
    scorer: Scorer
    counts: tuple[Array, Array]  # ratings of each user and of each item
    ratings: CSR | None  # by user; None if the model was saved without them
    learned: dict[str, Any] = field(default_factory=dict)  # JSON values about the fit
    labels: tuple[Labels | None, Labels | None] = (None, None)
    built_relevance: Relevance | None = None

    @classmethod
    def of(
        cls,
        ratings: Ratings,
        scorer: Scorer,
        learned: dict[str, Any] | None = None,
        item_counts: Array | None = None,
    ) -> "Fitted":
        counts = ratings.by_user.counts, ratings.item_counts if item_counts is None else item_counts
        ids = ratings.users, ratings.items
        return cls(ids, ratings.scale, scorer, counts, ratings.by_user, learned or {})

    @property
    def relevance(self) -> Relevance | None:
        """Built on first use. A model that never had ratings has none."""
        if self.built_relevance is None and self.ratings is not None and len(self.ratings.data):
            self.built_relevance = Relevance.learn(
                self.ratings, self.counts[ITEMS], self.scorer.form
            )
        return self.built_relevance

    def held_ratings(self, purpose: str) -> CSR:
        if self.ratings is None:
            raise ForetasteError(
                f"{purpose} needs the training ratings, and this model was saved without them. "
                "Use a file that holds them, which is the default."
            )
        return self.ratings

    def histories(self, rows: Array, purpose: str) -> CSR:
        """The users' ratings, a row for each. An unknown user has none."""
        if len(rows) == 1 and rows[0] != UNKNOWN:
            starts, partners, values = self.held_ratings(purpose)
            first, last = starts[rows[0]], starts[rows[0] + 1]
            return CSR(np.array([0, last - first]), partners[first:last], values[first:last])
        known = rows != UNKNOWN
        history = CSR(np.zeros(1, np.int64), np.empty(0, np.uint32), np.empty(0, np.float32))
        if known.any():
            history = self.held_ratings(purpose).take(rows[known])
        starts = history.indptr[np.concatenate([[0], np.cumsum(known)])]
        return history._replace(indptr=starts)

    def known_row(self, side: int, id: Any) -> int:
        row = self.ids[side].row(id)
        if row == UNKNOWN:
            example = self.ids[side].values[:1].tolist()[0]
            raise ForetasteError(
                f"The model knows no {SIDE_NAMES[side]} {id!r}. Its ids look like {example!r}."
            )
        return row

    def label_column(self, side: int, rows: Array) -> Table:
        """The labels of known rows as a column, or no column if the side has none."""
        labels = self._labels_by_row[side]
        return {} if labels is None else {"label": labels.take(rows)}

    def pearson(self, side: int) -> KNNScorer:
        """Plain Pearson similarity, for models that have none of their own."""
        if side not in self._pearson:
            ratings = self.held_ratings(f"Finding similar {SIDE_NAMES[side]}s")
            self._pearson[side] = KNNScorer.of(Rules(side), self.scorer.form, ratings)
        return self._pearson[side]

    @cached_property
    def rated_items(self) -> Array:
        """A mask of the items that have ratings, or of all if the model never had any."""
        return (self.counts[ITEMS] > 0) | (not self.counts[USERS].any())

    @cached_property
    def _labels_by_row(self) -> list[Picks | None]:
        pairs = zip(self.labels, self.ids, strict=True)
        return [labels.picks(ids.values) if labels else None for labels, ids in pairs]

    @cached_property
    def _pearson(self) -> dict[int, KNNScorer]:
        return {}
