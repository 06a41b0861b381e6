"""The rankers' speed beside irspack and implicit, and a blend's costs."""

from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

import foretaste as ft
from benchmarks.contenders import list_peers
from benchmarks.harness.bench import Bench, Result
from benchmarks.harness.generated import SETS
from benchmarks.harness.list_sets import Split
from benchmarks.harness.section import Section, Table, duration, megabytes, target, times
from benchmarks.harness.timing import best_of, per_call, timed
from foretaste.models.catalog import from_spec

ORDER = 45

METHOD = """
    Every ranker is given who had what, without the ratings' values, in its own form in memory.
    nDCG is as under [Lists](#lists). ALS has 64 factors and 10 iterations. irspack's has
    `alpha0=0.1` and `reg=0.01`, implicit's `regularization=10`, and irspack's EASE `reg=500`; ours
    have their defaults. "Matched" is ours with implicit's objective, as nearly as α above 0 allows.
"""
COSTS = "The blend inside a `bias` model of ml-1m, beside `pure-svd` in its place:"
LARGE = "`Blend` alone on simulated ratings with times, in one whole process from Parquet:"

MATCHED = "implicit-als:regularization=10,alpha=0.001"
JOBS = dict.fromkeys(["rank-ml-1m", "rank-gowalla", "blend-costs", "blend-10m", "blend-10m-wide"])


def run(bench: Bench) -> Section:
    chosen = [job for job in JOBS if not bench.jobs or job in bench.jobs]
    races = [row for job in chosen if job.startswith("rank-") for row in _race(bench, job[5:])]
    costs = _cost_rows(bench.ours(blend_costs)) if "blend-costs" in chosen else []
    large = [_large_row(bench, job[6:]) for job in chosen if job.startswith("blend-10m")]
    tables = [table for table in (Table("", races), Table(LARGE, large)) if table.rows]
    return Section("Fitting rankers", METHOD, tables, details=[Table(COSTS, costs)])


def fit(name: str, spec: str, with_lists: bool = False) -> Result:
    split = Split.read(name)
    events = ft.read_events(split.train)

    def work(events: Any = events) -> Any:
        ranker = from_spec(spec).fit(events)
        return ranker, ranker.recommend(n=split.n) if with_lists else None

    work(ft.datasets.simulate(5000).to_events())  # loads the compiled code
    seconds, (ranker, lists) = best_of(work)
    quality = split.quality_of(ranker) if lists is None else split.quality(lists)
    return {"seconds": seconds, **quality}


def blend_costs() -> Result:
    split, result = Split.read("ml-1m"), Result()
    users = split.train.users.values[::30].tolist()
    histories = split.table.filter(pl.col("user").is_in(users)).group_by("user").head(10)
    newcomers = [
        (dict(zip(*history, strict=True)),)
        for _, *history in histories.group_by("user").agg("item", "rating").iter_rows()
    ]

    def costs(model: Any) -> dict[str, float]:
        rating = [(users[0], model.recommend(users[0])["item"][0], 5.0)]
        return {
            "A known user's list": per_call(model.recommend, [(user,) for user in users]),
            "A list from 10 ratings": per_call(lambda h: model.for_user(h).recommend(), newcomers),
            "One new rating, then a list": best_of(
                lambda: model.update(rating).recommend(users[0])
            )[0],
        }

    for spec in "blend", "pure-svd":
        result[spec] = costs(ft.Bias().fit(split.train, ranker=spec))
    return result


def fit_large(name: str) -> Result:
    ratings = ft.read_ratings(SETS[name].train)
    seconds, ranker = timed(ft.Blend().fit, ratings)
    users = ranker.users_[:: len(ranker.users_) // 2000]
    return {"seconds": seconds, "list": timed(ranker.recommend, users)[0] / len(users)}


def _race(bench: Bench, name: str) -> list[dict[str, str]]:
    split = cache(lambda: Split.read(name))

    def peer(package: str, measurement: Any) -> Result:
        with TemporaryDirectory() as folder:
            result = bench.peer(package, partial(measurement, name, file := Path(folder, "l.pq")))
            return result | split().quality(pl.read_parquet(file))

    def row(job: str, library: str, result: Result) -> dict[str, str]:
        figures = {"Time": duration(result["seconds"]), "nDCG": f"{result['ndcg']:.4f}"}
        return {"Set": name, "Job": job, "Library": library, **figures}

    def beside(job: str, spec: str, peers: dict[str, Result]) -> list[dict[str, str]]:
        ours, (rival, best) = bench.ours(partial(fit, name, spec)), min(peers.items(), key=_seconds)
        speed = best["seconds"] / ours["seconds"]
        met = speed >= 2 and ours["ndcg"] >= 0.99 * best["ndcg"]
        first = row(job, "foretaste", ours) | {"Speed": f"{times(speed)} {rival}"}
        return [first | target(f"2× {rival}", met), *(row("", *each) for each in peers.items())]

    implicit = peer("implicit", list_peers.implicit_als)
    als = {"irspack": peer("irspack", list_peers.irspack_als), "implicit": implicit}
    matched = bench.ours(partial(fit, name, MATCHED))
    rows = beside("ALS", "implicit-als", als)
    as_good = target("implicit's nDCG", matched["ndcg"] >= 0.99 * implicit["ndcg"])
    rows.append(row("", "foretaste, matched", matched) | as_good)
    if name == "ml-1m":
        theirs = peer("irspack", list_peers.irspack_ease)
        same = bench.ours(partial(fit, name, "ease:regularization=500"))
        agrees = target("irspack's nDCG ± 0.003", abs(same["ndcg"] - theirs["ndcg"]) <= 0.003)
        rows += [
            *beside("EASE", "ease", {"irspack": theirs}),
            row("", "foretaste, λ = 500", same) | agrees,
        ]
    whole = implicit | {"seconds": implicit["seconds"] + implicit["lists"]}
    blend = bench.ours(partial(fit, name, "blend", with_lists=True))
    ratio = blend["seconds"] / whole["seconds"]
    judged = {"Speed": f"{times(ratio)} implicit's time"} | target("≤ 4×", ratio <= 4)
    return [*rows, row("Fit and all lists", "`Blend`", blend) | judged, row("", "implicit", whole)]


def _seconds(entry: tuple[str, Result]) -> float:
    return entry[1]["seconds"]


def _cost_rows(result: Result) -> list[dict[str, str]]:
    return [
        {"Job": job, **{f"`{spec}`": duration(result[spec][job]) for spec in ("blend", "pure-svd")}}
        for job in result["blend"]
    ]


def _large_row(bench: Bench, name: str) -> dict[str, str]:
    bench.ours(SETS[name].write)
    result = bench.ours(partial(fit_large, name))
    figures = {"Fit": duration(result["seconds"]), "Peak memory": megabytes(result["peak_bytes"])}
    row = {"Set": name, **figures, "Each list, in bulk": duration(result["list"])}
    return row | target("within 3 GB", result["peak_bytes"] <= 3e9)
