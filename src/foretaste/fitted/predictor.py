"""A scorer as a predictor of ratings: its scores through its likelihood, and onto the scale."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from foretaste.data.ids import Ids
from foretaste.data.interactions import Interactions, sampling_step
from foretaste.data.merging import with_more_events, with_newer_ratings
from foretaste.data.training import ITEMS, USERS, TrainingData
from foretaste.errors import ForetasteError
from foretaste.fitted.likelihood import Likelihood, Normal
from foretaste.fitted.scorer import Scorer
from foretaste.kernels.answers import clip
from foretaste.kernels.csr import indptr_from
from foretaste.kernels.jit import Array
from foretaste.kernels.top import Weighting

SAMPLED_RESIDUALS = 50_000
# Training residuals understate the errors of a model that fits them closely. Real errors are seldom
# below this share of the ratings' deviation. On cuts of four training sets it gave better lists
# than a quarter did, and it keeps chances from being so small that no item can be ruled out.
LEAST_ERROR = 0.75


class ScorerLearner(Protocol):
    """An unfitted rating model."""

    @property
    def uses_attributes(self) -> bool: ...

    def learn(self, data: TrainingData) -> Scorer: ...


class HighRating(NamedTuple):
    threshold: float  # the mean of the training ratings
    deviation: float  # of the training residuals, for a scorer without a likelihood

    @classmethod
    def of(cls, ratings: Interactions, scorer: Scorer, every: int) -> HighRating:
        """From a sample of the ratings of every so-manyth user."""
        assert ratings.ratings is not None
        indptr = indptr_from(ratings.counts[::every])
        places = np.arange(0, indptr[-1], max(indptr[-1] // SAMPLED_RESIDUALS, 1))
        rows = np.searchsorted(indptr, places, side="right") - 1
        sample = ratings.indptr[every * rows] + places - indptr[rows]
        values = ratings.ratings[sample].astype(np.float64)
        deviation = float(values.std()) or 1.0
        if scorer.likelihood is None:
            pairs = (every * rows).astype(np.int32), ratings.indices[sample].view(np.int32)
            residuals = values - (scorer.factorization or scorer).score(*pairs)
            deviation = max(float(residuals.std()), LEAST_ERROR * deviation)
        return cls(float(values.mean()), deviation)


@dataclass(frozen=True, eq=False)
class Predictor:
    model: ScorerLearner  # for a scorer that leaves `fold_in` or `revised` to a refit
    scorer: Scorer
    data: TrainingData
    known_high: HighRating | None = None

    @cached_property
    def scale(self) -> tuple[float, float]:
        assert self.data.scale is not None
        return float(self.data.scale[0]), float(self.data.scale[1])

    @cached_property
    def high(self) -> HighRating:
        if self.known_high is None and not len(self.data.ratings):
            low, high = self.scale
            return HighRating((low + high) / 2, (high - low) / 4 or 1.0)
        return self.known_high or HighRating.of(
            self.data.ratings, self.scorer, sampling_step(len(self.data.ratings))
        )

    @cached_property
    def stand_in(self) -> Likelihood:
        """The likelihood that ranking assumes of a scorer that has none."""
        return Normal.with_deviation(self.high.deviation)

    def predict(self, users: Array, items: Array, times: Array | None = None) -> Array:
        """The expected ratings of int32 pairs of rows."""
        return self.predict_with(self.scorer, users, items, times)

    def predict_with(
        self, scorer: Scorer, users: Array, items: Array, times: Array | None = None
    ) -> Array:
        scores = scorer.score_at(users, items, times)[0]
        return self.clipped(expected(scorer, users, items, scores))

    def clipped(self, values: Array) -> Array:
        out = np.empty(len(values))
        if not clip(values, *self.scale, out):
            raise ForetasteError(
                "The model gave a prediction that is not a finite number. Refit it."
            )
        return out

    def raters(self, users: Array) -> Raters:
        return Raters(self, self.scorer, users)

    def fold_in(self, history: Interactions) -> Raters:
        """New people, one for each row."""
        rows = np.arange(history.n_users, dtype=np.int32)
        if (scorer := self.scorer.fold_in(history)) is not None:
            return Raters(self, scorer, rows)
        return Raters(self, self.refit(self._with_users(history)), rows + self.data.shape[USERS])

    def refit(self, data: TrainingData) -> Scorer:
        if not data.is_held:
            raise ForetasteError(
                "This needs the training ratings, and the model was saved without them."
            )
        return self.model.learn(replace(data, facts={}))

    def _with_users(self, history: Interactions) -> TrainingData:
        """The training data with these people as its last rows, under numbers for ids."""
        n_users, n_items = self.data.shape
        rows, items = np.arange(n_users + history.n_users), np.arange(n_items)
        data = self.data.renumbered((Ids(rows), self.data.ids[ITEMS]), (rows[:n_users], items))
        new = history.renumbered(rows[n_users:], items, data.shape)
        unrated = new if new.ratings is None else new.where(np.isnan(new.ratings))
        return replace(
            data,
            ratings=with_newer_ratings(data.ratings, new.rated()),
            events=with_more_events(data.events, replace(unrated, ratings=None)),
            attributes=(None, data.attributes[ITEMS]),
        )


class Raters(NamedTuple):
    """Some people as a scorer sees them. These are the `Preferences` that a ranker is given."""

    predictor: Predictor
    scorer: Scorer
    rows: Array  # each person's int32 row in the scorer

    def predict(self, people: Array, items: Array) -> Array:
        return self.predictor.predict_with(self.scorer, self.rows[people], items)

    def chance_high(self, people: Array, items: Array) -> Array:
        return self.chance_high_of_rows(self.rows[people], items)

    def chance_high_of_rows(self, users: Array, items: Array) -> Array:
        predictor, scorer, _ = self
        scores = scorer.score_at(users, items, None)[0]
        likelihood = scorer.likelihood or predictor.stand_in
        return likelihood.chance_high(users, items, scores, predictor.high.threshold)

    def weighting(self) -> Weighting | None:
        """`chance_high` as a top-n scan takes it, if it can."""
        predictor, scorer, users = self
        if (formula := scorer.plain_formula) is None:
            return None
        likelihood = scorer.likelihood or predictor.stand_in
        return likelihood.weighting(formula, users, predictor.high.threshold)

    def take(self, people: Array) -> Raters:
        return Raters(self.predictor, self.scorer, self.rows[people])

    def fold_in(self, history: Interactions) -> Raters:
        # A ranker's weights count repeats and events, which are no observations of a rating.
        return self.predictor.fold_in(replace(history, weights=None))


def expected(scorer: Scorer, users: Array, items: Array, scores: Array) -> Array:
    """The unclipped predictions for these scores."""
    likelihood = scorer.likelihood
    return scores if likelihood is None else likelihood.mean(users, items, scores)
