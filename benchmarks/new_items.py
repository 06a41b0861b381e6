"""Films that nobody has rated, known by their genres, descriptions and embeddings."""

from functools import partial

import polars as pl

import foretaste as ft
from benchmarks.asking import ndcg
from benchmarks.contenders.encoder import EMBEDDINGS, FILMS, encode_descriptions
from benchmarks.harness.bench import Bench, Result
from benchmarks.harness.section import Section, Table, target
from benchmarks.harness.splits import rmse

ORDER = 46

METHOD = """
    The films of ml-latest-small whose id ends in 3 are held out whole. The default model is fitted
    without them, and then given their attributes by `update(items=...)`. RMSE is over all their
    ratings. nDCG@10 is that of lists of those films alone, for ratings of 4 or more. Descriptions
    are plots from TMDB. Embeddings are those of all-MiniLM-L6-v2, by the recipe in
    [Recipes](recipes.md), for the first 128 tokens.
"""

# The columns given, with the greatest RMSE and the least nDCG that meet the target.
CASES = {
    "Genres and year": (["genres", "year"], None),
    "With descriptions": (["genres", "year", "description"], (0.948, 0.105)),
    "With embeddings too": (["genres", "year", "description", "embedding"], (0.938, 0.12)),
}


def run(bench: Bench) -> Section:
    bench.peer("sentence-transformers", encode_descriptions)
    rows = []
    for name, (columns, goal) in CASES.items():
        found = bench.ours(partial(measure, columns))
        rows.append(
            {"Given": name, "RMSE": f"{found['rmse']:.4f}", "nDCG@10": f"{found['ndcg']:.3f}"}
        )
        if goal:
            met = found["rmse"] <= goal[0] and found["ndcg"] >= goal[1]
            rows[-1] |= target(f"RMSE {goal[0]}, nDCG {goal[1]}", met)
    return Section("New items", METHOD, [Table("", rows)])


def measure(columns: list[str]) -> Result:
    year = pl.col("title").str.extract(r"\((\d{4})\)\s*$").cast(pl.Int64)
    films = pl.read_csv(FILMS / "movies.csv").with_columns(year=year)
    for more in FILMS / "descriptions.parquet", EMBEDDINGS / "*.parquet":
        films = films.join(pl.read_parquet(more), on="movieId", how="left")
    films = films.select(pl.col("movieId").alias("item"), "title", *columns)
    ratings, is_new = ft.read_ratings(FILMS / "ratings.csv").to_frame(), pl.col("item") % 10 == 3
    model = ft.BayesianFactors().fit(ratings.filter(~is_new), items=films.filter(~is_new))
    model.recommend(1)  # so that the ranker, too, has learned before they come
    model, test = model.update(items=films.filter(is_new)), ratings.filter(is_new)
    lists = model.recommend(allow=test["item"].unique(), min_ratings=0)
    predictions = model.predict(test["user"], test["item"])
    return {"rmse": rmse(predictions, test["rating"]), "ndcg": ndcg(lists, test)}
