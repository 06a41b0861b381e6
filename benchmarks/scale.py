"""Ten and a hundred million ratings on one machine, through the shell."""

import hashlib
from functools import partial
from pathlib import Path

import polars as pl

import foretaste as ft
from benchmarks.contenders import cmfrec, ours
from benchmarks.harness import splits
from benchmarks.harness.bench import Bench, Result
from benchmarks.harness.generated import SETS, Generated
from benchmarks.harness.section import Section, Table, duration, megabytes, target, times
from benchmarks.harness.timing import best_of

ORDER = 70

METHOD = """
    Simulated ratings with times, shuffled, in Parquet parts. `10m` has 70,000 users and 10,700
    items. `10m-wide` has a million users and about 500,000 text item ids. `100m` has 480,000 users
    and 17,800 items. ALS is the job of the fitting section. RMSE is on a further million ratings.
"""
SHELL = """
    Each time is one whole process. `fit` reads, fits the model and its ranker, and saves; `predict`
    loads the model and writes a million predictions; `recommend --all` writes every user's top 10:
"""
PEER = """
    Our time is the whole of `foretaste fit --ranker none`, from Parquet to the saved model.
    cmfrec's is its fit alone, from a matrix in memory:
"""

SPECS = {"als": ours.ALS_SPEC, "bayes": "bayes", "item-knn": "item-knn"}
MOST_GIGABYTES = {
    ("10m", "als"): 3,
    ("10m", "bayes"): 3,
    ("10m", "item-knn"): 2,
    ("10m-wide", "als"): 3,
    ("10m-wide", "bayes"): 3,
    ("10m-wide", "item-knn"): 2,
    ("100m", "als"): 4,
    ("100m", "bayes"): 8,
}
JOBS = {"-".join(case): case for case in [*MOST_GIGABYTES, ("100m", "growth"), ("100m", "cmfrec")]}


def run(bench: Bench) -> Section:
    name, model = JOBS[bench.job]
    bench.ours((data := SETS[name]).write)
    section = Section("Scale on one machine", METHOD, [])
    if model == "cmfrec":
        section.tables.append(Table(PEER, [] if bench.only else _peer_rows(bench, data)))
    elif model == "growth":
        section.details.append(Table("", _growth_rows(bench, data)))
    else:
        section.tables.append(Table(SHELL, [_model_row(bench, data, model)]))
    return section


def load_and_hash(path: Path) -> Result:
    return {
        "bytes": path.stat().st_size,
        "hash": best_of(lambda: hashlib.sha256(path.read_bytes()).digest())[0],
        "load": best_of(lambda: ft.load(path), warm_up=True)[0],
    }


def _shell(bench: Bench, *words: object) -> Result:
    return bench.ours(partial(ours.command, *words))


def _fit(bench: Bench, data: Generated, model: str, *options: str) -> Result:
    file = data.folder / "model.ft"
    return _shell(bench, "fit", data.train, "--model", SPECS[model], "-o", file, *options)


def _predict(bench: Bench, data: Generated) -> Result:
    model, out = data.folder / "model.ft", data.folder / "out.parquet"
    result = _shell(bench, "predict", model, "--pairs", data.test, "--no-time", "-o", out)
    predicted, ratings = pl.read_parquet(out)["prediction"], pl.read_parquet(data.test)["rating"]
    return result | {"rmse": splits.rmse(predicted, ratings)}


def _model_row(bench: Bench, data: Generated, model: str) -> dict[str, str]:
    steps = {"`fit`": _fit(bench, data, model), "`predict`": _predict(bench, data)}
    if model != "item-knn":
        words = "recommend", data.folder / "model.ft", "--all", "-o", data.folder / "out.parquet"
        steps["`recommend --all`"] = _shell(bench, *words)
    most = MOST_GIGABYTES[data.name, model]
    wanted, met = f"{most} GB", all(step["peak_bytes"] <= most * 1e9 for step in steps.values())
    if model == "bayes":
        ratio = steps["`fit`"]["seconds"] / _fit(bench, data, "als")["seconds"]
        limit = 15 if data.name == "100m" else 30
        wanted, met = f"{wanted}, {limit}× ALS; it is {times(ratio)}", met and ratio <= limit
    row = {"Set": data.name, "Model": "ALS" if model == "als" else f"`{model}`"}
    row["RMSE"] = f"{steps['`predict`']['rmse']:.4f}"
    for name, step in steps.items():
        row[name] = f"{duration(step['seconds'])}, {megabytes(step['peak_bytes'])}"
    return row | target(wanted, met)


def _growth_rows(bench: Bench, data: Generated) -> list[dict[str, str]]:
    bench.ours((tenth := SETS["10m"]).write)
    small, large = (_fit(bench, each, "als", "--ranker", "none") for each in (tenth, data))
    loading = bench.ours(partial(load_and_hash, data.folder / "model.ft"))
    growth = large["seconds"] / small["seconds"] / 10
    load = loading["load"] / loading["hash"]
    loaded = (
        f"Loading the `100m` model ({megabytes(loading['bytes'])}, {duration(loading['load'])})"
    )
    return [
        {"Measure": "ALS `fit` per rating, `100m` over `10m`", "Ratio": times(growth)}
        | target("≤ 2×", growth <= 2),
        {"Measure": f"{loaded}, over reading and hashing it", "Ratio": times(load)}
        | target("≤ 3×", load <= 3),
    ]


def _peer_rows(bench: Bench, data: Generated) -> list[dict[str, str]]:
    def row(name: str, result: Result, error: float) -> dict[str, str]:
        figures = {"Time": duration(result["seconds"]), "RMSE": f"{error:.4f}"}
        return {"ALS on `100m`": name, **figures, "Peak memory": megabytes(result["peak_bytes"])}

    fit, predict = _fit(bench, data, "als", "--ranker", "none"), _predict(bench, data)
    peer = bench.peer("cmfrec", partial(cmfrec.als, exact=False, split="100m"))
    speed = peer["seconds"] / fit["seconds"]
    judged = {"Speed": f"{times(speed)} cmfrec"} | target("4× cmfrec", speed >= 4)
    return [row("foretaste", fit, predict["rmse"]) | judged, row("cmfrec", peer, peer["rmse"])]
