"""Start-up time, first-use compilation, and the memory of user kNN on many users."""

import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import foretaste as ft
from benchmarks.contenders.ours import COMMAND, SHORT_FIT, command, untimed_frames
from benchmarks.harness.bench import Bench, Result
from benchmarks.harness.section import Section, Table, duration, megabytes, target, times
from benchmarks.harness.timing import best_of, timed

ORDER = 60
JOBS = "start", "demo", "compiling", "many-users"

USERS, ITEMS, RATINGS = 60_000, 5_000, 2_000_000
MODELS = [
    ("Bias", {}),
    ("ItemKNN", {}),
    ("LatentFactors", {}),
    ("BayesianFactors", {}),
]

START = "Whole processes. The questions load the default model of ml-1m:"
DEMO = "The first command that a new user runs, which has to compile what it uses:"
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
    if bench.job == "start":
        table = Table(START, _start_rows(bench.ours(start)))
    elif bench.job == "demo":
        table = Table(DEMO, [_demo_row(bench)])
    elif bench.job == "compiling":
        table = Table(COMPILING, [_compiling_row(bench, *model) for model in MODELS])
    else:
        knn = bench.ours(many_users)
        row = {"Time": duration(knn["seconds"]), "Peak memory": megabytes(knn["peak_bytes"])}
        table = Table(MANY_USERS, [row | target("< 1,000 MB", knn["peak_bytes"] < 1e9)])
        return Section("Start-up and memory", "", [], details=[table])
    return Section("Start-up and memory", "", [table])


def start() -> Result:
    with TemporaryDirectory() as folder:
        ft.BayesianFactors(**SHORT_FIT).fit(untimed_frames()[0]).save(file := Path(folder, "m.ft"))
        commands = {
            "imports": (sys.executable, "-c", "import numba, polars"),
            "--help": (*COMMAND, "--help"),
            "predict": (*COMMAND, "predict", file, "1", "1"),
            "recommend": (*COMMAND, "recommend", file, "1"),
        }
        # Alternating keeps a change in the machine's load from favouring one of them.
        laps = [
            {name: timed(subprocess.check_output, words)[0] for name, words in commands.items()}
            for _ in range(6)
        ]
    return {name: min(lap[name] for lap in laps) for name in commands}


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
    return {"seconds": seconds}


def _start_rows(result: Result) -> list[dict[str, str]]:
    def row(text: str, key: str) -> dict[str, str]:
        return {"Command": f"`{text}`", "Time": duration(result[key])}

    rows = [
        row("foretaste --help", "--help") | target("< 400 ms", result["--help"] < 0.4),
        row('python -c "import numba, polars"', "imports"),
    ]
    for verb in "predict", "recommend":
        ratio = result[verb] / result["imports"]
        verdict = target(f"1.7× the imports; it is {times(ratio)}", ratio <= 1.7)
        rows.append(row(f"foretaste {verb}", verb) | verdict)
    return rows


def _demo_row(bench: Bench) -> dict[str, str]:
    demo = partial(command, "demo")
    with TemporaryDirectory() as folder, TemporaryDirectory() as other:
        cold, warm = (bench.ours(demo, NUMBA_CACHE_DIR=folder)["seconds"] for _ in range(2))
        before = bench.released(demo, NUMBA_CACHE_DIR=other)["seconds"]
    row = {"Command": "`foretaste demo`", "Empty cache": duration(cold), "Cached": duration(warm)}
    return row | target(f"release 0.1's {duration(before)}", cold <= before)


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
