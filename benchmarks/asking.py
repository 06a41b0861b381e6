"""Filters, novelty, diversity and reasons: what they cost, and whether they do what they say."""

from functools import partial

import numpy as np
import polars as pl

import foretaste as ft
from benchmarks.contenders.encoder import FILMS
from benchmarks.harness.bench import Bench, Result
from benchmarks.harness.section import Section, Table, duration, target, times
from benchmarks.harness.splits import polars_frames
from benchmarks.harness.timing import best_of, per_call

ORDER = 45

METHOD = """
    The default model of ml-latest-small, with its table of films. Reach is the number of films in
    all 610 users' top tens. Horror is its share in the lists of 30 newcomers, each of whom gave
    five stars to three of the 60 most rated horror films. Overlap is the mean Jaccard index of the
    genres of two films in one list. nDCG@10 is that of a model of the training part of a random
    split, without times, for test ratings of 4 or more.

    A reason is checked by leaving it out of the user's history, and scoring the item again. That
    is done for the top three items of 150 users, and compared with leaving out a random other item.
"""

SETTINGS = [
    {},
    *({name: x} for name in ("novelty", "diversity") for x in (0.25, 0.5, 1)),
]
FILTERS = {
    "Horror since 1990": {"genres": "Horror", "year": (1990, None)},
    "Film noir": {"genres": "Film-Noir"},
    "An expression": pl.col("genres").list.contains("Drama") & (pl.col("year") < 1980),
}


def run(bench: Bench) -> Section:
    tables = JOBS[bench.job](bench)
    shown, details = ([], tables) if bench.job == "list-speed" else (tables, [])
    return Section("Shaping lists", METHOD, shown, details=details)


def quality_tables(bench: Bench) -> list[Table]:
    found, rows = bench.ours(measure), []
    for options, row in zip(SETTINGS, found["spread"], strict=True):
        rows.append(
            {
                "Setting": ", ".join(f"`{k}={v}`" for k, v in options.items()) or "Default",
                "nDCG@10": f"{row['ndcg']:.3f}",
                "Reach": f"{row['reach']:,}",
                "Horror": f"{row['horror']:.0%}",
                "Overlap": f"{row['overlap']:.2f}",
            }
        )
        if options == {"novelty": 1}:
            met = row["reach"] >= 2 * found["spread"][0]["reach"] and row["horror"] >= 0.6
            rows[-1] |= target("twice the reach, 60% horror", met)
    share, cases = found["reasons"]
    reasons = {"Cases": f"{cases}", "The reason matters more": f"{share:.1%}"}
    return [
        Table("Novelty and diversity:", rows),
        Table("Reasons:", [reasons | target("95%", share >= 0.95)]),
    ]


def speed_tables(bench: Bench) -> list[Table]:
    found, rows = bench.ours(seconds)["seconds"], []
    for name, (one, everyone) in found.items():
        rows.append({"List": name, "One user": duration(one), "All users": duration(everyone)})
        if name in FILTERS:
            ratio = max(one / found["Default"][0], everyone / found["Default"][1])
            rows[-1] |= target(f"at most {times(2)} the default", ratio <= 2)
    return [Table("The time of a top ten:", rows)]


JOBS = {"list-quality": quality_tables, "list-speed": speed_tables}


def measure() -> Result:
    films, ratings = FILMS / "movies.csv", ft.read_ratings(FILMS / "ratings.csv")
    train, test = polars_frames("ml-small")
    model = ft.BayesianFactors().fit(ratings, items=films)
    trained = ft.BayesianFactors().fit(ft.read_ratings(train, time=False), items=films)
    genres = pl.read_csv(films).select("movieId", pl.col("genres").str.split("|")).rows()
    genres_of = {film: set(own) for film, own in genres}
    return {
        "spread": [
            {"ndcg": ndcg(trained.recommend(**options), test), **spread(model, genres_of, options)}
            for options in SETTINGS
        ],
        "reasons": reasons_that_matter(model, ratings.to_frame()),
    }


def ndcg(lists: pl.DataFrame, test: pl.DataFrame, liked: float = 4) -> float:
    wanted = test.filter(pl.col("rating") >= liked).select("user", "item").cast(pl.Int64)
    gains = lists.join(wanted, on=["user", "item"]).select(
        gain=1 / (pl.col("rank") + 1).log(2), user="user"
    )
    users = wanted.group_by("user").len().join(gains.group_by("user").sum(), on="user", how="left")
    ideal = np.cumsum(1 / np.log2(np.arange(2, 12)))[users["len"].to_numpy().clip(max=10) - 1]
    return float(np.mean(users["gain"].fill_null(0).to_numpy() / ideal))


def spread(model: ft.Model, genres_of: dict[int, set[str]], options: dict) -> Result:
    lists, counts = model.recommend(**options), model.fitted.counts[1]
    by_count = model.items_[np.argsort(-counts, kind="stable")].tolist()
    known = [film for film in by_count if "Horror" in genres_of[film]][:60]
    random, horror = np.random.default_rng(0), []
    for _ in range(30):
        fan = model.for_user(dict.fromkeys(random.choice(known, 3, replace=False).tolist(), 5))
        horror += ["Horror" in genres_of[film] for film in fan.recommend(**options)["item"]]
    overlaps = [
        len(genres_of[a] & genres_of[b]) / len(genres_of[a] | genres_of[b])
        for films in lists["item"].reshape((-1, 10)).to_list()
        for place, a in enumerate(films)
        for b in films[:place]
    ]
    return {
        "reach": lists["item"].n_unique(),
        "horror": np.mean(horror),
        "overlap": np.mean(overlaps),
    }


def reasons_that_matter(model: ft.Model, ratings: pl.DataFrame) -> tuple[float, int]:
    random, outcomes = np.random.default_rng(0), []
    for user in random.choice(model.users_, 150, replace=False).tolist():
        own = dict(ratings.filter(user=user).sort("time").select("item", "rating").rows())
        for item, because in model.for_user(own).recommend(3, reasons=1)["item", "because"].rows():
            if because:
                other = random.choice([each for each in own if each != because[0]])
                without = (
                    {k: v for k, v in own.items() if k != gone} for gone in (*because, other)
                )
                first, second = (model.for_user(rest).rank(item)["score"][0] for rest in without)
                outcomes.append(first < second)
    return float(np.mean(outcomes)), len(outcomes)


def seconds() -> Result:
    model = ft.BayesianFactors(iterations=10).fit(FILMS / "ratings.csv", items=FILMS / "movies.csv")
    cases = {"Default": {}} | {name: {"where": where} for name, where in FILTERS.items()}
    cases |= {f"`{k}={v}`": {k: v} for k, v in [("novelty", 1), ("diversity", 0.5), ("reasons", 2)]}
    users = [(user,) for user in model.users_[::12].tolist()]
    calls = {name: partial(model.recommend, **options) for name, options in cases.items()}
    return {"seconds": {k: (per_call(call, users), best_of(call)[0]) for k, call in calls.items()}}
