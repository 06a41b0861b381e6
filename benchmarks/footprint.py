"""Start-up time, first-use compilation, and the memory of user kNN on many users."""

from functools import partial
from tempfile import TemporaryDirectory

import foretaste as ft
from benchmarks.contenders.ours import COMMAND
from benchmarks.harness.bench import Bench, Result
from benchmarks.harness.section import Section, Table, duration, megabytes, target
from benchmarks.harness.timing import best_of, best_of_command, timed

ORDER = 60

USERS, ITEMS, RATINGS = 60_000, 5_000, 2_000_000
MODELS = [
    ("Mean", {}),
    ("Bias", {}),
    ("Bias", {"solver": "gd"}),
    ("ItemKNN", {}),
    ("UserKNN", {}),
    ("TruncatedSVD", {}),
    ("LatentFactors", {}),
    ("LatentFactors", {"solver": "als-exact"}),
    ("LatentFactors", {"solver": "sgd"}),
    ("BayesianFactors", {}),
]

COMPILING = """
    The first read, fit and prediction in a new process, on 20,000 simulated ratings: once with an
    empty cache of compiled code, then again with the cache that this left:
"""
MANY_USERS = f"""
    `UserKNN()` on {RATINGS:,} simulated ratings by {USERS:,} users, fitting 95% and predicting the
    rest. Peak memory includes the simulation. A full table of similarities in float64 would take
    {USERS**2 * 8 / 1e9:.0f} GB:
"""


def run(bench: Bench) -> Section:
    start = bench.ours(help_text)["seconds"]
    help_row = {"Command": "`foretaste --help`", "Time": duration(start)}
    knn = bench.ours(many_users)
    knn_row = {
        "Users": f"{knn['users']:,}",
        "Time": duration(knn["seconds"]),
        "Peak memory": megabytes(knn["peak_bytes"]),
    }
    tables = [
        Table("", [help_row | target("< 400 ms", start < 0.4)]),
        Table(COMPILING, [_compiling_row(bench, *model) for model in MODELS]),
        Table(MANY_USERS, [knn_row | target("< 1,000 MB", knn["peak_bytes"] < 1e9)]),
    ]
    return Section("Start-up and memory", "", tables)


def help_text() -> Result:
    return {"seconds": best_of_command(*COMMAND, "--help")[0]}


def first_use(name: str, settings: dict[str, str], source: str) -> Result:
    def work() -> None:
        ratings = ft.read_ratings(source)
        getattr(ft, name)(**settings).fit(ratings).predict_frame(ratings.to_frame())

    return {"seconds": timed(work)[0]}


def many_users() -> Result:
    ratings = ft.datasets.simulate(RATINGS, users=USERS, items=ITEMS, names=False)
    train, test = ratings.split("random", test_size=0.05, seed=0)
    pairs = test.to_frame()
    ft.UserKNN().fit(ft.datasets.example()).predict_frame(ft.datasets.example().to_frame())
    seconds, _ = best_of(lambda: ft.UserKNN().fit(train).predict_frame(pairs))
    return {"seconds": seconds, "users": train.n_users}


def _compiling_row(bench: Bench, name: str, settings: dict[str, str]) -> dict[str, str]:
    with TemporaryDirectory() as folder:
        # Simulating uses kernels too, so it happens here and not in the timed process.
        ft.datasets.simulate(20_000).to_frame().write_csv(source := f"{folder}/ratings.csv")
        measurement = partial(first_use, name, settings, source)
        cold = bench.ours(measurement, NUMBA_CACHE_DIR=folder)["seconds"]
        warm = bench.ours(measurement, NUMBA_CACHE_DIR=folder)["seconds"]
    arguments = ", ".join(f'{setting}="{value}"' for setting, value in settings.items())
    row = {
        "Model": f"`{name}({arguments})`",
        "Empty cache": duration(cold),
        "Cached": duration(warm),
    }
    return row | target("< 15 s", cold < 15)
