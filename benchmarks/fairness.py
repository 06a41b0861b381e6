"""`item_scores` on simulated panels, and `user_scores` on raters planted among real ones."""

import numpy as np
import polars as pl
from scipy.stats import mannwhitneyu, spearmanr

import foretaste as ft
from benchmarks.contenders.encoder import FILMS
from benchmarks.harness.bench import Bench, Result
from benchmarks.harness.panels import Design, panel
from benchmarks.harness.section import Section, Table, target

ORDER = 47

METHOD = """
    In each simulated panel half of the items draw the harsh raters, and half the generous. Ratings
    are whole stars. The true score is the mean rating that all the users would give. Coverage is
    the share of 90% bars that hold it, and the other columns are rank correlations with it, over
    eight panels of each design.

    Random raters are planted in ml-latest-small. Each of 40 rates the films of a real user, with
    stars drawn evenly from the scale or, which is harder to see, from the real ratings. The AUC is
    that of `noise` in telling them from the real users.
"""

DESIGNS = {
    "30 judges taste 60 of 200 wines": Design(30, 200, 60),
    "200 users rate 20 of 300 items, and tastes differ": Design(200, 300, 20, taste=0.4),
    "300 users rate 10 of 100 items": Design(300, 100, 10),
    "1,000 students rate 4 of 150 lecturers": Design(1000, 150, 4),
}
MODELS = ft.BayesianFactors, ft.Bias
PANELS, PLANTED = 8, 40


def run(bench: Bench) -> Section:
    found, bars, planted = bench.ours(measure), [], []
    for design, model, coverage, ours, raw in found["panels"]:
        row = {"Panel": design, "Model": model, "Coverage": f"{coverage:.1%}"}
        row |= {"By score": f"{ours:.3f}", "By raw mean": f"{raw:.3f}"}
        bars.append(row | target("87% to 93%", 0.87 <= coverage <= 0.93 and ours > raw))
    for model, even, real in found["planted"]:
        row = {"Model": model, "AUC, even stars": f"{even:.3f}", "AUC, real stars": f"{real:.3f}"}
        planted.append(row | target("0.95 for even stars", even >= 0.95))
    return Section("Fair scores", METHOD, [Table("", bars), Table("", planted)])


def measure() -> Result:
    ratings = ft.read_ratings(FILMS / "ratings.csv").to_frame().select("user", "item", "rating")
    pools = ratings["rating"].unique().sort().to_numpy(), ratings["rating"].to_numpy()
    return {
        "panels": [
            [name, model.name, *np.mean([judged(model, design, s) for s in range(PANELS)], axis=0)]
            for name, design in DESIGNS.items()
            for model in MODELS
        ],
        "planted": [[m.name, *(planted_auc(m, ratings, p) for p in pools)] for m in MODELS],
    }


def judged(model: type[ft.Model], design: Design, seed: int) -> list[float]:
    ratings, truths = panel(design, seed)
    table = model().fit(ratings, ranker=None).item_scores()
    truth = pl.Series(truths).gather(table["item"])
    held = np.mean(truth.is_between(table["low"], table["high"]).to_numpy())
    return [held, *(spearmanr(truth, table[name])[0] for name in ("score", "mean"))]


def planted_auc(model: type[ft.Model], ratings: pl.DataFrame, pool: np.ndarray) -> float:
    random = np.random.default_rng(0)
    copied = random.choice(ratings["user"].unique().sort(), PLANTED, replace=False).tolist()
    fakes = ratings.filter(pl.col("user").is_in(copied)).with_columns(-pl.col("user"))
    fakes = fakes.with_columns(rating=random.choice(pool, len(fakes)))
    table = model().fit(pl.concat([ratings, fakes]), ranker=None).user_scores()
    fake, real = (table.filter(side)["noise"] for side in (pl.col("user") < 0, pl.col("user") > 0))
    return float(mannwhitneyu(fake, real)[0] / (len(fake) * len(real)))
