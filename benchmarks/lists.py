"""How good the lists are: on eleven real sets, for newcomers, and among new items."""

from functools import partial
from typing import Any

import numpy as np
import polars as pl

import foretaste as ft
from benchmarks.harness.bench import Bench, Result
from benchmarks.harness.list_sets import Split
from benchmarks.harness.section import Section, Table, target
from benchmarks.harness.splits import DATA
from foretaste.evaluation.lists import ListJudge

ORDER = 15

METHOD = """
    nDCG@10 (on gowalla, @20) over all the items that a user has not had, for known users with a
    hit to find. A hit is a test event, or a test rating in the top quarter of the scale. Sets named
    `-future` hold out the latest tenth, `-last` each user's last five and `-next` each user's last
    one. The others are random splits, fitted without their times. Everything has its default
    settings. "Default" is `BayesianFactors` with its blend where there are ratings, and `Blend`
    alone where there are none. The other rankers stand alone. No setting was chosen on a test part.
"""
NEWCOMERS = """
    ml-latest-small with its genres. Users whose id is divisible by 5 are left out of the fit, and
    then give five random ratings each, five times over. A genre's films are three random ones of
    its 50 most rated, given 5 stars, 30 times over:
"""
COLD = """
    ml-latest-small without the films whose id ends in 3. Each user's list is drawn from those films
    alone, and a rating of 4 or more is a hit:
"""

GOALS = {
    "ml-100k-u1": 0.500,
    "ml-small": 0.288,
    "ml-1m": 0.330,
    "douban": 0.145,
    "tweetings-future": 0.125,
    "ml-100k-last": 0.200,
    "ml-small-last": 0.120,
    "books-mixed": 0.115,
    "ml-1m-next": 0.190,
    "beauty-next": 0.067,
    "gowalla": 0.162,
}
JOBS = dict.fromkeys([*(f"lists-{name}" for name in GOALS), "first-lists", "cold-lists"])
GENRES = "Horror", "Animation", "Romance", "Sci-Fi", "Musical", "War", "Western"
FILMS = DATA / "files" / "ml-latest-small"


def run(bench: Bench) -> Section:
    def is_chosen(job: str) -> bool:
        return not bench.jobs or job in bench.jobs

    rows = []
    for name, goal in GOALS.items():
        if is_chosen(f"lists-{name}"):
            result = bench.ours(partial(on_a_set, name))
            figures = {key: f"{value:.4f}" for key, value in result["ndcg"].items()}
            met = result["ndcg"]["Default"] >= goal
            rows.append({"Set": name, **figures} | target(f"≥ {goal:.3f}", met))
            if "papers" in result:
                rows.append(
                    {
                        "Set": f"{name}, not fitted on the last training item",
                        "Default": f"{result['papers']:.4f}",
                    }
                )
    tables = [Table("", rows)]
    if is_chosen("first-lists"):
        tables.append(Table(NEWCOMERS, _newcomer_rows(bench.ours(newcomers))))
    if is_chosen("cold-lists"):
        tables.append(Table(COLD, _cold_rows(bench.ours(cold_films))))
    return Section("Lists", METHOD, [table for table in tables if table.rows])


def on_a_set(name: str) -> Result:
    split = Split.read(name)
    default = ft.BayesianFactors() if "rating" in split.table else ft.Blend()
    others = ft.Popular(), ft.PureSVD(), ft.ImplicitALS(), ft.EASE()
    models = {f"`{ranker.name}`": ranker for ranker in others} | {"Default": default}
    ndcg = {key: split.quality_of(each.fit(split.train))["ndcg"] for key, each in models.items()}
    return {"ndcg": ndcg} | ({"papers": _as_in_papers(split)} if name == "beauty-next" else {})


def _as_in_papers(split: Split) -> float:
    """Papers on next items keep the last training item for validation, so it is history only."""
    table = split.table.sort("user", "position")
    earlier = table.filter(~pl.col("user").is_last_distinct())
    ranker = ft.Blend().fit(ft.read_events(earlier, order="position"))
    known = table.join(earlier, on="item", how="semi", maintain_order="left")
    lists = [
        ranker.for_user(items).recommend(split.n).with_columns(user=pl.lit(user))
        for user, items in known.group_by("user").agg("item").iter_rows()
    ]
    return split.quality(pl.concat(lists))["ndcg"]


