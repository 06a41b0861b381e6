"""foretaste, from `Ratings`, through its public interface and with raw ids."""

import json
import subprocess
import sys
from typing import Any

import foretaste as ft
from benchmarks.harness import splits
from benchmarks.harness.timing import best_of, best_of_command, per_call, timed

# What the installed `foretaste` script does, with the package that this process sees.
COMMAND = sys.executable, "-c", "from foretaste.cli import main; raise SystemExit(main())"
ALS = {"factors": 64, "iterations": 10, "regularization": 0.06, "penalty": "count"}
SHORT_FIT = {"iterations": 20}  # for timing queries, whose cost does not depend on the sweeps
ALS_SPEC = "factors:" + ",".join(f"{name}={value}" for name, value in ALS.items())


def fit(name: str, split: str = splits.TIMED_SPLIT, **settings: Any) -> dict[str, float]:
    train, test = splits.polars_frames(split)
    seconds, model = best_of(
        lambda ratings: getattr(ft, name)(**settings).fit(ratings),
        lambda: ft.read_ratings(train),
        warm_up=True,
    )
    return {"seconds": seconds, "rmse": rmse(model, test)}


def fit_and_predict(
    name: str, split: str = splits.TIMED_SPLIT, **settings: Any
) -> dict[str, float]:
    train, test = splits.polars_frames(split)
    users, items = _columns(test)
    seconds, predictions = best_of(
        lambda ratings: getattr(ft, name)(**settings).fit(ratings).predict(users, items),
        lambda: ft.read_ratings(train),
        warm_up=True,
    )
    return {"seconds": seconds, "rmse": splits.rmse(predictions, test["rating"])}


def command(*words: Any) -> dict[str, float]:
    """One run of the shell. It is the only child, so the result's peak memory is its own."""
    return {"seconds": timed(lambda: subprocess.run([*COMMAND, *words], check=True))[0]}


def whole_process() -> dict[str, float]:
    train, test = splits.CSV_FILES
    options = "--test", test, "--model", "factors", "--format", "json"
    seconds, printed = best_of_command(*COMMAND, "evaluate", train, *options)
    return {"seconds": seconds, "rmse": json.loads(printed)[0]["rmse"]}


def predict_many(default: bool) -> dict[str, float]:
    model, users, items = _for_timing(default)
    return {"seconds": best_of(lambda: model.predict(users, items), warm_up=True)[0]}


def predict_one(default: bool) -> dict[str, float]:
    model, users, items = _for_timing(default)
    return {"seconds": per_call(model.predict, splits.sample_pairs(users, items))}


def top_ten_all(default: bool, by: str = "relevance") -> dict[str, float]:
    train, test = untimed_frames()
    model = ft.BayesianFactors().fit(train) if default else _plain_factors(train)
    seconds, lists = best_of(lambda: model.recommend(n=10, by=by), warm_up=True)
    return {"seconds": seconds, "ndcg": ndcg(lists, test)}


def top_ten_one(default: bool, by: str = "relevance") -> dict[str, float]:
    model, users, items = _for_timing(default)
    calls = splits.sample_pairs(users, items)
    return {"seconds": per_call(lambda user, _: model.recommend(user, 10, by=by), calls)}


def knn_top_ten_all() -> dict[str, float]:
    ratings = ft.read_ratings(splits.polars_frames()[0])
    seconds, _ = best_of(
        lambda model: model.recommend(n=10, by="rating"),
        lambda: ft.ItemKNN(k=40, centering="mean").fit(ratings),
        warm_up=True,
    )
    return {"seconds": seconds}


def rmse(model: Any, test: Any) -> float:
    """The error on a frame of ratings, whose times the model is not told."""
    return splits.rmse(model.predict(*_columns(test)), test["rating"])


def ndcg(lists: Any, test: Any) -> float:
    by_user = dict(lists.group_by("user").agg("item").rows())
    return splits.ndcg(by_user, *_columns(test), test["rating"].to_numpy())


def untimed_frames(split: str = splits.TIMED_SPLIT) -> list[Any]:
    """Times would lead a ranker to guess what comes next, which a random test part is not."""
    return [frame.drop("time", strict=False) for frame in splits.polars_frames(split)]


def _plain_factors(train: Any) -> Any:
    return ft.LatentFactors(**ALS).fit(train, ranker="pure-svd")


def _for_timing(default: bool) -> tuple[Any, ...]:
    train, test = untimed_frames()
    model = ft.BayesianFactors(**SHORT_FIT).fit(train) if default else _plain_factors(train)
    return model, *_columns(test)


def _columns(test: Any) -> tuple[Any, Any]:
    return test["user"].to_numpy(), test["item"].to_numpy()
