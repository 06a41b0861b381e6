"""Everything that a fit leaves behind. Ids end here; scorers and rankers know only row numbers."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from foretaste.data.ids import UNKNOWN, Ids
from foretaste.data.interactions import Interactions
from foretaste.data.training import ITEMS, SIDE_NAMES, USERS, BySide, Counts, TrainingData
from foretaste.errors import ForetasteError
from foretaste.fitted.labels import Labels
from foretaste.fitted.predictor import Predictor, Raters
from foretaste.fitted.ranking import FittedRanker, People, RankerData, RankerLearner
from foretaste.fitted.results import Columns, Picks
from foretaste.fitted.scorer import Scorer
from foretaste.kernels.jit import Array


class Audience(NamedTuple):
    """The people whom a question is about: users of the model, or one newcomer."""

    ids: Picks
    rows: Array  # int32 user rows, or −1 for someone who is not among the model's users
    history: Interactions  # a row for each
    raters: Raters | None  # None for a ranker that stands alone

    @property
    def people(self) -> People:
        return People(self.history, self.rows, self.raters)


@dataclass(eq=False)
class Fitted:
    """A rating model has a predictor and usually a ranker. A ranker that stands alone has none."""

    data: TrainingData
    rating_model: Predictor | None
    ranker: RankerLearner | None
    learned_ranking: FittedRanker | None = None
    learned: dict[str, Any] = field(default_factory=dict)  # JSON values about the fit
    unranked: int = 0  # ratings and events that have come since the ranker was learned
    ties_by_id: bool = False  # as in a file of format 1, which keeps the lists that it had
    carried: Any = None  # for the ranker, while it waits to be learned again after an update
    cache: dict[Any, Any] = field(default_factory=dict, init=False)  # for queries' own indexes

    @cached_property
    def ids(self) -> tuple[Ids, Ids]:
        return self.data.ids

    @cached_property
    def counts(self) -> BySide:
        """For each user and each item, with how many of the others it has a rating or an event."""
        return self.data.counts.interactions

    @cached_property
    def predictor(self) -> Predictor:
        if self.rating_model is None:
            raise ForetasteError(
                "A ranker orders items, and predicts no ratings. "
                "Use recommend, or fit a rating model such as BayesianFactors."
            )
        return self.rating_model

    @cached_property
    def scorer(self) -> Scorer:
        return self.predictor.scorer

    @cached_property
    def scale(self) -> tuple[float, float]:
        return self.predictor.scale

    @cached_property
    def predict_one(self) -> Callable[[int, int], float]:
        """The unclipped prediction for one pair of rows, in as few calls as can be."""
        score_one, likelihood = self.scorer.score_one, self.scorer.likelihood
        if likelihood is None or likelihood.is_identity:
            return score_one
        return partial(_mean_one, score_one, likelihood.mean_one)

    @property
    def ranking(self) -> FittedRanker | None:
        """The ranker learns on first use, so that a fit that only predicts never pays for it."""
        if self.learned_ranking is None and self.ranker and len(self.data.interactions):
            self.learned_ranking = self.ranker.learn(self.ranker_data())
        return self.learned_ranking

    def ranker_data(self) -> RankerData:
        data, users = self.data, np.arange(self.data.shape[USERS], dtype=np.int32)
        return RankerData(
            data.interactions,
            self.counts[ITEMS],
            data.table(ITEMS),
            data.table(USERS),
            self._raters(users),
            data.attributes[ITEMS],
            self.carried,
        )

    def held(self, purpose: str) -> TrainingData:
        if not self.data.is_held:
            what = "events" if self.rating_model is None else "ratings"
            raise ForetasteError(
                f"{purpose} needs the training {what}, and this model was saved without them. "
                "Use a file that holds them, which is the default."
            )
        return self.data

    def without_entries(self, counts: Counts | None = None) -> Fitted:
        """Without the ratings and events. It has a ranking only if one has been learned."""
        data, model = self.data.without_entries(counts), self.rating_model
        return replace(
            self, data=data, rating_model=model and replace(model, data=data, known_high=model.high)
        )

    def audience(self, ids: Picks, rows: Array, history: Interactions) -> Audience:
        return Audience(ids, rows, history, self._raters(rows))

    def _raters(self, rows: Array) -> Raters | None:
        return None if self.rating_model is None else self.rating_model.raters(rows)

    def histories(self, rows: Array, purpose: str) -> Interactions:
        """The users' ratings and events, a row for each. An unknown user has none."""
        if not self.data.is_held and (rows != UNKNOWN).any():
            self.held(purpose)
        return self.data.interactions.take(rows)

    def known_row(self, side: int, id: Any) -> int:
        row = self.ids[side].row(id)
        if row == UNKNOWN:
            example = self.ids[side].values[:1].tolist()[0]
            raise ForetasteError(
                f"The model knows no {SIDE_NAMES[side]} {id!r}. Its ids look like {example!r}."
                + self.title_hint(side, id)
            )
        return row

    def title_hint(self, side: int, text: Any) -> str:
        """A sentence for someone who gave a label in place of an id, or else nothing."""
        if (labels := self.labels[side]) is None or not isinstance(text, str):
            return ""
        ids = labels.ids.values[labels.text == text].tolist()
        return f" That is a label, and its id is {ids[0]!r}." if ids and ids[0] != text else ""

    @cached_property
    def evidence(self) -> Array:
        """Of two items with one predicted rating, that with more of this comes first."""
        return self.data.counts.ratings[ITEMS] * (not self.ties_by_id)

    @cached_property
    def tie_order(self) -> Array:
        return np.argsort(-self.evidence, kind="stable").astype(np.int32)

    @cached_property
    def labels(self) -> tuple[Labels | None, Labels | None]:
        return Labels.of(self.data.attributes[USERS]), Labels.of(self.data.attributes[ITEMS])

    def label_column(self, side: int, rows: Array) -> Columns:
        """The labels of known rows as a column, or no column if the side has none."""
        labels = self._labels_by_row[side]
        return {} if labels is None else {"label": labels.take(rows)}

    @cached_property
    def had_items(self) -> Array:
        """A mask of the items that someone has had, or of all if the model was given no data."""
        return (self.counts[ITEMS] > 0) | (not self.counts[USERS].any())

    @cached_property
    def unrated(self) -> BySide | None:
        """Masks of the rows for which the scorer has only its fallback, if there are any."""
        users, items = self.data.counts.ratings
        if self.predictor.model.uses_attributes or not users.any() or (users.all() and items.all()):
            return None
        return np.append(users == 0, True), np.append(items == 0, True)

    @cached_property
    def _labels_by_row(self) -> list[Picks | None]:
        pairs = zip(self.labels, self.ids, strict=True)
        return [labels.picks(ids.values) if labels else None for labels, ids in pairs]


def _mean_one(
    score: Callable[..., float], mean: Callable[..., float], user: int, item: int
) -> float:
    return mean(user, item, score(user, item))
