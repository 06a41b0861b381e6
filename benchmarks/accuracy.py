"""Error and interval coverage with default settings, on nine real splits."""

import sys
from collections.abc import Callable
from functools import partial
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
import polars as pl

import foretaste as ft
from benchmarks.contenders.ours import rmse
from benchmarks.harness import splits
from benchmarks.harness.bench import Bench, Result
from benchmarks.harness.section import Section, Table, target

ORDER = 10


class Quoted(NamedTuple):
    """The peers' test RMSE, measured once on the same splits."""

    bias: float
    cmfrec: float
    myfm: float


PEERS = {
    "ml-100k-u1": Quoted(0.9528, 0.9172, 0.8902),
    "ml-100k-future": Quoted(1.0161, 1.0237, 1.0147),
    "ml-1m": Quoted(0.9055, 0.8424, 0.8206),
    "ml-small": Quoted(0.8561, 0.8397, 0.8066),
    "douban": Quoted(0.7333, 0.7309, 0.7229),
    "filmtrust": Quoted(0.8110, 0.7946, 0.7941),
    "jester": Quoted(4.3378, 3.9822, 3.9685),
    "epinions": Quoted(1.0235, 1.0392, 1.0230),
    "tweetings-future": Quoted(1.6461, 1.6695, 1.6558),
}
FUTURES = [split for split in PEERS if split.endswith("-future")]
BAYES_TARGETS = {"ml-100k-u1": 0.882, "ml-1m": 0.815, "douban": 0.718}
FACTORS_TARGETS = {"ml-100k-u1": 0.925, "ml-1m": 0.847}
ATTRIBUTES_TARGET = 0.872

METHOD = """
    Test RMSE with no settings given, {seeds}. Only training pairs feed a model,
    and test pairs with an unseen user or item count. The `future` splits hold out the latest 10%,
    ml-100k-u1 and douban are published splits, and the rest hold out a random 10%.

    The peers are not run here: their figures are quoted from one earlier run on the same splits.
    Tuned bias is the best of 25 penalty pairs and cmfrec (32 factors, implicit features) the best
    of 7 penalties, both picked on the test part. myFM ran 200 sweeps at rank 16, or 32 on ml-1m.
"""


def run(bench: Bench) -> Section:
    def mean(measurement: Callable[..., Result], *arguments: str) -> Result:
        print(measurement.__name__, *arguments, file=sys.stderr)
        runs = [bench.ours(partial(measurement, *arguments, seed)) for seed in range(bench.seeds)]
        return {key: fmean(run[key] for run in runs) for key in runs[0]}

    results = {split: mean(from_ratings_alone, split) for split in PEERS}
    futures = {split: mean(with_times, split)["rmse"] for split in FUTURES}
    further = _further_rows(mean(with_everything)["rmse"], futures, mean(cold_items))

    def rows(row: Callable[[str, Result], dict[str, str]]) -> list[dict[str, str]]:
        return [{"Split": split} | row(split, result) for split, result in results.items()]

    tables = [
        Table("`BayesianFactors()`, the default model, from ratings alone:", rows(_bayes_row)),
        Table("The simpler models. The target is for `LatentFactors()`:", rows(_factors_row)),
        Table("The default model's 90% intervals, and RMSE by their width:", rows(_interval_row)),
        Table(
            "The default model with more to go on. Test times are passed to it. Attributes are a "
            "film's genres and year, and a user's age, gender and occupation:",
            further,
        ),
    ]
    seeds = "from one seed" if bench.seeds == 1 else f"as the mean of {bench.seeds} seeds"
    return Section("Accuracy", METHOD.format(seeds=seeds), tables)


def from_ratings_alone(split: str, seed: int) -> Result:
    train, test = (part.select("user", "item", "rating") for part in splits.polars_frames(split))
    ratings = ft.read_ratings(train)
    predicted = ft.BayesianFactors(seed=seed).fit(ratings).predict_frame(test)
    return {
        "bias": rmse(ft.Bias().fit(ratings), test),
        "factors": rmse(ft.LatentFactors(seed=seed).fit(ratings), test),
        "bayes": splits.rmse(predicted["prediction"], test["rating"]),
    } | interval_quality(predicted, test["rating"])


