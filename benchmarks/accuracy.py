"""Error, log loss and interval coverage with default settings, on twelve real splits."""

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
    """Test figures that were measured once, on the same splits."""

    bias: float
    cmfrec: float
    myfm: float  # the better of its two models
    released: float
    myfm_log_loss: float | None = None


QUOTED = {
    "ml-100k-u1": Quoted(0.9528, 0.9172, 0.8895, 0.8788, 1.213),
    "ml-100k-future": Quoted(1.0161, 1.0237, 1.0147, 1.0150),
    "ml-1m": Quoted(0.9055, 0.8424, 0.8206, 0.8109),
    "ml-small": Quoted(0.8561, 0.8397, 0.8066, 0.7880, 1.704),
    "douban": Quoted(0.7333, 0.7309, 0.7199, 0.7141, 1.045),
    "flixster": Quoted(0.8770, 0.9016, 0.8740, 0.8852, 1.788),
    "filmtrust": Quoted(0.8110, 0.7946, 0.7895, 0.7903, 1.651),
    "coat": Quoted(1.1207, 1.0689, 1.0577, 1.0808, 1.340),
    "bookcrossing": Quoted(1.4844, 1.4894, 1.4640, 1.4833, 1.615),
    "jester": Quoted(4.3378, 3.9822, 3.9685, 3.9359),
    "epinions": Quoted(1.0235, 1.0392, 1.0230, 1.0165),
    "tweetings-future": Quoted(1.6461, 1.6695, 1.6558, 1.6309),
}
BAYES_TARGETS = {"ml-100k-u1": 0.878, "ml-1m": 0.809, "douban": 0.712, "flixster": 0.868}
FACTORS_TARGETS = {"ml-100k-u1": 0.925, "ml-1m": 0.847}
ATTRIBUTES_TARGET = 0.872
LONG_RUNS = "flixster", "filmtrust", "bookcrossing"

METHOD = """
    Test figures with no settings given, {seeds}. Only training pairs feed a model,
    and test pairs with an unseen user or item count. The `future` splits hold out the latest 10%,
    ml-100k-u1, douban and flixster are published splits, and the rest hold out a random 10%.
    ± is the standard error of an RMSE over its test pairs. That of a difference between two models
    is several times smaller, so a lead under about a fifth of it is a tie.

    The peers are not run here: their figures are quoted from one earlier run on the same splits.
    Tuned bias is the best of 25 penalty pairs, cmfrec (32 factors, implicit features) the best of 7
    penalties, and myFM (200 sweeps at rank 16, or 32 on ml-1m) the better of its regression and its
    ordered probit, all picked on the test part. `python -m benchmarks peer_accuracy` runs them.
    Run that way on coat, myFM scored 1.052, which is a tie with foretaste.
"""


def run(bench: Bench) -> Section:
    def mean(measurement: Callable[..., Result], *arguments: Any) -> Result:
        print(measurement.__name__, *arguments, file=sys.stderr)
        return bench.ours(partial(over_seeds, bench.seeds, measurement, *arguments))

    results = {split: mean(from_ratings_alone, split) for split in QUOTED}
    long_runs = {split: [mean(with_sweeps, split, n) for n in (100, 1000)] for split in LONG_RUNS}

    def rows(row: Callable[..., dict[str, str]], found: dict = results) -> list[dict[str, str]]:
        return [{"Split": split} | row(split, result) for split, result in found.items()]

    tables = [
        Table("RMSE from ratings alone. The default is `BayesianFactors()`:", rows(_bayes_row)),
        Table(
            "The default model's log loss, the share of ratings in its 90% intervals, and the RMSE "
            "of the fifths with the narrowest and the widest intervals:",
            rows(_chances_row),
        ),
        Table(
            "The default model with more to go on. Test times are passed to it. Attributes are a "
            "film's genres and year, and a user's age, gender and occupation. Cold films are a "
            "tenth of ml-100k's, held out whole:",
            _further_rows(mean(with_everything), mean(cold_items)),
        ),
    ]
    details = [
        Table("RMSE of the simpler models:", rows(_factors_row)),
        Table("The default model with more sweeps:", rows(_sweeps_row, long_runs)),
    ]
    seeds = "from one seed" if bench.seeds == 1 else f"as the mean of {bench.seeds} seeds"
    return Section("Accuracy", METHOD.format(seeds=seeds), tables, details=details)


def over_seeds(seeds: int, measurement: Callable[..., Result], *arguments: Any) -> Result:
    runs = [measurement(*arguments, seed) for seed in range(seeds)]
    return {key: fmean(run[key] for run in runs) for key in runs[0]}


def from_ratings_alone(split: str, seed: int) -> Result:
    ratings, test = _untimed(split)
    return {
        "bias": rmse(ft.Bias().fit(ratings), test),
        "factors": rmse(ft.LatentFactors(seed=seed).fit(ratings), test),
    } | _quality(ft.BayesianFactors(seed=seed).fit(ratings), test)


def with_sweeps(split: str, sweeps: int, seed: int) -> Result:
    ratings, test = _untimed(split)
    return _quality(ft.BayesianFactors(iterations=sweeps, seed=seed).fit(ratings), test)


def _untimed(split: str) -> tuple[ft.Ratings, pl.DataFrame]:
    train, test = (part.select("user", "item", "rating") for part in splits.polars_frames(split))
    return ft.read_ratings(train), test


