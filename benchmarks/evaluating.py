"""Surprise's published table, and the time that a comparison and a search take."""

import re
from functools import partial

import foretaste as ft
from benchmarks import ROOT
from benchmarks.contenders.ours import COMMAND
from benchmarks.harness.bench import Bench, Result
from benchmarks.harness.section import Section, Table, duration, target
from benchmarks.harness.splits import DATA
from benchmarks.harness.timing import best_of, best_of_command

ORDER = 55
JOBS = "surprise-table", "comparing", "tuning"

ML_100K = DATA / "files" / "ml-100k" / "u.data"
TOLERANCE, MOST_SECONDS, TRIALS = 0.005, 10, 50

SURPRISE = """
    RMSE over 5 folds with the settings of [Coming from another library](migrating.md), beside the
    table in Surprise's README:
"""
COMPARING = "The default comparison of nine models, as a whole process with compiled code cached:"
TUNING = f"""
    {TRIALS} trials, with the test and the refit. RMSE is on the test part, which the search never
    sees. The defaults stay unless a trial beats them by more than chance:
"""


def run(bench: Bench) -> Section:
    if bench.job == "surprise-table":
        table = Table(SURPRISE, _surprise_rows(bench))
    elif bench.job == "comparing":
        table = Table(COMPARING, [_comparing_row(bench), _comparing_row(bench, "--top", "10")])
    else:
        table = Table(TUNING, [_tuning_row(bench, name) for name in ("factors", "item-knn")])
    return Section("Evaluating and tuning", "All on MovieLens 100K.", [table])


def surprise_table() -> dict[str, tuple[str, float]]:
    """Our spec and the published RMSE for each of Surprise's classes, as the manual has them."""
    page = (ROOT / "docs" / "migrating.md").read_text("utf-8")
    rows = re.findall(r"^\| `(\w+)\(\)` \| `(\S+)` \| (0\.\d+) \|$", page, re.MULTILINE)
    return {name: (spec, float(published)) for name, spec, published in rows}


def five_folds() -> Result:
    specs = [spec for spec, _ in surprise_table().values()]
    return {"rmse": ft.evaluate(specs, ML_100K, folds=5)["rmse"].to_list()}


def comparing(options: tuple[str, ...]) -> Result:
    return {"seconds": best_of_command(*COMMAND, "evaluate", ML_100K, *options)[0]}


def tuning(name: str) -> Result:
    seconds, tuned = best_of(lambda: ft.tune(name, ML_100K, trials=TRIALS), warm_up=True)
    rmse = tuned.test["rmse"]
    return {"seconds": seconds, "winner": tuned.model.spec, "start": rmse[0], "end": rmse[-1]}


def _surprise_rows(bench: Bench) -> list[dict[str, str]]:
    pairs = zip(surprise_table().items(), bench.ours(five_folds)["rmse"], strict=True)
    return [
        {"Surprise": f"`{name}`", "Published": f"{published:.3f}", "foretaste": f"{ours:.4f}"}
        | target(f"within {TOLERANCE}", abs(ours - published) <= TOLERANCE)
        for (name, (_, published)), ours in pairs
    ]


def _comparing_row(bench: Bench, *options: str) -> dict[str, str]:
    seconds = bench.ours(partial(comparing, options))["seconds"]
    row = {"Command": f"`{' '.join(['foretaste evaluate', *options])}`", "Time": duration(seconds)}
    return row | target(f"< {MOST_SECONDS} s", seconds < MOST_SECONDS)


def _tuning_row(bench: Bench, name: str) -> dict[str, str]:
    result = bench.ours(partial(tuning, name))
    row = {
        "Model": f"`{name}`",
        "Time": duration(result["seconds"]),
        "Default RMSE": f"{result['start']:.4f}",
        "Tuned RMSE": f"{result['end']:.4f}",
    }
    # `factors` chooses its own penalty, so only the kNN has to improve.
    is_better = result["end"] < result["start"] or result["winner"] == name == "factors"
    wanted = "no worse" if name == "factors" else "better"
    return row | target(
        f"< {MOST_SECONDS} s, {wanted}", result["seconds"] < MOST_SECONDS and is_better
    )
