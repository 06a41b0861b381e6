"""The default model beside myFM: the time and the error of one fit."""

from functools import partial

from benchmarks.contenders import myfm, ours
from benchmarks.harness.bench import Bench
from benchmarks.harness.jobs import Job, Ours, compare
from benchmarks.harness.section import Section, Table

ORDER = 20

GOAL = 0.8212

METHOD = """
    Both are Gibbs samplers that learn from who rated what, here on ml-1m, and neither is tuned.
    myFM's regression runs 100 sweeps at rank 32, with a relation block for each side, and uses one
    thread, which is all that it can. Only fitting is timed.
"""


def run(bench: Bench) -> Section:
    default = Ours(partial(ours.fit, "BayesianFactors"), {"myFM": 10}, GOAL)
    peers = {"myFM": partial(myfm.gibbs, rank=32, sweeps=100)}
    rows, points = compare(bench, [Job("Default model", [default], peers, chart_label="Bayesian")])
    return Section("The default model against myFM", METHOD, [Table("", rows)], points)