def _quality(model: ft.Model, test: pl.DataFrame) -> Result:
    predicted = model.predict_frame(test)
    squares = (predicted["prediction"] - test["rating"]).to_numpy() ** 2
    error = float(np.sqrt(squares.mean()))
    found = {"bayes": error, "error": float(squares.std() / np.sqrt(len(test)) / (2 * error))}
    if model.fitted.learned["levels"] != "continuous":
        chances = model.distribution(test).join(
            test.cast({"rating": float}), [*test.columns], "semi"
        )
        assert len(chances) == len(test), "a test rating is not a level of the scale"
        found["log_loss"] = float(-np.log(chances["probability"].to_numpy()).mean())
    return found | interval_quality(predicted, test["rating"])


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


def with_everything(seed: int) -> Result:
    train, test = splits.polars_frames("ml-100k-u1")
    model = ft.BayesianFactors(seed=seed).fit(train, items=_films(), users=_people())
    return {"rmse": splits.rmse(model.predict_frame(test)["prediction"], test["rating"])}


def cold_items(seed: int) -> Result:
    """Then four fifths of the cold films' ratings come, and the last fifth is predicted."""
    ratings, random = pl.concat(splits.polars_frames("ml-100k-u1")), np.random.default_rng(seed)
    items = ratings["item"].unique().sort().to_numpy()
    is_cold = pl.col("item").is_in(random.choice(items, len(items) // 10, replace=False).tolist())
    train, cold = (ratings.drop("time").filter(part) for part in (~is_cold, is_cold))
    has_come = random.random(len(cold)) < 0.8
    come, rest = cold.filter(has_come), cold.filter(~has_come)
    model = ft.BayesianFactors(seed=seed).fit(train, items=_films())
    return {
        "without": rmse(model.with_settings().fit(train), cold),
        "with": rmse(model, cold),
        "stale": rmse(model, rest),
        "update": rmse(model.update(come), rest),
        "refit": rmse(model.with_settings().fit(pl.concat([train, come]), items=_films()), rest),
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
    (bias, cmfrec, myfm, released, _), error = QUOTED[split], result["bayes"]
    others = {"myFM": myfm, "cmfrec": cmfrec, "Tuned bias": bias}
    limit = min(bias, cmfrec, myfm, 1.002 * released, BAYES_TARGETS.get(split, np.inf))
    return (
        {"Default": f"{error:.4f}", "±": f"{result['error']:.3f}"}
        | {"`LatentFactors()`": f"{result['factors']:.4f}", "`Bias()`": f"{result['bias']:.4f}"}
        | {name: f"{figure:.4f}" for name, figure in others.items()}
        | target(f"< {limit:.4f}", error < limit)
    )


def _factors_row(split: str, result: Result) -> dict[str, str]:
    figures = {"`Bias()`": f"{result['bias']:.4f}", "`LatentFactors()`": f"{result['factors']:.4f}"}
    limit = FACTORS_TARGETS.get(split, 1.01 * QUOTED[split].bias)
    wanted = f"≤ {limit}" if split in FACTORS_TARGETS else "≤ tuned bias + 1%"
    return figures | target(wanted, result["factors"] <= limit)


def _chances_row(split: str, result: Result) -> dict[str, str]:
    loss, theirs = result.get("log_loss"), QUOTED[split].myfm_log_loss
    met = result["coverage"] >= 0.88 and result["widest"] >= 1.1 * result["narrowest"]
    wanted = "≥ 88%; widest ≥ 1.1 × narrowest" + "; 3% below myFM" * bool(theirs)
    return {
        "Log loss": f"{loss:.3f}" if loss else "",
        "myFM's": f"{theirs:.3f}" if theirs else "",
        "Coverage": f"{result['coverage']:.1%}",
        "Narrowest fifth": f"{result['narrowest']:.3f}",
        "Widest fifth": f"{result['widest']:.3f}",
    } | target(wanted, met and (not theirs or loss <= 0.97 * theirs))


def _sweeps_row(split: str, results: list[Result]) -> dict[str, str]:
    short, long = results
    return {
        "RMSE at 100": f"{short['bayes']:.4f}",
        "RMSE at 1,000": f"{long['bayes']:.4f}",
        "Coverage at 1,000": f"{long['coverage']:.1%}",
    } | target(
        "within 0.1% or better; ≥ 88%",
        long["bayes"] <= 1.001 * short["bayes"] and long["coverage"] >= 0.88,
    )


def _further_rows(everything: Result, cold: Result) -> list[dict[str, str]]:
    def row(case: str, given: str, error: float) -> dict[str, str]:
        return {"Test pairs": case, "Given": given, "RMSE": f"{error:.4f}"}

    whole, fifth = "Cold films", "A fifth of the cold films' ratings"
    return [
        row("ml-100k-u1", "times and attributes", everything["rmse"])
        | target(f"≤ {ATTRIBUTES_TARGET}", everything["rmse"] <= ATTRIBUTES_TARGET),
        row(whole, "ratings alone", cold["without"]),
        row(whole, "genres and year", cold["with"])
        | target("below ratings alone", cold["with"] < cold["without"]),
        row(fifth, "genres and year", cold["stale"]),
        row(fifth, "those, and the other ratings by a refit", cold["refit"]),
        row(fifth, "those, and the other ratings by `update`", cold["update"])
        | target("within 0.01 of the refit", cold["update"] <= cold["refit"] + 0.01),
    ]
