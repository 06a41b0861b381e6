"""Fitting on inputs of other shapes and sizes, beside the peers."""

import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from benchmarks.contenders import cmfrec, cornac, ours
from benchmarks.harness.bench import Bench
from benchmarks.harness.generated import SETS
from benchmarks.harness.section import Section, Table, duration, target, times

ORDER = 45

INPUTS = "tiny", "ml-100k-u1", "epinions", "jester", "10m-text"
AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+bmi,+bmi2,+popcnt"}

METHOD = """
    The jobs of the fitting section with 50 factors, against the same peers. `tiny` is 500 simulated
    ratings, epinions is wide and sparse, jester is narrow and dense, and `10m-text` is 10 million
    simulated ratings with text ids, shuffled. The peers get row numbers. The command also prints
    8 and 200 factors, one thread, and code compiled for AVX2.
"""
OTHERS = "With other settings:"


class Case(NamedTuple):
    job: str
    split: str
    ours: Any
    peer: str
    theirs: Any
    threads: int | None = None
    variables: dict[str, str] | None = None


def cases() -> Iterator[Case]:
    def factors(job: str, split: str, k: int, peer: str, theirs: Any, **settings: Any) -> Case:
        fit = partial(ours.fit, "LatentFactors", split, **ours.ALS | settings | {"factors": k})
        return Case(f"{job}, {k} factors", split, fit, peer, partial(theirs, split, k))

    sgd = {"solver": "sgd", "iterations": 20, "regularization": 0.05}
    for split in INPUTS:
        bias = partial(ours.fit, "Bias", split, regularization=10)
        yield Case("Bias", split, bias, "cmfrec", partial(cmfrec.bias, 10, split))
        is_large = split == "10m-text"
        for k in (8, 50) if is_large else (8, 50, 200):
            yield (als := factors("ALS", split, k, "cmfrec", partial(cmfrec.als, False)))
            yield factors("SGD", split, k, "Cornac", cornac.sgd, **sgd)
            if k == 50 and split in ("ml-100k-u1", "jester"):
                yield als._replace(job=f"{als.job}, one thread", threads=1)
                yield als._replace(job=f"{als.job}, AVX2", variables=AVX2)
        if not is_large:
            exact = partial(cmfrec.als, True)
            yield factors("Exact ALS", split, 50, "cmfrec", exact, solver="als-exact")
    for split in "ml-100k-u1", "jester":
        knn = partial(ours.fit_and_predict, "ItemKNN", split, centering="mean")
        yield Case("Item kNN", split, knn, "Cornac", partial(cornac.knn, "ItemKNN", split))


def job_of(case: Case) -> str:
    return f"{case.job.partition(',')[0]} {case.split}".lower().replace(" ", "-")


JOBS = sorted(dict.fromkeys(map(job_of, cases())), key=lambda job: job.partition("-")[0])


def run(bench: Bench) -> Section:
    usual, others = [], []
    for case in [case for case in cases() if job_of(case) == bench.job and not bench.only]:
        if case.split in SETS:
            bench.ours(SETS[case.split].write)
        print(case.job, case.split, file=sys.stderr)
        runner = replace(bench, threads=case.threads or bench.threads)
        mine = runner.ours(case.ours, **case.variables or {})
        theirs = runner.peer(case.peer.lower(), case.theirs)
        speed, least = theirs["seconds"] / mine["seconds"], 1 if case.split == "tiny" else 2
        row = {
            "Job": case.job,
            "Input": case.split,
            "Time": duration(mine["seconds"]),
            "Speed": f"{times(speed)} {case.peer}",
            "RMSE": f"{mine['rmse']:.4f}",
            "Peer's RMSE": f"{theirs['rmse']:.4f}",
        }
        met = speed >= least and not mine["rmse"] > 1.01 * theirs["rmse"]
        row |= target(f"{times(least)}, RMSE + 1%", met)
        if "," in (name := case.job.removesuffix(", 50 factors")):
            others.append(row)
        else:
            usual.append(row | {"Job": name})
    return Section("Other shapes of data", METHOD, [Table("", usual)], [], [Table(OTHERS, others)])
