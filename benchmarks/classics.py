"""Slope One, co-clustering, NMF and z-score kNN beside Surprise's."""

from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from benchmarks.agreement import TOLERANCE, unless_arbitrary
from benchmarks.contenders.surprise import trainset
from benchmarks.harness import splits
from benchmarks.harness.bench import Bench, Result
from benchmarks.harness.section import Section, Table, duration, target, times
from benchmarks.harness.timing import best_of, timed

ORDER = 61

LEAST_SPEED, MOST_EXCESS = 10, 0.003
COMPARED_PAIRS = 20_000

METHOD = f"""
    The time to fit and then predict the test part, with Surprise's default settings on both sides,
    except that the kNN compares items. Where a fit is random, the RMSE is the mean of the seeds.
    The predictions of the other two are compared on the first {COMPARED_PAIRS:,} test pairs, less
    those that Surprise has no neighbour for, or whose last neighbour ties with the next.
"""


class Classic(NamedTuple):
    spec: str
    theirs: str
    settings: dict[str, Any]
    is_random: bool


CLASSICS = {
    "slope-one": Classic("slope-one", "SlopeOne", {}, False),
    "co-clustering": Classic("co-clustering", "CoClustering", {}, True),
    "nmf": Classic(
        "factors:nonnegative=true,biases=false,factors=15,regularization=0.06,penalty=count",
        "NMF",
        {},
        True,
    ),
    "z-score": Classic(
        "item-knn:similarity=msd,centering=z-score",
        "KNNWithZScore",
        {"sim_options": {"user_based": False}, "verbose": False},
        False,
    ),
}
JOBS = {
    f"{name}-{split}": (classic, split)
    for (name, classic), split in product(CLASSICS.items(), ("ml-100k-u1", "ml-1m"))
}


def run(bench: Bench) -> Section:
    rows = []
    for name, (classic, split) in JOBS.items():
        if not bench.only and (not bench.jobs or name in bench.jobs):
            case = classic, split, bench.seeds if classic.is_random else 1
            mine = bench.ours(partial(our_run, *case))
            rows.append(
                _row(classic, split, mine, bench.peer("scikit-surprise", partial(their_run, *case)))
            )
    return Section("Surprise's other models", METHOD, [Table("", rows)])


def our_run(classic: Classic, split: str, seeds: int) -> Result:
    import foretaste as ft
    from foretaste.models.catalog import from_spec

    train, test = splits.polars_frames(split)
    test = test.sort("user", "item")
    users, items = test["user"].to_numpy(), test["item"].to_numpy()

    def work(ratings: Any, seed: int = 0) -> Any:
        model = from_spec(classic.spec).with_settings(**{"seed": seed} if classic.is_random else {})
        return model.fit(ratings).predict(users, items)

    seconds, first = best_of(work, partial(ft.read_ratings, train), warm_up=True)
    runs = [first, *(work(train, seed) for seed in range(1, seeds))]
    return {
        "seconds": seconds,
        "rmse": np.mean([splits.rmse(run, test["rating"]) for run in runs]),
        "predictions": first[:COMPARED_PAIRS].tolist(),
    }


def their_run(classic: Classic, split: str, seeds: int) -> Result:
    import surprise

    train, test = trainset(split)
    test.sort()

    def work(seed: int) -> tuple[Any, float]:
        settings = classic.settings | ({"random_state": seed} if classic.is_random else {})
        model = getattr(surprise, classic.theirs)(**settings).fit(train)
        return model, model.test(test)

    # Each seed is also one of the timed runs.
    runs = (
        [timed(work, seed) for seed in range(seeds)] if seeds > 1 else [best_of(partial(work, 0))]
    )
    model = runs[0][1][0]
    compare = _slope_one_prediction if classic.theirs == "SlopeOne" else unless_arbitrary
    pairs = [] if classic.is_random else test[:COMPARED_PAIRS]
    return {
        "seconds": min(seconds for seconds, _ in runs),
        "rmse": np.mean([surprise.accuracy.rmse(found, verbose=False) for _, (_, found) in runs]),
        "predictions": [compare(model, user, item) for user, item, _ in pairs],
    }


def _slope_one_prediction(model: Any, user: int, item: int) -> float:
    prediction, train = model.predict(user, item), model.trainset
    if prediction.details["was_impossible"]:
        return np.nan
    rated = [other for other, _ in train.ur[train.to_inner_uid(user)]]
    return float(prediction.est) if model.freq[train.to_inner_iid(item), rated].any() else np.nan


def _row(classic: Classic, split: str, mine: Result, theirs: Result) -> dict[str, str]:
    speed = theirs["seconds"] / mine["seconds"]
    row = {
        "Model": f"`{classic.theirs}`",
        "Split": split,
        "Time": duration(mine["seconds"]),
        "Surprise's time": duration(theirs["seconds"]),
        "Speed": times(speed),
        "RMSE": f"{mine['rmse']:.4f}",
        "Surprise's RMSE": f"{theirs['rmse']:.4f}",
    }
    wanted = f"{times(LEAST_SPEED)}, RMSE + {MOST_EXCESS:.1%}"
    met = speed >= LEAST_SPEED and mine["rmse"] <= (1 + MOST_EXCESS) * theirs["rmse"]
    if not classic.is_random:
        differences = np.abs(np.subtract(mine["predictions"], theirs["predictions"]))
        row["Compared"] = f"{np.mean(~np.isnan(differences)):.1%}"
        row["Largest difference"] = f"{np.nanmax(differences):.1e}"
        wanted += f", difference ≤ {TOLERANCE}"
        met = met and np.nanmax(differences) <= TOLERANCE
    return row | target(wanted, met)
