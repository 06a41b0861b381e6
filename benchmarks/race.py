"""How soon the default model reaches myFM's accuracy."""

from functools import partial

import foretaste as ft
from benchmarks.contenders import myfm, ours
from benchmarks.harness import splits
from benchmarks.harness.bench import Bench, Result
from benchmarks.harness.jobs import Job, Ours, compare
from benchmarks.harness.section import Section, Table
from benchmarks.harness.timing import timed

ORDER = 20

GOAL = 0.8212
FACTORS = (31, 23, 15)
ITERATIONS = (10, 15, 20, 25, 30, 40, 50, 70, 100, 150)

METHOD = f"""
    Both are Gibbs samplers that learn from who rated what. myFM runs 100 sweeps at rank 32 on
    ml-1m, with a relation block for each side. The goal is an RMSE of {GOAL}.
    We try `BayesianFactors` with {", ".join(map(str, FACTORS))} factors and {ITERATIONS[0]} to
    {ITERATIONS[-1]} iterations, and time the shortest fit that reaches it on the test part. The
    default fit, beside it, knows nothing of the test part. Only fitting is timed.
"""


def run(bench: Bench) -> Section:
    fit = partial(ours.fit, "BayesianFactors")
    entries = [Ours(fit, {"myFM": 10}, GOAL, "default")]
    if bench.only != "peers":
        settings = bench.ours(shortest_fit)["settings"]
        variant = "{factors} factors, {iterations} iterations".format(**settings)
        entries.insert(0, Ours(partial(fit, **settings), {"myFM": 50}, GOAL, variant))
    peers = {"myFM": partial(myfm.gibbs, rank=32, sweeps=100)}
    rows, points = compare(bench, [Job("Gibbs sampling", entries, peers, chart_label="Bayesian")])
    return Section("The default model against myFM", METHOD, [Table("", rows)], points)


def shortest_fit() -> Result:
    """The settings that reach the goal soonest or, if none does, come closest."""
    train, test = splits.polars_frames()
    ratings = ft.read_ratings(train)
    ft.BayesianFactors(factors=FACTORS[0], iterations=ITERATIONS[0]).fit(ratings)  # compiles
    trials = []
    for factors in FACTORS:
        for iterations in ITERATIONS:
            settings = {"factors": factors, "iterations": iterations}
            seconds, model = timed(ft.BayesianFactors(**settings).fit, ratings)
            trials.append((max(ours.rmse(model, test), GOAL), seconds, settings))
            error, soonest, best = min(trials, key=lambda trial: trial[:2])
            if error == GOAL and seconds >= soonest:
                break
    return {"settings": best}
