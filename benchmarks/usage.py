"""A fitted model at work: new users, updates and its file."""

from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

import foretaste as ft
from benchmarks.contenders.ours import ndcg, rmse, untimed_frames
from benchmarks.harness import splits
from benchmarks.harness.bench import Bench, Result
from benchmarks.harness.section import Section, Table, duration, megabytes, target, times
from benchmarks.harness.timing import timed

ORDER = 50
JOBS = "new-users", "update", "orders"

FACTOR_MODELS = "BayesianFactors", "LatentFactors"
NDCG_TARGETS = {"ml-1m": 0.29, "ml-small": 0.22}
NEWCOMERS = 500

TITLE, METHOD = "Using a fitted model", "Default settings throughout, and no times."
NEW_USERS = f"""
    {NEWCOMERS} users of ml-1m are left out of training, then brought in by `for_user`. RMSE is on
    their test ratings, and the time is the median of `for_user` plus one prediction:
"""
UPDATE = """
    1% of ml-1m's users and 1% of its items are new to the default model, and then their ratings
    come. RMSE is on their test ratings. The first list waits for the ranker's new tables:
"""
ORDERS = """
    nDCG@10 of the default model's two orders, and of popularity. A hit is a held-out rating of 4
    or more. The file is the saved model, with its ranker and its ratings:
"""


def run(bench: Bench) -> Section:
    if bench.job == "update":
        table = Table(UPDATE, _update_rows(bench.ours(update)))
    elif bench.job == "orders":
        rows = [_orders_row(split, bench.ours(partial(orders, split))) for split in NDCG_TARGETS]
        return Section(TITLE, METHOD, [], details=[Table(ORDERS, rows)])
    else:
        names = *FACTOR_MODELS, "ItemKNN", "UserKNN"
        table = Table(
            NEW_USERS, [_newcomers_row(n, bench.ours(partial(newcomers, n))) for n in names]
        )
    return Section(TITLE, METHOD, [table])


def update(split: str = splits.TIMED_SPLIT) -> Result:
    train, test = untimed_frames(split)
    users, items = (
        train[side].unique().sort().sample(fraction=0.01, seed=0) for side in ("user", "item")
    )
    is_new = pl.col("user").is_in(users.to_list()) | pl.col("item").is_in(items.to_list())
    stale, test = ft.BayesianFactors().fit(train.filter(~is_new)), test.filter(is_new)
    stale.recommend(stale.users_[0])
    recent = train.filter(is_new)
    stale.update(recent)  # loads the compiled code

    def judged(work: Any, ratings: pl.DataFrame) -> Result:
        seconds, model = timed(work, ft.read_ratings(ratings))
        listed = seconds + timed(model.recommend, users[0])[0]
        return {"rmse": rmse(model, test), "seconds": seconds, "listed": listed}

    return {
        "stale": {"rmse": rmse(stale, test)},
        "refit": judged(ft.BayesianFactors().fit, train),
        "update": judged(stale.update, recent),
    }


def orders(split: str) -> Result:
    train, test = untimed_frames(split)
    model = ft.BayesianFactors().fit(train)
    lists = {by: model.recommend(by=by) for by in ("relevance", "rating")}
    lists["popularity"] = ft.Popular().fit(train.select("user", "item")).recommend()
    with TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model.ft"))
        return {by: ndcg(ranked, test) for by, ranked in lists.items()} | {
            "bytes": path.stat().st_size
        }


def newcomers(name: str, split: str = splits.TIMED_SPLIT) -> Result:
    train, test = untimed_frames(split)
    full = getattr(ft, name)().fit(train)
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
        "unknown": rmse(model, test),
        "full": rmse(full, test),
        "for_user": splits.rmse(predictions, test["rating"]),
        "seconds": median(seconds),
    }


def _orders_row(split: str, result: Result) -> dict[str, str]:
    figures = {f"By {by}": f"{result[by]:.3f}" for by in ("relevance", "rating", "popularity")}
    least = NDCG_TARGETS[split]
    met = result["relevance"] >= least and result["bytes"] < 20e6
    size = {"File": megabytes(result["bytes"])}
    return {"Split": split} | figures | size | target(f"≥ {least} by relevance, < 20 MB", met)


def _newcomers_row(name: str, result: Result) -> dict[str, str]:
    wanted, met = "within 0.01", result["for_user"] - result["full"] <= 0.01
    if name in FACTOR_MODELS:
        wanted, met = f"{wanted}, < 1 ms", met and result["seconds"] < 1e-3
    return {
        "Model": f"`{name}`",
        "As unknown users": f"{result['unknown']:.4f}",
        "`for_user`": f"{result['for_user']:.4f}",
        "Full fit": f"{result['full']:.4f}",
        "Time": duration(result["seconds"]),
    } | target(wanted, met)


def _update_rows(result: Result) -> list[dict[str, str]]:
    def row(way: str, figures: Result) -> dict[str, str]:
        columns = {"Time": "seconds", "With the first list": "listed"}
        cells = {name: duration(figures[key]) for name, key in columns.items() if key in figures}
        return {"Way": way, "RMSE": f"{figures['rmse']:.4f}"} | cells

    stale, refit, updated = result["stale"], result["refit"], result["update"]
    speedup = refit["listed"] / updated["listed"]
    gain = (stale["rmse"] - updated["rmse"]) / (stale["rmse"] - refit["rmse"])
    verdict = target("20×, and 95% of a refit's gain", speedup >= 20 and gain >= 0.95)
    return [
        row("Do nothing", stale),
        row("Refit", refit),
        row("`update`", updated) | {"Speed": f"{times(speedup)} a refit"} | verdict,
    ]
