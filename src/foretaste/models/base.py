"""What every model can do. A model itself supplies its settings and `_fit`."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from importlib import import_module
from math import isfinite
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from foretaste.checks import check_share, is_number, refuse
from foretaste.data.ids import UNKNOWN
from foretaste.data.ratings import Ratings
from foretaste.errors import ForetasteError
from foretaste.fitted import storage
from foretaste.fitted.archive import Archive, PathLike
from foretaste.fitted.factor_scorer import FactorScorer
from foretaste.fitted.labels import Described, labels_of, read_described
from foretaste.fitted.priors import RidgePrior
from foretaste.fitted.results import to_frame
from foretaste.fitted.scorer import ITEMS, USERS, Scorer
from foretaste.fitted.state import Fitted
from foretaste.io.formats.frames import is_dask_frame
from foretaste.io.reading import read_pairs, read_ratings
from foretaste.kernels.answers import chances_above
from foretaste.kernels.csr import CSR
from foretaste.models.learned import Learned
from foretaste.queries import predict as predicting
from foretaste.queries import recommend as ranking
from foretaste.queries import update as revising
from foretaste.queries.explain import explanation
from foretaste.queries.fold_in import Newcomer
from foretaste.queries.similar import most_similar
from foretaste.settings import Settings

MOST_FACTORS = 1024
_PLAIN = int, str


class Model(Settings, Learned):
    needs_ratings: ClassVar[bool] = False  # true if the ratings are the model
    uses_times: ClassVar[bool] = False

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self.__dataclass_fields__:
            self._fitted = None  # or a file would hold a fit beside settings that did not make it
        super().__setattr__(name, value)

    def _fit(self, ratings: Ratings) -> Fitted:
        raise NotImplementedError

    def _fit_with(self, ratings: Ratings, attributes: Described) -> Fitted:
        """For models that learn from attributes. The others keep only the labels."""
        return self._fit(ratings)

    def _restore(self, archive: Archive, shape: tuple[int, int], ratings: CSR | None) -> Scorer:
        return FactorScorer.restore(archive, shape, RidgePrior.restore)

    def what_it_uses(self, ratings: Ratings) -> Ratings:
        """The ratings without what a fit would ignore, so that its memory can be given back."""
        return replace(ratings, positions=None, times=ratings.times if self.uses_times else None)

    def fit(self, ratings: Any, *, items: Any = None, users: Any = None) -> Self:
        """Learn from `Ratings` or any source of them, and from tables about items and users."""
        self._check()
        if is_dask_frame(ratings):
            self._fitted = (
                _on_cluster("fitting").fit(self, ratings, items=items, users=users).fitted
            )
            return self
        ratings = self.what_it_uses(read_ratings(ratings))
        if len(ratings) == 0:
            raise ForetasteError("There are no ratings to learn from.")
        attributes = read_described((ratings.users, ratings.items), users, items)
        self._fitted = replace(self._fit_with(ratings, attributes), labels=labels_of(attributes))
        return self

    def predict(self, user: Any, item: Any, *, time: Any = None) -> Any:
        """A float for one pair, or an array for sequences of ids. Warns of unknown ids."""
        fitted = self._fitted or self.fitted
        if type(user) in _PLAIN and type(item) in _PLAIN and time is None:
            # One known pair is the commonest call in a service, so it builds no arrays.
            user_row, item_row = fitted.ids[USERS].row(user), fitted.ids[ITEMS].row(item)
            if user_row != UNKNOWN != item_row:
                score, (low, high) = fitted.scorer.score_one(user_row, item_row), fitted.scale
                if isfinite(score):
                    return float(low if score < low else high if score > high else score)
        users, items, times = predicting.to_rows(fitted, user, item, time)
        predicting.warn_of_unknown(users, items)
        scores = predicting.clipped(fitted.scorer.score(users, items, times)[0], fitted.scale)
        return float(scores[0]) if all(map(predicting.is_one, (user, item, time))) else scores

    def predict_frame(self, pairs: Any, *, level: float = predicting.DEFAULT_LEVEL) -> pl.DataFrame:
        """A row for each pair, in input order, with the prediction and what it is based on.

        Models with intervals add `low` and `high`, which hold the rating with chance `level`.
        """
        check_share("level", level)
        if is_dask_frame(pairs):
            return _on_cluster("batches").predict_lazily(self, pairs, level)
        fitted, pairs = self.fitted, read_pairs(pairs)
        users = fitted.ids[USERS].rows(pairs["user"])
        times = pairs["time"].to_numpy() if "time" in pairs.columns else None
        columns = predicting.pair_columns(fitted, fitted.scorer, users, pairs["item"], times, level)
        return to_frame({"user": pairs["user"], "item": pairs["item"], **columns})

    def probability(self, user: Any, item: Any, *, at_least: float, time: Any = None) -> Any:
        """The chance that the rating is `at_least` or more. Only models with intervals have it."""
        fitted, scorer = self.fitted, self.fitted.scorer
        if (noise := scorer.noise_model) is None:
            raise ForetasteError(f"{type(self).__name__} has no uncertainty; BayesianFactors has.")
        if not is_number(at_least):
            refuse("at_least", "a number", at_least)
        users, items, times = predicting.to_rows(fitted, user, item, time)
        predicting.warn_of_unknown(users, items)
        low, high = fitted.scale
        if low < at_least <= high:
            cut = scorer.cut_below(at_least)
        else:
            cut = np.inf if at_least > high else -np.inf
        chances = chances_above(users, items, scorer.score(users, items, times)[0], noise, cut)
        return float(chances[0]) if all(map(predicting.is_one, (user, item, time))) else chances

    def recommend(
        self,
        users: Any = None,
        n: int = 10,
        *,
        by: str = "relevance",
        allow: Any = None,
        deny: Any = None,
        min_ratings: int = 1,
    ) -> pl.DataFrame:
        """The best `n` unrated items for one user, for several, or for all.

        Args:
            by: "relevance" is the chance of picking the item and rating it highly; "rating" is
                the prediction alone.
            allow: If given, the only items that may appear.
            deny: Items that must not appear.
            min_ratings: Leave out items with fewer training ratings.
        """
        request = ranking.Request.of(self.fitted, n, by, allow, deny, min_ratings)
        first, *rest = map(to_frame, ranking.recommendation_blocks(self.fitted, users, request))
        return pl.concat([first, *rest]) if rest else first

    def recommend_in_blocks(
        self,
        users: Any = None,
        n: int = 10,
        *,
        by: str = "relevance",
        allow: Any = None,
        deny: Any = None,
        min_ratings: int = 1,
    ) -> Iterator[pl.DataFrame]:
        """`recommend`'s table in pieces, for results too large to hold at once."""
        request = ranking.Request.of(self.fitted, n, by, allow, deny, min_ratings)
        return map(to_frame, ranking.recommendation_blocks(self.fitted, users, request))

    def similar_items(self, item: Any, n: int = 10) -> pl.DataFrame:
        """The `n` items most like this one."""
        return to_frame(most_similar(self.fitted, ITEMS, item, n))

    def similar_users(self, user: Any, n: int = 10) -> pl.DataFrame:
        """The `n` users most like this one."""
        return to_frame(most_similar(self.fitted, USERS, user, n))

    def explain(self, user: Any, item: Any) -> pl.DataFrame:
        """The parts of a prediction. Their contributions sum to it."""
        fitted = self.fitted
        return explanation(fitted, ranking.audience_of(fitted, [user], "Explaining"), item)

    def for_user(self, ratings: Mapping[Any, float]) -> Newcomer:
        """Someone the model has not seen, from `{item: rating}`. The model does not change."""
        return Newcomer(self.fitted, ratings)

    def update(self, ratings: Any) -> Self:
        """A new model with these ratings added or replaced, by solving only the rows they touch."""
        if not isinstance(ratings, Ratings):
            ratings = read_ratings(ratings, scale=self.fitted.scale)
        return self.holding(revising.updated(self.fitted, ratings))

    def forget(self, users: Any = None, items: Any = None) -> Self:
        """A new model without these users and items, or their ratings."""
        return self.holding(revising.forgotten(self.fitted, users, items))

    def save(self, path: PathLike, *, ratings: bool = True) -> None:
        """Write one self-contained file. It holds the training ratings unless `ratings=False`."""
        if self.needs_ratings and not ratings:
            raise ForetasteError(
                f"{self.name} predicts from the ratings, so its file must hold them."
            )
        archive = Archive(with_ratings=ratings)
        archive.put(model=self.name, settings=self.get_params())
        storage.store(self.fitted, archive, ratings)
        archive.write(path)

    def export(self, folder: PathLike) -> None:
        """Write Parquet tables, and the SQL that predicts from them."""
        from foretaste.queries.export import export

        export(self.fitted, folder)

    def holding(self, fitted: Fitted) -> Self:
        """A model with these settings and the given fit."""
        model = self.with_settings()
        model._fitted = fitted
        return model

    def restored(self, archive: Archive) -> Self:
        return self.holding(storage.restore(archive, self._restore))


def _on_cluster(module: str) -> Any:
    """The one hand-over to a layer above, which a caller asks for by passing a Dask DataFrame."""
    return import_module(f"foretaste.cluster.{module}")