def newcomers() -> Result:
    ratings, films = ft.read_ratings(FILMS / "ratings.csv").to_frame(), FILMS / "movies.csv"
    is_new, random = pl.col("user") % 5 == 0, np.random.default_rng(0)
    model = ft.BayesianFactors().fit(train := ratings.filter(~is_new), items=films)
    best_known = train["item"].value_counts().sort("count", "item", descending=True)["item"]
    genres = dict(pl.read_csv(films).select("movieId", "genres").iter_rows())

    def listed(history: dict[Any, float]) -> set[Any]:
        return set(model.for_user(history).recommend()["item"])

    def share_of(genre: str) -> float:
        pool = [item for item in best_known if genre in genres[item]][:50]
        loved = (random.choice(pool, 3, replace=False).tolist() for _ in range(30))
        found = [item for three in loved for item in listed(dict.fromkeys(three, 5))]
        return float(np.mean([genre in genres[item] for item in found]))

    def ndcg_from_five(seed: int) -> float:
        new = ratings.filter(is_new).sample(fraction=1, shuffle=True, seed=seed)
        is_given = pl.int_range(pl.len()).over("user") < 5
        given, rest = new.filter(is_given), new.filter(~is_given)
        lists = [
            model.for_user(dict(zip(*history, strict=True))).recommend().with_columns(user=user)
            for user, *history in given.group_by("user").agg("item", "rating").iter_rows()
        ]
        judge = ListJudge(ft.read_ratings(given), ft.read_ratings(rest), 4)
        return float(judge.judge(pl.concat(lists), 10).by_user["ndcg"].mean())

    shared = [len(listed({item: 5}) & listed({item: 0.5})) for item in best_known[:200]]
    return {
        "shared": float(np.mean(shared)),
        "genres": {genre: share_of(genre) for genre in GENRES},
        "ndcg": float(np.mean([ndcg_from_five(seed) for seed in range(5)])),
    }


def cold_films() -> Result:
    ratings, is_cold = ft.read_ratings(FILMS / "ratings.csv").to_frame(), pl.col("item") % 10 == 3
    train, test = (ft.read_ratings(ratings.filter(kept)) for kept in (~is_cold, is_cold))
    year = pl.col("title").str.extract(r"\((\d{4})\)\s*$").cast(int)
    films = pl.read_csv(FILMS / "movies.csv").with_columns(year=year)
    plots = films.join(pl.read_parquet(FILMS / "descriptions.parquet"), on="movieId", how="left")
    judge, cold = ListJudge(train, test, 4), test.items.values.tolist()

    def ndcg(items: pl.DataFrame) -> float:
        lists = ft.Blend().fit(train, items=items).recommend(judge.users, allow=cold, min_ratings=0)
        return float(judge.judge(lists, 10).by_user["ndcg"].mean())

    return {"plain": ndcg(films), "text": ndcg(plots)}


def _newcomer_rows(result: Result) -> list[dict[str, str]]:
    def row(measure: str, figure: str, goal: str, met: bool) -> dict[str, str]:
        return {"Measure": measure, "Figure": figure} | target(goal, met)

    ndcg, shared = result["ndcg"], result["shared"]
    opposite = "Items of 10 that 5 and 0.5 stars for one of the 200 most rated films both bring"
    return [
        row("nDCG@10 from five ratings", f"{ndcg:.3f}", "≥ 0.43", ndcg >= 0.43),
        row(opposite, f"{shared:.1f}", "≤ 5", shared <= 5),
        *(
            row(f"{genre} films, from three loved ones", f"{share:.0%}", "≥ 30%", share >= 0.3)
            for genre, share in result["genres"].items()
        ),
    ]


def _cold_rows(result: Result) -> list[dict[str, str]]:
    return [
        {"`Blend`, given": "Genres and year", "nDCG@10": f"{result['plain']:.3f}"},
        {"`Blend`, given": "Descriptions too", "nDCG@10": f"{result['text']:.3f}"}
        | target("≥ 0.105", result["text"] >= 0.105),
    ]
