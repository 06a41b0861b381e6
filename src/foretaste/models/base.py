"""What every rating model can do. A model itself supplies its settings and `learn`."""

from dataclasses import replace
from importlib import import_module
from math import isfinite
from typing import Any, ClassVar, Self

import polars as pl

from foretaste.checks import check_share, is_auto, refuse
from foretaste.data.ids import UNKNOWN
from foretaste.data.training import ITEMS, USERS, TrainingData
from foretaste.errors import ForetasteError, Setting
from foretaste.fitted.archive import Archive
from foretaste.fitted.predictor import Predictor
from foretaste.fitted.results import to_frame
from foretaste.fitted.scorer import Scorer
from foretaste.fitted.state import Fitted
from foretaste.kernels.jit import Array
from foretaste.models.catalog import RANKERS, from_spec
from foretaste.models.learned import Learned
from foretaste.queries.explain import explanation
from foretaste.queries.panel import Panel, Uncertainty
from foretaste.queries.predict import (
    DEFAULT_LEVEL,
    chances_at_least,
    distribution_columns,
    is_one,
    pair_columns,
    to_rows,
    warn_of_unknown,
)
from foretaste.queries.recommend import audience_of
from foretaste.rankers.base import Ranker
lazy from foretaste.io.formats.frames import is_dask_frame
lazy from foretaste.io.reading import read_events, read_pairs, read_ratings
lazy from foretaste.rankers.auto import choose

MOST_FACTORS = 1024
_PLAIN = int, str


