"""Several models judged on the same held-out ratings."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from foretaste.checks import check_seed, check_whole, is_number, refuse
from foretaste.data.ids import UNKNOWN
from foretaste.data.ratings import Ratings
from foretaste.errors import ForetasteError
from foretaste.evaluation import metrics
from foretaste.evaluation.holdout import Holdout, rows_in
from foretaste.evaluation.lists import ListJudge, ListMetrics
from foretaste.evaluation.runs import Exam, Run, rehearse
from foretaste.extras import import_extra
from foretaste.fitted.archive import PathLike
from foretaste.io.attributes import read_attributes
from foretaste.io.reading import read_ratings
from foretaste.kernels.jit import Array
from foretaste.models.base import Model
from foretaste.models.catalog import from_spec
from foretaste.progress import track
from foretaste.queries.predict import DEFAULT_LEVEL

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
CALIBRATION_LEVELS = 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, DEFAULT_LEVEL, 0.95, 0.99


def evaluate(
    models: Any,
    ratings: Any,
    *,
    test: Any = None,
    split: str = "random",
    test_size: float = 0.1,
    folds: int | None = None,
    seed: int = 0,
    n: int | None = None,
    at: Any = None,
    test_times: bool = False,
    top: int | None = None,
    liked: float | None = None,
    items: Any = None,
    users: Any = None,
    report: PathLike | None = None,
) -> pl.DataFrame:
    """Fit a copy of each model and measure it on ratings that it has not seen.

    Args:
        models: A model or a spec such as `"item-knn:k=20"`, a list of them, or `None` for all.
        ratings: `Ratings`, or any source of them.
        test: The test ratings. By default they are held out from `ratings`.
        split, test_size, n, at: How they are held out, as in `Ratings.split`.
        folds: Test every rating once instead, in this many random folds.
        seed: Decides the split and the bootstrap. Models have their own.
        test_times: Tell the models when each test rating was given.
        top: Also judge lists of this many recommendations, beside the most popular items.
        liked: The least rating that is a hit in a list. By default, the scale's top quarter is.
        items, users: Tables of attributes, as in `fit`.
        report: Also write a page with plots to this HTML file.

    Returns:
        A row for each model, in the order given.
    """
    if report is not None:
        import_extra("matplotlib")
    comparison = compare(
        models,
        ratings,
        Holdout(test, split, test_size, folds, seed, n, at),
        test_times=test_times,
        top=top,
        liked=liked,
        items=items,
        users=users,
        calibrate=report is not None,
    )
    if report is not None:
        from foretaste.evaluation.report import write_report

        write_report(comparison, report)
    return comparison.table


@dataclass(frozen=True, eq=False)
class Comparison:
    ratings: Ratings
    holdout: Holdout
    specs: list[str]
    cases: pl.DataFrame  # each test rating, its user, and the training ratings of user and item
    runs: list[list[Run]]  # for each model, one for each fold
    popularity: list[ListMetrics]  # for each fold, if lists were judged
    top: int | None
    liked: float

    def predictions(self, model: int) -> Array:
        return np.concatenate([run.predictions for run in self.runs[model]])

    def errors(self, model: int) -> Array:
        return self.predictions(model) - self.cases["rating"].to_numpy()

    def coverage(self, model: int) -> dict[float, float]:
        """For each level, the share of test ratings inside the model's intervals."""
        runs = self.runs[model]
        return {
            level: sum(run.covered[level] for run in runs) / len(self.cases)
            for level in runs[0].covered
        }

    @cached_property
    def ranking(self) -> list[int]:
        """The models from the lowest RMSE up. Of two equals, the one named first leads."""
        return sorted(range(len(self.specs)), key=lambda model: metrics.rmse(self.errors(model)))

    @cached_property
    def table(self) -> pl.DataFrame:
        models, leader = range(len(self.specs)), self.ranking[0]
        errors = [self.errors(model) for model in models]
        resampled = metrics.bootstrap(self.cases["user"].to_numpy(), errors, self.holdout.seed)
        rmse = np.array([metrics.rmse(each) for each in errors])
        columns: dict[str, Any] = {"model": self.specs}
        for name, values, draws in (
            ("rmse", rmse, resampled.rmse),
            ("mae", [metrics.mae(each) for each in errors], resampled.mae),
            ("gap", rmse - rmse[leader], resampled.rmse - resampled.rmse[leader]),
        ):
            columns[name] = values
            columns[f"{name}_low"], columns[f"{name}_high"] = metrics.interval(draws)
        columns |= {
            "fallback_share": [sum(r.fallbacks for r in rs) / len(self.cases) for rs in self.runs],
            "interval_coverage": [self.coverage(m).get(DEFAULT_LEVEL, np.nan) for m in models],
            "fit_seconds": [np.mean([run.fit_seconds for run in runs]) for runs in self.runs],
            "predict_seconds": [np.mean([r.predict_seconds for r in runs]) for runs in self.runs],
        }
        table = pl.DataFrame(columns).fill_nan(None)
        return self._with_lists(table) if self.popularity else table

    def _with_lists(self, table: pl.DataFrame) -> pl.DataFrame:
        by_fold = [*([run.lists for run in runs] for runs in self.runs), self.popularity]
        means = pl.DataFrame(np.array(by_fold).mean(axis=1), ListMetrics._fields, orient="row")
        baseline = pl.DataFrame({"model": ["popularity"]})
        return pl.concat([table, baseline], how="diagonal").hstack(means)


