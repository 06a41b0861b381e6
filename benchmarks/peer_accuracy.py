"""Run the peers whose errors the accuracy suite quotes. All twelve splits take over an hour."""

from functools import partial

from benchmarks.accuracy import QUOTED
from benchmarks.contenders import cmfrec, myfm
from benchmarks.harness.bench import Bench
from benchmarks.harness.section import Section, Table, target

ORDER = 11
ON_REQUEST = True
JOBS = {f"peers-{split}": split for split in QUOTED}

SWEEPS = 200
CONTINUOUS = ("jester",)
TOLERANCE = 0.005

METHOD = """
    Seeds and grids differ from those of the quoted run, so the figures differ a little. A quoted
    figure is fair to its peer if the run here is not clearly better.
"""


def run(bench: Bench) -> Section:
    split = JOBS[bench.job]
    sampler = partial(myfm.gibbs, 32 if split == "ml-1m" else 16, SWEEPS, split)
    runs = [bench.peer("myfm", sampler)]
    if split not in CONTINUOUS:
        runs.append(bench.peer("myfm", partial(sampler, ordinal=True)))
    quoted = QUOTED[split]
    figures = {
        "Tuned bias": (bench.peer("cmfrec", partial(cmfrec.best_bias, split))["rmse"], quoted.bias),
        "cmfrec": (
            bench.peer("cmfrec", partial(cmfrec.best_factors, split))["rmse"],
            quoted.cmfrec,
        ),
        "myFM": (min(each["rmse"] for each in runs), quoted.myfm),
    }
    if quoted.myfm_log_loss:
        figures["myFM's log loss"] = runs[-1]["log_loss"], quoted.myfm_log_loss
    rows = [
        {"Split": split, "Peer": peer, "Run": f"{found:.4f}", "Quoted": f"{given:.4f}"}
        | target(f"quoted ≤ run + {TOLERANCE:.1%}", given <= found * (1 + TOLERANCE))
        for peer, (found, given) in figures.items()
    ]
    return Section("The peers' accuracy", METHOD, [Table("", rows)])
