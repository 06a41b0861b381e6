"""Models fitted on one training part and asked about its test part, with the time that took."""

from collections.abc import Callable
from functools import cached_property
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numba.core import event

from foretaste.data.events import Events
from foretaste.data.ids import UNKNOWN
from foretaste.data.ratings import Ratings
from foretaste.errors import ForetasteError, Setting
from foretaste.evaluation.entrants import Entrant
from foretaste.evaluation.lists import ListJudge, ListQuality
from foretaste.evaluation.pairs import rows_in
from foretaste.evaluation.procedure import Procedure
from foretaste.fitted.ranking import FittedRanker
from foretaste.kernels.jit import Array
from foretaste.models.base import Model
from foretaste.queries.predict import DEFAULT_LEVEL

DISTRIBUTIONS_AT_ONCE = 50_000


class Predicted(NamedTuple):
    """A model's answers for the test ratings."""

    predictions: Array
    probabilities: Array | None  # of the true ratings
    fallbacks: int | None  # None if the model does not say
    # For each level of interval: the ratings inside, and how many the model expected there. The
    # second exceeds the level on a scale of steps, where an interval holds its end ratings whole.
    covered: dict[float, Array]
    seconds: float


class Run(NamedTuple):
    """All that is kept of one model on one fold."""

    predicted: Predicted | None
    lists: dict[int, ListQuality]  # by cut-off
    losses: Array
    fit_seconds: float
    recommend_seconds: float | None


class Fold:
    """A training part and a test part."""

    def __init__(
        self, train: Ratings | Events, test: Ratings | Events, procedure: Procedure
    ) -> None:
        self.train, self.test, self.procedure = train, test, procedure
        if procedure.test_times and test.times is None:
            raise ForetasteError(
                Setting("test_times", True), " needs times, and the test has none."
            )
        self.judge = ListJudge(train, test, procedure.liked) if procedure.cutoffs else None
        self._rankings: dict[Any, tuple[FittedRanker | None, float]] = {}

    def run(self, entrant: Entrant, *, predict: bool = True) -> Run:
        fitted, fit_seconds = timed(lambda: entrant.fit(self.train, self.procedure))
        predicted = self._predict(fitted) if predict and entrant.predicts else None
        if (judge := self.judge) is None:
            return Run(predicted, {}, fitted.losses, fit_seconds, None)
        cutoffs, by = self.procedure.cutoffs, self.procedure.by
        learning_seconds = self._share_ranker(fitted.model) if by == "relevance" else 0
        table, seconds = timed(lambda: fitted.recommend(judge.users, max(cutoffs), by))
        lists = {k: judge.judge(table.select("user", "rank", "item"), k) for k in cutoffs}
        return Run(predicted, lists, fitted.losses, fit_seconds, learning_seconds + seconds)

    def _share_ranker(self, model: Any) -> float:
        """Give a rating model its learned ranker, and return the seconds that learning took.

        The built-in rankers learn the same in every rating model, so they do it once in a fold.
        Someone's own may learn from the model's predictions.
        """
        ranker = model.fitted.ranker if isinstance(model, Model) else None
        if ranker is None or not type(ranker).__module__.startswith("foretaste."):
            return 0
        fitted = model.fitted
        key = ranker.spec, fitted.data.shape  # some models add rows for ids with only attributes
        if key not in self._rankings:
            self._rankings[key] = timed(lambda: fitted.ranking)
        fitted.learned_ranking, seconds = self._rankings[key]
        return seconds

    def cases(self) -> pl.DataFrame:
        """For each test entry: its user, its rating, and the training entries of user and item."""
        train, test = self.train, self.test
        users, items = rows_in(train, test)
        return pl.DataFrame(
            {
                "user": self.pairs["user"],
                "rating": test.by_user.data.astype(np.float64),
                "user_ratings": np.where(users == UNKNOWN, 0, train.by_user.counts[users]),
                "item_ratings": np.where(items == UNKNOWN, 0, train.item_counts[items]),
            }
        )

    @cached_property
    def pairs(self) -> pl.DataFrame:
        """The test pairs without their ratings, in the order of `by_user`."""
        test, rows = self.test, self.test.by_user
        columns = [
            test.users.series("user", rows.owners()),
            test.items.series("item", rows.indices),
        ]
        if self.procedure.test_times:
            columns.append(pl.from_epoch(pl.Series("time", test.times)))
        return pl.DataFrame(columns)

    def _predict(self, fitted: Entrant) -> Predicted:
        pairs, ratings = self.pairs, self.test.by_user.data
        table, seconds = timed(lambda: fitted.predict(pairs, DEFAULT_LEVEL))
        levels = self.procedure.interval_levels if "low" in table.columns else ()
        counts, probabilities = {level: np.zeros(2) for level in levels}, []
        for first in range(0, len(pairs) if levels else 0, DISTRIBUTIONS_AT_ONCE):
            block = slice(first, first + DISTRIBUTIONS_AT_ONCE)
            actual = ratings[block, None]
            if distribution := fitted.distribution(pairs[block]):
                values, chances = distribution
                probabilities.append(chances.sum(axis=1, where=_between(values, actual, actual)))
            for level in levels:
                ends = (
                    table[block] if level == DEFAULT_LEVEL else fitted.predict(pairs[block], level)
                )
                low, high = (ends[end].to_numpy()[:, None] for end in ("low", "high"))
                expected = (
                    chances[_between(values, low, high)].sum()
                    if distribution
                    else level * len(ends)
                )
                counts[level] += np.array([_between(actual, low, high).sum(), expected])
        return Predicted(
            table["prediction"].to_numpy(),
            np.concatenate(probabilities) if probabilities else None,
            int((table["basis"] != "model").sum()) if "basis" in table.columns else None,
            counts,
            seconds,
        )


def _between(ratings: Array, low: Array, high: Array) -> Array:
    """Ends included, even if one side was rounded to float32."""
    slack = 1e-7 * np.abs(ratings)
    return (low - slack <= ratings) & (ratings <= high + slack)


def timed[Result](work: Callable[[], Result]) -> tuple[Result, float]:
    """The result and its seconds, less those that Numba spent compiling or loading its cache."""
    compiling: list[float] = []
    with event.install_timer("numba:compiler_lock", compiling.append):
        started = perf_counter()
        result = work()
        seconds = perf_counter() - started
    return result, seconds - sum(compiling)
