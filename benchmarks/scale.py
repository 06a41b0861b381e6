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
    Each time is one whole process. `fit` reads, fits and saves; `predict` loads the model and
    writes a million predictions; `recommend --all` writes every user's top 10:
"""
PEER = """
    Our time is the whole process above, from Parquet to the saved model. cmfrec's is its fit alone,
    from a matrix in memory:
"""


def run(bench: Bench) -> Section:
    rows, als = [], {}
    for name in "10m", "10m-wide", "100m":
        data = SETS[name]
        bench.ours(data.write)
        als[name] = fit, *rest = _through_the_shell(bench, data, ours.ALS_SPEC, recommend=True)
        rows.append(_row(name, "ALS", fit, *rest))
        if name == "100m":
            rows[-1] |= target("`fit` within 4 GB", fit["peak_bytes"] <= 4e9)
            loading = bench.ours(partial(load_and_hash, data.folder / "model.ft"))
            continue
        bayes = _through_the_shell(bench, data, "bayes", recommend=True)
        met = bayes[0]["peak_bytes"] <= 3e9 and bayes[0]["seconds"] < 30 * fit["seconds"]
        rows.append(_row("", "`bayes`", *bayes) | target("`fit` within 3 GB and 30× ALS", met))
        knn = _through_the_shell(bench, data, "item-knn", recommend=False)
        met = max(step["peak_bytes"] for step in knn) <= 2e9
        rows.append(_row("", "`item-knn`", *knn) | target("within 2 GB", met))
    tables = [Table(SHELL, rows), Table("", _growth_rows(als, loading))]
    if bench.only != "ours":
        tables.append(Table(PEER, _peer_rows(bench, *als["100m"][:2])))
    return Section("Scale on one machine", METHOD, tables)


def load_and_hash(path: Path) -> Result:
    return {
        "bytes": path.stat().st_size,
        "hash": best_of(lambda: hashlib.sha256(path.read_bytes()).digest())[0],
        "load": best_of(lambda: ft.load(path), warm_up=True)[0],
    }


def _through_the_shell(bench: Bench, data: Generated, spec: str, recommend: bool) -> list[Result]:
    def shell(*words: object) -> Result:
        return bench.ours(partial(ours.command, *words))

    model, out = data.folder / "model.ft", data.folder / "out.parquet"
    fit = shell("fit", data.train, "--model", spec, "-o", model)
    predict = shell("predict", model, "--pairs", data.test, "--no-time", "-o", out)
    predicted, ratings = pl.read_parquet(out)["prediction"], pl.read_parquet(data.test)["rating"]
    steps = [fit, predict | {"rmse": splits.rmse(predicted, ratings)}]
    return [*steps, shell("recommend", model, "--all", "-o", out)] if recommend else steps


def _row(name: str, model: str, *steps: Result) -> dict[str, str]:
    cells = (f"{duration(step['seconds'])}, {megabytes(step['peak_bytes'])}" for step in steps)
    figures = dict(zip(("`fit`", "`predict`", "`recommend --all`"), cells, strict=False))
    return {"Set": name, "Model": model, "RMSE": f"{steps[1]['rmse']:.4f}"} | figures


def _growth_rows(als: dict[str, list[Result]], loading: Result) -> list[dict[str, str]]:
    growth = als["100m"][0]["seconds"] / als["10m"][0]["seconds"] / 10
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


def _peer_rows(bench: Bench, fit: Result, predict: Result) -> list[dict[str, str]]:
    def row(name: str, result: Result, error: float) -> dict[str, str]:
        figures = {"Time": duration(result["seconds"]), "RMSE": f"{error:.4f}"}
        return {"ALS on `100m`": name, **figures, "Peak memory": megabytes(result["peak_bytes"])}

    peer = bench.peer("cmfrec", partial(cmfrec.als, exact=False, split="100m"))
    speed = peer["seconds"] / fit["seconds"]
    judged = {"Speed": f"{times(speed)} cmfrec"} | target("4× cmfrec", speed >= 4)
    return [row("foretaste", fit, predict["rmse"]) | judged, row("cmfrec", peer, peer["rmse"])]
