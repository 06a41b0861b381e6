"""A search for a model's best settings, judged on ratings that the search never saw."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from time import monotonic
from typing import Any

import polars as pl

from foretaste.checks import check_choice, check_number, check_whole, refuse
from foretaste.errors import ForetasteError, Setting
from foretaste.evaluation.comparison import check_suited, compare, read_data
from foretaste.evaluation.entrants import Entrant, RegressorEntrant, entrant_of
from foretaste.evaluation.holdout import RANDOM_SPLITS, Holdout
from foretaste.evaluation.lists import LIST_METRICS
from foretaste.evaluation.metrics import RATING_METRICS
from foretaste.evaluation.procedure import Procedure
from foretaste.evaluation.results import Evaluation
from foretaste.evaluation.runs import Fold
from foretaste.evaluation.search import SettingsSearch
from foretaste.evaluation.spaces import space_for
from foretaste.evaluation.verdict import METRIC_NAMES
from foretaste.extras import import_extra
from foretaste.progress import track

DEFAULT_TRIALS = 50
VALIDATION_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class Tuned:
    """What `tune` found. It unpacks as `model, trials`."""

    model: Any  # the winner, fitted on all the data
    trials: pl.DataFrame  # in the order tried, with each one's metric on the validation part
    metric: str
    evaluation: Evaluation

    @property
    def test(self) -> pl.DataFrame:
        """`evaluate`'s table on the test part: the starting model, then the winner if another."""
        return self.evaluation.table

    def __iter__(self) -> Iterator[Any]:
        return iter((self.model, self.trials))

    def __repr__(self) -> str:
        name, tested = METRIC_NAMES[self.metric], self.trials[f"test_{self.metric}"].drop_nulls()
        return (
            f"<Tuned: {self.model!r} after {len(self.trials):,} trials, "
            f"test {name} {tested[-1]:.4f} against {tested[0]:.4f} at the start>"
        )


def tune(
    model: Any,
    ratings: Any = None,
    *,
    events: Any = None,
    metric: str | None = None,
    space: Any = None,
    trials: int | None = None,
    seconds: float | None = None,
    test: Any = None,
    split: str = "random",
    test_size: float = 0.1,
    seed: int = 0,
    n: int | None = None,
    at: Any = None,
    top: Any = None,
    liked: float | None = None,
    by: str = "relevance",
    ranker: Any = "auto",
    items: Any = None,
    users: Any = None,
) -> Tuned:
    """Search for the settings with the best metric, and fit the winner on all the data.

    The test part is set aside first. Trials are judged on a validation part of the rest, and
    the settings given stay the winner unless a trial beats them there by more than chance.

    Args:
        model: A model, a ranker or a spec. It is the first trial, and the built-in ranges leave
            the settings that it was given alone.
        metric: rmse, mae or log_loss; or for lists ndcg, precision, recall, hit_rate, map or mrr,
            at the first length in `top`. By default it is rmse, and ndcg for a ranker.
        space: Search only these, each a list of choices or a range `(low, high)`.
        trials: The most settings to try: 50, or no limit if `seconds` is given.
        seconds: Start no trial after this long.
        ratings, events, test, split, test_size, n, at, top, liked, by, ranker, items, users:
            As in `evaluate`.
        seed: Decides the parts and the search.
    """
    start = entrant_of(model)
    metric = checked_metric(start, metric)
    choose = space_for(start.model, space)
    budget = _budget(trials, seconds)
    import_extra("optuna")
    holdout = Holdout(test, split, test_size, None, seed, n, at)
    procedure = Procedure(False, top, liked, by, ranker, items, users)
    if metric in LIST_METRICS:
        procedure = replace(procedure.with_lists(), list_metric=metric)
    data = read_data(ratings, events, [start])
    check_suited([start], data)
    procedure = procedure.for_data(data)
    ((train, test),) = holdout.parts(data)
    parts = train.split(split, test_size=VALIDATION_SHARE, seed=seed, n=n)
    searched_top = procedure.cutoffs[0] if metric in LIST_METRICS else None
    searched = replace(procedure, top=searched_top, hide_times_from_rankers=split in RANDOM_SPLITS)
    validation = Fold(parts[0], parts[1], searched)
    search = SettingsSearch(start.model, validation, metric, seed)
    # A spec may name a setting at its default value, which a model can't show.
    fixed = _named_in(model if isinstance(model, str) else start.name) if space is None else set()
    winner = search.run(choose, fixed, budget)
    finalists = [start] if winner is start.model else [start, entrant_of(winner)]
    evaluation = compare(finalists, data, holdout, procedure, [(train, test)])
    tested = {each.name: evaluation.estimate(metric, n).value for n, each in enumerate(finalists)}
    table = search.table(winner).with_columns(
        pl.col("model").replace_strict(tested, default=None).alias(f"test_{metric}")
    )
    return Tuned(finalists[-1].fit(data, procedure).model, table, metric, evaluation)


def checked_metric(start: Entrant, metric: str | None) -> str:
    if isinstance(start, RegressorEntrant):
        refuse("The model to tune", "an ft.Model, an ft.Ranker or a spec", start.model)
    if metric is None:
        return "rmse" if start.predicts else "ndcg"
    check_choice("metric", metric, (*RATING_METRICS, *LIST_METRICS))
    if metric in RATING_METRICS and not start.predicts:
        raise ForetasteError(
            f"{start.name} is a ranker, which predicts no ratings. Use ",
            Setting("metric", "ndcg"),
            ".",
        )
    return metric


def _budget(trials: int | None, seconds: float | None) -> Iterator[Any]:
    """Yields once for each trial that may start. The clock runs from the first."""
    if trials is not None:
        check_whole("trials", trials, 1, 2**31)
    if seconds is None:
        return track(range(trials or DEFAULT_TRIALS), "Tuning")
    check_number("seconds", seconds, positive=True)
    return islice(_while_time_lasts(seconds), trials)


def _while_time_lasts(seconds: float) -> Iterator[None]:
    started = monotonic()
    for percent in track(range(1, 101), "Tuning"):
        while monotonic() - started < seconds * percent / 100:
            yield


def _named_in(spec: str) -> set[str]:
    return set(re.findall(r"(\w+)\s*=", spec.replace("-", "_")))
