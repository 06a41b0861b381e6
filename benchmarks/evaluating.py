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

ML_100K = DATA / "files" / "ml-100k" / "u.data"
TOLERANCE, MOST_SECONDS, TRIALS = 0.005, 10, 50

SURPRISE = """
    RMSE over 5 folds with the settings of [Coming from another library](migrating.md), beside the
    table in Surprise's README:
"""
COMPARING = "The default comparison of all models, with compiled code cached:"
TUNING = f"""
    {TRIALS} trials of `factors`, with the test and the refit. RMSE is on the test part, which the
    search never sees. The defaults stay unless a trial beats them by more than chance:
"""


def run(bench: Bench) -> Section:
    tables = [
        Table(SURPRISE, _surprise_rows(bench)),
        Table(COMPARING, _comparing_rows(bench)),
        Table(TUNING, [_tuning_row(bench, seed) for seed in range(bench.seeds)]),
    ]
    return Section("Evaluating and tuning", "All on MovieLens 100K.", tables)


def surprise_table() -> dict[str, tuple[str, float]]:
    """Our spec and the published RMSE for each of Surprise's classes, as the manual has them."""
    page = (ROOT / "docs" / "migrating.md").read_text("utf-8")
    rows = re.findall(r"^\| `(\w+)\(\)` \| `(\S+)` \| (0\.\d+) \|$", page, re.MULTILINE)
    return {name: (spec, float(published)) for name, spec, published in rows}


def five_folds() -> Result:
    specs = [spec for spec, _ in surprise_table().values()]
    return {"rmse": ft.evaluate(specs, ML_100K, folds=5)["rmse"].to_list()}


def comparing() -> Result:
    seconds, table = best_of(lambda: ft.evaluate(None, ML_100K), warm_up=True)
    process = best_of_command(*COMMAND, "evaluate", ML_100K)[0]
    return {"models": len(table), "call": seconds, "process": process}


def tuning(seed: int) -> Result:
    seconds, tuned = best_of(
        lambda: ft.tune("factors", ML_100K, trials=TRIALS, seed=seed), warm_up=True
    )
    rmse = tuned.test["rmse"]
    return {"seconds": seconds, "winner": tuned.model.spec, "start": rmse[0], "end": rmse[-1]}


def _surprise_rows(bench: Bench) -> list[dict[str, str]]:
    pairs = zip(surprise_table().items(), bench.ours(five_folds)["rmse"], strict=True)
    return [
        {"Surprise": f"`{name}`", "Published": f"{published:.3f}", "foretaste": f"{ours:.4f}"}
        | target(f"within {TOLERANCE}", abs(ours - published) <= TOLERANCE)
        for (name, (_, published)), ours in pairs
    ]


def _comparing_rows(bench: Bench) -> list[dict[str, str]]:
    result = bench.ours(comparing)
    ways = {
        "call": "`ft.evaluate`, from the file",
        "process": "`foretaste evaluate`, whole process",
    }
    return [
        {"Run": text, "Models": str(result["models"]), "Time": duration(result[way])}
        | target(f"< {MOST_SECONDS} s", result[way] < MOST_SECONDS)
        for way, text in ways.items()
    ]


def _tuning_row(bench: Bench, seed: int) -> dict[str, str]:
    result = bench.ours(partial(tuning, seed))
    row = {
        "Seed": str(seed),
        "Time": duration(result["seconds"]),
        "Winner": f"`{result['winner']}`",
        "Its RMSE": f"{result['end']:.4f}",
        "Default RMSE": f"{result['start']:.4f}",
    }
    met = result["seconds"] < MOST_SECONDS and result["end"] <= result["start"]
    return row | target(f"< {MOST_SECONDS} s, no worse", met)
