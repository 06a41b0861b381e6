"""Whatever can be evaluated, behind one interface: models, rankers and outside regressors."""

import warnings
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cache
from inspect import signature
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from foretaste.checks import refuse
from foretaste.data.events import Events
from foretaste.data.ids import UNKNOWN
from foretaste.data.ratings import Ratings
from foretaste.datasets.simulation import simulate
from foretaste.errors import ForetasteError, ForetasteWarning
from foretaste.evaluation.pairs import holds, who_had_what
from foretaste.evaluation.procedure import Procedure
from foretaste.kernels.csr import indptr_from
from foretaste.kernels.jit import Array
from foretaste.models.base import Model
from foretaste.models.catalog import RANKERS, from_spec
from foretaste.queries.predict import DEFAULT_LEVEL
from foretaste.rankers.base import Ranker

DEFAULT_MODELS = (
    "mean",
    "bias",
    "item-knn",
    "item-knn:centering=baseline",
    "user-knn",
    "user-knn:centering=baseline",
    "svd",
    "factors",
    "bayes",
)
PAIRS_AT_ONCE = 500_000


@dataclass(frozen=True, eq=False)
class Entrant:
    """One row of a comparison. `fit` returns a fitted copy, which answers the other calls."""

    name: str
    model: Any = None

    predicts: ClassVar[bool] = False

    def rehearse(self, procedure: Procedure) -> None:
        """Do whatever a first fit would do only once, so that it does not count as its time."""

    def fit(self, train: Any, procedure: Procedure) -> Self:
        raise NotImplementedError

    def recommend(self, users: pl.Series, k: int, by: str) -> pl.DataFrame:
        """The columns user, rank and item."""
        raise NotImplementedError

    def predict(self, pairs: pl.DataFrame, level: float) -> pl.DataFrame:
        """The column prediction and, where there are such, basis, low and high."""
        raise NotImplementedError

    def distribution(self, pairs: pl.DataFrame) -> tuple[Array, Array] | None:
        """The ratings of the scale and each pair's probability of each, if the model has them."""
        return None

    @property
    def losses(self) -> Array:
        return np.asarray(getattr(self.model, "loss_history_", []))


class _Native(Entrant):
    def rehearse(self, procedure: Procedure) -> None:
        """A run on a tiny table imports the libraries and loads the kernels that it needs."""
        if not type(self.model).__module__.startswith("foretaste."):
            return
        with suppress(ForetasteError):  # its settings may suit only the real ratings
            fitted = self.fit(ratings := _sample(), replace(procedure, items=None, users=None))
            if procedure.cutoffs:
                fitted.recommend(ratings.users.series("user"), 1, procedure.by)
            if self.predicts:
                fitted.predict(ratings.to_frame().select("user", "item"), DEFAULT_LEVEL)


@cache
def _sample() -> Ratings:
    """Just large enough for the usual number of factors, since kernels compile for each width."""
    return simulate(800, users=80, items=80, names=False)


class RankerEntrant(_Native):
    def fit(self, train: Any, procedure: Procedure) -> Self:
        train = _timeless(train) if procedure.hide_times_from_rankers else train
        fitted = self.model.with_settings().fit(train, items=procedure.items, users=procedure.users)
        return replace(self, model=fitted)

    def recommend(self, users: pl.Series, k: int, by: str) -> pl.DataFrame:
        return self.model.recommend(users, k)


class ModelEntrant(_Native):
    predicts = True

    def fit(self, train: Any, procedure: Procedure) -> Self:
        options = {"items": procedure.items, "users": procedure.users, "ranker": procedure.ranker}
        model = self.model.with_settings().fit(train, **options)
        if procedure.cutoffs and procedure.hide_times_from_rankers:
            # The ranker has not learned yet, and the predictor keeps its own data, with the times.
            data = model.fitted.data
            data = replace(data, ratings=_timeless(data.ratings), events=_timeless(data.events))
            model = model.holding(replace(model.fitted, data=data))
        return replace(self, model=model)

    def recommend(self, users: pl.Series, k: int, by: str) -> pl.DataFrame:
        return self.model.recommend(users, k, by=by)

    def predict(self, pairs: pl.DataFrame, level: float) -> pl.DataFrame:
        return self.model.predict_frame(pairs, level=level)

    def distribution(self, pairs: pl.DataFrame) -> tuple[Array, Array] | None:
        try:
            with warnings.catch_warnings(action="ignore", category=ForetasteWarning):
                table = self.model.distribution(pairs)  # unknown ids are counted as fallbacks
        except ForetasteError:  # the model has no uncertainty, or the scale is continuous
            return None
        chances = table["probability"].to_numpy().reshape(len(pairs), -1)
        return table["rating"].to_numpy()[: chances.shape[1]], chances


def _timeless(table: Any) -> Any:
    if getattr(table, "unrated", None) is not None:
        table = replace(table, unrated=_timeless(table.unrated))
    return replace(table, times=None, order=None)


