"""ALS on a local Dask cluster, beside one machine and Spark."""

import os
import signal
from functools import partial
from itertools import count
from unittest.mock import patch

import numpy as np
import polars as pl

import foretaste as ft
from benchmarks.contenders import ours, spark
from benchmarks.harness import splits
from benchmarks.harness.bench import Bench, Result
from benchmarks.harness.generated import SETS
from benchmarks.harness.section import Section, Table, duration, megabytes, target, times
from benchmarks.harness.timing import best_of, threads, timed

ORDER = 80

METHOD = """
    The ALS job of the fitting section, on 10 and 100 million simulated ratings.
    Workers are single-threaded processes
    on this one machine, already started. They talk over plain TCP, as a Dask cluster does by
    default, or over TLS, as those of `--cluster local` do. Our times run from the Parquet parts to
    the fitted model. Spark's is its fit alone, warm, from a cached DataFrame, on `local[2]`.
    Difference is the largest between a prediction and one machine's, over a million pairs.
"""
LIMITED = """
    Four workers on the same cores, each killed by Dask if it nears half the peak memory that
    `foretaste fit` needs on one machine:
"""


def run(bench: Bench) -> Section:
    small, large = SETS["10m"], SETS["100m"]
    for data in small, large:
        bench.ours(data.write)
    runs = bench.ours(ten_million)
    one, two, killed = runs["one"], runs["TLS"], runs["killed"]

    def two_workers(protocol: str) -> dict[str, str]:
        slowdown = runs[protocol]["seconds"] / one["seconds"]
        met = slowdown <= 2 and runs[protocol]["difference"] <= 1e-3
        speed = {"Speed": f"{times(slowdown)} one machine's time"}
        verdict = target("≤ 2× the time, within 0.001", met)
        return _row(f"Two workers, {protocol}", runs[protocol]) | speed | verdict

    rows = [
        _row("One machine", one),
        two_workers("TCP"),
        two_workers("TLS"),
        _row("Two workers, one killed mid-fit", killed)
        | target("the same model", killed["difference"] == two["difference"]),
    ]
    if bench.only != "ours":
        peer = bench.peer("pyspark", partial(spark.als, small.name))
        speed = peer["seconds"] / two["seconds"]
        rows.append(
            _row("Spark", peer)
            | {"Speed": f"over TLS, we are {times(speed)} Spark"}
            | target("10×, at an RMSE as good", speed >= 10 and two["rmse"] <= peer["rmse"])
        )
    words = "fit", large.train, "--model", ours.ALS_SPEC, "-o", large.folder / "model.ft"
    limit = bench.ours(partial(ours.command, *words))["peak_bytes"] // 2
    limited = bench.ours(partial(hundred_million, limit))
    memory = {"Limit for each": megabytes(limit), "Workers lost": str(limited["lost"])}
    verdict = target(
        "none lost, within 0.001", not limited["lost"] and limited["difference"] <= 1e-3
    )
    last = _row("`100m`, four workers", limited) | memory | verdict
    return Section("On a cluster", METHOD, [Table("On `10m`:", rows), Table(LIMITED, [last])])


def ten_million() -> Result:
    from distributed import Client

    from foretaste import cluster
    from foretaste.cluster.training import ClusterTraining
    from foretaste.cluster.workers import local_cluster

    data, model = SETS["10m"], ft.LatentFactors(**ours.ALS)
    runs = {"one": best_of(lambda: model.with_settings().fit(data.train), warm_up=True)}
    with (
        patch("foretaste.cluster.workers.Security.temporary", return_value=None),
        local_cluster(threads()) as workers,
        Client(workers, direct_to_workers=True),
    ):
        runs["TCP"] = best_of(lambda: cluster.fit(model, data.train), warm_up=True)
    with local_cluster(threads()) as workers, Client(workers, direct_to_workers=True):
        runs["TLS"] = best_of(lambda: cluster.fit(model, data.train), warm_up=True)
        steps, solve = count(), ClusterTraining.solve

        def solve_and_kill(*arguments: object) -> object:
            if next(steps) == model.iterations:
                os.kill(workers.workers[0].pid, signal.SIGKILL)
            return solve(*arguments)

        with patch.object(ClusterTraining, "solve", solve_and_kill):
            runs["killed"] = timed(cluster.fit, model, data.train)
    return {name: _judged(*run, runs["one"][1], data.test) for name, run in runs.items()}


def hundred_million(limit: int) -> Result:
    from distributed import Client

    from foretaste import cluster
    from foretaste.cluster.workers import local_cluster

    data = SETS["100m"]
    with local_cluster(4, limit) as workers, Client(workers, direct_to_workers=True) as client:
        before = set(client.nthreads())
        run = timed(cluster.fit, ft.LatentFactors(**ours.ALS), data.train)
        lost = len(before - set(client.nthreads()))
    return _judged(*run, ft.load(data.folder / "model.ft"), data.test) | {"lost": lost}


def _judged(
    seconds: float, model: ft.LatentFactors, reference: ft.LatentFactors, test: object
) -> Result:
    found, expected = (each.predict_frame(test)["prediction"] for each in (model, reference))
    return {
        "seconds": seconds,
        "rmse": splits.rmse(found, pl.read_parquet(test)["rating"]),
        "difference": float(np.abs(found - expected).max()),
    }


def _row(name: str, result: Result) -> dict[str, str]:
    row = {"Run": name, "Time": duration(result["seconds"]), "RMSE": f"{result['rmse']:.4f}"}
    return row | ({"Difference": f"{result['difference']:.0e}"} if result.get("difference") else {})
