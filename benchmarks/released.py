"""The default model beside release 0.1: time, memory, and a list after an update."""

from functools import partial
from itertools import count
from typing import Any

import foretaste as ft
from benchmarks.contenders import ours
from benchmarks.harness import splits
from benchmarks.harness.bench import Bench, Result
from benchmarks.harness.generated import SETS
from benchmarks.harness.section import Section, Table, duration, megabytes, target, times
from benchmarks.harness.timing import best_of

ORDER = 25

FITS = {"tiny": 4, "ml-100k-u1": 2, "ml-1m": 1}  # how many times as fast each should be
LARGE, LARGE_SWEEPS, MOST_MEMORY = ("10m", "10m-wide"), 20, 1.3
JOBS = ("default-fits", "default-lists", "default-memory")

METHOD = f"""
    Both sides run `BayesianFactors()` on ratings already in memory, and release 0.1 comes from this
    repository's history. `tiny` is 500 simulated ratings. Memory is the peak of a process that
    reads a set of 10 million ratings and fits {LARGE_SWEEPS} sweeps, by when it no longer grows.
"""


def run(bench: Bench) -> Section:
    def both(measurement: Any, *arguments: Any) -> tuple[Result, Result]:
        call = partial(measurement, *arguments)
        return bench.ours(call), bench.released(call)

    rows, wanted = [], bench.jobs or JOBS
    for name in ("tiny", *LARGE * ("default-memory" in wanted)):
        bench.ours(SETS[name].write)
    for split, ratio in FITS.items() if "default-fits" in wanted else ():
        rows.append(_time_row(f"Fit {split}", *both(ours.fit, "BayesianFactors", split), ratio))
    if "default-lists" in wanted:
        rows.append(_time_row("ml-1m: a new user's list", *(found := both(lists)), 1, "new"))
        rows.append(_time_row("ml-1m: `update` with one rating, then a list", *found, 10, "update"))
    for name in LARGE if "default-memory" in wanted else ():
        now, then = both(short_fit, name)
        ours_bytes, theirs = now["peak_bytes"], then["peak_bytes"]
        cells = {"foretaste": megabytes(ours_bytes), "foretaste 0.1": megabytes(theirs)}
        met = target(f"≤ {MOST_MEMORY}×", ours_bytes <= MOST_MEMORY * theirs)
        rows.append({"Job": f"Memory of a fit on {name}", **cells, **met})
    return Section("The default model against release 0.1", METHOD, [], details=[Table("", rows)])


def short_fit(name: str) -> Result:
    ratings = ft.read_ratings(SETS[name].train)
    ft.BayesianFactors(iterations=LARGE_SWEEPS).fit(ratings)
    return {}


def lists() -> Result:
    train, _ = splits.polars_frames()
    model = ft.BayesianFactors(iterations=20).fit(train)
    users, turn = model.users_.tolist(), count()
    given = dict(train.filter(user=users[0]).head(20)["item", "rating"].rows())
    model.recommend(users[0])

    def update() -> None:
        user = users[next(turn)]
        model.update([(user, int(model.items_[0]), 4)]).recommend(user)

    return {
        "new": best_of(lambda: model.for_user(given).recommend(), warm_up=True)[0],
        "update": best_of(update, warm_up=True)[0],
    }


def _time_row(job: str, now: Result, then: Result, ratio: float, key: str = "seconds") -> dict:
    cells = {
        side: duration(result[key]) + (f", RMSE {result['rmse']:.3f}" if "rmse" in result else "")
        for side, result in (("foretaste", now), ("foretaste 0.1", then))
    }
    found = then[key] / now[key]
    return {"Job": job, **cells, "As fast": times(found)} | target(f"{ratio}×", found >= ratio)