def interval_quality(predicted: pl.DataFrame, ratings: pl.Series) -> dict[str, float]:
    """The share of ratings inside their interval, and the RMSE of the extreme fifths by width."""
    by_width = predicted.with_columns(rating=ratings).sort(
        pl.col("high") - pl.col("low"), maintain_order=True
    )
    narrowest, widest = by_width.head(len(ratings) // 5), by_width.tail(len(ratings) // 5)
    return {
        "coverage": float(((predicted["low"] <= ratings) & (ratings <= predicted["high"])).mean()),
        "narrowest": splits.rmse(narrowest["prediction"], narrowest["rating"]),
        "widest": splits.rmse(widest["prediction"], widest["rating"]),
    }


def with_times(split: str, seed: int, **attributes: Any) -> Result:
    train, test = splits.polars_frames(split)
    predicted = ft.BayesianFactors(seed=seed).fit(train, **attributes).predict_frame(test)
    return {"rmse": splits.rmse(predicted["prediction"], test["rating"])}


def with_everything(seed: int) -> Result:
    return with_times("ml-100k-u1", seed, items=_films(), users=_people())


def cold_items(seed: int) -> Result:
    ratings = pl.concat(splits.polars_frames("ml-100k-u1")).drop("time")
    items = ratings["item"].unique().sort().to_numpy()
    held_out = np.random.default_rng(seed).choice(items, len(items) // 10, replace=False)
    is_cold = pl.col("item").is_in(held_out.tolist())
    train, test = ratings.filter(~is_cold), ratings.filter(is_cold)
    return {
        "without": rmse(ft.BayesianFactors(seed=seed).fit(train), test),
        "with": rmse(ft.BayesianFactors(seed=seed).fit(train, items=_films()), test),
    }


def _films() -> pl.DataFrame:
    table = _movielens_table("u.item")
    flags = [pl.when(pl.nth(5 + genre) == 1).then(pl.lit(f"genre{genre}")) for genre in range(19)]
    return table.select(
        item=pl.nth(0),
        genres=pl.concat_str(flags, separator="|", ignore_nulls=True),
        year=pl.nth(2).str.tail(4).cast(pl.Int64),
    )


def _people() -> pl.DataFrame:
    table = _movielens_table("u.user")
    return table.select(user=pl.nth(0), age=pl.nth(1), gender=pl.nth(2), occupation=pl.nth(3))


def _movielens_table(name: str) -> pl.DataFrame:
    path = splits.DATA / "files" / "ml-100k" / name
    return pl.read_csv(path, separator="|", has_header=False, encoding="latin-1", quote_char=None)


def _bayes_row(split: str, result: Result) -> dict[str, str]:
    quoted, error = PEERS[split], result["bayes"]
    names = "foretaste", "myFM", "cmfrec", "Tuned bias"
    figures = (f"{figure:.4f}" for figure in (error, *reversed(quoted)))
    if limit := BAYES_TARGETS.get(split):
        verdict = target(f"≤ {limit}", error <= limit)
    else:
        verdict = target("below every peer", error < min(quoted))
    return dict(zip(names, figures, strict=True)) | verdict


def _factors_row(split: str, result: Result) -> dict[str, str]:
    figures = {"`Bias()`": f"{result['bias']:.4f}", "`LatentFactors()`": f"{result['factors']:.4f}"}
    limit = FACTORS_TARGETS.get(split, 1.01 * PEERS[split].bias)
    wanted = f"≤ {limit}" if split in FACTORS_TARGETS else "≤ tuned bias + 1%"
    return figures | target(wanted, result["factors"] <= limit)


def _interval_row(split: str, result: Result) -> dict[str, str]:
    wanted, most = ("≥ 88%", 1) if split in FUTURES else ("88–93%", 0.93)
    met = 0.88 <= result["coverage"] <= most and result["widest"] >= 1.1 * result["narrowest"]
    return {
        "Coverage": f"{result['coverage']:.1%}",
        "Narrowest fifth": f"{result['narrowest']:.3f}",
        "Widest fifth": f"{result['widest']:.3f}",
    } | target(f"{wanted}; widest ≥ 1.1 × narrowest", met)


def _further_rows(everything: float, futures: Result, cold: Result) -> list[dict[str, str]]:
    def row(case: str, given: str, error: float) -> dict[str, str]:
        return {"Split": case, "Given": given, "RMSE": f"{error:.4f}"}

    unseen = "ml-100k, 10% of films held out whole"
    return [
        row("ml-100k-u1", "times and attributes", everything)
        | target(f"≤ {ATTRIBUTES_TARGET}", everything <= ATTRIBUTES_TARGET),
        *(
            row(split, "times", error) | target("below every peer", error < min(PEERS[split]))
            for split, error in futures.items()
        ),
        row(unseen, "ratings alone", cold["without"]),
        row(unseen, "genres and year", cold["with"])
        | target("below ratings alone", cold["with"] < cold["without"]),
    ]
