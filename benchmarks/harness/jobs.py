"""A job that foretaste and its peers each do, and the table that compares them."""

import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from benchmarks.harness.bench import Bench, Result
from benchmarks.harness.section import Point, duration, megabytes, target, times

PACKAGES = {"Surprise": "scikit-surprise"}


@dataclass(frozen=True)
class Ours:
    """One of our ways to do a job. `speedups` is how many times as fast as each peer it must be."""

    measurement: Callable[[], Result]
    speedups: dict[str, float]
    rmse: float | None = None
    variant: str = ""
    as_good_lists: bool = False  # whether its nDCG must be no lower than any peer's

    @property
    def name(self) -> str:
        return f"foretaste, {self.variant}" if self.variant else "foretaste"


@dataclass(frozen=True)
class Job:
    title: str
    ours: list[Ours]
    peers: dict[str, Callable[[], Result]] = field(default_factory=dict)
    chart_label: str | None = None


def compare(bench: Bench, jobs: Iterable[Job]) -> tuple[list[dict[str, str]], list[Point]]:
    """Run the jobs, and return a row for each contender and the points to chart."""
    rows, points = [], []
    for job in jobs:
        print(job.title, file=sys.stderr)
        theirs = {
            name: bench.peer(PACKAGES.get(name, name.lower()), job.peers[name])
            for name in _peers_to_run(bench, job)
        }
        entries = [] if bench.only == "peers" else job.ours
        ours = {entry.name: bench.ours(entry.measurement) for entry in entries}
        judged = {entry.name: judge(entry, ours[entry.name], theirs) for entry in entries}
        for place, (name, result) in enumerate((ours | theirs).items()):
            heading = {"Job": "" if place else job.title, "Library": name}
            rows.append(heading | _figures(result) | judged.get(name, {}))
            if job.chart_label:
                points.append(Point(job.chart_label, name, result["seconds"], result["rmse"]))
    return rows, points


def judge(entry: Ours, result: Result, theirs: dict[str, Result]) -> dict[str, str]:
    """Our speed against each peer that ran, and whether every part of the target is met."""
    ratios = {name: peer["seconds"] / result["seconds"] for name, peer in theirs.items()}
    if not ratios.keys() >= entry.speedups.keys():
        return {}
    wanted = [f"{times(least)} {name}" for name, least in entry.speedups.items()]
    met = all(ratios[name] >= least for name, least in entry.speedups.items())
    if entry.rmse is not None:
        wanted.append(f"RMSE ≤ {entry.rmse}")
        met = met and result["rmse"] <= entry.rmse
    if entry.as_good_lists:
        wanted.append("an nDCG as good")
        met = met and all(result["ndcg"] >= peer.get("ndcg", 0) for peer in theirs.values())
    speed = ", ".join(f"{times(ratio)} {name}" for name, ratio in ratios.items())
    return {"Speed": speed} | target(", ".join(wanted), met)


def _peers_to_run(bench: Bench, job: Job) -> list[str]:
    if bench.only == "ours":
        return []
    named = {name for entry in job.ours for name in entry.speedups}
    return [name for name in job.peers if bench.all_peers or name in named]


def _figures(result: Result) -> dict[str, str]:
    error = {"RMSE": f"{result['rmse']:.4f}"} if "rmse" in result else {}
    error |= {"nDCG@10": f"{result['ndcg']:.3f}"} if "ndcg" in result else {}
    memory = {"Peak memory": megabytes(result["peak_bytes"])}
    return {"Time": duration(result["seconds"])} | error | memory
