"""A fitted model at work: the quality of its lists, new users, updates and its file."""

from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

import foretaste as ft
from benchmarks.contenders.ours import rmse
from benchmarks.harness import splits
from benchmarks.harness.bench import Bench, Result
from benchmarks.harness.section import Section, Table, duration, megabytes, target, times
from benchmarks.harness.timing import best_of, timed
from foretaste.evaluation.entrants import POPULARITY
from foretaste.evaluation.lists import ListJudge
from foretaste.evaluation.procedure import Procedure

ORDER = 50

DEFAULT = "BayesianFactors"
FACTOR_MODELS = DEFAULT, "LatentFactors"
NDCG_TARGETS = {"ml-1m": 0.29, "ml-small": 0.22}
LIST_LENGTH = 10
NEWCOMERS = 500

RANKING = """
    nDCG@10 of the default model, fitted without times. A hit is a held-out rating of 4 or more,
    every item that the user has not rated is a candidate, and the mean is over the users with a hit
    to find:
"""
NEW_USERS = f"""
    {NEWCOMERS} users of ml-1m are left out of training, then brought in by `for_user`. RMSE is on
    their test ratings, and the time is the median of `for_user` plus one prediction:
"""


def run(bench: Bench) -> Section:
    default = bench.ours(default_model)
    rankings = {"ml-1m": default["ranking"], "ml-small": bench.ours(partial(ranking, "ml-small"))}
    new_users = {DEFAULT: default["newcomers"]} | {
        name: bench.ours(partial(newcomers, name))
        for name in ("LatentFactors", "ItemKNN", "UserKNN")
    }
    size = {"Saved model": "ml-1m, default model", "Size": megabytes(default["saved_bytes"])}
    tables = [
        Table(RANKING, [_ranking_row(*pair) for pair in rankings.items()]),
        Table(NEW_USERS, [_newcomers_row(*pair) for pair in new_users.items()]),
        Table("The default model takes in 1% of ml-1m's training ratings:", _update_rows(default)),
        Table("", [size | target("< 20 MB", default["saved_bytes"] < 20e6)]),
    ]
    return Section("Using a fitted model", "Default settings throughout.", tables)


def default_model() -> Result:
    """Everything about the default model of ml-1m, so that one full fit serves it all."""
    train, test = splits.polars_frames()
    shuffled = train.sample(fraction=1, shuffle=True, seed=0)
    recent, earlier = shuffled.head(len(train) // 100), shuffled.slice(len(train) // 100)
    stale = ft.BayesianFactors().fit(earlier)  # first, so that the timed fit is warm
    refit_seconds, full = timed(ft.BayesianFactors().fit, ft.read_ratings(train))
    update_seconds, updated = best_of(stale.update, lambda: ft.read_ratings(recent), warm_up=True)
    with TemporaryDirectory() as folder:
        full.save(path := Path(folder, "model.ft"))
        saved_bytes = path.stat().st_size
    return {
        "stale": {"rmse": rmse(stale, test)},
        "refit": {"seconds": refit_seconds, "rmse": rmse(full, test)},
        "update": {"seconds": update_seconds, "rmse": rmse(updated, test)},
        "saved_bytes": saved_bytes,
        "ranking": ranking(splits.TIMED_SPLIT, full),
        "newcomers": newcomers(DEFAULT, full),
    }


def ranking(split: str, model: Any = None) -> Result:
    train, test = splits.polars_frames(split)
    train = train.drop("time", strict=False)  # the test is random, and not what comes next
    model = model or ft.BayesianFactors().fit(train)
    ratings = ft.read_ratings(train)
    judge = ListJudge(ratings, ft.read_ratings(test), liked=4)
    lists = {by: model.recommend(judge.users, LIST_LENGTH, by=by) for by in ("relevance", "rating")}
    popularity = POPULARITY.fit(ratings, Procedure())
    lists["popularity"] = popularity.recommend(judge.users, LIST_LENGTH, "relevance")
    return {
        order: judge.judge(ranked, LIST_LENGTH).by_user["ndcg"].mean()
        for order, ranked in lists.items()
    }


def newcomers(name: str, full: Any = None) -> Result:
    train, test = splits.polars_frames()
    full = full or getattr(ft, name)().fit(train)
    users = test["user"].unique().sort().sample(NEWCOMERS, seed=0).to_list()
    is_new = pl.col("user").is_in(users)
    model = getattr(ft, name)().fit(train.filter(~is_new))
    test = test.filter(is_new).sort("user", "item")

    def first_prediction(history: dict[int, float], item: int) -> float:
        return model.for_user(history).predict(item)

    predictions, seconds = [], []
    for (user,), wanted in test.group_by("user", maintain_order=True):
        history = dict(train.filter(user=user).select("item", "rating").rows())
        seconds.append(timed(first_prediction, history, wanted["item"][0])[0])
        predictions.extend(model.for_user(history).predict(wanted["item"].to_numpy()))
    return {
        "full": rmse(full, test),
        "for_user": splits.rmse(predictions, test["rating"]),
        "seconds": median(seconds),
    }


def _ranking_row(split: str, result: Result) -> dict[str, str]:
    figures = {f"By {by}": f"{result[by]:.3f}" for by in ("relevance", "rating", "popularity")}
    least = NDCG_TARGETS[split]
    verdict = target(f"≥ {least} by relevance", result["relevance"] >= least)
    return {"Split": split} | figures | verdict


def _newcomers_row(name: str, result: Result) -> dict[str, str]:
    wanted, met = "within 0.01", result["for_user"] - result["full"] <= 0.01
    if name in FACTOR_MODELS:
        wanted, met = f"{wanted}, < 1 ms", met and result["seconds"] < 1e-3
    return {
        "Model": f"`{name}`",
        "Full fit": f"{result['full']:.4f}",
        "`for_user`": f"{result['for_user']:.4f}",
        "Time": duration(result["seconds"]),
    } | target(wanted, met)


def _update_rows(result: Result) -> list[dict[str, str]]:
    def row(way: str, figures: Result) -> dict[str, str]:
        time = duration(figures["seconds"]) if "seconds" in figures else ""
        return {"Way": way, "RMSE": f"{figures['rmse']:.4f}", "Time": time}

    refit, update = result["refit"], result["update"]
    speedup = refit["seconds"] / update["seconds"]
    met = speedup >= 20 and update["rmse"] - refit["rmse"] <= 0.003
    judged = {"Speed": f"{times(speedup)} a refit"} | target("20×, RMSE within 0.003", met)
    return [
        row("Not at all", result["stale"]),
        row("Refit", refit),
        row("`update`", update) | judged,
    ]