class Model(Learned):
    """Predicts ratings, and recommends with the help of a ranker.

    To write one, subclass this and give it `learn`. Settings are the fields of a dataclass.
    """

    uses_weights: ClassVar[bool] = False

    def learn(self, data: TrainingData) -> Scorer:
        """Fit on row numbers."""
        raise NotImplementedError(f"{type(self).__name__} needs a method learn.")

    def restore(self, archive: Archive, data: TrainingData) -> Scorer:
        """Read what the scorer's `store` wrote, checking whatever a kernel relies on."""
        return Scorer.from_attributes(archive)

    def fit(
        self,
        ratings: Any,
        *,
        items: Any = None,
        users: Any = None,
        events: Any = None,
        ranker: Ranker | str | None = "auto",
    ) -> Self:
        """Learn from `Ratings` or any source of them, and from tables about items and users.

        Args:
            events: What users had without rating it. It stays out of their lists.
            ranker: What orders the lists: a ranker, its spec, "auto", or `None` for the predicted
                rating alone. It learns when it is first needed.
        """
        self._check()
        chosen = checked_ranker(ranker)
        if is_dask_frame(ratings):
            others = {"items": items, "users": users, "events": events, "ranker": chosen}
            self._fitted = _on_cluster("fitting").fit(self, ratings, **others).fitted
            return self
        ratings, events = read_ratings(ratings), None if events is None else read_events(events)
        if not len(ratings):
            raise ForetasteError("There are no ratings to learn from.")
        data = self._training_data(ratings, events, users, items)
        del ratings, events  # so that what the data does not share with them is freed
        if not isinstance(scorer := self.learn(data), Scorer):
            refuse(f"What {type(self).__name__}.learn returns", "a Scorer", type(scorer).__name__)
        self._fitted = self.fitted_from(data, scorer, chosen)
        return self

    def fitted_from(
        self, data: TrainingData, scorer: Scorer, ranker: Ranker | str | None
    ) -> Fitted:
        """`ranker` has passed `checked_ranker`."""
        if isinstance(ranker, str):
            ranker = choose(data.shape, len(data.ratings) + len(data.events))
        return Fitted(data, Predictor(self.with_settings(), scorer, data), ranker, None, data.facts)

    def predict(self, user: Any, item: Any, *, time: Any = None) -> Any:
        """A float for one pair, or an array for sequences of ids. Warns of unknown ids."""
        fitted = self._fitted or self.fitted
        if type(user) in _PLAIN and type(item) in _PLAIN and time is None:
            # One known pair is the commonest call in a service, so it builds no arrays.
            user_row, item_row = fitted.ids[USERS].row(user), fitted.ids[ITEMS].row(item)
            if user_row != UNKNOWN != item_row:
                mean, (low, high) = fitted.predict_one(user_row, item_row), fitted.scale
                if isfinite(mean):
                    return low if mean < low else high if mean > high else mean
        users, items, times = to_rows(fitted, user, item, time)
        warn_of_unknown(users, items)
        predictions = fitted.predictor.predict(users, items, times)
        return float(predictions[0]) if all(map(is_one, (user, item, time))) else predictions

    def predict_frame(self, pairs: Any, *, level: float = DEFAULT_LEVEL) -> pl.DataFrame:
        """A row for each pair, in input order, with the prediction and what it is based on.

        Models with intervals add `low` and `high`, which hold the rating with chance `level`.
        """
        if is_dask_frame(pairs):
            check_share("level", level)
            return _on_cluster("batches").predict_lazily(self, pairs, level)
        fitted, (pairs, users, times) = self.fitted, self._pairs(pairs)
        columns = pair_columns(fitted, fitted.scorer, users, pairs["item"], times, level)
        return to_frame({"user": pairs["user"], "item": pairs["item"], **columns})

    def probability(self, user: Any, item: Any, *, at_least: float, time: Any = None) -> Any:
        """The chance that the rating is `at_least` or more. Only models with intervals have it."""
        fitted = self.fitted
        users, items, times = to_rows(fitted, user, item, time)
        chances = chances_at_least(fitted, fitted.scorer, users, items, times, at_least)
        warn_of_unknown(users, items)
        return float(chances[0]) if all(map(is_one, (user, item, time))) else chances

    def distribution(self, pairs: Any) -> pl.DataFrame:
        """For each pair, a row for each level of the scale, with the chance of that rating."""
        fitted, (pairs, users, times) = self.fitted, self._pairs(pairs)
        places, columns = distribution_columns(fitted, fitted.scorer, users, pairs["item"], times)
        warn_of_unknown(users, fitted.ids[ITEMS].rows(pairs["item"]))
        return to_frame({"user": pairs["user"][places], "item": pairs["item"][places], **columns})

    def explain(self, user: Any, item: Any) -> pl.DataFrame:
        """The parts of a prediction. Their contributions sum to it."""
        fitted = self.fitted
        return explanation(fitted, audience_of(fitted, [user], "Explaining"), item)

    def item_scores(self, level: float = DEFAULT_LEVEL) -> pl.DataFrame:
        """A fair leaderboard: each item's `score` is the mean rating that all users would give it.

        `low` and `high` hold that mean, not one rating, with chance `level`.
        """
        check_share("level", level)
        return to_frame(self.panel.item_scores(level))

    def user_scores(self) -> pl.DataFrame:
        """Each user's `leniency`, by which they would rate all items above the other users, and
        `noise`, the usual distance of their ratings from what is expected of them."""
        return to_frame(self.panel.user_scores())

    @property
    def panel(self) -> Panel:
        """A model that cannot say how sure it is leaves this to a bias model of its ratings."""
        fitted = self.fitted
        if "panel" not in fitted.cache:
            data, judge = fitted.held("Scoring items and users"), self
            if not len(data.ratings):
                raise ForetasteError("This model was made from vectors, and has no ratings.")
            if type(self).uncertainty is Model.uncertainty:
                judge = from_spec("bias")
            scorer = fitted.scorer if judge is self else judge.learn(replace(data, facts={}))
            predictor = Predictor(judge, scorer, data)
            fitted.cache["panel"] = Panel(fitted, predictor, judge.uncertainty(predictor))
        return fitted.cache["panel"]

    def uncertainty(self, predictor: Predictor) -> Uncertainty:
        """How sure this model's fit is, for `item_scores` and `user_scores`."""
        raise NotImplementedError

    def _pairs(self, source: Any) -> tuple[pl.DataFrame, Array, Array | None]:
        """The table, its users' rows and any times."""
        users, pairs = self.fitted.ids[USERS], read_pairs(source)
        times = pairs["time"].to_numpy() if "time" in pairs.columns else None
        return pairs, users.rows(pairs["user"]), times

    def _check_data(self, data: TrainingData) -> None:
        if data.ratings.weights is not None and not self.uses_weights:
            raise ForetasteError(
                f"{self.name} cannot weigh ratings; bayes, factors and bias, among others, can. "
                "Use one of those, or leave out ",
                Setting("weight"),
                ".",
            )


def checked_ranker(ranker: Any) -> Ranker | str | None:
    """An unfitted ranker of its own, or "auto", or `None`."""
    if ranker is None or is_auto(ranker):
        return ranker
    chosen = from_spec(ranker, RANKERS, "The ranker") if isinstance(ranker, str) else ranker
    if not isinstance(chosen, Ranker):
        refuse("ranker", "a ranker, its spec, 'auto' or None", ranker)
    return chosen.with_settings()


def _on_cluster(module: str) -> Any:
    """The one hand-over to a layer above, which a caller asks for by passing a Dask DataFrame."""
    return import_module(f"foretaste.cluster.{module}")