def compare(
    models: Any,
    ratings: Any,
    holdout: Holdout,
    *,
    test_times: bool = False,
    top: int | None = None,
    liked: float | None = None,
    items: Any = None,
    users: Any = None,
    calibrate: bool = False,
    parts: Iterable[tuple[Ratings, Ratings]] | None = None,
) -> Comparison:
    """`evaluate`, keeping every prediction.

    Args:
        calibrate: Check intervals at many levels, as the report shows them.
        parts: The holdout's parts, if they are already made.
    """
    models = as_models(models)
    check_seed(holdout.seed)
    _check_lists(top, liked)
    ratings, attributes = read_ratings(ratings), read_sides(items=items, users=users)
    if liked is None:
        liked = 0.25 * ratings.scale[0] + 0.75 * ratings.scale[1]
    levels = CALIBRATION_LEVELS if calibrate else (DEFAULT_LEVEL,)
    for model in models:
        rehearse(model)
    runs: list[list[Run]] = [[] for _ in models]
    cases, popularity = [], []
    for fold, (train, test) in enumerate(parts or holdout.parts(ratings), 1):
        judge = None if top is None else ListJudge(train, test, top, liked)
        exam = Exam(pairs_of(test, test_times), test.by_user.data, levels, judge)
        description = "Comparing models" + (f", fold {fold}" if holdout.folds else "")
        for place in track(range(len(models)), description):
            runs[place].append(exam.run(models[place], train, **attributes))
        cases.append(_cases(train, test, everyone=ratings if holdout.folds else test))
        popularity += [judge.of_popularity()] if judge else []
    specs = [model.spec for model in models]
    return Comparison(ratings, holdout, specs, pl.concat(cases), runs, popularity, top, liked)


def as_models(models: Any) -> list[Model]:
    models = DEFAULT_MODELS if models is None else models
    is_many = isinstance(models, Iterable) and not isinstance(models, str)
    chosen = [as_model(model) for model in (models if is_many else [models])]
    if not chosen:
        raise ForetasteError("There are no models to evaluate. Name one, or pass None for all.")
    return chosen


def as_model(model: Any) -> Model:
    if isinstance(model, str):
        return from_spec(model)
    if not isinstance(model, Model):
        refuse("A model", "an instance such as Bias(), or a spec such as 'item-knn:k=20'", model)
    return model


def read_sides(**sources: Any) -> dict[str, Any]:
    """Tables of attributes, read once for all fits."""
    return {side: read_attributes(each) for side, each in sources.items() if each is not None}


def pairs_of(test: Ratings, with_times: bool) -> pl.DataFrame:
    """The test pairs without their ratings, in the order of `by_user`."""
    rows = test.by_user
    columns = [test.users.series("user", rows.owners()), test.items.series("item", rows.indices)]
    if with_times:
        if test.times is None:
            raise ForetasteError("test_times (--test-times) needs times, and the test has none.")
        columns.append(pl.from_epoch(pl.Series("time", test.times)))
    return pl.DataFrame(columns)


def _cases(train: Ratings, test: Ratings, everyone: Ratings) -> pl.DataFrame:
    users, items = rows_in(train, test)
    people = everyone.users.rows(test.users.series("user"))
    return pl.DataFrame(
        {
            "user": np.repeat(people, test.by_user.counts),
            "rating": test.by_user.data.astype(np.float64),
            "user_ratings": np.where(users == UNKNOWN, 0, train.by_user.counts[users]),
            "item_ratings": np.where(items == UNKNOWN, 0, train.item_counts[items]),
        }
    )


def _check_lists(top: int | None, liked: float | None) -> None:
    if top is not None:
        check_whole("top", top, 1, 2**31)
    if liked is not None and top is None:
        raise ForetasteError(
            "liked (--liked) is for judging lists. Give their length as top (--top)."
        )
    if liked is not None and not is_number(liked):
        refuse("liked", "a rating", liked)
