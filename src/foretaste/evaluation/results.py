"""What a comparison found: every metric of every model, with its uncertainty."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from foretaste.data.events import Events
from foretaste.data.ratings import Ratings
from foretaste.evaluation import metrics
from foretaste.evaluation.entrants import POPULARITY, Entrant
from foretaste.evaluation.holdout import Holdout
from foretaste.evaluation.lists import LIST_METRICS
from foretaste.evaluation.metrics import RATING_METRICS, Bootstrap, Estimate, Observations
from foretaste.evaluation.procedure import Procedure
from foretaste.evaluation.runs import Fold, Predicted, Run
from foretaste.kernels.jit import Array
from foretaste.queries.predict import DEFAULT_LEVEL


class Coverage(NamedTuple):
    """The share of the test ratings inside a model's intervals."""

    actual: float
    expected: float  # by the model itself


class FoldResult(NamedTuple):
    cases: pl.DataFrame  # as `Fold.cases` has them
    listed_users: pl.Series | None  # those whose lists were judged
    runs: list[Run]  # one for each entrant

    @classmethod
    def of(cls, fold: Fold, runs: list[Run]) -> FoldResult:
        return cls(fold.cases(), fold.judge.users if fold.judge else None, runs)


@dataclass(frozen=True, eq=False)
class Evaluation:
    """A model is named by its place in `entrants`. A cut-off `k` is by default the first."""

    data: Ratings | Events
    holdout: Holdout
    procedure: Procedure
    entrants: list[Entrant]
    folds: list[FoldResult]

    @property
    def names(self) -> list[str]:
        return [entrant.name for entrant in self.entrants]

    @property
    def popularity(self) -> int:
        return self.entrants.index(POPULARITY)

    @cached_property
    def cases(self) -> pl.DataFrame:
        return pl.concat(fold.cases for fold in self.folds)

    @cached_property
    def by_rmse(self) -> list[int]:
        """The models that predict, from the best down. Of two equals, the first named leads."""
        models = [model for model, entrant in enumerate(self.entrants) if entrant.predicts]
        return sorted(models, key=lambda model: self.estimate("rmse", model).value)

    @cached_property
    def by_lists(self) -> list[int]:
        """All entrants from the best lists down, or none if lists were not judged."""
        return self.ranked_by(self.procedure.list_metric) if self.procedure.cutoffs else []

    def ranked_by(self, list_metric: str, k: int | None = None) -> list[int]:
        models = range(len(self.entrants))
        return sorted(models, key=lambda model: -self.estimate(list_metric, model, k).value)

    @property
    def n_listed_users(self) -> int:
        return self._list_bootstrap.n_users

    def runs(self, model: int) -> list[Run]:
        return [fold.runs[model] for fold in self.folds]

    def predictions(self, model: int) -> Array:
        return np.concatenate([each.predictions for each in self._predicted(model)])

    def errors(self, model: int) -> Array:
        return self.predictions(model) - self.cases["rating"].to_numpy()

    def has_log_loss(self, model: int) -> bool:
        predicted = self._predicted(model)
        return bool(predicted) and all(each.probabilities is not None for each in predicted)

    def coverage(self, model: int) -> dict[float, Coverage]:
        """By the level of the intervals. Empty if the model has none."""
        predicted = self._predicted(model)
        return {
            level: Coverage(*np.sum([p.covered[level] for p in predicted], 0) / len(self.cases))
            for level in (predicted[0].covered if predicted else ())
        }

    def estimate(self, metric: str, model: int, k: int | None = None) -> Estimate:
        if metric not in RATING_METRICS:
            k = k or self.procedure.cutoffs[0]
        if (key := (metric, model, k)) not in self._estimates:
            bootstrap = self._rating_bootstrap if k is None else self._list_bootstrap
            self._estimates[key] = bootstrap.estimate(self.observations(metric, model, k))
        return self._estimates[key]

    def lead(self, metric: str, model: int, other: int, k: int | None = None) -> Estimate:
        """By how much the model is better than the other, on the same resamples."""
        own, theirs = self.estimate(metric, model, k), self.estimate(metric, other, k)
        return theirs - own if metric in RATING_METRICS else own - theirs

    def observations(self, metric: str, model: int, k: int | None = None) -> Observations:
        """Ratings are pooled over the folds, whereas each fold's lists count alike."""
        if metric == "log_loss":
            chances: list[Any] = [each.probabilities for each in self._predicted(model)]
            return metrics.log_loss(np.concatenate(chances))
        if metric in RATING_METRICS:
            return metrics.of_errors(metric, self.errors(model))
        k = k or self.procedure.cutoffs[0]
        values = [run.lists[k].by_user[metric] for run in self.runs(model)]
        sizes = np.array([len(each) for each in values])
        return Observations(np.concatenate(values), np.repeat(1 / sizes, sizes))

    @cached_property
    def table(self) -> pl.DataFrame:
        rows = [self._row(model) for model in range(len(self.entrants))]
        schema = dict.fromkeys(rows[0], pl.Float64) | {"model": pl.String}
        return pl.DataFrame(rows, schema)

    @property
    def table_by_fold(self) -> pl.DataFrame:
        """`table` for each fold by itself, with its number in the second column."""
        return pl.concat(
            replace(self, folds=[fold]).table.insert_column(1, pl.lit(n, pl.Int64).alias("fold"))
            for n, fold in enumerate(self.folds, 1)
        )

    def _row(self, model: int) -> dict[str, Any]:
        row: dict[str, Any] = {"model": self.names[model]}
        runs, is_timed = self.runs(model), self.entrants[model] is not POPULARITY
        if self.by_rmse:
            row |= self._rating_columns(model)
        row["fit_seconds"] = _mean([run.fit_seconds for run in runs if is_timed])
        if self.by_rmse:
            row["predict_seconds"] = _mean([each.seconds for each in self._predicted(model)])
        for k in self.procedure.cutoffs:
            row |= self._list_columns(model, k)
        if self.procedure.cutoffs:
            row["recommend_seconds"] = _mean([run.recommend_seconds for run in runs if is_timed])
        return row

    def _rating_columns(self, model: int) -> dict[str, Any]:
        predicted = self._predicted(model)
        columns: dict[str, Any] = {}
        for metric in "rmse", "mae":
            columns |= _with_interval(metric, self.estimate(metric, model) if predicted else None)
        gap = self.lead("rmse", self.by_rmse[0], model) if predicted else None
        columns |= _with_interval("gap", gap)
        log_loss = self.estimate("log_loss", model) if self.has_log_loss(model) else None
        coverage = self.coverage(model).get(DEFAULT_LEVEL)
        fallbacks = [each.fallbacks for each in predicted if each.fallbacks is not None]
        return (
            columns
            | _with_interval("log_loss", log_loss)
            | {
                "fallback_share": sum(fallbacks) / len(self.cases) if fallbacks else None,
                "interval_coverage": coverage.actual if coverage else None,
            }
        )

    def _list_columns(self, model: int, k: int) -> dict[str, Any]:
        columns: dict[str, Any] = {}
        for metric in *LIST_METRICS, "novelty":
            name = self.procedure.column(metric, k)
            columns |= _with_interval(name, self.estimate(metric, model, k))
            if metric == self.procedure.list_metric:
                gap = self.lead(metric, self.ranked_by(metric, k)[0], model, k)
                columns |= _with_interval(f"{name}_gap", gap)
        coverage = _mean([run.lists[k].catalogue_coverage for run in self.runs(model)])
        return columns | {self.procedure.column("catalogue_coverage", k): coverage}

    def _predicted(self, model: int) -> list[Predicted]:
        return [run.predicted for run in self.runs(model) if run.predicted is not None]

    @cached_property
    def _estimates(self) -> dict[tuple[str, int, int | None], Estimate]:
        return {}

    @cached_property
    def _rating_bootstrap(self) -> Bootstrap:
        return Bootstrap(self.cases["user"], self.holdout.seed)

    @cached_property
    def _list_bootstrap(self) -> Bootstrap:
        users = [fold.listed_users for fold in self.folds if fold.listed_users is not None]
        return Bootstrap(pl.concat(users), self.holdout.seed)


def _with_interval(name: str, estimate: Estimate | None) -> dict[str, float | None]:
    low, high = (estimate and estimate.interval) or (None, None)
    return {name: estimate.value if estimate else None, f"{name}_low": low, f"{name}_high": high}


def _mean(values: list[Any]) -> float | None:
    return float(np.mean(values)) if values else None
