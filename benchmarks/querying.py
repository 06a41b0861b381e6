"""Predictions and top-10 lists from a fitted model, beside the peers."""

from functools import partial
from typing import Any

from benchmarks.contenders import cmfrec, cornac, implicit, lenskit, ours
from benchmarks.harness.bench import Bench
from benchmarks.harness.jobs import Job, Ours, compare
from benchmarks.harness.section import Section, Table

ORDER = 40

METHOD = """
    Fitted models of ml-1m (6,040 users, about 3,700 items). "Default" is `BayesianFactors` with
    its own ranker. "ALS" is that of the fitting section, with `ranker="pure-svd"`. We take raw
    ids, leave out rated items and return a frame. The peers have 64 factors and return bare
    arrays. They take row numbers, except for the 100,000 predictions.
"""
LISTS = f"""
    Every user's top 10. A hit is a held-out rating of 4 or more. implicit's nDCG is the best, on
    the test part, of {len(implicit.PENALTIES)} penalties with and without the ratings as
    confidences, and ours is not tuned. Learning is timed on neither side. Item kNN has 40
    mean-centred neighbours, and any similarities that its fit put off computing are timed:
"""
CALLS = "Other calls. A single call is the mean of 2,000, and Cornac's list keeps rated items:"


def _both(measurement: Any, peer: str, least: float) -> list[Ours]:
    return [
        Ours(partial(measurement, default), {peer: least}, variant=variant)
        for default, variant in ((True, "default"), (False, "ALS"))
    ]


JOBS = {
    "top-10": Job(
        "Factors",
        [
            Ours(partial(ours.top_ten_all, True), {"implicit": 1.5}, None, "default", True),
            Ours(partial(ours.top_ten_all, False), {"implicit": 1.5}, None, "ALS", True),
            Ours(
                partial(ours.top_ten_all, False, "rating"), {"implicit": 4}, None, "ALS, by rating"
            ),
        ],
        {
            "implicit": implicit.top_ten_all,
            "Cornac": cornac.top_ten_all,
            "cmfrec": cmfrec.top_ten_all,
        },
    ),
    "knn-top-10": Job(
        "Item kNN, by rating",
        [Ours(ours.knn_top_ten_all, {"LensKit": 20})],
        {"LensKit": lenskit.knn_top_ten_all},
    ),
    "predictions": Job(
        "100,000 predictions",
        _both(ours.predict_many, "cmfrec", 2),
        {"cmfrec": cmfrec.predict_many},
    ),
    "one-prediction": Job(
        "One prediction",
        _both(ours.predict_one, "Cornac", 1),
        {"Cornac": cornac.predict_one, "cmfrec": cmfrec.predict_one},
    ),
    "one-top-10": Job(
        "One top 10",
        [
            Ours(partial(ours.top_ten_one, *how), {"Cornac": 1 / 1.5}, variant=variant)
            for variant, how in {"default": [True], "ALS, by rating": [False, "rating"]}.items()
        ],
        {"Cornac": cornac.top_ten_one, "implicit": implicit.top_ten_one},
    ),
}


def run(bench: Bench) -> Section:
    rows, _ = compare(bench, [JOBS[bench.job]])
    caption = LISTS if bench.job in ("top-10", "knn-top-10") else CALLS
    return Section("Predicting and recommending", METHOD, [Table(caption, rows)])