@dataclass(frozen=True, eq=False)
class RegressorEntrant(Entrant):
    """An object with scikit-learn's `fit(X, y)` and `predict(X)`. `X` is a Polars frame."""

    train: Any = None
    with_times: bool = False

    predicts = True

    def fit(self, train: Any, procedure: Procedure) -> Self:
        clone = getattr(self.model, "__sklearn_clone__", None)
        model, frame = clone() if clone else deepcopy(self.model), train.to_frame()
        if procedure.test_times and train.times is None:
            raise ForetasteError(f"{self.name} cannot use the test's times: training has none.")
        options = {}
        if train.weights is not None:
            if "sample_weight" not in signature(model.fit).parameters:
                raise ForetasteError(
                    f"The ratings have weights, and the fit of {self.name} takes no sample_weight."
                )
            options["sample_weight"] = frame["weight"].to_numpy(writable=True)
        X = frame.select("user", "item", *["time"] * procedure.test_times)
        model.fit(X, frame["rating"].to_numpy(writable=True), **options)
        return replace(self, model=model, train=train, with_times=procedure.test_times)

    def predict(self, pairs: pl.DataFrame, level: float) -> pl.DataFrame:
        if self.with_times:
            pairs = pairs.with_columns(pl.col("time").dt.epoch("s"))
        return pl.DataFrame({"prediction": self._scores(pairs).clip(*self.train.scale)})

    def recommend(self, users: pl.Series, k: int, by: str) -> pl.DataFrame:
        """The items with the highest predictions, which takes a prediction for every item."""
        had, catalogue = who_had_what(self.train), self.train.items.series("item")
        items, size = had.items.rows(catalogue), max(PAIRS_AT_ONCE // len(catalogue), 1)
        blocks = []
        for first in range(0, len(users), size):
            block = users[first : first + size]
            pairs = block.to_frame().join(
                catalogue.to_frame(), how="cross", maintain_order="left_right"
            )
            if self.with_times:
                pairs = pairs.with_columns(time=pl.lit(self.train.times.max(), pl.Int64))
            is_new = ~holds(
                had, had.users.rows(block).repeat(len(items)), np.tile(items, len(block))
            )
            ranked = (
                pairs.with_columns(score=self._scores(pairs))
                .filter(is_new)
                .with_columns(rank=pl.col("score").rank("ordinal", descending=True).over("user"))
            )
            blocks.append(ranked.filter(pl.col("rank") <= k))
        return pl.concat(blocks)

    def _scores(self, pairs: pl.DataFrame) -> Array:
        answer = self.model.predict(pairs)
        try:
            scores = np.asarray(answer, np.float64).reshape(len(pairs))
        except (TypeError, ValueError) as error:
            raise ForetasteError(
                f"{self.name} must predict one number for each of the {len(pairs):,} rows of X: "
                f"{error}."
            ) from error
        if n_bad := np.count_nonzero(~np.isfinite(scores)):
            raise ForetasteError(
                f"{self.name} predicted NaN or infinity for {n_bad:,} of {len(pairs):,} pairs. "
                "It must also answer for users and items that were not in training."
            )
        return scores

    @property
    def losses(self) -> Array:
        return np.empty(0)


class PopularityEntrant(Entrant):
    """The baseline for lists: the items that most users had, less the user's own."""

    def fit(self, train: Ratings | Events, procedure: Procedure) -> Self:
        return replace(self, model=who_had_what(train))

    def recommend(self, users: pl.Series, k: int, by: str) -> pl.DataFrame:
        had = self.model
        rows = had.users.rows(users)
        n_had = np.where(rows == UNKNOWN, 0, had.by_user.counts[rows])
        depths = np.minimum(n_had + k, had.n_items)
        starts = indptr_from(depths)[:-1]
        people = np.repeat(np.arange(len(rows)), depths)
        items = np.argsort(-had.item_counts, kind="stable")[np.arange(len(people)) - starts[people]]
        is_new = ~holds(had, rows[people], items)
        n_new = indptr_from(is_new)
        ranks = n_new[1:] - n_new[starts][people]
        listed = is_new & (ranks <= k)
        return pl.DataFrame(
            {
                "user": users.gather(people[listed]),
                "rank": ranks[listed],
                "item": had.items.series("item", items[listed]),
            }
        )


POPULARITY = PopularityEntrant("popularity")


def default_entrants(data: Ratings | Events) -> list[Entrant]:
    """The rankers for events. For ratings, the rating models that can learn from them."""
    if isinstance(data, Events):
        return entrants_of(list(RANKERS))
    entrants = entrants_of(DEFAULT_MODELS)
    return [each for each in entrants if data.weights is None or each.model.uses_weights]


def entrants_of(models: Any) -> list[Entrant]:
    """From one model or spec, a list of them, or a dict that gives each a name."""
    if isinstance(models, Mapping):
        entrants = [replace(entrant_of(model), name=str(name)) for name, model in models.items()]
    elif (
        isinstance(models, Iterable) and not isinstance(models, str) and not hasattr(models, "fit")
    ):
        entrants = _numbered([entrant_of(model) for model in models])
    else:
        entrants = [entrant_of(models)]
    if not entrants:
        raise ForetasteError("There are no models to evaluate. Name one, or pass None for all.")
    return entrants


def entrant_of(model: Any) -> Entrant:
    model = from_spec(model) if isinstance(model, str) else model
    if isinstance(model, Model):
        return ModelEntrant(model.spec, model)
    if isinstance(model, Ranker):
        return RankerEntrant(model.spec, model)
    if isinstance(model, type) or not (hasattr(model, "fit") and hasattr(model, "predict")):
        refuse(
            "A model",
            "an instance such as Bias(), a spec such as 'item-knn:k=20', or an object with "
            "fit(X, y) and predict(X)",
            model,
        )
    return RegressorEntrant(type(model).__name__, model)


def _numbered(entrants: list[Entrant]) -> list[Entrant]:
    """Regressors are named after their class, so those of one class also get a number."""
    counts, seen = Counter(entrant.name for entrant in entrants), Counter[str]()
    for place, entrant in enumerate(entrants):
        if isinstance(entrant, RegressorEntrant) and counts[entrant.name] > 1:
            seen[entrant.name] += 1
            entrants[place] = replace(entrant, name=f"{entrant.name} {seen[entrant.name]}")
    return entrants
